package watch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"hangdump/analyze"
	"hangdump/collect"
	"hangdump/collect/snapshot"
)

// A pair is two ranks, each in a receive from the other.
type pair struct {
	moves bool
	extra []snapshot.Measure
}

// A fakeJob plays pairs of ranks, on the test's own clock.
type fakeJob struct {
	pairs func(elapsed time.Duration) ([]pair, error)
	began time.Time

	mutex   sync.Mutex
	endedAt time.Duration
	saved   []analyze.Kind
	notices string
}

func (j *fakeJob) Collect(ctx context.Context, look collect.Look) (*snapshot.Snapshot, error) {
	first, window := time.Now(), time.Duration(look.Samples-1)*look.Interval
	before, _ := j.pairs(time.Since(j.began))
	if !sleep(ctx, window) {
		return nil, ctx.Err()
	}
	pairs, err := j.pairs(time.Since(j.began))
	if err != nil {
		return nil, err
	}
	stack := &snapshot.Stack{End: snapshot.EndOutermost, Frames: []*snapshot.Frame{{Raw: "MPI_Recv"}, {Raw: "main", Function: "main"}}}
	read := func(n int) snapshot.Arg { return snapshot.Arg{Value: int64(n), Source: snapshot.Dataflow} }
	s, last := &snapshot.Snapshot{Worlds: []snapshot.World{{Size: 2 * len(pairs), Searched: true}}}, look.Samples-1
	for rank := range 2 * len(pairs) {
		p := snapshot.Process{Rank: rank, PID: 100 + rank, Origin: snapshot.Live, Threads: []snapshot.Thread{{TID: 1}}}
		for i := range look.Samples {
			p.Times = append(p.Times, first.Add(time.Duration(i)*look.Interval))
			p.Threads[0].Samples = append(p.Threads[0].Samples, snapshot.Sample{Stack: stack, CPU: uint32(i), State: snapshot.Running})
		}
		p.Waits = []snapshot.Wait{{
			TID: 1, Call: "MPI_Recv", Direction: snapshot.Receive, Peer: read(rank ^ 1), Tag: read(0), Count: read(1),
			Comm: &snapshot.Comm{Name: "MPI_COMM_WORLD"}, Seen: look.Samples, Last: last,
		}}
		returned := snapshot.Measure{Test: snapshot.ReturnBreakpoint, Outcome: snapshot.Checked, TID: 1, Call: "MPI_Recv", Window: window}
		if pairs[rank/2].moves || len(before) > 0 && before[rank/2].moves {
			returned.Count = 1
		}
		for _, m := range append([]snapshot.Measure{returned}, pairs[rank/2].extra...) {
			m.Last = last
			p.Progress = append(p.Progress, m)
		}
		s.Processes = append(s.Processes, p)
	}
	return s, nil
}

func (j *fakeJob) Status(context.Context) (collect.Status, error) {
	return collect.Status{Running: true}, nil
}

func (j *fakeJob) Breakpoints(context.Context) bool { return true }

func (j *fakeJob) End(context.Context) error {
	j.endedAt = time.Since(j.began)
	return nil
}

const after = 10 * time.Minute

// watchForHours runs a watchdog with --kill, as changed by setUp, until it ends the job or three hours pass.
func watchForHours(t *testing.T, job *fakeJob, setUp func(context.Context, *Watchdog)) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Hour)
		defer cancel()
		job.began = time.Now()
		w := &Watchdog{Job: job, Signs: &Signs{}, After: after, Timeout: time.Minute, Poll: time.Minute, Kill: true}
		w.Publish = func(_ string, _ *snapshot.Snapshot, r *analyze.Report) (string, error) {
			job.saved = append(job.saved, r.Findings[0].Kind)
			return "saved", nil
		}
		w.Notice = func(format string, args ...any) {
			job.mutex.Lock()
			defer job.mutex.Unlock()
			job.notices += fmt.Sprintf(format, args...) + "\n"
		}
		if setUp != nil {
			setUp(ctx, w)
		}
		if killed := w.Run(ctx); killed != (job.endedAt > 0) {
			t.Errorf("Run says %v, and the job was ended at %v", killed, job.endedAt)
		}
	})
}

func TestWatchdog(t *testing.T) {
	always := func(pairs ...pair) func(time.Duration) ([]pair, error) {
		return func(time.Duration) ([]pair, error) { return pairs, nil }
	}
	hangsAt := func(when, until time.Duration) func(time.Duration) ([]pair, error) {
		return func(elapsed time.Duration) ([]pair, error) {
			return []pair{{moves: elapsed < when || elapsed > until}}, nil
		}
	}
	writes := func(ctx context.Context, w *Watchdog) {
		go func() {
			for sleep(ctx, after*9/10) {
				w.Signs.Reset()
			}
		}()
	}
	unsaved := func(_ context.Context, w *Watchdog) {
		w.Publish = func(string, *snapshot.Snapshot, *analyze.Report) (string, error) { return "", errors.New("no space") }
	}
	timer := pair{extra: []snapshot.Measure{{Test: snapshot.Timers, Outcome: snapshot.Checked, Count: 1}}}
	deadlock := []analyze.Kind{analyze.Deadlock}

	for _, c := range []struct {
		name  string
		pairs func(time.Duration) ([]pair, error)
		setUp func(context.Context, *Watchdog)
		saved []analyze.Kind
		says  string
		// hangs is when the hang begins that must be ended, between 1 and 3 times --after later. It is -1 for none.
		hangs time.Duration
	}{
		{"a deadlock", always(pair{}), nil, deadlock, "ending the job", 0},
		{"a deadlock after an hour", hangsAt(time.Hour, 9*time.Hour), nil, deadlock, "ending the job", time.Hour},
		{"a silent healthy job", always(pair{moves: true}), nil, nil, "possible livelock", -1},
		{"a wait shorter than --after", hangsAt(0, after), nil, nil, "", -1},
		{"a job that writes", always(pair{}), writes, nil, "", -1},
		{"a timer", always(timer), nil, deadlock, "rank 0 has a timer", -1},
		{"a deadlock beside heartbeats", always(pair{}, pair{moves: true}), nil, deadlock, "other ranks still make progress", -1},
		{"no --kill", always(pair{}), func(_ context.Context, w *Watchdog) { w.Kill = false }, deadlock, "", -1},
		{"a full disk", always(pair{}), unsaved, nil, "its snapshot is not saved", -1},
		{"ranks that cannot be read", func(time.Duration) ([]pair, error) { return nil, errors.New("refused") }, nil, nil, "cannot be read: refused", -1},
		{"trusted silence", always(timer), func(_ context.Context, w *Watchdog) { w.TrustSilence = true }, deadlock, "ending the job", 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			job := &fakeJob{pairs: c.pairs}
			watchForHours(t, job, c.setUp)
			inTime := job.endedAt >= c.hangs+after && job.endedAt <= c.hangs+3*after+time.Minute
			if c.hangs < 0 && job.endedAt > 0 || c.hangs >= 0 && !inTime {
				t.Errorf("ended at %v", job.endedAt)
			}
			if !slices.Equal(job.saved, c.saved) || !strings.Contains(job.notices, c.says) {
				t.Errorf("saved %v, want %v; said %q, want %q", job.saved, c.saved, job.notices, c.says)
			}
		})
	}
}
