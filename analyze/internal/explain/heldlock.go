package explain

import (
	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/verdict"
	"hangdump/analyze/internal/words"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// noteHeldLock follows a wait into the rank: to a thread that cannot do its part,
// since the thread in MPI holds a lock that it needs.
func noteHeldLock(s scene, f verdict.Verdict, t *words.Text) {
	suspects := f.Culprits
	if f.Kind == verdict.StuckInCall {
		suspects = s.Waiters
	}
	if !explainsWaits(f) {
		return
	}
	for _, class := range suspects.Where(func(m *job.Member) bool { return m.Threaded && m.Waiter() }).ByClass() {
		m := class[0]
		queued, lock := queuedBehind(m, m.Threads(s.Paths))
		if lock == "" {
			continue
		}
		t.Lead(0, "In %s, %s waits%s for %s, which %s holds while it waits in %s%s.", words.Who(class[:1]),
			words.Thread(queued), words.At(queued.Path), lock, words.Thread(m.Thread), words.Operation(m), words.At(m.Path))
		t.Settle(words.OwnCalls)
		t.Urge("The thread that waits%s may be the one to send: release the lock before %s%s, or poll and release it in between.",
			words.At(queued.Path), words.Operation(m), words.At(m.Path))
		return
	}
}

// queuedBehind returns a thread that waits for a lock of the member's thread in MPI, and the
// lock's name. OpenMP keeps no owner, so there it must be the only thread that can be inside.
func queuedBehind(m *job.Member, threads []job.Thread) (queued job.Thread, lock string) {
	alone := m.Path.InTeam()
	for _, t := range threads {
		switch p := t.Path; {
		case t.Idle || t.TID == m.TID || t.AtBarrier():
		case t.Steady && t.Block != nil && t.Block.Kind == snapshot.OnMutex && t.Block.Owner == m.TID && !p.InMPI:
			return t, "a mutex"
		case t.Steady && p.Within == known.OpenMP && known.IsExclusion(p.Frames[:min(p.Own+1, len(p.Frames))]):
			queued, lock = t, "an OpenMP critical section or lock"
		default:
			alone = alone && !p.InTeam()
		}
	}
	if !alone {
		return job.Thread{}, ""
	}
	return queued, lock
}
