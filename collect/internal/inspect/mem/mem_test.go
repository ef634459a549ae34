package mem

import (
	"io"
	"math"
	"testing"
)

const base = 1 << 20

// onePage is readable at base alone, and gives all or nothing, as a core's reader does.
type onePage [PageSize]byte

func (p *onePage) ReadAt(b []byte, addr int64) (int, error) {
	if addr < base || addr+int64(len(b)) > base+PageSize {
		return 0, io.EOF
	}
	return copy(b, p[addr-base:]), nil
}

func TestReadAtTheEndOfAMapping(t *testing.T) {
	var page onePage
	copy(page[PageSize-8:], "the end\x00")
	r, last := NewReader(&page), uint64(base+PageSize-8)
	if got := r.Text(last); got != "the end" {
		t.Errorf("Text = %q", got)
	}
	if got := r.Read(last, 9); got != nil {
		t.Errorf("Read gave %q, of which one byte is not mapped", got)
	}
	before := r.Read(last, 8)
	page[PageSize-8]++
	if r.Unchanged(last, before) {
		t.Error("a change went unnoticed")
	}
}

func TestBudgetEndsAWalkAlongACycle(t *testing.T) {
	page := onePage{2: base >> 16} // a pointer to itself
	r, steps := NewReader(&page), 0
	for p := uint64(base); p != 0; p = r.Word(p) {
		steps++
	}
	if want := Budget/(ReadCost+8) + 1; steps != want || !r.Spent() {
		t.Errorf("%d steps, want %d; spent: %v", steps, want, r.Spent())
	}
	if r.Fresh().Word(base) != base {
		t.Error("a fresh reader shares the spent budget")
	}
}

func TestOutsideABlockIsZero(t *testing.T) {
	b := Block("\xff\xff\xff\xff\xff\xff\xff\xff")
	for _, offset := range []int{-1, 5, 9, math.MaxInt} {
		if b.Word(offset) != 0 || b.Int(offset) != 0 || b.Text(offset) != "" {
			t.Errorf("offset %d holds something", offset)
		}
	}
	if b.Int(4) != -1 {
		t.Errorf("Int = %d", b.Int(4))
	}
}
