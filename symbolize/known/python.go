package known

import (
	"path"
	"slices"
	"strings"

	"hangdump/collect/snapshot"
)

// PythonModule is the module of the frames that py-spy reads from a live rank.
const PythonModule = "[python]"

// IsPython reports whether a frame is one of Python code.
func IsPython(f *snapshot.Frame) bool {
	if f.Module == nil {
		return strings.HasSuffix(f.File, ".py")
	}
	return f.Module.Path == PythonModule
}

// IsInterpreter reports whether a file is Python's executable or its library.
func IsInterpreter(file string) bool { return interpreters.match(stem(file)) }

var interpreters = patterns{"libpython*", "python", "python2", "python3"}

// IsEvaluator reports whether a frame is the interpreter's loop, which runs one or more Python frames.
func IsEvaluator(f *snapshot.Frame) bool {
	name := undecorated(symbol(f))
	return name == "_PyEval_EvalFrameDefault" || name == "PyEval_EvalFrameEx" && f.Module != nil && strings.Contains(f.Module.Path, "python2")
}

// IsPythonBinding reports whether a frame is compiled code of mpi4py, PyTorch
// or their like. It stands for the caller only where Python's frames are not known.
func IsPythonBinding(f *snapshot.Frame) bool {
	if f.Module == nil {
		return false
	}
	_, below, _ := strings.Cut(f.Module.Path, "-packages/")
	library, _, _ := strings.Cut(below, "/")
	return slices.Contains(pythonLibraries, library) || patterns{"libtorch*", "libc10", "MPI"}.match(stem(f.Module.Path))
}

// pythonLibraries are the packages that a program waits in, and is not looking for a fault in.
var pythonLibraries = []string{"torch", "mpi4py", "numpy", "scipy", "h5py", "cupy", "jax"}

// pythonOwner goes by a Python frame's file alone: its function may have any name.
func pythonOwner(f *snapshot.Frame) Owner {
	folders := strings.Split(path.Dir(f.File), "/")
	installed := slices.IndexFunc(folders, func(name string) bool { return name == "site-packages" || name == "dist-packages" })
	if installed < 0 && (strings.Contains(f.File, "/lib/python3") || strings.Contains(f.File, "/lib64/python3") || strings.HasPrefix(f.File, "<frozen ")) {
		return System
	}
	// py-spy's text leaves out the folders above a package.
	folders = folders[installed+1:]
	switch file := path.Base(f.File); {
	case file == "distributed_c10d.py":
		return Communication
	case file == "c10d_logger.py": // a decorator around the operations
		return System
	case len(folders) == 0 || !slices.Contains(pythonLibraries, folders[0]):
		return Application
	case f.Function == "synchronize" && slices.Contains(folders, "cuda"):
		return GPU
	}
	return Library
}
