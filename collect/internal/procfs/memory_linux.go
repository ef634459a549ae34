package procfs

import (
	"encoding/binary"
	"iter"
	"os"

	"golang.org/x/sys/unix"
)

// PageSize is the size of a page of memory.
var PageSize = uint64(os.Getpagesize())

// Memory reads the memory of the process to which a thread id belongs. Unlike
// /proc/PID/mem, the call lets go of the process's memory lock while it waits
// for a page, so a stuck read does not hold the rank up.
type Memory int

// ReadAt reads at an address.
func (m Memory) ReadAt(p []byte, address int64) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	local := []unix.Iovec{{Base: &p[0], Len: uint64(len(p))}}
	n, err := unix.ProcessVMReadv(int(m), local, []unix.RemoteIovec{{Base: uintptr(address), Len: len(p)}}, 0)
	if err == nil && n < len(p) {
		err = unix.EFAULT
	}
	return max(n, 0), err
}

// A Pagemap is /proc/PID/pagemap.
type Pagemap int

// OpenPagemap opens the page table of a process.
func OpenPagemap(d Dir) (Pagemap, error) {
	fd, err := unix.Open(d.Path("pagemap"), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	return Pagemap(fd), err
}

// Close closes the file.
func (p Pagemap) Close() { unix.Close(int(p)) }

// Present yields the addresses of the pages that are in memory. Reading any
// other page of shared memory would allocate it.
func (p Pagemap) Present(s Span) iter.Seq[uint64] {
	const entrySize = 8
	return func(yield func(uint64) bool) {
		var entries [2048 * entrySize]byte
		for page, end := s.Start/PageSize, s.End/PageSize; page < end; {
			n, _ := unix.Pread(int(p), entries[:min(uint64(len(entries)), (end-page)*entrySize)], int64(page*entrySize))
			if n < entrySize {
				return
			}
			for i := 0; i+entrySize <= n; i, page = i+entrySize, page+1 {
				if binary.NativeEndian.Uint64(entries[i:])>>63 != 0 && !yield(page*PageSize) {
					return
				}
			}
		}
	}
}

// Resident returns how many of the bytes at an address can be read without a page fault.
func Resident(d Dir, address uint64, size int) int {
	pagemap, err := OpenPagemap(d)
	if err != nil {
		return 0
	}
	defer pagemap.Close()
	end := address &^ (PageSize - 1)
	for page := range pagemap.Present(Span{Start: end, End: address + uint64(size) + PageSize - 1}) {
		if page != end {
			break
		}
		end += PageSize
	}
	return min(size, int(max(end, address)-address))
}
