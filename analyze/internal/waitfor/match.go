package waitfor

import (
	"fmt"
	"slices"

	"hangdump/analyze/internal/job"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// An Answer is yes, no, or that what was read does not tell.
type Answer uint8

// The answers, weakest first, so that the least of several is their "and".
const (
	No Answer = iota
	Maybe
	Yes
)

const worldName = "MPI_COMM_WORLD"

// SameComm says whether two waits are on one communicator.
func SameComm(a, b *snapshot.Comm) Answer {
	switch {
	case a == nil || b == nil:
		return Maybe
	case IsWorld(a) && a.Name == b.Name:
		return Yes
	case a.Context.Known() && b.Context.Known() && a.Context.Value != b.Context.Value:
		return No
	case a.Members.IsZero() || b.Members.IsZero():
		return Maybe
	case a != b && !a.Members.Equal(b.Members):
		return No
	case a.Context.Known() && b.Context.Known():
		return Yes
	}
	return Maybe // one may be the other's duplicate
}

// SameTag says whether a receive takes a send's tag.
func SameTag(send, receive *snapshot.Wait) Answer {
	return accepts(receive.Tag, send.Tag)
}

// SamePeer says whether a receive takes messages from that rank.
func SamePeer(rank int, receive *snapshot.Wait) Answer {
	return accepts(receive.Peer, snapshot.Arg{Value: int64(rank), Source: snapshot.Structure})
}

func accepts(wanted, offered snapshot.Arg) Answer {
	switch {
	case wanted.Known() && wanted.Wildcard:
		return Yes
	case !wanted.Known() || !offered.Known():
		return Maybe
	case wanted.Value == offered.Value:
		return Yes
	}
	return No
}

// Receives reports whether the wait is for a message to arrive.
func Receives(w *snapshot.Wait) bool {
	return w.Direction == snapshot.Receive || w.Direction == snapshot.Probe
}

// Current reports whether a wait describes the member as it is now.
func Current(m *job.Member, w *snapshot.Wait) bool { return m.IsCurrent(w.Last) }

// maxCandidates bounds the receives that one send is compared with, which
// keeps matching linear when a server has posted a receive for every rank.
const maxCandidates = 64

// match pairs the sends with the receives that could take them.
func (g *Graph) match() {
	type inbox struct {
		member, peer int
	}
	const anyPeer = -1
	crowded := map[inbox][]*snapshot.Wait{}
	g.Senders = g.world.Members.Where(func(m *job.Member) bool {
		return slices.ContainsFunc(m.Waits, func(w snapshot.Wait) bool { return w.Direction == snapshot.Send })
	})
	if len(g.Senders) == 0 {
		return
	}
	for _, m := range g.world.Members.Where(func(m *job.Member) bool { return len(m.Waits) > maxCandidates }) {
		for i := range m.Waits {
			if w := &m.Waits[i]; Receives(w) {
				peer, exact := w.Peer.Exact()
				if !exact {
					peer = anyPeer
				}
				crowded[inbox{m.Index, peer}] = append(crowded[inbox{m.Index, peer}], w)
			}
		}
	}
	for _, m := range g.Senders {
		for i := range m.Waits {
			send := &m.Waits[i]
			if send.Direction != snapshot.Send || !Current(m, send) {
				continue
			}
			to := g.Peer(send)
			if to == nil {
				if !send.Peer.Known() {
					g.blindSends[m.Index] = true
				}
				continue
			}
			if len(to.Waits) <= maxCandidates {
				for j := range to.Waits {
					g.pair(m, send, to, &to.Waits[j])
				}
				continue
			}
			for _, peer := range []int{m.Rank, anyPeer} {
				candidates := crowded[inbox{to.Index, peer}]
				if len(candidates) > maxCandidates {
					g.matches[send], candidates = max(g.matches[send], Maybe), candidates[:maxCandidates]
				}
				for _, receive := range candidates {
					g.pair(m, send, to, receive)
				}
			}
		}
	}
}

func (g *Graph) pair(from *job.Member, send *snapshot.Wait, to *job.Member, receive *snapshot.Wait) {
	if !Receives(receive) || !Current(to, receive) {
		return
	}
	if answer := min(SamePeer(from.Rank, receive), SameTag(send, receive), SameComm(send.Comm, receive.Comm)); answer != No {
		g.matches[send], g.matches[receive] = max(g.matches[send], answer), max(g.matches[receive], answer)
	}
}

// Matched says whether the other side of a send or a receive has been posted.
func (g *Graph) Matched(w *snapshot.Wait) Answer { return g.matches[w] }

// Peer returns the member that a wait names, or nil.
func (g *Graph) Peer(w *snapshot.Wait) *job.Member {
	if rank, ok := w.Peer.Exact(); ok {
		return g.world.Rank(rank)
	}
	return nil
}

// MembersOf returns a communicator's ranks, which are none if they are not known.
func (g *Graph) MembersOf(c *snapshot.Comm) ranges.Set {
	if c == nil {
		return ranges.Set{}
	}
	if c.Members.IsZero() && IsWorld(c) {
		return ranges.Between(0, g.world.Size-1)
	}
	return c.Members
}

// IsWorld reports whether a communicator is MPI_COMM_WORLD, or PyTorch's default group.
func IsWorld(c *snapshot.Comm) bool {
	return c != nil && (c.Name == worldName || c.Name == snapshot.DefaultGroup)
}

func commID(c *snapshot.Comm) string {
	return fmt.Sprint(c.Context.Known(), c.Context.Value, c.Members)
}

// smallCount is the most elements that a message can have and still be sure to
// arrive within a look, had it been sent.
const smallCount = 1 << 20

// IsBrief reports whether a wait cannot be for a long transfer: it is for little
// data, or the peer's requests were all read and the other side is not among them.
func (g *Graph) IsBrief(w *snapshot.Wait) bool {
	count, counted := w.Count.Exact()
	small := counted && count <= smallCount
	if w.Direction == snapshot.Collective {
		traits := known.TraitsOf(w.Call)
		return traits.Has(known.NoData) || small && traits.Has(known.EqualCounts)
	}
	if epoch := w.Details().Epoch; epoch.IsLock() || epoch == snapshot.Access {
		return true // opening an epoch moves no data
	}
	if w.Direction == snapshot.Probe || small && Receives(w) && g.Matched(w) == No {
		return true
	}
	peer := g.Peer(w)
	return peer != nil && g.Matched(w) == No && (!peer.Waiting() || peer.Kind() == known.Finalize || slices.ContainsFunc(peer.Waits, isListed))
}

func isListed(w snapshot.Wait) bool { return w.Listed }

// AllMatched reports whether the other side of all the member's waits is posted, or on its way.
func (g *Graph) AllMatched(m *job.Member) bool {
	for w := range Awaits(m) {
		if g.Matched(w) != Yes && !g.OnItsWay(m, w) {
			return false
		}
	}
	return First(m) != nil
}
