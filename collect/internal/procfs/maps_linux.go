package procfs

import (
	"bytes"
	"sort"
	"strconv"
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

var mapsBuffers = sync.Pool{New: func() any { return new(make([]byte, 0, 128<<10)) }}

// Maps reads the mappings of a process whose stat has just shown this layout.
func (d Dir) Maps(current Layout) (*Maps, error) {
	buffer := mapsBuffers.Get().(*[]byte)
	defer mapsBuffers.Put(buffer)
	data, err := d.readInto(*buffer, "maps")
	if err != nil {
		return nil, err
	}
	space := parseMaps(data)
	space.Layout = current
	return space, nil
}

// parseMaps reads lines such as
//
//	7f2c4a628000-7f2c4a77d000 r-xp 00026000 fe:00 1837   /usr/lib/libc.so.6
func parseMaps(data []byte) *Maps {
	space := new(Maps)
	var path string
	for line := range bytes.Lines(data) {
		next := func(separator byte) []byte {
			var word []byte
			word, line, _ = bytes.Cut(line, []byte{separator})
			return word
		}
		number := func(separator byte, base int) uint64 {
			n, _ := strconv.ParseUint(string(next(separator)), base, 64)
			return n
		}
		m := unwind.Mapping{Start: number('-', 16), End: number(' ', 16)}
		rights := next(' ')
		if len(rights) != 4 {
			continue
		}
		m.Exec, m.Offset = rights[2] == 'x', number(' ', 16)
		m.Dev, m.Inode = unix.Mkdev(uint32(number(':', 16)), uint32(number(' ', 16))), number(' ', 10)
		if name := bytes.TrimLeft(next('\n'), " "); string(name) != path {
			path = unique.Make(string(name)).Value() // all ranks map the same files
		}
		m.Path = path

		writable, shared := rights[1] == 'w', rights[3] == 's'
		switch {
		case shared && writable && IsSharedMemory(path):
			space.Shared = append(space.Shared, m)
		case m.Exec || !shared && m.Inode != 0:
			space.Files = append(space.Files, m)
		}
		if writable && !shared {
			space.writable = append(space.writable, Span{Start: m.Start, End: m.End})
		}
	}
	return space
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
