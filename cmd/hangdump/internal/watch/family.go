package watch

import (
	"fmt"

	"hangdump/collect"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// family returns a process and its descendants.
func family(pid int) []collect.LocalProcess { return collect.Family(collect.Local(pid)) }

func isStopped(pid int) bool {
	state := collect.Local(pid).State
	return state == snapshot.Stopped || state == snapshot.Traced
}

// worker returns the name of a process that has worked since the earlier list
// was made, and is neither a rank nor a launcher. Its ended children count too.
func worker(earlier, now []collect.LocalProcess, ranks map[int]bool) string {
	const idleTicks = 5 // what a shell or a tee may use without any work
	before := map[int]uint32{}
	for _, p := range earlier {
		before[p.PID] = p.CPU
	}
	for _, p := range now {
		if !ranks[p.PID] && !known.IsLauncher(p.Name) && (p.CPU > before[p.PID]+idleTicks || p.State == snapshot.Uninterruptible) {
			return fmt.Sprintf("%s (pid %d)", p.Name, p.PID)
		}
	}
	return ""
}
