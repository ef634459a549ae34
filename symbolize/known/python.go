package known

import (
	"path"
	"slices"
	"strings"

	"hangdump/collect/snapshot"
)

// PythonModule is the module of the frames of Python code that are read from memory.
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
	case IsTorchOperation(f):
		return Communication
	case file == "distributed_c10d.py":
		return Library
	case file == "c10d_logger.py": // a decorator around the operations
		return System
	case len(folders) == 0 || !slices.Contains(pythonLibraries, folders[0]):
		return Application
	case f.Function == "synchronize" && slices.Contains(folders, "cuda"):
		return GPU
	}
	return Library
}

// A PythonWait is what a thread that sleeps on one of Python's locks is there for.
type PythonWait string

// ForThread is the wait in a join, and that at the interpreter's end.
const ForThread PythonWait = "another thread to end"

var pythonWaits = map[string]PythonWait{
	"queue.py get": "a queue", "queue.py put": "room in a queue", "queue.py join": "a queue to be emptied",
	"threading.py wait": "an event or a condition", "threading.py join": ForThread, "threading.py _shutdown": ForThread,
	"_base.py result": "a future", "_base.py wait": "a future",
}

// PythonWaitIn goes by the outermost of the standard library's frames above such a lock.
func PythonWaitIn(frames []*snapshot.Frame) PythonWait {
	for _, f := range slices.Backward(frames) {
		if wait, ok := pythonWaits[path.Base(f.File)+" "+f.Function]; ok {
			return wait
		}
	}
	return "a lock"
}
