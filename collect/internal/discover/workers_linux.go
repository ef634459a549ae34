package discover

import (
	"context"
	"slices"
	"strings"
)

// A worker is one of several like processes below one task, which do not tell their ranks.

// withWorkers makes a rank of the processes that share one identity, of which head is the likeliest.
// Workers cannot be told from a rank's data loaders, so the program that started them keeps the rank.
func withWorkers(head *process, family tree, world string) rank {
	r := rank{head, world, workersOf(head, family)}
	if slices.Contains(r.workers, head) {
		for a := range head.ancestors() {
			if slices.Contains(family, a) && !a.isUtility() && !a.isLauncher() && !a.isHangdump() && a.role == 0 {
				r.process = a
				break
			}
		}
	}
	return r
}

// workersOf returns the workers that are like head.
func workersOf(head *process, family tree) tree {
	if head.id.IsWorker() || head.isUtility() { // what a worker starts are its helpers, such as data loaders
		return nil
	}
	alike := where(family, func(p *process) bool {
		return p.executable == head.executable && p.mpi == head.mpi && p.role != bookkeeper && (!p.stat.Forked || p.role == spawned)
	})
	return where(alike, func(p *process) bool {
		return slices.ContainsFunc(alike, func(other *process) bool { return other != p && other.parent == p.parent })
	})
}

// A role is what Python's multiprocessing has started a process for.
type role int

const (
	spawned    role = iota + 1 // a worker
	bookkeeper                 // its resource tracker or fork server
)

func roleOf(commandLine string, forked bool) role {
	switch {
	case strings.Contains(commandLine, "multiprocessing.spawn import"):
		if forked { // a worker's own helper
			return 0
		}
		return spawned
	case strings.Contains(commandLine, "multiprocessing.forkserver import") && forked:
		return spawned
	case strings.Contains(commandLine, "multiprocessing.forkserver import"), strings.Contains(commandLine, ".resource_tracker import"):
		return bookkeeper
	}
	return 0
}

// spawnedBelow returns multiprocessing's workers below a process that no launcher has started.
func spawnedBelow(top *process, processes tree) tree {
	return where(processes, func(p *process) bool { return p != top && p.err == nil && p.role == spawned && p.isBelow(top) })
}

// namelessTasks finds what a launcher has started, and does not tell its rank. It returns those
// that are worth reading, without their worlds, and whether there are any such tasks at all.
func namelessTasks(ctx context.Context, processes tree) (tasks []rank, found bool) {
	tellsOrLaunches := func(p *process) bool { return p.id.Scheme != nil || p.isLauncher() || p.isHangdump() }
	for _, top := range processes {
		if top.err != nil || !top.mayBeTask() || tellsOrLaunches(top) || top.hasDescendant(tellsOrLaunches) {
			continue
		}
		family := where(processes, func(p *process) bool { return p.err == nil && p.isBelow(top) })
		family.readMaps(ctx)
		family = where(family, func(p *process) bool { return p.err == nil })
		if len(family) == 0 {
			continue
		}
		head := likeliest(family)
		found = found || head.stat.Name != "ssh"
		// Launchers other than Slurm have helpers too, but leave those their variables.
		if !head.isUtility() && (head.mpi || head.bare || top.parent != nil && top.parent.isStepDaemon()) {
			tasks = append(tasks, withWorkers(head, family, ""))
		}
	}
	return tasks, found
}

// mayBeTask reports whether a process stands where a launcher puts its ranks.
func (p *process) mayBeTask() bool {
	switch parent := p.parent; {
	case parent == nil, parent.id.Job != p.id.Job && !parent.isLauncher(), parent.isStepDaemon():
		return p.id.Step != "" // in the first two cases, by its control group
	case strings.HasPrefix(parent.stat.Name, "flux"): // its brokers run scripts
		return parent.stat.Name == "flux-shell"
	default:
		return parent.isLauncher()
	}
}
