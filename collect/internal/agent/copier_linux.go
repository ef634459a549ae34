package agent

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"time"

	"golang.org/x/sys/unix"

	"hangdump/collect/internal/procfs"
	"hangdump/collect/snapshot"
)

const (
	// copyLimit bounds the wait for a thread to get a CPU, and cpuLimit the CPU
	// time that it may spend meanwhile without becoming readable.
	copyLimit = 3 * time.Second
	cpuLimit  = longWatch + 100*time.Millisecond
	// wakeLimit is how long perf waits for a sleeping thread to wake by itself.
	wakeLimit = 20 * time.Millisecond
)

var errNoSafeWay = errors.New("the thread stayed in the kernel, or could not be stopped without disturbing its calls")

// A copier gets one copy of one thread's stack, by the first of three ways that
// opens: the thread sleeps, perf samples it, or a stop is safe. Its work may be
// abandoned, so it is passed by value and shares nothing that changes.
type copier struct {
	tid  int
	dir  procfs.Dir
	maps *procfs.Maps
	// allRegisters says that the two registers which a sleeping thread shows are not enough.
	allRegisters bool
	history
}

// copyAsleep returns nil if the thread runs, or keeps waking.
func (c *copier) copyAsleep(before procfs.Syscall) (*stackCopy, error) {
	for try := 0; try < 3 && before.Asleep; try++ {
		runs := c.dir.Text("schedstat")
		stack, err := copyStack(c.tid, c.maps, entryRegisters(before), c.farPages)
		after, _ := c.dir.Syscall()
		// A loop can go round during the copy, and sleep in the same place again. A
		// transfer wakes too often to be caught still, but as a rule stays in its call.
		still := c.dir.Text("schedstat") == runs || try > 0 && effectOfStop(c.dir, after) == harmful
		if after == before && still {
			if err == nil {
				stack.asleep = after
			}
			return stack, err
		}
		before = after
	}
	return nil, nil
}

// copy looks at the thread again after each pause. It returns nil and no error
// if the thread sleeps on, and its other registers cannot be had.
func (c *copier) copy(ctx context.Context, p *perf, pause time.Duration) (*stackCopy, error) {
	for began := time.Now(); time.Since(began) < copyLimit && ctx.Err() == nil; time.Sleep(pause) {
		// This fails where the process may not be read, though perf might sample it.
		if _, err := c.dir.Syscall(); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		event, err := p.open(c.tid)
		switch {
		case err == nil:
			stack, err := c.awaitSample(ctx, event, pause)
			event.close()
			if stack != nil || err != nil {
				return stack, err
			}
			return c.awaitStop(ctx, pause, false)
		case procfs.IsGone(err):
			return nil, err
		case !errors.Is(err, errNoRing), p.rings.Load() == 0 && time.Since(began) > briefWatch:
			return c.awaitStop(ctx, pause, true)
		}
	}
	return nil, errNoSafeWay
}

// awaitSample returns nil and no error if all registers are wanted and the thread does not wake.
func (c *copier) awaitSample(ctx context.Context, event *perfEvent, pause time.Duration) (*stackCopy, error) {
	for began := time.Now(); time.Since(began) < copyLimit && ctx.Err() == nil; time.Sleep(pause) {
		if stack := event.sample(); stack != nil {
			stack.addFarPages(c.tid, c.farPages, stack.sampled)
			return stack, nil
		}
		entry, err := c.dir.Syscall()
		switch {
		case procfs.IsGone(err) && c.hasEnded():
			return nil, err
		case !entry.Asleep:
			if event.ranFor() > cpuLimit {
				return nil, errNoSafeWay
			}
		case !c.allRegisters:
			if stack, err := c.copyAsleep(entry); stack != nil || err != nil {
				return stack, err
			}
		default:
			if err := c.watch(0); err != nil || c.isParked() || time.Since(began) > wakeLimit {
				return nil, err
			}
		}
	}
	return nil, errNoSafeWay
}

// hasEnded tells an ended thread from a kernel that lacks the file syscall.
func (c *copier) hasEnded() bool {
	s, err := c.dir.Stat()
	return err != nil || s.State == snapshot.Zombie
}

// watch reads the thread's counters, which it last did so long ago.
func (c *copier) watch(elapsed time.Duration) error {
	now, err := readCounters(c.dir)
	if err != nil || now.state == snapshot.Zombie {
		return cmp.Or(err, error(unix.ESRCH))
	}
	c.observe(now)
	c.watched += elapsed
	return nil
}

// awaitStop watches the thread until it can be read asleep or be stopped.
// Unless running is set, it is stopped only in its sleep.
func (c *copier) awaitStop(ctx context.Context, pause time.Duration, running bool) (*stackCopy, error) {
	if err := c.watch(0); err != nil {
		return nil, err
	}
	began, cpuThen := time.Now(), c.now.cpu
	asleep, awake := 0, 1 // how often it was found so
	for time.Since(began) < copyLimit && c.now.cpu-cpuThen < cpuLimit && ctx.Err() == nil {
		entry, _ := c.dir.Syscall()
		effect := effectOfStop(c.dir, entry)
		if entry.Asleep && (c.now.state == snapshot.Sleeping || c.now.state == snapshot.Uninterruptible) {
			c.sleptIn(effect)
		}

		var stack *stackCopy
		var err error
		switch {
		case c.allRegisters && (entry.Asleep || !running) && time.Since(began) > 2*parkedAfter:
			return nil, nil
		case !entry.Asleep:
			awake++
			if running && c.mayStopRunning() {
				stack, err = c.copyStopped(ctx, func() bool { return sleepsOf(c.dir) == c.now.sleeps && !c.sleeps() })
			}
		case !c.allRegisters:
			// To take the first nap of a thread that mostly computes would show it waiting.
			asleep++
			if asleep >= awake || c.fragile || c.isKnown() {
				stack, err = c.copyAsleep(entry)
			}
		case c.now.state == snapshot.Stopped:
			stack, err = c.copyStopped(ctx, c.sleeps)
		case c.now.state == snapshot.Uninterruptible, effect != harmless:
			return nil, nil
		case c.mayStopAsleep():
			stack, err = c.copyStopped(ctx, c.sleepsHarmlessly)
			if stack != nil {
				c.expectSleep() // in the call that is restarted
			}
		}
		if stack != nil || err != nil {
			return stack, err
		}
		paused := time.Now()
		time.Sleep(pause)
		if err := c.watch(time.Since(paused)); err != nil {
			return nil, err
		}
	}
	return nil, errNoSafeWay
}

func (c *copier) sleeps() bool {
	entry, _ := c.dir.Syscall()
	return entry.Asleep
}

func (c *copier) sleepsHarmlessly() bool {
	entry, _ := c.dir.Syscall()
	return entry.Asleep && effectOfStop(c.dir, entry) == harmless
}

// copyStopped returns nil and no error if it is worth another try.
func (c *copier) copyStopped(ctx context.Context, isSafe func() bool) (*stackCopy, error) {
	tid, maps, far := c.tid, c.maps, c.farPages
	stack, err := whileStopped(ctx, tid, isSafe, func(t *tracee) (*stackCopy, error) { return copyStack(tid, maps, t.dwarf(), far) })
	switch {
	case err == nil:
		c.expectSleep() // the stop counts as one
		c.cpuThen = c.now.cpu
	case errors.Is(err, errChanged):
		return nil, nil
	case errors.Is(err, unix.EPERM) && debugger(c.dir) != 0:
		return nil, errNoSafeWay
	case errors.Is(err, unix.EPERM) && c.isHeld():
		return nil, nil
	}
	return stack, err
}

// isHeld reports whether an attach failed for a reason that says nothing about
// permission: another hangdump holds the thread, or it is ending.
func (c *copier) isHeld() bool {
	if c.dir.Number("status", "TracerPid") != 0 || c.dir.Link("exe") == "" {
		return true
	}
	// A tracer may have let go just now. Then reading is allowed, and so is ptrace as such.
	_, err := c.dir.Syscall()
	return err == nil && errors.Is(unix.PtraceInterrupt(c.tid), unix.ESRCH)
}
