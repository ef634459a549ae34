package procfs

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// ErrOtherFile says that a path does not lead to the regular file that was meant.
var ErrOtherFile = errors.New("its path now leads to another file")

// OpenRegular opens a regular file, which must have the inode unless that is 0.
func OpenRegular(path string, inode uint64) (*os.File, error) {
	var info unix.Stat_t
	if err := unix.Stat(path, &info); err != nil {
		return nil, err
	}
	if info.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil, ErrOtherFile
	}
	// Not os.Open: it offers the file to epoll, which on FUSE asks the server
	// while no signal or garbage collection can get through.
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), path)
	// An overlay shows one inode in the maps and another to stat. There the
	// unwinder's comparison of build IDs has to do.
	var system unix.Statfs_t
	if inode != 0 && info.Ino != inode && (unix.Fstatfs(fd, &system) != nil || system.Type != unix.OVERLAYFS_SUPER_MAGIC) {
		file.Close()
		return nil, ErrOtherFile
	}
	// A mount can answer open, and then hold up the first read.
	if _, err := file.ReadAt(make([]byte, 1), 0); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}
