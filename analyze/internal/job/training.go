package job

import (
	"slices"
	"strings"

	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// HasMPI reports whether anything shows that the world's processes use MPI.
func (w *World) HasMPI() bool {
	return slices.ContainsFunc(w.Classes, func(c *Class) bool {
		m := c.Sample
		loads := func(is func(path string) bool) bool {
			return m.Program != nil && slices.ContainsFunc(m.Program.Libraries, func(l *snapshot.Module) bool { return is(l.Path) })
		}
		// Some builds of PyTorch load an MPI whether or not they use it.
		return m.Path.InMPI || m.Path.Beneath != nil || m.Poll != "" || loads(known.IsMPILibrary) && !loads(known.IsTorchLibrary)
	})
}

// Either returns the first wording for a world that uses MPI, and else the second.
func (w *World) Either(withMPI, without string) string {
	if w.HasMPI() {
		return withMPI
	}
	return without
}

// InTorch reports whether the process stands in an operation of torch.distributed.
func (m *Member) InTorch() bool { return m.Path.Operation.Library == snapshot.C10d }

// OnLoader reports whether the thread last waited for a batch from a DataLoader's workers.
func (t *Thread) OnLoader() bool { return t.Block != nil && t.Block.Kind == snapshot.OnLoader }

// Worker returns the main thread of the DataLoader's worker that the process waits for.
func (m *Member) Worker(ps *Paths) (worker Thread, read bool) {
	if !m.OnLoader() || m.Block.Owner == 0 {
		return Thread{}, false
	}
	i := slices.IndexFunc(m.Process.Threads, func(t snapshot.Thread) bool { return t.TID == m.Block.Owner })
	if i < 0 {
		return Thread{}, false
	}
	return ps.Thread(m.Process, i, m.From), true
}

// Sleeper returns the thread whose sleep holds the process. One that waits for a worker wakes every few seconds.
func (m *Member) Sleeper() (tid int) {
	if m.OnLoader() && m.Block.Owner != 0 {
		return m.Block.Owner
	}
	return m.TID
}

// keepAliveBytes is the rate, in bytes a second, up to which the sockets of a job on NCCL are taken to carry
// no data. Even when it hangs, NCCL greets its neighbours every second, and PyTorch asks its store for a signal.
const keepAliveBytes = 4 << 10

func (m *Member) onlyKeepsAlive(measure *snapshot.Measure) bool {
	return m.Path.Python && measure.Test == snapshot.TCPBytes && float64(measure.Count) <= keepAliveBytes*max(measure.Window.Seconds(), 1) &&
		m.Program != nil && slices.ContainsFunc(m.Program.Libraries, known.HoldsNCCL)
}

// sleptThrough reports whether the process provably stayed in one operation of PyTorch, with no breakpoint to
// show it: its thread never woke, and its sockets carried nothing, without which Gloo finishes no operation.
func (m *Member) sleptThrough() bool {
	if !m.InTorch() || m.State != Blocked || !m.Steady || m.Moved || m.Traffic || m.Ticks > 0 {
		return false
	}
	sleep := m.SleepOf(m.TID)
	return (sleep == Lasting || sleep == Timed) && slices.ContainsFunc(m.Progress, func(measure snapshot.Measure) bool {
		return measure.Test == snapshot.TCPBytes && measure.Outcome == snapshot.Checked && measure.Last >= m.Look
	})
}

// InStep reports whether it waits for gradients. A traceback has no frame that names that wait,
// and shows only that it is in a backward pass or in DDP's own code.
func (m *Member) InStep() bool {
	isSteps := func(f *snapshot.Frame) bool {
		return f.Function == "backward" || strings.HasSuffix(f.File, "nn/parallel/distributed.py")
	}
	isUnnamed := m.Path.Communicates() && m.Path.Operation.Name == "" && !m.Live()
	return known.AwaitsGradients(m.Path.Frames) || isUnnamed && slices.ContainsFunc(m.Path.Frames[:m.Path.Own], isSteps)
}
