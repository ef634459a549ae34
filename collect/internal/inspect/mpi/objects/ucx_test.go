package objects

import (
	"encoding/binary"
	"io"
	"testing"

	"hangdump/collect/internal/inspect/mem"
	"hangdump/collect/snapshot"
)

// A ucxLayout has offsets in ucp_request_t, as offsetof gives them on UCX's source at each release.
type ucxLayout struct {
	name string
	size int
	// Of a send: its completion, its match bits, and its pending entry.
	completion, sendBits, pendingEntry int
	// Of a receive.
	worker, match int
}

var ucxLayouts = []ucxLayout{
	{"1.13-1.15", 264, 144, 168, 216, 112, 192},
	{"1.13-1.15 with assertions", 272, 152, 176, 224, 112, 192},
	{"1.13-1.15 with debug data", 272, 152, 176, 224, 112, 200},
	{"1.16-1.19", 264, 144, 168, 216, 88, 168},
	{"1.16-1.19 with assertions", 272, 152, 176, 224, 96, 176},
	{"1.16 with debug data", 272, 152, 176, 224, 96, 184},
	{"1.17-1.19 with debug data", 272, 152, 176, 224, 96, 192},
	{"1.20-1.21", 272, 144, 168, 224, 88, 168},
	{"1.20-1.21 with assertions, and 1.22", 280, 152, 176, 232, 96, 176},
	{"1.20-1.22 with debug data", 280, 152, 176, 232, 96, 192},
	{"one that is not yet written", 320, 176, 208, 272, 120, 232},
}

// Where the fake process has things.
const (
	heapAt    = 1 << 20
	workerAt  = heapAt
	poolAt    = workerAt + 120
	counterAt = workerAt + 896
	poolData  = heapAt + 0x1000
	requestAt = heapAt + 0x2000
	codeAt    = 1 << 30
)

type heap [0x3000]byte

func (h *heap) ReadAt(b []byte, addr int64) (int, error) {
	if addr < heapAt || addr >= heapAt+int64(len(h)) {
		return 0, io.EOF
	}
	return copy(b, h[addr-heapAt:]), nil
}

func (h *heap) put(addr int, words ...uint64) {
	for i, word := range words {
		binary.LittleEndian.PutUint64(h[addr-heapAt+8*i:], word)
	}
}

func newHeap(l ucxLayout) *heap {
	h := &heap{}
	h.put(poolAt, 0, poolData)
	h.put(poolData, uint64(l.size)+16, 64, 8, 0, poolData+0x100)
	copy(h[poolData+0x100-heapAt:], "ucp_requests")
	h.put(requestAt-8, poolAt)
	return h
}

// send and receive write only what UCX does, so that the rest stays stale.
func (h *heap) send(l ucxLayout, bits uint64) {
	h.put(requestAt, (1<<2|ucxHasCallback)<<32, 0, 0, heapAt+0x1800)
	h.put(requestAt+56, codeAt)
	h.put(requestAt+l.completion, codeAt+8, 1)
	// A rendezvous leaves a word of ones, which Open MPI has as a mask too.
	h.put(requestAt+l.sendBits, bits, 0, 0, ^uint64(0))
	h.put(requestAt+l.pendingEntry, codeAt+16)
}

func (h *heap) receive(l ucxLayout, m ucxMatch, flags uint64) {
	h.put(requestAt, (ucxTagReceive|flags)<<32)
	h.put(requestAt+l.worker, workerAt)
	h.put(requestAt+l.match, m.bits, m.mask, m.sequence)
	if flags&ucxHasCallback != 0 {
		h.put(requestAt+l.match+24, codeAt+24)
	}
	h.put(counterAt-8, heapAt+0x1400, m.sequence+1)
}

func (h *heap) open(t *testing.T, l ucxLayout, want snapshot.Direction) (*ucx, ucxRequest) {
	t.Helper()
	x := &ucx{memory: mem.NewReader(h), sendBitsAt: func(addr uint64) (int, bool) { return l.sendBits, addr >= codeAt }}
	u, ok := x.pending(uint64(requestAt + l.size))
	if !ok || len(u.Block) != l.size || u.direction() != want {
		t.Fatalf("found: %t; %d bytes, direction %d", ok, len(u.Block), u.direction())
	}
	return x, u
}

func TestUCXReceiveInEveryLayout(t *testing.T) {
	for _, c := range []struct {
		isMask func(uint64) bool
		match  ucxMatch
	}{
		{isOpenMPIMask, ucxMatch{42<<40 | 3<<20 | 5, ^uint64(0), 7}},
		{isOpenMPIMask, ucxMatch{0, ^uint64(0), 0}}, // the first receive: tag 0 from rank 0 in the world
		{isOpenMPIMask, ucxMatch{sourceBits, sign | contextBits, 9}},
		{isMPICHMask, ucxMatch{32<<48 | 3<<32 | 42, 0xffffffff9fffffff, 7}},
		{isMPICHMask, ucxMatch{0, 0xffff000090000000, 0}},
	} {
		for _, l := range ucxLayouts {
			h := newHeap(l)
			h.send(l, 11<<40)
			h.receive(l, c.match, ucxHasCallback)
			x, u := h.open(t, l, snapshot.Receive)
			if got, ok := x.match(u, c.isMask); !ok || got != c.match {
				t.Errorf("%s: got %x (%t), want %x", l.name, got, ok, c.match)
			}
		}
	}
}

func TestUCXSendInEveryLayout(t *testing.T) {
	for _, l := range ucxLayouts {
		h := newHeap(l)
		h.receive(l, ucxMatch{7 << 40, ^uint64(0), 3}, ucxHasCallback)
		h.send(l, 42<<40)
		x, u := h.open(t, l, snapshot.Send)
		if got, ok := x.sendBits(u); !ok || got != 42<<40 {
			t.Errorf("%s: got %x (%t)", l.name, got, ok)
		}
		x, u = h.open(t, l, snapshot.Send)
		x.sendBitsAt = func(uint64) (int, bool) { return 0, false }
		if got, ok := x.sendBits(u); ok {
			t.Errorf("%s: guessed %x where the code shows nothing", l.name, got)
		}
	}
}

// A blocking receive has no callback, and may lie on the remains of an earlier one.
func TestUCXReceiveOverAStaleOne(t *testing.T) {
	current, stale := ucxMatch{42 << 40, ^uint64(0), 8}, ucxMatch{7 << 40, ^uint64(0), 5}
	for _, l := range ucxLayouts {
		for counter, known := range map[uint64]bool{current.sequence + 1: true, stale.sequence + 1: false, 20: false} {
			h := newHeap(l)
			h.put(requestAt+l.match-48, stale.bits, stale.mask, stale.sequence)
			h.receive(l, current, 0)
			h.put(counterAt, counter)
			x, u := h.open(t, l, snapshot.Receive)
			if got, ok := x.match(u, isOpenMPIMask); ok != known || ok && got != current {
				t.Errorf("%s, after %d receives: got %x (%t)", l.name, counter, got, ok)
			}
		}
	}
}

func TestUCXRequestThatFailsACheck(t *testing.T) {
	l := ucxLayouts[0]
	for name, spoil := range map[string]func(*heap){
		"completed":        func(h *heap) { h.put(requestAt, (ucxTagReceive|1)<<32) },
		"of another kind":  func(h *heap) { h.put(requestAt, 1<<16<<32) },
		"of another pool":  func(h *heap) { copy(h[poolData+0x100-heapAt:], "ucp_rkeys\x00") },
		"on the free list": func(h *heap) { h.put(requestAt-8, requestAt+512) },
	} {
		h := newHeap(l)
		h.receive(l, ucxMatch{0, ^uint64(0), 0}, ucxHasCallback)
		spoil(h)
		if _, ok := (&ucx{memory: mem.NewReader(h)}).pending(uint64(requestAt + l.size)); ok {
			t.Errorf("a request that is %s was taken", name)
		}
	}
}
