package standin

import (
	"os"
	"os/signal"
	"syscall"
)

// A Signal is one that this process has caught.
type Signal struct {
	Number syscall.Signal
	From   Sender
	queued []byte // the siginfo of one that sigqueue sent, which carries a value
}

// A Sender is where a signal came from.
type Sender int

// The senders.
const (
	Outside  Sender = iota // another process, or the kernel on this one's account
	Terminal               // which sends it to the whole process group
	Within                 // this process, or a change in one of its children
)

// SendTo passes the signal on.
func (s Signal) SendTo(p *os.Process) error {
	if s.queued != nil {
		return s.queueTo(p)
	}
	return p.Signal(s.Number)
}

// notify catches signals through os/signal.
func notify(caught chan<- Signal, signals ...os.Signal) {
	plain := make(chan os.Signal, len(signals))
	signal.Notify(plain, signals...)
	go func() {
		for s := range plain {
			caught <- Signal{Number: s.(syscall.Signal)}
		}
	}()
}
