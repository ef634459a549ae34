package discover

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"hangdump/collect/internal/procfs"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// A Query selects processes: by PIDs if there are any, else by Job, else by Name.
type Query struct {
	PIDs  []int  // a launcher stands for the ranks below it
	Job   string // the scheduler's id, as the ranks have it in their environment
	Step  string // limits Job to one step
	Loose bool   // adds to Job the ranks that belong to no job at all
	Name  string // of the executable or script
}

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
	w := s.world(r.world)
	w.Size = max(w.Size, r.id.Size)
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

func (s *Selection) byJob(ctx context.Context, all tree, query Query) {
	job, step := query.Job, query.Step
	own := where(all, func(p *process) bool { return p.own })
	own.readDetails(ctx, job)
	var strays tree
	if query.Loose {
		strays = where(own, func(p *process) bool { return p.id.Job == "" && p.id.Scheme != nil })
		strays.readDetails(ctx, "")
	}
	members := where(own, func(p *process) bool {
		return p.id.Job == job || strays.find(p.pid) != nil || p.isUnreadable() && startedBy(ctx, p, job)
	})
	ranks := chooseRanks(ctx, members)
	s.addHidden(members, ranks)
	for _, r := range ranks {
		// The shell of "srun --pty" is a step with one task, and no world.
		if lone := r.isUtility() && r.id.Size <= 1; !lone && inStep(r, step) {
			s.addRank(r)
		}
	}
	for _, p := range members {
		// A batch script's variables reach other nodes through ssh; its node's name is wrong there.
		if p.parent != nil && p.parent.stat.Name == "slurmstepd" && p.id.Node != "" {
			s.Node = p.id.Node
		}
	}

	// A job may also be a plain program that its script has started.
	if len(s.Processes) > 0 || slices.ContainsFunc(members, (*process).isLauncher) || step != "" && step != "batch" {
		return
	}
	for _, p := range members {
		if p.err == nil && p.id.Step == "" && p.id.Scheme == nil && !p.isUtility() && !p.isHangdump() {
			s.add(p, "", snapshot.NoRank)
		}
	}
}

// startedBy judges a process whose environment cannot be read by its ancestors.
func startedBy(ctx context.Context, p *process, job string) bool {
	for a := range p.ancestors() {
		if a.id.Job != "" {
			return a.id.Job == job && !a.isHangdump()
		}
		if a.stat.Name == "slurmstepd" { // its title is "slurmstepd: [JOB.STEP]"
			title := a.arguments(ctx)[0]
			return strings.Contains(title, "["+job+".") && !strings.Contains(title, ".extern")
		}
	}
	return false
}

// inStep reports whether a rank belongs to a step, if one is given. Open MPI's
// mpirun starts the first node's ranks in the batch script and makes a step for
// the others, so either name selects both parts.
func inStep(r rank, step string) bool {
	launcher := r.launcher()
	switch step {
	case "", r.id.Step:
		return true
	case "batch":
		return r.id.Step == "" || launcher != nil && launcher.stat.Name != "slurmstepd"
	default:
		return r.id.Step == "" && launcher != nil && slices.ContainsFunc(launcher.children, func(c *process) bool { return c.stat.Name == "srun" })
	}
}

func (s *Selection) byName(ctx context.Context, all tree, name string) {
	own := where(all, func(p *process) bool { return p.own })
	own.readDetails(ctx, "")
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
			s.add(p, "", snapshot.NoRank)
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
	related.readDetails(ctx, "")
	ranks := chooseRanks(ctx, related)

	for _, top := range given {
		below := where(ranks, func(r rank) bool { return r.isBelow(top) })
		for _, r := range below {
			s.addRank(r)
		}
		launches := top.isLauncher() || len(below) > 0 && top.id.Scheme != below[0].id.Scheme
		hidden := launches && s.addHidden(where(related, func(p *process) bool { return p.isBelow(top) }), below)
		switch {
		case len(below) > 0:
			if launches && !hidden {
				s.markSearched(top, below)
			}
		case top.err != nil:
			s.Missing = append(s.Missing, procfs.Unreadable(top.pid, top.err))
		case top.pid == os.Getpid():
			s.Missing = append(s.Missing, snapshot.Missing{Kind: snapshot.ProcessRefused, Reason: fmt.Sprintf("process %d is hangdump itself", top.pid)})
		case !launches:
			s.add(top, "", snapshot.NoRank)
		case !hidden:
			s.Missing = append(s.Missing, snapshot.Missing{Kind: snapshot.ProcessGone, Reason: fmt.Sprintf(
				"process %d (%s) is a launcher with no ranks below it on this host; name the job with --job, or the hosts with --name and --hosts", top.pid, top.stat.Name)})
		}
	}
}

// markSearched marks the worlds that lie wholly on this host, below a launcher.
func (s *Selection) markSearched(top *process, ranks []rank) {
	found := map[string]int{}
	for _, r := range ranks {
		found[r.world]++
		launcher := r.launcher()
		if r.id.Size > 0 && (found[r.world] == r.id.Size || r.id.Local == r.id.Size && launcher != nil && launcher.isBelow(top)) {
			s.world(r.world).Searched = true
		}
	}
}
