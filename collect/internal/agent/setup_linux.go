package agent

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"

	"hangdump/collect/internal/procfs"
	"hangdump/collect/internal/unwind"
	"hangdump/collect/snapshot"
	"hangdump/symbolize"
	"hangdump/symbolize/known"
)

// A setups remembers what is the same for all ranks of a node. It is safe for concurrent use.
type setups struct {
	builds sync.Map // a mapped file's build ID
	mpi    sync.Map // the facts of a world's MPI
}

// describe adds the libraries' builds and the MPI's facts to a look's program.
func (s *setups) describe(l *look) snapshot.Program {
	p := l.program()
	builds := map[string]string{}
	for _, m := range l.maps.Files {
		if m.Offset != 0 || m.Inode == 0 {
			continue
		}
		file := unwind.Mapping{Dev: m.Dev, Inode: m.Inode, Path: m.Path}
		id, ok := s.builds.Load(file)
		if !ok {
			id = loadedBuildID(l, m.Start)
			s.builds.Store(file, id)
		}
		builds[procfs.Undeleted(m.Path)] = id.(string)
	}
	for _, library := range p.Libraries {
		library.BuildID = builds[library.Path]
	}

	key := [2]string{l.world, l.executable}
	facts, _ := s.mpi.LoadOrStore(key, sync.OnceValue(func() []snapshot.Fact { return mpiFacts(l) }))
	p.Facts = facts.(func() []snapshot.Fact)()
	return p
}

// loadedBuildID reads a file's first page only if that is in memory, so that no library's file is touched.
func loadedBuildID(l *look, start uint64) string {
	page := make([]byte, procfs.Resident(procfs.Thread(l.pid, l.via), start, unwind.HeaderSize))
	n, _ := procfs.Memory(l.via).ReadAt(page, int64(start))
	if header := unwind.Header(page[:n]); header != nil {
		return header.BuildID()
	}
	return ""
}

func mpiFacts(l *look) []snapshot.Fact {
	r := mpiReader{l.binaries, l.binaries.modules(func(path string) bool { return known.MPIPartOf(path) != known.NoPart })}
	var release, transport, collectives string
	if r.address("ompi_mpi_comm_world") != 0 {
		release, transport, collectives = "Open MPI "+r.text(r.address("ompi_version_string")), r.openMPITransport(), r.openMPICollectives()
	} else {
		transport = r.text(cmp.Or(r.address("MPII_Version_device"), r.address("MPIR_Version_device")))
		for _, netmod := range []string{"ofi", "ucx"} { // a build may have both
			if table := r.address("MPIDI_NM_" + netmod + "_funcs"); table != 0 && table == r.pointer(r.address("MPIDI_NM_func")) {
				transport = "ch4:" + netmod
			}
		}
		if version := r.text(cmp.Or(r.address("MPII_Version_string"), r.address("MPIR_Version_string"))); version != "" {
			release = "MPICH " + version
		}
		for _, m := range r.modules {
			if known.MPIPartOf(m.Path) == known.CorePart {
				release = cmp.Or(vendorRelease(m.Binary), release)
			}
		}
	}
	return slices.DeleteFunc([]snapshot.Fact{
		{Name: snapshot.MPIRelease, Value: strings.TrimSpace(release)},
		{Name: snapshot.MPITransport, Value: transport},
		{Name: snapshot.MPICollectives, Value: collectives},
	}, func(f snapshot.Fact) bool { return f.Value == "" })
}

// vendors are built on MPICH and keep its version, so theirs is looked for in their constants.
var vendors = []struct{ name, mark, version string }{
	{"Intel MPI", "Intel(R) MPI Library", `\x00(20\d\d\.\d+(?:\.\d+)?)\x00|Intel\(R\) MPI Library (\d[\w. ]*) for`},
	{"Cray MPICH", "CRAY MPICH", `CRAY MPICH version (\d[\d.]*)`},
	{"MVAPICH", "MVAPICH", `MVAPICH2? Version\s*:\s*(\d[\w.]*)`},
}

func vendorRelease(b *symbolize.Binary) string {
	const most, near = 4 << 20, 512
	section := b.ELF().Section(".rodata")
	if section == nil {
		return ""
	}
	constants, _ := io.ReadAll(io.LimitReader(section.Open(), most))
	for _, vendor := range vendors {
		if !bytes.Contains(constants, []byte(vendor.mark)) {
			continue
		}
		version := regexp.MustCompile(vendor.version)
		for rest := constants; ; rest = rest[1:] {
			at := bytes.Index(rest, []byte(vendor.mark))
			if at < 0 {
				return vendor.name
			}
			rest = rest[at:]
			if match := version.FindSubmatch(rest[:min(len(rest), near)]); match != nil {
				return vendor.name + " " + string(bytes.Join(match[1:], nil))
			}
		}
	}
	return ""
}

// An mpiReader reads an MPI library's variables. What cannot be read is zero.
type mpiReader struct {
	memory  io.ReaderAt
	modules []*unwind.Module // the executable first, which may hold a copy of a variable
}

func (r mpiReader) address(name string) uint64 {
	for _, m := range r.modules {
		if symbol, ok := m.Binary.Lookup(name); ok {
			return symbol.Start + m.Bias
		}
	}
	return 0
}

func (r mpiReader) pointer(address uint64) uint64 {
	var word [8]byte
	_, _ = r.memory.ReadAt(word[:], int64(address))
	return binary.NativeEndian.Uint64(word[:])
}

// text reads a name or a version. Nothing else from a rank's memory may get into a snapshot.
func (r mpiReader) text(address uint64) string {
	var room [48]byte
	_, _ = r.memory.ReadAt(room[:], int64(address))
	name, _, ended := bytes.Cut(room[:], []byte{0})
	if !ended || bytes.ContainsFunc(name, func(c rune) bool { return c <= ' ' || c > '~' }) {
		return ""
	}
	return string(name)
}

// component names an mca_base_component_t, if it is one of that framework.
func (r mpiReader) component(address uint64, framework string) []string {
	const frameworkAt, nameAt = 40, 84
	if r.text(address+frameworkAt) != framework {
		return nil
	}
	return []string{framework + "/" + r.text(address+nameAt)}
}

func (r mpiReader) openMPITransport() string {
	parts := r.component(r.address("mca_pml_base_selected_component"), "pml")
	if slices.Contains(parts, "pml/cm") {
		parts = append(parts, r.component(r.pointer(r.address("ompi_mtl_base_selected_component")), "mtl")...)
	}
	if list := r.address("mca_btl_base_modules_initialized"); slices.Contains(parts, "pml/ob1") && list != 0 {
		const sentinelAt, nextAt, componentAt = 16, 16, 40 // in opal_list_t, and in its items
		item := r.pointer(list + sentinelAt + nextAt)
		for n := 0; item != 0 && item != list+sentinelAt && n < 64; n++ {
			parts = append(parts, r.component(r.pointer(item+componentAt), "btl")...)
			item = r.pointer(item + nextAt)
		}
	}
	return strings.Join(slices.Compact(parts), " ")
}

// openMPICollectives finds the world's table of collectives, in which each
// function is followed by its module, and names the modules' classes.
func (r mpiReader) openMPICollectives() string {
	const worldSize, allreduce, barrier, bcast = 512, 2, 6, 7
	world := r.address("ompi_mpi_comm_world")
	for field := world; field < world+worldSize; field += 8 {
		var names []string
		table := r.pointer(field)
		for _, slot := range []uint64{allreduce, barrier, bcast} {
			class := r.text(r.pointer(r.pointer(r.pointer(table + 16*slot + 8))))
			if name, ok := strings.CutPrefix(class, "mca_coll_"); ok {
				names = append(names, "coll/"+strings.TrimSuffix(name, "_module_t"))
			}
		}
		if len(names) == 3 {
			slices.Sort(names)
			return strings.Join(slices.Compact(names), " ")
		}
	}
	return ""
}
