package agent

import (
	"strconv"
	"strings"
	"time"

	"hangdump/collect/internal/procfs"
	"hangdump/collect/snapshot"
)

// This file decides when a thread that runs may be stopped, where perf is refused.
//
// A stop makes a call return early if the call sleeps, or looks for signals as it
// goes. An EINTR can be undone, but a short count cannot, and /proc does not show
// whether a running thread is in a call. So the thread is watched until it is
// evidently computing, or polling with calls that return at once.
const (
	// A thread is watched for so long before its first stop, to see where it sleeps:
	// briefly if it never does.
	briefWatch = 100 * time.Millisecond
	longWatch  = 500 * time.Millisecond
	// It must have had so much CPU since it last slept. A transfer that blocks
	// sleeps more often than shortRun; a fragile thread must have left those behind.
	shortRun = 2 * time.Millisecond
	longRun  = 250 * time.Millisecond
	// A thread is parked once it has not woken for so long.
	parkedAfter = 100 * time.Millisecond
)

// counters are what /proc has counted for a thread.
type counters struct {
	state        snapshot.State
	sleeps       int // voluntary context switches
	cpu          time.Duration
	user, system uint32 // in ticks
	writes       int
	written      int // bytes, by write and its kin but not by send
}

func sleepsOf(thread procfs.Dir) int { return thread.Number("status", "voluntary_ctxt_switches") }

func readCounters(thread procfs.Dir) (counters, error) {
	c := counters{sleeps: sleepsOf(thread), writes: thread.Number("io", "syscw"), written: thread.Number("io", "wchar")}
	s, err := thread.Stat()
	c.state, c.user, c.system = s.State, s.User, s.CPU-s.User
	// Where the kernel keeps it, this is finer than the ticks.
	onCPU, _, _ := strings.Cut(thread.Text("schedstat"), " ")
	nanoseconds, _ := strconv.ParseInt(onCPU, 10, 64)
	c.cpu = max(time.Duration(nanoseconds), time.Duration(s.CPU)*snapshot.Tick)
	return c, err
}

// An activity is what has been seen of a thread during the collection.
type activity struct {
	first, now counters
	watched    time.Duration // closely, with pauses of a millisecond or so
	lastSleep  time.Time     // when its sleeps were last seen to rise
	cpuThen    time.Duration
	inUser     bool // the last tick that it was charged was spent outside the kernel
	fragile    bool // it makes calls that a stop could cut short
	inMPI      bool // its last stack was in a call that waits or polls
}

func (a *activity) observe(now counters) {
	if a.lastSleep.IsZero() {
		a.first, a.now = now, now
	}
	if a.lastSleep.IsZero() || now.sleeps != a.now.sleeps {
		a.lastSleep, a.cpuThen = time.Now(), now.cpu
	}
	if now.user != a.now.user || now.system != a.now.system {
		a.inUser = now.system == a.now.system
	}
	const pipeBuf = 4096 // no write up to this size is ever cut short
	largeWrites := now.written-a.now.written > pipeBuf*(now.writes-a.now.writes)
	if largeWrites && now.sleeps != a.now.sleeps && !a.inMPI { // MPI's own sockets do not block
		a.fragile = true
	}
	a.now = now
}

// sleptIn takes note of a call in which the thread was seen asleep.
func (a *activity) sleptIn(effect stopEffect) {
	if effect == harmful || effect == interrupts && thisCPU.restart == nil {
		a.fragile = true
	}
}

// expectSleep discounts a sleep that the agent has caused.
func (a *activity) expectSleep() {
	a.first.sleeps++
	a.now.sleeps++
}

// isKnown reports whether the thread has been watched for long enough.
func (a *activity) isKnown() bool {
	return a.watched >= longWatch || a.watched >= briefWatch && a.now.sleeps == a.first.sleeps
}

func (a *activity) isParked() bool { return time.Since(a.lastSleep) >= parkedAfter }

// mayStopRunning reports whether the thread, which runs, is in no call that would notice a stop.
func (a *activity) mayStopRunning() bool {
	run := shortRun
	if a.fragile {
		run = longRun
	}
	return a.isKnown() && a.now.cpu-a.cpuThen >= run && a.leavesTheKernel()
}

// leavesTheKernel tells a thread whose calls are brief from one in a long transfer that has not had to sleep.
func (a *activity) leavesTheKernel() bool {
	const leastUserShare = 20 // one part in so many; a loop over sched_yield has several times that
	user, system := a.now.user-a.first.user, a.now.system-a.first.system
	// On a crowded node it may be long until the thread has had a tick. Then its whole life has to do.
	if starved := a.watched >= 2*longWatch && a.now.cpu-a.first.cpu < a.watched/10; starved {
		return a.now.user*leastUserShare >= a.now.system
	}
	return a.inMPI || a.inUser && user*leastUserShare >= system
}

// mayStopAsleep reports whether the thread, which sleeps in a call that restarts,
// will not have woken and begun another kind of call by the time of the stop.
func (a *activity) mayStopAsleep() bool { return a.inMPI && !a.fragile || a.isParked() }
