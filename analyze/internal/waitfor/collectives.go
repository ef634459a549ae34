package waitfor

import (
	"hangdump/analyze/internal/job"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// NonBlocking returns the wait of a member that cannot go on without a non-blocking collective, or nil.
func NonBlocking(m *job.Member) *snapshot.Wait {
	if m.Kind() != known.Wait && m.Kind() != known.Poll {
		return nil
	}
	if w := First(m); w != nil && w.Direction == snapshot.Collective && !w.Any {
		return w
	}
	return nil
}

// Origin returns the call that has begun an awaited request, if only one can have.
func Origin(w *snapshot.Wait) string {
	origins := w.Details().Origins
	for _, other := range origins {
		if other.Call != origins[0].Call {
			return ""
		}
	}
	if len(origins) == 0 {
		return ""
	}
	return origins[0].Call
}

// TraitsOf returns the traits of a member's call or, if that waits for a non-blocking collective,
// those of its blocking twin. One that has no name may be any, and so may be left early.
func TraitsOf(m *job.Member) known.Traits {
	w := NonBlocking(m)
	if w == nil {
		return m.Operation().Traits()
	}
	origin := Origin(w)
	if twin := known.Blocking(origin); twin != origin {
		return known.TraitsOf(twin)
	}
	return known.MayLeaveEarly
}

// Begun returns how many non-blocking collectives a member has begun on a communicator.
func Begun(m *job.Member, comm *snapshot.Comm) (int, bool) {
	for i := range m.Waits {
		if w := &m.Waits[i]; w.Details().Begun.Known() && Current(m, w) && SameComm(w.Comm, comm) == Yes {
			return w.Detail.Begun.Exact()
		}
	}
	return 0, false
}

// HasBegun says whether a member has begun the non-blocking collective that another waits for.
func HasBegun(m *job.Member, w *snapshot.Wait) Answer {
	sequence, numbered := w.Details().Sequence.Exact()
	switch begun, counted := Begun(m, w.Comm); {
	case !numbered || !counted:
		return Maybe
	case begun < sequence:
		return No
	}
	return Yes
}

// Inside returns the peers whose messages are pending inside an awaited collective.
func Inside(w *snapshot.Wait) ranges.Set { return ranges.Union(w.Details().From, w.Details().To) }

// Together reports whether a member waits in the collective that w is for, as far as can be told.
func Together(m *job.Member, w *snapshot.Wait) bool {
	own := First(m)
	return own != nil && own.Direction == snapshot.Collective && SameComm(own.Comm, w.Comm) == Yes &&
		own.Details().Sequence == w.Details().Sequence && (own.Call == w.Call || w.Details().Sequence.Known())
}

// blockersInside returns the ranks that a collective needs, by the messages that are pending in it.
// It serves where the stacks do not tell who is missing: a rank may be past a collective
// that can be left early, and may have begun a non-blocking one from anywhere.
func (g *Graph) blockersInside(m *job.Member, w *snapshot.Wait) (blockers job.Group) {
	blocking := m.Kind().IsCollective()
	if blocking && !m.Has(known.MayLeaveEarly) {
		return nil
	}
	peers := Inside(w)
	for _, peer := range g.world.Among(peers) {
		together := Together(peer, w)
		switch theirs := First(peer).Details(); {
		case together && w.Detail.To.IsZero() && theirs.To.IsZero() && !theirs.From.IsZero(): // nothing is under way
		case !together && blocking && peer.Call() != w.Call:
		case !together && !blocking && (!peer.Waiting() || HasBegun(peer, w) == No):
		default:
			continue
		}
		blockers = append(blockers, peer)
	}
	if blocking && len(blockers) < peers.Len() {
		return nil // then its hub knows more
	}
	return blockers
}
