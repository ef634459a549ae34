package collect

import (
	"bytes"
	"sync"
	"time"

	"hangdump/collect/internal/bounded"
	"hangdump/collect/internal/wire"
	"hangdump/collect/snapshot"
)

// The bounds on what an agent holds back, which is lost if it is killed outright.
const (
	maxHeldFor = longLook
	maxHeld    = 32 // parts
)

// A sender merges the parts of a snapshot before it sends them. Parts repeat each other's names,
// stacks and libraries, and all nodes share one launcher's output. It is safe for concurrent use.
type sender struct {
	out *wire.Writer

	mutex  sync.Mutex
	prompt int // so many parts are still to be sent at once
	held   []*snapshot.Snapshot
	timer  *time.Timer
	err    error
}

// emit takes a part, and fails if an earlier one could not be sent.
func (s *sender) emit(part *snapshot.Snapshot) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	switch s.held = append(s.held, part); {
	case s.prompt > 0:
		s.prompt--
		s.send()
	case len(s.held) == maxHeld:
		s.send()
	case s.timer == nil:
		s.timer = time.AfterFunc(maxHeldFor, func() { _ = s.flush() }) // the next call reports it
	}
	return s.err
}

// flush sends what is held.
func (s *sender) flush() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.send()
	return s.err
}

func (s *sender) send() {
	if s.timer != nil {
		s.timer.Stop()
	}
	parts := s.held
	if s.held, s.timer = nil, nil; len(parts) == 0 || s.err != nil {
		return
	}
	var message bytes.Buffer
	_, s.err = bounded.Recover(func() (struct{}, error) {
		return struct{}{}, snapshot.Encode(&message, snapshot.Merge(parts...))
	})
	if s.err == nil {
		s.err = s.out.Send(message.Bytes())
	}
}
