//go:build linux && (amd64 || arm64 || ppc64le)

package standin

import (
	"encoding/binary"
	"io"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// os/signal cannot catch SIGRTMIN or SIGPROF, merges queued signals, drops their
// values and does not say who sent one. So a handler of a few instructions
// (catch_linux_*.s) writes each signal's siginfo to a pipe.
var (
	handlerAddress uintptr
	handlerPipe    int64 //nolint:unused // The handler reads it.
)

const siginfoSize = 128

// Values of si_code.
const (
	sentByKill   = 0
	sentByQueue  = -1
	sentByKernel = 0x80
)

// faults keep the runtime's handler, which tells one that was sent from one that happened.
var faults = []os.Signal{unix.SIGILL, unix.SIGTRAP, unix.SIGBUS, unix.SIGFPE, unix.SIGSEGV, unix.SIGSYS}

// Catch delivers every signal that can be caught, for the rest of this process's life.
func Catch() (<-chan Signal, error) {
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC); err != nil {
		return nil, err
	}
	if err := unix.SetNonblock(pipe[1], true); err != nil { // a handler must never wait
		return nil, err
	}
	handlerPipe = int64(pipe[1])
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE) // or package os exits when a notice has no reader

	ours := sigaction(unix.SIGSEGV, nil) // for the runtime's flags, and its way back from a handler
	ours.handler = handlerAddress
	for s := syscall.Signal(1); s <= lastSignal; s++ {
		if !slices.Contains(faults, os.Signal(s)) {
			sigaction(s, &ours)
		}
	}

	caught := make(chan Signal)
	notify(caught, faults...)
	go func() {
		// Every other thread still blocks what this process was started with.
		runtime.LockOSThread()
		block(0)
		for infos := os.NewFile(uintptr(pipe[0]), "signals"); ; {
			info := make([]byte, siginfoSize)
			if _, err := io.ReadFull(infos, info); err != nil {
				return
			}
			caught <- decode(info)
		}
	}()
	return caught, nil
}

func decode(info []byte) Signal {
	field := func(offset int) int { return int(int32(binary.NativeEndian.Uint32(info[offset:]))) }
	s, code, sender := Signal{Number: syscall.Signal(field(0))}, field(8), field(16)
	switch {
	case code <= sentByKill && sender == os.Getpid(), code > sentByKill && s.Number == unix.SIGCHLD:
		s.From = Within
	case code == sentByKernel && slices.Contains(terminalSignals, s.Number):
		s.From = Terminal
	case code == sentByQueue:
		s.queued = info
	}
	return s
}

var terminalSignals = []syscall.Signal{
	unix.SIGINT, unix.SIGQUIT, unix.SIGWINCH, unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU,
}

func (s Signal) queueTo(p *os.Process) error {
	if err := p.Signal(syscall.Signal(0)); err != nil { // once it is reaped, its pid may be another's
		return err
	}
	info := unsafe.Pointer(&s.queued[0])
	if _, _, errno := unix.Syscall(unix.SYS_RT_SIGQUEUEINFO, uintptr(p.Pid), uintptr(s.Number), uintptr(info)); errno != 0 {
		return errno
	}
	return nil
}
