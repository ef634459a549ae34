package probe

import (
	"cmp"
	"context"
	"slices"
	"time"

	"hangdump/collect/internal/bounded"
	"hangdump/collect/internal/procfs"
	"hangdump/collect/snapshot"
)

// tcpWatch sees whether the ranks' TCP connections carry anything.
type tcpWatch struct {
	began  time.Time
	before map[uint64]procfs.Socket
	err    error
}

func watchTCP(ctx context.Context) *tcpWatch {
	w := &tcpWatch{began: time.Now()}
	w.before, w.err = bounded.Call(ctx, bounded.Patience, procfs.TCPSockets)
	return w
}

// traffic is what one process's sockets did.
type traffic struct {
	measures   []snapshot.Measure // none if it has no connection
	unanswered []snapshot.Connection
}

func (w *tcpWatch) finish(ctx context.Context, pids []int) []bounded.Result[traffic] {
	after, err := bounded.Call(ctx, bounded.Patience, procfs.TCPSockets)
	window := time.Since(w.began)
	network := procfs.Dir("/proc/self").Link("ns/net")
	return bounded.Each(ctx, bounded.Patience, pids, func(pid int) (found traffic, _ error) {
		m := snapshot.Measure{Test: snapshot.TCPBytes, Window: window, Outcome: snapshot.Refused}
		if w.err != nil || err != nil || procfs.Process(pid).Link("ns/net") != network {
			return traffic{measures: []snapshot.Measure{m}}, nil //nolint:nilerr // The measure says that it was refused.
		}
		inodes, err := procfs.SocketsOf(procfs.Process(pid))
		for inode := range inodes {
			now, ok := after[inode]
			if !ok {
				continue
			}
			then := w.before[inode]
			m.Outcome = snapshot.Checked
			m.Count += max(now.Bytes, then.Bytes) - then.Bytes
			if now.Unanswered && then.Unanswered && now.Bytes == then.Bytes {
				found.unanswered = append(found.unanswered, snapshot.Connection{Local: now.Local.String(), Remote: now.Remote.String(), State: now.State})
			}
		}
		if m.Outcome == snapshot.Checked {
			found.measures = []snapshot.Measure{m}
		}
		slices.SortFunc(found.unanswered, func(a, b snapshot.Connection) int {
			return cmp.Or(cmp.Compare(a.Remote, b.Remote), cmp.Compare(a.Local, b.Local))
		})
		return found, err
	})
}
