package verdict

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/words"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// idleWorker reports whether a DataLoader's worker waits for its next task, and not in the dataset's code.
func idleWorker(t job.Thread) bool {
	return t.Path.OwnFrame() == nil && t.State != job.Running && known.AwaitsTask(t.Path.Frames)
}

// callsOf gives "open (io.py:3) < fetch (data.py:9)": the innermost frames of Python, and the call that they are in.
func callsOf(p *job.Path) string {
	var calls []string
	for i, f := range p.Frames {
		switch {
		case len(calls) > words.MaxListed:
		case known.IsPython(f) && p.Owners[i] != known.System:
			calls = append(calls, fmt.Sprintf("%s (%s)", f.Function, words.Spot(f)))
		case i == 0:
			calls = append(calls, cmp.Or(f.Function, words.Spot(f)))
		}
	}
	return strings.Join(calls, " < ")
}

// describeLoader describes ranks that wait for a batch, by what the worker does that owes it.
func (s *Scene) describeLoader(f *finding) {
	m := f.Culprits[0]
	f.Summary = words.Sentence(words.WhoDoes(f.Culprits, "waits for its DataLoader", "wait for their DataLoaders"))
	f.Say("%s for the next batch%s.", words.WhoThere(f.Culprits[:1], "waits", ""), words.Inside(m.Path))

	worker, read := m.Worker(s.Paths)
	name := fmt.Sprintf("The worker that owes it, process %d,", m.Block.Owner)
	switch {
	case !read:
		f.Say("The worker that owes it could not be read.")
		f.Advise("Get the stacks of that rank's child processes with `hangdump collect --pid`, or run with num_workers=0.")
	case idleWorker(worker):
		f.Say("%s is idle, so the batch is on its way or was lost.", name)
		f.Advise("Look for an error of a worker in the output, and see that /dev/shm has room for the batches.")
	case f.Kind == IOStall:
		block := blockOf(worker)
		brief := block
		if path.IsAbs(block.Path) {
			brief.Path = path.Base(block.Path)
		}
		f.Summary += ", whose worker is blocked" + cmp.Or(object(brief), " in I/O")
		f.Say("%s is blocked in %s%s%s.", name, cmp.Or(block.Syscall, "I/O"), object(block), words.Inside(worker.Path))
		if block.Mount != "" && block.Kind == snapshot.OnFile {
			f.Say("It lies on the %s mount %s.", block.FileSystem, block.Mount)
		}
		adviseIO(f, block, m)
	case f.Kind == LockWait:
		f.Summary += ", whose worker waits for a lock"
		f.Say("%s waits for a lock%s.", name, words.Inside(worker.Path))
		f.Advise(`A lock that a thread held when the worker was forked is never released in it: try multiprocessing_context="spawn".`)
	default:
		f.Say("%s %s.", name, words.ThreadActivity(worker, 1))
		f.Advise("See why the worker takes so long over one batch%s.", words.At(worker.Path))
	}
	if read && !idleWorker(worker) {
		f.Say("Its stack is %s.", callsOf(worker.Path))
	}
	s.sayVictims(f, s.Waiters)
	if f.Kind == Straggler {
		f.Premise = progress.SuspectsBusy
		if !read || idleWorker(worker) || !worker.Steady || len(worker.Samples) > 0 && worker.Samples[m.From].State == snapshot.Absent {
			f.Basis = progress.Lead
		}
		s.sayMayBeSlow(f)
	}
	f.Advise("Give the DataLoader a timeout, so that it raises an error instead of hanging.")
}
