package job

import (
	"cmp"

	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// State says what a thread did while it was looked at.
type State uint8

// The states.
const (
	Unknown State = iota
	Blocked
	Polling
	Running
	Sleeping
	IO
	OnGPU
	Stopped
)

// String returns the state's name in the report.
func (s State) String() string {
	return [...]string{"unknown", "blocked", "polling", "running", "sleeping", "io", "gpu", "stopped"}[s]
}

// A Thread is one thread, judged over its samples.
type Thread struct {
	*snapshot.Thread
	// Path is where it stands for: its latest call that waits, else its poll,
	// else its latest stack.
	Path  *Path
	Ticks uint32 // of CPU used
	// LeftAt is the index of the last sample that shows it to have left a blocking call, or 0.
	LeftAt int32
	State  State

	// CalledBack says that the application's code may have run on top of its MPI call.
	CalledBack bool

	Steady bool // it was in one call, or in one function outside MPI, in every sample
	// Idle marks a library's own thread, or one of OpenMP's that has no work.
	Idle bool
}

// Call returns the MPI call that the thread stands in, or "".
func (t *Thread) Call() string {
	if t.inOperation() {
		return t.Path.Call
	}
	return ""
}

// inOperation reports whether the thread stands in its path's operation. A live
// one that passes through a local call, such as MPI_Wtime, does not.
func (t *Thread) inOperation() bool {
	return t.Path.Communicates() && (t.Path.Waits() || t.State != Running && t.State != Sleeping)
}

// Waiting reports whether the thread waits for other ranks.
func (t *Thread) Waiting() bool { return t.State == Blocked || t.State == Polling }

// OnPythonsLock reports whether the thread last slept on the GIL, or on a lock of a Python program.
func (t *Thread) OnPythonsLock() bool {
	return t.Block != nil && (t.Block.Kind == snapshot.OnGIL || t.Block.Kind == snapshot.OnPythonLock)
}

// AtBarrier reports whether the thread stands at a barrier of OpenMP.
func (t *Thread) AtBarrier() bool {
	p := t.Path
	return p.Within == known.OpenMP && !p.InMPI && t.Steady && known.IsBarrier(p.Frames[:min(p.Own+1, len(p.Frames))])
}

// Thread judges the samples of the process's thread with that index, from the
// sample with index from on.
func (ps *Paths) Thread(p *snapshot.Process, index, from int) Thread {
	t := Thread{Thread: &p.Threads[index], Steady: true}
	samples := t.Samples[min(from, len(t.Samples)):]
	var first, last *snapshot.Sample
	var latest, poll *Path
	var stack *snapshot.Stack
	ran, offGPU, owned, oneLine := false, false, false, true
	for i := range samples {
		sample := &samples[i]
		if sample.State == snapshot.Absent {
			continue
		}
		last = sample
		if first == nil {
			first = sample
		}
		ran = ran || sample.State == snapshot.Running
		if sample.Stack == stack || sample.Stack == nil || len(sample.Stack.Frames) == 0 {
			continue
		}
		stack = sample.Stack
		path := ps.Of(stack)
		// In a dump or after a fault, a handler on top of a call is only the reason for the stack.
		if p.Origin != snapshot.Text && p.Signal == "" {
			t.CalledBack = t.CalledBack || path.CalledBack
			path = cmp.Or(path.callback, path)
		}
		owned = owned || !path.Unowned
		offGPU = offGPU || path.Within != known.GPU || path.InMPI
		// A sample whose Python frames were not read cannot be compared with one that has them.
		if latest != nil && latest.Call == path.Call && (latest.Python && path.Interpreted || latest.Interpreted && path.Python) {
			if !path.Python {
				continue
			}
			latest = nil
		}
		oneLine = oneLine && path.Own > 0 && (latest == nil || latest.site == path.site)
		if latest != nil && latest.Place() != path.Place() {
			t.Steady = false
			if hasLeft(latest.outer(), path.outer()) {
				t.LeftAt = int32(from + i)
			}
		}
		latest = path
		if path.Polls() {
			poll = path
		}
	}
	t.Path = latest
	if latest == nil {
		t.Path = ps.Of(nil)
	} else if poll != nil && !latest.Kind.Blocks() {
		t.Path = poll
	}
	if last == nil {
		t.State, t.Idle = Unknown, true
		return t
	}
	t.CalledBack = t.CalledBack || latest != nil && !owned && p.Origin == snapshot.Live && len(samples) > 1
	t.Ticks = max(last.CPU, first.CPU) - first.CPU
	t.State = t.state(last.State, ran, len(samples) > 1)
	// A thread that waits for the GIL wakes every few milliseconds to ask for it again.
	if t.State == Running && t.OnPythonsLock() && oneLine {
		t.State = Sleeping
	}
	// It may do so in the Python code of an operation, and then waits for no rank.
	if t.State == Blocked && t.Block != nil && t.Block.Kind == snapshot.OnGIL && !t.Path.InMPI {
		t.State = Sleeping
	}
	// Whether its CPU spins or sleeps meanwhile is only the driver's choice.
	if latest != nil && !offGPU && t.State != Stopped && last.State != snapshot.Zombie {
		t.State = OnGPU
	}
	gone := samples[len(samples)-1].State == snapshot.Absent
	// A thread with no frame of the application's can still work for it, in Python or in an I/O library.
	serves := t.Path.Interpreted || t.Path.Within == known.Library && t.State != Sleeping || (t.Path.InApplication || t.Path.Python) && p.Origin == snapshot.Live
	foreign := index > 0 && latest != nil && t.Path.Call == "" && t.Path.Own == len(t.Path.Frames) && t.Path.Handler < 0
	t.Idle = gone || t.Path.Helper || foreign && !serves
	if t.Idle && t.State == Blocked && last.State == snapshot.Sleeping {
		t.State = Sleeping // in MPI's library, but in none of its calls
	}
	return t
}

// hasLeft reports whether a thread that was on one path has returned from a blocking call.
func hasLeft(before, now *Path) bool {
	// Frames of MPI with no call may be a poll's, or a hook in malloc.
	elsewhere := now.Place() != before.Place() && (now.Call != "" || !now.InMPI) && now.Own < len(now.Frames)
	return before.Kind.Blocks() && elsewhere
}

// threadLikeLast is Thread, but takes over the judgement of the last process's
// thread with that index if they share their samples, as idle helpers do.
func (ps *Paths) threadLikeLast(p *snapshot.Process, index, from int) Thread {
	thread := &p.Threads[index]
	if index >= len(ps.last) || len(thread.Samples) == 0 {
		return ps.Thread(p, index, from)
	}
	last := &ps.last[index]
	if last.from != from || last.Thread.Thread == nil || len(last.Samples) != len(thread.Samples) || &last.Samples[0] != &thread.Samples[0] || last.Block != thread.Block {
		last.Thread, last.from = ps.Thread(p, index, from), from
	}
	last.Thread.Thread = thread
	return last.Thread
}

func (t *Thread) state(kernel snapshot.State, ran, sampled bool) State {
	asleep := !ran && t.Ticks == 0 && kernel != snapshot.StateUnknown
	switch {
	case kernel == snapshot.Stopped, kernel == snapshot.Traced, kernel == snapshot.Frozen:
		return Stopped
	case kernel == snapshot.Zombie:
		return Unknown
	case asleep && t.Steady && t.onIO(kernel):
		return IO
	case t.Path.Polls():
		return Polling
	case t.Path.Kind == known.FileIO && !sampled:
		return IO
	case t.Path.Waits() && (t.Steady || t.Path.Call != ""):
		return Blocked
	case t.Path.Kind == known.Begin && t.Steady && sampled: // out of resources, as a rule
		return Blocked
	case kernel != snapshot.StateUnknown:
		if t.Ticks == 0 && kernel != snapshot.Running || !ran && t.Ticks <= 1 {
			return Sleeping
		}
		return Running
	case t.Path.InMPI:
		return Unknown
	case t.Path.Sleep == known.SleepIO:
		return IO
	case t.Path.Sleep != known.NoSleep:
		return Sleeping
	}
	return Unknown
}

// onIO reports whether a sleeping thread waits for something that is not a
// rank. MPI's own sockets and pipes lead to ranks and launchers, as do NCCL's.
func (t *Thread) onIO(kernel snapshot.State) bool {
	if t.Block == nil {
		return kernel == snapshot.Uninterruptible
	}
	switch t.Block.Kind {
	case snapshot.OnMutex, snapshot.OnFileLock, snapshot.OnGIL, snapshot.OnPythonLock, snapshot.OnLoader:
		return false
	case snapshot.OnFile, snapshot.OnKernel:
		return true
	}
	return !t.Path.Communicates()
}
