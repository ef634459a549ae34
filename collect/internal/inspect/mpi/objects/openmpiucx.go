package objects

import (
	"hangdump/collect/internal/inspect/mem"
	"hangdump/collect/snapshot"
)

// The match bits of Open MPI's UCX transport. The library's own tags are negative.
const sign, tagBits, sourceBits, contextBits = 1 << 63, 0x7fffff << 40, 0xfffff << 20, 0xfffff

func isOpenMPIMask(mask uint64) bool {
	switch mask ^ (sign | contextBits) {
	case tagBits | sourceBits, tagBits, sourceBits, 0:
		return true
	}
	return false
}

// decodeUCX reads a request of the UCX transport, which lies at addr, after UCX's own.
func (o *openMPI) decodeUCX(r Request, addr, comm uint64) Request {
	u, ok := o.ucx.pending(addr)
	if !ok {
		return r
	}
	r.Comm, r.Direction = o.commAt(comm), u.direction()
	r, _ = o.withEnvelope(r, u)
	if !o.ucx.unchanged(addr, u) {
		return Request{Addr: r.Addr}
	}
	return r
}

// InFrame looks for UCX's request. A blocking call has that among its variables,
// except that a synchronous send takes one from the pool, and points to it.
func (o *openMPI) InFrame(r Request, frame Span, registers []uint64) (found Request, ok bool) {
	const maxFrame = 4 << 10
	var candidates []ucxRequest
	b := o.Read(frame.Start, int(min(frame.End-frame.Start, maxFrame)))
	for at := 0; at+ucxMinSize <= len(b); at += 8 {
		candidates = append(candidates, ucxRequest{b[at:min(at+ucxMaxSize, len(b))]})
	}
	for _, addr := range registers {
		if r.Direction != snapshot.Send || o.classAt(addr) != "ompi_request_t" {
			continue
		}
		if u, isPending := o.ucx.pending(addr); isPending && o.ucx.unchanged(addr, u) {
			candidates = append(candidates, u)
		}
	}
	for _, u := range candidates {
		if u.direction() != r.Direction {
			continue
		}
		whole, fits := o.withEnvelope(r, u)
		if fits && ok && whole != found {
			return Request{}, false
		}
		if fits {
			found, ok = whole, true
		}
	}
	return found, ok
}

// withEnvelope adds what can be read of the peer and the tag, and reports whether that is both.
func (o *openMPI) withEnvelope(r Request, u ucxRequest) (_ Request, whole bool) {
	if r.Comm == nil {
		return r, false
	}
	isOwn := func(bits uint64) bool { return bits&sign == 0 && r.Comm.Context == exactly(int(bits&contextBits)) }
	if u.direction() == snapshot.Send {
		peer, ok := o.ownerOf(u.Word(ucxEndpoint))
		if !ok || !r.Comm.Members.Contains(peer) {
			return r, false
		}
		r.Peer = exactly(peer)
		bits, ok := o.ucx.sendBits(u)
		if !ok || !isOwn(bits) || int(bits&sourceBits>>20) != r.Comm.Rank {
			return r, false
		}
		r.Tag = exactly(int(bits & tagBits >> 40))
		return r, true
	}
	m, ok := o.ucx.match(u, isOpenMPIMask)
	if !ok || !isOwn(m.bits&m.mask) {
		return r, false
	}
	if found := o.withMatch(r, m.bits, m.mask); found.Peer.Known() {
		return found, true
	}
	return r, false
}

// withMatch gives a receive the peer and the tag of its match bits.
func (o *openMPI) withMatch(r Request, bits, mask uint64) Request {
	peer, tag := int(bits&sourceBits>>20), int(bits&tagBits>>40)
	if mask&sourceBits == 0 {
		peer = o.AnySource()
	}
	if mask&tagBits == 0 {
		tag = anyTag
	}
	return r.withPeerAndTag(peer, o.AnySource(), tag)
}

// ownerOf returns the world rank of the one peer whose process points to an endpoint.
func (o *openMPI) ownerOf(endpoint uint64) (int, bool) {
	if !mem.IsAddress(endpoint) || o.processNameAt == 0 {
		return 0, false
	}
	if o.owners == nil {
		o.owners = o.readOwners()
	}
	rank, ok := o.owners[endpoint]
	return rank, ok && rank >= 0
}

// readOwners maps what the world's processes point to to their ranks, or to -1 if several do.
func (o *openMPI) readOwners() map[uint64]int {
	const maxSize = 512
	owners := map[uint64]int{}
	for _, p := range o.Read(o.Word(o.worldGroup+groupProcesses), 8*o.world.size).Pointers() {
		process := o.object(p, "ompi_proc_t", maxSize)
		process = process[:min(uint64(len(process)), o.class(process.Word(0)).size)]
		for at, target := range process.Pointers() {
			if at <= o.processNameAt {
				continue
			}
			rank := process.Int(o.processNameAt + 4)
			if other, ok := owners[target]; ok && other != rank {
				rank = -1
			}
			owners[target] = rank
		}
	}
	return owners
}
