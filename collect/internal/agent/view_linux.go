package agent

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"hangdump/collect/internal/bounded"
	"hangdump/collect/internal/inspect/mem"
	"hangdump/collect/internal/procfs"
	"hangdump/collect/internal/unwind"
)

// A view is a process's binaries, as of one reading of its maps.
type view struct {
	*unwind.Process
	space      *procfs.Maps
	mapped     mappedMemory
	executable string
	constants  constants
}

// ReadAt reads the process's private memory, its binaries, and the shared memory that it has touched.
// A wild pointer must not lead into a device, or into other shared pages, which reading would allocate.
func (v *view) ReadAt(p []byte, address int64) (n int, err error) {
	for n < len(p) && err == nil {
		at := uint64(address) + uint64(n)
		var from io.ReaderAt = procfs.Memory(v.mapped.tid)
		region, ok := v.space.PrivateAt(at)
		if !ok {
			region, ok = v.touchedAt(at, len(p)-n)
		}
		if !ok {
			from = &v.constants
			region, ok = v.space.FileAt(at)
			if !ok {
				return n, unix.EFAULT
			}
		}
		var got int
		got, err = from.ReadAt(p[n:n+int(min(uint64(len(p)-n), region.End-at))], int64(at))
		n += got
	}
	return n, err
}

// touchedAt returns the part of some shared memory that is resident. UCX leaves unexpected messages there.
func (v *view) touchedAt(address uint64, size int) (procfs.Span, bool) {
	region, ok := v.space.SharedAt(address)
	if !ok {
		return region, false
	}
	resident := procfs.Resident(procfs.Thread(v.mapped.pid, v.mapped.tid), address, size)
	return procfs.Span{Start: address, End: min(region.End, address+uint64(resident))}, resident > 0
}

// modules opens the binaries whose paths match, the executable first.
func (v *view) modules(matches func(path string) bool) []*unwind.Module {
	return v.Program(v.executable, matches)
}

// constants reads what a process has mapped from files and cannot write, such as names and
// tables of addresses. Each read of that needs a deadline, so it can keep the last few pages.
type constants struct {
	from  mappedMemory
	mutex sync.Mutex
	pages map[int64][]byte // nil while none are kept
}

// keep keeps pages until forget is called.
func (c *constants) keep() (forget func()) {
	set := func(pages map[int64][]byte) {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		c.pages = pages
	}
	set(map[int64][]byte{})
	return func() { set(nil) }
}

func (c *constants) ReadAt(p []byte, address int64) (int, error) {
	const mostPages = 32
	start := address &^ (mem.PageSize - 1)
	c.mutex.Lock()
	pages, page := c.pages, c.pages[start]
	c.mutex.Unlock()
	if pages == nil || address+int64(len(p)) > start+mem.PageSize {
		return c.from.ReadAt(p, address)
	}
	if page == nil {
		var err error
		if page, err = c.from.read(start, mem.PageSize); err != nil {
			return 0, err
		}
		c.mutex.Lock()
		if len(pages) == mostPages {
			clear(pages)
		}
		pages[start] = page
		c.mutex.Unlock()
	}
	return copy(p, page[address-start:]), nil
}

// mappedMemory reads the parts of a process that files back. A page that is not
// in memory yet may never come; after one such, only resident pages are read.
type mappedMemory struct {
	ctx      context.Context
	pid, tid int
	stuck    *atomic.Bool // shared by the node's ranks, which map the same files
}

func (m mappedMemory) ReadAt(p []byte, address int64) (int, error) {
	data, err := m.read(address, len(p))
	return copy(p, data), err
}

func (m mappedMemory) read(address int64, size int) ([]byte, error) {
	data, err := bounded.Call(m.ctx, bounded.Patience, func() ([]byte, error) {
		data := make([]byte, size)
		if m.stuck.Load() {
			data = data[:procfs.Resident(procfs.Thread(m.pid, m.tid), uint64(address), size)]
		}
		n, err := procfs.Memory(m.tid).ReadAt(data, address)
		if err == nil && n < size {
			err = unix.EFAULT
		}
		return data[:n], err
	})
	if errors.Is(err, bounded.ErrStuck) {
		m.stuck.Store(true)
	}
	return data, err
}
