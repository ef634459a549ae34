package snapshot

import (
	"slices"

	"hangdump/collect/snapshot/internal/pb"
)

type queueColumns struct {
	flags, senders, last, unreceived, unstarted, ledgers *column

	peer, tag, bytes              argColumns
	comm, count, holds, direction *column

	ledgerComm, tallies, tallyPeer, sent, arrived *column
}

func (cs *columns) queues(t *pb.Queues) queueColumns {
	return queueColumns{
		cs.of(&t.Flags), cs.of(&t.Senders), cs.of(&t.Last), cs.of(&t.Unreceived), cs.of(&t.Unstarted), cs.of(&t.Ledgers),
		cs.args(&t.Peer), cs.args(&t.Tag), cs.args(&t.Bytes),
		cs.of(&t.Comm), cs.of(&t.Count), cs.of(&t.Holds), cs.of(&t.Direction),
		cs.of(&t.LedgerComm), cs.of(&t.Tallies), cs.of(&t.TallyPeer), cs.of(&t.Sent), cs.of(&t.Arrived),
	}
}

// The flags of a process's queues.
const (
	queuesRead = 1 << iota
	queuesCut
)

func (e *encoder) putQueues(processes []Process) {
	if !slices.ContainsFunc(processes, func(p Process) bool { return p.Queues != nil }) {
		return
	}
	c := e.queues(present(&e.file.Queues))
	putEnvelope := func(v Envelope) {
		c.peer.put(v.Peer)
		c.tag.put(v.Tag)
		c.comm.putDelta(int64(e.comms.ref(v.Comm)))
	}
	for i := range processes {
		q := processes[i].Queues
		if q == nil {
			c.flags.put(0)
			continue
		}
		c.flags.put(queuesRead | bit(q.Cut, queuesCut))
		c.senders.put(int(q.Senders))
		c.last.put(q.Last)
		c.unreceived.put(len(q.Unreceived))
		for _, m := range q.Unreceived {
			putEnvelope(m.Envelope)
			c.bytes.put(m.Bytes)
			c.count.put(m.Count)
			c.holds.put(bit(m.Holds, 1))
		}
		c.unstarted.put(len(q.Unstarted))
		for _, r := range q.Unstarted {
			putEnvelope(r.Envelope)
			c.direction.put(int(r.Direction))
		}
		c.ledgers.put(len(q.Ledgers))
		for _, l := range q.Ledgers {
			c.ledgerComm.putDelta(int64(e.comms.ref(l.Comm)))
			c.tallies.put(len(l.Tallies))
			for _, t := range l.Tallies {
				c.tallyPeer.put(int(t.Peer) - processes[i].Rank)
				c.sent.put(int(t.Sent))
				c.arrived.put(int(t.Arrived))
			}
		}
	}
}

func (d *decoder) getQueues(processes []Process) {
	table := d.file.Queues
	if table == nil {
		return
	}
	c := d.queues(table)
	queues := allowance[Queues]{bytes: len(table.Senders), limit: maxWaits, what: "queues"}
	messages := allowance[Message]{bytes: len(table.Count), limit: maxWaits, what: "messages"}
	requests := allowance[Persistent]{bytes: len(table.Direction), limit: maxWaits, what: "requests"}
	ledgers := allowance[Ledger]{bytes: len(table.Tallies), limit: maxWaits, what: "ledgers"}
	tallies := allowance[Tally]{bytes: len(table.Sent), limit: maxWaits, what: "tallies"}
	envelope := func() Envelope {
		return Envelope{Peer: c.peer.get(), Tag: c.tag.get(), Comm: row(d, d.comms, int(c.comm.getDelta()))}
	}
	for i := range processes {
		flags := c.flags.get()
		if flags&queuesRead == 0 || !queues.count(d, 1) {
			continue
		}
		q := &queues.take(1)[0]
		q.Cut, q.Senders, q.Last = flags&queuesCut != 0, Senders(c.senders.get()), c.last.get()
		q.Unreceived = messages.grant(d, c.unreceived.get())
		for j := range q.Unreceived {
			q.Unreceived[j] = Message{Envelope: envelope(), Bytes: c.bytes.get(), Count: c.count.get(), Holds: c.holds.get() != 0}
		}
		q.Unstarted = requests.grant(d, c.unstarted.get())
		for j := range q.Unstarted {
			q.Unstarted[j] = Persistent{Envelope: envelope(), Direction: Direction(c.direction.get())}
		}
		q.Ledgers = ledgers.grant(d, c.ledgers.get())
		for j := range q.Ledgers {
			l := &q.Ledgers[j]
			l.Comm, l.Tallies = row(d, d.comms, int(c.ledgerComm.getDelta())), tallies.grant(d, c.tallies.get())
			for k := range l.Tallies {
				l.Tallies[k] = Tally{int32(processes[i].Rank + c.tallyPeer.get()), uint16(c.sent.get()), uint16(c.arrived.get())}
			}
		}
		processes[i].Queues = q
	}
}
