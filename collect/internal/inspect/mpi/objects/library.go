// Package objects reads an MPI library's communicators and requests from a
// process's memory, without debug information.
//
// Layouts are learnt from the predefined objects, whose contents the standard
// fixes, and every object is checked before use. What fails a check is unknown.
package objects

import (
	"io"
	"sync"
	"sync/atomic"

	"hangdump/collect/internal/inspect/mem"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// A Library is the MPI library of one process, at one moment.
type Library interface {
	// HandleSize returns the size of a C handle other than a file's.
	HandleSize() int
	// AnySource, AnyTag and Root return the values of MPI_ANY_SOURCE, MPI_ANY_TAG and MPI_ROOT.
	AnySource() int
	AnyTag() int
	Root() int
	// Comm, Window and File return the communicator of a handle, or nil.
	Comm(Handle) *Comm
	Window(Handle) *Comm
	File(Handle) *Comm
	// Request returns a request, and false if it is known not to be pending.
	Request(Handle) (Request, bool)
	// Posted returns the pending sends and receives, and whether those are all.
	// It leaves out those that are known to be the library's own.
	Posted() (requests []Request, complete bool)
	// Queues returns the messages that no receive has taken, or nil if nothing of them can be read.
	Queues() *snapshot.Queues

	Collectives
	Windows
}

// A FileLister is a Library that knows its open files.
type FileLister interface {
	// AnyFile returns the communicator on which all of them were opened, or nil.
	AnyFile() *Comm
}

// A FrameReader is a Library whose blocking calls may keep their request on the stack.
type FrameReader interface {
	// InFrame completes a request of which the direction and communicator are known,
	// given the frame of the function that waits for it, and what that has put in registers.
	InFrame(r Request, frame Span, registers []uint64) (Request, bool)
}

// anyTag is MPI_ANY_TAG in both families, except in the standard ABI.
const anyTag = -1

// Limits beyond which a size is taken for garbage.
const (
	maxRanks    = 1 << 22
	maxRequests = 1 << 14
)

// A Handle is what the application holds of an object.
type Handle struct {
	Value   uint64
	Fortran bool
}

// A Request is a pending operation. Any part of it may be unknown.
type Request struct {
	Addr, Buffer     uint64
	Direction        snapshot.Direction
	Comm             *Comm
	Peer, Tag, Count snapshot.Arg
	Index            int // in the array that the call was given

	inner innerEnvelope
}

func exactly(n int) snapshot.Arg { return snapshot.Arg{Value: int64(n), Source: snapshot.Structure} }

var wildcard = snapshot.Arg{Wildcard: true, Source: snapshot.Structure}

// withPeerAndTag returns the request with a peer and a tag, given the library's numbers for them.
func (r Request) withPeerAndTag(peer, anySource, tag int) Request {
	if world, ok := r.Comm.WorldRank(peer); ok {
		r.Peer = exactly(world)
	} else if peer == anySource && r.Direction == snapshot.Receive {
		r.Peer = wildcard
	}
	if tag >= 0 {
		r.Tag = exactly(tag)
	} else if (tag == anyTag || tag == abiAnyTag) && r.Direction == snapshot.Receive {
		r.Tag = wildcard
	}
	return r
}

// decoded holds a process's requests by address: an awaited one is met again among the posted.
type decoded map[uint64]decoding

type decoding struct {
	Request
	internal bool // the library made it for itself
}

func (d decoded) once(addr uint64, b mem.Block, decode func(uint64, mem.Block) (Request, bool)) decoding {
	r, ok := d[addr]
	if !ok {
		r.Request, r.internal = decode(addr, b)
		d[addr] = r
	}
	return r
}

// A Comm is a communicator.
type Comm struct {
	snapshot.Comm
	Rank  int // of this process
	Inter bool
	self  int   // its world rank, if the members are known
	peers group // the remote group of an intercommunicator
}

// WorldRank translates the rank of a peer or root. The communicator may be nil.
func (c *Comm) WorldRank(rank int) (int, bool) {
	if c == nil || rank < 0 || rank >= c.peers.size {
		return 0, false
	}
	return c.peers.at(rank), true
}

// Self returns this process's world rank, if the communicator's members are known.
func (c *Comm) Self() (int, bool) { return c.self, !c.Members.IsZero() }

// A group maps ranks to world ranks: by a table, else by blocks at a stride.
// The zero value is unknown.
type group struct {
	size                  int
	table                 []int
	offset, stride, block int
}

func contiguous(offset, size int) group {
	return group{size: size, offset: offset, stride: 1, block: 1}
}

func (g group) at(rank int) int {
	if g.table != nil {
		return g.table[rank]
	}
	return g.offset + rank/g.block*g.stride + rank%g.block
}

// members returns the world ranks, or none unless all are in the world and differ.
func (g group) members(worldSize int) ranges.Set {
	if g.size <= 0 || g.size > worldSize || g.table == nil && g.block <= 0 {
		return ranges.Set{}
	}
	if g.table == nil && g.stride == g.block && g.offset >= 0 && g.offset <= worldSize-g.size {
		return ranges.Between(g.offset, g.offset+g.size-1)
	}
	all := make([]int, g.size)
	for rank := range all {
		if all[rank] = g.at(rank); all[rank] < 0 || all[rank] >= worldSize {
			return ranges.Set{}
		}
	}
	if set := ranges.Of(all...); set.Len() == g.size {
		return set
	}
	return ranges.Set{}
}

// A world is a process's place in MPI_COMM_WORLD.
type world struct{ rank, size int }

const worldName = "MPI_COMM_WORLD"

// fits reports whether the library's idea of the world agrees with the launcher's.
func (w world) fits(p Process) bool {
	return w.rank >= 0 && w.rank < w.size && w.size <= maxRanks &&
		(p.Rank < 0 || p.Rank == w.rank) && (p.Size <= 0 || p.Size == w.size)
}

// setGroups gives a communicator its members, provided that this process is
// where its rank says. The remote group counts only for an intercommunicator.
func (c *Comm) setGroups(w world, local, remote group) {
	members := local.members(w.size)
	if c.Rank < 0 || c.Rank >= members.Len() || local.at(c.Rank) != w.rank {
		return
	}
	if c.self = w.rank; !c.Inter {
		c.Members, c.peers = members, local
	} else if all := ranges.Union(members, remote.members(w.size)); remote.size > 0 && all.Len() == local.size+remote.size {
		c.Members, c.peers = all, remote
	}
}

// A Process is where a library is loaded.
type Process struct {
	Memory     io.ReaderAt
	Bias       uint64
	Rank, Size int // as the launcher has them; negative and zero if unknown
	// StandardABI says that the library has the handles and constants of MPI 5's ABI.
	StandardABI bool
	// ImageAround returns the extent of the module at an address, and its writable segments.
	ImageAround func(addr uint64) (image Span, data []Span)
	// UCXSendBits returns, for an address in a UCX library, the offset at which
	// that library keeps the match bits in a send's request.
	UCXSendBits func(addr uint64) (offset int, ok bool)
}

// A Binary is the file of an MPI library, at its own addresses.
type Binary interface {
	// Variable returns the address of a variable that has a symbol.
	Variable(name string) (uint64, bool)
	// Slot returns the GOT slot through which the library reaches a variable.
	Slot(name string) (uint64, bool)
	// Data returns the writable segments.
	Data() []Span
	// Constants returns the read-only data, or nil.
	Constants() []byte
}

// A Span is a range of addresses.
type Span struct{ Start, End uint64 }

// A Build holds what was learnt about one file, for all processes that have
// loaded it. It is safe for concurrent use.
type Build struct {
	binary     Binary
	pools      learned[mpichPools]
	endpoints  learned[endpointTable]
	usualBits  func() bool
	counter    learned[tagCounter]
	windowSync atomic.Int64 // see mpich.readSync
	queues     queueLayouts
}

// NewBuild returns a Build of which nothing is known yet.
func NewBuild(binary Binary) *Build {
	return &Build{binary: binary, usualBits: sync.OnceValue(func() bool { return hasUsualBits(binary) })}
}

// Open returns the library as a process has it, or nil if it is of no known
// family, or its predefined objects are not as they should be.
func (b *Build) Open(p Process) Library {
	m := mem.NewReader(p.Memory)
	if _, ok := b.binary.Variable("ompi_mpi_comm_world"); ok {
		if p.StandardABI {
			return nil
		}
		return openOpenMPI(b, p, m)
	}
	return openMPICH(b, p, m)
}

// A learned holds something costly to find, which any process can teach. A few may
// fail to, for they have not set it up yet, or have spoilt it.
type learned[T any] struct {
	mu       sync.Mutex
	learnt   *T
	failures int
}

func (l *learned[T]) get(learn func() *T) *T {
	const maxFailures = 8
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.learnt == nil && l.failures < maxFailures {
		if l.learnt = learn(); l.learnt == nil {
			l.failures++
		}
	}
	return l.learnt
}
