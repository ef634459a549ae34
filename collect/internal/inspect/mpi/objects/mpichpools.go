package objects

import (
	"slices"

	"hangdump/collect/internal/inspect/mem"
)

// An MPICH object starts with its handle and a count of references. A handle
// holds, from the top, two bits that say where the object lies, four for its
// kind, and its index.
const (
	worldHandle = 0x44000000

	builtin  = 1
	direct   = 2
	indirect = 3

	commKind     = 1
	groupKind    = 2
	datatypeKind = 3
	windowKind   = 8
	pendingKind  = 11 // a request

	indexBits = 1<<26 - 1
	blockBits = 12 // of an indirect index, those that count within a block
)

func kindOf(handle uint32) int { return int(handle >> 26 & 0xf) }

func isLive(object mem.Block, kind int) bool {
	return object.Uint(0)>>30 != 0 && kindOf(object.Uint(0)) == kind && object.Int(4) > 0
}

// A pool describes the objects of one kind: an array in the library, and blocks
// that are added later. Addresses are the file's own.
type pool struct {
	size, length int
	array        uint64
	at           uint64 // of the pointer to the array, in MPIR_Object_alloc_t
	kindBefore   int    // how far before that pointer the kind lies, which the size follows
}

// mpichPools is what one build has where.
type mpichPools struct {
	predefined                        uint64 // MPI_COMM_WORLD, and then MPI_COMM_SELF
	commPool, windowPool, requestPool pool
	typePool, groupPool               pool
}

// findPools searches the library's variables, since most builds are stripped.
func findPools(b Binary, p Process) *mpichPools {
	m, found := mem.NewReader(p.Memory), &mpichPools{}
	wanted := map[int]*pool{commKind: &found.commPool, windowKind: &found.windowPool, pendingKind: &found.requestPool}
	wanted[datatypeKind], wanted[groupKind] = &found.typePool, &found.groupPool
	data := b.Data()
	var worlds []uint64
	for _, span := range searchSpans(b) {
		r := m.UpTo(p.Bias+span.Start, int(min(span.End-span.Start, mem.Budget/2)))
		for at := 0; at < len(r); at += 8 {
			if r.Uint(at) == worldHandle {
				worlds = append(worlds, span.Start+uint64(at))
			}
			array := r.Word(at) - p.Bias
			if !slices.ContainsFunc(data, func(s Span) bool { return array >= s.Start && array < s.End }) {
				continue
			}
			for _, before := range [...]int{8, 12} {
				next := pool{r.Int(at - before + 4), r.Int(at + 8), array, span.Start + uint64(at), before}
				if into := wanted[r.Int(at-before)]; into != nil && into.size == 0 &&
					next.size >= 32 && next.size <= 1<<16 && next.size%8 == 0 && next.length > 0 {
					*into = next
				}
			}
		}
	}
	for _, addr := range worlds {
		if found.commPool.size > 0 && m.Read(p.Bias+addr+uint64(found.commPool.size), 4).Uint(0) == worldHandle+1 {
			found.predefined = addr
			return found
		}
	}
	return nil
}

// searchSpans narrows the search where there are symbols: Intel MPI has 150 MB of variables.
func searchSpans(b Binary) (spans []Span) {
	const enough = 256
	for _, name := range [...]string{"MPIR_Comm_builtin", "MPIR_Comm_mem", "MPIR_Win_mem", "MPIR_Request_mem", "MPIR_Datatype_mem", "MPIR_Group_mem"} {
		addr, ok := b.Variable(name)
		if !ok {
			return b.Data()
		}
		spans = append(spans, Span{addr, addr + enough})
	}
	return spans
}

// A poolState is the part of a pool's description that changes.
type poolState struct {
	blocks uint64 // the array of their addresses
	count  int    // of blocks
	inUse  int    // objects; negative before version 4, which does not count them
}

const poolHeader = 48 // bytes before the pointer to the array

// stateOf reads the fields before a pool's pointer. The flag that says whether
// the pool is in use comes before the blocks, and so shows the version.
func stateOf(header mem.Block, p pool) (s poolState, used bool) {
	const early, late = poolHeader - 32, poolHeader - 40
	if header.Word(early) == 1 {
		return poolState{header.Word(early + 8), header.Int(early + 16), -1}, true
	}
	kindAt := poolHeader - p.kindBefore
	return poolState{header.Word(late + 8), header.Int(late + 16), header.Int(kindAt-8) - header.Int(kindAt-4)}, header.Int(late) == 1
}

func (m *mpich) state(p pool) poolState {
	s, _ := stateOf(m.Read(m.bias+p.at-poolHeader, poolHeader), p)
	return s
}

// locate returns the address of the object that has a handle, or 0.
func (m *mpich) locate(p pool, handle uint32) uint64 {
	var addr uint64
	switch index := int(handle & indexBits); {
	case p.size == 0:
	case handle>>30 == direct && index < p.length:
		addr = m.bias + p.array + uint64(index*p.size)
	case handle>>30 == indirect:
		if s := m.state(p); index>>blockBits < s.count {
			addr = m.Word(s.blocks+8*uint64(index>>blockBits)) + uint64(index%(1<<blockBits)*p.size)
		}
	}
	if m.Read(addr, 4).Uint(0) != handle {
		return 0
	}
	return addr
}

// walk visits a pool's live objects, and reports whether it has seen all.
func (m *mpich) walk(p pool, kind int, visit func(uint64, mem.Block)) bool {
	const batch = 32
	s, seen := m.state(p), 0
	if p.size == 0 {
		return false
	}
	// Index -1 is the array. A block ends where the handles stop counting.
	for index := -1; index < s.count; index++ {
		addr, first, length := m.bias+p.array, uint32(direct<<30|kind<<26), p.length
		if index >= 0 {
			addr, first, length = m.Word(s.blocks+8*uint64(index)), uint32(indirect<<30|kind<<26|index<<blockBits), 1<<blockBits
		}
		var rest mem.Block
		for i := 0; i < length && seen != s.inUse; i, addr, rest = i+1, addr+uint64(p.size), rest[p.size:] {
			if len(rest) < p.size {
				rest = m.UpTo(addr, batch*p.size)
			}
			if len(rest) < p.size || rest.Uint(0) != first+uint32(i) {
				if i == 0 || m.Spent() {
					return false
				}
				break
			}
			if isLive(rest, kind) {
				visit(addr, rest[:p.size])
				if seen++; seen > maxRequests {
					return false
				}
			}
		}
		if seen == s.inUse {
			return true
		}
	}
	return s.inUse < 0
}

// usesChannels reports whether requests also come from the pools that follow
// the first, one for each further channel. Their handles are not understood.
func (m *mpich) usesChannels() bool {
	const maxPools, maxSize = 64, 160
	p := m.requestPool
	all := m.UpTo(m.bias+p.at-poolHeader, maxPools*maxSize)
	return all.Find(8, func(at int) bool {
		kindAt := at + poolHeader - p.kindBefore
		_, used := stateOf(all[at:], p)
		return at > 0 && used && all.Int(kindAt) == pendingKind && all.Int(kindAt+4) == p.size
	}) >= 0
}
