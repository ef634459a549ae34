package probe

import (
	"context"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"hangdump/collect/internal/bounded"
	"hangdump/collect/internal/procfs"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// longSleep is the shortest sleep that is taken for a way to wait for ever, not for a pause.
const longSleep = 15 * time.Minute

// A sleepWatch tells a thread that stays in one sleep from one that wakes and
// sleeps again, as the reader of a pipe does while data flows.
type sleepWatch struct {
	dir     procfs.Dir
	tid     int
	began   time.Time
	settled uint64 // its count of sleeps, once the last sample has let it go
	wakeUps uint64
	timed   bool // some sample found it in a wait that ends by itself, or could not tell
}

// sleepWatchOf returns the watch on a thread that sleeps in the application's code, and nil for others.
func (t *Tests) sleepWatchOf(pid int, th *Thread) *sleepWatch {
	if w := t.sleepers[pid][th.TID]; w != nil {
		return w
	}
	// One that ran in the first sample is known not to have slept throughout.
	if t.tcp != nil || th.State == snapshot.Running || th.Stack == nil {
		return nil
	}
	frames := th.Stack.Frames
	isOwn := func(f *snapshot.Frame) bool { return known.OwnerOf(f) != known.System && known.OwnerOf(f) != known.MPI }
	if !slices.ContainsFunc(frames, isOwn) || known.IsHelperThread(frames) {
		return nil
	}
	if t.sleepers[pid] == nil {
		t.sleepers[pid] = map[int]*sleepWatch{}
	}
	t.sleepers[pid][th.TID] = &sleepWatch{dir: procfs.Thread(pid, th.TID), tid: th.TID, began: time.Now()}
	return t.sleepers[pid][th.TID]
}

// A sampledSleeper is a watch with the latest sample of its thread.
type sampledSleeper struct {
	*sleepWatch
	thread *Thread
}

func observeSleepers(ctx context.Context, sleepers []sampledSleeper) {
	type reading struct {
		sleeps  uint64
		lasting bool
	}
	read := func(s sampledSleeper) (reading, error) {
		sleeps, asleep := countSleeps(s.dir)
		if !asleep { // it is on its way back into the sleep that the sample interrupted
			sleeps++
		}
		return reading{sleeps, s.thread.lastingSleep()}, nil
	}
	for i, r := range bounded.Each(ctx, bounded.Patience, sleepers, read) {
		sleepers[i].settled = r.Value.sleeps
		sleepers[i].timed = sleepers[i].timed || !r.Value.lasting
	}
}

func countWakeUps(ctx context.Context, watches []*sleepWatch) {
	count := func(w *sleepWatch) (uint64, error) {
		sleeps, _ := countSleeps(w.dir)
		return sleeps, nil
	}
	for i, r := range bounded.Each(ctx, bounded.Patience, watches, count) {
		watches[i].wakeUps += max(r.Value, watches[i].settled) - watches[i].settled
	}
}

// countSleeps returns how often a thread has gone to sleep, and whether it sleeps now.
func countSleeps(thread procfs.Dir) (sleeps uint64, asleep bool) {
	for line := range strings.Lines(thread.Text("status")) {
		switch key, value, _ := strings.Cut(line, ":\t"); key {
		case "State":
			asleep = strings.HasPrefix(value, "S") || strings.HasPrefix(value, "D")
		case "voluntary_ctxt_switches":
			sleeps, _ = strconv.ParseUint(strings.TrimSpace(value), 10, 64)
		}
	}
	return sleeps, asleep
}

func (w *sleepWatch) measure() snapshot.Measure {
	m := snapshot.Measure{Test: snapshot.WakeUps, TID: w.tid, Window: time.Since(w.began), Count: w.wakeUps}
	if w.wakeUps > 0 || !w.timed {
		m.Outcome = snapshot.Checked
	}
	return m
}

// lastingSleep reports whether the thread is in a wait that no clock will end soon.
func (th *Thread) lastingSleep() bool {
	call := th.Syscall
	// A timed call that was once stopped goes on under another number, with its arguments.
	if call.Number == unix.SYS_RESTART_SYSCALL && th.Stack != nil && len(th.Stack.Frames) > 0 &&
		strings.HasSuffix(th.Stack.Frames[0].Raw, "clock_nanosleep") {
		call.Number = unix.SYS_CLOCK_NANOSLEEP
	}
	// What has no name, such as an epoll set or a timerfd, may well be a timer.
	named := th.Block != nil || slices.Contains([]int{unix.SYS_FUTEX, unix.SYS_NANOSLEEP, unix.SYS_CLOCK_NANOSLEEP}, call.Number)
	return th.State == snapshot.Uninterruptible || named && isLasting(call, procfs.Memory(th.TID))
}

// isLasting reports whether a system call has no timeout, or is a long sleep.
func isLasting(call procfs.Syscall, memory procfs.Memory) bool {
	isLong := func(timespec uint64, since int64) bool {
		var seconds [8]byte
		_, err := memory.ReadAt(seconds[:], int64(timespec))
		return err == nil && binary.NativeEndian.Uint64(seconds[:]) >= uint64(since)+uint64(longSleep/time.Second)
	}
	if !call.Asleep {
		return false
	}
	if index, ok := timeoutInMilliseconds[call.Number]; ok {
		return int32(call.Args[index]) < 0
	}
	if index, ok := timeoutByPointer[call.Number]; ok {
		return call.Args[index] == 0
	}
	switch call.Number {
	case unix.SYS_NANOSLEEP:
		return isLong(call.Args[0], 0)
	case unix.SYS_CLOCK_NANOSLEEP:
		if call.Args[1]&unix.TIMER_ABSTIME == 0 {
			return isLong(call.Args[2], 0)
		}
		// Python's time.sleep names the moment of its end, by a clock that a time namespace can shift.
		var now unix.Timespec
		sameClock := procfs.Process(int(memory)).Link("ns/time") == procfs.Dir("/proc/self").Link("ns/time")
		return sameClock && call.Args[0] == unix.CLOCK_MONOTONIC && unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) == nil &&
			isLong(call.Args[2], now.Sec)
	}
	return call.Number != unix.SYS_RESTART_SYSCALL
}

// These give the index of the timeout among a system call's arguments.
var (
	timeoutInMilliseconds = map[int]int{unix.SYS_EPOLL_PWAIT: 3}
	timeoutByPointer      = map[int]int{
		unix.SYS_FUTEX: 3, unix.SYS_PPOLL: 2, unix.SYS_PSELECT6: 4, unix.SYS_EPOLL_PWAIT2: 3, unix.SYS_RT_SIGTIMEDWAIT: 2,
		unix.SYS_SEMTIMEDOP: 3, unix.SYS_IO_GETEVENTS: 4, unix.SYS_MQ_TIMEDRECEIVE: 4, unix.SYS_FUTEX_WAITV: 3,
	}
)
