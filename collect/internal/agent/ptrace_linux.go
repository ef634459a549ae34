package agent

import (
	"context"
	"encoding/binary"
	"errors"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"sync"
	"time"
	"unsafe"

	"hangdump/collect/internal/bounded"

	"golang.org/x/sys/unix"
)

const (
	stopLimit = 2 * time.Second       // for a thread to reach its stop
	gather    = 10 * time.Millisecond // the longest that a stopped thread waits for others to stop
	holdLimit = time.Second           // for reading a stopped thread's stack
)

var errNoStop = errors.New("the thread did not stop")

// registers is the kernel's NT_PRSTATUS set, as words.
type registers [64]uint64

// A tracee is a thread that has been seized.
type tracee struct {
	index, tid int
	signal     int // that arrived in place of the interrupt, and must be handed back
	registers  registers
}

// whileStopped stops the threads, calls read for each while it stands still,
// and lets it go. All are interrupted first and then served as they stop:
// ranks that still spin would keep the others from the CPU that stopping takes.
//
// The tracing thread makes only calls that cannot block on a file. It ends with
// this call, and that makes the kernel release the threads that never stopped,
// which cannot be detached in any other way.
func whileStopped[R any](ctx context.Context, tids []int, read func(index int, r *registers) (R, error)) []bounded.Result[R] {
	if len(tids) == 0 {
		return nil
	}
	defer keepAwake()()
	// PTRACE_SEIZE alone can block, on a process that is inside execve.
	results, err := bounded.Call(context.WithoutCancel(ctx), stopLimit+4*bounded.Patience, func() (results []bounded.Result[R], err error) {
		err = onDisposableThread(func() { results = trace(ctx, tids, read) })
		return results, err
	})
	if err != nil {
		return slices.Repeat([]bounded.Result[R]{{Err: err}}, len(tids))
	}
	return results
}

// onDisposableThread runs work on a thread that has ended when it returns.
func onDisposableThread(work func()) error {
	done := make(chan bounded.Result[int], 1)
	go func() {
		runtime.LockOSThread()
		tid := unix.Gettid()
		if tid == os.Getpid() {
			// Go never ends its main thread. Occupy it, so that another is chosen.
			defer runtime.UnlockOSThread()
			done <- bounded.Result[int]{Err: onDisposableThread(work)}
			return
		}
		_, err := bounded.Recover(func() (struct{}, error) { work(); return struct{}{}, nil })
		done <- bounded.Result[int]{Value: tid, Err: err}
	}()
	r := <-done
	for r.Value != 0 && unix.Tgkill(os.Getpid(), r.Value, 0) == nil {
		pause(20 * time.Microsecond)
	}
	return r.Err
}

// pause sleeps without handing a locked thread back to Go's scheduler.
func pause(d time.Duration) {
	_ = unix.Nanosleep(new(unix.NsecToTimespec(int64(d))), nil) // a short sleep does no harm
}

func trace[R any](ctx context.Context, tids []int, read func(int, *registers) (R, error)) []bounded.Result[R] {
	results := make([]bounded.Result[R], len(tids))
	var running, stopped []*tracee
	for i, tid := range tids {
		if results[i].Err = unix.PtraceSeize(tid); results[i].Err == nil {
			running = append(running, &tracee{index: i, tid: tid})
			results[i].Err = errNoStop
		}
	}
	for _, t := range running {
		_ = unix.PtraceInterrupt(t.tid) // fails only if the thread has ended, which poll sees
	}

	var firstStop time.Time
	for deadline := time.Now().Add(stopLimit); len(running) > 0; {
		last := time.Now().After(deadline) || ctx.Err() != nil
		running = slices.DeleteFunc(running, func(t *tracee) bool {
			ok, err := t.poll()
			if err != nil {
				results[t.index].Err = err
			} else if ok {
				if stopped = append(stopped, t); len(stopped) == 1 {
					firstStop = time.Now()
				}
			}
			return ok || err != nil
		})
		if len(stopped) > 0 && (len(running) == 0 || last || time.Since(firstStop) > gather) {
			contents := bounded.Each(ctx, holdLimit, stopped, func(t *tracee) (R, error) { return read(t.index, &t.registers) })
			for i, t := range stopped {
				_ = ptrace(unix.PTRACE_DETACH, t.tid, 0, uintptr(t.signal)) // fails only if it was killed
				results[t.index] = contents[i]
			}
			stopped = nil
		} else {
			pause(50 * time.Microsecond)
		}
		if last {
			break
		}
	}
	return results
}

// poll reports whether the thread has stopped, and then reads its registers.
func (t *tracee) poll() (bool, error) {
	// WNOWAIT leaves a signal with the thread, so that it is delivered even if
	// the agent is killed before it can detach.
	var info unix.Siginfo
	err := unix.Waitid(unix.P_PID, t.tid, &info, unix.WSTOPPED|unix.WEXITED|unix.WNOHANG|unix.WNOWAIT|unix.WALL, nil)
	const trapped = 4 // CLD_TRAPPED
	switch {
	case errors.Is(err, unix.EINTR), err == nil && info.Signo == 0:
		return false, nil
	case err != nil, info.Code != trapped:
		return false, unix.ESRCH
	}
	const statusOffset = 24 // of si_status, on 64-bit CPUs
	status := int(binary.NativeEndian.Uint32((*[unsafe.Sizeof(info)]byte)(unsafe.Pointer(&info))[statusOffset:]))
	if status>>8 != unix.PTRACE_EVENT_STOP {
		t.signal = status
	}

	const generalRegisters = 1 // NT_PRSTATUS
	vector := unix.Iovec{Base: (*byte)(unsafe.Pointer(&t.registers)), Len: uint64(unsafe.Sizeof(t.registers))}
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GETREGSET, uintptr(t.tid), generalRegisters, uintptr(unsafe.Pointer(&vector)), 0, 0); errno != 0 {
		return false, errno
	}
	return true, nil
}

func ptrace(request, tid int, address, data uintptr) error {
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), address, data, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// listenForContinue keeps SIGCONT from being discarded, which would halt a timer that sends it.
var listenForContinue = sync.OnceFunc(func() { signal.Notify(make(chan os.Signal, 1), unix.SIGCONT) })

// keepAwake makes the kernel send the agent SIGCONT again and again until
// release is called. A stopped tracer would hold its ranks stopped, and SIGSTOP
// can be neither caught nor ignored.
func keepAwake() (release func()) {
	listenForContinue()
	event := struct { // sigevent, with SIGEV_SIGNAL
		value         uint64
		signal, how   int32
		forOtherKinds [48]byte
	}{signal: int32(unix.SIGCONT)}
	var timer int32
	if _, _, errno := unix.Syscall(unix.SYS_TIMER_CREATE, unix.CLOCK_MONOTONIC, uintptr(unsafe.Pointer(&event)), uintptr(unsafe.Pointer(&timer))); errno != 0 {
		return func() {}
	}
	period := unix.NsecToTimespec(int64(100 * time.Millisecond))
	_, _, _ = unix.Syscall6(unix.SYS_TIMER_SETTIME, uintptr(timer), 0, uintptr(unsafe.Pointer(&unix.ItimerSpec{Interval: period, Value: period})), 0, 0, 0)
	return func() { _, _, _ = unix.Syscall(unix.SYS_TIMER_DELETE, uintptr(timer), 0, 0) }
}
