package agent

import (
	"context"
	"maps"
	"slices"
	"sync"

	"hangdump/collect/internal/bounded"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// progress runs the tests of whether ranks get anywhere, from the first sample to the last.
type progress struct {
	refused bool // breakpoints do not work here
	finder  callFinder
	threads map[*target]map[int]*threadWatch
	pages   func() *pageWatch
	traffic *trafficWatch
}

// newProgress must be called while no rank is stopped: a node's first breakpoint is slow.
func newProgress() *progress {
	return &progress{refused: tryBreakpoint() != nil, threads: map[*target]map[int]*threadWatch{}}
}

// observe takes in a sample. Unless it is the last, it sets breakpoints by it.
func (p *progress) observe(ctx context.Context, looks []*look, last bool) {
	type poller struct {
		watch  *threadWatch
		view   *view
		thread *thread
	}
	var watches []*threadWatch
	var pollers []poller
	for _, l := range looks {
		for _, th := range l.threads {
			if w := p.watchOf(l, th); w != nil {
				w.observe(th)
				watches = append(watches, w)
				if w.unblocked && !w.moved && len(w.tried) == 0 && th.stack != nil {
					pollers = append(pollers, poller{w, l.binaries, th})
				}
			}
		}
	}
	if last {
		return
	}

	for i, r := range bounded.Each(ctx, analysisLimit, pollers, func(t poller) ([]entry, error) { return p.finder.entries(t.view, t.thread.trace), nil }) {
		pollers[i].watch.entries = r.Value
	}
	for _, w := range watches {
		w.rearm()
	}

	if p.traffic == nil {
		p.traffic = watchTraffic(ctx)
		p.pages = sync.OnceValue(func() *pageWatch { return watchPages(ctx, looks) })
		go p.pages()
	}
}

// watchOf returns the watch on a main thread or one that was seen in MPI, and nil for others.
func (p *progress) watchOf(l *look, th *thread) *threadWatch {
	w := p.threads[l.target][th.tid]
	if w != nil {
		return w
	}
	if th.stack == nil || th.tid != l.pid && known.Locate(th.stack.Frames).Call == "" {
		return nil
	}
	if p.threads[l.target] == nil {
		p.threads[l.target] = map[int]*threadWatch{}
	}
	w = &threadWatch{tid: th.tid, refused: p.refused, tried: map[entry]bool{}}
	p.threads[l.target][th.tid] = w
	return w
}

// finish fills in the measures of the processes, which stand for the targets one by one.
func (p *progress) finish(ctx context.Context, targets []*target, processes []snapshot.Process) {
	if p.traffic == nil {
		return
	}
	for i, t := range targets {
		for _, tid := range slices.Sorted(maps.Keys(p.threads[t])) {
			processes[i].Progress = append(processes[i].Progress, p.threads[t][tid].finish()...)
		}
	}
	pages := p.pages().finish(ctx, targets)
	for i, r := range p.traffic.finish(ctx, targets) {
		if m, ok := pages[targets[i]]; ok {
			processes[i].Progress = append(processes[i].Progress, m)
		}
		processes[i].Progress = append(processes[i].Progress, r.Value.measures...)
		processes[i].Connections = r.Value.unanswered
	}
}

// close frees the breakpoints that finish has not.
func (p *progress) close() {
	for _, watches := range p.threads {
		for _, w := range watches {
			w.closeAll()
		}
	}
}
