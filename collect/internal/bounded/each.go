package bounded

import (
	"context"
	"runtime"
	"sync"
	"time"
)

// slow is the time after which a call gives up its place.
const slow = 100 * time.Millisecond

// Each calls work on every item as Call does, a few at a time. A slow call
// gives up its place, so that many stuck ones cost little more than one.
//
// Most calls take microseconds, less than a goroutine and a timer of their own would.
// So a few workers take the items in turn, and the caller watches them all.
func Each[T, R any](ctx context.Context, limit time.Duration, items []T, work func(T) (R, error)) []Result[R] {
	b := &batch[T, R]{
		ctx: ctx, items: items, work: work, done: make(chan struct{}),
		results: make([]Result[R], len(items)), running: map[int]time.Duration{},
	}
	if len(items) == 0 {
		return b.results
	}
	for range min(2*runtime.GOMAXPROCS(0), 16, len(items)) {
		go b.serve()
	}
	ticker := time.NewTicker(min(slow, limit) / steps)
	defer ticker.Stop()
	for last := time.Now(); ; {
		select {
		case <-b.done:
			return b.results
		case <-ctx.Done():
			b.cancel()
			return b.results
		case <-ticker.C:
			now := time.Now()
			b.age(min(now.Sub(last), limit/steps), limit)
			last = now
		}
	}
}

// A batch is the state of one call of Each.
type batch[T, R any] struct {
	ctx   context.Context
	items []T
	work  func(T) (R, error)
	done  chan struct{}

	mutex   sync.Mutex
	results []Result[R]
	next    int
	running map[int]time.Duration // the ages of the calls that are awaited, by index
}

// serve works on items until none is left, or another worker has taken its place.
func (b *batch[T, R]) serve() {
	for {
		i, item, ok := b.take()
		if !ok {
			return
		}
		value, err := Recover(func() (R, error) { return b.work(item) })
		if !b.deliver(i, Result[R]{value, err}) {
			return
		}
	}
}

func (b *batch[T, R]) take() (i int, item T, ok bool) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.next == len(b.items) || b.ctx.Err() != nil {
		return 0, item, false
	}
	i = b.next
	b.next++
	b.running[i] = unseen
	return i, b.items[i], true
}

// unseen is the age of a call that began after the last tick. It may be an instant old.
const unseen = -1

// deliver drops the result of an abandoned call. It reports whether the worker still has its place.
func (b *batch[T, R]) deliver(i int, r Result[R]) bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	age, awaited := b.running[i]
	if awaited {
		b.settle(i, r)
	}
	return awaited && age < slow
}

func (b *batch[T, R]) settle(i int, r Result[R]) {
	b.results[i] = r
	delete(b.running, i)
	if len(b.running) == 0 && b.next == len(b.items) {
		close(b.done)
	}
}

// age lets time pass for the running calls.
func (b *batch[T, R]) age(step, limit time.Duration) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for i, before := range b.running {
		now := before + step
		if before == unseen {
			now = 0
		}
		b.running[i] = now
		if before < slow && now >= min(slow, limit) {
			go b.serve()
		}
		if now >= limit {
			b.settle(i, Result[R]{Err: ErrStuck})
		}
	}
}

// cancel abandons the running calls, and those that have not begun.
func (b *batch[T, R]) cancel() {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for i := range b.results {
		if _, running := b.running[i]; running || i >= b.next {
			b.results[i].Err = b.ctx.Err()
		}
	}
	clear(b.running)
	b.next = len(b.items)
}
