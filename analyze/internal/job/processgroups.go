package job

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// A ProcessGroup joins what the ranks of a training job have recorded of one of its groups.
type ProcessGroup struct {
	Library           snapshot.Library
	Name, Description string
	// Members are all of them if they are Listed, and else those that have shown themselves.
	Members ranges.Set
	Listed  bool
	// Seats are of the members that have a recording, in the order of their ranks. The rest are Unread.
	Seats  []Seat
	Unread ranges.Set
	// Highest is the number of the last collective that any member has begun.
	Highest int64
	// Skewed says that the members' numbers cannot be compared: one has completed a call that needs another, which has not begun it.
	Skewed bool
	// Counted says that it is a communicator of which NCCL has only counted the launches.
	Counted bool
}

// A Seat is one member's part in a process group.
type Seat struct {
	*Member
	Begun snapshot.Arg // unknown if its recorder holds no call of the group
	Calls []*snapshot.RecordedCall
}

type groupKey struct {
	library snapshot.Library
	name    string
}

// joinRecordings returns the groups in which any call was recorded.
func (w *World) joinRecordings() (groups []*ProcessGroup) {
	recorded := w.Members.Where(func(m *Member) bool { return m.Recording != nil && m.Recorded() != nil && m.Rank >= 0 })
	if len(recorded) == 0 || recorded.Ranks().Len() < len(recorded) {
		return nil
	}
	byKey := map[groupKey]*ProcessGroup{}
	for _, m := range recorded {
		seats := make([]Seat, len(m.Recording.Groups))
		for i := range m.Recording.Calls {
			call := &m.Recording.Calls[i]
			seats[call.Group].Calls = append(seats[call.Group].Calls, call)
		}
		for i, row := range m.Recording.Groups {
			key := groupKey{row.Library, row.Name}
			if row.Name == "" {
				continue
			}
			if byKey[key] == nil {
				byKey[key] = &ProcessGroup{Library: row.Library, Name: row.Name, Counted: true}
				groups = append(groups, byKey[key])
			}
			byKey[key].add(row, Seat{m, row.Begun, seats[i].Calls})
		}
	}
	groups = slices.DeleteFunc(groups, func(g *ProcessGroup) bool { return g.Highest == 0 && g.Counted })
	for _, g := range groups {
		g.complete(w)
	}
	// Names are numbers, as a rule.
	slices.SortStableFunc(groups, func(a, b *ProcessGroup) int { return cmp.Or(len(a.Name)-len(b.Name), cmp.Compare(a.Name, b.Name)) })
	return groups
}

func (g *ProcessGroup) add(row snapshot.RecordedGroup, seat Seat) {
	if n := len(g.Seats); n > 0 && g.Seats[n-1].Member == seat.Member {
		return
	}
	g.Seats, g.Description = append(g.Seats, seat), cmp.Or(g.Description, row.Description)
	g.Highest, g.Counted = max(g.Highest, row.Begun.Value), g.Counted && len(seat.Calls) == 0
	if !row.Members.IsZero() && !row.Members.Equal(g.Members) {
		g.Members, g.Listed = ranges.Union(g.Members, row.Members), true
	}
}

// complete seats the members that have no word on the group.
func (g *ProcessGroup) complete(w *World) {
	seated := g.ranks()
	for _, m := range w.Among(g.Members.Minus(seated)) {
		if m.Recorded() != nil {
			g.Seats = append(g.Seats, Seat{Member: m})
		}
	}
	slices.SortFunc(g.Seats, func(a, b Seat) int { return a.Rank - b.Rank })
	g.Members = ranges.Union(g.Members, seated)
	g.Unread = g.Members.Minus(g.ranks())

	lowest, completed := g.Highest, int64(0)
	for _, seat := range g.Seats {
		if seat.Begun.Known() {
			lowest = min(lowest, seat.Begun.Value)
		}
		for _, call := range seat.Calls {
			if call.State == snapshot.CallCompleted && NeedsAll(call) {
				completed = max(completed, call.Sequence)
			}
		}
	}
	g.Skewed = completed > lowest
}

func (g *ProcessGroup) ranks() ranges.Set {
	var ranks ranges.Builder
	for _, seat := range g.Seats {
		ranks.Add(seat.Rank)
	}
	return ranks.Set()
}

// NeedsAll reports whether a call cannot complete on any member before all have begun it.
func NeedsAll(call *snapshot.RecordedCall) bool {
	op := known.Operation{Library: snapshot.C10d, Name: call.Operation}
	return op.Kind().IsCollective() && !op.Traits().Has(known.MayLeaveEarly) && call.Operation != "all_to_all"
}

// equalInputs are the recorded operations to which every member must give as much.
var equalInputs = strings.Fields(`all_reduce allreduce_coalesced reduce broadcast all_gather _all_gather_base
	_reduce_scatter_base all_gather_into_tensor_coalesced reduce_scatter_tensor_coalesced`)

// HasEqualInputs reports whether a call's input is known, and must be the same on all members.
func HasEqualInputs(call *snapshot.RecordedCall) bool {
	return call.Elements.Known() && slices.Contains(equalInputs, call.Operation)
}

// Collective returns the seat's call with a number, if that was kept.
func (s Seat) Collective(sequence int64) *snapshot.RecordedCall {
	for _, call := range s.Calls {
		if call.Direction == snapshot.Collective && call.Sequence == sequence {
			return call
		}
	}
	return nil
}

// Current returns the seat's first pending call, or else its last, or nil.
func (s Seat) Current() (current *snapshot.RecordedCall) {
	for _, current = range s.Calls {
		if current.State == snapshot.CallPending {
			break
		}
	}
	return current
}

// HasBegun reports whether a member has begun a collective, or may have. One whose
// calls in the group are gone from its recorder still has a counter, without a name.
func (g *ProcessGroup) HasBegun(s Seat, sequence int64) bool {
	if s.Begun.Known() {
		return s.Begun.Value >= sequence
	}
	return g.hasCounter(s, sequence, g.Highest)
}

// hasCounter reports whether a member has a counter without a name within some bounds.
func (g *ProcessGroup) hasCounter(s Seat, least, most int64) bool {
	return slices.ContainsFunc(s.Recording.Groups, func(row snapshot.RecordedGroup) bool {
		return row.Name == "" && row.Library == g.Library && row.Begun.Value >= least && row.Begun.Value <= most
	})
}

// Reached returns the number of a member's last collective, if that is known.
func (g *ProcessGroup) Reached(s Seat) (int64, bool) {
	return s.Begun.Value, s.Begun.Known() || !g.hasCounter(s, 1, math.MaxInt64)
}

func (g *ProcessGroup) seatOf(rank int) (Seat, bool) {
	i, ok := slices.BinarySearchFunc(g.Seats, rank, func(s Seat, rank int) int { return s.Rank - rank })
	if !ok {
		return Seat{}, false
	}
	return g.Seats[i], true
}
