package discover

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"hangdump/collect/internal/environ"
)

// A rank is the one process, of those that share a rank's variables, that is the rank itself.
type rank struct {
	*process
	world   string
	workers tree // it may be one of them, and then its number is not its own
}

// chooseRanks tells the ranks among the processes from their launchers,
// wrappers and helper children. It returns them by world and number.
func chooseRanks(ctx context.Context, processes tree) []rank {
	type key struct {
		scheme *environ.Scheme
		world  string
		rank   int
	}
	families := map[key]tree{}
	names := worldNames{}
	processes = where(processes, func(p *process) bool { return p.id.Scheme != nil })
	processes.readMaps(ctx)
	for _, p := range processes {
		if p.err == nil {
			k := key{p.id.Scheme, names.of(ctx, p), p.id.Rank}
			families[k] = append(families[k], p)
		}
	}
	var ranks []rank
	for k, family := range families {
		if p := headOf(family); p != nil {
			ranks = append(ranks, withWorkers(p, family, k.world))
		}
	}
	slices.SortFunc(ranks, func(a, b rank) int {
		return cmp.Or(cmp.Compare(a.world, b.world), cmp.Compare(a.id.Rank, b.id.Rank), cmp.Compare(a.pid, b.pid))
	})
	return ranks
}

// worldNames remembers what each launcher has said of its world.
type worldNames map[*process]string

// of returns a name for the process's world that is the same on every node.
func (controls worldNames) of(ctx context.Context, p *process) string {
	if p.id.World != "" {
		return strings.TrimPrefix(p.id.World, "slurm.pmix.") // which leaves its step, as a task without variables has it
	}
	launcher := p.launcher()
	if launcher == nil {
		return p.id.FullStep()
	}
	control, ok := controls[launcher]
	if !ok {
		control = hydraControl(launcher.arguments(ctx))
		controls[launcher] = control
	}
	return p.id.Apart(cmp.Or(control, p.id.FullStep(), launcher.stat.Name+"-"+strconv.Itoa(launcher.pid)))
}

// hydraControl names a world by the address of its mpiexec, which only the
// proxy's arguments hold: MPICH gives its ranks no name for it.
func hydraControl(arguments []string) string {
	value := func(option string) string {
		if i := slices.Index(arguments, option); i >= 0 && i+1 < len(arguments) {
			return arguments[i+1]
		}
		return ""
	}
	control, group := value("--control-port"), value("--pgid")
	if control == "" || group == "" || group == "0" {
		return control
	}
	return control + "-" + group // made by MPI_Comm_spawn
}

// headOf returns the rank among the processes that have its variables, or nil
// if they only start other ranks, or are what is left of one that has ended.
func headOf(family tree) *process {
	candidates := where(family, func(p *process) bool {
		return !p.isLauncher() && !p.isHangdump() && !isOrphan(p) && p.role != bookkeeper
	})
	if len(candidates) == 0 {
		return nil
	}
	head := likeliest(candidates)
	if (!head.mpi || head.isUtility()) && slices.ContainsFunc(family, startsOthers) {
		return nil
	}
	return head
}

func likeliest(candidates tree) *process {
	return slices.MaxFunc(candidates, func(a, b *process) int { return slices.Compare(likeness(a), likeness(b)) })
}

// likeness lists what speaks for a process being the rank, the weightiest
// first. All but the first also serve where MPI is linked statically.
func likeness(p *process) []int {
	var score []int
	for _, holds := range []bool{
		p.mpi && !p.isUtility(), // a preloaded profiler brings MPI into shells too
		!p.isUtility(),
		len(p.space.Shared) > 0,
		p.stat.Threads > 1,
		!p.stat.Forked,
		p.stat.Threads == 1 && !p.mpi && p.stat.CPU > cpuOfParent(p),
	} {
		if score = append(score, 0); holds {
			score[len(score)-1] = 1
		}
	}
	if p.isUtility() {
		score = make([]int, len(score)) // of shells and their children, the outermost
	}
	return append(score, -len(slices.Collect(p.ancestors())))
}

// cpuOfParent returns what a wrapper has used, or more than any child can have.
func cpuOfParent(p *process) uint32 {
	if p.parent == nil || !p.parent.id.SameRank(p.id) {
		return ^uint32(0)
	}
	return p.parent.stat.CPU
}

func startsOthers(p *process) bool {
	return p.isLauncher() || p.isHangdump() ||
		p.hasDescendant(func(d *process) bool { return d.space != nil && d.id.Scheme != nil && !d.id.SameRank(p.id) })
}

// isOrphan reports whether a process is a helper whose rank or wrapper has ended.
func isOrphan(p *process) bool {
	if p.mpi && !p.stat.Forked || p.stat.Threads > 1 {
		return false
	}
	top := p
	for top.parent != nil && top.parent.id.SameRank(p.id) {
		top = top.parent
	}
	adopted := top.parent != nil && !top.parent.isLauncher() && (top.parent.pid == 1 || top.parent.stat.Name == "systemd")
	return adopted || top.stat.Forked
}
