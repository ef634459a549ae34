package agent

import (
	"encoding/binary"
	"math/bits"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"hangdump/collect/internal/procfs"
	"hangdump/collect/internal/unwind"
	"hangdump/collect/snapshot"
)

// handledSignal names the signal whose handler a thread of the process is in.
func (l *look) handledSignal() []snapshot.Fact {
	for _, th := range l.threads {
		if th.stack == nil || !slices.ContainsFunc(th.stack.Frames, func(f *snapshot.Frame) bool { return f.Signal }) {
			continue
		}
		if name := unix.SignalName(l.signalOf(th)); name != "" {
			return []snapshot.Fact{{Name: snapshot.HandledSignal, Value: name}}
		}
	}
	return nil
}

// signalOf goes by the mask: the kernel blocks a signal while its handler runs.
// Where the handler blocks others too, only its siginfo can tell, if it has one.
func (l *look) signalOf(th *thread) unix.Signal {
	dir := procfs.Thread(l.pid, th.tid)
	blocked := dir.Mask("SigBlk")
	var saved struct { // the end of amd64's ucontext, and the start of the siginfo after it
		Mask          uint64
		Signal, Errno uint32
	}
	for _, frame := range th.trace.Frames {
		const maskAt = 296
		if sp, ok := frame.Regs.Get(unwind.AMD64.SP); ok && frame.Signal && runtime.GOARCH == "amd64" {
			var data [16]byte
			_, _ = procfs.Memory(th.tid).ReadAt(data[:], int64(sp+maskAt))
			_, _ = binary.Decode(data[:], binary.NativeEndian, &saved)
		}
	}
	blocked &^= saved.Mask
	if bits.OnesCount64(blocked) == 1 {
		return unix.Signal(bits.TrailingZeros64(blocked) + 1)
	}
	caught := dir.Mask("SigCgt")
	if blocked != 0 {
		caught &= blocked
	}
	if saved.Errno == 0 && caught>>(saved.Signal-1)&1 != 0 {
		return unix.Signal(saved.Signal)
	}
	return 0
}
