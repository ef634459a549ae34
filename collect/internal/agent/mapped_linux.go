package agent

import (
	"context"
	"errors"
	"sync/atomic"

	"hangdump/collect/internal/bounded"
	"hangdump/collect/internal/procfs"

	"golang.org/x/sys/unix"
)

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
