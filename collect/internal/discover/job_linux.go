package discover

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"

	"hangdump/collect/internal/procfs"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// membersOf returns the user's processes that belong to a job by their variables,
// their ancestors or their control group, and the strays beside them.
func membersOf(ctx context.Context, all tree, query Query) (members, strays tree) {
	own := where(all, func(p *process) bool { return p.own })
	own.readDetails(ctx)
	for _, p := range all {
		if slices.Contains(query.Parts, p.id.Job) {
			p.id.Job = query.Job
		}
	}
	adopt(own, query.Job)
	own = where(own, func(p *process) bool { return !p.ours })
	return where(own, func(p *process) bool { return p.id.Job == query.Job }),
		where(own, func(p *process) bool { return p.id.Job != query.Job && p.isStray(query.Loose) })
}

// isStray reports whether a process has a rank that no scheduler gave it. Slurm
// puts a login into any of its user's jobs, and then sets that job's id alone.
func (p *process) isStray(onlyJobless bool) bool {
	adopted := !onlyJobless && p.id.Node == "" && p.id.Step == ""
	return p.err == nil && p.id.Scheme != nil && (p.id.Job == "" || adopted)
}

func (s *Selection) byJob(ctx context.Context, all tree, query Query) {
	members, strays := membersOf(ctx, all, query)
	names := worldNames{}
	strays = where(strays, func(p *process) bool { return query.Loose || slices.Contains(query.Worlds, names.of(ctx, p)) })
	for _, p := range strays {
		p.id.Job, p.id.Step = "", ""
	}
	members = append(members, strays...)
	ranks := chooseRanks(ctx, members)
	s.addHidden(members, ranks)
	for _, r := range ranks {
		// The shell of "srun --pty" is a step with one task, and no world.
		if lone := r.isUtility() && r.id.Size <= 1; !lone && (inStep(r.process, query.Step) || slices.Contains(query.Worlds, r.world)) {
			s.addRank(r)
		}
	}
	s.addNameless(ctx, members, query)
	for _, p := range members {
		// A batch script's variables reach other nodes through ssh; its node's name is wrong there.
		if p.parent != nil && p.parent.isStepDaemon() && p.id.Node != "" {
			s.Node = p.id.Node
		}
	}
	if len(s.Processes) == 0 && (query.Step == "" || query.Step == "batch") {
		s.addPlainPrograms(members)
	}
	if len(s.Processes) == 0 && len(s.Missing) == 0 && query.Loose {
		s.addOtherGroups(all)
	}
	s.noteBystanders(members, query.Step)
}

// addNameless adds the tasks that do not tell their ranks, with Slurm's numbers for them if it has any.
func (s *Selection) addNameless(ctx context.Context, members tree, query Query) {
	nameless, _ := namelessTasks(ctx, members)
	var numbers map[int]int
	if len(nameless) > 0 && !query.Loose && len(query.Parts) == 0 { // each component counts from 0
		numbers = taskNumbers(ctx, query.Job)
	}
	for _, task := range nameless {
		if task.world = task.id.FullStep(); !inStep(task.process, query.Step) || s.addWorkers(task) {
			continue
		}
		top := task.process
		for top.parent != nil && !top.parent.isLauncher() {
			top = top.parent
		}
		number, known := numbers[top.pid]
		if known {
			s.world(task.world).Step = task.world
		} else {
			number = snapshot.NoRank
		}
		s.add(task.process, task.world, number)
	}
}

// addPlainPrograms adds what a job's script has started without a launcher.
func (s *Selection) addPlainPrograms(members tree) {
	if slices.ContainsFunc(members, (*process).isLauncher) {
		return
	}
	for _, p := range members {
		if p.err == nil && p.id.Step == "" && p.id.Scheme == nil && !p.isUtility() && !p.isHangdump() && p.role != bookkeeper {
			s.add(p, "", snapshot.NoRank)
		}
	}
}

// addOtherGroups reports a process of PBS or LSF that runs under another group, and so hides which job it is in.
func (s *Selection) addOtherGroups(all tree) {
	for _, p := range all {
		if !p.own || !p.isUnreadable() || procfs.Process(p.pid).Number("status", "Gid") == os.Getegid() {
			continue
		}
		if p.parent != nil && slices.Contains([]string{"pbs_mom", "sbatchd", "res"}, p.parent.stat.Name) {
			s.Missing = append(s.Missing, procfs.Unreadable(p.pid, p.err))
			return
		}
	}
}

// inStep reports whether a rank belongs to a step, if one is given. Open MPI's
// mpirun starts the first node's ranks in the batch script and makes a step for
// the others, so either name selects both parts.
func inStep(p *process, step string) bool {
	launcher := p.launcher()
	switch step {
	case "", p.id.Step:
		return true
	case "batch":
		return p.id.Step == "" || launcher != nil && !launcher.isStepDaemon()
	default:
		return p.id.Step == "" && launcher != nil && slices.ContainsFunc(launcher.children, func(c *process) bool { return c.stat.Name == "srun" })
	}
}

// Count takes the census of a job on this node. It reads no rank.
func Count(ctx context.Context, query Query) (Census, error) {
	all, err := readTree(ctx)
	if err != nil {
		return Census{}, fmt.Errorf("listing processes: %w", err)
	}
	members, strays := membersOf(ctx, all, query)
	census := count(ctx, members, strays)
	// Where /proc hides other users' processes, it hides the slurmstepd above a task too.
	census.Unplaced = census.Unplaced || slices.ContainsFunc(all, func(p *process) bool {
		return p.bare && p.id.Job == "" && p.parent == nil && p.stat.Parent != 0
	})
	return census, ctx.Err()
}

func count(ctx context.Context, members, strays tree) Census {
	var census Census
	_, census.Unplaced = namelessTasks(ctx, members)
	ranked := where(slices.Concat(members, strays), func(p *process) bool { return p.err == nil && p.id.Scheme != nil })
	ranked.readMaps(ctx)
	worlds, names := map[string]WorldCensus{}, worldNames{}
	for _, p := range ranked {
		if p.isGone() || isOrphan(p) {
			continue
		}
		name := names.of(ctx, p)
		w, number := worlds[name], ranges.Of(p.id.Rank)
		w.Name, w.Size, w.Started = name, max(w.Size, p.id.Size), max(w.Started, p.id.Local)
		w.Alive, w.Tasks = ranges.Union(w.Alive, number), w.Tasks || p.id.Task
		if slices.Contains(strays, p) {
			w.Strays = ranges.Union(w.Strays, number)
		}
		worlds[name] = w
	}
	census.Worlds = slices.Collect(maps.Values(worlds))
	return census
}
