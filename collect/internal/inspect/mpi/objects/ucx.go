package objects

import (
	"maps"
	"slices"

	"hangdump/collect/internal/inspect/mem"
)

// A ucxRequest is UCX's part of a request, which lies before the MPI library's.
type ucxRequest mem.Block

// The start of ucp_request_t, which is the same in UCX 1.13 and 1.22.
const (
	ucxFlags    = 4
	ucxOwner    = 16 // of a receive
	ucxEndpoint = 24 // of a send

	ucxMinSize, ucxMaxSize = 192, 448

	ucxFinished   = 1<<0 | 1<<1 // completed, or released
	ucxTagReceive = 1 << 17
)

// ucx reads one process's UCX requests.
type ucx struct {
	memory *mem.Reader
	// Those of the last request.
	pool uint64
	size int
}

// ucxRequest returns the pending request that ends at addr, or nil. Its size
// differs by version, but the word before one that is in use points to its pool.
func (x *ucx) ucxRequest(addr uint64) ucxRequest {
	b := x.memory.Read(addr-ucxMaxSize, ucxMaxSize)
	before := func(size int) uint64 { return b.Word(len(b) - size - 8) }
	if x.size == 0 || before(x.size) != x.pool {
		sizes := slices.Collect(maps.Keys(ucxLayouts))
		for size := ucxMinSize; size < ucxMaxSize; size += 8 {
			sizes = append(sizes, size)
		}
		i := slices.IndexFunc(sizes, func(size int) bool { return x.isRequestPool(before(size)) })
		if i < 0 {
			return nil
		}
		x.size, x.pool = sizes[i], before(sizes[i])
	}
	if u := b[len(b)-x.size:]; u.Uint(ucxFlags)&ucxFinished == 0 {
		return ucxRequest(u)
	}
	return nil
}

// isRequestPool looks for the pool's name.
func (x *ucx) isRequestPool(addr uint64) bool {
	const dataAt, dataSize = 8, 128
	for _, name := range x.memory.UpTo(x.memory.Word(addr+dataAt), dataSize).Pointers() {
		if x.memory.Text(name) == "ucp_requests" {
			return true
		}
	}
	return false
}

func (u ucxRequest) isReceive() bool { return mem.Block(u).Uint(ucxFlags)&ucxTagReceive != 0 }

// ucxLayouts says where the match bits lie in the requests that have been seen, by their size.
var ucxLayouts = map[int]struct{ send, receive int }{
	272: {176, 192}, // UCX 1.13
	280: {176, 176}, // UCX 1.22
}

// envelope returns what decode makes of a receive's match bits and the mask that
// follows them. In an unknown layout they must be the only pair that it accepts,
// and a mask of all ones will not do: stale fields often look like that.
func (u ucxRequest) envelope(decode func(bits, mask uint64) (Request, bool)) (found Request, ok bool) {
	if at, known := ucxLayouts[len(u)]; known {
		return decode(mem.Block(u).Word(at.receive), mem.Block(u).Word(at.receive+8))
	}
	for at := ucxEndpoint; at+16 <= len(u); at += 8 {
		mask := mem.Block(u).Word(at + 8)
		if r, fits := decode(mem.Block(u).Word(at), mask); fits && ^mask != 0 {
			if ok {
				return Request{}, false
			}
			found, ok = r, true
		}
	}
	return found, ok
}

// sendBits returns a send's match bits, which nothing marks in an unknown layout.
func (u ucxRequest) sendBits() (uint64, bool) {
	at, known := ucxLayouts[len(u)]
	return mem.Block(u).Word(at.send), known
}
