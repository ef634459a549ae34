package watch

import (
	"context"
	"errors"
	"slices"
	"strings"
	"syscall"
	"time"

	"hangdump/collect"
	"hangdump/collect/snapshot"
)

// A Batch is a batch job that runs already.
type Batch struct {
	ID       string
	SrunArgs []string
	Target   *collect.Target // as it was found at the start
}

// Collect finds the job anew each time, since a node that was silent once may be back.
func (b Batch) Collect(ctx context.Context, look collect.Look) (*snapshot.Snapshot, error) {
	target, err := collect.Job(ctx, b.ID, b.SrunArgs...)
	if err != nil {
		return nil, err
	}
	if target.Ended() != "" {
		return nil, errors.New("the job has ended")
	}
	return target.Collect(ctx, look)
}

// Status implements Job.
func (b Batch) Status(ctx context.Context) (collect.Status, error) { return b.Target.Status(ctx) }

// Breakpoints implements Job.
func (b Batch) Breakpoints(ctx context.Context) bool { return breakpoints(ctx, b.Target) }

// End implements Job. The scheduler sees to it that no rank is left.
func (b Batch) End(ctx context.Context) error { return b.Target.Cancel(ctx) }

func breakpoints(ctx context.Context, target *collect.Target) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	checks, _ := target.Check(ctx)
	return !slices.ContainsFunc(checks, func(c collect.Check) bool { return c.Name == "breakpoints" && !c.OK })
}

// A Command is a local process with all that it starts, here and through srun.
// The other steps of its job are none of its business.
type Command struct {
	PID      int
	SrunArgs []string
	// Ending is called before the command is ended.
	Ending func()
}

// steps returns the command's Slurm steps.
func (c Command) steps(ctx context.Context) ([]string, error) {
	var sruns []int
	for _, p := range family(c.PID) {
		if p.Name == "srun" {
			sruns = append(sruns, p.PID)
		}
	}
	if len(sruns) == 0 {
		return nil, nil
	}
	steps, err := collect.StepsOf(ctx, sruns...)
	if err == nil && len(steps) == 0 {
		err = errors.New("srun has not started its step yet")
	}
	return steps, err
}

// Collect implements Job.
func (c Command) Collect(ctx context.Context, look collect.Look) (*snapshot.Snapshot, error) {
	before := family(c.PID)
	s, err := c.collectRanks(ctx, look)
	if err != nil {
		return nil, err
	}
	ranks := map[int]bool{}
	for i := range s.Processes {
		ranks[s.Processes[i].PID] = true
	}
	if name := worker(before, family(c.PID), ranks); name != "" {
		s.Job.Facts = append(s.Job.Facts, snapshot.Fact{Name: snapshot.JobWorker, Value: name})
	}
	return s, nil
}

func (c Command) collectRanks(ctx context.Context, look collect.Look) (*snapshot.Snapshot, error) {
	steps, err := c.steps(ctx)
	if err != nil {
		return nil, err
	}
	if len(steps) == 0 {
		s, err := collect.Processes(c.PID).Collect(ctx, look)
		if err == nil {
			s.Job.ID = collect.EnclosingJob()
		}
		return s, err
	}
	parts, errs := make([]*snapshot.Snapshot, len(steps)), make(chan error)
	for i, step := range steps {
		go func() {
			var err error
			parts[i], err = Batch{ID: step, SrunArgs: c.SrunArgs}.Collect(ctx, look)
			errs <- err
		}()
	}
	for range steps {
		err = errors.Join(err, <-errs)
	}
	if err != nil {
		return nil, err
	}
	return snapshot.Merge(parts...), nil
}

// Status implements Job. The command runs until the wrapper says otherwise.
func (c Command) Status(ctx context.Context) (collect.Status, error) {
	id := collect.EnclosingJob()
	if id == "" {
		steps, err := c.steps(ctx)
		if len(steps) == 0 {
			return collect.Status{Running: true}, err
		}
		id, _, _ = strings.Cut(steps[0], ".")
	}
	target, err := collect.Job(ctx, id)
	if err != nil {
		return collect.Status{}, err
	}
	status, err := target.Status(ctx)
	status.Ended = false
	return status, err
}

// Breakpoints implements Job. This host stands for the others, which saves a step.
func (c Command) Breakpoints(ctx context.Context) bool {
	return breakpoints(ctx, collect.Processes(c.PID))
}

// grace is how long launchers get to end their ranks in order.
const grace = 10 * time.Second

// End implements Job.
func (c Command) End(ctx context.Context) error {
	c.Ending()
	steps, _ := c.steps(ctx)
	left := family(c.PID)
	signal := func(s syscall.Signal) {
		for _, p := range left {
			_ = syscall.Kill(p.PID, s) // it may have ended since
		}
	}
	signal(syscall.SIGTERM)
	for began := time.Now(); len(left) > 0; left = collect.Family(left...) {
		if time.Since(began) > grace {
			signal(syscall.SIGKILL)
		}
		if time.Since(began) > 2*grace || !sleep(ctx, 20*time.Millisecond) {
			break // on a dead mount, not even SIGKILL ends a process
		}
	}
	// Ranks on other nodes can outlive their srun. A step that has ended is not found.
	for _, step := range steps {
		if target, err := collect.Job(ctx, step); err == nil && target.Ended() == "" {
			_ = target.Cancel(ctx)
		}
	}
	return nil
}
