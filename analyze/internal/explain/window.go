package explain

import (
	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/verdict"
	"hangdump/analyze/internal/waitfor"
	"hangdump/analyze/internal/words"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// explainsWaits reports whether a verdict is about why ranks wait, and not about a failure or a healthy job.
func explainsWaits(f verdict.Verdict) bool {
	switch f.Kind {
	case verdict.Crash, verdict.Startup, verdict.Unreachable, verdict.Progressing, verdict.Spin:
		return false
	default:
		return true
	}
}

// noteWindow says who holds the lock that a rank asks for, or who is missing from its epoch.
func noteWindow(s scene, f verdict.Verdict, t *words.Text) {
	if !explainsWaits(f) {
		return
	}
	classes := s.Waiters.Where(func(m *job.Member) bool { return m.Has(known.OnWindow) }).ByClass()
	for _, class := range classes[:min(len(classes), 2)] {
		m, w := class[0], waitfor.First(class[0])
		if w == nil || w.Direction != snapshot.Window {
			continue
		}
		if holders := s.Graph.Holders(m, w); len(holders) > 0 {
			noteHolder(holders[0], w, t)
		} else if absent, sure := s.Graph.Absent(m, w); len(absent) > 0 {
			noteAbsent(m, absent, sure, t)
		}
	}
}

var lockNames = map[snapshot.Epoch]string{
	snapshot.AnyLock: "a lock", snapshot.SharedLock: "a shared lock", snapshot.ExclusiveLock: "the exclusive lock",
}

func noteHolder(held waitfor.Epoch, wanted *snapshot.Wait, t *words.Text) {
	holder, lock := held.Member, lockNames[held.Epoch]
	t.Lead(0, "rank %d holds %s on the window of %s.", holder.Rank, lock, words.Ranks(held.Group.Intersect(wanted.Detail.Group)))
	t.Settle(words.OwnCalls)
	if own := waitfor.First(holder); own.Details().Epoch.IsLock() {
		t.Urge("Take the locks in the same order on every rank, or release one before asking for the next%s.", words.StartAt(job.Group{holder}))
	} else if holder.Waiting() {
		t.Urge("rank %d must unlock the window before its %s%s.", holder.Rank, words.Operation(holder), words.At(holder.Path))
	}
}

func noteAbsent(m *job.Member, absent job.Group, sure bool, t *words.Text) {
	w, who := waitfor.First(m), words.WhoDoes(absent, "has", "have")
	if !sure {
		who = "one or more of " + words.Who(absent) + " have"
	}
	missing := "MPI_Win_start and MPI_Win_complete"
	switch {
	case w.Detail.Epoch == snapshot.Access:
		missing = "MPI_Win_post"
	case waitfor.HasOpen(absent[0], w.Comm, snapshot.Access, m.Rank):
		missing = "MPI_Win_complete"
	}
	t.Lead(0, "%s not called %s for the epoch of rank %d, whose group is %s.", who, missing, m.Rank, words.Ranks(w.Detail.Group))
	t.Settle(words.OwnCalls)
	t.Urge("The groups must mirror each other: each rank that is posted to must start and complete an epoch with the poster in its group%s.",
		words.StartAt(job.Group{m}))
}
