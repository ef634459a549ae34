package values

import (
	"bytes"
	"io"
	"testing"

	"hangdump/collect/internal/inspect/mem"
	"hangdump/collect/internal/unwind"
)

const base16 = 1 << 16

// A memory holds its bytes from base16 on, and runs a function after each read.
type memory struct {
	data  []byte
	after func(data []byte)
}

func (m *memory) ReadAt(p []byte, addr int64) (int, error) {
	if addr < base16 {
		return 0, io.EOF
	}
	defer m.after(m.data)
	return bytes.NewReader(m.data).ReadAt(p, addr-base16)
}

func TestANumberThatChangesIsNotRead(t *testing.T) {
	live := &memory{make([]byte, 2*blockSize), func(data []byte) { data[8]++ }}
	later := newLaterMemory(mem.NewReader(live))
	if got := later.fetch(base16+8, 8); got.data != nil || !got.changing {
		t.Errorf("the counter gives %+v", got)
	}
	for _, addr := range []uint64{base16, base16 + blockSize - 4} {
		if got := later.fetch(addr, 8); len(got.data) != 8 || got.changing {
			t.Errorf("the constant at %#x gives %+v", addr, got)
		}
	}
}

func TestWhatAReturnedFrameLedToIsDropped(t *testing.T) {
	still := func([]byte) {}
	copied, live := &memory{make([]byte, blockSize), still}, &memory{make([]byte, blockSize), still}
	thread := &Thread{Instant: copied, Trace: unwind.Trace{Frames: []unwind.Frame{{CFA: base16 + 64}, {CFA: base16 + 128}}}}
	s := &sample{later: newLaterMemory(mem.NewReader(live))}
	s.found = []entry{{}, {needs: &frame{Frame: &thread.Trace.Frames[0], thread: thread, sample: s}}}

	live.data[40]++ // one of its own variables
	if n := len(s.result()); n != 2 {
		t.Errorf("%d values are left of a frame that lasts", n)
	}
	live.data[56]++ // its return address
	if n := len(s.result()); n != 1 {
		t.Errorf("%d values are left of a frame that has returned", n)
	}
}
