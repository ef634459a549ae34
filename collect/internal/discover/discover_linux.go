package discover

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"hangdump/collect/internal/procfs"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// A Process is one that a query has selected.
type Process struct {
	PID    int
	Start  uint64 // in ticks since boot, which tells it from a later process with its pid
	World  string
	Rank   int // or snapshot.NoRank
	Size   int // of its world, or 0
	Tuning []snapshot.Fact
	Maps   *procfs.Maps // nil if they were not read
}

// A Selection is what a query comes to on this node.
type Selection struct {
	Processes []Process
	Worlds    []snapshot.World
	Missing   []snapshot.Missing // without their host
	Node      string             // Slurm's name for it, if the job knows one

	beside bystanders // for a job only
}

// Find returns the processes that a query selects.
func Find(ctx context.Context, query Query) (*Selection, error) {
	all, err := readTree(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing processes: %w", err)
	}
	s := new(Selection)
	switch {
	case len(query.PIDs) > 0:
		s.byPID(ctx, all, query.PIDs)
	case query.Job != "":
		s.byJob(ctx, all, query)
	case query.Name != "":
		s.byName(ctx, all, query.Name)
	default:
		return nil, errors.New("the query names no job, pid or executable")
	}
	return s, ctx.Err()
}

func (s *Selection) add(p *process, world string, number int) {
	if slices.ContainsFunc(s.Processes, func(added Process) bool { return added.PID == p.pid }) {
		return
	}
	found := Process{PID: p.pid, Start: p.stat.Start, World: world, Rank: number, Tuning: p.tuning, Maps: p.space}
	if number != snapshot.NoRank {
		found.Size = p.id.Size
	}
	s.Processes = append(s.Processes, found)
}

// addRank adds a rank, unless it is a wrapper around a process that cannot be read.
func (s *Selection) addRank(r rank) {
	if s.addWorkers(r) {
		return
	}
	w := s.world(r.world)
	w.Size, w.Spawned = max(w.Size, r.id.Size), r.id.Spawned
	if w.Step == "" && r.id.Step != "" {
		w.Step = r.id.FullStep()
	}
	hidden := slices.IndexFunc(r.children, (*process).isUnreadable)
	if hidden < 0 || !r.isUtility() {
		s.add(r.process, r.world, r.id.Rank)
		return
	}
	missing := procfs.Unreadable(r.children[hidden].pid, r.children[hidden].err)
	missing.World, missing.Ranks = r.world, ranges.Of(r.id.Rank)
	s.Missing = append(s.Missing, missing)
}

// addWorkers adds a rank's workers, and reports whether it is only one of them.
func (s *Selection) addWorkers(r rank) bool {
	for _, worker := range r.workers {
		world := r.world
		if worker.mpi { // It is no member of that MPI world, and must not pass for one that holds it up.
			world += " workers"
		}
		s.add(worker, world, snapshot.NoRank)
	}
	return slices.Contains(r.workers, r.process)
}

func (s *Selection) world(name string) *snapshot.World {
	i := slices.IndexFunc(s.Worlds, func(w snapshot.World) bool { return w.Name == name })
	if i < 0 {
		i, s.Worlds = len(s.Worlds), append(s.Worlds, snapshot.World{Name: name})
	}
	return &s.Worlds[i]
}

// addHidden reports the processes that cannot be read and may be ranks: those
// that are neither above a rank nor below one. It returns whether there are any.
func (s *Selection) addHidden(processes tree, ranks []rank) (found bool) {
	for _, p := range where(processes, (*process).isUnreadable) {
		if !p.isLauncher() && !slices.ContainsFunc(ranks, func(r rank) bool { return r.isBelow(p) || p.isBelow(r.process) }) {
			s.Missing, found = append(s.Missing, procfs.Unreadable(p.pid, p.err)), true
		}
	}
	return found
}

func (s *Selection) byName(ctx context.Context, all tree, name string) {
	own := where(all, func(p *process) bool { return p.own })
	own.readDetails(ctx)
	const longestShortName = 15
	named := where(own, func(p *process) bool {
		matches := slices.Contains(p.names(), name) || p.executable == name || p.runsScript(ctx, name) ||
			p.isUnreadable() && p.stat.Name == name[:min(len(name), longestShortName)]
		return matches && p.pid != os.Getpid() && !p.isGone()
	})
	ranks := slices.DeleteFunc(chooseRanks(ctx, own), func(r rank) bool { return named.find(r.pid) == nil })
	s.addHidden(named, ranks)
	for _, r := range ranks {
		s.addRank(r)
	}
	for _, p := range named {
		if p.err == nil && !slices.ContainsFunc(ranks, func(r rank) bool { return r.id.SameRank(p.id) && p.isBelow(r.process) }) {
			for _, member := range append(tree{p}, spawnedBelow(p, own)...) {
				s.add(member, "", snapshot.NoRank)
			}
		}
	}
}

func (s *Selection) byPID(ctx context.Context, all tree, pids []int) {
	var given tree
	for _, pid := range pids {
		if p := all.find(pid); p != nil {
			given = append(given, p)
		} else {
			s.Missing = append(s.Missing, procfs.Absent(pid))
		}
	}
	// Ancestors tell a rank from its helper child.
	related := where(all, func(p *process) bool {
		return slices.ContainsFunc(given, func(g *process) bool { return p.isBelow(g) || g.isBelow(p) })
	})
	related.readDetails(ctx)
	ranks := chooseRanks(ctx, related)

	var launched []rank
	for _, top := range given {
		below := where(ranks, func(r rank) bool { return r.isBelow(top) })
		for _, r := range below {
			s.addRank(r)
		}
		launches := top.isLauncher() || len(below) > 0 && top.id.Scheme != below[0].id.Scheme
		offspring := where(related, func(p *process) bool { return p.isBelow(top) })
		hidden := launches && s.addHidden(offspring, below)
		nameless, _ := namelessTasks(ctx, offspring)
		for _, task := range nameless {
			s.addWorkers(task)
			s.add(task.process, "", snapshot.NoRank)
		}
		switch {
		case len(below) > 0:
			if launches && !hidden {
				launched = append(launched, below...)
				s.markSearched(top, below, count(ctx, offspring, nil))
			}
		case len(nameless) > 0:
		case top.err != nil:
			s.Missing = append(s.Missing, procfs.Unreadable(top.pid, top.err))
		case top.pid == os.Getpid():
			s.Missing = append(s.Missing, snapshot.Missing{Kind: snapshot.ProcessRefused, Reason: fmt.Sprintf("process %d is hangdump itself", top.pid)})
		case !launches:
			for _, p := range append(tree{top}, spawnedBelow(top, offspring)...) {
				s.add(p, "", snapshot.NoRank)
			}
		case !hidden:
			s.Missing = append(s.Missing, snapshot.Missing{Kind: snapshot.ProcessGone, Reason: fmt.Sprintf(
				"process %d (%s) is a launcher with no ranks below it on this host; name the job with --job, or the hosts with --name and --hosts", top.pid, top.stat.Name)})
		}
	}
	s.addUnfound(launched)
}

// markSearched marks the worlds that lie wholly on this host, below a launcher.
func (s *Selection) markSearched(top *process, ranks []rank, census Census) {
	for i, w := range s.Worlds {
		own := where(ranks, func(r rank) bool { return r.world == w.Name })
		counted := slices.IndexFunc(census.Worlds, func(c WorldCensus) bool { return c.Name == w.Name })
		if len(own) == 0 || counted < 0 || w.Size == 0 {
			continue
		}
		c, launcher := census.Worlds[counted], own[0].launcher()
		allHere := c.Started == w.Size && launcher != nil && launcher.isBelow(top)
		if len(own) == w.Size || allHere && !census.Unplaced && c.Alive.Minus(s.ranksOf(w.Name)).IsZero() {
			s.Worlds[i].Searched = true
		}
	}
}

// addUnfound reports the ranks that a launcher's worlds lack, unless they are known to have left.
func (s *Selection) addUnfound(launched []rank) {
	for _, w := range s.Worlds {
		unfound := ranges.Between(0, w.Size-1).Minus(s.ranksOf(w.Name))
		if !w.Searched && !unfound.IsZero() && slices.ContainsFunc(launched, func(r rank) bool { return r.world == w.Name }) {
			s.Missing = append(s.Missing, snapshot.Missing{
				Kind: snapshot.ProcessGone, World: w.Name, Ranks: unfound,
				Reason: "not found below this launcher: for ranks on other hosts, use --job, or --name with --hosts",
			})
		}
	}
}

// ranksOf returns a world's ranks that are selected, or known to be unreadable.
func (s *Selection) ranksOf(world string) ranges.Set {
	var numbers []int
	for _, p := range s.Processes {
		if p.World == world && p.Rank != snapshot.NoRank {
			numbers = append(numbers, p.Rank)
		}
	}
	ranks := ranges.Of(numbers...)
	for _, m := range s.Missing {
		if m.World == world {
			ranks = ranges.Union(ranks, m.Ranks)
		}
	}
	return ranks
}
