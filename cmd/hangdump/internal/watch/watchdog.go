// Package watch takes the dump by itself when a job hangs.
//
// A Wrapper is the thin parent of the job's command. The Watchdog runs in a process
// of its own, so that nothing which befalls it can reach the job.
package watch

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"hangdump/analyze"
	"hangdump/collect"
	"hangdump/collect/snapshot"
)

// A Job is what a Watchdog watches.
type Job interface {
	Collect(ctx context.Context, look collect.Look) (*snapshot.Snapshot, error)
	// Status says how the scheduler sees the job. One that has no scheduler runs without a limit.
	Status(ctx context.Context) (collect.Status, error)
	// Breakpoints reports whether the kernels are not known to refuse them.
	Breakpoints(ctx context.Context) bool
	End(ctx context.Context) error
}

// A Watchdog watches one job until it ends.
type Watchdog struct {
	Job   Job
	Signs *Signs

	After        time.Duration // without progress, that makes a hang
	Timeout      time.Duration // for a look, beyond its own length
	Poll         time.Duration // between two questions for the job's Status
	Kill         bool
	TrustSilence bool
	Hook         string          // a shell command for each hang
	Now          <-chan struct{} // asks for a snapshot at once

	// Publish saves a snapshot, prints the cause and the report, and returns the file's name.
	Publish func(cause string, s *snapshot.Snapshot, r *analyze.Report) (string, error)
	Notice  func(format string, args ...any)

	mutex    sync.Mutex // keeps one report's lines together
	reported string     // the hang that was last reported, until the job moves
	saved    string     // its snapshot
}

// proofSamples are spread over the whole time that makes a hang.
const proofSamples = 21

// Run watches until ctx or the job ends, and reports whether it ended the job.
func (w *Watchdog) Run(ctx context.Context) (killed bool) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	w.beside(func() { w.Signs.watch(ctx, min(max(w.After/50, 10*time.Millisecond), time.Second)) })
	w.beside(func() { w.followStatus(ctx); stop() })
	w.beside(func() { w.serveRequests(ctx) })
	if w.Kill && !w.TrustSilence && !w.Job.Breakpoints(ctx) {
		w.Notice("the kernel refuses breakpoints, so no hang can be proven and --kill can only report; see --trust-silence")
	}

	// A job that turns out to be at work is left alone for longer each time.
	for pause := w.After / 10; w.Signs.awaitSilence(ctx, min(pause, w.After/2)); {
		silence, done := w.Signs.untilNext(ctx)
		if w.TrustSilence {
			killed = w.trust(silence)
		} else {
			killed, pause = w.probe(silence, pause)
		}
		done()
		if killed {
			return true
		}
		w.reported = ""
	}
	return false
}

// beside runs a task whose failure ends only that task.
func (w *Watchdog) beside(task func()) {
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				w.Notice("internal error in the watchdog: %v; the job runs on", cause)
			}
		}()
		task()
	}()
}

// probe looks at the ranks again and again for as long as one silence lasts.
func (w *Watchdog) probe(silence context.Context, pause time.Duration) (killed bool, next time.Duration) {
	var noticed, complained bool
	for {
		s, report, err := w.look(silence, w.glance())
		if err == nil && report.Progress().Stalled {
			// The breakpoints stay armed for the whole time that makes a hang.
			s, report, err = w.look(silence, collect.Look{Samples: proofSamples, Interval: w.After / (proofSamples - 1), JobLogs: true, Values: true})
		}
		pause = min(2*pause, w.After)
		overdue := w.Signs.Silence() >= w.After
		switch {
		case silence.Err() != nil:
			return false, pause
		case err != nil:
			if overdue && !complained {
				w.Notice("no output for %s, and the ranks cannot be read: %v", w.After, err)
				complained = true
			}
		case !report.Progress().Stalled:
			w.reported = ""
			if overdue && !noticed {
				w.Notice("possible livelock: no output for %s, but the ranks still communicate or move; the job runs on", w.After)
				noticed = true
			}
		case !w.overtaken(silence, s, report):
			if w.hang(silence, s, report, "no progress", report.Progress()) {
				return true, pause
			}
		}
		if !sleep(silence, pause) {
			return false, pause
		}
	}
}

// overtaken reports whether a doubtful look is out of date. A look follows the
// processes that were there at its start, and so misses a script's next step.
// Between two steps there are no ranks, which is an error.
func (w *Watchdog) overtaken(silence context.Context, s *snapshot.Snapshot, report *analyze.Report) bool {
	if report.Progress().Hung || nameOf(report) == w.reported {
		return false
	}
	now, again, err := w.look(silence, w.glance())
	return err != nil || !again.Progress().Stalled || !maps.Equal(identities(s), identities(now))
}

type identity struct {
	host  string
	pid   int
	start uint64
}

func identities(s *snapshot.Snapshot) map[identity]bool {
	all := map[identity]bool{}
	for i := range s.Processes {
		if p := &s.Processes[i]; p.Origin == snapshot.Live {
			all[identity{p.Host, p.PID, p.Start}] = true
		}
	}
	return all
}

// nameOf tells one hang from another.
func nameOf(report *analyze.Report) string {
	verdict := report.Findings[0]
	return fmt.Sprint(verdict.Kind, verdict.Suspects, verdict.Call)
}

// trust takes one silence for a hang, if it lasts.
func (w *Watchdog) trust(silence context.Context) (killed bool) {
	for w.Signs.awaitSilence(silence, w.After) {
		s, report, err := w.look(silence, w.fullLook())
		switch {
		case silence.Err() != nil:
		case err != nil:
			w.Notice("no output for %s, but the job runs on, since its ranks cannot be read: %v", w.After, err)
		case report.Findings[0].Kind == analyze.Stopped: // it was not allowed to write
			w.hang(silence, s, report, "no output", analyze.Progress{Doubt: "it is stopped"})
			w.Signs.Reset()
		case w.hang(silence, s, report, "no output", analyze.Progress{Hung: true}): // the user has vouched for it
			return true
		}
		sleep(silence, w.After)
	}
	return false
}

// hang reports a hang unless it has been already, and ends the job if it may.
func (w *Watchdog) hang(silence context.Context, s *snapshot.Snapshot, report *analyze.Report, lack string, progress analyze.Progress) (killed bool) {
	ending := w.Kill && progress.Hung
	if this := nameOf(report); this != w.reported || ending && w.saved == "" {
		fresh := this != w.reported
		w.reported, w.saved = this, w.publish(fmt.Sprintf("%s for %s", lack, w.After), s, report)
		if w.Kill && !ending {
			w.Notice("the job is not ended, since it may be healthy: %s", progress.Doubt)
		}
		if fresh && w.Hook != "" {
			w.runHook(silence, s, report.Findings[0])
		}
	}
	if !ending {
		return false
	}
	if w.saved == "" {
		w.Notice("the job is not ended, since its snapshot is not saved")
		return false
	}
	w.Signs.poll()
	if silence.Err() != nil {
		return false
	}
	w.Notice("ending the job")
	// The job's own dying words must not call the end off half way.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(silence), 5*time.Minute)
	defer cancel()
	if err := w.Job.End(ctx); err != nil {
		w.Notice("the job could not be ended: %v", err)
		return false
	}
	return true
}

// publish returns the snapshot's name, or "" if it could not be saved.
func (w *Watchdog) publish(cause string, s *snapshot.Snapshot, report *analyze.Report) string {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	path, err := w.Publish(cause, s, report)
	if err != nil {
		w.Notice("the snapshot was not saved: %v", err)
	}
	return path
}

// glance is enough to see that a job is at work.
func (w *Watchdog) glance() collect.Look {
	return collect.Look{Samples: 2, Interval: min(w.After/4, time.Second)}
}

// fullLook is collect's own, or shorter where the user is in a hurry.
func (w *Watchdog) fullLook() collect.Look {
	return collect.Look{Samples: 5, Interval: min(w.After/8, 250*time.Millisecond), JobLogs: true, Values: true}
}

func (w *Watchdog) look(ctx context.Context, look collect.Look) (*snapshot.Snapshot, *analyze.Report, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(look.Samples)*look.Interval+w.Timeout)
	defer cancel()
	s, err := w.Job.Collect(ctx, look)
	if err != nil {
		return nil, nil, err
	}
	return s, analyze.Run(s), nil
}

// snapshotNow takes a snapshot whatever the job is doing.
func (w *Watchdog) snapshotNow(ctx context.Context, cause string) (taken bool) {
	s, report, err := w.look(ctx, w.fullLook())
	if err == nil {
		w.publish(cause, s, report)
	} else if ctx.Err() == nil {
		w.Notice("%s, but the ranks cannot be read: %v", cause, err)
	}
	return err == nil
}

func (w *Watchdog) serveRequests(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.Now:
			w.snapshotNow(ctx, "SIGUSR1 asks for a snapshot")
		}
	}
}

// followStatus returns when the job has ended. It takes a snapshot shortly
// before the time limit, and keeps a suspension from counting as silence.
func (w *Watchdog) followStatus(ctx context.Context) {
	const retry = 15 * time.Second
	var lead time.Duration
	taken := false
	for {
		pause := w.Poll
		status, err := w.Job.Status(ctx)
		if lead == 0 {
			lead = min(status.Left/4, 2*time.Minute)
		}
		switch {
		case err != nil:
			pause = min(pause, retry)
		case status.Ended:
			return
		case !status.Running:
			w.Signs.Reset()
		case status.Left == 0:
		case status.Left > lead: // the limit may be raised, even after the snapshot
			taken, pause = false, min(pause, max(status.Left-lead, time.Second))
		case !taken:
			taken, pause = w.snapshotNow(ctx, fmt.Sprintf("the time limit is %s away", status.Left)), min(pause, retry)
		}
		if !sleep(ctx, pause) {
			return
		}
	}
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
