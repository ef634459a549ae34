package verdict

import (
	"strings"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/waitfor"
	"hangdump/analyze/internal/words"
	"hangdump/symbolize/known"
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
	f.Summary = words.Sentence(everyone + s.Either(" in MPI", " for others") + ", and nothing shows a culprit")
	if len(calls) == 1 {
		f.Summary = words.Sentence(everyone + " in " + words.Operation(calls[0][0]) + ", and nothing shows a culprit")
	}
	f.sayWaiting(s.Waiters)
	s.blameOddity(&f)

	whole := s.seesAll()
	if whole {
		s.doubtSize(&f)
	}
	f.Transport = s.leavesTransport(len(calls) == 1)
	switch sites := s.Waiters.ByClass(); {
	case whole && s.Live && s.Doubted(s.Waiters):
		f.Advise("It may not be hung: collect again in a few minutes, and give both snapshots to `hangdump analyze`.")
	case len(calls) == 1 && isFinalizing(calls[0][0]) && whole:
		f.Say("The application's work is done; only MPI's own shutdown does not end.")
		f.Advise("The results should be complete once files are closed, so the job can be cancelled. Try another transport or MPI release.")
	case !whole:
		s.askForMissing(&f)
	case s.Waiters.Any(s.Graph.AllMatched):
		f.Say("The sends and receives of %s match, so their messages should arrive: the transport may be at fault.", words.Who(s.Waiters.Where(s.Graph.AllMatched)))
		f.Advise("Try another %s.", s.Either("transport, or another release of this MPI", "network interface or back end"))
	case len(calls) == 1 && calls[0][0].Kind().IsCollective() && len(sites) > 1:
		f.Say("They reached it by %s different call paths, which is correct only if those are meant to meet.", words.Number(len(sites)))
		f.Advise("See that these calls belong together, with the same counts and types; %s.", words.Compare(minority(sites), job.LargestFirst(sites)[0]))
	case len(calls) == 1 && calls[0][0].Kind().IsCollective() && f.Transport:
		f.Advise("Check that all give it the same counts and types; if so, try another collective algorithm or transport.")
	case len(calls) == 1 && calls[0][0].Kind().IsCollective():
		f.Advise("Its arguments could not all be compared; check that the ranks agree on %s, counts and types.", words.CommKind(calls[0][0]))
	case s.kin == nil && s.HasMPI() && s.Waiters.Any(waitsAbroad):
		f.Say("%s on a communicator whose members are not known, as one that reaches a spawned or connected job.",
			words.WhoDoes(s.Waiters.Where(waitsAbroad), "waits", "wait"))
		f.Advise("See whether the processes on its other side still run, and whether they ever made the matching call.")
	default:
		f.Advise("Not all of their peers could be read; check that the calls at %s match one another.", words.List(words.Spots(s.Waiters)))
	}
	return []finding{f}
}

// leavesTransport reports whether the code is seen to be in order: sends and
// receives match, or all ranks are in one place and agree on their arguments.
func (s *Scene) leavesTransport(oneCall bool) bool {
	switch first := s.Waiters[0]; {
	case s.Waiters.Any(s.Graph.AllMatched):
		return true
	case !oneCall, first.Kind() == known.OneSided:
		return false
	case isFinalizing(first), first.Call() == "", len(first.Waits) == 0 && !s.Live: // there are no arguments to read
		return true
	}
	return len(s.Waiters.ByClass()) == 1 && !s.Waiters.Any(func(m *job.Member) bool { return !wasCompared(m) })
}

// wasCompared reports whether all was read of a collective on which its members must
// agree. Where the library lets nothing be read, the one call site must do, as in a dump.
func wasCompared(m *job.Member) bool {
	countsForEach := strings.HasSuffix(m.Call(), "v") || strings.HasSuffix(m.Call(), "allw")
	if !m.Kind().IsCollective() || countsForEach {
		return false
	}
	w := waitfor.First(m)
	return w == nil || w.Comm != nil && (w.Count.Known() || !m.Has(known.EqualCounts|known.EqualBytes))
}
