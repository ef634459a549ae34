package objects

import (
	"bytes"
	"slices"

	"hangdump/collect/internal/inspect/mem"
)

// mpich reads the MPICH family: MPICH, Intel MPI, and what else derives from it.
type mpich struct {
	*mem.Reader
	ucx ucx
	decoded
	build *Build
	bias  uint64
	world world
	*mpichPools
	standard    bool // see standardABI
	anySource   int
	imageAround func(uint64) (Span, []Span)

	// Offsets in a communicator.
	contextAt, contextSize, rankAt, nameAt int
	groupAt                                int // from version 5, else 0
	mapAt                                  int // in the ch4 device before that, else negative

	comms     map[uint64]*Comm
	byContext map[int]uint64
	endpoints []uint64
}

func openMPICH(b *Build, p Process, memory *mem.Reader) Library {
	m := &mpich{
		Reader: memory, ucx: ucx{memory: memory, sendBitsAt: p.UCXSendBits}, decoded: decoded{}, build: b, bias: p.Bias,
		anySource: -2, imageAround: p.ImageAround, comms: map[uint64]*Comm{},
	}
	if m.mpichPools = b.pools.get(func() *mpichPools { return findPools(b.binary, p) }); m.mpichPools == nil {
		return nil
	}
	size := m.commPool.size
	comm, self := m.Read(m.bias+m.predefined, size), m.Read(m.bias+m.predefined+uint64(size), size)
	if comm.Uint(0) != worldHandle || self.Uint(0) != worldHandle+1 {
		return nil
	}
	// The context ids for sending and receiving are 0 in the world, and 16 in self.
	m.contextAt = comm.Find(4, func(at int) bool {
		return comm.Uint(at) == 0 && (self.Uint(at) == 16<<16|16 || self.Word(at) == 16<<32|16)
	})
	if m.contextSize = 2; self.Uint(m.contextAt) == 16 {
		m.contextSize = 4
	}
	switch next := m.contextAt + 2*m.contextSize; {
	case m.contextAt < 0:
		return nil
	case self.Int(next) == 1 && self.Int(next+4) == 0:
		m.rankAt, m.world = next+4, world{comm.Int(next + 4), comm.Int(next)}
	case self.Int(next) == 0 && self.Int(next+4) == 1:
		m.rankAt, m.world = next, world{comm.Int(next), comm.Int(next + 4)}
		m.groupAt = (next + 8 + 7) &^ 7
	}
	if !m.world.fits(p) {
		return nil
	}
	m.nameAt = bytes.Index(self, []byte("MPI_COMM_SELF\x00"))
	m.mapAt = comm.Find(8, func(at int) bool {
		if comm.Uint(at) > mapDirect+1 || comm.Int(at+mapSize) != m.world.size || comm.Int(at+mapLength) != mapNone {
			return false
		}
		alone := m.rankMap(self, at)
		return alone.size == 1 && alone.block > 0 && alone.at(0) == m.world.rank
	})
	if p.StandardABI {
		m.standard, m.anySource = true, abiAnySource
		return standardABI{m}
	}
	return m
}

func (m *mpich) HandleSize() int { return 4 }
func (m *mpich) AnySource() int  { return m.anySource }
func (m *mpich) AnyTag() int     { return anyTag }
func (m *mpich) Root() int       { return -3 }

// Comm takes either language's handle: they are the same.
func (m *mpich) Comm(h Handle) *Comm {
	handle := uint32(h.Value)
	addr := m.bias + m.predefined + uint64(handle-worldHandle)*uint64(m.commPool.size)
	if handle-worldHandle > 1 {
		addr = m.locate(m.commPool, handle)
	}
	return m.commAt(addr)
}

func (m *mpich) commAt(addr uint64) *Comm {
	c, ok := m.comms[addr]
	if !ok {
		c = m.readComm(addr)
		m.comms[addr] = c
	}
	return c
}

// contexts returns a communicator's ids for sending and for receiving.
func (m *mpich) contexts(comm mem.Block) (send, receive int) {
	if m.contextSize == 2 {
		return int(comm.Uint(m.contextAt) & 0xffff), int(comm.Uint(m.contextAt) >> 16)
	}
	return comm.Int(m.contextAt), comm.Int(m.contextAt + 4)
}

func (m *mpich) readComm(addr uint64) *Comm {
	b := m.Read(addr, m.commPool.size)
	isWorld := addr == m.bias+m.predefined
	if !isLive(b, commKind) || addr-m.bias-m.predefined > uint64(m.commPool.size) && m.locate(m.commPool, b.Uint(0)) != addr {
		return nil
	}
	c := &Comm{Rank: b.Int(m.rankAt)}
	// Each side of an intercommunicator sends with the id that the other receives with.
	c.Context = exactly(min(m.contexts(b)))
	if c.Name = b.Text(m.nameAt); isWorld {
		c.Name = worldName
	} else if c.Name == worldName {
		c.Name = ""
	}
	var local, remote group
	switch {
	case isWorld:
		local = contiguous(0, m.world.size)
	case m.groupAt > 0:
		const remoteBeforeName = 16
		local, c.Inter = m.group(b.Word(m.groupAt)), b.Int(m.groupAt+8) != 0
		remote = m.group(b.Word(m.nameAt - remoteBeforeName))
	case m.mapAt >= 0:
		local = m.rankMap(b, m.mapAt)
		if c.Inter = b.Int(m.mapAt+mapLength) != mapNone; c.Inter {
			local, remote = m.rankMap(b, m.mapAt+mapLength), local
		}
	}
	c.setGroups(m.world, local, remote)
	return c
}

// MPIDI_rank_map_t. The remote group's map is followed by the local group's.
const (
	mapWorld  = 4 // 0 for this one
	mapSize   = 8
	mapFirst  = 12
	mapStride = 16
	mapBlock  = 20
	mapTable  = 32
	mapLength = 40
)

// The modes of a map. Each but the last has a twin with the next number.
const (
	mapDirect  = 0
	mapOffset  = 2
	mapStrided = 4
	mapBlocks  = 6
	mapLookup  = 8
	mapNone    = 11
)

func (m *mpich) rankMap(comm mem.Block, at int) group {
	g := contiguous(comm.Int(at+mapFirst), comm.Int(at+mapSize))
	if comm.Int(at+mapWorld) != 0 {
		return group{}
	}
	switch comm.Int(at) &^ 1 {
	case mapDirect:
		g.offset = 0
	case mapOffset:
	case mapStrided:
		g.stride = comm.Int(at + mapStride)
	case mapBlocks:
		g.stride, g.block = comm.Int(at+mapStride), comm.Int(at+mapBlock)
	case mapLookup:
		return m.lookupTable(comm.Word(at+mapTable), g.size, 4)
	default:
		return group{}
	}
	return g
}

func (m *mpich) lookupTable(addr uint64, size, entrySize int) group {
	if size > m.world.size {
		return group{}
	}
	var g group
	for entry := range slices.Chunk(m.Read(addr, size*entrySize), entrySize) {
		if entry.Uint(4) != 0 { // a process of another world
			return group{}
		}
		g.table, g.size = append(g.table, entry.Int(0)), g.size+1
	}
	return g
}

// group reads version 5's MPIR_Group.
func (m *mpich) group(addr uint64) group {
	const sizeAt, hasTable, firstAt, strideAt, length = 8, 16, 24, 32, 40
	b := m.Read(addr, length)
	first, stride := int64(b.Word(firstAt)), int64(b.Word(strideAt))
	switch {
	case !isLive(b, groupKind):
	case b[hasTable] != 0:
		return m.lookupTable(b.Word(firstAt), b.Int(sizeAt), 8)
	case first >= 0 && first < maxRanks && stride > -maxRanks && stride < maxRanks:
		return group{size: b.Int(sizeAt), offset: int(first), stride: int(stride), block: 1}
	}
	return group{}
}

// Window returns the window's own copy of its communicator, which is the first that it points to.
func (m *mpich) Window(h Handle) *Comm {
	window := m.Read(m.locate(m.windowPool, uint32(h.Value)), m.windowPool.size)
	if kindOf(window.Uint(0)) != windowKind { // it does not count references
		return nil
	}
	for _, p := range window.Pointers() {
		if c := m.commAt(p); c != nil {
			return c
		}
	}
	return nil
}

// File reads ROMIO's file, in which the communicator follows a table of functions.
func (m *mpich) File(h Handle) *Comm {
	const cookie, enough = 2487376, 128
	file := m.Read(h.Value, enough)
	if h.Fortran || file.Int(0) != cookie {
		return nil
	}
	for offset := range file.Pointers() {
		if c := m.Comm(Handle{Value: uint64(file.Uint(offset + 8))}); c != nil {
			return c
		}
	}
	return nil
}
