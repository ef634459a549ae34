package probe

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// slots is the number of breakpoints that a thread can have.
const slots = 4

// breakpointLength is the length that each CPU's kernel wants for a breakpoint on an instruction.
var breakpointLength = map[string]uint64{"amd64": 8, "arm64": 4, "ppc64le": 4}

// A breakpoint is a hardware counter on one instruction of one thread. It
// writes nothing, sends no signal, and ends with the agent at the latest.
type breakpoint struct {
	fd    int
	armed time.Time
}

// arm sets a breakpoint for one hit: counting them all would slow a busy rank
// a hundredfold. Thread 0 is the calling one.
func arm(tid int, address uint64) (breakpoint, error) {
	const execute = 4 // HW_BREAKPOINT_X
	attr := unix.PerfEventAttr{
		Type:        unix.PERF_TYPE_BREAKPOINT,
		Size:        uint32(unsafe.Sizeof(unix.PerfEventAttr{})),
		Bp_type:     execute,
		Ext1:        address,
		Ext2:        breakpointLength[runtime.GOARCH],
		Sample:      1,
		Read_format: unix.PERF_FORMAT_TOTAL_TIME_RUNNING,
		Bits:        unix.PerfBitDisabled | unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv,
	}
	fd, err := unix.PerfEventOpen(&attr, tid, -1, -1, unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		return breakpoint{}, fmt.Errorf("perf_event_open: %w", err)
	}
	if err := unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_REFRESH, 1); err != nil {
		unix.Close(fd)
		return breakpoint{}, fmt.Errorf("arming a breakpoint: %w", err)
	}
	return breakpoint{fd, time.Now()}, nil
}

// A tally is what a breakpoint has counted.
type tally struct {
	hits   uint64
	ran    bool // the thread was on a CPU meanwhile
	window time.Duration
}

func (b breakpoint) read() (tally, error) {
	var data [16]byte
	window := time.Since(b.armed)
	if _, err := unix.Read(b.fd, data[:]); err != nil {
		return tally{}, fmt.Errorf("reading a breakpoint: %w", err)
	}
	return tally{binary.NativeEndian.Uint64(data[:]), binary.NativeEndian.Uint64(data[8:]) > 0, window}, nil
}

func (b breakpoint) close() { unix.Close(b.fd) }

var errNeverFires = errors.New("the kernel accepts breakpoints, but they never fire")

// TryBreakpoint proves on the agent's own code that breakpoints fire here.
// Some hypervisors and sandboxes accept them and count nothing.
func TryBreakpoint() error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	return TryBreakpointIn(0, canaryAddress(), func() error { canary(); return nil })
}

// TryBreakpointIn returns an error unless a breakpoint fires in a thread that reach leads to its address.
func TryBreakpointIn(tid int, address uint64, reach func() error) error {
	b, err := arm(tid, address)
	if err != nil {
		return err
	}
	defer b.close()
	if err := reach(); err != nil {
		return err
	}
	count, err := b.read()
	if err == nil && count.hits == 0 {
		return errNeverFires
	}
	return err
}

//go:noinline
func canary() {}

func canaryAddress() uint64 { return uint64(reflect.ValueOf(canary).Pointer()) }
