package objects

import (
	"slices"

	"hangdump/collect/internal/inspect/mem"
	"hangdump/collect/snapshot"
)

// The start of MPIR_Request, which is the same in every version.
const (
	mpichKind    = 8
	mpichCounter = 16 // points to the number of things left to do
	mpichComm    = 32 // or 8 further on, up to version 4.0
)

// The kinds of request.
const (
	mpichSend = 1 + iota
	mpichReceive
	mpichPersistentSend
	mpichPersistentReceive
)

// mpichCollectives are the numbers of a non-blocking collective in versions 4.0
// and 4.1. In the other version each is a kind that has no communicator, or
// that cannot be waited for.
var mpichCollectives = []int{10, 11}

const nullRequest = 0x2c000000

// hiddenContext marks the context ids of collectives and of a node's ranks.
const hiddenContext = 0xf

func (m *mpich) Request(h Handle) (Request, bool) {
	handle := uint32(h.Value)
	if handle == nullRequest || handle>>30 == builtin && kindOf(handle) == pendingKind { // those stand for anything complete
		return Request{}, false
	}
	addr := m.locate(m.requestPool, handle)
	b := m.Read(addr, m.requestPool.size)
	if !isLive(b, pendingKind) {
		return Request{}, true
	}
	if kind := b.Int(mpichKind); kind == mpichPersistentSend || kind == mpichPersistentReceive {
		comm, at := m.commOf(b)
		if addr = m.started(b, at); addr == 0 {
			return Request{}, comm == nil
		}
		if b = m.Read(addr, m.requestPool.size); b.Uint(0)>>30 == builtin {
			return Request{}, false
		} else if !isLive(b, pendingKind) {
			return Request{}, true
		}
	}
	if !m.isPending(addr, b) {
		return Request{}, false
	}
	return m.once(addr, b, m.decode).Request, true
}

// started returns what a persistent request has started, which follows its communicator and status.
func (m *mpich) started(b mem.Block, commAt int) uint64 { return b.Word(commAt + 8 + m.statusSize()) }

func (m *mpich) isPending(addr uint64, b mem.Block) bool {
	counter := b.Word(mpichCounter)
	if counter-addr < uint64(len(b)) {
		return b.Int(int(counter-addr)) != 0
	}
	left := m.Read(counter, 4)
	return left == nil || left.Int(0) != 0
}

func (m *mpich) commOf(request mem.Block) (c *Comm, at int) {
	for _, at = range [...]int{mpichComm, mpichComm + 8} {
		if c = m.commAt(request.Word(at)); c != nil {
			break
		}
	}
	return c, at
}

func (m *mpich) Posted() (requests []Request, complete bool) {
	complete = m.walk(m.requestPool, pendingKind, func(addr uint64, b mem.Block) {
		if kind := b.Int(mpichKind); (kind == mpichSend || kind == mpichReceive) && m.isPending(addr, b) {
			if r := m.once(addr, b, m.decode); !r.internal {
				requests = append(requests, r.Request)
			}
		}
	})
	return requests, complete && !m.usesChannels()
}

// decode reads a pending request, and says whether the library made it for itself.
func (m *mpich) decode(addr uint64, b mem.Block) (r Request, internal bool) {
	r.Addr = addr
	comm, _ := m.commOf(b)
	switch kind := b.Int(mpichKind); {
	case kind == mpichSend:
		r.Direction = snapshot.Send
	case kind == mpichReceive:
		r.Direction = snapshot.Receive
	case comm != nil && slices.Contains(mpichCollectives, kind):
		return Request{Addr: addr, Direction: snapshot.Collective, Comm: comm}, false
	default:
		return r, false
	}
	if comm != nil && comm.Context.Value&hiddenContext != 0 {
		return r, true
	}
	r.Comm = comm
	switch at, usual, shared := m.sharedLayout(addr, b); {
	case !shared:
		r, internal = m.decodeUCX(r, b)
	case r.Direction == snapshot.Receive && at.isUnexpected(usual):
		return r, true
	case r.Direction == snapshot.Receive:
		context := int(usual.Uint(at.context) & 0xffff)
		if r.Comm, internal = m.commOfContext(context), context&hiddenContext != 0; r.Comm != nil {
			r = r.withPeerAndTag(usual.Int(at.source), m.AnySource(), usual.Int(at.source+4))
		}
	}
	if !m.Unchanged(addr, b) {
		return Request{Addr: addr}, false
	}
	return r, internal
}

type activeMessage struct {
	status          int
	source, context int // of a receive; the tag follows the source
	// inUse looks for the marks that show that the fields are this request's.
	inUse func(addr uint64, b mem.Block) bool
	// isUnexpected tells a message that nobody has asked for from a posted receive.
	isUnexpected func(mem.Block) bool
}

// activeMessages lists the layouts of requests through shared memory. Their fields
// share their place with other transports' and keep stale values, so no search
// can find them: each layout belongs to one size of request.
var activeMessages = map[int]activeMessage{
	520: { // MPICH 5.0
		status: 40, source: 48, context: 496,
		inUse: func(_ uint64, b mem.Block) bool {
			const transport, datatype = 248, 488
			return b.Int(transport) == 1 && (b.Int(mpichKind) == mpichSend || kindOf(b.Uint(datatype)) == datatypeKind)
		},
		isUnexpected: func(b mem.Block) bool { return b.Word(mpichComm) == 0 },
	},
	896: { // Intel MPI 2021
		status: 48, source: 384, context: 392,
		inUse: func(addr uint64, b mem.Block) bool {
			const isLocal, extension, datatype, owner = 136, 360, 396, 456
			isOwn := b.Word(extension) == addr+408 || b.Word(extension) == addr+416 // with the standard's status
			return b.Int(isLocal) == 1 && isOwn && b.Word(owner) == addr && kindOf(b.Uint(datatype)) == datatypeKind
		},
		isUnexpected: func(b mem.Block) bool {
			const status, unexpected = 600, 1 << 2
			return b.Word(status)&unexpected != 0
		},
	},
}

// commOfContext returns the communicator that receives with an id, or nil.
func (m *mpich) commOfContext(context int) *Comm {
	if context&hiddenContext != 0 {
		return nil
	}
	if context <= 16 {
		return m.Comm(Handle{Value: uint64(worldHandle + context/16)})
	}
	if m.byContext == nil {
		m.byContext = map[int]uint64{}
		m.walk(m.commPool, commKind, func(addr uint64, b mem.Block) {
			_, receive := m.contexts(b)
			if _, twice := m.byContext[receive]; twice {
				addr = 0
			}
			m.byContext[receive] = addr
		})
	}
	return m.commAt(m.byContext[context])
}
