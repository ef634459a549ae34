package job

import (
	"slices"

	"hangdump/collect/snapshot"
)

// IsCurrent reports whether what was read in a sample describes the member as it is now.
// For a blocked rank that must be its last sample, or one of a call that provably
// lasted; for a poller it may be any that caught it in MPI.
func (m *Member) IsCurrent(sample int) bool {
	if sample < m.From {
		return false
	}
	if m.State == Polling || m.Proven && sample >= m.Look {
		return true
	}
	return sample >= len(m.Times)-1
}

// noQueues stands for those that were not read: it has no message, and vouches for no sender.
var noQueues = &snapshot.Queues{}

// Held returns the member's queues as they are now. It is never nil.
func (m *Member) Held() *snapshot.Queues {
	if m.Queues == nil || !m.IsCurrent(m.Queues.Last) {
		return noQueues
	}
	return m.Queues
}

// An Unreceived is a message, and the member at which it lies.
type Unreceived struct {
	At *Member
	*snapshot.Message
}

// UnreceivedBySender returns the messages whose senders are known, by those ranks.
func (w *World) UnreceivedBySender() map[int][]Unreceived {
	if w.bySender != nil {
		return w.bySender
	}
	w.bySender = map[int][]Unreceived{}
	for _, m := range w.Members.Where(func(m *Member) bool { return len(m.Held().Unreceived) > 0 }) {
		for i := range m.Queues.Unreceived {
			message := &m.Queues.Unreceived[i]
			if sender, ok := message.Peer.Exact(); ok {
				w.bySender[sender] = append(w.bySender[sender], Unreceived{m, message})
			}
		}
	}
	return w.bySender
}

// completeSends gives pending sends the peers that their requests do not keep. A
// send that is not complete has left its envelope in its receiver's queue.
func (w *World) completeSends() {
	if w.Ambiguous {
		return
	}
	for rank, messages := range w.UnreceivedBySender() {
		if m := w.Rank(rank); m != nil && slices.ContainsFunc(m.Waits, m.isBlindSend) {
			m.completeSends(messages)
		}
	}
}

func (m *Member) isBlindSend(w snapshot.Wait) bool {
	return w.Direction == snapshot.Send && !w.Peer.Known() && m.IsCurrent(w.Last)
}

func (m *Member) completeSends(messages []Unreceived) {
	const most = 1 << 10
	var open []Unreceived // one for each send that they hold
	for _, u := range messages {
		for n := 0; u.Holds && n < u.Count && len(open) <= most; n++ {
			open = append(open, u)
		}
	}
	waits := slices.Clone(m.Waits)
	var blind []*snapshot.Wait
	for i := range waits {
		switch send := &waits[i]; {
		case send.Direction != snapshot.Send || !m.IsCurrent(send.Last):
		case !send.Listed:
			return
		case !send.Peer.Known():
			blind = append(blind, send)
		default:
			open, _ = takeFor(open, send)
		}
	}
	if len(open) != len(blind) || len(open) > most {
		return
	}
	// Which message is whose matters only if some are awaited and some are not.
	mixed := slices.ContainsFunc(blind, func(w *snapshot.Wait) bool { return w.Background != blind[0].Background })
	if mixed && slices.ContainsFunc(open, func(u Unreceived) bool { return u.At != open[0].At }) {
		return
	}
	oneSort := !slices.ContainsFunc(open, func(u Unreceived) bool { return u.Message != open[0].Message })
	for _, send := range blind {
		var u *Unreceived
		if open, u = takeFor(open, send); u == nil {
			return
		}
		send.Peer = snapshot.Arg{Value: int64(u.At.Rank), Source: snapshot.Structure}
		if !mixed || oneSort {
			send.Tag, send.Comm = u.Tag, u.Comm
		}
	}
	completed := *m.Process // the snapshot stays as it is
	completed.Waits, m.Process = waits, &completed
}

// takeFor removes a message that could be a send's own, and returns it.
func takeFor(open []Unreceived, send *snapshot.Wait) (rest []Unreceived, taken *Unreceived) {
	i := slices.IndexFunc(open, func(u Unreceived) bool {
		return (!send.Peer.Known() || int(send.Peer.Value) == u.At.Rank) &&
			(!send.Tag.Known() || send.Tag.Value == u.Tag.Value) &&
			(send.Comm == nil || u.Comm != nil && send.Comm.Context.Value == u.Comm.Context.Value)
	})
	if i < 0 {
		return open, nil
	}
	u := open[i]
	return slices.Delete(open, i, i+1), &u
}
