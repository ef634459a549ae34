package objects

import (
	"bytes"
	"cmp"
	"slices"

	"hangdump/collect/internal/inspect/mem"
	"hangdump/collect/snapshot"
)

// ob1 reads the queues of Open MPI's ob1. Each communicator has an object for
// every peer that it has met, with that peer's counts and unexpected messages.
type ob1 struct {
	*openMPI
	*summary
	partAt int // in a communicator

	// Learnt from the first peer, and from the first message.
	peerClass         uint64
	peerSize, queueAt int
	counted           bool // the counts lie where they are expected
	messageClass      uint64
	headerAt, dataAt  int
}

// Offsets in mca_pml_ob1_comm_proc_t, which hold if its first list is where this says.
const (
	peerProcess  = 16
	peerExpected = 24
	peerSent     = 28
	peerLists    = 40
)

// The rest of opal_list_t.
const (
	listPrevious = 24
	listLength   = 56
)

// The header of a message, which is also what goes over the wire.
const (
	headerSource = 4
	headerTag    = 8
	headerBytes  = 16 // of a rendezvous
	headerSize   = 14 // of any other

	typeEager, typeRendezvous, typeGet = 0x41, 0x42, 0x43
)

const ob1Part = "mca_pml_ob1_comm_t"

func (o *openMPI) Queues() *snapshot.Queues {
	comms, all := o.communicators()
	s := newSummary(o.world)
	s.partial = !all
	at := o.build.queues.ob1.get(func() *int {
		if _, at := o.firstOf(o.Read(o.worldComm, openMPICommSize), ob1Part); at > 0 {
			return &at
		}
		return nil
	})
	if at == nil || o.classAt(o.Word(o.worldComm+uint64(*at))) != ob1Part {
		return o.ucxQueues(s, comms)
	}
	q := &ob1{openMPI: o, summary: s, partAt: *at}
	room := o.world.rowsEach(1 << 10)
	for _, addr := range comms {
		ledger, whole := q.readComm(addr)
		s.partial = s.partial || !whole
		if rows := 1 + len(ledger.Tallies); whole && q.counted && ledger.Comm != nil && rows <= room {
			s.Ledgers, room = append(s.Ledgers, ledger), room-rows
		}
	}
	s.partial = s.partial || o.Spent()
	for _, pool := range ob1Pools {
		o.walk(o.variable(pool), isOB1Request, func(_ uint64, b mem.Block) { s.addUnstarted(o.unstarted(b)) })
	}
	return s.done(snapshot.EverySender)
}

// communicators returns the addresses of the live ones, and whether those are all.
func (o *openMPI) communicators() (addrs []uint64, all bool) {
	const most = 1 << 10
	items, length := o.table("ompi_mpi_communicators")
	null := o.variable("ompi_mpi_comm_null")
	for _, addr := range o.Read(items, 8*min(length, 1<<16)).Pointers() {
		if addr != null && len(addrs) < most {
			addrs = append(addrs, addr)
		}
	}
	return addrs, slices.Contains(addrs, o.worldComm) && len(addrs) < most && length <= 1<<16
}

// readComm adds a communicator's messages, and returns its counts.
func (q *ob1) readComm(addr uint64) (ledger snapshot.Ledger, whole bool) {
	const maxPart = 512
	partAddr := q.Word(addr + uint64(q.partAt))
	if partAddr == 0 { // it is being made, and can have no message yet
		return ledger, !q.Spent()
	}
	c, part := q.commAt(addr), q.object(partAddr, ob1Part, maxPart)
	if c == nil || part == nil {
		return ledger, false
	}
	// The array of peers and its length are the last fields but one.
	arrayAt := int(q.class(part.Word(0)).size) - 24
	length := int(part.Word(arrayAt + 8))
	if length <= 0 || length > maxRanks || c.peers.size > 0 && length != c.peers.size {
		return ledger, false
	}
	peers := q.Read(part.Word(arrayAt), 8*length)
	for offset, p := range peers.Pointers() {
		peer := q.readPeer(p, c, offset/8)
		if peer == nil {
			return ledger, false
		}
		q.readQueue(p, peer, c, offset/8)
		// The first message has the number 1.
		tally := snapshot.Tally{Sent: uint16(peer.Uint(peerSent)), Arrived: uint16(peer.Uint(peerExpected)) - 1}
		if world, ok := c.WorldRank(offset / 8); ok && tally != (snapshot.Tally{}) {
			tally.Peer = int32(world)
			ledger.Tallies = append(ledger.Tallies, tally)
		}
	}
	if c.peers.size > 0 {
		ledger.Comm = &c.Comm
	}
	slices.SortFunc(ledger.Tallies, func(a, b snapshot.Tally) int { return cmp.Compare(a.Peer, b.Peer) })
	return ledger, peers != nil
}

// readPeer returns a peer's object, or nil. The first shows the layout: it has two
// lists, of receives and then of messages, and points to the process that it stands for.
func (q *ob1) readPeer(addr uint64, c *Comm, rank int) mem.Block {
	if q.peerClass == 0 {
		const maxSize = 512
		b := q.object(addr, "mca_pml_ob1_comm_proc_t", maxSize)
		b = b[:min(uint64(len(b)), q.class(b.Word(0)).size)]
		var lists []int
		for at, p := range b.Pointers() {
			if q.class(p).name == "opal_list_t" {
				lists = append(lists, at)
			}
		}
		if len(lists) != 2 {
			return nil
		}
		want, _ := c.WorldRank(rank)
		named, ok := q.worldRank(b.Word(peerProcess))
		q.peerClass, q.peerSize, q.queueAt = b.Word(0), len(b), lists[1]
		q.counted = ok && named == want && lists[0] == peerLists
	}
	if b := q.Read(addr, q.peerSize); b.Word(0) == q.peerClass {
		return b
	}
	return nil
}

// readQueue adds a peer's messages. The list knows its length, so those of a long
// one that are not looked at are still counted.
func (q *ob1) readQueue(addr uint64, peer mem.Block, c *Comm, rank int) {
	list := peer[q.queueAt:]
	length := int(list.Word(listLength))
	if length == 0 {
		return
	}
	visited, all, torn := ring{
		head: addr + uint64(q.queueAt+listHead),
		ends: [2]uint64{list.Word(listHead + listNext), list.Word(listHead + listPrevious)},
		visit: func(at uint64) ([2]uint64, bool) {
			b := q.readMessage(at, rank)
			return [2]uint64{b.Word(listNext), b.Word(listPrevious)}, b != nil && q.addMessage(b, c, rank)
		},
	}.walk((maxWalked - q.walked) / 2)
	q.walked += visited
	switch {
	case torn || all && visited != length || visited > length:
		q.partial = true
	case visited < length:
		q.add(snapshot.Message{Envelope: envelopeOf(c, rank, snapshot.Arg{})}, length-visited)
	}
}

// readMessage returns a mca_pml_ob1_recv_frag_t, whose header is the first field that names its sender.
func (q *ob1) readMessage(addr uint64, rank int) mem.Block {
	const enough = 320
	b := q.UpTo(addr, enough)
	if class := q.class(b.Word(0)); q.messageClass == 0 && class.name == "mca_pml_ob1_recv_frag_t" {
		base := int(min(q.class(class.parent).size, enough))
		if q.headerAt = b.Find(8, func(at int) bool { return at >= base && isHeaderFrom(b[at:], rank) }); q.headerAt > 0 {
			q.messageClass = b.Word(0)
		}
	}
	if q.messageClass == 0 || b.Word(0) != q.messageClass || len(b) < q.headerAt+headerSize {
		return nil
	}
	return b
}

func isHeaderFrom(header mem.Block, rank int) bool {
	return header[0] >= typeEager && header[0] <= typeGet && header.Int(headerSource) == rank
}

// addMessage reports whether a message is sound: of a known type, and from the peer whose queue it is in.
func (q *ob1) addMessage(b mem.Block, c *Comm, rank int) bool {
	header := b[q.headerAt:]
	kind, tag := header[0], header.Int(headerTag)
	if !isHeaderFrom(header, rank) {
		return false
	}
	if tag < 0 { // a collective's
		return true
	}
	m := snapshot.Message{Envelope: envelopeOf(c, rank, exactly(tag)), Holds: kind != typeEager}
	size := int(header.Word(headerBytes))
	if kind == typeEager {
		size = q.eagerSize(b)
	}
	if size >= 0 {
		m.Bytes = exactly(size)
	}
	q.add(m, 1)
	return true
}

// eagerSize returns the size of a message that came whole, or a negative number.
// Its one segment is a pointer to a copy of the header and the data, and their length.
func (q *ob1) eagerSize(b mem.Block) int {
	if q.dataAt <= 0 {
		header := b[q.headerAt : q.headerAt+headerSize]
		q.dataAt = b.Find(8, func(at int) bool {
			return at > q.headerAt && b.Word(at+8) < 1<<31 && bytes.Equal(q.Read(b.Word(at), headerSize), header)
		})
	}
	if q.dataAt < 0 {
		return -1
	}
	return int(b.Word(q.dataAt+8)) - headerSize
}

// unstarted returns a persistent request that is not active; of any other, nothing is known.
func (o *openMPI) unstarted(b mem.Block) Request {
	if !isUnstarted(b) {
		return Request{}
	}
	r := Request{Direction: ob1Directions[o.class(b.Word(0)).name], Comm: o.commAt(b.Word(ob1Comm))}
	// A receive gets its peer's process only when it is started, so that cannot be checked.
	if at := o.envelope(b, r.Comm); at > 0 || r.Direction == snapshot.Receive && o.envelopeAt > 0 {
		return r.withPeerAndTag(b.Int(o.envelopeAt), o.AnySource(), b.Int(o.envelopeAt+4))
	}
	return r
}
