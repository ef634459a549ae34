package verdict

import (
	"cmp"
	"fmt"
	"slices"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/words"
	"hangdump/collect/ranges"
	"hangdump/symbolize/known"
)

func isFinalizing(m *job.Member) bool { return m.Kind() == known.Finalize }

// earlyExit finds ranks in MPI_Finalize, or gone, that others still wait for.
func earlyExit(s *Scene) []finding {
	finalizing := s.Waiters.Where(isFinalizing)
	if len(finalizing) == 0 && s.Gone.IsZero() {
		return nil
	}
	f := newFinding(EarlyExit, progress.Pattern, progress.CallsConflict)
	left, gone := finalizing.Where(s.Graph.Needed), s.Graph.AwaitedGone()
	var victims job.Group
	waiting := s.Graph.Victims(ranges.Union(left.Ranks(), gone))
	for _, v := range waiting {
		if v.Distance == 1 {
			victims = append(victims, v.Member)
		}
	}
	if len(victims) == 0 {
		left, gone, f.Link = finalizing, s.Gone, progress.Guessed
		victims = s.opaque.Where(func(m *job.Member) bool { return m.Call() != "" && !s.Graph.AllMatched(m) })
		if len(victims) == 0 && len(finalizing) == len(s.Members) && !gone.IsZero() {
			left, victims = nil, finalizing // MPI_Finalize itself waits for all
		}
		if len(victims) == 0 {
			return nil
		}
		// They may as well wait for one another.
		if len(job.Split(victims, (*job.Member).Call)) > 1 || !victims[0].Kind().IsCollective() {
			f.Basis = progress.Lead
		}
		if len(s.Outside) > 0 {
			f.Link = progress.Alternative
		}
	}
	f.blame(left)
	f.Ranks = slices.Concat(left, victims)
	f.Suspects = ranges.Union(f.Suspects, gone)
	leavers := words.Ranks(f.Suspects)
	if gone.IsZero() {
		leavers = words.Who(left)
	}
	f.Summary = words.Sentence(leavers + " left early")

	for i, class := range job.LargestFirst(left.ByClass()) {
		if i < words.MaxListed {
			f.Say("%s in MPI_Finalize%s.", words.WhoThere(class, "is", "are"), words.At(class[0].Path))
		}
	}
	if !gone.IsZero() {
		f.Say("%s no process any more.", words.Ranks(gone)+words.Plural(gone.Len(), " has", " have"))
	}
	s.sayVictims(&f, victims)
	branch := cmp.Or(s.judgeSilence(&f, waiting, leavers), "a branch that skips "+words.Skipped(victims[0]))
	f.Next = append(f.Next, words.Remark{
		Text:  fmt.Sprintf("Look for an error in the output of %s, and for %s.", leavers, branch),
		Topic: words.FindError, Remainder: "Look for " + branch + ".",
	})

	switch {
	case !slices.ContainsFunc(victims, func(m *job.Member) bool { return !mayLeaveEarly(m) }):
		f.Basis = progress.Lead
		f.Say("A rank may rightly leave %s before the others, so %s may only be ahead, and the fault in that collective.",
			cmp.Or(collectiveName(victims[0]), "some collectives"), leavers)
	case left.Count() > victims.Count() && (victims[0].Kind().IsCollective() || isNonBlocking(victims[0])):
		f.Basis = progress.Lead
		f.Say("Most have finished, so it may rather be %s an extra collective, or never got out of the last.", words.WhoDoes(victims, "that calls", "that call"))
	}
	return []finding{f}
}
