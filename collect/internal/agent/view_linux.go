package agent

import (
	"context"
	"errors"
	"io"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"hangdump/collect/internal/bounded"
	"hangdump/collect/internal/procfs"
	"hangdump/collect/internal/unwind"
)

// A view is a process's binaries, as of one reading of its maps.
type view struct {
	*unwind.Process
	space      *procfs.Maps
	mapped     mappedMemory
	executable string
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
			from = v.mapped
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

// mappedMemory reads the parts of a process that files back. A page that is not
// in memory yet may never come; after one such, only resident pages are read.
type mappedMemory struct {
	ctx      context.Context
	pid, tid int
	stuck    *atomic.Bool // shared by the node's ranks, which map the same files
}

func (m mappedMemory) ReadAt(p []byte, address int64) (int, error) {
	data, err := bounded.Call(m.ctx, bounded.Patience, func() ([]byte, error) {
		size := len(p)
		if m.stuck.Load() {
			size = procfs.Resident(procfs.Thread(m.pid, m.tid), uint64(address), size)
		}
		data := make([]byte, size)
		n, err := procfs.Memory(m.tid).ReadAt(data, address)
		if err == nil && n < len(p) {
			err = unix.EFAULT
		}
		return data[:n], err
	})
	if errors.Is(err, bounded.ErrStuck) {
		m.stuck.Store(true)
	}
	return copy(p, data), err
}
