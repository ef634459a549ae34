package verdict

import (
	"slices"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/waitfor"
	"hangdump/analyze/internal/words"
	"hangdump/collect/snapshot"
)

// blameLeavers narrows a finding to the few of its suspects that have left a loop which
// all other ranks are still in. Only a collective shows that: it lies on every rank's
// way, while a receive may lie on a branch that never led through the loop.
func (s *Scene) blameLeavers(f *finding) {
	if f.Kind != Deadlock && f.Kind != CollectiveMismatch && f.Kind != EarlyExit || len(s.Classes) > 4*words.MaxListed {
		return
	}
	for _, leavers := range f.Culprits.ByClass() {
		m := leavers[0]
		if !m.Kind().IsCollective() && !isFinalizing(m) || 2*len(m.Class.Members) > len(s.Members) {
			continue
		}
		rest := s.Members.Where(func(other *job.Member) bool { return other.Class != m.Class })
		inside := loopBefore(m, rest.ByClass())
		if inside == nil {
			continue
		}
		leavers = s.Members.Where(func(other *job.Member) bool { return other.Class == m.Class })
		if f.Kind != EarlyExit {
			f.blame(leavers)
			f.Basis = min(f.Basis, progress.Pattern)
			f.Summary = words.Sentence(words.WhoDoes(leavers, "has", "have") + " left a loop that the others are still in")
			f.Settle(words.OwnCalls)
			f.Settle(words.Tie)
		}
		f.Lead(0, "%s past the loop around %s, which %s still in.", words.WhoDoes(leavers, "is", "are"), words.Spot(inside), words.WhoDoes(rest, "is", "are"))
		f.Urge("See why the loop around %s has ended for %s: its bounds and exit tests must give the same result on every rank.",
			words.Spot(inside), words.Who(leavers))
		return
	}
}

// loopBefore returns a call of the first class, if all classes are in a loop that the member is past.
func loopBefore(m *job.Member, classes []job.Group) (call *snapshot.Frame) {
	for _, class := range slices.Backward(job.LargestFirst(classes)) {
		other := class[0]
		own, theirs := parting(m.Path, other.Path)
		if own == nil || !other.Waiter() || own.File != theirs.File || own.Line <= theirs.Line || depth(m, own) >= depth(other, theirs) {
			return nil
		}
		call = theirs
	}
	return call
}

// parting returns the outermost frames that are of one function and differ in their line.
func parting(a, b *job.Path) (_, _ *snapshot.Frame) {
	for i, j := len(a.Frames)-1, len(b.Frames)-1; i >= a.Own && j >= b.Own; i, j = i-1, j-1 {
		if x, y := a.Frames[i], b.Frames[j]; x.Function != y.Function || x.Start != y.Start {
			break
		} else if x.Line != y.Line {
			return x, y
		}
	}
	return nil, nil
}

func depth(m *job.Member, f *snapshot.Frame) int {
	for _, loop := range waitfor.First(m).Details().Loops {
		if loop.Offset == f.Offset {
			return loop.Depth
		}
	}
	return 0
}
