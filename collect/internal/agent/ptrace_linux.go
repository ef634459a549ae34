package agent

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"hangdump/collect/internal/bounded"
	"hangdump/collect/internal/unwind"

	"golang.org/x/sys/unix"
)

const (
	stopLimit = 2 * time.Second // for a thread to reach its stop
	holdLimit = time.Second     // for reading a stopped thread's stack
	mostStops = 16              // at once; each takes a thread of the agent
)

var (
	errNoStop  = errors.New("the thread did not stop")
	errChanged = errors.New("the thread has gone on to something that a stop could disturb")
)

// registers is the kernel's NT_PRSTATUS set, as words.
type registers [64]uint64

// A tracee is a thread that has been seized.
type tracee struct {
	tid       int
	signal    int // that arrived in place of the interrupt, and must be handed back
	registers registers
	floats    [528]byte // the kernel's NT_PRFPREG set, which is largest on arm64
	hasFloats bool
}

func (t *tracee) dwarf() unwind.Regs {
	regs := t.registers.dwarf()
	if t.hasFloats {
		regs.Floats = thisCPU.unwind.Floats(t.floats[:])
	}
	return regs
}

var stopPlaces = make(chan struct{}, mostStops)

// whileStopped stops a thread, calls read while it stands still, and lets it go.
// It asks isSafe in the last moment before, and fails with errChanged if not.
//
// The tracing thread makes only calls that cannot block on a file. It ends with
// this call, and that makes the kernel release a thread that never stopped,
// which cannot be detached in any other way.
func whileStopped[R any](ctx context.Context, tid int, isSafe func() bool, read func(*tracee) (R, error)) (R, error) {
	stopPlaces <- struct{}{}
	defer func() { <-stopPlaces }()
	defer keepAwake()()
	// PTRACE_SEIZE alone can block, on a process that is inside execve.
	return bounded.Call(context.WithoutCancel(ctx), stopLimit+4*bounded.Patience, func() (value R, err error) {
		panicked := onDisposableThread(func() {
			t := &tracee{tid: tid}
			if err = t.stop(ctx, isSafe); err == nil {
				value, err = bounded.Call(ctx, holdLimit, func() (R, error) { return read(t) })
				_ = ptrace(unix.PTRACE_DETACH, tid, 0, uintptr(t.signal)) // fails only if it was killed
			}
		})
		return value, cmp.Or(panicked, err)
	})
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

func (t *tracee) stop(ctx context.Context, isSafe func() bool) error {
	if ctx.Err() != nil || !isSafe() {
		return errChanged
	}
	if err := unix.PtraceSeize(t.tid); err != nil {
		return err
	}
	_ = unix.PtraceInterrupt(t.tid) // fails only if the thread has ended, which poll sees
	// A cancelled collection waits too, since the interrupt may have to be undone.
	for began := time.Now(); time.Since(began) < stopLimit; {
		if stopped, err := t.poll(); stopped || err != nil {
			return err
		}
		pause(min(20*time.Microsecond+time.Since(began)/8, 2*time.Millisecond))
	}
	return errNoStop
}

// undoInterruption makes the kernel restart a call that the stop has made fail
// with EINTR. This is the only write that hangdump ever makes to a process.
func (t *tracee) undoInterruption() error {
	if thisCPU.restart == nil {
		return nil
	}
	word, value, interrupted := thisCPU.restart(&t.registers)
	if !interrupted {
		return nil
	}
	return ptrace(unix.PTRACE_POKEUSR, t.tid, uintptr(8*word), uintptr(value))
}

// poll reports whether the thread has stopped, and then reads its registers and undoes an EINTR.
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

	const generalRegisters, floatRegisters = 1, 2 // NT_PRSTATUS and NT_PRFPREG
	if err := t.getRegisters(generalRegisters, unsafe.Pointer(&t.registers), unsafe.Sizeof(t.registers)); err != nil {
		return false, err
	}
	t.hasFloats = t.getRegisters(floatRegisters, unsafe.Pointer(&t.floats), unsafe.Sizeof(t.floats)) == nil
	// A process that job control has stopped would have got its EINTR anyway.
	if jobControl := t.signal == 0 && status&0xff != int(unix.SIGTRAP); jobControl {
		return true, nil
	}
	return true, t.undoInterruption()
}

func (t *tracee) getRegisters(set uintptr, to unsafe.Pointer, size uintptr) error {
	vector := unix.Iovec{Base: (*byte)(to), Len: uint64(size)}
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GETREGSET, uintptr(t.tid), set, uintptr(unsafe.Pointer(&vector)), 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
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
