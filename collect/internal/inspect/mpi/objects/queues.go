package objects

import (
	"cmp"
	"slices"

	"hangdump/collect/snapshot"
)

// maxWalked bounds the messages that are looked at in one process. A longer queue is summarised.
const maxWalked = 1 << 12

// rowsEach returns how many rows of one sort a rank may add to a snapshot: the
// most that is of use, or fewer where the world is so large that all would be too many.
func (w world) rowsEach(most int) int {
	const inAll, least = 1 << 22, 4
	return min(most, max(inAll/w.size, least))
}

// queueLayouts is what was learnt about one build's queues.
type queueLayouts struct {
	ob1        learned[int] // the offset of a communicator's pointer to ob1's part
	workers    learned[workerVariables]
	persistent learned[uint64] // the offset of the pool of persistent requests in the UCX transport's image
}

// A summary gathers a process's queues. It joins alike messages, and gives up
// their details once there are too many sorts.
type summary struct {
	snapshot.Queues
	world   world
	rows    map[snapshot.Message]int // by the message without its count
	walked  int
	partial bool // some message may have been missed
}

func newSummary(w world) *summary { return &summary{world: w, rows: map[snapshot.Message]int{}} }

// envelopeOf translates a peer's rank in a communicator, which may be nil.
func envelopeOf(c *Comm, peer int, tag snapshot.Arg) snapshot.Envelope {
	e := snapshot.Envelope{Tag: tag}
	if c != nil {
		e.Comm = &c.Comm
	}
	if world, ok := c.WorldRank(peer); ok {
		e.Peer = exactly(world)
	}
	return e
}

func (s *summary) add(m snapshot.Message, count int) {
	limit := s.world.rowsEach(256)
	if _, ok := s.rows[m]; !ok && len(s.rows) >= limit {
		m = snapshot.Message{Envelope: snapshot.Envelope{Peer: m.Peer, Comm: m.Comm}}
	}
	if _, ok := s.rows[m]; !ok && len(s.rows) >= 2*limit {
		m = snapshot.Message{}
	}
	i, ok := s.rows[m]
	if !ok {
		i, s.rows[m] = len(s.Unreceived), len(s.Unreceived)
		s.Unreceived = append(s.Unreceived, m)
	}
	s.Unreceived[i].Count += count
}

// addUnstarted takes a persistent request that is not active.
func (s *summary) addUnstarted(r Request) {
	if r.Comm == nil || !r.Peer.Known() || !r.Tag.Known() || len(s.Unstarted) == s.world.rowsEach(256) {
		return
	}
	envelope := snapshot.Envelope{Peer: r.Peer, Tag: r.Tag, Comm: &r.Comm.Comm}
	s.Unstarted = append(s.Unstarted, snapshot.Persistent{Envelope: envelope, Direction: r.Direction})
}

// done returns the queues, given whose messages come by the ones that were walked.
func (s *summary) done(senders snapshot.Senders) *snapshot.Queues {
	if !s.partial && !s.Cut {
		s.Senders = senders
	}
	slices.SortStableFunc(s.Unreceived, func(a, b snapshot.Message) int { return cmp.Compare(a.Peer.Value, b.Peer.Value) })
	return new(s.Queues)
}

// A ring is a doubly linked list with a head, in a process that runs on.
type ring struct {
	head uint64
	// ends holds the oldest element and the newest.
	ends [2]uint64
	// visit reads an element. It returns its neighbours, the newer first, and whether it is sound.
	visit func(addr uint64) (neighbours [2]uint64, sound bool)
}

// walk visits at most so many elements, half from each end. It returns their
// number, and whether those are all. A link that does not lead back tears the walk.
func (r ring) walk(most int) (visited int, all, torn bool) {
	reached := r.head // by the walk from the other end
	for way, at := range r.ends {
		from := r.head
		for n := 0; n < max(most/2, 1) && at != reached; n++ {
			neighbours, sound := r.visit(at)
			if !sound || neighbours[1-way] != from {
				return visited, false, true
			}
			visited, from, at = visited+1, at, neighbours[way]
		}
		if at == reached {
			return visited, true, false
		}
		reached = from
	}
	return visited, false, false
}
