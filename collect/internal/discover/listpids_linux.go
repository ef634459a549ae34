package discover

import (
	"context"
	"fmt"
	"os/exec"
	"strings"

	"hangdump/collect/internal/bounded"
)

// taskNumbers asks this node's Slurm daemons which of a job's processes are its
// tasks, and their numbers by pid. It returns none where they do not say.
func taskNumbers(ctx context.Context, job string) map[int]int {
	ctx, cancel := context.WithTimeout(ctx, bounded.Patience)
	defer cancel()
	out, _ := bounded.Call(ctx, bounded.Patience, func() ([]byte, error) {
		return exec.CommandContext(ctx, "scontrol", "listpids", job).Output()
	})
	numbers := map[int]int{}
	for line := range strings.Lines(string(out)) {
		// PID JOBID STEPID LOCALID GLOBALID, with "-" for the last two below a task
		var pid, id, step, local, global int
		if _, err := fmt.Sscan(line, &pid, &id, &step, &local, &global); err == nil && global >= 0 {
			numbers[pid] = global
		}
	}
	return numbers
}
