package verdict

import (
	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/words"
)

// lockedInCall speaks when ranks sleep on a mutex inside MPI, where nothing else explains the hang.
func lockedInCall(s *Scene) []finding {
	if len(s.Outside) > 0 && s.Live {
		return nil
	}
	locked := s.Waiters
	if odd := s.Oddity(); odd != nil {
		locked = odd.Few
	}
	if len(locked) == 0 || locked.Any(func(m *job.Member) bool { return !m.Phase().OnMutex }) {
		return nil
	}
	f := newFinding(LockWait, progress.Lead, progress.RanksWait)
	f.blame(locked)
	f.Ranks, f.Operation = s.Waiters, locked[0].Operation()
	f.Summary = words.Sentence(words.WhoDoes(locked, "waits", "wait") + " for a lock inside " + words.Operation(locked[0]))
	f.sayWaiting(locked)
	if len(locked) == len(s.Waiters) {
		f.Say("There, %s.", words.Phase(locked, locked[0].Phase()))
	}
	f.Advise("Look for the mutex's holder in the whole stacks (--full): another thread, or the same one " +
		"if a memory hook, a callback or a signal handler has entered MPI again.")
	return []finding{f}
}

// blameOddity makes the ranks that are in another phase of everyone's call the suspects of a finding that has none.
func (s *Scene) blameOddity(f *finding) {
	odd := s.Oddity()
	if odd == nil || odd.Few[0].Class.Members.Count() != s.Waiters.Count() {
		return
	}
	f.blame(odd.Few)
	f.Summary = words.Sentence(words.WhoDoes(odd.Few, "is", "are") + " in another phase of " + words.Operation(odd.Few[0]) + " than the rest")
	f.Advise("Read the whole stack of %s (--full), and look at the host and the connections there.", words.Who(odd.Few[:1]))
}
