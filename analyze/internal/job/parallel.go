package job

import (
	"fmt"
	"golang.org/x/sync/errgroup"
	"runtime"
)

// inParts divides the indexes below n among the cores, if there are enough to
// be worth it, and returns the parts' results in order.
func inParts[R any](n int, work func(first, end int) R) []R {
	results := make([]R, max(min(runtime.GOMAXPROCS(0), n/leastPart), 1))
	if len(results) == 1 {
		results[0] = work(0, n)
		return results
	}
	tasks := make([]func(), len(results))
	for i := range results {
		tasks[i] = func() { results[i] = work(n*i/len(results), n*(i+1)/len(results)) }
	}
	Together(tasks...)
	return results
}

// Together runs the tasks side by side, and returns when all are done.
func Together(tasks ...func()) {
	var workers errgroup.Group
	for _, task := range tasks {
		workers.Go(func() (err error) {
			defer func() {
				if cause := recover(); cause != nil {
					err = fmt.Errorf("%v", cause)
				}
			}()
			task()
			return nil
		})
	}
	if err := workers.Wait(); err != nil {
		panic(err) // a bug, which the caller's goroutine can recover from
	}
}
