// Package mem reads the memory of another process, or of a core, which may hold
// anything. No read fails or panics: what cannot be read is empty, and reads as zero.
// Values are little-endian and pointers have 8 bytes, as on every supported CPU.
package mem

import (
	"bytes"
	"io"
)

// A Reader reads memory within a budget, which bounds every search and every
// walk along pointers: once it is spent, all memory is unreadable.
// It is not safe for concurrent use.
type Reader struct {
	from   io.ReaderAt
	budget int // in bytes
}

const (
	// Budget is the number of bytes that a Reader may read.
	Budget = 64 << 20
	// ReadCost is what each read costs besides its bytes: a system call takes
	// about as long as copying so many.
	ReadCost = 1 << 10
	// PageSize is the smallest unit in which memory is readable or not.
	PageSize = 4 << 10
)

// NewReader returns a reader with a full budget.
func NewReader(from io.ReaderAt) *Reader { return &Reader{from: from, budget: Budget} }

// Fresh returns another reader of the same memory, with a full budget of its own.
func (r *Reader) Fresh() *Reader { return NewReader(r.from) }

// Spent reports whether a read was refused for lack of budget.
func (r *Reader) Spent() bool { return r.budget < 0 }

// UpTo returns as many of the n bytes at addr as can be read.
func (r *Reader) UpTo(addr uint64, n int) Block {
	if n <= 0 || !IsAddress(addr) {
		return nil
	}
	r.budget -= min(n, Budget) + ReadCost
	if r.Spent() {
		return nil
	}
	b := make(Block, n)
	got, _ := r.from.ReadAt(b, int64(addr))
	if inPage := int(PageSize - addr%PageSize); got == 0 && inPage < n {
		got, _ = r.from.ReadAt(b[:inPage], int64(addr)) // some readers give all or nothing
	}
	return b[:max(got, 0)]
}

// Read returns the n bytes at addr, or nil unless all can be read.
func (r *Reader) Read(addr uint64, n int) Block {
	if b := r.UpTo(addr, n); len(b) == n {
		return b
	}
	return nil
}

// Word returns the 8 bytes at addr, such as a pointer.
func (r *Reader) Word(addr uint64) uint64 { return r.Read(addr, 8).Word(0) }

// Text returns the C string at addr, if it is short and printable ASCII.
func (r *Reader) Text(addr uint64) string { return r.UpTo(addr, maxText).Text(0) }

// Unchanged reports whether addr still holds what b was read as. A process runs
// on while it is read, and reuses its objects.
func (r *Reader) Unchanged(addr uint64, b Block) bool { return bytes.Equal(r.Read(addr, len(b)), b) }

// IsAddress reports whether a word could be a pointer in user space.
func IsAddress(word uint64) bool { return word >= 1<<16 && word < 1<<56 }
