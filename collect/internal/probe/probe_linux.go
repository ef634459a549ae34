package probe

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"hangdump/collect/internal/bounded"
	"hangdump/collect/internal/procfs"
	"hangdump/collect/internal/unwind"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// codeLimit bounds the reading of one thread's code, which may open a large binary.
const codeLimit = 20 * time.Second

// A Process is one sample of a rank.
type Process struct {
	PID     int
	Via     int // a live thread, through which its memory is read
	Shared  []unwind.Mapping
	Threads []Thread
	// Modules opens the executable, and then the libraries whose paths match.
	Modules func(matches func(path string) bool) []*unwind.Module
}

// A Thread is one sample of a thread.
type Thread struct {
	TID     int
	State   snapshot.State
	Syscall procfs.Syscall
	Block   *snapshot.Block
	Stack   *snapshot.Stack // nil if it was not read
	Trace   unwind.Trace    // empty where a debugger took the stack
}

// frameOf returns the index in the trace of the stack's frame with that index.
// The stack has a frame for each inlined call, and the trace has not.
func (th *Thread) frameOf(named int) int {
	index := 0
	for _, frame := range th.Stack.Frames[:named] {
		if !frame.Inlined {
			index++
		}
	}
	return index
}

// Tests are the tests of one node, from the first sample to the last.
type Tests struct {
	refused  bool // breakpoints do not work here
	finder   callFinder
	threads  map[int]map[int]*threadWatch // by pid and thread
	sleepers map[int]map[int]*sleepWatch
	pages    func() *pageWatch
	tcp      *tcpWatch
	rdma     *rdmaWatch
}

// Start must be called while no rank is stopped: a node's first breakpoint is slow.
func Start() *Tests {
	return &Tests{
		refused: TryBreakpoint() != nil,
		threads: map[int]map[int]*threadWatch{}, sleepers: map[int]map[int]*sleepWatch{},
	}
}

// BeforeSample must be called before each sample, which may itself wake a sleeping thread.
func (t *Tests) BeforeSample(ctx context.Context) {
	var watches []*sleepWatch
	for _, byThread := range t.sleepers {
		watches = slices.AppendSeq(watches, maps.Values(byThread))
	}
	countWakeUps(ctx, watches)
}

// Observe takes in a sample. Unless it is the last, it sets breakpoints by it.
func (t *Tests) Observe(ctx context.Context, processes []Process, last bool) {
	var watches []*threadWatch
	var unblocked []sampledWatch
	var sleepers []sampledSleeper
	for i := range processes {
		p := &processes[i]
		for j := range p.Threads {
			th := &p.Threads[j]
			if w := t.threadWatchOf(p.PID, th); w != nil {
				w.observe(th)
				watches = append(watches, w)
				if w.unblocked && th.Stack != nil {
					unblocked = append(unblocked, sampledWatch{w, p, th})
				}
			}
			if w := t.sleepWatchOf(p.PID, th); w != nil {
				sleepers = append(sleepers, sampledSleeper{w, th})
			}
		}
	}
	observeSleepers(ctx, sleepers)
	checkPollLoops(ctx, unblocked)
	if last {
		return
	}

	t.findEntries(ctx, unblocked)
	for _, w := range watches {
		w.rearm()
	}
	if t.tcp == nil {
		t.tcp, t.rdma = watchTCP(ctx), watchRDMA(ctx)
		t.pages = sync.OnceValue(func() *pageWatch { return watchPages(ctx, processes) })
		go t.pages()
	}
}

// A sampledWatch is a watch with the latest sample of its thread.
type sampledWatch struct {
	*threadWatch
	process *Process
	thread  *Thread
}

func (t *Tests) findEntries(ctx context.Context, watches []sampledWatch) {
	watches = slices.DeleteFunc(slices.Clone(watches), func(w sampledWatch) bool { return len(w.entries) > 0 })
	find := func(w sampledWatch) ([]entry, error) { return t.finder.entries(w.process, w.thread.Trace), nil }
	for i, r := range bounded.Each(ctx, codeLimit, watches, find) {
		watches[i].entries = r.Value
	}
}

// threadWatchOf returns the watch on a main thread or one that was seen in MPI, and nil for others.
func (t *Tests) threadWatchOf(pid int, th *Thread) *threadWatch {
	if w := t.threads[pid][th.TID]; w != nil {
		return w
	}
	if th.Stack == nil || th.TID != pid && known.Locate(th.Stack.Frames).Call == "" {
		return nil
	}
	if t.threads[pid] == nil {
		t.threads[pid] = map[int]*threadWatch{}
	}
	t.threads[pid][th.TID] = &threadWatch{tid: th.TID, refused: t.refused, tried: map[entry]bool{}}
	return t.threads[pid][th.TID]
}

// Finish fills in the measures of the processes that still live, and returns the node's RDMA ports.
func (t *Tests) Finish(ctx context.Context, processes []snapshot.Process) []snapshot.Port {
	if t.tcp == nil {
		return nil
	}
	pids := make([]int, len(processes))
	for i := range processes {
		p := &processes[i]
		pids[i] = p.PID
		for _, tid := range slices.Sorted(maps.Keys(t.threads[p.PID])) {
			p.Progress = append(p.Progress, t.threads[p.PID][tid].finish()...)
		}
		for _, tid := range slices.Sorted(maps.Keys(t.sleepers[p.PID])) {
			p.Progress = append(p.Progress, t.sleepers[p.PID][tid].measure())
		}
	}
	pages, tcp, wakers := t.pages().finish(ctx, pids), t.tcp.finish(ctx, pids), findWakers(ctx, pids)
	ports, packets := t.rdma.finish(ctx, pids)
	for i := range processes {
		p := &processes[i]
		p.Progress = slices.Concat(p.Progress, pages[p.PID], tcp[i].Value.measures, packets[p.PID], wakers[p.PID])
		p.Connections = tcp[i].Value.unanswered
	}
	return ports
}

// WakeUps returns that measure of the main threads of processes that were observed, and are no ranks.
func (t *Tests) WakeUps(pids []int) (measures []snapshot.Measure) {
	for _, pid := range pids {
		if w := t.sleepers[pid][pid]; w != nil {
			measures = append(measures, w.measure())
		}
	}
	return measures
}

// Close frees the breakpoints that Finish has not.
func (t *Tests) Close() {
	for _, watches := range t.threads {
		for _, w := range watches {
			w.closeAll()
		}
	}
}
