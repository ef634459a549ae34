package verdict

import (
	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/words"
	"hangdump/symbolize/known"
)

// jobEnded finds a job whose processes exited while they were sampled. Its ranks never
// go at one instant, so those that are left count only if they wait for something.
func jobEnded(s *Scene) []finding {
	if len(s.Ended) == 0 {
		return nil
	}
	last := func(m *job.Member) *job.Path { return m.LastSeen(s.Paths) }
	skippedFinalize := s.Ended.Any(func(m *job.Member) bool { return last(m).Waits() && last(m).Kind != known.Finalize })
	leaving := !s.Members.Any(func(m *job.Member) bool { return !isFinalizing(m) && (m.Waiting() || m.Steady) })
	finalized := s.Ended.Any(func(m *job.Member) bool { return last(m).Kind == known.Finalize })
	if len(s.Members) > 0 && (!leaving || !finalized && s.Waiters.Any(isProven)) {
		return nil
	}
	f := newFinding(Unknown, progress.Lead, progress.Happened)
	f.Summary = "The job ended while it was sampled"
	f.Say("%s exited during the samples.", words.Who(s.Ended))
	if len(s.Members) > 0 {
		f.Say("%s still on the way out.", words.WhoDoes(s.Members, "was", "were"))
	}
	for i, alike := range job.LargestFirst(job.Split(s.Ended, func(m *job.Member) job.Place { return last(m).Place() })) {
		switch path := last(alike[0]); {
		case i >= words.MaxListed:
		case path.Call != "":
			f.Say("%s last seen in %s%s.", words.WhoDoes(alike, "was", "were"), path.Call, words.At(path))
		case words.Inside(path) != "":
			f.Say("%s last seen%s.", words.WhoDoes(alike, "was", "were"), words.Inside(path))
		}
	}
	if finalized && !skippedFinalize {
		f.Advise("It seems to have finished by itself; its output and exit status will tell.")
	} else {
		f.Advise("Its output and exit status tell whether it finished, failed or was ended.")
	}
	return []finding{f}
}

func isProven(m *job.Member) bool { return m.Proven }
