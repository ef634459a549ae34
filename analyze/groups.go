package analyze

import (
	"cmp"
	"math"
	"path"
	"slices"
	"strings"

	"hangdump/analyze/internal/job"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// A Group is a process group of a training job, as PyTorch's Flight Recorder or NCCL's own counts show it.
type Group struct {
	World       string     `json:"world,omitempty"`
	Library     string     `json:"library"` // "gloo" or "nccl"
	Name        string     `json:"name"`    // that its members share
	Description string     `json:"description,omitempty"`
	Members     ranges.Set `json:"members"`   // those that are known
	Positions   []Position `json:"positions"` // the furthest behind first
}

// A Position is members of a group that stand alike: at their first call that is pending, or else after their last.
type Position struct {
	Ranks ranges.Set `json:"ranks"`
	// Sequence numbers the group's collectives from 1, and is 0 for ranks that have made none.
	// A send or a receive has a Peer instead.
	Sequence  *int   `json:"sequence,omitempty"`
	Operation string `json:"operation,omitempty"`
	Pending   bool   `json:"pending,omitempty"`
	Peer      *int   `json:"peer,omitempty"`
	// Shape and DataType are of the first tensor that goes in, where all these ranks have the same.
	Shape    []int  `json:"shape,omitempty"`
	DataType string `json:"datatype,omitempty"`
	// Seconds says how long ago the first of them began the call, in a live job.
	Seconds float64 `json:"seconds,omitempty"`
	File    string  `json:"file,omitempty"` // a base name
	Line    int     `json:"line,omitempty"`
	// Suspect says that some of the ranks are suspects of the verdict.
	Suspect bool `json:"suspect,omitempty"`
}

// addGroups lists a world's process groups: first those in which a suspect lags or waits, then those in which any rank does.
func (r *Report) addGroups(w judged) {
	var groups []Group
	for _, g := range w.ProcessGroups {
		groups = append(groups, Group{
			World: w.name, Library: strings.ToLower(string(g.Library)), Name: g.Name, Description: g.Description,
			Members: g.Members, Positions: positionsIn(w, g),
		})
	}
	order := func(g Group) int {
		switch {
		case g.AtRest():
			return 2
		case slices.ContainsFunc(g.Positions, func(p Position) bool { return p.Suspect }):
			return 0
		}
		return 1
	}
	slices.SortStableFunc(groups, func(a, b Group) int { return order(a) - order(b) })
	r.Groups = append(r.Groups, groups...)
}

// AtRest reports whether all members are past the same call.
func (g Group) AtRest() bool {
	return len(g.Positions) < 2 && !slices.ContainsFunc(g.Positions, func(p Position) bool { return p.Pending })
}

// A standing is what the members at one position have in common.
type standing struct {
	sequence, peer, elements snapshot.Arg
	operation, dataType      string
	pending                  bool
}

func standingOf(g *job.ProcessGroup, seat job.Seat) (s standing, call *snapshot.RecordedCall) {
	if reached, known := g.Reached(seat); known {
		s.sequence = snapshot.Arg{Value: reached, Source: snapshot.Structure}
	}
	switch call = seat.Current(); {
	case call == nil:
		return s, nil
	case call.Direction == snapshot.Collective:
		s.sequence.Value = call.Sequence
	case call.State == snapshot.CallPending:
		s.sequence, s.peer = snapshot.Arg{}, call.Peer
	default:
		return s, nil // sends and receives that are over say nothing of the group
	}
	s.operation, s.pending = call.Operation, call.State == snapshot.CallPending
	if job.HasEqualInputs(call) {
		s.elements, s.dataType = call.Elements, call.DataType
	}
	return s, call
}

func positionsIn(w judged, g *job.ProcessGroup) []Position {
	positions, index := []Position{}, map[standing]int{}
	var ranks []ranges.Builder
	for _, seat := range g.Seats {
		s, call := standingOf(g, seat)
		i, known := index[s]
		if !known {
			i, index[s] = len(positions), len(positions)
			positions, ranks = append(positions, position(w, s, call)), append(ranks, ranges.Builder{})
		}
		p := &positions[i]
		ranks[i].Add(seat.Rank)
		p.Suspect = p.Suspect || w.findings[0].Suspects.Contains(seat.Rank)
		if call == nil {
			continue
		}
		p.Seconds = max(p.Seconds, math.Round(seat.Age(call).Seconds()*10)/10)
		if !slices.EqualFunc(p.Shape, call.Shape, func(a int, b int64) bool { return int64(a) == b }) || p.DataType != call.DataType {
			p.Shape, p.DataType = nil, ""
		}
	}
	for i := range positions {
		positions[i].Ranks = ranks[i].Set()
	}
	number := func(p Position) int { return *cmp.Or(p.Sequence, new(-1)) }
	slices.SortStableFunc(positions, func(a, b Position) int { return cmp.Or(number(a)-number(b), a.Ranks.Len()-b.Ranks.Len()) })
	return positions
}

func position(w judged, s standing, call *snapshot.RecordedCall) Position {
	p := Position{Sequence: exact(s.sequence), Peer: exact(s.peer), Operation: s.operation, Pending: s.pending}
	if call == nil {
		return p
	}
	p.DataType = call.DataType
	for _, extent := range call.Shape {
		p.Shape = append(p.Shape, int(extent))
	}
	if f := w.Paths.Of(call.Stack).OwnFrame(); f != nil && f.Line > 0 {
		p.File, p.Line = path.Base(f.File), f.Line
	}
	return p
}
