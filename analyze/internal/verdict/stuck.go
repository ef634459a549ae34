package verdict

import (
	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/words"
)

// stuckInCall speaks when every process seen waits, and nothing shows a culprit.
func stuckInCall(s *Scene) []finding {
	if len(s.Waiters) == 0 || len(s.Outside) > 0 && s.Live {
		return nil
	}
	f := newFinding(StuckInCall, progress.Lead, progress.RanksWait)
	f.Ranks = s.Waiters
	everyone := words.WhoDoes(s.Waiters, "waits", "wait")
	if s.Live && len(s.Waiters) > 1 && s.Unread.IsZero() {
		everyone = "all ranks wait"
	}
	calls := job.Split(s.Waiters, words.Operation)
	f.Summary = words.Sentence(everyone + " in MPI, and nothing shows a culprit")
	if len(calls) == 1 {
		f.Summary = words.Sentence(everyone + " in " + words.Operation(calls[0][0]) + ", and nothing shows a culprit")
	}
	f.sayWaiting(s.Waiters)

	whole := s.Live && s.Unread.IsZero()
	switch sites := s.Waiters.ByClass(); {
	case whole && s.Doubted(s.Waiters):
		f.Advise("It may not be hung: collect again in a few minutes, and give both snapshots to `hangdump analyze`.")
	case len(calls) == 1 && isFinalizing(calls[0][0]) && whole:
		f.Say("The application's work is done; only MPI's own shutdown does not end.")
		f.Advise("The results should be complete once files are closed, so the job can be cancelled. Try another transport or MPI release.")
	case !whole:
		f.Say("The cause may lie in a rank that was not seen.")
		f.Advise("Get every rank's stack while the job hangs: `hangdump collect --job ID`.")
	case s.Waiters.Any(s.Graph.AllMatched):
		f.Say("The sends and receives of %s match, so their messages should arrive: the transport is the possible suspect.", words.Who(s.Waiters.Where(s.Graph.AllMatched)))
		f.Advise("Try another transport, or another release of this MPI.")
	case len(calls) == 1 && calls[0][0].Kind().IsCollective() && len(sites) > 1:
		f.Say("They reached it by %s different call paths, which is in order only if those are meant to meet.", words.Number(len(sites)))
		f.Advise("See that these calls belong together, with the same counts and types; %s.", words.Compare(minority(sites), job.LargestFirst(sites)[0]))
	case len(calls) == 1 && calls[0][0].Kind().IsCollective():
		f.Advise("Check that all give it the same counts and types; if so, try another collective algorithm or transport.")
	default:
		f.Advise("Not all of their peers could be read; check that the calls at %s match one another.", words.List(words.Spots(s.Waiters)))
	}
	return []finding{f}
}
