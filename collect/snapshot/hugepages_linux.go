package snapshot

import (
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// prepare asks the kernel to back a large new array with huge pages, and to supply them
// on another core. Without it, a million ranks spend a third of their time in page faults.
func prepare[T any](rows []T) {
	const worthwhile, step = 4 << 20, 2 << 20
	size := len(rows) * int(unsafe.Sizeof(*new(T)))
	if size < worthwhile {
		return
	}
	memory, page := unsafe.Slice((*byte)(unsafe.Pointer(&rows[0])), size), os.Getpagesize()
	toBoundary := -int(uintptr(unsafe.Pointer(&rows[0]))) & (page - 1)
	_ = unix.Madvise(memory[toBoundary:], unix.MADV_HUGEPAGE) // only a hint
	go func() {
		// In steps, since the heap cannot grow during a call.
		for part := range slices.Chunk(memory[toBoundary:], step) {
			if unix.Madvise(part, unix.MADV_POPULATE_WRITE) != nil { // before Linux 5.14
				return
			}
		}
	}()
}
