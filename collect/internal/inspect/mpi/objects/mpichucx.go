package objects

import (
	"bytes"

	"hangdump/collect/internal/inspect/mem"
	"hangdump/collect/snapshot"
)

// decodeUCX follows a request's pointer to UCX's, which must point back.
func (m *mpich) decodeUCX(r Request, b mem.Block) (_ Request, internal bool) {
	const device = 128 // the device's fields lie beyond this
	for offset, p := range b.Pointers() {
		if offset < device || p-r.Addr < uint64(len(b)) || !m.pointsBack(p, r) {
			continue
		}
		u, ok := m.ucx.pending(p)
		if !ok || u.direction() != r.Direction || !m.build.usualBits() {
			continue
		}
		var whole Request
		switch {
		case r.Direction == snapshot.Send:
			whole, internal = m.ucxSend(r, u)
		case u.Word(ucxOwner) == r.Addr:
			whole, internal = m.ucxReceive(r, u)
		default:
			continue
		}
		if m.ucx.unchanged(p, u) {
			return whole, internal
		}
	}
	return r, false
}

// pointsBack is a quick test that spares most pointers the search for UCX's request.
// A send's owner follows UCX's request, and a receive's lies in it.
func (m *mpich) pointsBack(p uint64, r Request) bool {
	if r.Direction == snapshot.Send {
		return m.Word(p) == r.Addr
	}
	before := m.Read(p-ucxMaxSize, ucxMaxSize)
	return before.Find(8, func(at int) bool { return before.Word(at) == r.Addr }) >= 0
}

// splitBits takes MPICH's match bits apart.
func splitBits(bits uint64) (context, source, tag int) {
	return int(bits >> 48), int(uint16(bits >> 32)), int(uint32(bits))
}

// hasUsualBits reports whether the library divides the match bits as splitBits does.
// Only an option of configure changes that. The library keeps its options as text,
// though not always under a symbol.
func hasUsualBits(b Binary) bool {
	constants := b.Constants()
	return len(constants) > 0 && !bytes.Contains(constants, []byte("ucx-rankbits"))
}

// tagMasks maps the tag's part of a receive's mask to whether it takes any tag.
// Builds differ in whether they set two bits aside for errors.
var tagMasks = map[int]bool{0x9fffffff: false, 0x90000000: true, 0xffffffff: false, 0xe0000000: true}

const maxUserTag = 1<<29 - 1

func isMPICHMask(mask uint64) bool {
	context, source, tag := splitBits(mask)
	_, ok := tagMasks[tag]
	return ok && context == 0xffff && (source == 0xffff || source == 0)
}

func hasErrorBits(mask uint64) bool {
	const errorBits = 3 << 29
	return isMPICHMask(mask) && mask&errorBits == 0
}

func (m *mpich) ucxReceive(r Request, u ucxRequest) (_ Request, internal bool) {
	// Unused fields hold what the heap held before, and a word of all ones is common there.
	// A mask with error bits is no such accident, and shows that the build makes no others.
	match, ok := m.ucx.match(u, hasErrorBits)
	if !ok {
		match, ok = m.ucx.match(u, isMPICHMask)
	}
	if !ok || match.bits&^match.mask != 0 {
		return r, false
	}
	context, peer, tag := splitBits(match.bits)
	if context&hiddenContext != 0 || tag > maxUserTag {
		return r.withInner(context, peer, tag, 0), true
	}
	_, sourceMask, tagMask := splitBits(match.mask)
	if tagMasks[tagMask] {
		tag = anyTag
	}
	if sourceMask == 0 {
		peer = m.AnySource()
	}
	c := m.commOfContext(context)
	if c == nil {
		return r, false
	}
	r.Comm = c
	return r.withPeerAndTag(peer, m.AnySource(), tag), false
}

func (m *mpich) ucxSend(r Request, u ucxRequest) (_ Request, internal bool) {
	if bits, ok := m.ucx.sendBits(u); ok {
		context, sender, tag := splitBits(bits)
		if context&hiddenContext != 0 || tag > maxUserTag {
			return r.withInner(context, sender, tag, u.Word(ucxEndpoint)), true
		}
		// The id is the receiver's, which only an intracommunicator shares with the sender.
		if c := m.commOfContext(context); c != nil && !c.Inter && c.Rank == sender && (r.Comm == nil || r.Comm == c) {
			r.Comm, r.Tag = c, exactly(tag)
		}
	}
	if peer, ok := m.rankOfEndpoint(u.Word(ucxEndpoint)); ok && (r.Comm == nil || r.Comm.Members.Contains(peer)) {
		r.Peer = exactly(peer)
	}
	return r, false
}
