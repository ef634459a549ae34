package agent

import (
	"context"
	"slices"
	"strconv"

	"hangdump/collect/internal/bounded"
	"hangdump/collect/internal/procfs"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// A rank that waits for its DataLoader shows nothing of the cause, which lies in a worker.
// That worker is sampled too, and its main thread is recorded as a thread of the rank.

// followWorkers samples the workers that ranks wait for. One that cannot be read is left out.
func (n *node) followWorkers(ctx context.Context, samples []*sample) {
	var workers []*target
	awaiting := map[*target]*sample{}
	for _, ps := range samples {
		for _, th := range ps.threads {
			py := ps.found.Python[th.tid]
			if py == nil || py.Worker == 0 {
				continue
			}
			if w := ps.workerKnownAs(ctx, py.Worker); w != nil && awaiting[w] == nil {
				workers, awaiting[w] = append(workers, w), ps
				py.Block.Owner = w.pid
			}
		}
	}
	if len(workers) == 0 {
		return
	}
	taken := n.survey(ctx, workers, func(*target, error) {})
	n.workerSampler.sample(ctx, taken)
	n.inspect(ctx, taken)
	taken = where(taken, func(ws *sample) bool { return ws.err == nil })
	findBlocks(ctx, taken)
	for _, ws := range taken {
		ws.threads = ws.threads[:1]
		awaiting[ws.target].awaited = append(awaiting[ws.target].awaited, ws)
	}
}

// workerKnownAs returns the descendant that has a pid in the rank's namespace, or nil.
func (t *target) workerKnownAs(ctx context.Context, pid int) *target {
	if t.workers[pid] != nil {
		return t.workers[pid]
	}
	found, err := bounded.Call(ctx, bounded.Patience, func() (*target, error) { return t.findDescendant(ctx, pid) })
	if err != nil || found == nil {
		return nil
	}
	if t.workers == nil {
		t.workers = map[int]*target{}
	}
	t.workers[pid] = found
	return found
}

func (t *target) findDescendant(ctx context.Context, pid int) (*target, error) {
	all, err := procfs.Processes(ctx)
	depth := len(procfs.Process(t.pid).Field("status", "NSpid"))
	for _, s := range all {
		if s.Start < t.start || depth < 2 && s.PID != pid || !slices.Contains(ancestorsOf(s.PID), t.pid) {
			continue
		}
		if ids := procfs.Process(s.PID).Field("status", "NSpid"); depth < 2 || len(ids) >= depth && ids[depth-1] == strconv.Itoa(pid) {
			return &target{pid: s.PID, start: s.Start, rank: snapshot.NoRank}, nil
		}
	}
	return nil, err
}

// workerThread returns a worker's main thread, without the frames that it has inherited from its rank.
func (n *node) workerThread(ws *sample) snapshot.Thread {
	t := ws.show(ws.threads[0])
	t.Name = known.LoaderWorker
	if stack := t.Samples[0].Stack; stack != nil {
		if i := slices.IndexFunc(stack.Frames, known.IsWorkerLoop); i >= 0 {
			t.Samples[0].Stack = n.shared.Stack(stack.Frames[:i+1], snapshot.EndOutermost)
		}
	}
	return t
}

// withWorkers returns the samples of ranks, and those of the workers that they wait for.
func withWorkers(samples []*sample) []*sample {
	all := slices.Clone(samples)
	for _, ps := range samples {
		all = append(all, ps.awaited...)
	}
	return all
}

func (t *target) workerPIDs() (pids []int) {
	for _, w := range t.workers {
		pids = append(pids, w.pid)
	}
	slices.Sort(pids)
	return pids
}
