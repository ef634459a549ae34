package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"hangdump/collect/internal/bounded"
	"hangdump/collect/internal/procfs"
	"hangdump/collect/internal/unwind"
	"hangdump/collect/internal/userns"
)

// files opens the binaries that ranks have mapped. It is safe for concurrent use.
type files struct {
	mu    sync.Mutex
	dead  map[uint64]bool // devices that did not answer
	notes map[string]bool
}

func newFiles() *files { return &files{dead: map[uint64]bool{}, notes: map[string]bool{}} }

// open returns the very file that is mapped, or fails. It waits for a dead
// mount only once.
func (f *files) open(ctx context.Context, d procfs.Dir, m unwind.Mapping) (*os.File, error) {
	f.mu.Lock()
	dead := f.dead[m.Dev]
	f.mu.Unlock()
	if dead {
		return nil, bounded.ErrStuck
	}
	file, err := bounded.Call(ctx, bounded.Patience, func() (*os.File, error) { return openMapped(d, m) })
	var shutOut error
	if pid := d.Number("status", "Tgid"); errors.Is(err, fs.ErrPermission) && userns.Differs(pid) {
		file, shutOut = bounded.Call(ctx, bounded.Patience, func() (*os.File, error) { return openInContainer(ctx, pid, d, m) })
		err = shutOut
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	const consequence = "; its frames have only exported names, and no lines"
	switch {
	case errors.Is(err, bounded.ErrStuck):
		f.dead[m.Dev] = true
		f.notes[fmt.Sprintf("%s lies on a mount that does not answer"+consequence, m.Path)] = true
	case shutOut != nil:
		cause := strings.ReplaceAll(shutOut.Error(), string(d), "") // the same for every rank
		f.notes[fmt.Sprintf("%s lies in a container that only its own processes may read, and entering that failed (%s)"+consequence, m.Path, cause)] = true
	case errors.Is(err, procfs.ErrOtherFile), errors.Is(err, unix.ESTALE):
		f.notes[fmt.Sprintf("%s was deleted or rebuilt after the job began"+consequence, procfs.Undeleted(m.Path))] = true
	}
	return file, err
}

func (f *files) warnings() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Sorted(maps.Keys(f.notes))
}

func openMapped(d procfs.Dir, m unwind.Mapping) (*os.File, error) {
	if m.Inode == 0 || procfs.IsSharedMemory(m.Path) && m.Path != procfs.Undeleted(m.Path) {
		return nil, fs.ErrInvalid // code made at run time
	}
	// The link leads to the executable even when that has been deleted.
	if d.Link("exe") == m.Path {
		return procfs.OpenRegular(d.Path("exe"), 0)
	}
	if m.Path != procfs.Undeleted(m.Path) {
		return nil, procfs.ErrOtherFile
	}
	// The path is from the root of the process's mount namespace, but not of its chroot.
	file, err := procfs.OpenRegular(d.Path("root")+m.Path, m.Inode)
	if err != nil {
		if outside, err := procfs.OpenRegular(m.Path, m.Inode); err == nil {
			return outside, nil
		}
	}
	return file, err
}

// openInContainer opens what a rootless container's FUSE mount shows only to those inside.
// The unwinder's comparison of build IDs has to tell whether it is the very file.
func openInContainer(ctx context.Context, pid int, d procfs.Dir, m unwind.Mapping) (*os.File, error) {
	ctx, cancel := context.WithTimeout(ctx, bounded.Patience)
	defer cancel()
	if d.Link("exe") == m.Path {
		return userns.Open(ctx, pid, d.Path("exe"))
	}
	return userns.Open(ctx, pid, d.Path("root")+m.Path)
}
