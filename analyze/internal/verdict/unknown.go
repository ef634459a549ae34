package verdict

import (
	"slices"

	"hangdump/analyze/internal/events"
	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/words"
	"hangdump/collect/snapshot"
)

// unknown says what was seen, and what to collect next.
func unknown(s *Scene) []finding {
	f := newFinding(Unknown, progress.Lead, progress.SymptomLasts)
	f.Summary = "Nothing shows a cause"
	switch {
	case len(s.Members) == 0 && (s.All.Any((*job.Member).Headless) || len(s.OwnLog(snapshot.LastLine)) > 0):
	case len(s.Members) == 0:
		f.Say("There is no stack of a rank to judge.")
	case len(s.Waiters) == 0:
		f.Say("No process that was seen waits %s.", s.Either("in MPI", "for another"))
	}
	for i, class := range job.LargestFirst(s.Outside.ByClass()) {
		if i < words.MaxListed {
			f.Say("%s %s.", words.Who(class), words.Activity(class))
		}
	}
	f.sayWaiting(s.Waiters)
	switch {
	case s.Live && len(s.Members) > 0:
		f.Advise("It may be in a long phase of work: collect again in a few minutes, and give both snapshots to `hangdump analyze`.")
	case !s.Live && s.seesAll():
		s.doubtSize(&f)
		f.Advise("One instant does not tell slow from stuck: `hangdump collect --job ID` also measures whether the ranks make progress.")
	case s.All.Any((*job.Member).Headless):
		s.askForMissing(&f)
	default:
		f.Advise(askForStacks)
	}
	if len(s.Members) == 0 {
		s.sayEnd(&f)
	}
	for _, class := range s.Outside.ByClass() {
		if _, late := class[0].Team(s.Paths); len(late) > 0 {
			f.Summary = "An OpenMP team waits for a thread that has not arrived"
		}
	}
	return []finding{f}
}

// sayEnd makes the end of the job the headline, where nothing else is known.
func (s *Scene) sayEnd(f *finding) {
	all, lastLines := s.Log, s.OwnLog(snapshot.LastLine)
	switch {
	case len(all.Of(snapshot.HangWarning)) > 0:
		f.Summary = "A library warns of a hang"
	case len(all.Of(snapshot.TimeLimit)) > 0:
		f.Summary = "The job ran into its time limit, and nothing shows why"
		if slices.ContainsFunc(s.OwnErrors(), mayHaveEnded) {
			f.Advise("See whether the job did any work after that error.")
		} else {
			f.Advise("It may only need more time: compare its last output with the time of its end.")
		}
	case len(all.Of(snapshot.Watchdog)) > 0:
		f.Summary = "A watchdog ended the job, and nothing shows why"
	case len(all.Of(snapshot.TaskFailed)) > 0:
		f.Summary = "A task failed, and the log does not say which"
		f.Advise("Slurm ended the others because of it: look for the first error in the ranks' own logs.")
	case len(all.Of(snapshot.Cancelled, snapshot.Terminated)) > 0:
		f.Summary = "The job was ended from outside, and nothing shows why"
	case len(lastLines) > 1:
		f.Summary = "The ranks' output ends in different places"
	case len(lastLines) == 1 && lastLines[0].Reporter.Ranks.Len() > 1:
		f.Summary = "The ranks' output ends in one place"
	}
}

func mayHaveEnded(e *snapshot.Event) bool {
	return events.GradeOf(e) != snapshot.Doubted || events.Age(e) == 0
}
