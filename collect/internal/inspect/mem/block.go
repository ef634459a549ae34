package mem

import (
	"bytes"
	"encoding/binary"
	"iter"
)

// A Block is a copy of some memory. Whatever lies outside it reads as zero.
type Block []byte

// Word returns the 8 bytes at an offset, such as a pointer.
func (b Block) Word(offset int) uint64 {
	if offset < 0 || offset > len(b)-8 {
		return 0
	}
	return binary.LittleEndian.Uint64(b[offset:])
}

// Uint returns the C unsigned int at an offset.
func (b Block) Uint(offset int) uint32 {
	if offset < 0 || offset > len(b)-4 {
		return 0
	}
	return binary.LittleEndian.Uint32(b[offset:])
}

// Int returns the C int at an offset.
func (b Block) Int(offset int) int { return int(int32(b.Uint(offset))) }

const maxText = 128

// Text returns the C string at an offset, if it is short and printable ASCII.
func (b Block) Text(offset int) string {
	if offset < 0 || offset > len(b) {
		return ""
	}
	text, _, ended := bytes.Cut(b[offset:min(offset+maxText, len(b))], []byte{0})
	if !ended || bytes.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return ""
	}
	return string(text)
}

// Pointers yields the words that could point to an object, each after its offset.
func (b Block) Pointers() iter.Seq2[int, uint64] {
	return func(yield func(int, uint64) bool) {
		for offset := 0; offset+8 <= len(b); offset += 8 {
			p := b.Word(offset)
			if IsAddress(p) && p%8 == 0 && !yield(offset, p) {
				return
			}
		}
	}
}

// Find returns the first offset within b that is a multiple of step and fits, or -1.
func (b Block) Find(step int, fits func(offset int) bool) int {
	for offset := 0; offset < len(b); offset += step {
		if fits(offset) {
			return offset
		}
	}
	return -1
}
