package mpi

import (
	"bytes"
	"cmp"
	"io"
	"regexp"
	"slices"
	"strings"

	"hangdump/collect/internal/inspect/mem"
	"hangdump/collect/snapshot"
	"hangdump/symbolize"
	"hangdump/symbolize/known"
)

// Setup returns the release of a process's MPI, and the transport and collectives that it has chosen.
func Setup(memory *mem.Reader, modules mem.Symbols) []snapshot.Fact {
	r := setupReader{memory, modules}
	var release, transport, collectives string
	if r.Address("ompi_mpi_comm_world") != 0 {
		release = "Open MPI " + r.name(r.Address("ompi_version_string"))
		transport, collectives = r.openMPITransport(), r.openMPICollectives()
	} else {
		release, transport = r.mpichRelease(), r.mpichDevice()
	}
	return slices.DeleteFunc([]snapshot.Fact{
		{Name: snapshot.MPIRelease, Value: strings.TrimSpace(release)},
		{Name: snapshot.MPITransport, Value: transport},
		{Name: snapshot.MPICollectives, Value: collectives},
		{Name: snapshot.MPIFileIO, Value: r.openMPIFileIO()},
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

// A setupReader reads an MPI library's variables. What cannot be read is zero.
type setupReader struct {
	*mem.Reader
	mem.Symbols
}

// name reads a name or a version. Nothing else from a rank's memory may get into a snapshot.
func (r setupReader) name(address uint64) string {
	const longest = 47
	text := r.Text(address)
	if len(text) > longest || strings.Contains(text, " ") {
		return ""
	}
	return text
}

// mpichVersion reads one of MPICH's version strings, whose prefix differs between releases.
func (r setupReader) mpichVersion(part string) string {
	return r.name(cmp.Or(r.Address("MPII_Version_"+part), r.Address("MPIR_Version_"+part)))
}

func (r setupReader) mpichRelease() (release string) {
	if version := r.mpichVersion("string"); version != "" {
		release = "MPICH " + version
	}
	for _, m := range r.Symbols {
		if known.MPIPartOf(m.Path) == known.CorePart {
			release = cmp.Or(vendorRelease(m.Binary), release)
		}
	}
	return release
}

func (r setupReader) mpichDevice() string {
	for _, netmod := range []string{"ofi", "ucx"} { // a build may have both
		table := r.Address("MPIDI_NM_" + netmod + "_funcs")
		if table != 0 && table == r.Word(r.Address("MPIDI_NM_func")) {
			return "ch4:" + netmod
		}
	}
	return r.mpichVersion("device")
}

// component names an mca_base_component_t, if it is one of that framework.
func (r setupReader) component(address uint64, framework string) []string {
	const frameworkAt, nameAt = 40, 84
	if r.name(address+frameworkAt) != framework {
		return nil
	}
	return []string{framework + "/" + r.name(address+nameAt)}
}

func (r setupReader) openMPITransport() string {
	parts := r.component(r.Address("mca_pml_base_selected_component"), "pml")
	if slices.Contains(parts, "pml/cm") {
		parts = append(parts, r.component(r.Word(r.Address("ompi_mtl_base_selected_component")), "mtl")...)
	}
	if list := r.Address("mca_btl_base_modules_initialized"); slices.Contains(parts, "pml/ob1") && list != 0 {
		const sentinelAt, nextAt, componentAt = 16, 16, 40 // in opal_list_t, and in its items
		item := r.Word(list + sentinelAt + nextAt)
		for n := 0; item != 0 && item != list+sentinelAt && n < 64; n++ {
			parts = append(parts, r.component(r.Word(item+componentAt), "btl")...)
			item = r.Word(item + nextAt)
		}
	}
	return strings.Join(slices.Compact(parts), " ")
}

// openMPICollectives finds the world's table of collectives, in which each
// function is followed by its module, and names the modules' classes.
func (r setupReader) openMPICollectives() string {
	const worldSize, allreduce, barrier, bcast = 512, 2, 6, 7
	world := r.Address("ompi_mpi_comm_world")
	for field := world; field < world+worldSize; field += 8 {
		var names []string
		table := r.Word(field)
		for _, slot := range []uint64{allreduce, barrier, bcast} {
			class := r.name(r.Word(r.Word(r.Word(table + 16*slot + 8))))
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

// openMPIFileIO names the ROMIO that is built into the library. One that is a file of its own shows among the libraries.
func (r setupReader) openMPIFileIO() string {
	for _, name := range []string{"romio341", "romio321"} {
		if r.Address("mca_io_"+name+"_component") != 0 {
			return "io/" + name
		}
	}
	return ""
}
