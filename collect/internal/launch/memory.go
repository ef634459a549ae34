package launch

import (
	"os"
	"regexp"
	"strings"

	"hangdump/collect/internal/wire"
)

// An agent lives within the job's memory limit, and asks to be the first that
// the kernel kills. Whoever started it tells that from any other SIGKILL by the
// count of such kills in their control group, of version 2 or 1.

const outOfMemory = "the kernel killed hangdump's agent, since the job's memory limit (or the node's memory) left no room for it; " +
	"ask for 200 MB more a node next time, or have root run collect --pid on the node now"

// runCounting is the part of script that runs the agent, and leaves its status in $e.
// Only builtins run before the agent, since memory may be short.
const runCounting = `kills() { k=; while IFS=: read -r n1 c p; do ` +
	/**/ `case $c in "") f=$p/memory.events;; *memory*) f=/memory$p/memory.oom_control;; *) continue;; esac; ` +
	/**/ `while read -r w v; do [ "$w" = oom_kill ] && k=$k,$v; done <"/sys/fs/cgroup$f"; ` +
	`done </proc/self/cgroup; }; kills 2>/dev/null; k0=$k; ` +
	`"$x" "$@"; e=$?; kills 2>/dev/null; [ $e != 137 ] || [ "$k" = "$k0" ] || e=` + wire.OutOfMemory + `; `

// memoryKills does the same for an agent on this machine. Its result changes with each kill.
func memoryKills() (counts string) {
	groups, _ := os.ReadFile("/proc/self/cgroup")
	for _, group := range regexp.MustCompile(`(?m)^\d+:(|.*memory.*?):(/.*)`).FindAllStringSubmatch(string(groups), -1) {
		file := group[2] + "/memory.events"
		if group[1] != "" {
			file = "/memory" + group[2] + "/memory.oom_control"
		}
		events, _ := os.ReadFile("/sys/fs/cgroup" + file)
		for line := range strings.Lines(string(events)) {
			if strings.HasPrefix(line, "oom_kill ") {
				counts += line
			}
		}
	}
	return counts
}

// slurmSaysOutOfMemory reports whether srun has said that the limit ended the whole of its step.
func slurmSaysOutOfMemory(stderr string) bool {
	return containsAny(stderr, "oom_kill event", "oom-kill event", ": Out Of Memory")
}
