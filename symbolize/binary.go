// Package symbolize turns addresses and raw symbol names into functions, files
// and lines. It knows nothing of processes or jobs.
//
// An address here is always the ELF file's own, as readelf shows it: the
// address in a process less the [Binary.Bias] of the file's mapping.
package symbolize

import (
	"bytes"
	"debug/elf"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"sync"
)

// A Binary is an ELF file, of which each part is read when it is first needed.
// It is safe for concurrent use. A damaged part gives no answer, never a panic.
type Binary struct {
	*object
	cache *Cache

	exported func() *symbolTable
	tables   func() []*symbolTable
	slots    func() map[uint64]uint32
	got      func() map[string]uint64
	unwind   func() *unwindTable
	separate func() *object
	dwarf    func() *debugInfo
}

// A Frame is one function at an address: the one whose code it is, or one
// that was inlined there.
type Frame struct {
	Raw     string // the name as the file spells it; empty if it has none
	Name    string // the name to show
	File    string // the source's full path at build time; empty if unknown
	Line    int
	Inlined bool
}

func newBinary(o *object, cache *Cache) *Binary {
	b := &Binary{object: o, cache: cache}
	b.exported = lazy(func() *symbolTable {
		d := o.dynamicTables()
		return newSymbolTable(d.symbols, d.names)
	})
	b.tables = lazy(b.readTables)
	b.slots = lazy(b.readSlots)
	b.got = lazy(b.readGOT)
	b.unwind = lazy(b.readUnwindTable)
	b.separate = lazy(b.findDebugFile)
	b.dwarf = lazy(b.readDebugInfo)
	return b
}

// Path returns the path under which the file was first opened.
func (b *Binary) Path() string { return b.path }

// BuildID returns the GNU build ID in hexadecimal, or "" if there is none.
func (b *Binary) BuildID() string { return b.buildID }

// ELF returns the parsed headers, which the caller must not change. Reading on
// through them is neither cached nor guarded against panics.
func (b *Binary) ELF() *elf.File { return b.elf }

// Bias returns what a process adds to the file's addresses, given the address
// and file offset of a mapping of its code.
func (b *Binary) Bias(start, offset uint64) (bias uint64, ok bool) {
	for _, p := range b.elf.Progs {
		// A mapping starts on a page, which may be before its segment does.
		if p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 && offset < p.Off+p.Filesz && offset+maxPage > p.Off {
			return start - offset + p.Off - p.Vaddr, true
		}
	}
	return 0, false
}

const maxPage = 64 << 10

// ReadAt reads the file's contents at an address, as they are before relocation.
func (b *Binary) ReadAt(p []byte, addr int64) (int, error) {
	seg := b.segment(uint64(addr))
	if seg == nil {
		return 0, fmt.Errorf("%s holds nothing at %#x", b.path, addr)
	}
	return seg.ReadAt(p, addr-int64(seg.Vaddr))
}

// Frames returns the functions at an address, innermost first; all but the last
// are inlined. There is always one, though it may have no name. For a return
// address, pass the address before it, which lies in the call.
func (b *Binary) Frames(addr uint64) []Frame {
	frames := b.dwarf().frames(addr)
	if len(frames) == 0 {
		frames = []Frame{{}}
	}
	if fn, _ := b.Function(addr); fn.Name != "" {
		last := &frames[len(frames)-1]
		last.Raw, last.Name = fn.Name, Demangle(fn.Name)
	}
	return frames
}

// An object is an open ELF file: a binary, or a file of its debug information.
type object struct {
	elf     *elf.File
	data    io.ReaderAt
	size    int64
	path    string
	buildID string
}

func newObject(r io.ReaderAt, size int64, path string) (o *object, err error) {
	err = errors.New("its ELF headers are damaged") // stands if debug/elf panics
	defer survive()
	var magic [len(elf.ELFMAG)]byte
	if _, err := r.ReadAt(magic[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	} else if string(magic[:]) != elf.ELFMAG {
		return nil, errors.New("not an ELF file")
	}
	f, parseErr := elf.NewFile(r)
	if parseErr != nil {
		return nil, fmt.Errorf("%w: %w", err, parseErr)
	}
	if f.Class != elf.ELFCLASS64 || f.Data != elf.ELFDATA2LSB {
		return nil, errors.New("not a 64-bit little-endian ELF file")
	}
	o = &object{elf: f, data: r, size: size, path: path}
	o.buildID = o.readBuildID()
	return o, nil
}

func (o *object) segment(addr uint64) *elf.Prog {
	for _, p := range o.elf.Progs {
		if p.Type == elf.PT_LOAD && addr-p.Vaddr < p.Filesz {
			return p
		}
	}
	return nil
}

// at returns up to n bytes from an address: fewer where its segment ends.
func (o *object) at(addr, n uint64) *section {
	seg := o.segment(addr)
	if seg == nil {
		return nil
	}
	return o.part(seg.Off+addr-seg.Vaddr, min(n, seg.Vaddr+seg.Filesz-addr))
}

func (o *object) readBuildID() string {
	const maxNotes = 64 << 10
	// A debug file keeps the sections, and a process's memory the segments.
	if id := buildIDIn(o.section(".note.gnu.build-id").read(0, maxNotes)); id != "" {
		return id
	}
	for _, p := range o.elf.Progs {
		if p.Type == elf.PT_NOTE {
			if id := buildIDIn(o.part(p.Off, p.Filesz).read(0, maxNotes)); id != "" {
				return id
			}
		}
	}
	return ""
}

func buildIDIn(notes []byte) string {
	const gnuBuildID = 3
	for c := (cursor{data: notes}); c.more(); {
		nameSize, size, kind := c.uint(4), c.uint(4), c.uint(4)
		name, desc := c.bytes((nameSize+3)&^3), c.bytes(size)
		if kind == gnuBuildID && bytes.Equal(name, []byte("GNU\x00")) {
			return hex.EncodeToString(desc)
		}
		c.bytes(-size & 3)
	}
	return ""
}

// survive, when deferred, ends a panic and leaves the results as they stand.
// debug/elf, debug/dwarf and delve all panic on some damaged files.
func survive() { _ = recover() }

// lazy runs read at most once. If it panics, the result is the zero value.
func lazy[T any](read func() T) func() T {
	return sync.OnceValue(func() T {
		defer survive()
		return read()
	})
}
