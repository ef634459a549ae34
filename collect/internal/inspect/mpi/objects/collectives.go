package objects

import (
	"hangdump/collect/snapshot"
)

// Collectives is what a library knows of the collectives in progress.
type Collectives interface {
	DataType(Handle) (DataType, bool)
	// Begun returns how many non-blocking collectives the rank has begun on a communicator.
	Begun(*Comm) snapshot.Arg
	// Steps returns the pending messages that the library has made for the collectives
	// on a communicator. It finds those that Posted has come upon.
	Steps(*Comm) []Step
	// Neighbours returns the rank's edges in a distributed graph, or nil.
	Neighbours(*Comm) *snapshot.Neighbours
	World() *Comm
}

// A Step is a message inside a collective.
type Step struct {
	Direction snapshot.Direction
	Peer      int // a world rank
	Sequence  int // of its non-blocking collective, from 1; 0 in a blocking one
}

// Each non-blocking collective takes the next tag from a counter in its communicator.
// Counts beyond this are garbage, or tags of another range.
const maxBegun = 1 << 28

func begun(n int) snapshot.Arg {
	if n < 0 || n > maxBegun {
		return snapshot.Arg{}
	}
	return exactly(n)
}

func addressOf(comms map[uint64]*Comm, c *Comm) uint64 {
	for addr, other := range comms {
		if other == c {
			return addr
		}
	}
	return 0
}

func (o *openMPI) World() *Comm { return o.commAt(o.worldComm) }

// A tagCounter says where a communicator counts, and from what.
type tagCounter struct{ at, first int }

// counter finds the one small negative number that the null communicator and self
// share. The tags between it and zero are those of the blocking collectives.
func (o *openMPI) counter() *tagCounter {
	return o.build.counter.get(func() (found *tagCounter) {
		const lowest, highest = -64, -20
		size := int(min(o.class(o.Word(o.worldComm)).size, openMPICommSize))
		null, self := o.Read(o.variable("ompi_mpi_comm_null"), size), o.Read(o.variable("ompi_mpi_comm_self"), size)
		for at := 0; at < len(null); at += 4 {
			if first := null.Int(at); first >= lowest && first <= highest && self.Int(at) == first {
				if found != nil {
					return nil
				}
				found = &tagCounter{at, first}
			}
		}
		return found
	})
}

func (o *openMPI) Begun(c *Comm) snapshot.Arg {
	counter := o.counter()
	if counter == nil {
		return snapshot.Arg{}
	}
	return begun(counter.first - o.Read(addressOf(o.comms, c)+uint64(counter.at), 4).Int(0))
}

func (o *openMPI) Steps(c *Comm) (steps []Step) {
	counter := o.counter()
	for addr, r := range o.decoded {
		peer, named := r.Peer.Exact()
		if !r.internal || r.Comm != c || !named || counter == nil {
			continue
		}
		tag := o.Read(addr+uint64(o.envelopeAt+4), 4).Int(0)
		steps = append(steps, Step{r.Direction, peer, int(begun(counter.first - tag + 1).Value)})
	}
	return steps
}

// World also serves late in MPI_Finalize, which has released the object and left its counter as it was.
func (m *mpich) World() *Comm {
	addr := m.bias + m.predefined
	if m.commAt(addr) == nil {
		c := &Comm{Comm: snapshot.Comm{Name: worldName, Context: exactly(0)}, Rank: m.world.rank}
		c.setGroups(m.world, contiguous(0, m.world.size), group{})
		m.comms[addr] = c
	}
	return m.comms[addr]
}

// counter finds the field that holds the first tag of the non-blocking collectives in self.
func (m *mpich) counter() *tagCounter {
	return m.build.counter.get(func() (found *tagCounter) {
		const first = 287 // after the blocking collectives' and the 256 that are set aside for hcoll
		self := m.Read(m.bias+m.predefined+uint64(m.commPool.size), m.commPool.size)
		for at := m.rankAt + 8; at < len(self); at += 4 {
			if self.Int(at) == first && m.world.rank != first {
				if found != nil {
					return nil
				}
				found = &tagCounter{at, first}
			}
		}
		return found
	})
}

func (m *mpich) Begun(c *Comm) snapshot.Arg {
	counter := m.counter()
	if counter == nil {
		return snapshot.Arg{}
	}
	return begun(m.Read(addressOf(m.comms, c)+uint64(counter.at), 4).Int(0) - counter.first)
}

// An innerEnvelope is that of a request which MPICH has made for itself.
type innerEnvelope struct {
	read                 bool
	context, source, tag int
	endpoint             uint64 // of a send
}

func (r Request) withInner(context, source, tag int, endpoint uint64) Request {
	r.inner = innerEnvelope{true, context, source, tag, endpoint}
	return r
}

func (m *mpich) Steps(c *Comm) (steps []Step) {
	const collective = 1 // the bit that sets their messages apart
	counter := m.counter()
	for addr, r := range m.decoded {
		if !r.internal || counter == nil || c.Inter {
			continue
		}
		e := r.inner
		if !e.read {
			e = m.readInner(addr, r.Direction)
		}
		if !e.read || e.context&collective == 0 || int64(e.context&^hiddenContext) != c.Context.Value {
			continue
		}
		peer, ok := m.rankOfEndpoint(e.endpoint)
		if r.Direction == snapshot.Receive {
			peer, ok = m.subComm(c, e.context&^collective).WorldRank(e.source)
		}
		if ok && c.Members.Contains(peer) {
			steps = append(steps, Step{r.Direction, peer, int(begun(e.tag&maxBegunMask - counter.first + 1).Value)})
		}
	}
	return steps
}

// maxBegunMask takes the library's own flags off a tag.
const maxBegunMask = maxBegun - 1

func (m *mpich) readInner(addr uint64, direction snapshot.Direction) innerEnvelope {
	b := m.Read(addr, m.requestPool.size)
	switch at, usual, shared := m.sharedLayout(addr, b); {
	case !shared:
		r, _ := m.decodeUCX(Request{Addr: addr, Direction: direction}, b)
		return r.inner
	case direction == snapshot.Receive && !at.isUnexpected(usual):
		return innerEnvelope{true, int(usual.Uint(at.context) & 0xffff), usual.Int(at.source), usual.Int(at.source + 4), 0}
	}
	return innerEnvelope{}
}

// subComm returns c, or the part of it that has a context id: a node's ranks, or the nodes' leaders.
func (m *mpich) subComm(c *Comm, context int) *Comm {
	if context&hiddenContext == 0 {
		return c
	}
	parent := m.Read(addressOf(m.comms, c), m.commPool.size)
	for _, p := range parent.Pointers() {
		if sub := m.commAt(p); sub != nil && sub.Context == exactly(context) {
			return sub
		}
	}
	return nil
}
