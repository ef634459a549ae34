package known

import (
	"cmp"
	"path"
	"strings"

	"hangdump/collect/snapshot"
)

// Owner says whose code a frame is.
type Owner uint8

// The owners of code.
const (
	Application   Owner = iota // anything that is not known
	System                     // the C library and the languages' runtimes
	MPI                        // MPI's libraries, its transports and its process manager
	Profiler                   // a layer between the application and MPI
	Library                    // for I/O or numerics; the application's call into it is what matters
	GPU                        // a driver or runtime
	Communication              // a library other than MPI in which ranks wait for each other
	OpenMP
	Interpreter
)

// A pattern is a whole name, or its beginning followed by "*".
type patterns []string

func (ps patterns) match(name string) bool {
	for _, p := range ps {
		if p != "" && name != "" && p[0] != name[0] && p != "*" { // as for nearly all
			continue
		}
		if start, ok := strings.CutSuffix(p, "*"); name == p || ok && strings.HasPrefix(name, start) {
			return true
		}
	}
	return false
}

// An owners row tells code by its library's name, without version and
// extension, or, where it is linked in or a dump names no library, by function.
var owners = []struct {
	owner     Owner
	libraries patterns
	functions patterns
}{
	{MPI, mpiLibraries, patterns{
		"ompi_*", "opal_*", "orte_*", "mca_*", "OPAL_*", "MPIR_*", "MPID*", "PMPID*", "MPIC_*", "MPII_*", "MPIU_*", "MPL_*",
		"I_MPI*", "ADIOI_*", "ADIO_*", "MPIOI_*", "MPI_SGI_*", "MPI::*", "PMPI::*",
	}},
	{MPI, patterns{
		"libopen-pal", "libopen-rte", "libopal", "liborte", "libprrte", "mca_*", "libmca_*", "libompitrace",
		"libucp", "libuct*", "libucs", "libucc", "libhcoll", "hmca_*", "libsharp*", "libmxm", "libfabric", "libcxi",
		"libpsm2", "libpsm_infinipath", "libpsm3-fi", "libpsmx2-fi", "libmlx-fi", "librxm-fi", "libtcp-fi", "libverbs-fi", "libshm-fi", "libsockets-fi",
		"libibverbs", "librdmacm", "libmlx4*", "libmlx5*", "libdaplo*", "libdat2", "libugni", "libpami*", "libcollectives",
		"libpmi", "libpmi2", "libpmix", "libpals",
	}, patterns{
		"ucp_*", "uct_*", "ucs_*", "hcoll_*", "hmca_*", "mxm_*", "ofi_*", "fi_cq_*", "cxip_*", "_gnix_*", "rxm_*", "tcpx_*", "xnet_*", "psmx2_*",
		"psm2_*", "psm_progress_*", "psmi_*", "ips_ptl_*", "btl_openib_*", "PAMI*", "LIBCOLL_*", "start_libcoll_*",
		"PMIx_*", "pmix_*", "PMI_*", "PMI2_*", "PMIU_*", "_pmi_*", "_pmi2_*", "cray_fence", "s1_fence", "s2_fence",
	}},
	{Profiler, patterns{
		"libdarshan*", "libToolsInjection*", "libNvtx*", "libscorep*", "libTAU*", "libmpiP", "libipm*", "libVT*", "libmpitrace*",
		"libhpcrun*", "libmonitor", "libcaliper", "libmap-sampler*", "libpat*", "libpnmpi*", "libmpiprofile*",
	}, patterns{"darshan_*", "SCOREP_*", "scorep_*", "Tau_*", "mpiPif_*", "NSYS_*"}},
	{Communication, patterns{"libnccl*", "librccl*", "libccl"}, patterns{
		"nccl*", "pnccl*", "rccl*", "ccl_allgather*", "ccl_allreduce*", "c10d::ProcessGroupNCCL*",
	}},
	{Communication, patterns{"libgloo*"}, append(torchWaitFunctions(), "gloo::*")},
	{GPU, patterns{"libcuda", "libcudart", "libamdhip64", "libhsa-runtime64", "libhsakmt", "libze_*", "libnvidia-*", "libcublas*", "libc10_cuda"}, patterns{
		"cudaStream*", "cudaDevice*", "cudaEvent*", "cudaMem*", "cudaMalloc*", "cudaFree*", "cudaLaunch*", "cudart::*", "__cudart*", "libcudart_static_*",
		"cuStream*", "cuCtx*", "cuEvent*", "cuMem*", "cuLaunch*",
		"hipStream*", "hipDevice*", "hipEvent*", "hipMem*", "hipMalloc*", "hipFree*", "hipLaunch*", "hsa_*", "rocr::*", "roc::*", "amd::*", "hip::*",
	}},
	{OpenMP, patterns{"libgomp*", "libomp", "libiomp5", "libnvomp", "libcraymp", "libxlsmp"}, patterns{"GOMP_*", "gomp_*", "__kmp*", "kmp_*"}},
	{Library, patterns{
		"libhdf5*", "libnetcdf*", "libpnetcdf", "libpioc", "libpiof", "libadios*", "libcgns", "libpetsc*", "libslepc*", "libHYPRE*",
		"libscalapack*", "libblacs*", "libmkl_*", "libopenblas*", "libblas", "liblapack", "libfftw3*", "libparmetis", "libptscotch*",
		"libsmumps*", "libdmumps*", "libcmumps*", "libzmumps*", "libmumps*", "libpord*", "libcaf_*", "libtrilinos_*",
		"libsuperlu_dist", "libboost_mpi",
	}, patterns{
		"H5*", "nc_*", "NC_*", "NC4_*", "nc4_*", "ncmpi_*", "ncmpio_*", "nf_*", "nf90_*", "netcdf::*", "PIOc_*", "adios2::*",
		"Petsc*", "HYPRE_*", "hypre_*", "fftw_*", "boost::mpi::*", "_gfortran_caf_*", "BI_*", "Cblacs_*", "blacs_*",
	}},
	{Interpreter, append(patterns{"libffi", "_ctypes"}, interpreters...), patterns{
		"_Py*", "PyEval_*", "PyObject_*", "PyRun_*", "Py_*", "PyCFunction_*", "PyVectorcall_*", "pymain_*", "pyrun_*", "run_mod", "run_eval_code_obj",
		"call_function", "do_call_core", "cfunction_*", "method_vectorcall*",
	}},
	{System, patterns{
		"libc", "libm", "libmvec", "libpthread", "librt", "libdl", "ld", "ld-linux*", "ld64", "[vdso]", "linux-vdso*", "libgcc_s", "libstdc++", "libc++*",
		"libgfortran", "libquadmath", "libifcore*", "libifport", "libintlc", "libimf", "libsvml", "libirc", "libnvf", "libnvc", "libxlf90*", "libf", "libu",
		"libevent*", "libucm*", "libunwind*", "libAtpSigHandler", "libsystem_*", "libdyld", "dyld",
	}, patterns{
		"_start", "__libc_*", "__GI_*", "__restore_rt", "__kernel_*", "__vdso_*", "generic_start_main", "start_thread", "clone", "clone3", "__clone*",
		"poll", "__poll*", "ppoll", "epoll_wait", "epoll_pwait", "select", "__select*", "sched_yield", "__sched_yield", "syscall", "ioctl", "pause",
		"sleep", "__sleep", "usleep", "nanosleep", "__nanosleep*", "clock_nanosleep", "__clock_*", "clock_gettime", "gettimeofday",
		"read", "write", "__read*", "__write*", "open64", "__open*", "pread64", "pwrite64", "fsync", "waitpid", "wait4", "__wait*",
		"raise", "gsignal", "abort", "__assert_fail*", "exit", "__run_exit_handlers", "backtrace",
		"pthread_*", "__pthread_*", "___pthread_*", "__lll_*", "_L_lock_*", "futex_*", "__futex_*", "sem_wait*", "_IO_*", "_dl_*",
		"malloc", "calloc", "realloc", "free", "_int_malloc", "_int_free", "memcpy", "memmove", "memset", "__mem*", "__cxa_*", "__cxxabiv1::*", "_Unwind_*",
		"std::*", "__gnu_cxx::*", "__gthread_*", "execute_native_thread_routine", "_gfortran*", "for__*", "for_write_*", "for_read_*", "for_emit_*", "tbk_*", "tracebackqq_",
	}},
	{System, patterns{"libjulia*"}, append(patterns{"jl_*", "ijl_*", "_jl_*", "jfptr_*"}, stdinReaders...)},
}

// mpiLibraries implement MPI itself, in some language.
var mpiLibraries = patterns{
	"libmpi", "libmpi_*", "libmpich*", "libfmpich", "libmpifort*", "libmpicxx*", "libmpigf", "libmpigc*", "libmpiwrapper", "libpmpi", "libmvapich*",
}

// systemSources begin the paths of the C library's and the runtimes' sources.
var systemSources = patterns{"../sysdeps/*", "./nptl/*", "../csu/*", "/usr/include/c++/*"}

// OwnerOf says whose code a frame is.
func OwnerOf(f *snapshot.Frame) Owner {
	if f.Signal {
		return System
	}
	if IsPython(f) {
		return pythonOwner(f)
	}
	library := ""
	if f.Module != nil {
		library = stem(f.Module.Path)
		if strings.Contains(f.Module.Path, "/lib-dynload/") {
			return Interpreter
		}
	}
	name := strings.TrimPrefix(cmp.Or(f.Function, f.Raw), ".")
	// Intel's signal handler is charged to whichever library linked its runtime.
	if strings.HasPrefix(name, "for__") {
		return System
	}
	for _, row := range owners {
		if library != "" && row.libraries.match(library) {
			return row.owner
		}
	}
	if _, ok := callIn(f); ok {
		return MPI
	}
	for _, row := range owners {
		if name != "" && row.functions.match(name) {
			return row.owner
		}
	}
	return ownerOfSource(f.File)
}

// OwnerOfModule says whose library a file is, whatever its functions are named.
func OwnerOfModule(m *snapshot.Module) Owner { return OwnerOf(&snapshot.Frame{Module: m}) }

// IsMPILibrary reports whether a file is an MPI library proper, as a rank has
// one loaded and a launcher has not.
func IsMPILibrary(file string) bool { return mpiLibraries.match(stem(file)) }

// stem returns a library's name without folder, version and extension:
// "libpthread" for "/lib/libpthread-2.17.so".
func stem(file string) string {
	name, _, _ := strings.Cut(path.Base(file), ".")
	if i := strings.LastIndexByte(name, '-'); i > 0 && i+1 < len(name) && '0' <= name[i+1] && name[i+1] <= '9' {
		return name[:i]
	}
	return name
}

// symbol returns the name by which the tables know a frame's function.
func symbol(f *snapshot.Frame) string {
	if IsPython(f) {
		return ""
	}
	if f.Raw == "" || strings.HasPrefix(f.Raw, "_Z") {
		return f.Function
	}
	return f.Raw
}

func callIn(f *snapshot.Frame) (string, bool) { return callOf(symbol(f), f.Cut) }
