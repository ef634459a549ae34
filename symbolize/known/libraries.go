package known

import (
	"cmp"
	"strings"

	"hangdump/collect/snapshot"
)

// A Package is a library that makes MPI calls for the application, and has rules of its own for them.
type Package struct {
	Name string
	// Rule is what it asks of every rank. Aftermath is the likely mistake where
	// all ranks stand in one of its calls, and yet disagree inside it.
	Rule, Aftermath string

	libraries, functions patterns
}

// Coarrays is the run time of Fortran's coarrays, whose calls are statements.
var Coarrays = &Package{
	Name: "coarrays",
	Rule: "Every image must reach the same SYNC ALL, ALLOCATE or DEALLOCATE of a coarray, and collective subroutine; " +
		"SYNC IMAGES and EVENT WAIT need their counterpart on the other image",
	libraries: patterns{"libcaf_*"}, functions: patterns{"_gfortran_caf_*"},
}

var packages = []*Package{
	{
		Name: "HDF5",
		Rule: "Every rank must make HDF5's collective calls, in the same order: all that create, change or close something " +
			"in the file, and collective reads and writes, if need be with an empty selection",
		Aftermath: "HDF5 writes metadata late, so an earlier call has probably differed: every rank must create the same " +
			"groups, datasets and attributes, with the same names, sizes and values",
		libraries: patterns{"libhdf5*"}, functions: patterns{"H5*"},
	},
	{
		Name: "NetCDF",
		Rule: "Every rank must make NetCDF's calls that define something or open, sync or close the file, " +
			"and every access to a variable in collective mode, if need be with a count of zero",
		Aftermath: "NetCDF writes definitions late, so an earlier call has probably differed: every rank must define the same " +
			"dimensions, variables and attributes",
		libraries: patterns{"libnetcdf*"}, functions: patterns{"nc_*", "NC_*", "NC4_*", "nc4_*", "nf_*", "nf90_*", "netcdf::*"},
	},
	{
		Name: "PnetCDF",
		Rule: "Every rank must make PnetCDF's calls that end in _all, if need be with a count of zero, " +
			"and those that define something or open or close the file",
		libraries: patterns{"libpnetcdf"}, functions: patterns{"ncmpi_*", "ncmpio_*"},
	},
	{
		Name: "PETSc",
		Rule: "Every rank of an object's communicator must make the calls that PETSc's manual marks as collective, " +
			"such as norms, assembly, views and solves, in the same order",
		Aftermath: "PETSc takes its path by an object's options, sizes and state, so an earlier call has probably differed: " +
			"look for one that only some ranks make, or make with other values",
		libraries: patterns{"libpetsc*"}, functions: patterns{"Petsc*"},
	},
	{
		Name: "BLACS",
		Rule: "Every process in the scope of a BLACS call (row, column or grid) must make it, " +
			"and each send needs its receive, with the same context and coordinates",
		libraries: patterns{"libblacs*", "libmkl_blacs*"},
		functions: patterns{"BI_*", "Cblacs_*", "blacs_*"},
	},
	{
		Name:      "ScaLAPACK",
		Rule:      "Every process of the BLACS grid must call a ScaLAPACK routine, even one that holds no part of the matrix",
		Aftermath: "Sizes, block sizes and the other global arguments must be the same on every process of the BLACS grid",
		libraries: patterns{"libscalapack*", "libmkl_scalapack*"},
	},
	{
		Name:      "MUMPS",
		Rule:      "Every rank of its communicator must call MUMPS, with the same JOB",
		libraries: patterns{"libsmumps*", "libdmumps*", "libcmumps*", "libzmumps*", "libmumps*"},
		functions: patterns{"smumps_*", "dmumps_*", "cmumps_*", "zmumps_*", "mumps_*"},
	},
	{Name: "hypre", libraries: patterns{"libHYPRE*"}, functions: patterns{"HYPRE_*", "hypre_*"}},
	{Name: "SuperLU_DIST", libraries: patterns{"libsuperlu_dist"}},
	{Name: "SLEPc", libraries: patterns{"libslepc*"}},
	{Name: "Trilinos", libraries: patterns{"libtrilinos_*"}},
	{Name: "ParMETIS", libraries: patterns{"libparmetis"}},
	{Name: "PT-Scotch", libraries: patterns{"libptscotch*"}},
	{Name: "FFTW", libraries: patterns{"libfftw3*"}, functions: patterns{"fftw_*"}},
	{Name: "ADIOS", libraries: patterns{"libadios*"}, functions: patterns{"adios2::*"}},
	Coarrays,
}

// PackageOf returns the package that a frame is in, or nil. A function's name counts
// before its file's, since one file may hold several: ScaLAPACK's has the BLACS.
func PackageOf(f *snapshot.Frame) *Package {
	var byFile *Package
	name := cmp.Or(f.Function, f.Raw)
	for _, p := range packages {
		if p.functions.match(name) || p.Name == "BLACS" && isBLACS(name) {
			return p
		}
		if f.Module != nil && p.libraries.match(stem(f.Module.Path)) {
			byFile = cmp.Or(byFile, p)
		}
	}
	return byFile
}

// isBLACS knows the routines that send, receive and combine: dgesd2d_, Cigsum2d.
func isBLACS(name string) bool {
	name = strings.TrimSuffix(strings.TrimPrefix(name, "C"), "_")
	verbs := patterns{"gesd2d", "gerv2d", "gebs2d", "gebr2d", "trsd2d", "trrv2d", "trbs2d", "trbr2d", "gsum2d", "gamx2d", "gamn2d"}
	return name != "" && verbs.match(name[1:])
}

// statements are what a call of the coarray run time stands for, where its name does not say so.
var statements = map[string]string{
	"register": "ALLOCATE", "deregister": "DEALLOCATE", "finalize": "the end of the program", "init": "the start of the program",
	"get": "a read from another image", "send": "a write to another image", "stop_numeric": "STOP", "stop_str": "STOP",
}

// Statement returns the Fortran statement behind a call of the coarray run time, or "".
func Statement(function string) string {
	name, ok := strings.CutPrefix(function, "_gfortran_caf_")
	switch {
	case !ok:
		return ""
	case strings.HasPrefix(name, "co_"):
		return strings.ToUpper(name)
	}
	return cmp.Or(statements[name], strings.ToUpper(strings.ReplaceAll(name, "_", " ")))
}
