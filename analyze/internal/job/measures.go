package job

import (
	"time"

	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// Loop says what a poller's code allows.
type Loop uint8

// The kinds of polling loop.
const (
	UnreadLoop Loop = iota // the snapshot has no word on it
	OpenLoop               // it may have another way out than a poll that succeeds
	ClosedLoop
)

// Sleep says how a thread slept while it was watched.
type Sleep uint8

// The kinds of sleep.
const (
	Unmeasured Sleep = iota // also for a thread that ran
	Timed                   // it did not wake, but its clock may wake it soon
	Woken
	Lasting // one sleep, which only something else will end
)

// SleepOf says how one of the member's threads slept in the latest look.
func (m *Member) SleepOf(tid int) Sleep {
	for i := range m.Progress {
		switch measure := &m.Progress[i]; {
		case measure.Test != snapshot.WakeUps || measure.TID != tid || measure.Last < m.Look:
		case measure.Count > 0:
			return Woken
		case measure.Outcome == snapshot.Checked:
			return Lasting
		default:
			return Timed
		}
	}
	return Unmeasured
}

// idlePackets is the rate, in packets a second, up to which an RDMA port is taken
// to carry only keep-alive messages and attempts to connect.
const idlePackets = 20

// IsTransfer reports whether an RDMA port that received so many packets carried data.
func IsTransfer(packets uint64, window time.Duration) bool {
	return float64(packets) > idlePackets*max(window.Seconds(), 1)
}

// isMovement reports whether a measure is a hit that shows the rank to get on.
// A poll returns in a hung job too, and leaving MPI_Init only begins the job.
func isMovement(measure *snapshot.Measure) bool {
	if measure.Count == 0 || measure.Test != snapshot.ReturnBreakpoint && measure.Test != snapshot.EntryBreakpoint {
		return false
	}
	kind := known.KindOf(measure.Call)
	return kind != known.Poll && kind != known.Init
}

// readMeasures takes in the tests of progress. Hits count unless they came before From.
func (m *Member) readMeasures(hitsCount bool) {
	oneSided, otherwise := false, false
	for i := range m.Progress {
		measure := &m.Progress[i]
		if measure.Last < m.From {
			continue
		}
		if hitsCount && isMovement(measure) {
			m.Moved = true
			onWindow := known.TraitsOf(measure.Call).Has(known.OnWindow) && !known.KindOf(measure.Call).IsCollective()
			oneSided, otherwise = oneSided || onWindow, otherwise || !onWindow
		}
		if measure.Test == snapshot.ReturnBreakpoint || measure.Test == snapshot.EntryBreakpoint {
			m.readBreakpoint(measure)
		} else if measure.Last >= m.Look {
			m.readLatest(measure)
		}
	}
	m.Proven = m.Proven && !m.Moved
	m.OnlyOneSided = oneSided && !otherwise
}

func (m *Member) readBreakpoint(measure *snapshot.Measure) {
	m.Refused = m.Refused || measure.Outcome == snapshot.Refused
	checkedZero := measure.Last >= m.Look && measure.Count == 0 && measure.Outcome == snapshot.Checked
	switch {
	case measure.Test == snapshot.ReturnBreakpoint:
		m.Proven = m.Proven || checkedZero && m.State == Blocked && measure.TID == m.TID
	case known.KindOf(measure.Call) != known.Poll:
		m.Proven = m.Proven || checkedZero && m.State != Blocked
	case measure.Count > 0 && (m.State == Running || m.State == Sleeping || m.State == OnGPU):
		m.State, m.Poll = Polling, measure.Call
	}
}

func (m *Member) readLatest(measure *snapshot.Measure) {
	switch measure.Test {
	case snapshot.SharedPages, snapshot.TCPBytes:
		m.Traffic = m.Traffic || measure.Count > 0 && !m.onlyKeepsAlive(measure)
	case snapshot.RDMAPackets:
		m.RDMA = IsTransfer(measure.Count, measure.Window)
		m.Traffic = m.Traffic || m.RDMA
	case snapshot.Timers:
		m.Timers = true
	case snapshot.Children:
		m.Child, m.ActiveChild = true, measure.Count > 0
	case snapshot.PollLoop:
		if measure.Outcome != snapshot.Checked {
			m.Loop = OpenLoop
		} else if m.Loop == UnreadLoop {
			m.Loop = ClosedLoop
		}
	default:
	}
}
