package objects

import (
	"slices"

	"hangdump/collect/internal/inspect/mem"
	"hangdump/collect/snapshot"
)

// workerVariables says where an MPI library keeps its UCX workers.
type workerVariables struct {
	offsets []uint64 // from the start of its image
	queueAt int      // in a worker
}

// A worker's unexpected messages are on one list, whose head a pointer to their hash table
// follows. The posted receives' table and two counters come before it.
const (
	postedTableBefore = 24
	sequenceBefore    = 16
	queueTable        = 16
	linkSize          = 16 // the previous element, then the next
)

// ucp_recv_desc_t. The link of the list of all messages follows that of the hash table.
const (
	descLength  = 32
	descPayload = 36
	descFlags   = 40

	descEager, descWhole, descSynchronous, descOffloaded, descRendezvous = 1 << 1, 1 << 2, 1 << 3, 1 << 4, 1 << 6
)

// findWorkers searches a library's variables for pointers to workers.
func findWorkers(memory *mem.Reader, image Span, within []Span) *workerVariables {
	const maxData = 8 << 20
	search, found := memory.Fresh(), &workerVariables{}
	tried := map[uint64]bool{}
	for _, span := range within {
		for offset, p := range search.UpTo(span.Start, int(min(span.End-span.Start, maxData))).Pointers() {
			if tried[p] || p >= image.Start && p < image.End { // nearly all point into the library itself
				continue
			}
			tried[p] = true
			if at := queueOf(search, p); at > 0 && (&ucx{memory: search}).holdsRequestPool(p) {
				found.offsets, found.queueAt = append(found.offsets, span.Start+uint64(offset)-image.Start), at
			}
		}
	}
	if len(found.offsets) == 0 || search.Spent() {
		return nil
	}
	return found
}

// queueOf returns the offset of the list of unexpected messages in what may be a worker, or -1.
func queueOf(memory *mem.Reader, worker uint64) int {
	const within, maxSequence = 2 << 10, 1 << 44
	b := memory.UpTo(worker, within)
	return b.Find(8, func(at int) bool {
		for _, pointer := range [...]int{-postedTableBefore, 0, 8, queueTable} {
			if !mem.IsAddress(b.Word(at + pointer)) {
				return false
			}
		}
		return b.Word(at-sequenceBefore) < maxSequence &&
			isQueue(memory, worker+uint64(at), b[at:], b.Word(at-postedTableBefore))
	})
}

// holdsRequestPool tells a worker from an object that merely lies before one.
func (x *ucx) holdsRequestPool(addr uint64) bool {
	const poolWithin = 256
	for at := range x.memory.Read(addr, poolWithin).Pointers() {
		if x.isRequestPool(addr + uint64(at) - 8) {
			return true
		}
	}
	return false
}

// isQueue looks at the two tables. An empty bucket of each points to itself, and a bucket
// of the receives' that is not empty is rare enough.
func isQueue(memory *mem.Reader, addr uint64, head mem.Block, postedTable uint64) bool {
	const buckets, postedBucket = 32, 24
	posted, empty := memory.Read(postedTable, buckets*postedBucket), 0
	for at := 0; at < len(posted); at += postedBucket {
		if posted.Word(at+8) == postedTable+uint64(at) {
			empty++
		}
	}
	table := head.Word(queueTable)
	return empty > buckets/4 && memory.Word(head.Word(8)) == addr && memory.Word(memory.Word(table+8)) == table
}

// A ucxMessage is what UCX knows of an unexpected message.
type ucxMessage struct {
	bits  uint64
	bytes snapshot.Arg
	holds bool
}

// readWorkers passes on the unexpected messages of a library's workers, and reports whether it has one.
func (s *summary) readWorkers(memory *mem.Reader, v *workerVariables, image Span, add func(ucxMessage)) (found bool) {
	if v == nil {
		return false
	}
	for _, offset := range v.offsets {
		worker := memory.Word(image.Start + offset)
		addr := worker + uint64(v.queueAt)
		head := memory.Read(addr, queueTable+8)
		if worker == 0 {
			continue
		}
		if !isQueue(memory, addr, head, memory.Word(addr-postedTableBefore)) {
			s.partial = true
			continue
		}
		found = true
		s.readQueue(memory, addr, head, add)
	}
	return found
}

func (s *summary) readQueue(memory *mem.Reader, addr uint64, head mem.Block, add func(ucxMessage)) {
	const enough = 112
	dataAt := 0
	visited, all, torn := ring{
		head: addr, ends: [2]uint64{head.Word(8), head.Word(0)},
		visit: func(link uint64) ([2]uint64, bool) {
			desc := memory.UpTo(link-linkSize, enough)
			if dataAt == 0 {
				dataAt = dataOffset(desc, head.Word(queueTable))
			}
			m, sound := messageOf(desc, dataAt)
			if sound {
				add(m)
			}
			return [2]uint64{desc.Word(linkSize + 8), desc.Word(linkSize)}, sound
		},
	}.walk(maxWalked - s.walked)
	s.walked += visited
	s.partial, s.Cut = s.partial || torn, s.Cut || !all && !torn
}

// dataOffset returns where a descriptor ends and its match bits lie, or -1; a build for debugging
// has a field more. The oldest message is the first of its bucket, which its bits must hash to.
func dataOffset(oldest mem.Block, table uint64) int {
	const buckets = 1021
	offsets := []int{48, 56}
	i := slices.IndexFunc(offsets, func(at int) bool {
		return oldest.Word(0) == table+linkSize*uint64(oldest.Uint(at)%buckets^oldest.Uint(at+4)%buckets)
	})
	if i < 0 {
		return -1
	}
	return offsets[i]
}

func messageOf(desc mem.Block, dataAt int) (m ucxMessage, sound bool) {
	const firstTotal, rendezvousTotal = 8, 32 // in those headers
	flags, size := desc.Uint(descFlags), -1
	if dataAt < 0 || len(desc) < dataAt+8 || (flags&descEager != 0) == (flags&descRendezvous != 0) {
		return m, false
	}
	switch {
	case flags&descRendezvous != 0:
		size = int(desc.Word(dataAt + rendezvousTotal))
	case flags&descWhole != 0:
		size = desc.Int(descLength) - desc.Int(descPayload)
	case flags&descOffloaded == 0:
		size = int(desc.Word(dataAt + firstTotal))
	}
	m = ucxMessage{bits: desc.Word(dataAt), holds: flags&(descRendezvous|descSynchronous) != 0}
	if size >= 0 {
		m.bytes = exactly(size)
	}
	return m, true
}

// ucxQueues reads Open MPI over UCX, whose worker is a variable of the component that mca_pml points into.
func (o *openMPI) ucxQueues(s *summary, comms []uint64) *snapshot.Queues {
	image, data := o.imageAround(o.Word(o.variable("mca_pml")))
	if len(data) == 0 {
		return nil
	}
	workers := o.build.queues.workers.get(func() *workerVariables { return findWorkers(o.Reader, image, data) })
	var byContext map[int64]*Comm
	found := s.readWorkers(o.Reader, workers, image, func(m ucxMessage) {
		if m.bits&sign != 0 { // a collective's
			return
		}
		if byContext == nil {
			byContext = o.byContext(comms)
		}
		envelope := envelopeOf(byContext[int64(m.bits&contextBits)], int(m.bits&sourceBits>>20), exactly(int(m.bits&tagBits>>40)))
		s.add(snapshot.Message{Envelope: envelope, Bytes: m.bytes, Holds: m.holds}, 1)
	})
	if !found {
		return nil
	}
	o.addUnstartedUCX(s, image, workers)
	return s.done(snapshot.EverySender)
}

func (o *openMPI) byContext(comms []uint64) map[int64]*Comm {
	found := map[int64]*Comm{}
	for _, addr := range comms {
		if c := o.commAt(addr); c != nil && c.Context.Known() {
			found[c.Context.Value] = c
		}
	}
	return found
}
