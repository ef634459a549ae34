package known

import (
	"path"
	"slices"
	"strings"

	"hangdump/collect/snapshot"
)

// exits are the functions that run once a program is over.
var exits = patterns{
	"exit", "__GI_exit", "__run_exit_handlers", "_dl_fini", "__cxa_finalize",
	"_gfortran_stop*", "_gfortran_error_stop*", "for_stop*", "for_exit",
	"Py_Finalize*", "Py_Exit", "finalize_modules", "wait_for_thread_shutdown", "jl_atexit_hook", "ijl_atexit_hook",
}

// ExitIn returns the outermost frame that shows the program to be over, or nil.
func ExitIn(frames []*snapshot.Frame) *snapshot.Frame {
	for _, f := range slices.Backward(frames) {
		if exits.match(undecorated(symbol(f))) || IsPython(f) && f.Function == "_shutdown" && strings.HasSuffix(f.File, "threading.py") {
			return f
		}
	}
	return nil
}

// errorPaths are the functions with which an MPI library builds an error, or hands it to the program.
var errorPaths = patterns{
	"MPIR_Err_create_code*", "MPIR_Err_return_*", "MPIR_Err_combine_codes", "MPIO_Err_create_code", "MPIO_Err_return_*",
	"ompi_errhandler_invoke", "ompi_errhandler_request_invoke", "ompi_mpi_errors_return_*",
}

// ErrorPathIn returns the outermost of those among the frames, or nil.
func ErrorPathIn(frames []*snapshot.Frame) *snapshot.Frame {
	for _, f := range slices.Backward(frames) {
		if errorPaths.match(undecorated(symbol(f))) {
			return f
		}
	}
	return nil
}

// stdinReaders can read nothing but standard input. C++ has stdio_sync_filebuf only for std::cin and its like.
var stdinReaders = patterns{
	"getchar*", "_IO_getchar", "getwchar", "gets", "_IO_gets", "__gets_chk",
	"scanf", "vscanf", "__scanf", "__isoc99_scanf", "__isoc23_scanf", "getpass",
	"_gfortran_pause_*", "for_pause", "builtin_input*", "PyOS_Readline", "PyOS_StdioReadline",
	"__gnu_cxx::stdio_sync_filebuf::underflow", "__gnu_cxx::stdio_sync_filebuf::uflow", "__gnu_cxx::stdio_sync_filebuf::xsgetn",
}

// ReadsStdin reports whether one of the frames reads standard input.
func ReadsStdin(frames []*snapshot.Frame) bool {
	return slices.ContainsFunc(frames, func(f *snapshot.Frame) bool { return !IsPython(f) && stdinReaders.match(undecorated(f.Function)) })
}

// petscParts are the folders of PETSc's own sources.
var petscParts = []string{"/src/vec/", "/src/mat/", "/src/ksp/", "/src/snes/", "/src/ts/", "/src/dm/", "/src/sys/", "/src/tao/"}

// juliaSources are the files of Julia's runtime that its traces pass through.
var juliaSources = []string{
	"interpreter.c", "toplevel.c", "gf.c", "builtins.c", "ast.c", "jlapi.c", "task.c", "partr.c", "scheduler.c", "threading.c",
	"init.c", "gc.c", "safepoint.c", "julia.h", "loader_exe.c",
}

// ownerOfSource tells whose code a frame is where a trace gives its source file, and no library.
func ownerOfSource(file string) Owner {
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(file, part) })
	}
	switch isJulia := strings.HasSuffix(file, ".jl"); {
	case systemSources.match(file), has("/libuv/"), isJulia && (strings.HasPrefix(file, "./") || has("/julia/stdlib/")):
		return System
	case has("julia", "/buildworker/") && slices.Contains(juliaSources, path.Base(file)):
		return System
	case isJulia && has("/packages/MPI/"), has("petsc", "PETSc") && has(petscParts...) && !has("/tutorials/", "/tests/"):
		return Library
	}
	return Application
}
