package objects

import (
	"bytes"
	"slices"

	"hangdump/collect/internal/inspect/mem"
	"hangdump/collect/snapshot"
)

// The start of MPIR_Request, which is the same in every version.
const (
	mpichKind    = 8
	mpichCounter = 16 // points to the number of things left to do
	mpichComm    = 32 // or 8 further on, up to version 4.0

	mpichStarted = 32 // from the communicator: what a persistent request has started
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

// hiddenContext marks the context ids of collectives and of a node's ranks.
const hiddenContext = 0xf

func (m *mpich) Request(h Handle) (Request, bool) {
	const null = 0x2c000000
	handle := uint32(h.Value)
	if handle == null || handle>>30 == builtin && kindOf(handle) == pendingKind { // those stand for anything complete
		return Request{}, false
	}
	addr := m.locate(m.requestPool, handle)
	b := m.Read(addr, m.requestPool.size)
	if !isLive(b, pendingKind) {
		return Request{}, true
	}
	if kind := b.Int(mpichKind); kind == mpichPersistentSend || kind == mpichPersistentReceive {
		comm, at := m.commOf(b)
		if addr = b.Word(at + mpichStarted); addr == 0 {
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
	switch at, ok := activeMessages[len(b)]; {
	case !ok || !at.inUse(addr, b):
		r, internal = m.decodeUCX(r, b)
	case r.Direction == snapshot.Receive && at.isUnexpected(b):
		return r, true
	case r.Direction == snapshot.Receive:
		context := int(b.Uint(at.context) & 0xffff)
		if r.Comm, internal = m.commOfContext(context), context&hiddenContext != 0; r.Comm != nil {
			r = r.address(b.Int(at.source), m.AnySource(), b.Int(at.source+4))
		}
	}
	if !m.Unchanged(addr, b) {
		return Request{Addr: addr}, false
	}
	return r, internal
}

// activeMessages lists the layouts of requests through shared memory. Their fields
// share their place with other transports' and keep stale values, so no search
// can find them: each layout belongs to one size of request.
var activeMessages = map[int]struct {
	source, context int // of a receive; the tag follows the source
	// inUse looks for the marks that show that the fields are this request's.
	inUse func(addr uint64, b mem.Block) bool
	// isUnexpected tells a message that nobody has asked for from a posted receive.
	isUnexpected func(mem.Block) bool
}{
	520: { // MPICH 5.0
		source: 48, context: 496,
		inUse: func(_ uint64, b mem.Block) bool {
			const transport, datatype = 248, 488
			return b.Int(transport) == 1 && (b.Int(mpichKind) == mpichSend || kindOf(b.Uint(datatype)) == datatypeKind)
		},
		isUnexpected: func(b mem.Block) bool { return b.Word(mpichComm) == 0 },
	},
	896: { // Intel MPI 2021
		source: 384, context: 392,
		inUse: func(addr uint64, b mem.Block) bool {
			const isLocal, extension, datatype, owner = 136, 360, 396, 456
			return b.Int(isLocal) == 1 && b.Word(extension) == addr+408 && b.Word(owner) == addr && kindOf(b.Uint(datatype)) == datatypeKind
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

// decodeUCX follows a request's pointer to UCX's, which must point back. The
// match bits are 16 of context, 16 of source, and the tag.
func (m *mpich) decodeUCX(r Request, b mem.Block) (_ Request, internal bool) {
	const device = 128 // the device's fields lie beyond this
	for offset, p := range b.Pointers() {
		if offset < device || p-r.Addr < uint64(len(b)) {
			continue
		}
		if r.Direction == snapshot.Send && m.Word(p) == r.Addr {
			if u := m.ucxRequest(p); u != nil && !u.isReceive() && m.usualBits() {
				return m.ucxSend(r, u)
			}
		} else if r.Direction == snapshot.Receive && m.pointsBack(p, r.Addr) {
			if u := m.ucxRequest(p); u != nil && u.isReceive() && mem.Block(u).Word(ucxOwner) == r.Addr && m.usualBits() {
				return m.ucxReceive(r, u)
			}
		}
	}
	return r, false
}

// pointsBack is a quick test that spares most pointers the search for UCX's request.
func (m *mpich) pointsBack(p, addr uint64) bool {
	before := m.Read(p-ucxMaxSize, ucxMaxSize)
	return before.Find(8, func(at int) bool { return before.Word(at) == addr }) >= 0
}

// tagMasks maps the low half of a receive's mask to whether it takes any tag.
// Builds differ in whether they set two bits aside for errors.
var tagMasks = map[uint32]bool{0x9fffffff: false, 0x90000000: true, 0xffffffff: false, 0xe0000000: true}

const maxUserTag = 1<<29 - 1

// hasUsualBits reports whether the library says that it was configured without
// another division of the match bits.
func (m *mpich) hasUsualBits() bool {
	const maxLength = 4 << 10
	for _, name := range [...]string{"MPII_Version_configure", "MPIR_Version_configure"} {
		if addr, ok := m.build.binary.Variable(name); ok {
			options, _, ended := bytes.Cut(m.UpTo(m.bias+addr, maxLength), []byte{0})
			return ended && !bytes.Contains(options, []byte("rankbits"))
		}
	}
	return false
}

func (m *mpich) ucxReceive(r Request, u ucxRequest) (_ Request, internal bool) {
	whole, ok := u.envelope(func(bits, mask uint64) (Request, bool) {
		peer, tag, found := int(uint16(bits>>32)), int(uint32(bits)), r
		anyTag, ok := tagMasks[uint32(mask)]
		if !ok || bits&^mask != 0 || mask>>32 != 0xffffffff && mask>>32 != 0xffff0000 {
			return r, false
		}
		if anyTag {
			tag = AnyTag
		}
		if uint16(mask>>32) == 0 {
			peer = m.AnySource()
		}
		if internal = bits>>48&hiddenContext != 0 || tag > maxUserTag; internal {
			return r, true
		}
		found.Comm = m.commOfContext(int(bits >> 48))
		return found.address(peer, m.AnySource(), tag), found.Comm != nil
	})
	if !ok {
		return r, false
	}
	return whole, internal
}

func (m *mpich) ucxSend(r Request, u ucxRequest) (_ Request, internal bool) {
	bits, ok := u.sendBits()
	context, sender, tag := int(bits>>48), int(uint16(bits>>32)), int(uint32(bits))
	if ok && (context&hiddenContext != 0 || tag > maxUserTag) {
		return r, true
	}
	// The id is the receiver's, which only an intracommunicator shares with the sender.
	if c := m.commOfContext(context); ok && c != nil && !c.Inter && c.Rank == sender && (r.Comm == nil || r.Comm == c) {
		r.Comm, r.Tag = c, exactly(tag)
	}
	if peer, ok := m.rankOfEndpoint(mem.Block(u).Word(ucxEndpoint)); ok && (r.Comm == nil || r.Comm.Members.Contains(peer)) {
		r.Peer = exactly(peer)
	}
	return r, false
}

// An endpointTable is the library's array of UCX endpoints, by world rank.
type endpointTable struct {
	pointer uint64 // the variable that holds its address
	stride  int
}

// The table starts with an object's header and its length.
const tableLength, tableEntries = 8, 16

func (m *mpich) rankOfEndpoint(endpoint uint64) (int, bool) {
	worker := m.Word(endpoint)
	t := m.build.endpoints.get(func() *endpointTable { return m.findEndpoints(worker) })
	if t == nil || !mem.IsAddress(worker) {
		return 0, false
	}
	table := m.Word(m.bias + t.pointer)
	if m.Read(table, tableEntries).Int(tableLength) != m.world.size {
		return 0, false
	}
	if m.endpoints == nil {
		m.endpoints = readEntries(m.Reader, table, t.stride, m.world.size)
	}
	rank := slices.Index(m.endpoints, endpoint)
	return rank, rank >= 0
}

func readEntries(m *mem.Reader, table uint64, stride, n int) []uint64 {
	var whole mem.Block
	if stride < mem.ReadCost {
		whole = m.Read(table+tableEntries, n*stride)
	}
	words := make([]uint64, n)
	for i := range words {
		if words[i] = whole.Word(i * stride); whole == nil {
			words[i] = m.Word(table + tableEntries + uint64(i*stride))
		}
	}
	return words
}

// findEndpoints looks for a table of the world's length, and for the one stride
// at which it holds different endpoints of the same worker.
func (m *mpich) findEndpoints(worker uint64) (found *endpointTable) {
	const maxData, maxChannels, enough = 8 << 20, 64, 32
	search := m.Fresh()
	for _, span := range m.build.binary.Data() {
		for offset, table := range search.UpTo(m.bias+span.Start, int(min(span.End-span.Start, maxData))).Pointers() {
			// It is on the heap, unlike what nearly all of these point to.
			if table-m.bias < span.End || search.Read(table, tableEntries).Int(tableLength) != m.world.size {
				continue
			}
			for channels := 1; channels <= maxChannels; channels *= 2 {
				for _, extra := range [...]int{0, 8, 16} {
					t := endpointTable{span.Start + uint64(offset), 8*channels*channels + extra}
					first := readEntries(search, table, t.stride, min(m.world.size, enough))
					if slices.ContainsFunc(first, func(e uint64) bool { return search.Word(e) != worker }) ||
						len(slices.Compact(slices.Sorted(slices.Values(first)))) != len(first) {
						continue
					}
					if found != nil && (found.stride != t.stride || search.Word(m.bias+found.pointer) != table) {
						return nil
					}
					found = &t
				}
			}
		}
	}
	return found
}
