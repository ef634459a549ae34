package launch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// A site may have the commands of several schedulers, of which only one has a
// server. So all are asked, and at once: a client can retry for minutes.

// Installed returns the schedulers whose commands this machine has, the preferred one first.
func Installed() []Scheduler {
	return slices.DeleteFunc([]Scheduler{slurm{}, pbs{}, lsf{}}, func(s Scheduler) bool { return !s.Installed() })
}

// ErrNoScheduler says that Installed is empty.
var ErrNoScheduler = errors.New("no Slurm, PBS or LSF here: squeue, qstat and bjobs are not on the PATH; " +
	"run this on the cluster's login node, or use collect --pid or --name")

// These errors leave the question to the other schedulers.
type (
	unanswered struct{ error }
	unknown    struct{ error } // it has no such job
)

func (e unanswered) Unwrap() error { return e.error }

// FindJob returns a job that runs or has just ended, and its scheduler.
func FindJob(ctx context.Context, id string) (Scheduler, *Job, error) {
	found := askAll(ctx, func(ctx context.Context, s Scheduler) (*Job, error) { return s.Find(ctx, id) })
	return found.scheduler, found.value, found.err
}

// SchedulerVersion returns the name and version of a scheduler that answers.
func SchedulerVersion(ctx context.Context) (string, error) {
	found := askAll(ctx, func(ctx context.Context, s Scheduler) (string, error) {
		version, err := s.Version(ctx)
		if err != nil {
			return "", unanswered{err}
		}
		return version, nil
	})
	return found.value, found.err
}

type answer[T any] struct {
	scheduler Scheduler
	value     T
	err       error
}

func (a answer[T]) settles() bool {
	return !errors.As(a.err, new(unanswered)) && !errors.As(a.err, new(unknown)) && !errors.Is(a.err, ErrJobID)
}

// askAll returns the first scheduler's answer that settles the question. Once
// there is one, those before it get only a little longer.
func askAll[T any](ctx context.Context, ask func(context.Context, Scheduler) (T, error)) answer[T] {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var answers []chan answer[T]
	for _, s := range Installed() {
		reply := make(chan answer[T], 1)
		answers = append(answers, reply)
		go func() {
			a := answer[T]{scheduler: s}
			if a.value, a.err = ask(ctx, s); a.settles() {
				time.AfterFunc(patience, cancel)
			}
			reply <- a
		}()
	}
	failure := ErrNoScheduler
	for i, reply := range answers {
		switch a := <-reply; {
		case a.settles():
			return a
		case i == 0, errors.Is(failure, ErrJobID) && !errors.Is(a.err, ErrJobID):
			failure = a.err
		case !errors.Is(a.err, ErrJobID):
			failure = fmt.Errorf("%w. Also, %w", failure, a.err)
		}
	}
	return answer[T]{err: failure}
}
