package objects

import (
	"hangdump/collect/internal/inspect/mem"
	"hangdump/collect/snapshot"
)

// Queues reads UCX's unexpected messages, and those that came through MPICH's own shared memory,
// which it keeps as receive requests. What came through libfabric lies in its provider, and is not read.
func (m *mpich) Queues() *snapshot.Queues {
	s, senders := newSummary(m.world), snapshot.NoSender
	all := m.walk(m.requestPool, pendingKind, func(addr uint64, b mem.Block) {
		switch kind := b.Int(mpichKind); {
		case kind == mpichPersistentSend, kind == mpichPersistentReceive:
			s.addUnstarted(m.unstarted(b))
		case kind != mpichReceive || !m.isPending(addr, b):
		case m.addUnexpected(s, addr, b):
			senders = snapshot.OwnHost
		default:
			// A receive that is not understood may be a message in a form that is not known.
			at, usual, shared := m.sharedLayout(addr, b)
			if r := m.once(addr, b, m.decode); shared && at.isUnexpected(usual) || !r.internal && !r.Tag.Known() {
				s.partial = true
			} else if shared {
				senders = snapshot.OwnHost
			}
		}
	})
	s.Cut, s.partial = !all && len(s.Unreceived) > 0, s.partial || !all || m.usesChannels()
	if m.readWorkers(s) {
		senders = snapshot.EverySender
	}
	return s.done(senders)
}

func (m *mpich) readWorkers(s *summary) bool {
	image, data := m.imageAround(m.bias + m.commPool.at)
	if addr, ok := m.build.binary.Variable("MPIDI_UCX_global"); ok {
		const enough = 16 << 10
		data = []Span{{m.bias + addr, m.bias + addr + enough}}
	} else if _, hasSymbols := m.build.binary.Variable("MPIR_Request_mem"); hasSymbols {
		return false
	}
	workers := m.build.queues.workers.get(func() *workerVariables { return findWorkers(m.Reader, image, data) })
	return workers != nil && m.build.usualBits() && s.readWorkers(m.Reader, workers, image, func(u ucxMessage) {
		if context, source, tag := splitBits(u.bits); context&hiddenContext == 0 && tag <= maxUserTag {
			envelope := envelopeOf(m.commOfContext(context), source, exactly(tag))
			s.add(snapshot.Message{Envelope: envelope, Bytes: u.bytes, Holds: u.holds}, 1)
		}
	})
}

// The flags of a message in MPICH's own queue.
const (
	flagSynchronous = 1 << 1
	flagUnexpected  = 1 << 2
	flagsTaken      = 1<<3 | 1<<4 | 1<<6 // by a matching probe, or by a receive
	flagRendezvous  = 1 << 7
	flagsAll        = 1<<10 - 1
)

// addUnexpected reports whether a receive request stands for an unexpected message, and adds that.
// Such a request has no communicator, and its status, which follows, says what has come.
func (m *mpich) addUnexpected(s *summary, addr uint64, b mem.Block) bool {
	for _, commAt := range [...]int{mpichComm, mpichComm + 8} {
		size, sourceAndTag := m.status(b[commAt+8:])
		source, tag := int(int32(sourceAndTag)), int(int32(sourceAndTag>>32))
		context, extension, ok := m.unexpectedFields(b, size, sourceAndTag)
		if !ok || b.Word(commAt) != 0 {
			continue
		}
		flags := m.messageFlags(addr, extension)
		if flags&flagUnexpected == 0 {
			continue
		}
		if flags&flagsTaken == 0 && context&hiddenContext == 0 && tag >= 0 && tag <= maxUserTag {
			envelope := envelopeOf(m.commOfContext(context), source, exactly(tag))
			holds := flags&(flagSynchronous|flagRendezvous) != 0
			s.add(snapshot.Message{Envelope: envelope, Bytes: exactly(int(size)), Holds: holds}, 1)
		}
		return true
	}
	return false
}

// unexpectedFields finds the device's fields by what they repeat of the status:
// the message is received as so many of MPI_BYTE.
func (m *mpich) unexpectedFields(b mem.Block, size, sourceAndTag uint64) (context int, extension uint64, ok bool) {
	const device = 128
	isByte := func(at int) bool { return b.Uint(at) == 0x4c00010d || b.Uint(at) == 0x4c820100 }
	for at := device; at < len(b); at += 8 {
		switch {
		case b.Word(at) != size:
		case b.Word(at+8) == sourceAndTag && isByte(at+20): // then come source, tag, context and type
			return int(b.Uint(at+16) & 0xffff), b.Word(at - 16), true
		case isByte(at + 8):
			// The context follows the type: at once, or after the source or padding.
			afterSource := uint64(b.Uint(at+12))|uint64(b.Uint(at+20))<<32 == sourceAndTag && m.contextSize == 2
			if afterSource || m.contextSize == 4 && b.Uint(at+12) == 0 {
				return int(b.Uint(at+16) & 0xffff), b.Word(at - 24), true
			}
			return int(b.Uint(at+12) & 0xffff), b.Word(at - 24), true
		}
	}
	return 0, 0, false
}

// messageFlags finds the flags in a request's extension. They follow a callback
// in the library, a number, and a pointer to the request that may be null.
func (m *mpich) messageFlags(request, extension uint64) uint64 {
	const within = 320
	b := m.UpTo(extension, within)
	return b.Word(b.Find(8, func(at int) bool {
		callback, owner := b.Word(at-24), b.Word(at-8)
		return callback > m.bias && callback < m.bias+m.predefined && (owner == 0 || owner == request) &&
			b.Word(at) > 0 && b.Word(at) <= flagsAll
	}))
}

// unstarted returns a persistent request that is not active; of any other, nothing is known.
// The device's fields begin with a buffer, a count, the peer, the tag, a context id and a type.
func (m *mpich) unstarted(b mem.Block) Request {
	const device = 128
	c, commAt := m.commOf(b)
	if c == nil || m.started(b, commAt) != 0 {
		return Request{}
	}
	at := b.Find(8, func(at int) bool {
		datatype := b.Uint(at + 12)
		return at >= device && datatype>>30 != 0 && kindOf(datatype) == datatypeKind && b.Word(at-8) < 1<<48 &&
			b.Int(at) >= -3 && b.Int(at) < c.peers.size && b.Uint(at+8)&hiddenContext == 0
	})
	r := Request{Comm: c, Direction: snapshot.Send}
	if b.Int(mpichKind) == mpichPersistentReceive {
		r.Direction = snapshot.Receive
	}
	if at < 0 {
		return r
	}
	return r.withPeerAndTag(b.Int(at), m.AnySource(), b.Int(at+4))
}
