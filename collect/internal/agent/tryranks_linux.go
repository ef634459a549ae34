package agent

import (
	"context"
	"errors"
	"io/fs"

	"hangdump/collect/internal/discover"
	"hangdump/collect/internal/procfs"
	"hangdump/collect/snapshot"
)

// TryRanks says whether the processes that a request selects may be read. It
// returns nothing if there are none.
func TryRanks(ctx context.Context, request Request) []Check {
	found, err := discover.Find(ctx, request.Query())
	if err != nil {
		return nil
	}
	refusals := found.Missing
	for _, p := range found.Processes {
		// The kernel checks a read of memory as it does an attach, and then finds nothing at address 0.
		if _, err := procfs.Memory(p.PID).ReadAt(make([]byte, 1), 0); errors.Is(err, fs.ErrPermission) {
			refusals = append(refusals, procfs.Unreadable(p.PID, err))
		}
	}
	for _, refusal := range refusals {
		if refusal.Kind == snapshot.ProcessRefused || len(found.Processes) == 0 && len(request.PIDs) > 0 {
			return []Check{{Name: RanksCheck, Fatal: true, Detail: refusal.Reason}}
		}
	}
	if len(found.Processes) == 0 {
		return nil
	}
	return []Check{{Name: RanksCheck, OK: true, Detail: "all may be read"}}
}
