package flight

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"hangdump/collect/internal/inspect/mem"
	"hangdump/collect/internal/recorder"
	"hangdump/collect/snapshot"
)

// These tests lay memory out themselves, to try the checks. fixtures/ compares the offsets with real releases of torch.

// An image is memory from address 0 on.
type image []byte

const base, ring = 1 << 16, 1<<16 + 1024

func (m image) put(address int, words ...uint64) {
	for i, word := range words {
		binary.LittleEndian.PutUint64(m[address+8*i:], word)
	}
}

func (m image) putString(address int, text string) {
	m.put(address, uint64(address+16), uint64(len(text)))
	copy(m[address+16:], text)
}

func (m image) reader() *mem.Reader { return mem.NewReader(bytes.NewReader(m)) }

// recorderImage has a ring of three entries that has taken four calls, of which the last is pending.
func recorderImage(l layout) image {
	const capacity, total = 3, 4
	m, end := make(image, ring+capacity*l.entrySize()), uint64(ring+capacity*l.entrySize())
	m[base] = 1
	m.put(base+l.ring, ring, end, end, capacity, total%capacity, total)
	for _, at := range []int{base + l.statusAt(), base + l.statusAt() + mapSize} {
		m.put(at+24, uint64(at+8), uint64(at+8))
	}
	for id := range total {
		slot := ring + id%capacity*l.entrySize()
		body := slot + l.bodyAt()
		m.put(slot, uint64(id))
		m.putString(body+groupAt, "0")
		m.putString(body+descriptionAt, recorder.DefaultGroup)
		m.putString(body+titleAt, "nccl:broadcast")
		m.put(body+collectiveAt, uint64(id+1))
		m.put(body+createdAt, 1758610505947721376)
		if l.thread {
			m.putString(body+threadAt+8, "python")
		}
		m[body+completedAt], m[body+l.retiredAt()] = byte(min(total-1-id, 1)), byte(min(total-1-id, 1))
	}
	return m
}

func (m image) read() (*snapshot.Recording, error) {
	t, err := Read(m.reader(), base, snapshot.NCCL, func([]Place) *snapshot.Stack { return nil })
	if err != nil {
		return nil, err
	}
	return recorder.Summarize(t), nil
}

func TestEachLayoutIsToldFromTheOthers(t *testing.T) {
	for _, l := range layouts {
		r, err := recorderImage(l).read()
		if err != nil {
			t.Fatal(l, err)
		}
		got := ""
		for _, call := range r.Calls {
			got += fmt.Sprint(call.Operation, call.Sequence, call.State == snapshot.CallPending, " ")
		}
		if want := "broadcast2 false broadcast3 false broadcast4 true "; got != want || r.Steps != 7 {
			t.Errorf("%v: got %q after %d steps, want %q", l, got, r.Steps, want)
		}
	}
}

func TestWhatFailsACheckIsNotRead(t *testing.T) {
	l := layouts[0]
	for name, c := range map[string]struct {
		change func(image)
		want   error
	}{
		"off":                             {func(m image) { m[base] = 0 }, ErrOff},
		"a new field in an entry":         {func(m image) { copy(m[ring+8:], m[ring:]) }, ErrLayout},
		"entries of another size":         {func(m image) { m.put(base+l.ring+8, uint64(len(m)-8)) }, ErrLayout},
		"a new field before a map":        {func(m image) { copy(m[base+l.statusAt()+8:ring], m[base+l.statusAt():]) }, ErrLayout},
		"a ring that has just moved":      {func(m image) { m.put(base+l.ring, 1<<30, 1<<30+3*uint64(l.entrySize())) }, ErrUnreadable},
		"a total that does not fit":       {func(m image) { m.put(base+l.ring+totalAt, 9) }, ErrLayout},
		"the oldest is being overwritten": {func(m image) { m.put(ring+l.entrySize()+l.bodyAt()+titleAt, 0) }, nil},
	} {
		m := recorderImage(l)
		c.change(m)
		if _, err := m.read(); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestARecorderInNewMemoryHasNoUnknownLayout(t *testing.T) {
	if _, err := image(nil).read(); !errors.Is(err, ErrUnreadable) {
		t.Error(err)
	}
}

func TestDamagedMemoryCausesNoPanic(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := recorderImage(rapid.SampledFrom(layouts).Draw(t, "layout"))
		word := rapid.OneOf(rapid.Uint64(), rapid.Uint64Range(base, uint64(len(m))))
		for at, value := range rapid.MapOf(rapid.IntRange(base/8, len(m)/8-1), word).Draw(t, "damage") {
			m.put(8*at, value)
		}
		if r, err := m.read(); err == nil && len(r.Calls) > 3 {
			t.Errorf("a ring of three entries has %d calls", len(r.Calls))
		}
	})
}

func TestCountsOfCommunicators(t *testing.T) {
	const list, length, array, comm = base, base + 8, base + 16, ring
	for _, l := range commLayouts {
		m := make(image, comm+l.end+8)
		m.put(list, array, 2, 0, comm) // the first place of the list is free
		m.put(comm, commMagic)
		m.put(comm+int(l.hash), 0x4c1d, 16<<32|9)
		m.put(comm+int(l.counts), 1, 0, 2, 3, 20)
		m.put(comm+int(l.end), commMagic)
		r, err := ReadCounts(m.reader(), list, length)
		if err != nil || len(r.Groups) != 1 || r.Groups[0].Name != "0000000000004c1d" || r.Groups[0].Begun.Value != 26 || r.Steps != 26 {
			t.Errorf("%v: got %+v, %v", l, r, err)
		}
		for name, at := range map[string]uint64{"end": l.end, "rank": l.hash + 8, "counts": l.counts} {
			damaged := image(bytes.Clone(m))
			damaged.put(comm+int(at), 0x7f12_3456_7890)
			if r, err := ReadCounts(damaged.reader(), list, length); err == nil {
				t.Errorf("%v, with an address for its %s: got %+v", l, name, r)
			}
		}
	}
}
