package waitfor

import (
	"slices"

	"hangdump/analyze/internal/job"
	"hangdump/collect/snapshot"
)

// An Epoch is one that a member has open on a window.
type Epoch struct {
	Member *job.Member
	*snapshot.WaitDetail
}

// maxEpochs bounds those that one wait is compared with, which keeps the graph linear.
const maxEpochs = 64

func isEpoch(w snapshot.Wait) bool { return w.Background && w.Direction == snapshot.Window }

// epochsOf returns those that a member has open on a window.
func epochsOf(m *job.Member, window *snapshot.Comm) (epochs []Epoch) {
	for i := range m.Waits {
		// A poller's waits count from any sample, but an epoch counts only if it is still open.
		if w := &m.Waits[i]; isEpoch(*w) && w.Last >= len(m.Times)-1 && SameComm(w.Comm, window) == Yes {
			epochs = append(epochs, Epoch{m, w.Details()})
		}
	}
	return epochs
}

// HasOpen reports whether a member has an epoch open on a window, with a rank on its other side.
func HasOpen(m *job.Member, window *snapshot.Comm, kind snapshot.Epoch, rank int) bool {
	return slices.ContainsFunc(epochsOf(m, window), func(e Epoch) bool { return e.Epoch == kind && e.Group.Contains(rank) })
}

// Holders returns the locks that keep a member from the one that it asks for.
func (g *Graph) Holders(m *job.Member, w *snapshot.Wait) (holders []Epoch) {
	wanted := w.Details()
	if !wanted.Epoch.IsLock() {
		return nil
	}
	// Where the library lets the target grant its locks, one that is outside MPI may be the only reason.
	target := g.Peer(w)
	granting := target != nil && target.Waiting()
	for _, e := range g.locksOn(w.Comm) {
		conflicts := wanted.Epoch == snapshot.ExclusiveLock || e.Epoch == snapshot.ExclusiveLock ||
			granting && (wanted.Epoch == snapshot.AnyLock || e.Epoch == snapshot.AnyLock)
		if conflicts && e.Member != m && !e.Group.Intersect(wanted.Group).IsZero() {
			holders = append(holders, e)
		}
	}
	return holders
}

// locksOn returns the first locks that are held on a window.
func (g *Graph) locksOn(window *snapshot.Comm) []Epoch {
	if g.locks == nil {
		g.locks = map[*snapshot.Comm][]Epoch{}
	}
	locks, ok := g.locks[g.Canonical(window)]
	if ok {
		return locks
	}
	for _, m := range g.world.Among(g.MembersOf(window)) {
		for _, e := range epochsOf(m, window) {
			if e.Epoch.IsLock() && len(locks) < maxEpochs {
				locks = append(locks, e)
			}
		}
	}
	g.locks[g.Canonical(window)] = locks
	return locks
}

// Absent returns the ranks that are missing from the epoch that a member starts or waits
// to end. Unless that is sure, they are all that may be, of which one is.
func (g *Graph) Absent(m *job.Member, w *snapshot.Wait) (absent job.Group, sure bool) {
	kind := w.Details().Epoch
	if kind != snapshot.Access && kind != snapshot.Exposure {
		return nil, false
	}
	group := g.world.Among(w.Detail.Group)
	if len(group) != w.Detail.Group.Len() || len(group) > maxEpochs {
		return nil, false
	}
	if kind == snapshot.Access {
		// A rank that has posted cannot end its epoch before this one has completed. But
		// its epochs may not have been read, and one that has none looks the same.
		absent = group.Where(func(peer *job.Member) bool { return !HasOpen(peer, w.Comm, snapshot.Exposure, m.Rank) })
		return absent, len(absent) < len(group) || len(group) == 1
	}
	absent = group.Where(func(peer *job.Member) bool {
		return HasOpen(peer, w.Comm, snapshot.Access, m.Rank) || HasOpen(peer, w.Comm, snapshot.Invitation, m.Rank)
	})
	if len(absent) == 0 {
		return group, len(group) == 1
	}
	return absent, true
}

// blockers returns the ranks that the details of a wait lead to, and whether one of them is enough.
func (g *Graph) blockers(m *job.Member, w *snapshot.Wait) (blockers job.Group, anyOne bool) {
	switch {
	case w.Detail == nil || g.world.Ambiguous:
		return nil, false
	case w.Direction == snapshot.Collective:
		return g.blockersInside(m, w), false
	case w.Direction != snapshot.Window:
		return nil, false
	}
	for _, e := range g.Holders(m, w) {
		blockers = append(blockers, e.Member)
	}
	if absent, sure := g.Absent(m, w); len(absent) > 0 {
		return absent, !sure
	}
	return blockers, false
}
