package collect

import (
	"context"
	"errors"
	"slices"
	"time"

	"hangdump/collect/internal/launch"
)

// Status is how a batch job stands.
type Status struct {
	Running, Ended bool          // neither, while it is suspended or requeued
	Left           time.Duration // until its time limit; 0 if it has none
}

var errNoSupervisor = errors.New("only Slurm's jobs can be watched by id; put hangdump watch around the job's command instead")

func supervisor() (launch.Supervisor, bool) {
	for _, scheduler := range launch.Installed() {
		if s, ok := scheduler.(launch.Supervisor); ok {
			return s, true
		}
	}
	return nil, false
}

// EnclosingJob returns the id of the Slurm job that the caller runs in, or "".
func EnclosingJob() string {
	if s, ok := supervisor(); ok {
		return s.Enclosing()
	}
	return ""
}

// StepsOf returns the Slurm steps that these local processes launched, as ids for Job.
func StepsOf(ctx context.Context, pids ...int) ([]string, error) {
	if s, ok := supervisor(); ok {
		return s.StepsOf(ctx, pids)
	}
	return nil, nil
}

// Status asks how a job stands now.
func (t *Target) Status(ctx context.Context) (Status, error) {
	if s, ok := t.scheduler.(launch.Supervisor); ok {
		standing, err := s.Status(ctx, t.job)
		return Status(standing), err
	}
	return Status{}, errNoSupervisor
}

// Logs returns glob patterns for a job's output and error files.
func (t *Target) Logs() []string {
	if t.job == nil {
		return nil
	}
	return slices.Clone(t.job.Logs)
}

// Cancel has the scheduler end a job, or the step that its id named. It is the
// only thing in this package that changes a job.
func (t *Target) Cancel(ctx context.Context) error {
	if s, ok := t.scheduler.(launch.Supervisor); ok {
		return s.Cancel(ctx, t.job, t.account)
	}
	return errNoSupervisor
}
