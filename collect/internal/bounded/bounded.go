// Package bounded runs work that may never return, such as a read from a dead
// mount, and abandons it at a deadline. The process must end soon afterwards.
package bounded

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"
)

// Patience is how long one read of /proc, of a rank's memory or of a file may
// take. Any of them can block for good on a dead mount.
const Patience = 3 * time.Second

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

	// Time is counted in steps, so that a pause of the whole agent uses up
	// one step and not all of them.
	const steps = 4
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

// Each calls work on every item as Call does, a few at a time. A slow call
// gives up its place, so that many stuck ones cost little more than one.
func Each[T, R any](ctx context.Context, limit time.Duration, items []T, work func(T) (R, error)) []Result[R] {
	const slow = 100 * time.Millisecond
	results := make([]Result[R], len(items))
	places := make(chan struct{}, min(2*runtime.GOMAXPROCS(0), 16))
	var group sync.WaitGroup
	for i, item := range items {
		places <- struct{}{}
		group.Go(func() {
			leave := sync.OnceFunc(func() { <-places })
			defer leave()
			defer time.AfterFunc(slow, leave).Stop()
			results[i].Value, results[i].Err = Call(ctx, limit, func() (R, error) { return work(item) })
		})
	}
	group.Wait()
	return results
}
