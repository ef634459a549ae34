package verdict

import (
	"cmp"
	"slices"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/words"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// holdUp finds the ranks outside MPI that the others wait for, and tells by
// what holds them whether it is a straggler, an I/O stall or a lock wait.
func holdUp(s *Scene) []finding {
	outside := s.Outside.Where(func(m *job.Member) bool { return !s.waitsForEvent(m) })
	suspects, link := outside.Where(s.Graph.Needed), progress.Read
	if len(suspects) == 0 {
		suspects, link = outside.Where(s.mayHoldUp()), progress.Guessed
	}
	return s.heldUpBy(suspects, link)
}

// heldUpBy returns a finding for each kind of thing that holds the suspects.
func (s *Scene) heldUpBy(suspects job.Group, link progress.Link) []finding {
	var findings []finding
	type hold struct {
		kind     Kind
		onLoader bool
	}
	for _, alike := range job.Split(suspects, func(m *job.Member) hold { return hold{s.holdKind(m), m.OnLoader()} }) {
		f := newFinding(s.holdKind(alike[0]), progress.Pattern, progress.SuspectsBlocked)
		f.Link, f.Ranks = link, alike
		// Many that compute while a few wait is how most programs work.
		if f.Kind == Straggler && len(alike) > max(len(s.Waiters), 1) && (link == progress.Guessed && s.Live || !slices.ContainsFunc(alike, isAsleep)) {
			continue
		}
		f.blame(alike)
		switch {
		case alike[0].OnLoader():
			s.describeLoader(&f)
		case f.Kind == IOStall:
			s.describeIO(&f)
		case f.Kind == LockWait:
			s.describeLock(&f)
		default:
			s.describeStraggler(&f)
		}
		// Only one of several kinds need be the cause, and a wait for I/O may be idleness.
		if link == progress.Guessed && len(alike) < len(suspects) || len(s.Waiters) == 0 && !s.lockCycle(alike[0]) {
			f.Basis = progress.Lead
		}
		findings = append(findings, f)
	}
	// A rank that is blocked says more than one that is at work.
	if i := slices.IndexFunc(findings, func(f finding) bool { return f.Kind == Straggler }); i >= 0 {
		findings = slices.Concat(findings[:i], findings[i+1:], findings[i:i+1])
	}
	return findings
}

func isAsleep(m *job.Member) bool { return m.State == job.Sleeping }

// mayHoldUp returns the test for a suspect when no wait names one.
func (s *Scene) mayHoldUp() func(*job.Member) bool {
	unexplained := s.opaque.Any(func(m *job.Member) bool { return !s.Graph.AllMatched(m) })
	onlyFinalizing := len(s.Waiters) > 0 && len(s.Waiters.Where(isFinalizing)) == len(s.Waiters)
	return func(m *job.Member) bool {
		if len(s.Waiters) == 0 {
			return len(s.Movers) == 0 && (s.holdKind(m) != Straggler || isOnGPU(m) && (!s.Live || len(s.Members) == 1))
		}
		return unexplained || onlyFinalizing || s.Graph.Awaited(m)
	}
}

// holder returns the thread that shows what holds a process: its main thread,
// or one that a main thread at a barrier or in a join waits for.
func (s *Scene) holder(m *job.Member) job.Thread {
	if worker, read := m.Worker(s.Paths); read && !idleWorker(worker) {
		return worker
	}
	if _, late := m.Team(s.Paths); len(late) > 0 {
		return late[0]
	}
	joins := m.OnPythonsLock() && known.PythonWaitIn(m.Path.Frames[:m.Path.Own]) == known.ForThread
	if !m.Threaded || m.Block != nil && !joins || m.State == job.IO || isOnGPU(m) {
		return m.Thread
	}
	threads := m.Threads(s.Paths)
	holder := threads[slices.IndexFunc(threads, func(t job.Thread) bool { return t.Thread == m.Thread.Thread })]
	waitsForThreads := holder.State != job.Running || holder.Path.Within == known.OpenMP
	for _, t := range threads {
		if t.Idle || t.TID == m.TID || !waitsForThreads || t.Path.Within == known.OpenMP {
			continue
		}
		if t.State == job.Running || t.State == job.OnGPU {
			return t
		}
		if t.Block != nil && holder.Block == nil || joins && holder.TID == m.TID || holder.Path.Within == known.OpenMP {
			holder = t
		}
	}
	return holder
}

func (s *Scene) holdKind(m *job.Member) Kind {
	t := s.holder(m)
	switch {
	case t.State == job.IO:
		return IOStall
	case t.State == job.Running || t.State == job.OnGPU || t.State == job.Unknown:
		return Straggler
	case t.Block != nil && (t.Block.Kind == snapshot.OnMutex || t.Block.Kind == snapshot.OnFileLock), t.OnPythonsLock(), t.Path.Sleep == known.SleepLock:
		if t.Steady {
			return LockWait
		}
	}
	return Straggler
}

func (s *Scene) describeStraggler(f *finding) {
	f.Premise = progress.SuspectsBusy
	f.Summary = words.Sentence(words.WhoDoes(f.Culprits, "holds", "hold") + " the others up")
	if len(s.Waiters) == 0 {
		f.Summary = words.Sentence(words.WhoDoes(f.Culprits, "waits", "wait") + " on the GPU")
	}
	for i, class := range job.LargestFirst(f.Culprits.ByClass()) {
		if t := s.holder(class[0]); i < words.MaxListed {
			if t.TID != class[0].TID {
				f.Say("%s for its %s, which %s.", words.WhoThere(class[:1], "waits", ""), words.Thread(t), words.ThreadActivity(t, 1))
				continue
			}
			if !s.HasMPI() {
				f.Say("%s %s.", words.WhoOn(class), words.ThreadActivity(t, class.Count()))
				continue
			}
			where := "outside MPI"
			if call := t.Path.Beneath; call != nil {
				where = "in the application's code, called from " + cmp.Or(call.Call, "an MPI call") + ","
			}
			f.Say("%s %s and %s.", words.WhoThere(class, "is", "are"), where, words.ThreadActivity(t, class.Count()))
		}
	}
	s.sayVictims(f, s.Waiters)

	if s.holder(f.Culprits[0]).State == job.OnGPU {
		f.Advise(gpuAdvice)
	} else {
		f.Advise("See why %s not %s%s.", words.WhoDoes(f.Culprits, "does", "do"), s.Either("come back to MPI", "go on to its next operation"), words.StartAt(f.Culprits))
	}
	s.sayMayBeSlow(f)
}

func (s *Scene) sayMayBeSlow(f *finding) {
	if s.Live {
		f.Say("A slow rank and a stuck one look the same in %s.", words.Span(s.Watched))
		f.Advise("If it may only be slow, collect again in a few minutes and give both snapshots to `hangdump analyze`.")
	}
}
