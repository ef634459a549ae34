package probe

import (
	"context"
	"math/bits"
	"strings"

	"golang.org/x/sys/unix"

	"hangdump/collect/internal/bounded"
	"hangdump/collect/internal/procfs"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// findWakers looks for what could set a rank going again without any other rank:
// its timers and its child processes. It returns measures for the ranks that have any.
func findWakers(ctx context.Context, pids []int) map[int][]snapshot.Measure {
	children, listErr := bounded.Call(ctx, bounded.Patience, childrenByParent)
	measures := map[int][]snapshot.Measure{}
	find := func(pid int) (found []snapshot.Measure, _ error) {
		if timers := countTimers(procfs.Process(pid)); timers > 0 {
			found = append(found, snapshot.Measure{Test: snapshot.Timers, Outcome: snapshot.Checked, Count: timers})
		}
		if len(children[pid]) > 0 {
			found = append(found, snapshot.Measure{Test: snapshot.Children, Outcome: snapshot.Checked, Count: countActive(children, pid)})
		}
		return found, listErr
	}
	for i, r := range bounded.Each(ctx, bounded.Patience, pids, find) {
		measures[pids[i]] = r.Value
		if r.Err != nil {
			measures[pids[i]] = []snapshot.Measure{{Test: snapshot.Timers, Outcome: snapshot.Refused}}
		}
	}
	return measures
}

func signalSet(signals ...unix.Signal) (set uint64) {
	for _, s := range signals {
		set |= 1 << (s - 1)
	}
	return set
}

// countTimers counts a process's POSIX timers, and its handlers for the signals of
// alarm, setitimer and asynchronous I/O. The kernel does not show whether those are armed.
func countTimers(process procfs.Dir) uint64 {
	suspect := signalSet(unix.SIGALRM, unix.SIGVTALRM, unix.SIGPROF, unix.SIGIO)
	list, err := process.Read("timers")
	if err != nil { // some kernels lack the file, so any signal that a timer usually sends must count
		const realTime = ^uint64(1<<33 - 1) // but for the two that the C library keeps
		suspect |= realTime | signalSet(unix.SIGUSR1, unix.SIGUSR2)
	}
	posix := strings.Count(string(list), "notify: signal") + strings.Count(string(list), "notify: thread")
	return uint64(posix + bits.OnesCount64(process.Mask("SigCgt")&suspect))
}

// childrenByParent leaves out the workers of DataLoaders, which wake by their clocks and can release
// only a rank that waits for them. That one's worker is sampled.
func childrenByParent() (map[int][]int, error) {
	pids, err := procfs.Dir("/proc").Numbers("")
	children := map[int][]int{}
	for _, pid := range pids {
		if stat, err := procfs.Process(pid).Stat(); err == nil && stat.State != snapshot.Zombie && !known.IsWorkerName(stat.Name) {
			children[stat.Parent] = append(children[stat.Parent], pid)
		}
	}
	return children, err
}

// countActive counts a process's descendants that run, or will wake by a clock.
func countActive(children map[int][]int, parent int) (active uint64) {
	for _, pid := range children[parent] {
		active += countActive(children, pid)
		tids, _ := procfs.Process(pid).Numbers("task")
		for _, tid := range tids {
			if call, _ := procfs.Thread(pid, tid).Syscall(); !isLasting(call, procfs.Memory(tid)) {
				active++
				break
			}
		}
	}
	return active
}
