package core

import (
	"bytes"
	"cmp"
	"debug/elf"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sort"
	"strings"

	"hangdump/collect/internal/unwind"
	"hangdump/collect/snapshot"
	"hangdump/symbolize"
)

// A load is one file as the process had mapped it. A core holds at most its first
// page, so its code and unwind tables must come from a file of the same build.
type load struct {
	snapshot.Module
	maps   []unwind.Mapping
	progs  []*elf.Prog       // nil if they are not known, or it is no ELF file
	bias   uint64            // goes with progs
	binary *symbolize.Binary // nil if no file fits
	flaw   flaw
}

// A flaw says why a load has no file, or one that may not be the right one.
type flaw string

const (
	absent     flaw = "is not on this machine"
	unreadable flaw = "cannot be read"
	changed    flaw = "is not the build that ran"
	unchecked  flaw = "may have changed since, for the core lacks its build ID"
)

// findLoads groups the core's mappings, and finds a file for each group.
func (r *Reader) findLoads(f *file, folder string) (loads []*load) {
	slices.SortFunc(f.files, func(a, b unwind.Mapping) int { return cmp.Compare(a.Start, b.Start) })
	for rest := f.files; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].Path == rest[0].Path {
			n++
		}
		l := r.findLoad(f, rest[:n], folder)
		loads, rest = append(loads, l), rest[len(l.maps):]
	}
	return loads
}

// findLoad makes a load of the first of the mappings of one file.
func (r *Reader) findLoad(f *file, maps []unwind.Mapping, folder string) *load {
	first := maps[0]
	name, deleted := strings.CutSuffix(first.Path, " (deleted)")
	l := &load{Module: snapshot.Module{Path: name}, maps: maps, flaw: absent}
	var page []byte
	if first.Offset == 0 {
		page = f.memory(first.Start, unwind.HeaderSize)
	}
	if len(page) == unwind.HeaderSize && !bytes.HasPrefix(page, []byte(elf.ELFMAG)) {
		return l // data
	}
	header := unwind.Header(page)
	if header != nil {
		l.BuildID = header.BuildID()
		l.place(header)
	}

	candidates := []string{name, filepath.Join(folder, path.Base(name))}
	isProgram := l.holds(f.aux(auxEntry))
	if isProgram && r.exe != "" {
		candidates = slices.Insert(candidates, 0, r.exe)
	}
	for _, candidate := range candidates {
		b, err := r.open(candidate)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err != nil:
			l.flaw = unreadable
			continue
		case b.ELF().Machine != f.machine, header == nil && deleted && candidate == name, header != nil && !sameBuild(header, b, page):
			l.flaw, r.exeDiffers = changed, r.exeDiffers || isProgram && candidate == r.exe
			continue
		}
		l.binary, l.Path, l.flaw = b, candidate, ""
		if header == nil {
			l.flaw = unchecked
			l.place(b)
		}
		r.exeFits = r.exeFits || isProgram && candidate == r.exe
		break
	}
	return l
}

// sameBuild goes by the build ID. Without one it compares the first page, but
// for the ELF header, which stripping changes.
func sameBuild(loaded, b *symbolize.Binary, page []byte) bool {
	if loaded.BuildID() != "" {
		return loaded.BuildID() == b.BuildID()
	}
	const elfHeader = 64
	first := firstSegment(b.ELF().Progs)
	if first == nil || first.Off != 0 || first.Filesz < elfHeader {
		return false
	}
	onDisk := make([]byte, min(first.Filesz, unwind.HeaderSize))
	n, _ := first.ReadAt(onDisk, 0)
	return n == len(onDisk) && bytes.Equal(onDisk[elfHeader:], page[elfHeader:n])
}

func firstSegment(progs []*elf.Prog) *elf.Prog {
	if i := slices.IndexFunc(progs, func(p *elf.Prog) bool { return p.Type == elf.PT_LOAD }); i >= 0 {
		return progs[i]
	}
	return nil
}

// place takes the load's layout from b, and drops the mappings of a second load
// of the same file.
func (l *load) place(b *symbolize.Binary) {
	first := firstSegment(b.ELF().Progs)
	if first == nil {
		return
	}
	l.progs, l.bias = b.ELF().Progs, l.maps[0].Start-l.maps[0].Offset+first.Off-first.Vaddr
	var end uint64
	for _, p := range l.progs {
		end = max(end, l.bias+p.Vaddr+p.Memsz)
	}
	if n := slices.IndexFunc(l.maps, func(m unwind.Mapping) bool { return m.Start >= end }); n > 0 {
		l.maps = l.maps[:n]
	}
}

// holds leaves out the gaps between the mappings. On arm64 the vDSO lies in ld.so's.
func (l *load) holds(addr uint64) bool {
	return slices.ContainsFunc(l.maps, func(m unwind.Mapping) bool { return m.Start <= addr && addr < m.End })
}

// isCode reports whether one of the load's mappings was executable. gcore leaves
// out the segments that would say so.
func (l *load) isCode(m unwind.Mapping, f *file) bool {
	if s := f.segmentAt(m.Start); s != nil {
		return elf.ProgFlag(s.Flags)&elf.PF_X != 0
	}
	return slices.ContainsFunc(l.progs, func(p *elf.Prog) bool {
		return p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 && m.Start < l.bias+p.Vaddr+p.Memsz && l.bias+p.Vaddr < m.End
	})
}

type opened struct {
	binary *symbolize.Binary
	err    error
	number uint64 // stands for an inode, and is never 0
}

func (r *Reader) open(name string) (*symbolize.Binary, error) {
	o, ok := r.opened[name]
	if !ok {
		o.binary, o.err = r.binaries.Open(name)
		o.number = uint64(len(r.opened) + 1)
		r.opened[name] = o
	}
	return o.binary, o.err
}

// A space is a process's address space: the core, and its binaries behind it.
type space struct {
	*file
	loads []*load // by address
}

// mappings lists the files and the code. Only a load with a file of its build
// has an inode, so that no core is read with the file that fits another.
func (r *Reader) mappings(s space) (maps []unwind.Mapping) {
	for _, l := range s.loads {
		for _, m := range l.maps {
			m.Path, m.Exec = l.Path, l.isCode(m, s.file)
			if l.binary != nil {
				m.Inode = r.opened[l.Path].number
			}
			maps = append(maps, m)
		}
	}
	for _, p := range s.segments {
		if elf.ProgFlag(p.Flags)&elf.PF_X != 0 && s.loadAt(p.Vaddr) == nil {
			m := unwind.Mapping{Start: p.Vaddr, End: p.Vaddr + p.Memsz, Exec: true}
			if m.Start == s.aux(auxVDSO) {
				m.Path = "[vdso]"
			}
			maps = append(maps, m)
		}
	}
	return maps
}

func openMapping(m unwind.Mapping) (*os.File, error) {
	if m.Inode == 0 {
		return nil, fs.ErrNotExist
	}
	return os.Open(m.Path)
}

func (s space) loadAt(addr uint64) *load {
	i := sort.Search(len(s.loads), func(i int) bool { return s.loads[i].maps[0].Start > addr }) - 1
	if i < 0 || !s.loads[i].holds(addr) {
		return nil
	}
	return s.loads[i]
}

// ReadAt adds to the core what is read-only in a binary. Data that could have
// been written never comes from a file.
func (s space) ReadAt(p []byte, addr int64) (int, error) {
	n, err := s.file.ReadAt(p, addr)
	at := uint64(addr) + uint64(n)
	l := s.loadAt(at)
	if n == len(p) || l == nil || l.binary == nil {
		return n, err
	}
	for _, prog := range l.binary.ELF().Progs {
		if offset := at - l.bias - prog.Vaddr; prog.Type == elf.PT_LOAD && prog.Flags&elf.PF_W == 0 && offset < prog.Filesz {
			more, err := prog.ReadAt(p[n:], int64(offset))
			return n + more, err
		}
	}
	return n, io.EOF
}
