package verdict

import (
	"slices"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/words"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// uncaught finds ranks whose Python program has ended with an exception, and whose
// process lives on because Python waits for its other threads.
func uncaught(s *Scene) []finding {
	exceptionOf := func(m *job.Member) string { return snapshot.Lookup(m.Facts, snapshot.UncaughtException) }
	failed := s.Outside.Where(func(m *job.Member) bool { return m.Path.Python && exceptionOf(m) != "" })
	// One that is interrupted by hand or by its launcher has not failed by itself.
	failed = failed.Where(func(m *job.Member) bool { return exceptionOf(m) != "KeyboardInterrupt" })
	if len(failed) == 0 {
		return nil
	}
	f := newFinding(Crash, progress.Pattern, progress.Happened)
	f.blame(failed)
	m := failed[0]
	f.Summary = words.Sentence(words.Who(failed) + " failed with " + exceptionOf(m) + ", and cannot exit")
	f.Say("%s ended with an uncaught %s, and Python waits for the threads that are no daemons.", words.WhoThere(failed[:1], "has", ""), exceptionOf(m))
	s.sayOtherThreads(&f, m)
	s.sayVictims(&f, s.Waiters)
	f.AdviseOn(words.FindError, "Look for the traceback in the output of %s.", words.Who(failed))
	f.Advise("Start such threads with daemon=True, or stop them in a finally block, so that a failure ends the job.")
	return []finding{f}
}

// sayOtherThreads says what a rank's threads do, besides the one that stands for it.
func (s *Scene) sayOtherThreads(f *finding, m *job.Member) {
	others := slices.DeleteFunc(m.Threads(s.Paths), func(t job.Thread) bool { return t.Idle || t.TID == m.TID })
	for _, t := range others[:min(len(others), words.MaxListed)] {
		f.Say("Its %s %s.", words.Thread(t), words.ThreadActivity(t, 1))
	}
}

// describePythonWait describes a thread that sleeps on the GIL, or on a lock or a queue of Python's.
func (s *Scene) describePythonWait(f *finding, t job.Thread) {
	m, awaited := f.Culprits[0], "Python's GIL"
	if t.Block.Kind == snapshot.OnPythonLock {
		awaited = string(known.PythonWaitIn(t.Path.Frames[:t.Path.Own]))
	}
	f.Summary = words.Sentence(words.WhoDoes(f.Culprits, "waits", "wait") + " for " + awaited)
	f.Say("%s for %s%s.", words.WhoThere(f.Culprits[:1], "waits", ""), awaited, words.Inside(t.Path))

	threads := m.Threads(s.Paths)
	holder := slices.IndexFunc(threads, func(other job.Thread) bool { return other.TID == t.Block.Owner })
	switch {
	case holder >= 0:
		f.Say("Its holder is %s, which %s.", words.Thread(threads[holder]), words.ThreadActivity(threads[holder], 1))
		f.Advise("See why that call does not end%s; no other thread runs Python until it returns, or lets the GIL go.", words.At(threads[holder].Path))
	case m.Threaded:
		s.sayOtherThreads(f, m)
		f.Advise("See which of these threads should release it, and why it does not.")
	default:
		f.Say("No other thread of the application is left to release it.")
		f.Advise("Look for a thread that died of an exception, or for a lock that this thread takes twice%s.", words.At(t.Path))
	}
	s.sayVictims(f, s.Waiters)
}
