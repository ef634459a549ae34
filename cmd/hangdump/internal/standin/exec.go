// Package standin lets this program stand in for a command without the command
// noticing. It undoes what Go's runtime does to a process's signals, and catches
// the signals that os/signal cannot.
package standin

import (
	"errors"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
)

// The statuses that a shell gives for a command that it cannot start.
const (
	NotExecutable = 126
	NotFound      = 127
)

// A Set holds signal N in bit N-1, as the kernel's sets do.
type Set uint64

func (s Set) has(signal syscall.Signal) bool { return s>>(signal-1)&1 != 0 }

// Settings are the settings of signals that last through an exec.
type Settings struct{ Ignored, Blocked Set }

// Exec replaces this process with a command, as env does, and gives it these
// settings. It returns only if it cannot, with the status to exit with.
func Exec(argv []string, settings Settings) (int, error) {
	runtime.LockOSThread() // the blocked signals are those of the calling thread
	settings.apply()
	cause := error(syscall.ENOENT)
	for _, path := range candidates(argv[0]) {
		err := syscall.Exec(path, argv, os.Environ())
		if errors.Is(err, syscall.ENOEXEC) && isText(path) { // a script without #!
			err = syscall.Exec("/bin/sh", slices.Concat([]string{"/bin/sh", path}, argv[1:]), os.Environ())
		}
		switch {
		case errors.Is(err, syscall.ENOENT), errors.Is(err, syscall.ENOTDIR):
		case errors.Is(err, syscall.EACCES), errors.Is(err, syscall.ESTALE): // a later folder may have a better one
			cause = err
		default:
			return NotExecutable, err
		}
	}
	if errors.Is(cause, syscall.ENOENT) {
		return NotFound, cause
	}
	return NotExecutable, cause
}

// candidates lists the paths that execvp tries for a name.
func candidates(name string) []string {
	if name == "" || strings.Contains(name, "/") {
		return []string{name}
	}
	search, set := os.LookupEnv("PATH")
	if !set {
		search = "/bin:/usr/bin"
	}
	var paths []string
	for folder := range strings.SplitSeq(search, ":") {
		if folder == "" {
			folder = "."
		}
		paths = append(paths, folder+"/"+name)
	}
	return paths
}

func isText(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	head := make([]byte, 80)
	n, _ := f.Read(head)
	return !slices.Contains(head[:n], 0)
}
