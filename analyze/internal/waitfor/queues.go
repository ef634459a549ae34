package waitfor

import (
	"cmp"
	"slices"

	"hangdump/analyze/internal/job"
	"hangdump/collect/snapshot"
)

// A Likeness compares an envelope with what a receive accepts, part by part.
type Likeness struct{ Source, Tag, Comm Answer }

// Compare says in which parts a receive takes a message that has an envelope.
func Compare(receive, message snapshot.Envelope) Likeness {
	return Likeness{accepts(receive.Peer, message.Peer), accepts(receive.Tag, message.Tag), SameComm(receive.Comm, message.Comm)}
}

// Matches says whether the receive takes the message.
func (l Likeness) Matches() Answer { return min(l.Source, l.Tag, l.Comm) }

// NeverCame reports whether a member's queue shows that no message for its receive has arrived or is on its way.
func (g *Graph) NeverCame(m *job.Member, receive *snapshot.Wait) bool {
	if m.Kind().IsCollective() { // its messages may be the library's own, which are not listed
		return false
	}
	couldMatch := func(u snapshot.Message) bool { return Compare(receive.Envelope(), u.Envelope).Matches() != No }
	return Receives(receive) && receive.Peer.Known() && g.Matched(receive) == No && g.vouches(m, receive) &&
		!slices.ContainsFunc(m.Held().Unreceived, couldMatch) && !g.OnItsWay(m, receive)
}

// vouches reports whether a member's queue was read for all who could send to a receive.
func (g *Graph) vouches(m *job.Member, receive *snapshot.Wait) bool {
	if senders := m.Held().Senders; senders != snapshot.OwnHost {
		return senders == snapshot.EverySender
	}
	if m.Host == "" { // as in a core
		return false
	}
	if peer := g.Peer(receive); peer != nil {
		return peer.Host == m.Host
	}
	return g.oneHost()
}

// Unstarted returns the inactive persistent request that would be the other side of a wait, and its owner.
func (g *Graph) Unstarted(m *job.Member, w *snapshot.Wait) (*job.Member, *snapshot.Persistent) {
	peer := g.Peer(w)
	if peer == nil || g.Matched(w) != No {
		return nil, nil
	}
	rank := func(m *job.Member) snapshot.Arg {
		return snapshot.Arg{Value: int64(m.Rank), Source: snapshot.Structure}
	}
	requests := peer.Held().Unstarted
	for i, r := range requests {
		send, receive := w.Envelope(), r.Envelope
		sender, receiver := m, peer
		if Receives(w) {
			send, receive, sender, receiver = receive, send, peer, m
		}
		addressed := accepts(send.Peer, rank(receiver)) == Yes
		send.Peer = rank(sender)
		if Receives(w) == (r.Direction == snapshot.Send) && addressed && Compare(receive, send).Matches() == Yes {
			return peer, &requests[i]
		}
	}
	return nil, nil
}

// A Transit is messages that one waiting rank has sent and another has not seen, by their libraries' counts.
type Transit struct {
	From, To *job.Member
	Comm     *snapshot.Comm
	Count    int
}

// findTransits compares the counts of waiting ranks. A rank outside MPI moves no messages, so its counts show nothing.
func (g *Graph) findTransits() {
	g.transits = map[*job.Member][]Transit{}
	counts := func(m *job.Member) bool { return m != nil && len(m.Held().Ledgers) > 0 && m.Waiter() }
	for _, from := range g.world.Members.Where(counts) {
		for _, ledger := range from.Queues.Ledgers {
			for _, tally := range ledger.Tallies {
				to := g.world.Rank(int(tally.Peer))
				if tally.Sent == 0 || !counts(to) {
					continue
				}
				if arrived, ok := arrivals(to, ledger.Comm, from.Rank); ok && int16(tally.Sent-arrived) > 0 {
					g.transits[to] = append(g.transits[to], Transit{from, to, ledger.Comm, int(tally.Sent - arrived)})
				}
			}
		}
	}
}

// arrivals returns the count of messages that a member has had from a rank, if it keeps one for the communicator.
func arrivals(m *job.Member, comm *snapshot.Comm, from int) (uint16, bool) {
	for _, ledger := range m.Queues.Ledgers {
		if SameComm(ledger.Comm, comm) != Yes {
			continue
		}
		byPeer := func(t snapshot.Tally, peer int) int { return cmp.Compare(int(t.Peer), peer) }
		if i, ok := slices.BinarySearchFunc(ledger.Tallies, from, byPeer); ok {
			return ledger.Tallies[i].Arrived, true
		}
		return 0, true
	}
	return 0, false
}

// OnItsWay reports whether a message that could end a wait was sent, and has not arrived.
func (g *Graph) OnItsWay(m *job.Member, w *snapshot.Wait) bool {
	return slices.ContainsFunc(g.transits[m], func(t Transit) bool { return t.couldEnd(w) })
}

func (t Transit) couldEnd(w *snapshot.Wait) bool {
	fromPeer := w.Direction == snapshot.Collective || Receives(w) && SamePeer(t.From.Rank, w) == Yes
	return fromPeer && SameComm(t.Comm, w.Comm) == Yes
}

// Undelivered returns the messages that are on their way to ranks which wait for them, in the order of those ranks.
func (g *Graph) Undelivered() (awaited []Transit) {
	for to, transits := range g.transits {
		waits := slices.Collect(Awaits(to))
		for _, t := range transits {
			if slices.ContainsFunc(waits, t.couldEnd) {
				awaited = append(awaited, t)
			}
		}
	}
	slices.SortStableFunc(awaited, func(a, b Transit) int { return cmp.Compare(a.To.Index, b.To.Index) })
	return awaited
}
