package objects

import (
	"strings"

	"hangdump/collect/internal/inspect/mem"
	"hangdump/collect/snapshot"
)

// Offsets in ompi_request_t, and in the requests of the ob1 transport that extend it.
const (
	requestKind     = 56
	requestComplete = 88
	requestState    = 96
	requestObject   = 152
	requestBaseSize = 160
	ucxStarted      = requestBaseSize // what a persistent request of the UCX transport has started
	ob1Comm         = 176
	ob1Size         = 640 // enough to hold the envelope
)

// Values of those fields.
const (
	kindPointToPoint = 0
	kindCollective   = 4
	kindNull         = 5
	kindNewComm      = 7
	stateActive      = 2
	completed        = 1
)

var ob1Directions = map[string]snapshot.Direction{
	"mca_pml_ob1_send_request_t": snapshot.Send,
	"mca_pml_ob1_recv_request_t": snapshot.Receive,
}

func (o *openMPI) Request(h Handle) (Request, bool) {
	addr := o.pointer(h, "ompi_request_f_to_c_table")
	b := o.UpTo(addr, ob1Size)
	if len(b) < requestBaseSize || !o.isRequestClass(b.Word(0)) {
		return Request{}, true
	}
	if !isActive(b) {
		return Request{}, false
	}
	return o.once(addr, b, o.decode).Request, true
}

func isActive(request mem.Block) bool {
	return request.Int(requestKind) != kindNull && request.Int(requestState) == stateActive && request.Word(requestComplete) != completed
}

func isUnstarted(request mem.Block) bool {
	const stateInactive, requestPersistent = 1, requestState + 4
	return request.Int(requestState) == stateInactive && request.Uint(requestPersistent)&0xff == 1
}

// isRequestClass reports whether a class derives from ompi_request_t, and that
// has the size which our offsets belong to.
func (o *openMPI) isRequestClass(class uint64) bool {
	const maxDepth = 6
	for range maxDepth {
		c := o.class(class)
		if c.name == "ompi_request_t" {
			return c.size == requestBaseSize
		}
		class = c.parent
	}
	return false
}

// decode reads an active request, and says whether the library made it for itself.
func (o *openMPI) decode(addr uint64, b mem.Block) (r Request, internal bool) {
	r = Request{Addr: addr}
	class := o.class(b.Word(0)).name
	switch direction, isOB1 := ob1Directions[class]; {
	case isOB1:
		r.Direction, r.Comm = direction, o.commAt(b.Word(ob1Comm))
		if at := o.envelope(b, r.Comm); at > 0 {
			r = r.withPeerAndTag(b.Int(at), o.AnySource(), b.Int(at+4))
			r.Buffer, internal = b.Word(at-16), !r.Tag.Known()
			if count := int(b.Word(at - 8)); count >= 0 {
				r.Count = exactly(count)
			}
		}
	case b.Int(requestKind) == kindCollective:
		r.Direction, r.Comm = snapshot.Collective, o.commAt(b.Word(requestObject))
	case b.Int(requestKind) == kindNewComm:
		r.Direction = snapshot.Collective
	case b.Int(requestKind) == kindPointToPoint && class == "ompi_request_t":
		r = o.decodeUCX(r, addr, b.Word(requestObject))
	case b.Int(requestKind) == kindPointToPoint && class == ucxPersistentClass:
		r = o.decodeUCX(r, b.Word(ucxStarted), b.Word(requestObject))
	case strings.HasPrefix(class, "mca_pml_cm_") && strings.HasSuffix(class, "_send_request_t"):
		r.Direction = snapshot.Send
	case strings.HasPrefix(class, "mca_pml_cm_") && strings.HasSuffix(class, "_recv_request_t"):
		r.Direction = snapshot.Receive
	}
	const listLinks = 56 // these change while a request waits
	if !o.Unchanged(addr+listLinks, b[listLinks:min(max(requestBaseSize, o.envelopeAt+8), len(b))]) {
		return Request{Addr: addr}, false
	}
	return r, internal
}

// envelope returns the offset of an ob1 request's peer and tag, or 0. They are
// the last fields of its base class but for the peer's process and a sequence
// number, and the library records that class's size.
func (o *openMPI) envelope(b mem.Block, c *Comm) int {
	if o.envelopeAt == 0 {
		const fromEnd = 24
		base := o.class(o.class(o.class(b.Word(0)).parent).parent)
		if base.name != "mca_pml_base_request_t" || base.size < ob1Comm+fromEnd || base.size > ob1Size {
			return 0
		}
		o.envelopeAt = int(base.size) - fromEnd
	}
	at := o.envelopeAt
	if at+16 > len(b) || c == nil {
		return 0
	}
	peer, isRank := c.WorldRank(b.Int(at))
	if c.Members.IsZero() && o.classAt(b.Word(at+8)) == "ompi_proc_t" { // as of a spawned world
		return at
	}
	if named, ok := o.worldRank(b.Word(at + 8)); isRank && ok && named == peer || b.Int(at) == o.AnySource() {
		return at
	}
	return 0
}

// The fields of opal_free_list_t, from the one that names its items' class. What
// comes before them, and the mutex after them, have other sizes on other CPUs.
const (
	poolAllocated = -56
	poolItemSize  = -32
	poolAlignment = -24
	poolSize      = 384
)

// Offsets in a list, and in the chunks that a pool lists.
const (
	listHead    = 16
	listNext    = 16
	chunkHeader = 56
)

var ob1Pools = [...]string{"mca_pml_base_recv_requests", "mca_pml_base_send_requests"}

func (o *openMPI) Posted() (requests []Request, complete bool) {
	complete = true
	for _, pool := range ob1Pools {
		complete = o.walk(o.variable(pool), isOB1Request, func(addr uint64, b mem.Block) {
			if !isActive(b) {
				return
			}
			if r := o.once(addr, b, o.decode); !r.internal {
				requests = append(requests, r.Request)
			}
		}) && complete
	}
	return requests, complete
}

func isOB1Request(class string) bool { return ob1Directions[class] != snapshot.DirectionUnknown }

// walk visits every item that a pool of requests has ever made, and
// reports whether their number is what the pool says.
func (o *openMPI) walk(addr uint64, isItem func(class string) bool, visit func(uint64, mem.Block)) bool {
	pool := o.object(addr, "opal_free_list_t", poolSize)
	classAt := pool.Find(8, func(at int) bool { return isItem(o.class(pool.Word(at)).name) })
	chunks := pool.Find(8, func(at int) bool { return at > classAt && o.class(pool.Word(at)).name == "opal_list_t" })
	class, total := pool.Word(classAt), pool.Word(classAt+poolAllocated)
	itemSize, alignment := pool.Word(classAt+poolItemSize), pool.Word(classAt+poolAlignment)
	if classAt < 0 || chunks < 0 || !o.isRequestClass(class) || total > maxRequests ||
		alignment == 0 || alignment > mem.PageSize || itemSize < o.class(class).size || itemSize > 1<<16 {
		return false
	}
	align := func(n uint64) uint64 { return (n + alignment - 1) / alignment * alignment }
	size, seen := align(itemSize), uint64(0)
	const batch = 16
	head := addr + uint64(chunks+listHead)
	for chunk := pool.Word(chunks + listHead + listNext); chunk != head; chunk = o.Word(chunk + listNext) {
		before := seen
		var items mem.Block
		for item := align(chunk + chunkHeader); seen < total; item, items = item+size, items[size:] {
			if len(items) == 0 {
				items = o.UpTo(item, batch*int(size))
			}
			if len(items) < int(size) {
				items = o.Read(item, int(size))
			}
			if items.Word(0) != class {
				break
			}
			visit(item, items[:size])
			seen++
		}
		if seen == before {
			return false
		}
	}
	return seen == total
}
