package known

import (
	"path"
	"slices"
	"strings"

	"hangdump/collect/snapshot"
)

// An MPIPart says what a library is to an MPI installation.
type MPIPart uint8

// The parts of an installation.
const (
	NoPart   MPIPart = iota
	CorePart         // the C library, of which a process needs exactly one
	SidePart         // a binding or a support library, which must be the core's own
)

var (
	coreLibraries = patterns{"libmpi", "libmpich", "libmpi_gnu*", "libmpi_cray*", "libmpi_intel*", "libmpi_nvidia*", "libmpi_amd*", "libmpi_aocc*", "libmpi_ibm"}
	sideLibraries = patterns{
		"libmpi_mpifh", "libmpi_usempi*", "libmpi_cxx", "libopen-pal", "libopen-rte",
		"libmpifort*", "libmpicxx*", "libmpichfort", "libmpichcxx",
	}
)

// MPIPartOf says what part of an MPI installation a file is.
func MPIPartOf(file string) MPIPart {
	switch name := stem(file); {
	case coreLibraries.match(name):
		return CorePart
	case sideLibraries.match(name):
		return SidePart
	}
	return NoPart
}

// MixedMPI returns two of a process's libraries that belong to different MPI
// installations, or two empty strings.
func MixedMPI(libraries []*snapshot.Module) (a, b string) {
	// Intel keeps its core in a folder below its bindings.
	home := func(file string) string {
		folder := path.Dir(file)
		if (patterns{"release*", "debug*"}).match(path.Base(folder)) {
			return path.Dir(folder)
		}
		return folder
	}
	core := slices.IndexFunc(libraries, func(m *snapshot.Module) bool { return MPIPartOf(m.Path) == CorePart })
	for _, m := range libraries {
		if part := MPIPartOf(m.Path); core >= 0 && part != NoPart && m.Path != libraries[core].Path && (part == CorePart || home(m.Path) != home(libraries[core].Path)) {
			return libraries[core].Path, m.Path
		}
	}
	return "", ""
}

// A Layer is the name of a piece of software that a waiting rank's messages pass through.
type Layer string

// The MPIs, transports and collective components that can be told. A Setup may hold
// more than are exported.
const (
	OpenMPI   Layer = "Open MPI"
	CrayMPICH Layer = "Cray MPICH"
	IntelMPI  Layer = "Intel MPI"
	mvapich   Layer = "MVAPICH"
	MPICH     Layer = "MPICH"
	NCCLLayer Layer = "NCCL"

	Slingshot  Layer = "Slingshot"
	DAPL       Layer = "DAPL"
	UCX        Layer = "UCX"
	Libfabric  Layer = "libfabric"
	PSM2       Layer = "PSM2"
	OpenIB     Layer = "openib"
	Vader      Layer = "shared memory (vader)"
	SharedSM   Layer = "shared memory (sm)"
	sharedOnly Layer = "shared memory"
	TCP        Layer = "TCP"

	Hcoll Layer = "hcoll"
	ucc   Layer = "ucc"
	Han   Layer = "han"
	adapt Layer = "adapt"
	Tuned Layer = "tuned"
	basic Layer = "basic"
	OMPIO Layer = "OMPIO"

	// These are not shown. They only decide which experiments can help, or do harm.
	FabricTCP  Layer = "libfabric's TCP"
	Datagrams  Layer = "UCX's datagrams"
	ROMIO      Layer = "ROMIO"
	GPURuntime Layer = "a GPU's run time"
)

type layerRow struct {
	layer Layer
	// A frame in one of these libraries or functions shows the layer, and so
	// does one of these among the components that the library names as its own.
	libraries, functions, components patterns
	// loaded are libraries that are loaded only to be used.
	loaded patterns
}

// mpis has the derived before their origin.
var mpis = []layerRow{
	{layer: OpenMPI, libraries: patterns{"libopen-pal", "mca_*", "libmpi_mpifh"}, functions: patterns{"ompi_*", "opal_*", "mca_*"}},
	{layer: CrayMPICH, libraries: patterns{"libmpi_gnu*", "libmpi_cray*", "libmpi_intel*", "libmpi_nvidia*", "libmpi_amd*", "libmpich_*"}, functions: patterns{"MPIR_CRAY_*", "MPIDI_CRAY_*", "MPIDI_Cray*"}},
	{layer: IntelMPI, functions: patterns{"I_MPI*", "MPID_nem_dapl*"}},
	{layer: mvapich, functions: patterns{"MPIDI_CH3I_MRAIL*", "mv2_*"}},
	{layer: MPICH, libraries: patterns{"libmpich"}, functions: patterns{"MPIR_*", "MPID*"}},
	{layer: NCCLLayer, libraries: patterns{"libnccl*", "librccl*"}, functions: patterns{"nccl*", "c10d::ProcessGroupNCCL*"}},
}

var transports = []layerRow{
	{layer: Slingshot, libraries: patterns{"libcxi"}, functions: patterns{"cxip_*"}, loaded: patterns{"libcxi"}},
	{layer: DAPL, libraries: patterns{"libdaplo*", "libdat2"}, functions: patterns{"MPID_nem_dapl*", "dapl*"}, loaded: patterns{"libdaplo*"}},
	{layer: UCX, libraries: patterns{"libucp", "libuct*", "mca_pml_ucx"}, functions: patterns{"ucp_*", "uct_*", "mca_pml_ucx_*"}, components: patterns{"pml/ucx", "ch4:ucx*"}},
	{layer: Libfabric, libraries: patterns{"libfabric", "mca_mtl_ofi", "mca_btl_ofi"}, functions: patterns{"ofi_*", "rxm_*", "MPIDI_OFI_*"}, components: patterns{"mtl/ofi", "btl/ofi", "ch4:ofi*"}},
	{layer: PSM2, libraries: patterns{"libpsm2"}, functions: patterns{"psm2_*", "psmx2_*"}, components: patterns{"mtl/psm2"}},
	{layer: OpenIB, libraries: patterns{"mca_btl_openib"}, functions: patterns{"btl_openib_*"}, components: patterns{"btl/openib"}},
	{layer: Vader, libraries: patterns{"mca_btl_vader"}, functions: patterns{"mca_btl_vader_*"}, components: patterns{"btl/vader"}},
	{layer: SharedSM, libraries: patterns{"mca_btl_sm"}, functions: patterns{"mca_btl_sm_*"}, components: patterns{"btl/sm"}},
	{layer: sharedOnly, functions: patterns{"MPIDI_SHM*", "MPIDI_POSIX_*"}},
	{layer: TCP, libraries: patterns{"mca_btl_tcp"}, functions: patterns{"mca_btl_tcp_*", "MPID_nem_tcp_*"}, components: patterns{"btl/tcp"}},
}

var collectiveComponents = []layerRow{
	{layer: Hcoll, libraries: patterns{"libhcoll", "hmca_*"}, functions: patterns{"hcoll_*", "hmca_*", "mca_coll_hcoll_*"}, components: patterns{"coll/hcoll"}, loaded: patterns{"hmca_*"}},
	{layer: ucc, libraries: patterns{"libucc"}, functions: patterns{"mca_coll_ucc_*"}, components: patterns{"coll/ucc"}},
	{layer: Han, libraries: patterns{"mca_coll_han"}, functions: patterns{"mca_coll_han_*"}, components: patterns{"coll/han"}},
	{layer: adapt, libraries: patterns{"mca_coll_adapt"}, functions: patterns{"ompi_coll_adapt_*"}, components: patterns{"coll/adapt"}},
	{layer: Tuned, libraries: patterns{"mca_coll_tuned"}, functions: patterns{"ompi_coll_tuned_*"}, components: patterns{"coll/tuned"}},
	{layer: basic, libraries: patterns{"mca_coll_basic"}, functions: patterns{"mca_coll_basic_*"}, components: patterns{"coll/basic"}},
	{layer: OMPIO, libraries: patterns{"mca_io_ompio", "libmca_common_ompio", "mca_fcoll_*"}, functions: patterns{"mca_io_ompio_*", "mca_common_ompio_*", "mca_fcoll_*"}},
}

var details = []layerRow{
	{layer: FabricTCP, libraries: patterns{"libtcp-fi"}, functions: patterns{"tcpx_*", "xnet_*"}},
	{layer: Datagrams, functions: patterns{"uct_ud_*"}},
	{layer: ROMIO, components: patterns{"io/romio*"}, loaded: patterns{"mca_io_romio*"}},
	{layer: GPURuntime, libraries: gpuLibraries, functions: patterns{"mca_coll_cuda_*", "mca_btl_smcuda_*"}, loaded: gpuLibraries},
}

var gpuLibraries = patterns{"libcuda", "libcudart", "libamdhip64", "libze_loader", "libmpi_gtl_*"}

// A Setup is the software below a waiting rank. Any part may be unknown.
type Setup struct {
	MPI                     Layer
	Transports, Collectives []Layer
	details                 []Layer
}

// Has reports whether the layer is any part of the setup.
func (s Setup) Has(layer Layer) bool {
	return s.MPI == layer || slices.Contains(slices.Concat(s.Transports, s.Collectives, s.details), layer)
}

// SetupOf tells the setup by frames that were seen in MPI, and by the program, which may be nil.
func SetupOf(frames []*snapshot.Frame, program *snapshot.Program) Setup {
	if program == nil {
		program = &snapshot.Program{}
	}
	var components []string
	for _, name := range []snapshot.FactName{snapshot.MPITransport, snapshot.MPICollectives, snapshot.MPIFileIO} {
		components = append(components, strings.Fields(snapshot.Lookup(program.Facts, name))...)
	}
	shown := func(rows []layerRow) (layers []Layer) {
		for _, row := range rows {
			if slices.ContainsFunc(components, row.components.match) ||
				slices.ContainsFunc(program.Libraries, func(m *snapshot.Module) bool { return row.loaded.match(stem(m.Path)) }) ||
				slices.ContainsFunc(frames, func(f *snapshot.Frame) bool {
					return row.functions.match(symbol(f)) || f.Module != nil && row.libraries.match(stem(f.Module.Path))
				}) {
				layers = append(layers, row.layer)
			}
		}
		return layers
	}
	s := Setup{Transports: shown(transports), Collectives: shown(collectiveComponents), details: shown(details)}
	if layers := shown(mpis); len(layers) > 0 {
		s.MPI = layers[0]
	}
	for _, row := range mpis {
		if s.MPI != NCCLLayer && strings.HasPrefix(snapshot.Lookup(program.Facts, snapshot.MPIRelease), string(row.layer)) && (s.MPI == "" || row.layer != MPICH) {
			s.MPI = row.layer
		}
	}
	// Intel's MPI is built on libfabric, and told at run time whether to use it.
	if fabrics := snapshot.Lookup(program.Environment, "I_MPI_FABRICS"); s.MPI == IntelMPI && fabrics == "shm" {
		s.Transports = []Layer{sharedOnly}
	}
	return s
}

// unseenMovers are the libraries of networks and devices whose traffic no test of progress counts.
var unseenMovers = patterns{"libcxi", "libugni", "libpami*", "libtofu*", "libportals*", "libcuda", "libamdhip64", "libze_*"}

// MovesDataUnseen reports whether a library is one of those.
func MovesDataUnseen(library *snapshot.Module) bool { return unseenMovers.match(stem(library.Path)) }

// copiers are the functions in which an MPI library copies, packs or reduces the application's data.
var copiers = patterns{
	"memcpy*", "memmove*", "__memcpy*", "__memmove*", "process_vm_*", "opal_convertor_*", "opal_generic_simple_*", "opal_pack_*",
	"opal_unpack_*", "opal_datatype_copy_*", "ompi_datatype_sndrcv", "ompi_op_*", "MPIR_Localcopy*", "MPIR_Typerep_*",
	"MPIR_Reduce_local*", "MPIR_Segment_*", "yaksa_*", "yaksur*",
}

// IsCopying reports whether any of the frames is one of those, or calls one.
func IsCopying(frames []*snapshot.Frame) bool {
	return slices.ContainsFunc(frames, func(f *snapshot.Frame) bool { return copiers.match(symbol(f)) || copiers.match(f.Callee) })
}
