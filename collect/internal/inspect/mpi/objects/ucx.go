package objects

import (
	"slices"

	"hangdump/collect/internal/inspect/mem"
	"hangdump/collect/snapshot"
)

// A ucxRequest is a copy of UCX's ucp_request_t. An MPI library's own part follows it.
//
// Only its first fields stay in place. Its size, and where it has the match bits,
// change with the release and with the options of the build, and its fields
// keep stale values of earlier requests. So the place of the bits is learnt.
type ucxRequest struct{ mem.Block }

// The start of ucp_request_t, which is the same from UCX 1.12 to 1.22.
const (
	ucxFlags    = 4
	ucxOwner    = 16 // of a receive
	ucxEndpoint = 24 // of a send

	ucxMinSize, ucxMaxSize = 192, 448
)

// Its flags.
const (
	ucxFinished    = 1<<0 | 1<<1 // completed, or released
	ucxHasCallback = 1 << 6
	ucxTagSend     = 1<<2 | 1<<14 // by the new protocols, or by the old
	ucxTagReceive  = 1 << 17
	ucxAllFlags    = 1<<28 - 1
)

// ucx reads one process's UCX requests.
type ucx struct {
	memory     *mem.Reader
	sendBitsAt func(code uint64) (int, bool) // see Process.UCXSendBits

	// What the last request has shown.
	pool       uint64
	size       int
	sendOffset int
}

// pending returns the pending request of a pool that ends at addr. The word before
// a request that is in use points to its pool, which gives its size away.
func (x *ucx) pending(addr uint64) (ucxRequest, bool) {
	b := x.memory.Read(addr-ucxMaxSize, ucxMaxSize)
	before := func(size int) uint64 { return b.Word(len(b) - size - 8) }
	if x.size == 0 || before(x.size) != x.pool {
		size := ucxMinSize
		for size < ucxMaxSize && !x.isRequestPool(before(size)) {
			size += 8
		}
		if size == ucxMaxSize {
			return ucxRequest{}, false
		}
		x.size, x.pool = size, before(size)
	}
	u := ucxRequest{b[len(b)-x.size:]}
	return u, u.direction() != snapshot.DirectionUnknown
}

// unchanged reports whether the request that ends at addr is still what was read.
func (x *ucx) unchanged(addr uint64, u ucxRequest) bool {
	return x.memory.Unchanged(addr-uint64(len(u.Block)), u.Block)
}

// isRequestPool looks for the pool's name.
func (x *ucx) isRequestPool(addr uint64) bool {
	const dataAt, dataSize, maxElement = 8, 128, 1 << 16
	data := x.memory.UpTo(x.memory.Word(addr+dataAt), dataSize)
	if elementSize := data.Word(0); elementSize < ucxMinSize || elementSize > maxElement {
		return false
	}
	for _, name := range data.Pointers() {
		if x.memory.Text(name) == "ucp_requests" {
			return true
		}
	}
	return false
}

// direction is unknown unless the request is a pending send or receive.
func (u ucxRequest) direction() snapshot.Direction {
	switch flags := u.Uint(ucxFlags); {
	case flags > ucxAllFlags, flags&ucxFinished != 0:
	case flags&ucxTagReceive != 0:
		return snapshot.Receive
	case flags&ucxTagSend != 0:
		return snapshot.Send
	}
	return snapshot.DirectionUnknown
}

// sendBits returns a send's match bits. Nothing in memory marks them: those of rank 0
// in the world look like any small number. But the request points into the code of
// the library that made it, and that code shows where it puts them.
func (x *ucx) sendBits(u ucxRequest) (uint64, bool) {
	for at := len(u.Block) - 8; at > ucxEndpoint && x.sendOffset == 0; at -= 8 {
		if offset, ok := x.sendBitsAt(u.Word(at)); ok {
			x.sendOffset = offset
		}
	}
	return u.Word(x.sendOffset), x.sendOffset > ucxEndpoint && x.sendOffset+8 <= len(u.Block)
}

// A ucxMatch is what a receive matches, as UCX keeps it: three words, and then a callback.
type ucxMatch struct {
	bits, mask uint64
	sequence   uint64 // the number of receives that the worker had posted before
}

// match finds a receive's match by its form, given the test for a mask that the MPI
// library makes. The true one always has that form, so that it is the one if no other has.
func (x *ucx) match(u ucxRequest, isMask func(uint64) bool) (ucxMatch, bool) {
	const maxSequence = 1 << 44
	var found []ucxMatch
	for at := ucxEndpoint; at+24 <= len(u.Block); at += 8 {
		m := ucxMatch{u.Word(at), u.Word(at + 8), u.Word(at + 16)}
		callbackFits := u.Uint(ucxFlags)&ucxHasCallback == 0 || mem.IsAddress(u.Word(at+24))
		if isMask(m.mask) && m.sequence < maxSequence && callbackFits {
			found = append(found, m)
		}
	}
	if len(found) > 1 {
		found = x.postedLast(u, found)
	}
	if len(found) != 1 {
		return ucxMatch{}, false
	}
	return found[0], true
}

// postedLast returns the match that the request's worker has posted last, if the others
// are older. A request on the stack may hold the remains of earlier calls' requests.
func (x *ucx) postedLast(u ucxRequest, matches []ucxMatch) []ucxMatch {
	worker := x.workerOf(u)
	var highest uint64
	for _, m := range matches {
		highest = max(highest, m.sequence)
	}
	// The worker's counter follows the pointer to its table of posted receives.
	counted := slices.DeleteFunc(matches, func(m ucxMatch) bool {
		return worker.Find(8, func(at int) bool {
			return mem.IsAddress(worker.Word(at)) && worker.Word(at+8) == m.sequence+1
		}) < 0
	})
	if len(counted) != 1 || counted[0].sequence != highest {
		return nil
	}
	return counted
}

// workerOf returns the start of a receive's worker, which is known by the pool that it holds.
func (x *ucx) workerOf(u ucxRequest) mem.Block {
	const counterWithin = 1280
	for _, p := range u.Pointers() {
		if x.holdsRequestPool(p) {
			return x.memory.Read(p, counterWithin)
		}
	}
	return nil
}
