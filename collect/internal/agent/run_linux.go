package agent

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"hangdump/collect/internal/bounded"
	"hangdump/collect/internal/discover"
	"hangdump/collect/internal/inspect"
	"hangdump/collect/internal/memo"
	"hangdump/collect/internal/probe"
	"hangdump/collect/internal/procfs"
	"hangdump/collect/internal/unwind"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// headroom is the garbage that an agent may leave lying, beyond what Go allows by itself.
const headroom = 12 << 20

// A sampler takes the stacks of processes whose threads have been surveyed. It
// sets each thread's stack, or the sample's err if the process may not be read.
type sampler interface {
	sample(ctx context.Context, samples []*sample)
}

// Run reads the processes that the request selects. It emits one part for each
// sample, and after several samples a last one with the measures of progress;
// snapshot.Merge joins them. A process that cannot be read is reported as
// Missing, and is no error. A node without any process emits one part.
func Run(ctx context.Context, request Request, emit func(*snapshot.Snapshot) error) error {
	signal.Ignore(unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU) // a stopped tracer holds its ranks
	// Without this, the small heap is collected a dozen times in one sample. Its pages are never touched.
	defer runtime.KeepAlive(make([]byte, headroom))
	// It is never closed: closing a file on a dead mount blocks.
	unwinder := unwind.New(thisCPU.unwind)
	sampler, err := newSampler(request.Backend, unwinder)
	if err != nil {
		return err
	}
	// A sampler remembers the threads of its last sample, so the workers have one of their own.
	workerSampler, err := newSampler(request.Backend, unwinder)
	if err != nil {
		return err
	}
	found, err := discover.Find(ctx, request.Query())
	if err != nil {
		return err
	}
	// A full node's memory is the job's. Spend some CPU on taking less of it.
	const manyRanks = 128
	if len(found.Processes) > manyRanks {
		defer debug.SetGCPercent(debug.SetGCPercent(50))
	}
	n := &node{host: hostName(request, found), sampler: sampler, workerSampler: workerSampler, unwinder: unwinder, files: newFiles()}
	for _, p := range found.Processes {
		n.targets = append(n.targets, newTarget(p))
	}
	part := &snapshot.Snapshot{Hosts: []snapshot.Host{{Name: n.host, Facts: hostFacts()}}, Worlds: found.Worlds}
	for _, missing := range found.Missing {
		n.addMissing(part, missing)
	}
	n.wantsValues = request.Values
	n.complete = n.readHostAndLogs(ctx, request)
	n.worker = found.Worker
	// A node without ranks may still have the job's script on it.
	if request.Samples < 2 || len(n.targets) == 0 && !found.HasBystanders() {
		n.sample(ctx, part)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		part.Values = n.values()
		return emit(n.complete(part))
	}
	return n.sampleRepeatedly(ctx, request, part, emit)
}

// A node holds what lasts from one sample to the next.
type node struct {
	host      string
	targets   []*target // those that still live
	sampler   sampler
	unwinder  *unwind.Unwinder
	files     *files
	stuck     atomic.Bool // a read of mapped memory never returned
	shared    snapshot.Interner
	inspector inspect.Inspector
	buildIDs  memo.Map[unwind.Mapping, string]            // by mapped file
	complete  func(*snapshot.Snapshot) *snapshot.Snapshot // for the last part
	worker    func(context.Context) string

	workerSampler sampler
	wantsValues   bool
}

// sampleRepeatedly begins with a part that already holds what discovery found.
func (n *node) sampleRepeatedly(ctx context.Context, request Request, part *snapshot.Snapshot, emit func(*snapshot.Snapshot) error) error {
	idle := len(n.targets) == 0
	tests := probe.Start()
	defer tests.Close()
	for left := request.Samples; left > 0 && (len(n.targets) > 0 || idle); left-- {
		began := time.Now()
		tests.BeforeSample(ctx)
		samples := n.sample(ctx, part)
		if ctx.Err() != nil {
			return ctx.Err() // a sample that was cut short would show threads without stacks
		}
		tests.Observe(ctx, forProbe(withWorkers(samples)), left == 1)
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
	for i, t := range n.targets {
		part.Processes[i].Progress = append(part.Processes[i].Progress, tests.WakeUps(t.workerPIDs())...)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	part.Hosts = append(part.Hosts, snapshot.Host{Name: n.host, Ports: ports})
	if name := n.worker(ctx); name != "" {
		part.Job.Facts = append(part.Job.Facts, snapshot.Fact{Name: snapshot.JobWorker, Value: name + " on " + n.host})
	}
	part.Values = n.values()
	return emit(n.complete(part))
}

// forProbe hands a sample to the tests of progress.
func forProbe(samples []*sample) []probe.Process {
	processes := make([]probe.Process, len(samples))
	for i, ps := range samples {
		processes[i] = probe.Process{PID: ps.pid, Via: ps.liveTID, Shared: ps.maps.Shared, Modules: ps.binaries.modules}
		for _, th := range ps.threads {
			thread := probe.Thread{TID: th.tid, State: th.state, Syscall: th.entry, Block: th.block, Stack: th.stack, Trace: th.trace}
			processes[i].Threads = append(processes[i].Threads, thread)
		}
	}
	return processes
}

// oneMoment is the span within which the samples of a node's ranks get the same time.
const oneMoment = 2 * snapshot.Tick

// survey begins a sample of each target, and tells of those for which it cannot.
func (n *node) survey(ctx context.Context, targets []*target, failed func(*target, error)) []*sample {
	type input struct {
		*target
		last *procfs.Maps
	}
	inputs := make([]input, len(targets))
	for i, t := range targets {
		inputs[i] = input{t, t.space}
	}
	var samples []*sample
	for i, r := range bounded.Each(ctx, bounded.Patience, inputs, func(in input) (*sample, error) { return in.survey(in.last) }) {
		if r.Err != nil {
			failed(targets[i], r.Err)
			continue
		}
		// Ranks that share their times take far less room in a snapshot.
		if last := len(samples) - 1; last >= 0 && r.Value.time.Sub(samples[last].time).Abs() < oneMoment {
			r.Value.time = samples[last].time
		}
		n.updateView(ctx, r.Value)
		samples = append(samples, r.Value)
	}
	return samples
}

// sample adds one sample of every target to the part, and returns the samples that succeeded.
func (n *node) sample(ctx context.Context, part *snapshot.Snapshot) []*sample {
	samples := n.survey(ctx, n.targets, func(t *target, err error) { n.drop(part, t, err) })
	n.sampler.sample(ctx, samples)
	n.inspect(ctx, samples)
	numberSpawned(part, samples)
	samples = slices.DeleteFunc(samples, func(ps *sample) bool { return ps.dropped })
	for _, ps := range samples {
		for _, text := range append(ps.found.Warnings, ps.warning) {
			if warning := n.host + ": " + text; text != "" && !slices.Contains(part.Warnings, warning) {
				part.Warnings = append(part.Warnings, warning)
			}
		}
	}

	// What was read of a process that has ended meanwhile may be of the next one with its pid.
	for i, r := range bounded.Each(ctx, bounded.Patience, samples, func(ps *sample) (procfs.Stat, error) { return ps.stat() }) {
		if procfs.IsGone(r.Err) {
			samples[i].err = r.Err
		}
	}
	samples = slices.DeleteFunc(samples, func(ps *sample) bool {
		if ps.err != nil {
			n.drop(part, ps.target, ps.err)
		}
		return ps.err != nil
	})
	n.targets = slices.DeleteFunc(n.targets, func(t *target) bool { return t.dropped })

	findBlocks(ctx, samples)
	n.followWorkers(ctx, samples)
	for i, r := range bounded.Each(ctx, analysisLimit, samples, n.program) {
		part.Processes = append(part.Processes, n.record(samples[i], n.shared.Program(r.Value)))
	}
	part.Warnings = append(part.Warnings, n.files.warnings()...)
	return samples
}

// updateView gives the target a view of the address space that the sample found.
func (n *node) updateView(ctx context.Context, ps *sample) {
	if ps.view != nil && ps.view.space == ps.maps && ps.view.mapped.tid == ps.liveTID {
		ps.binaries = ps.view
		return
	}
	dir := procfs.Thread(ps.pid, ps.liveTID)
	open := func(m unwind.Mapping) (*os.File, error) { return n.files.open(ctx, dir, m) }
	mapped := mappedMemory{ctx, ps.pid, ps.liveTID, &n.stuck}
	process := n.unwinder.Process(mapped, ps.maps.Files, open)
	ps.space, ps.view = ps.maps, &view{Process: process, space: ps.maps, mapped: mapped, executable: ps.executable, constants: constants{from: mapped}}
	ps.binaries = ps.view
}

func (n *node) process(t *target) snapshot.Process {
	return snapshot.Process{World: t.world, Rank: t.rank, Host: n.host, PID: t.pid, Start: t.start, Origin: snapshot.Live}
}

// record turns a sample into the snapshot's form.
func (n *node) record(ps *sample, program *snapshot.Program) snapshot.Process {
	ps.sampled = true
	ps.addValues()
	p := n.process(ps.target)
	p.Times, p.Program, p.Tracer = []time.Time{ps.time}, program, ps.tracer
	p.Facts, p.Waits = append(ps.handledSignal(), ps.found.ProcessFacts...), ps.found.Waits
	p.Queues, p.Route, p.Recording = ps.found.Queues, ps.found.Route, ps.found.Recording
	for _, th := range ps.threads {
		p.Threads = append(p.Threads, ps.show(th))
	}
	for _, ws := range ps.awaited {
		p.Threads = append(p.Threads, n.workerThread(ws))
	}
	return p
}

func (ps *sample) show(th *thread) snapshot.Thread {
	t := snapshot.Thread{TID: th.tid, Name: th.name, Block: th.block, Samples: []snapshot.Sample{{Stack: th.stack, CPU: th.cpu, State: th.state}}}
	ps.found.Show(&t)
	return t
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
