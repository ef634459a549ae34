package objects

import (
	"hangdump/collect/internal/inspect/mem"
	"hangdump/collect/snapshot"
)

const ucxPersistentClass = "mca_pml_ucx_persistent_request_t"

// The last fields of such a request, counted back from its end. What lies before them differs between releases.
const (
	persistentBits     = 32
	persistentEndpoint = 16
	persistentMask     = 8
)

const (
	persistentFlags = ucxStarted + 8
	persistentSends = 1
)

// addUnstartedUCX walks the pool of persistent requests, which follows the pointer to the worker among the transport's variables.
func (o *openMPI) addUnstartedUCX(s *summary, image Span, workers *workerVariables) {
	isItem := func(class string) bool { return class == ucxPersistentClass }
	pool := o.build.queues.persistent.get(func() *uint64 {
		const within = 4 << 10
		for _, offset := range workers.offsets {
			for at, p := range o.UpTo(image.Start+offset, within).Pointers() {
				candidate := offset + uint64(at)
				if o.class(p).name == "opal_free_list_t" && o.walk(image.Start+candidate, isItem, func(uint64, mem.Block) {}) {
					return &candidate
				}
			}
		}
		return nil
	})
	if pool != nil {
		o.walk(image.Start+*pool, isItem, func(_ uint64, b mem.Block) { s.addUnstarted(o.unstartedUCX(b)) })
	}
}

func (o *openMPI) unstartedUCX(b mem.Block) Request {
	if !isUnstarted(b) {
		return Request{}
	}
	end := int(o.class(b.Word(0)).size)
	r, bits := Request{Direction: snapshot.Receive, Comm: o.commAt(b.Word(requestObject))}, b.Word(end-persistentBits)
	if r.Comm == nil || bits&sign != 0 || r.Comm.Context != exactly(int(bits&contextBits)) {
		return Request{}
	}
	if b.Uint(persistentFlags)&persistentSends == 0 {
		if mask := b.Word(end - persistentMask); isOpenMPIMask(mask) {
			return o.withMatch(r, bits, mask)
		}
		return Request{}
	}
	peer, ok := o.ownerOf(b.Word(end - persistentEndpoint))
	if !ok || !r.Comm.Members.Contains(peer) || int(bits&sourceBits>>20) != r.Comm.Rank {
		return Request{}
	}
	r.Direction, r.Peer, r.Tag = snapshot.Send, exactly(peer), exactly(int(bits&tagBits>>40))
	return r
}
