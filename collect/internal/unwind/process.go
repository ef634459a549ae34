package unwind

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"slices"
	"sort"
	"strings"
	"sync"

	"hangdump/collect/internal/memo"
	"hangdump/symbolize"
)

const vdso = "[vdso]"

// A Mapping is one line of /proc/PID/maps.
type Mapping struct {
	Start, End uint64
	Offset     uint64 // in the file
	Exec       bool
	Path       string // of the file, or "[vdso]"; anything else for memory that is no file
	Dev, Inode uint64 // may be 0, where the path alone tells files apart
}

type fileKey struct {
	path       string
	dev, inode uint64
}

func (m *Mapping) file() fileKey { return fileKey{m.Path, m.Dev, m.Inode} }

// A Module is a binary as one process has loaded it.
type Module struct {
	Binary *symbolize.Binary
	Bias   uint64 // an address in the process, less the same in the file
	Path   string
}

// A Process is one address space. It is safe for concurrent use, if its memory is.
type Process struct {
	u       *Unwinder
	mem     io.ReaderAt
	maps    []Mapping
	open    func(Mapping) (*os.File, error)
	modules memo.Map[int, *Module] // by the index of a mapping of code
}

// Process returns a view of a process, and reads nothing yet. It will get each
// mapped file through open, once for all processes; nil stands for os.Open. A
// file that is gone, or is by now another build, is read from mem instead.
// The mappings must not be changed afterwards.
func (u *Unwinder) Process(mem io.ReaderAt, maps []Mapping, open func(Mapping) (*os.File, error)) *Process {
	if open == nil {
		open = func(m Mapping) (*os.File, error) { return os.Open(m.Path) }
	}
	if byStart := func(a, b Mapping) int { return cmp.Compare(a.Start, b.Start) }; !slices.IsSortedFunc(maps, byStart) {
		maps = slices.SortedFunc(slices.Values(maps), byStart)
	}
	return &Process{u: u, mem: mem, maps: maps, open: open}
}

// ModuleAt returns the binary whose code or data is mapped at addr, or nil.
func (p *Process) ModuleAt(addr uint64) *Module {
	i, ok := p.mappingAt(addr)
	if !ok {
		return nil
	}
	if !p.maps[i].Exec {
		first, end := p.sameLoad(i)
		n := slices.IndexFunc(p.maps[first:end], func(m Mapping) bool { return m.Exec && m.file() == p.maps[i].file() })
		if n < 0 {
			return nil
		}
		i = first + n
	}
	return p.module(i)
}

// Modules opens every binary that has code mapped, and returns them by address.
func (p *Process) Modules() (modules []*Module) {
	for i := range p.maps {
		if !p.maps[i].Exec {
			continue
		}
		if m := p.module(i); m != nil && (len(modules) == 0 || *m != *modules[len(modules)-1]) {
			modules = append(modules, m)
		}
	}
	return modules
}

func (p *Process) mappingAt(addr uint64) (int, bool) {
	i := sort.Search(len(p.maps), func(i int) bool { return p.maps[i].End > addr })
	return i, i < len(p.maps) && p.maps[i].Start <= addr
}

func (p *Process) isCode(addr uint64) bool {
	i, ok := p.mappingAt(addr)
	return ok && p.maps[i].Exec
}

// sameLoad returns the range of mappings that were made with mapping i when its
// file was loaded. Anonymous memory may lie between them.
func (p *Process) sameLoad(i int) (first, end int) {
	belongs := func(j int) bool { return p.maps[j].Path == "" || p.maps[j].file() == p.maps[i].file() }
	first, end = i, i+1
	for first > 0 && belongs(first-1) {
		first--
	}
	for end < len(p.maps) && belongs(end) {
		end++
	}
	return first, end
}

func (p *Process) module(i int) *Module {
	m := &p.maps[i]
	if m.Path == "" || m.Path != vdso && strings.HasPrefix(m.Path, "[") {
		return nil
	}
	return p.modules.Get(i, func() *Module {
		b := p.binary(i)
		if b == nil {
			return nil
		}
		bias, ok := b.Bias(m.Start, m.Offset)
		if !ok {
			return nil
		}
		return &Module{Binary: b, Bias: bias, Path: m.Path}
	})
}

// A sharedFile is a binary that any process which maps it may open for all.
// A failure is not kept: that process may just have ended.
type sharedFile struct {
	mu     sync.Mutex
	binary *symbolize.Binary
}

func (p *Process) binary(i int) *symbolize.Binary {
	m := p.maps[i]
	if m.Path == vdso {
		return p.readVDSO(m)
	}
	shared := p.u.files.Get(m.file(), func() *sharedFile { return new(sharedFile) })
	shared.mu.Lock()
	defer shared.mu.Unlock()
	if shared.binary != nil {
		return shared.binary
	}
	loaded, onDisk := p.loadedImage(i), p.openFile(m)
	if onDisk == nil || loaded != nil && loaded.BuildID() != "" && loaded.BuildID() != onDisk.BuildID() {
		return loaded
	}
	shared.binary = onDisk
	return onDisk
}

func (p *Process) openFile(m Mapping) *symbolize.Binary {
	f, err := p.open(m)
	if err != nil {
		return nil
	}
	size, _ := f.Seek(0, io.SeekEnd)           // a file from a rootless container refuses stat
	b, _ := p.u.binaries.Load(f, size, m.Path) // nil unless it is ELF
	return b
}

func (p *Process) readVDSO(m Mapping) *symbolize.Binary {
	const maxSize = 1 << 20
	data := make([]byte, min(m.End-m.Start, maxSize))
	if n, _ := p.mem.ReadAt(data, int64(m.Start)); n < len(data) {
		return nil
	}
	b, _ := p.u.binaries.Load(bytes.NewReader(data), int64(len(data)), vdso)
	return b
}
