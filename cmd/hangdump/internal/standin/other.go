//go:build !linux || !(amd64 || arm64 || ppc64le)

package standin

import (
	"os"
	"os/signal"
	"syscall"
)

// No rank can be read on these systems, and os/signal has to do.

var catchable = []os.Signal{
	syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2,
	syscall.SIGALRM, syscall.SIGCONT, syscall.SIGXCPU, syscall.SIGWINCH,
}

// Inherited returns those of this process's first settings that the runtime has kept.
func Inherited() Settings {
	var settings Settings
	for _, s := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(s) {
			settings.Ignored |= 1 << (s - 1)
		}
	}
	return settings
}

func (s Settings) apply() {
	for _, number := range catchable {
		if s.Ignored.has(number.(syscall.Signal)) {
			signal.Ignore(number)
		}
	}
}

// IgnoreAll makes this process ignore the common signals.
func IgnoreAll() { signal.Ignore(catchable...) }

// Catch delivers the common signals, for the rest of this process's life.
func Catch() (<-chan Signal, error) {
	caught := make(chan Signal)
	notify(caught, catchable...)
	return caught, nil
}

func (s Signal) queueTo(p *os.Process) error { return p.Signal(s.Number) }
