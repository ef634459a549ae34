// Package collect reads a live job, or local processes, into a snapshot. It
// does not judge what it sees, and never writes to a rank.
//
// The reading is done by agents: copies of the calling program, started on each
// node with AgentCommand as their first argument. A program that uses this
// package must then call ServeAgent.
package collect

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"hangdump/collect/internal/agent"
	"hangdump/collect/internal/launch"
	"hangdump/collect/snapshot"
)

// ErrJobID is in the error for a text that is no job id at all.
var ErrJobID = launch.ErrJobID

// A Target is a job or some processes. It is not safe for concurrent use.
type Target struct {
	selection agent.Request
	fleet     *launch.Fleet
	hosts     int

	// For a job only:
	scheduler launch.Scheduler
	job       *launch.Job
	account   launch.Account
}

// A Look says how to read a target.
type Look struct {
	Samples  int
	Interval time.Duration // from one sample's start to the next one's
	// Backend is one of Backends; "" is the native unwinder.
	Backend string

	// JobLogs asks for the tails of the job's output and error files and of the
	// ranks' own logs, and Logs are glob patterns for other files to read alike.
	JobLogs bool
	Logs    []string

	// Values asks for the numbers in the application's variables. They are the user's
	// data, which [snapshot.Snapshot.WithoutValues] takes out again.
	Values bool

	// Progress, if not nil, is told how many hosts are done.
	Progress func(done, total int)
}

// Job finds a batch job that runs or has just ended. Root acts as the job's
// owner from here on. The scheduler's launcher gets launcherArgs as well.
func Job(ctx context.Context, id string, launcherArgs ...string) (*Target, error) {
	scheduler, job, err := launch.FindJob(ctx, id)
	if err != nil {
		return nil, err
	}
	if job.Loose && len(launcherArgs) > 0 {
		return nil, fmt.Errorf("job %s is not Slurm's, so no srun is run: leave --srun-arg out, and change its ssh with --rsh", job.ID)
	}
	account, err := launch.AccountFor(ctx, job)
	if err != nil {
		return nil, err
	}
	selection := agent.Request{Job: job.Key, Parts: job.Parts, Step: job.Step, Loose: job.Loose}
	t := &Target{selection: selection, hosts: len(job.Hosts), scheduler: scheduler, job: job, account: account}
	if job.Ended == "" {
		t.fleet, err = launch.NewFleet(job.Hosts, scheduler.Routes(ctx, job, account, launcherArgs), account)
	}
	return t, err
}

// Processes returns processes of this machine. A launcher stands for the ranks below it.
func Processes(pids ...int) *Target {
	return &Target{selection: agent.Request{PIDs: slices.Clone(pids)}, hosts: 1, fleet: launch.LocalFleet(launch.Account{})}
}

// Ended returns the state, such as "TIMEOUT", of a job that was no longer
// running when it was found. Only its logs are left to collect.
func (t *Target) Ended() string {
	if t.job == nil {
		return ""
	}
	return t.job.Ended
}

// Collect reads the target. When ctx ends, it returns what has arrived; what
// has not is listed as missing. It fails only if there is nothing to report.
// A later call does not wait again for hosts that could not be reached.
func (t *Target) Collect(ctx context.Context, look Look) (*snapshot.Snapshot, error) {
	began := time.Now()
	logs := make(chan localLogs, 1)
	go func() { logs <- t.readLogs(ctx, look) }()

	live := &snapshot.Snapshot{}
	if t.Ended() == "" {
		var err error
		if live, err = t.sample(ctx, look); err != nil {
			return nil, err
		}
	}
	if t.selection.Name != "" {
		t.reviewNamed(live)
	}
	s := t.addLogs(ctx, look, live, <-logs)
	s.Job.Time = began
	if t.job != nil {
		s.Job.ID, s.Job.Name, s.Job.Hosts = t.job.ID, t.job.Name, t.job.Hosts
	}
	silent := slices.ContainsFunc(s.Missing, func(m snapshot.Missing) bool { return m.Kind == snapshot.HostSilent })
	if len(s.Processes) == 0 && !slices.ContainsFunc(s.Events, func(e snapshot.Event) bool { return !e.Kind.OfOwnLog() }) && !silent {
		return nil, t.nothing(s, look)
	}
	if t.Ended() != "" {
		s.Warnings = append(s.Warnings, fmt.Sprintf("job %s had ended (%s), so only its logs were read", t.job.ID, t.Ended()))
	}
	return s, nil
}

// nothing explains an empty snapshot.
func (t *Target) nothing(s *snapshot.Snapshot, look Look) error {
	switch {
	case t.selection.Name != "":
		return t.nothingNamed(s)
	case len(s.Missing) > 0 && t.job == nil:
		return errors.New(s.Missing[0].Reason)
	case len(s.Missing) > 0:
		return errors.New(about(s.Missing[0].Hosts, s.Missing[0].Reason))
	case t.job == nil:
		return errors.New("no rank runs below these processes; give the pid of a rank or of its launcher")
	case t.Ended() == "":
		return fmt.Errorf("job %s has no ranks now: it is between steps or runs only its script; try again, or use collect --pid on its node", t.job.ID)
	case look.JobLogs && len(t.job.Logs) > 0:
		return fmt.Errorf("job %s has ended (%s), and its logs show no stack or failure; next time, collect while it hangs", t.job.ID, t.Ended())
	}
	return fmt.Errorf("job %s has ended (%s); run hangdump analyze on its log", t.job.ID, t.Ended())
}

// Backends returns the names of the ways to take stacks, the native one first.
func Backends() []string { return agent.Backends() }
