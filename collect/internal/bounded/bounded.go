// Package bounded runs work that may never return, such as a read from a dead
// mount, and abandons it at a deadline. The process must end soon afterwards.
package bounded

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Patience is how long one read of /proc, of a rank's memory or of a file may
// take. Any of them can block for good on a dead mount.
const Patience = 3 * time.Second

// Time is counted in steps, so that a pause of the whole agent uses up
// one step and not all of them.
const steps = 4

// ErrStuck says that work was abandoned at its deadline.
var ErrStuck = errors.New("the kernel does not answer in time: a mount may be dead, or the node overloaded")

// A Result is what one call of work returned.
type Result[R any] struct {
	Value R
	Err   error
}

// Call calls work, and abandons it when the limit has passed. An abandoned
// call may run on at any time, so work must only return what it finds, and
// change nothing that its caller reads.
func Call[R any](ctx context.Context, limit time.Duration, work func() (R, error)) (R, error) {
	var none R
	if err := ctx.Err(); err != nil {
		return none, err
	}
	done := make(chan Result[R], 1)
	go func() {
		var r Result[R]
		r.Value, r.Err = Recover(work)
		done <- r
	}()

	ticker := time.NewTicker(limit / steps)
	defer ticker.Stop()
	for range steps {
		select {
		case r := <-done:
			return r.Value, r.Err
		case <-ctx.Done():
			return none, ctx.Err()
		case <-ticker.C:
		}
	}
	return none, ErrStuck
}

// Recover calls work, and turns a panic into an error.
func Recover[R any](work func() (R, error)) (value R, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error: %v", cause)
		}
	}()
	return work()
}
