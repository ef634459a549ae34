package procfs

import (
	"bytes"
	"slices"
	"sort"
	"strings"
	"sync"
	"unique"

	"golang.org/x/sys/unix"

	"hangdump/collect/internal/unwind"
)

// A Span is the addresses from start up to end.
type Span struct{ Start, End uint64 }

// Maps are what /proc/PID/maps says. They are never changed.
type Maps struct {
	Layout   Layout           // at the time of reading
	Files    []unwind.Mapping // code, and private mappings of files
	Shared   []unwind.Mapping // writable shared memory
	writable []Span           // private memory, where stacks lie
}

// A mapsReader holds what can be used again for the next process.
type mapsReader struct {
	text  []byte
	paths map[string]string // all ranks map the same files
	found Maps
}

func newMapsReader() *mapsReader {
	return &mapsReader{text: make([]byte, 0, 128<<10), paths: map[string]string{}}
}

var mapsReaders = sync.Pool{New: func() any { return newMapsReader() }}

// Maps reads the mappings of a process whose stat has just shown this layout.
func (d Dir) Maps(current Layout) (*Maps, error) {
	r := mapsReaders.Get().(*mapsReader)
	defer mapsReaders.Put(r)
	space, err := r.query(d)
	if err != nil { // an older kernel, as a rule
		space, err = r.read(d)
	}
	if err != nil {
		return nil, err
	}
	space.Layout = current
	return space, nil
}

func (r *mapsReader) read(d Dir) (*Maps, error) {
	data, err := d.readInto(r.text, "maps")
	if err != nil {
		return nil, err
	}
	return r.parse(data), nil
}

// parse reads lines such as
//
//	7f2c4a628000-7f2c4a77d000 r-xp 00026000 fe:00 1837   /usr/lib/libc.so.6
func (r *mapsReader) parse(data []byte) *Maps {
	r.reset()
	for line := range bytes.Lines(data) {
		number := func(base uint64) (n uint64) {
			for len(line) > 0 {
				c := line[0]
				if line = line[1:]; c < '0' || c == ':' {
					break
				}
				n = n*base + uint64(c&0xf+9*(c>>6))
			}
			return n
		}
		m := unwind.Mapping{Start: number(16), End: number(16)}
		if len(line) < len("r-xp ") {
			continue
		}
		rights := line[:len("r-xp ")]
		line = line[len(rights):]
		m.Exec, m.Offset = rights[2] == 'x', number(16)
		m.Dev, m.Inode = unix.Mkdev(uint32(number(16)), uint32(number(16))), number(10)
		m.Path = r.path(bytes.TrimLeft(bytes.TrimSuffix(line, []byte("\n")), " "))
		r.add(m, rights[1] == 'w', rights[3] == 's')
	}
	return r.result()
}

func (r *mapsReader) path(name []byte) string {
	path, ok := r.paths[string(name)]
	if !ok {
		path = unique.Make(string(name)).Value()
		r.paths[path] = path
	}
	return path
}

func (r *mapsReader) reset() {
	r.found = Maps{Files: r.found.Files[:0], Shared: r.found.Shared[:0], writable: r.found.writable[:0]}
}

func (r *mapsReader) add(m unwind.Mapping, writable, shared bool) {
	switch {
	case shared && writable && IsSharedMemory(m.Path):
		r.found.Shared = append(r.found.Shared, m)
	case m.Exec || !shared && m.Inode != 0:
		r.found.Files = append(r.found.Files, m)
	}
	if writable && !shared {
		r.found.writable = append(r.found.writable, Span{Start: m.Start, End: m.End})
	}
}

func (r *mapsReader) result() *Maps {
	return &Maps{Files: slices.Clone(r.found.Files), Shared: slices.Clone(r.found.Shared), writable: slices.Clone(r.found.writable)}
}

// IsSharedMemory tells memory from devices and from files on a disk.
func IsSharedMemory(path string) bool {
	for _, prefix := range []string{"/dev/shm/", "/run/shm/", "/SYSV", "/memfd:", "/dev/zero", "/dev/hugepages/", "/anon_hugepage"} {
		if strings.HasPrefix(path, prefix) {
			return true
		}
	}
	return false
}

// PrivateAt returns the private mapping that holds an address.
func (s *Maps) PrivateAt(address uint64) (Span, bool) {
	i := sort.Search(len(s.writable), func(i int) bool { return s.writable[i].End > address })
	if i == len(s.writable) || s.writable[i].Start > address {
		return Span{}, false
	}
	return s.writable[i], true
}

// FileAt returns the mapping of code or of a file that holds an address.
func (s *Maps) FileAt(address uint64) (Span, bool) { return spanAt(s.Files, address) }

// SharedAt returns the mapping of shared memory that holds an address.
func (s *Maps) SharedAt(address uint64) (Span, bool) { return spanAt(s.Shared, address) }

func spanAt(maps []unwind.Mapping, address uint64) (Span, bool) {
	i := sort.Search(len(maps), func(i int) bool { return maps[i].End > address })
	if i == len(maps) || maps[i].Start > address {
		return Span{}, false
	}
	return Span{Start: maps[i].Start, End: maps[i].End}, true
}

// Code returns one mapping of code for each file.
func (s *Maps) Code() []unwind.Mapping {
	var code []unwind.Mapping
	for _, m := range s.Files {
		if m.Exec && m.Inode != 0 && (len(code) == 0 || code[len(code)-1].Path != m.Path) {
			code = append(code, m)
		}
	}
	return code
}

// Undeleted removes the mark that the kernel adds to the path of a deleted file.
func Undeleted(path string) string { return strings.TrimSuffix(path, " (deleted)") }
