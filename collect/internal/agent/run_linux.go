package agent

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"hangdump/collect/internal/bounded"
	"hangdump/collect/internal/discover"
	"hangdump/collect/internal/probe"
	"hangdump/collect/internal/procfs"
	"hangdump/collect/internal/unwind"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// A sampler takes the stacks of processes whose threads have been surveyed. It
// sets each thread's stack, or the look's err if the process may not be read.
type sampler interface {
	sample(ctx context.Context, looks []*look)
}

// Run reads the processes that the request selects. It emits one part for each
// sample, and after several samples a last one with the measures of progress;
// snapshot.Merge joins them. A process that cannot be read is reported as
// Missing, and is no error. A node without any process emits one part.
func Run(ctx context.Context, request Request, emit func(*snapshot.Snapshot) error) error {
	signal.Ignore(unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU) // a stopped tracer holds its ranks
	// It is never closed: closing a file on a dead mount blocks.
	unwinder := unwind.New(thisCPU.unwind)
	sampler, err := newSampler(request.Backend, unwinder)
	if err != nil {
		return err
	}
	found, err := discover.Find(ctx, request.query())
	if err != nil {
		return err
	}
	// A full node's memory is the job's. Spend some CPU on taking less of it.
	const manyRanks = 128
	if len(found.Processes) > manyRanks {
		defer debug.SetGCPercent(debug.SetGCPercent(50))
	}
	n := &node{host: hostName(request, found), sampler: sampler, unwinder: unwinder, files: newFiles(), spyTime: spyLimit}
	for _, p := range found.Processes {
		n.targets = append(n.targets, newTarget(p))
	}
	part := &snapshot.Snapshot{Hosts: []snapshot.Host{{Name: n.host, Facts: hostFacts()}}, Worlds: found.Worlds}
	for _, missing := range found.Missing {
		n.addMissing(part, missing)
	}
	n.complete = n.surround(ctx, request)
	if request.Samples < 2 || len(n.targets) == 0 {
		if n.sample(ctx, part); ctx.Err() != nil {
			return ctx.Err()
		}
		return emit(n.complete(part))
	}
	return n.sampleOften(ctx, request, part, emit)
}

// A node holds what lasts from one sample to the next.
type node struct {
	host     string
	targets  []*target // those that still live
	sampler  sampler
	unwinder *unwind.Unwinder
	files    *files
	stuck    atomic.Bool   // a read of mapped memory never returned
	spyTime  time.Duration // that py-spy gets in each sample
	shared   snapshot.Interner
	setups   setups
	complete func(*snapshot.Snapshot) *snapshot.Snapshot // for the last part
}

// sampleOften begins with a part that already holds what discovery found.
func (n *node) sampleOften(ctx context.Context, request Request, part *snapshot.Snapshot, emit func(*snapshot.Snapshot) error) error {
	tests := probe.Start()
	defer tests.Close()
	for left := request.Samples; left > 0 && len(n.targets) > 0; left-- {
		began := time.Now()
		tests.BeforeSample(ctx)
		looks := n.sample(ctx, part)
		if ctx.Err() != nil {
			return ctx.Err() // a sample that was cut short would show threads without stacks
		}
		tests.Observe(ctx, forProbe(looks), left == 1)
		// However slow the sample was, the ranks get time to hit the breakpoints.
		rest := time.After(max(request.Interval-time.Since(began), request.Interval/2))
		if err := emit(part); err != nil {
			return err
		}
		part = new(snapshot.Snapshot)
		if left > 1 {
			select {
			case <-rest:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	for _, t := range n.targets {
		part.Processes = append(part.Processes, n.process(t))
	}
	ports := tests.Finish(ctx, part.Processes)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	part.Hosts = append(part.Hosts, snapshot.Host{Name: n.host, Ports: ports})
	return emit(n.complete(part))
}

// forProbe hands a sample to the tests of progress.
func forProbe(looks []*look) []probe.Process {
	processes := make([]probe.Process, len(looks))
	for i, l := range looks {
		processes[i] = probe.Process{PID: l.pid, Via: l.via, Shared: l.maps.Shared, Modules: l.binaries.modules}
		for _, th := range l.threads {
			thread := probe.Thread{TID: th.tid, State: th.state, Syscall: th.entry, Block: th.block, Stack: th.stack, Trace: th.trace}
			processes[i].Threads = append(processes[i].Threads, thread)
		}
	}
	return processes
}

// sample adds one sample of every target to the part, and returns the looks that succeeded.
func (n *node) sample(ctx context.Context, part *snapshot.Snapshot) []*look {
	type input struct {
		*target
		last *procfs.Maps
	}
	inputs := make([]input, len(n.targets))
	for i, t := range n.targets {
		inputs[i] = input{t, t.space}
	}
	var looks []*look
	for i, r := range bounded.Each(ctx, bounded.Patience, inputs, func(in input) (*look, error) { return in.survey(in.last) }) {
		if r.Err != nil {
			n.drop(part, n.targets[i], r.Err)
			continue
		}
		n.updateView(ctx, r.Value)
		looks = append(looks, r.Value)
	}

	n.sampler.sample(ctx, looks)
	n.addPython(ctx, looks)
	for _, l := range looks {
		if warning := n.host + ": " + l.warning; l.warning != "" && !slices.Contains(part.Warnings, warning) {
			part.Warnings = append(part.Warnings, warning)
		}
	}

	// What was read of a process that has ended meanwhile may be of the next one with its pid.
	for i, r := range bounded.Each(ctx, bounded.Patience, looks, func(l *look) (procfs.Stat, error) { return l.stat() }) {
		if procfs.IsGone(r.Err) {
			looks[i].err = r.Err
		}
	}
	looks = slices.DeleteFunc(looks, func(l *look) bool {
		if l.err != nil {
			n.drop(part, l.target, l.err)
		}
		return l.err != nil
	})
	n.targets = slices.DeleteFunc(n.targets, func(t *target) bool { return t.dropped })

	findBlocks(ctx, looks)
	for i, r := range bounded.Each(ctx, analysisLimit, looks, func(l *look) (snapshot.Program, error) { return n.setups.describe(l), nil }) {
		part.Processes = append(part.Processes, n.sighting(looks[i], n.shared.Program(r.Value)))
	}
	part.Warnings = append(part.Warnings, n.files.warnings()...)
	return looks
}

// updateView gives the target a view of the address space that the look found.
func (n *node) updateView(ctx context.Context, l *look) {
	if l.view != nil && l.view.space == l.maps && l.view.mapped.tid == l.via {
		l.binaries = l.view
		return
	}
	dir := procfs.Thread(l.pid, l.via)
	open := func(m unwind.Mapping) (*os.File, error) { return n.files.open(ctx, dir, m) }
	mapped := mappedMemory{ctx, l.pid, l.via, &n.stuck}
	process := n.unwinder.Process(mapped, l.maps.Files, open)
	l.space, l.view = l.maps, &view{Process: process, space: l.maps, mapped: mapped, executable: l.executable}
	l.binaries = l.view
}

func (n *node) process(t *target) snapshot.Process {
	return snapshot.Process{World: t.world, Rank: t.rank, Host: n.host, PID: t.pid, Start: t.start, Origin: snapshot.Live}
}

func (n *node) sighting(l *look, program *snapshot.Program) snapshot.Process {
	l.sampled = true
	p := n.process(l.target)
	p.Times, p.Program, p.Tracer = []time.Time{l.time}, program, l.tracer
	p.Facts = l.handledSignal()
	for _, th := range l.threads {
		p.Threads = append(p.Threads, snapshot.Thread{
			TID: th.tid, Name: th.name, Block: th.block,
			Samples: []snapshot.Sample{{Stack: cmp.Or(th.python, th.stack), CPU: th.cpu, State: th.state}},
		})
		p.Waits = append(p.Waits, th.waits...)
	}
	return p
}

// drop ends the sampling of a target, and says why in the part.
func (n *node) drop(part *snapshot.Snapshot, t *target, err error) {
	t.dropped = true
	if _, now := t.stat(); procfs.IsGone(now) {
		err = now // a process that is ending refuses to be read
	}
	missing := procfs.Unreadable(t.pid, err)
	switch {
	case t.sampled && procfs.IsGone(err):
		p := n.process(t)
		p.Times = []time.Time{time.Now()}
		p.Threads = []snapshot.Thread{{TID: t.pid, Samples: []snapshot.Sample{{State: snapshot.Absent}}}}
		part.Processes = append(part.Processes, p)
	case t.sampled:
		part.Warnings = append(part.Warnings, fmt.Sprintf("%s on %s has fewer samples: %s", t, n.host, missing.Reason))
	default:
		if t.rank != snapshot.NoRank {
			missing.World, missing.Ranks = t.world, ranges.Of(t.rank)
			if procfs.IsGone(err) {
				missing.Reason = "it ended before it could be read"
			}
		}
		n.addMissing(part, missing)
	}
}

// addMissing joins the ranks that are missing for one reason.
func (n *node) addMissing(part *snapshot.Snapshot, missing snapshot.Missing) {
	missing.Hosts = []string{n.host}
	for i, m := range part.Missing {
		if m.Reason == missing.Reason && m.World == missing.World && m.Ranks.IsZero() == missing.Ranks.IsZero() {
			part.Missing[i].Ranks = ranges.Union(m.Ranks, missing.Ranks)
			return
		}
	}
	part.Missing = append(part.Missing, missing)
}

func hostName(request Request, found *discover.Selection) string {
	kernel, _ := os.Hostname() // "" if there is none
	return cmp.Or(request.Host, found.Node, os.Getenv("SLURMD_NODENAME"), kernel)
}

func hostFacts() []snapshot.Fact {
	return []snapshot.Fact{{Name: snapshot.HostKernel, Value: procfs.Dir("/proc/sys/kernel").Text("osrelease")}}
}
