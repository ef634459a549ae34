package verdict

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/words"
	"hangdump/collect/snapshot"
)

// A version is a numbered collective, as some members have made it.
type version struct {
	call  *snapshot.RecordedCall
	seats []job.Seat
}

func (v version) members() (g job.Group) {
	for _, seat := range v.seats {
		g = append(g, seat.Member)
	}
	return g
}

func sameOperation(a, b *snapshot.RecordedCall) bool { return a.Operation == b.Operation }

func sameInput(a, b *snapshot.RecordedCall) bool {
	compared := job.HasEqualInputs(a) && job.HasEqualInputs(b)
	return !compared || a.Elements.Value == b.Elements.Value && a.DataType == b.DataType
}

// disagreements finds the first collective of each group that its members have made differently.
func (r recorded) disagreements() (findings []finding) {
	for _, g := range r.ProcessGroups {
		for _, sequence := range unfinished(g) {
			versions := versionsOf(g, sequence, sameOperation)
			if len(versions) == 1 && stopsSome(g, sequence) {
				versions = versionsOf(g, sequence, sameInput)
			}
			if len(versions) > 1 {
				findings = append(findings, r.disagreement(g, versions))
				break
			}
		}
		if len(findings) == 2*words.MaxListed {
			break
		}
	}
	return findings
}

// unfinished returns the numbers of the collectives that are pending on some member, or may have failed there.
func unfinished(g *job.ProcessGroup) []int64 {
	sequences := map[int64]bool{}
	for _, seat := range g.Seats {
		for _, call := range seat.Calls {
			mayHaveFailed := call.State == snapshot.CallOver && !seat.Live()
			if call.Direction == snapshot.Collective && !g.Skewed && (call.State == snapshot.CallPending || mayHaveFailed) {
				sequences[call.Sequence] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(sequences))
}

// stopsSome reports whether a collective is pending on some member, or is its last. One with different sizes may have succeeded.
func stopsSome(g *job.ProcessGroup, sequence int64) bool {
	return slices.ContainsFunc(g.Seats, func(seat job.Seat) bool {
		call := seat.Collective(sequence)
		return call != nil && (call.State == snapshot.CallPending || seat.Begun.Value == sequence)
	})
}

// versionsOf sorts the members by how they have made a collective, the largest side first.
func versionsOf(g *job.ProcessGroup, sequence int64, same func(a, b *snapshot.RecordedCall) bool) (versions []version) {
	const most = 64
	for _, seat := range g.Seats {
		call := seat.Collective(sequence)
		if call == nil {
			continue
		}
		i := slices.IndexFunc(versions, func(v version) bool { return same(v.call, call) })
		if i < 0 && len(versions) < most {
			versions = append(versions, version{call: call})
		}
		if i < 0 {
			i = len(versions) - 1
		}
		versions[i].seats = append(versions[i].seats, seat)
	}
	slices.SortStableFunc(versions, func(a, b version) int { return len(b.seats) - len(a.seats) })
	return versions
}

func (r recorded) disagreement(g *job.ProcessGroup, versions []version) finding {
	usual, odd := versions[0], versions[1]
	f := newFinding(CollectiveMismatch, progress.Pattern, progress.CallsConflict)
	if !r.Live {
		f.Premise = progress.Happened
	}
	bySize := sameOperation(usual.call, odd.call)
	var sides []job.Group
	var parts []string
	for _, v := range versions {
		sides = append(sides, v.members())
		what := v.call.Operation
		if bySize {
			what += " of " + words.Tensor(v.call)
		}
		parts = append(parts, fmt.Sprintf("%s on %s%s", what, words.Who(v.members()), r.calledAt(v.call)))
	}
	f.Operation, f.Ranks, f.Inescapable = operationOf(g, usual.call), inOrder(slices.Concat(sides...)), true
	f.Say("Collective #%d of %s is %s, but %s.", usual.call.Sequence, words.ProcessGroup(g), parts[0], words.List(parts[1:]))

	about := "collective"
	if bySize {
		about = "size of " + usual.call.Operation
		if usual.call.Elements.Value == odd.call.Elements.Value {
			about = "type of " + usual.call.Operation
		}
	}
	if len(usual.seats) == len(odd.seats) {
		f.Summary = "Ranks disagree on the " + about
		f.SayOn(words.Tie, "Neither side is the majority, so either may be the wrong one.")
		f.blame(f.Ranks)
	} else {
		f.blame(inOrder(slices.Concat(sides[1:]...)))
		f.Summary = words.Sentence(words.WhoDoes(f.Culprits, "differs", "differ") + " from the rest in the " + about)
		if !bySize {
			f.Summary = words.Sentence(words.WhoDoes(f.Culprits, "is", "are") + " in another collective than the rest")
			f.sayShift(usual, odd)
		}
	}
	if g.Unread.Len() >= len(usual.seats)-len(odd.seats) && !g.Unread.IsZero() {
		f.Basis = progress.Lead
		f.Say("Nothing was recorded of %s, which could change the majority.", words.Ranks(g.Unread))
	}
	const sameOrder = "Every member must make a group's collectives in the same order"
	switch {
	case bySize:
		f.adviseOneSize(usual, odd)
	case f.Ranks.Any(inCollective): // their stacks tell more of the likely cause
		f.AdviseOn(words.OwnCalls, sameOrder+".")
	default:
		f.AdviseOn(words.OwnCalls, sameOrder+"; look for a branch that only some ranks take, uneven inputs, or a swallowed exception.")
	}
	f.sayWaiting(f.Ranks.Where(func(m *job.Member) bool { return m.Waiter() && (usual.call.Stack == nil || !inCollective(m)) }))
	return f
}

func inCollective(m *job.Member) bool { return m.Waiter() && m.InTorch() && m.Kind().IsCollective() }

func (f *finding) adviseOneSize(usual, odd version) {
	if usual.call.DataType != odd.call.DataType && !strings.Contains(usual.call.Operation, "reduce") {
		f.Basis = progress.Lead
		f.Say("Different types are legal here if they add up to the same number of bytes.")
	}
	f.AdviseOn(words.OwnCalls, "Every member must give a tensor of the same size and type; see where its shape depends on the rank's data.")
}

// sayShift tells a skipped call from an extra one, where one side has begun its next call too.
func (f *finding) sayShift(usual, odd version) {
	follows := func(v version, call *snapshot.RecordedCall) bool {
		next := v.seats[0].Collective(v.call.Sequence + 1)
		return next != nil && sameOperation(next, call) && sameInput(next, call)
	}
	switch skipped, extra := follows(usual, odd.call), follows(odd, usual.call); {
	case skipped && extra:
		f.Say("%s the same two calls in the other order.", words.WhoDoes(odd.members(), "makes", "make"))
	case skipped:
		f.Say("The rest make that %s next, so %s the %s.",
			odd.call.Operation, words.WhoDoes(odd.members(), "has skipped", "have skipped"), usual.call.Operation)
	case extra:
		f.Say("%s that %s next, so the %s is one call too many.",
			words.WhoDoes(odd.members(), "makes", "make"), usual.call.Operation, odd.call.Operation)
	}
}
