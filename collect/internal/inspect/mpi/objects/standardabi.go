package objects

import (
	"encoding/binary"
	"slices"

	"hangdump/collect/internal/inspect/mem"
	"hangdump/collect/ranges"
)

// standardABI reads a library of the MPICH family that was built for the ABI of MPI 5.
// Its handles are small numbers for what is predefined, and else point to the usual objects.
type standardABI struct{ *mpich }

// Its constants and predefined handles.
const (
	abiAnySource = -1
	abiAnyTag    = -2
	abiRoot      = -4

	abiWorld       = 0x101
	abiSelf        = 0x102
	abiNullRequest = 0x180
)

func (a standardABI) HandleSize() int { return 8 }
func (a standardABI) AnyTag() int     { return abiAnyTag }
func (a standardABI) Root() int       { return abiRoot }

// native returns the handle with which an object starts.
func (a standardABI) native(h Handle) Handle {
	switch h.Value {
	case abiWorld, abiSelf:
		return Handle{Value: worldHandle + h.Value - abiWorld}
	case abiNullRequest:
		return Handle{Value: nullRequest}
	}
	return Handle{Value: uint64(a.Read(h.Value, 4).Uint(0))}
}

func (a standardABI) Comm(h Handle) *Comm       { return a.mpich.Comm(a.native(h)) }
func (a standardABI) Window(h Handle) *Comm     { return a.mpich.Window(a.native(h)) }
func (a standardABI) Group(h Handle) ranges.Set { return a.mpich.Group(a.native(h)) }

// DataType knows only the derived types.
func (a standardABI) DataType(h Handle) (DataType, bool) { return a.mpich.DataType(a.native(h)) }
func (a standardABI) Request(h Handle) (Request, bool)   { return a.mpich.Request(a.native(h)) }

// statusSize returns the room that MPI_Status takes in a request.
func (m *mpich) statusSize() int {
	if m.standard {
		return 32
	}
	return usualStatusSize
}

const usualStatusSize = 24

// status returns the size, source and tag in a request's MPI_Status. The standard's begins with the latter two.
func (m *mpich) status(b mem.Block) (size, sourceAndTag uint64) {
	sizeAt, sourceAt := 0, 8
	if m.standard {
		sizeAt, sourceAt = 12, 0
	}
	return uint64(b.Uint(sizeAt)) | uint64(b.Uint(sizeAt+4)>>1)<<32, b.Word(sourceAt)
}

// sharedLayout returns the layout of a request that goes through shared memory,
// and the request as it would be with MPICH's own status.
func (m *mpich) sharedLayout(addr uint64, b mem.Block) (l activeMessage, usual mem.Block, ok bool) {
	// A larger status makes the request larger, unless that is padded.
	if l, ok = activeMessages[len(b)]; !ok {
		l, ok = activeMessages[len(b)-m.statusSize()+usualStatusSize]
	}
	if ok && m.standard {
		status := make([]byte, usualStatusSize)
		_, sourceAndTag := m.status(b[l.status:])
		binary.LittleEndian.PutUint64(status[8:], sourceAndTag)
		b = slices.Concat(b[:l.status], status, b[l.status+m.statusSize():])
	}
	return l, b, ok && l.inUse(addr, b)
}
