package objects

import (
	"hangdump/collect/internal/inspect/mem"
	"hangdump/collect/snapshot"
)

// The match bits of Open MPI's UCX transport. The library's own tags are negative.
const sign, tagBits, sourceBits, contextBits = 1 << 63, 0x7fffff << 40, 0xfffff << 20, 0xfffff

// decodeUCX reads a request of the UCX transport, which follows UCX's own.
func (o *openMPI) decodeUCX(r Request, comm uint64) Request {
	u := o.ucxRequest(r.Addr)
	if u == nil {
		return r
	}
	if r.Comm, r.Direction = o.commAt(comm), snapshot.Send; u.isReceive() {
		r.Direction = snapshot.Receive
	}
	if whole, ok := o.complete(r, u); ok {
		return whole
	}
	return r
}

// InFrame looks for UCX's request, which a blocking call keeps among its variables.
func (o *openMPI) InFrame(r Request, frame Span) (found Request, ok bool) {
	const maxFrame, knownFlags = 4 << 10, 1<<26 - 1
	b := o.Read(frame.Start, int(min(frame.End-frame.Start, maxFrame)))
	for size := range ucxLayouts {
		for at := 0; at+size <= len(b); at += 8 {
			u := ucxRequest(b[at : at+size])
			flags := mem.Block(u).Uint(ucxFlags)
			if flags == 0 || flags > knownFlags || flags&ucxFinished != 0 || u.isReceive() != (r.Direction == snapshot.Receive) {
				continue
			}
			if whole, fits := o.complete(r, u); fits {
				if ok && whole != found {
					return Request{}, false
				}
				found, ok = whole, true
			}
		}
	}
	return found, ok
}

func (o *openMPI) complete(r Request, u ucxRequest) (Request, bool) {
	if u.isReceive() {
		return u.envelope(r.withOpenMPIBits)
	}
	bits, ok := u.sendBits()
	if !ok || r.Comm == nil || bits&sign != 0 || r.Comm.Context != exactly(int(bits&contextBits)) || int(bits&sourceBits>>20) != r.Comm.Rank {
		return r, false
	}
	peer, ok := o.ownerOf(mem.Block(u).Word(ucxEndpoint), r.Comm)
	r.Peer, r.Tag = exactly(peer), exactly(int(bits&tagBits>>40))
	return r, ok
}

// ownerOf returns the world rank of the one peer whose process points to an endpoint.
func (o *openMPI) ownerOf(endpoint uint64, c *Comm) (owner int, ok bool) {
	const maxSize = 512
	if !mem.IsAddress(endpoint) || o.processNameAt == 0 {
		return 0, false
	}
	for _, p := range o.Read(o.Word(o.worldGroup+groupProcesses), 8*o.world.size).Pointers() {
		process := o.object(p, "ompi_proc_t", maxSize)
		process = process[:min(uint64(len(process)), o.class(process.Word(0)).size)]
		if process.Find(8, func(at int) bool { return at > o.processNameAt && process.Word(at) == endpoint }) < 0 {
			continue
		}
		if ok {
			return 0, false
		}
		owner, ok = process.Int(o.processNameAt+4), true
	}
	return owner, ok && c.Members.Contains(owner)
}

// withOpenMPIBits returns a receive with the peer and tag that it matches.
func (r Request) withOpenMPIBits(bits, mask uint64) (Request, bool) {
	peer, tag := int(bits&sourceBits>>20), int(bits&tagBits>>40)
	if r.Comm == nil || bits&sign != 0 || r.Comm.Context != exactly(int(bits&contextBits)) {
		return r, false
	}
	switch mask ^ (sign | contextBits) {
	case tagBits | sourceBits:
	case tagBits:
		peer = -1
	case sourceBits:
		tag = AnyTag
	case 0:
		peer, tag = -1, AnyTag
	default:
		return r, false
	}
	r = r.address(peer, -1, tag)
	return r, r.Peer.Known()
}
