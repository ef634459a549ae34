package agent

import (
	"encoding/binary"
	"fmt"
	"io"
	"math/bits"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"hangdump/collect/internal/procfs"
	"hangdump/collect/internal/unwind"
	"hangdump/collect/snapshot"
)

// handledSignal names the signal whose handler a thread of the process is in.
func (ps *sample) handledSignal() []snapshot.Fact {
	for _, th := range ps.threads {
		if th.stack == nil || !slices.ContainsFunc(th.stack.Frames, func(f *snapshot.Frame) bool { return f.Signal }) {
			continue
		}
		if signal := ps.signalOf(th); signal != 0 {
			return []snapshot.Fact{{Name: snapshot.HandledSignal, Value: signalName(signal)}}
		}
	}
	return nil
}

func signalName(signal unix.Signal) string {
	const firstRealTime = 34 // the C library keeps the two before it
	switch {
	case signal == firstRealTime:
		return "SIGRTMIN"
	case signal > firstRealTime:
		return fmt.Sprintf("SIGRTMIN+%d", signal-firstRealTime)
	}
	return unix.SignalName(signal)
}

// A signalContext is what the kernel of amd64 puts on the stack for a handler:
// a ucontext_t, and the start of the siginfo after it.
type signalContext struct {
	_         [21]uint64
	PC, Flags uint64
	_         [2]uint64
	Trap      uint64
	_         [11]uint64
	Mask      uint64
	// The kernel fills these in only for a handler that asks for them.
	Signal, Errno uint32
}

// faultSignals gives the signal that each of amd64's exceptions leads to.
var faultSignals = map[uint64]unix.Signal{
	6: unix.SIGILL, 12: unix.SIGBUS, 13: unix.SIGSEGV, 14: unix.SIGSEGV, 16: unix.SIGFPE, 17: unix.SIGBUS, 19: unix.SIGFPE,
}

// signalOf returns the signal whose handler a thread is in, or 0. A handler's mask
// is its author's choice, so a fault is believed only if the CPU's state shows one.
func (ps *sample) signalOf(th *thread) unix.Signal {
	saved, found := contextOf(th)
	signal := signalByMask(procfs.Thread(ps.pid, th.tid), saved)
	if !found {
		return signal
	}
	const resumeFlag = 1 << 16 // the CPU sets it when an instruction faults
	faulted := saved.Flags&resumeFlag != 0
	isFault := slices.Contains([]unix.Signal{unix.SIGSEGV, unix.SIGBUS, unix.SIGILL, unix.SIGFPE}, signal)
	switch {
	case isFault && !faulted:
		return 0
	case signal == 0 && faulted:
		return faultSignals[saved.Trap]
	}
	return signal
}

// contextOf reads the context of a thread's outermost signal frame.
func contextOf(th *thread) (saved signalContext, found bool) {
	frames := th.trace.Frames
	for i := len(frames) - 2; i >= 0 && runtime.GOARCH == "amd64"; i-- {
		if sp, ok := frames[i].Regs.Get(unwind.AMD64.SP); ok && frames[i].Signal {
			from := io.NewSectionReader(procfs.Memory(th.tid), int64(sp), int64(binary.Size(saved)))
			// The handler may have returned since the sample, and its stack be in other use.
			if binary.Read(from, binary.NativeEndian, &saved) != nil || saved.PC != frames[i+1].PC {
				return signalContext{}, false
			}
			return saved, true
		}
	}
	return saved, false
}

// signalByMask relies on the kernel's blocking a signal while its handler runs.
// Where the handler blocks others too, only its siginfo can tell, if it has one.
func signalByMask(thread procfs.Dir, saved signalContext) unix.Signal {
	blocked, caught := thread.Mask("SigBlk")&^saved.Mask, thread.Mask("SigCgt")
	if bits.OnesCount64(blocked) == 1 {
		return unix.Signal(bits.TrailingZeros64(blocked) + 1)
	}
	if blocked != 0 {
		caught &= blocked
	}
	if saved.Errno == 0 && caught>>(saved.Signal-1)&1 != 0 {
		return unix.Signal(saved.Signal)
	}
	return 0
}
