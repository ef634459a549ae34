package verdict

import (
	"slices"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/words"
	"hangdump/symbolize/known"
)

// exiting finds ranks whose program is over, and which are held in its exit handlers or in
// Python's shutdown while others still wait for them. They are not slow: they will never come back.
func exiting(s *Scene) []finding {
	var left job.Group
	for _, class := range s.Outside.ByClass() {
		// A handler may exit because the job is being ended.
		if p := class[0].Path; p.Handler < 0 && !p.InMPI && known.ExitIn(p.Frames) != nil {
			left = append(left, class.Where(func(m *job.Member) bool { return m.Steady && !m.Busy })...)
		}
	}
	if len(left) == 0 {
		return nil
	}
	victims := s.Waiters.Where(func(m *job.Member) bool { return !isFinalizing(m) })
	if len(victims) == 0 {
		return nil
	}
	slices.SortFunc(left, func(a, b *job.Member) int { return a.Index - b.Index })
	f := newFinding(EarlyExit, progress.Pattern, progress.SuspectsBusy)
	if needed := left.Where(s.Graph.Needed); len(needed) > 0 {
		left = needed
	} else if f.Link = progress.Guessed; !s.mayHoldUp()(left[0]) {
		return nil
	}
	f.blame(left)
	f.Ranks, f.Summary = left, words.Sentence(words.Who(left)+" left early, and cannot exit")
	for i, class := range job.LargestFirst(left.ByClass()) {
		if i < words.MaxListed {
			f.Say("%s on the way out, below %s, and %s.", words.WhoThere(class, "is", "are"),
				known.ExitIn(class[0].Path.Frames).Function, words.Activity(class))
		}
	}
	s.sayVictims(&f, victims)
	if !victims.Any(func(m *job.Member) bool { return !mayLeaveEarly(m) }) {
		f.Basis = progress.Lead
		f.Say("A rank may rightly leave that call before the others, so %s may only be ahead.", words.Who(left))
	}
	f.AdviseOn(words.FindError, "Look for an error in the output of %s, and for a return or an exit that skips %s.",
		words.Who(left), words.Skipped(victims[0]))
	return []finding{f}
}
