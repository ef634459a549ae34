//go:build linux && (amd64 || arm64 || ppc64le)

package standin

import (
	"debug/elf"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const lastSignal = 64

// An action is the kernel's struct sigaction.
type action struct {
	handler, flags, restorer uintptr
	mask                     Set
}

const ignore = 1 // SIG_IGN

// sigaction fails only for SIGKILL and SIGSTOP, which cannot be set.
func sigaction(signal syscall.Signal, next *action) (last action) {
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal),
		uintptr(unsafe.Pointer(next)), uintptr(unsafe.Pointer(&last)), unsafe.Sizeof(last.mask), 0, 0)
	return last
}

// block sets the signals that the calling thread blocks.
func block(signals Set) {
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &unix.Sigset_t{Val: [16]uint64{uint64(signals)}}, nil)
}

// Inherited returns the settings that this process was started with. It must
// be called before any use of os/signal.
func Inherited() Settings {
	handlers, blocked := runtimeRecord()
	settings := Settings{Blocked: blocked}
	for signal := syscall.Signal(1); signal <= lastSignal; signal++ {
		// The runtime keeps no record of those that it leaves alone, such as SIGTSTP.
		if handlers[signal] == ignore || sigaction(signal, nil).handler == ignore {
			settings.Ignored |= 1 << (signal - 1)
		}
	}
	return settings
}

// runtimeRecord returns the settings that Go's runtime found. It replaces most
// before any code of ours runs, and has no call that tells what they were, so
// its variables are looked up in this program's symbol table. A stripped program
// has only what the runtime left in place.
func runtimeRecord() (handlers [lastSignal + 1]uintptr, blocked Set) {
	var now unix.Sigset_t
	_ = unix.PthreadSigmask(unix.SIG_BLOCK, nil, &now)
	blocked = Set(now.Val[0])

	self, err := elf.Open("/proc/self/exe")
	if err != nil {
		return handlers, blocked
	}
	defer self.Close()
	symbols, _ := self.Symbols()
	var anchor, table, mask elf.Symbol
	for _, s := range symbols {
		switch s.Name {
		case "os.Args":
			anchor = s
		case "runtime.fwdSig":
			table = s
		case "runtime.initSigmask":
			mask = s
		}
	}
	if anchor.Size == 0 || table.Size != uint64(unsafe.Sizeof(handlers)) || mask.Size != uint64(unsafe.Sizeof(blocked)) {
		return handlers, blocked
	}
	// The program may be loaded anywhere, but the distance between two variables is fixed.
	at := func(s elf.Symbol) unsafe.Pointer { return unsafe.Add(unsafe.Pointer(&os.Args), s.Value-anchor.Value) }
	return *(*[lastSignal + 1]uintptr)(at(table)), *(*Set)(at(mask))
}

func (s Settings) apply() {
	for signal := syscall.Signal(1); signal <= lastSignal; signal++ {
		if s.Ignored.has(signal) {
			sigaction(signal, &action{handler: ignore})
		} else if sigaction(signal, nil).handler == ignore {
			sigaction(signal, &action{})
		}
	}
	block(s.Blocked)
}

// IgnoreAll makes this process ignore every signal that can be ignored.
func IgnoreAll() {
	for signal := syscall.Signal(1); signal <= lastSignal; signal++ {
		sigaction(signal, &action{handler: ignore})
	}
}
