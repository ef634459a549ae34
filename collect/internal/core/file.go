package core

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"
	"strings"

	"hangdump/collect/internal/unwind"
)

// HeadSize is how many of a file's first bytes Is needs.
const HeadSize = 20

// Is reports whether a file that begins with head is an ELF core, of any CPU.
func Is(head []byte) bool {
	return len(head) >= HeadSize && string(head[:4]) == elf.ELFMAG && elf.Type(byteOrder(head).Uint16(head[16:])) == elf.ET_CORE
}

func byteOrder(head []byte) binary.ByteOrder {
	if elf.Data(head[elf.EI_DATA]) == elf.ELFDATA2MSB {
		return binary.BigEndian
	}
	return binary.LittleEndian
}

var le = binary.LittleEndian

// The limits on what a core may claim.
const (
	maxSegments = 1 << 20
	maxNotes    = 256 << 20 // a thread takes up to 12 KB
)

var errNoThreads = errors.New("the core is cut short or damaged, and holds no thread's registers; " +
	"write it again, with room on the disk and `ulimit -c unlimited`")

// A file is a parsed core. As an io.ReaderAt it is the memory that the core holds.
// debug/elf cannot stand in: it rejects a core that has lost its end.
type file struct {
	data     *io.SectionReader
	machine  elf.Machine
	cpu      *unwind.CPU
	segments []elf.Prog64 // of memory, by address
	fullSize uint64       // what the file would have, were it not cut
	notes
}

func parse(data *io.SectionReader) (*file, error) {
	head := make([]byte, binary.Size(elf.Header64{}))
	if n, _ := data.ReadAt(head, 0); n < len(head) || !Is(head) {
		return nil, errNoThreads
	}
	f := &file{data: data, machine: elf.Machine(byteOrder(head).Uint16(head[18:]))}
	f.cpu = unwind.CPUOf(f.machine)
	if f.cpu == nil || elf.Class(head[elf.EI_CLASS]) != elf.ELFCLASS64 || byteOrder(head) != le {
		return nil, fmt.Errorf("it is a core of another CPU (%s, %s, %s) than x86-64, arm64 or ppc64le; "+
			"bring the output of gdb's `thread apply all bt` instead", f.machine, elf.Class(head[elf.EI_CLASS]), elf.Data(head[elf.EI_DATA]))
	}
	var header elf.Header64
	_, _ = binary.Decode(head, le, &header) // head has its size

	budget := uint64(maxNotes)
	for _, p := range f.programHeaders(header) {
		if p.Off+p.Filesz < p.Off || p.Vaddr+p.Memsz < p.Vaddr {
			continue
		}
		if p.Filesz > 0 {
			f.fullSize = max(f.fullSize, p.Off+p.Filesz)
		}
		switch elf.ProgType(p.Type) {
		case elf.PT_LOAD:
			p.Filesz = min(p.Filesz, p.Memsz)
			f.segments = append(f.segments, p)
		case elf.PT_NOTE:
			notes := f.part(p.Off, min(p.Filesz, budget))
			budget -= uint64(len(notes))
			f.read(notes, f.cpu)
		}
	}
	if len(f.threads) == 0 {
		return nil, errNoThreads
	}
	slices.SortFunc(f.segments, func(a, b elf.Prog64) int { return cmp.Compare(a.Vaddr, b.Vaddr) })
	return f, nil
}

func (f *file) programHeaders(header elf.Header64) []elf.Prog64 {
	const many = 0xffff // then the first section has the count
	size, count := uint64(binary.Size(elf.Prog64{})), uint64(header.Phnum)
	var section elf.Section64
	if _, err := binary.Decode(f.part(header.Shoff, uint64(binary.Size(section))), le, &section); count == many && err == nil {
		count = min(uint64(section.Info), maxSegments)
	}
	table := f.part(header.Phoff, count*size)
	progs := make([]elf.Prog64, uint64(len(table))/size)
	_, _ = binary.Decode(table, le, progs) // table has their size
	return progs
}

// part returns as many of n bytes as the file has at an offset.
func (f *file) part(offset, n uint64) []byte {
	if offset >= uint64(f.data.Size()) {
		return nil
	}
	data := make([]byte, min(n, uint64(f.data.Size())-offset))
	got, _ := f.data.ReadAt(data, int64(offset))
	return data[:got]
}

func (f *file) isCut() bool { return uint64(f.data.Size()) < f.fullSize }

// segmentAt returns the segment that covers an address, or nil. It may have no contents.
func (f *file) segmentAt(addr uint64) *elf.Prog64 {
	i := sort.Search(len(f.segments), func(i int) bool { return f.segments[i].Vaddr > addr }) - 1
	if i < 0 || addr-f.segments[i].Vaddr >= f.segments[i].Memsz {
		return nil
	}
	return &f.segments[i]
}

func (f *file) ReadAt(p []byte, addr int64) (n int, err error) {
	for n < len(p) && err == nil {
		at := uint64(addr) + uint64(n)
		s := f.segmentAt(at)
		if s == nil || at-s.Vaddr >= s.Filesz {
			return n, io.EOF
		}
		var got int
		got, err = f.data.ReadAt(p[n:n+int(min(uint64(len(p)-n), s.Vaddr+s.Filesz-at))], int64(s.Off+at-s.Vaddr))
		n += got
	}
	return n, err
}

// memory returns as many of n bytes as the core has at an address.
func (f *file) memory(addr, n uint64) []byte {
	data := make([]byte, min(n, uint64(f.data.Size())))
	got, _ := f.ReadAt(data, int64(addr))
	return data[:got]
}

// cString returns what comes before the first zero byte.
func cString(data []byte) string {
	text, _, _ := bytes.Cut(data, []byte{0})
	return strings.ToValidUTF8(string(text), "\uFFFD")
}
