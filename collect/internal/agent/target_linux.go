package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"hangdump/collect/internal/discover"
	"hangdump/collect/internal/environ"
	"hangdump/collect/internal/inspect"
	"hangdump/collect/internal/inspect/values"
	"hangdump/collect/internal/procfs"
	"hangdump/collect/internal/unwind"
	"hangdump/collect/snapshot"
)

// A target is a process that is being sampled.
type target struct {
	pid    int
	start  uint64
	world  string
	rank   int
	size   int // of its world, or 0
	tuning []snapshot.Fact

	// Only the sampling loop touches these, between its steps.
	space   *procfs.Maps
	view    *view
	sampled bool // it is in a part that was emitted
	series  values.Series
	dropped bool            // it has ended, cannot be read, or is no rank after all
	workers map[int]*target // of its DataLoaders that it has waited for, by their pids as it sees them
}

func newTarget(p discover.Process) *target {
	return &target{pid: p.PID, start: p.Start, world: p.World, rank: p.Rank, size: p.Size, tuning: p.Tuning, space: p.Maps}
}

func (t *target) String() string {
	if t.rank == snapshot.NoRank {
		return fmt.Sprintf("process %d", t.pid)
	}
	return fmt.Sprintf("rank %d", t.rank)
}

// stat fails as for an ended process if the pid now belongs to another.
func (t *target) stat() (procfs.Stat, error) {
	s, err := procfs.Process(t.pid).Stat()
	if err == nil && s.Start != t.start {
		err = unix.ESRCH
	}
	return s, err
}

// A sample is what was read of one process at one time.
type sample struct {
	*target
	time       time.Time
	liveTID    int // a live thread
	maps       *procfs.Maps
	binaries   *view
	executable string
	folder     string
	tracer     int
	threads    []*thread // the main one first
	warning    string    // from the sampler, about stacks that are lacking or incomplete
	found      inspect.Result
	awaited    []*sample // the workers that it waits for
	err        error     // why the process could not be read
}

// A thread is one sample of one thread.
type thread struct {
	tid   int
	name  string
	state snapshot.State
	cpu   uint32
	entry procfs.Syscall

	// A sampler fills in the stack, and as much of the rest as it can.
	stack  *snapshot.Stack
	trace  unwind.Trace
	copied *stackCopy // the one that the stack is of
	block  *snapshot.Block
}

// survey reads all that /proc shows without a stop. It comes first, or a rank
// that is stopped could not be told from one that the agent has stopped.
// Last is the address space as it was last read, if ever.
func (t *target) survey(last *procfs.Maps) (*sample, error) {
	main, err := t.stat()
	if err != nil {
		return nil, err
	}
	ps := &sample{target: t, time: time.Now(), maps: last}
	if ps.liveTID, err = procfs.LiveThread(t.pid, main); err != nil {
		return nil, err
	}
	dir := procfs.Thread(t.pid, ps.liveTID)
	if last == nil || last.Layout != main.Layout {
		if ps.maps, err = dir.Maps(main.Layout); err != nil {
			return nil, err
		}
	}
	ps.executable, ps.folder = dir.Link("exe"), dir.Link("cwd")

	tids, err := procfs.Process(t.pid).Numbers("task")
	if err != nil {
		return nil, err
	}
	if i := slices.Index(tids, t.pid); i > 0 { // ids wrap around, so the main thread's need not be the lowest
		tids = slices.Insert(slices.Delete(tids, i, i+1), 0, t.pid)
	}
	for _, tid := range tids {
		switch th, err := ps.surveyThread(tid); {
		case err == nil:
			ps.threads = append(ps.threads, th)
		case !procfs.IsGone(err):
			return nil, err
		}
	}
	if len(ps.threads) == 0 {
		return nil, unix.ESRCH
	}
	if !slices.ContainsFunc(ps.threads, func(th *thread) bool { return th.state == snapshot.Running }) && procfs.Frozen(dir) {
		for _, th := range ps.threads {
			th.state = snapshot.Frozen
		}
	}
	return ps, nil
}

func (ps *sample) surveyThread(tid int) (*thread, error) {
	dir := procfs.Thread(ps.pid, tid)
	s, err := dir.Stat()
	if err != nil {
		return nil, err
	}
	if s.State == snapshot.Traced {
		if s, err = ps.surveyTraced(dir, s); err != nil {
			return nil, err
		}
	}
	th := &thread{tid: tid, name: s.Name, state: s.State, cpu: s.CPU}
	if s.State == snapshot.Running || s.State == snapshot.Zombie {
		return th, nil
	}
	// Not every kernel has the file, and an ending thread's belongs to root.
	if th.entry, err = dir.Syscall(); err != nil {
		if now, statErr := dir.Stat(); statErr != nil || now.State == snapshot.Zombie {
			err = unix.ESRCH
		} else if errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	}
	return th, err
}

// surveyTraced finds the debugger that holds a thread. Another hangdump is
// none: it lets go in a moment, and then the thread's own state shows.
func (ps *sample) surveyTraced(dir procfs.Dir, s procfs.Stat) (_ procfs.Stat, err error) {
	for range 50 {
		if tracer := debugger(dir); tracer != 0 {
			ps.tracer = tracer
			return s, nil
		}
		time.Sleep(2 * time.Millisecond)
		if s, err = dir.Stat(); err != nil || s.State != snapshot.Traced {
			return s, err
		}
	}
	if dir.Number("status", "TracerPid") != 0 { // else its tracer is in another pid namespace
		s.State = snapshot.StateUnknown
	}
	return s, nil
}

// debugger returns the pid of the process that traces a thread, unless that is a hangdump.
func debugger(thread procfs.Dir) int {
	tid := thread.Number("status", "TracerPid")
	if tid == 0 {
		return 0
	}
	pid := procfs.Process(tid).Number("status", "Tgid")
	if env, _ := procfs.Process(pid).Environment(); pid == os.Getpid() || env.Get(environ.NodeVariable) != "" {
		return 0
	}
	return pid
}

// where returns the elements that match, as a new slice.
func where[S ~[]E, E any](all S, matches func(E) bool) S {
	return slices.DeleteFunc(slices.Clone(all), func(e E) bool { return !matches(e) })
}
