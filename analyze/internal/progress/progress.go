// Package progress is the one judge of whether a job is hung. It says so only on
// positive proof, and it alone turns what a rule claims into a confidence.
package progress

import (
	"slices"
	"time"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/waitfor"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// The spans of time that the judge depends on.
const (
	// briefWatch is too short to tell a slow rank from a stuck one at all.
	briefWatch = 3 * time.Second
	// longWatch is more than the "few seconds" that any job may compute or sleep for.
	longWatch = 30 * time.Second
)

// State says whether a job is hung.
type State uint8

// The states. The zero value licenses nothing.
const (
	Unsure State = iota // nothing was seen to move, but the job may yet be healthy
	Moving              // some rank got on, or data moved
	Hung                // every thread of the application provably waits, and nothing can release it
)

// A Sign is what shows a world to be alive.
type Sign uint8

// The signs of life, the strongest first.
const (
	NoSign       Sign = iota
	CallsReturn       // some ranks completed or began calls
	DataMoves         // no call returned, but shared memory, sockets or RDMA ports carried something
	StacksChange      // nothing waits, and most ranks went from function to function
)

// An Assessment is a world's members, sorted by whether they get anywhere.
type Assessment struct {
	Waiters job.Group // wait for other ranks, and did not get anywhere
	Movers  job.Group // got somewhere
	Outside job.Group // neither: they compute, sleep or do I/O
	// Still are the waiters of which a breakpoint shows that they really wait.
	Still job.Group
	Sign  Sign

	world   *job.World
	graph   *waitfor.Graph
	traffic bool
}

// Assess sorts a world's members.
func Assess(w *job.World, g *waitfor.Graph) *Assessment {
	a := &Assessment{world: w, graph: g, Waiters: w.Members.Where((*job.Member).Waiter)}
	a.Still = a.Waiters.Where(func(m *job.Member) bool { return m.Proven })
	a.traffic = w.Members.Any(func(m *job.Member) bool { return m.Traffic })
	rest := w.Members.Where(func(m *job.Member) bool { return !m.Waiter() })
	a.Movers = rest.Where(func(m *job.Member) bool { return m.Moved })
	a.Outside = rest.Where(func(m *job.Member) bool {
		return !m.Moved && (!m.Path.InMPI || m.State != job.Unknown) && !m.OnlyRecorded()
	})
	a.Sign = a.findSign()
	return a
}

func (a *Assessment) findSign() Sign {
	// A rank that spins for a window's lock writes to shared memory as it does.
	spinsOnLock := len(a.Still) > 0 && a.Waiters.Any(func(m *job.Member) bool { return m.Kind() == known.OneSided })
	switch {
	case len(a.Movers) > 0:
		return CallsReturn
	case a.traffic && len(a.Waiters) > 0 && !spinsOnLock:
		return DataMoves
	case len(a.Waiters) > 0:
		return NoSign
	}
	if n := len(a.Wanderers()); n > 0 && 2*n >= len(a.world.Members) {
		return StacksChange
	}
	return NoSign
}

// Wanderers returns the ranks outside MPI that went from function to function.
func (a *Assessment) Wanderers() job.Group {
	return a.Outside.Where(func(m *job.Member) bool { return !m.Steady })
}

// Spinners returns the movers whose calls get no other rank anywhere, while the
// rest provably wait. They use only windows, as a loop on a flag does, or have
// nobody to talk to.
func (a *Assessment) Spinners() job.Group {
	if len(a.Still) == 0 {
		return nil
	}
	alone := len(a.Movers) == 1 && len(a.Still) > 1
	if alone || !a.Movers.Any(func(m *job.Member) bool { return !m.OnlyOneSided }) {
		return a.Movers
	}
	return nil
}

// State judges the world as a whole. If that is Unsure, it says why.
func (a *Assessment) State() (State, Doubt) {
	w := a.world
	switch {
	case a.Sign != NoSign:
		return Moving, Doubt{}
	case !w.Live || len(w.Members) == 0:
		return Unsure, Doubt{Reason: "no rank was seen running"}
	case !w.Unread.IsZero() || w.Ambiguous || w.Size == 0 || len(w.Snapshot.Missing) > 0:
		return Unsure, Doubt{Reason: "not all of its ranks are known to have been read"}
	}
	if doubt, found := a.firstDoubt(w.Members, doubts); found {
		return Unsure, doubt
	}
	if name := snapshot.Lookup(w.Snapshot.Job.Facts, snapshot.JobWorker); name != "" {
		return Unsure, Doubt{Reason: name + " is at work beside the ranks"}
	}
	return Hung, Doubt{}
}

// Stalled reports whether some ranks got nowhere in all the time that they were
// watched, whatever the others did.
func (a *Assessment) Stalled() bool {
	if !a.world.Live {
		return false
	}
	if a.Sign == NoSign {
		return a.world.Members.Any(func(m *job.Member) bool { return !m.Settled })
	}
	return a.Waiters.Any(func(m *job.Member) bool {
		inTransfer := a.Sign == DataMoves && m.Traffic && a.mayTransfer(m)
		// Without breakpoints, data that moves may be that of a quick exchange on this very cycle.
		unprovenCycle := a.Sign == CallsReturn && a.graph.Stuck(m) && keptItsWait(m)
		return !m.Settled && !inTransfer && (m.Proven || unprovenCycle)
	})
}

// brief reports whether the job is live and was watched only briefly.
func (a *Assessment) brief() bool { return a.world.Live && a.world.Watched < briefWatch }

// keptItsWait reports whether all samples agree on what the member waits for.
func keptItsWait(m *job.Member) bool {
	w := waitfor.First(m)
	return m.State == job.Blocked && w != nil && w.Seen >= len(m.Times)-m.From
}

// watchedTogether reports whether there was a moment at which all were being
// watched. A node that had to be asked again is sampled after the others.
func watchedTogether(g job.Group) bool {
	if slices.ContainsFunc(g, func(m *job.Member) bool { return len(m.Times) == 0 }) {
		return false
	}
	var begin, end time.Time
	for i, m := range g {
		if first := m.Times[max(m.Look, m.From)]; i == 0 || first.After(begin) {
			begin = first
		}
		if last := m.Times[len(m.Times)-1]; i == 0 || last.Before(end) {
			end = last
		}
	}
	return begin.Before(end)
}
