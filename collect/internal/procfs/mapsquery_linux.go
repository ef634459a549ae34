package procfs

import (
	"bytes"
	"errors"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"hangdump/collect/internal/unwind"
)

// A mapQuery is struct procmap_query, by which Linux 6.11 and later tell of one mapping.
type mapQuery struct {
	size, flags, address                        uint64
	start, end, rights, pageSize, offset, inode uint64
	major, minor, nameSize, buildIDSize         uint32
	name, buildID                               uint64
}

// The request PROCMAP_QUERY, its flag, and the rights in its answer.
const (
	procmapQuery   = 0xc0686611
	coveringOrNext = 0x10

	mayWrite, mayExecute, isShared = 0x2, 0x4, 0x8
)

// query asks for the mappings one by one, and for a file's path only once. Printing
// and parsing them all takes twice as long, and is the largest part of a sample.
func (r *mapsReader) query(d Dir) (*Maps, error) {
	fd, err := unix.Open(d.Path("maps"), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	r.reset()
	for last := (unwind.Mapping{}); ; {
		m, rights, err := r.mappingAfter(fd, last.End, false)
		switch {
		case err != nil, m.Inode == 0 && rights&(mayExecute|isShared) == 0:
		case m.Inode == last.Inode && m.Dev == last.Dev && m.Offset > 0 && m.Inode != 0:
			m.Path = last.Path
		default:
			m, rights, err = r.mappingAfter(fd, last.End, true)
		}
		if errors.Is(err, unix.ENOENT) {
			return r.result(), nil
		} else if err != nil {
			return nil, err
		}
		r.add(m, rights&mayWrite != 0, rights&isShared != 0)
		last = m
	}
}

// mappingAfter returns the first mapping that ends after an address. It fails with ENOENT if there is none.
func (r *mapsReader) mappingAfter(fd int, address uint64, withPath bool) (m unwind.Mapping, rights uint64, err error) {
	q := mapQuery{size: uint64(unsafe.Sizeof(mapQuery{})), flags: coveringOrNext, address: address}
	name := r.text[:unix.PathMax] // on the heap, where it stays in its place
	if withPath {
		q.name, q.nameSize = uint64(uintptr(unsafe.Pointer(&name[0]))), uint32(len(name))
	}
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), procmapQuery, uintptr(unsafe.Pointer(&q)))
	runtime.KeepAlive(name)
	if errno != 0 {
		return m, 0, errno
	}
	m = unwind.Mapping{Start: q.start, End: q.end, Offset: q.offset, Exec: q.rights&mayExecute != 0, Dev: unix.Mkdev(q.major, q.minor), Inode: q.inode}
	if withPath {
		m.Path = r.path(bytes.TrimSuffix(name[:q.nameSize], []byte{0}))
	}
	return m, q.rights, nil
}
