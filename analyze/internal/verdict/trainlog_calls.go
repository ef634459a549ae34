package verdict

import (
	"cmp"
	"slices"

	"hangdump/analyze/internal/events"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/words"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// A side is the ranks that make one call.
type side struct {
	snapshot.Operation
	ranks ranges.Set
}

// callsDiffer reads a library's own finding that ranks disagree on a collective.
func callsDiffer(s *Scene) []finding {
	lines := s.Log.Of(snapshot.CallsDiffer)
	if before, _ := s.Log.Around(cmp.Or(lines.First(), s.Log.First())); len(lines) == 0 || slices.ContainsFunc(before, isTimeout) {
		return nil // a rank that goes on after a timeout is out of step
	}
	f := newFinding(CollectiveMismatch, progress.Pattern, progress.Happened)
	f.Summary = "Ranks disagree on a collective"
	sides := loggedSides(lines)
	for _, side := range sides[:min(len(sides), words.MaxListed)] {
		who := "a rank calls"
		if !side.ranks.IsZero() {
			who = ranksDo(side.ranks, "calls", "call")
		}
		f.Say("%s %s.", who, side)
	}
	named := slices.DeleteFunc(slices.Clone(sides), func(side side) bool { return side.Name == "" })
	isOtherCall := func(side side) bool { return side.Name != named[0].Name || side.Sequence != named[0].Sequence }
	inSize := len(named) > 1 && !slices.ContainsFunc(named, isOtherCall)
	about := "the collective"
	if inSize {
		about = "the tensors of " + operationWords(named[0].Operation)
	}
	if n := len(sides); n > 1 {
		f.Summary = "Ranks disagree on " + about
		if most := sides[n-1]; sides[n-2].ranks.Len() < most.ranks.Len() && !s.usesSubgroups() {
			s.blameRanks(&f, ranges.Union(lines.Reporters(), lines.Subjects()).Minus(most.ranks))
			f.Summary = words.Sentence(ranksDo(f.Suspects, "differs", "differ") + " from the rest in " + about)
			if !s.isMajority(most.ranks) {
				f.Basis = progress.Lead
			}
		} else {
			f.SayOn(words.Tie, "The log does not show which side is the majority of the group.")
		}
	}
	if op := lines[0].Operation; op.Elements.Known() {
		inSize, f.Summary = true, "Ranks disagree on the size of a collective"
		f.Say("Gloo aborted a rank that got a message of %s bytes, and had room for %s. That rank need not be the wrong one.",
			words.Number(int(op.Elements.Value)), words.Number(int(op.ElementsOut.Value)))
		f.Advise("Run again with TORCH_DISTRIBUTED_DEBUG=DETAIL, which gives each rank's call and shapes.")
	}
	if len(named) == 0 || len(sides) != len(named) {
		f.Quote(cmp.Or(lines.Where(func(e *snapshot.Event) bool { return e.Operation.Name != "" }).First(), lines[0]))
	}
	f.sayWaiting(s.Waiters)
	if inSize {
		f.Urge("All must give tensors of the same shape and type: look for one that depends on the batch, "+
			"and pad it or use all_gather_object%s.", words.StartAt(s.Waiters))
	} else {
		s.adviseSameCalls(&f)
	}
	return []finding{f}
}

func isTimeout(e *snapshot.Event) bool {
	return e.Kind == snapshot.NCCLTimeout || e.Kind == snapshot.WaitTimeout && e.About.Ranks.IsZero() &&
		e.Operation.Library == snapshot.Gloo
}

// loggedSides returns the sides, the smallest first. What a rank says of itself counts before what others say of it.
func loggedSides(lines events.Log) (sides []side) {
	told := lines.Reporters()
	for _, e := range lines {
		ranks := ranges.Union(e.Reporter.Ranks, e.About.Ranks.Minus(told))
		op := e.Operation
		op.Subgroup = false
		if i := slices.IndexFunc(sides, func(s side) bool { return s.Operation == op }); i >= 0 {
			sides[i].ranks = ranges.Union(sides[i].ranks, ranks)
		} else if !ranks.IsZero() && op.Library == snapshot.C10d {
			sides = append(sides, side{op, ranks})
		}
	}
	slices.SortStableFunc(sides, func(a, b side) int { return a.ranks.Len() - b.ranks.Len() })
	return sides
}

func (s side) String() string {
	switch {
	case s.Name == "":
		return "something else"
	case s.Shape == "":
		return operationWords(s.Operation)
	}
	return operationWords(s.Operation) + " on " + s.Shape
}
