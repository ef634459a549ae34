package progress

import (
	"slices"
	"time"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/waitfor"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// A Doubt is a reason for which a job that did not move may yet be healthy.
type Doubt struct {
	Member *job.Member // the first that it applies to, or nil if it is about the whole job
	Reason string      // a sentence without its subject, if there is a member
}

type doubtRow struct {
	// ceiling bounds a finding that rests on the rank's staying where it is. Any
	// doubt at all keeps the job from being called Hung.
	ceiling Confidence
	reason  string
	applies func(*Assessment, *job.Member) bool
}

func when(applies func(*job.Member) bool) func(*Assessment, *job.Member) bool {
	return func(_ *Assessment, m *job.Member) bool { return applies(m) }
}

// doubts are in the order in which they are told, and so have the lowest ceilings first.
var doubts = slices.Concat(inMotion, wakers, unproven, unexcluded)

// inMotion are the signs that a rank does not stand still at all.
var inMotion = []doubtRow{
	{Possible, "may be running the application's code inside its MPI call", when(func(m *job.Member) bool { return m.CalledBack })},
	{Possible, "polls in a loop that it may leave by itself", (*Assessment).mayStopPolling},
	{Possible, "wakes up again and again, so data may be flowing", when(isFed)},
	{Possible, "may be in one long transfer", func(a *Assessment, m *job.Member) bool { return m.Traffic && a.mayTransfer(m) }},
	{Possible, "was still moving a moment ago", when(func(m *job.Member) bool { return m.Settled && m.Watched() < time.Second })},
}

// wakers could send the awaited message, or end the wait in another way.
var wakers = []doubtRow{
	{Possible, "may be at work in another thread", when(func(m *job.Member) bool { return m.Restless || m.Listens && m.Waiting() })},
	{Possible, "has a timer, whose handler may act for it", when(func(m *job.Member) bool { return m.Timers })},
	{Possible, "has a child process that is at work", when(func(m *job.Member) bool { return m.ActiveChild })},
}

const atWork = "may be at work"

// unproven leave a clear pattern as it is, but are no proof.
var unproven = []doubtRow{
	{Likely, atWork, when(func(m *job.Member) bool { return !m.Waiting() })},
	{Likely, "has another thread, which may wake", when(func(m *job.Member) bool { return m.Threaded })},
	{Likely, "has a child process, which may wake", when(func(m *job.Member) bool { return m.Child })},
	{Likely, "shares memory or sockets that changed", when(func(m *job.Member) bool { return m.Traffic })},
	{Likely, "could not be watched by a breakpoint throughout", when(func(m *job.Member) bool { return !m.Proven })},
}

// unexcluded are too slight to bear on a finding, but not to bear on ending a job.
var unexcluded = []doubtRow{
	{Certain, "was stopped or suspended", when(wasSuspended)},
	{Certain, "moved while it was watched", when(func(m *job.Member) bool { return m.Settled })},
	{Certain, "polls in a loop whose code was not read", when(func(m *job.Member) bool { return m.State == job.Polling && m.Loop != job.ClosedLoop })},
	{Certain, "may only be slow to start", when(func(m *job.Member) bool { return m.Kind() == known.Init })},
	{Certain, "may give up its wait by a timeout, and go on", (*Assessment).mayTimeOut},
	{Certain, "has a library's thread that is at work", (*Assessment).hasBusyHelper},
	{Certain, "may be doing I/O", when(mayDoIO)},
	{Certain, "may be waiting for another program", (*Assessment).looksOutward},
	{Certain, "may be copying data inside MPI", (*Assessment).mayCopy},
	{Certain, "may be moving data where that cannot be seen", (*Assessment).mayTransferUnseen},
	{Certain, "has a thread whose stack does not show whose it is", (*Assessment).hasUnknownThread},
	{Certain, "could not be watched by a breakpoint throughout", when(func(m *job.Member) bool { return !watchedThroughout(m) })},
	{Certain, "has sockets, ports or shared memory whose traffic could not be read", when(trafficUnread)},
}

// firstDoubt returns the first of the rows that applies to any of the members.
func (a *Assessment) firstDoubt(members job.Group, rows []doubtRow) (doubt Doubt, found bool) {
	index, member := a.firstRow(members, rows)
	if member == nil {
		return Doubt{}, false
	}
	return a.doubt(member, rows[index]), true
}

func (a *Assessment) doubt(m *job.Member, row doubtRow) Doubt {
	if row.reason == atWork {
		return Doubt{m, a.world.Either(atWork+" outside MPI", atWork)}
	}
	return Doubt{m, row.reason}
}

// firstRow makes one pass over the members, of which there may be a million.
func (a *Assessment) firstRow(members job.Group, rows []doubtRow) (index int, member *job.Member) {
	rowOf := func(m *job.Member) int {
		return slices.IndexFunc(rows, func(row doubtRow) bool { return row.applies(a, m) })
	}
	for _, alike := range job.Split(members, rowOf) {
		if row := rowOf(alike[0]); row >= 0 && (member == nil || row < index) {
			index, member = row, alike[0]
		}
	}
	return index, member
}

// mayStopPolling reports whether a poller may give up by its own clock, or finish
// some work. Where its code was not read, it must at least do little else.
func (a *Assessment) mayStopPolling(m *job.Member) bool {
	if m.State != job.Polling || m.Loop != job.UnreadLoop {
		return m.State == job.Polling && m.Loop == job.OpenLoop
	}
	idle := 0
	for _, sample := range m.Samples {
		if sample.State == snapshot.Sleeping || a.world.Paths.Of(sample.Stack).InMPI {
			idle++
		}
	}
	return 10*idle < 9*len(m.Samples)
}

// isFed reports whether a rank that seems blocked on a pipe, file or socket is in one short call after another.
func isFed(m *job.Member) bool {
	return !m.Waiting() && m.Block != nil && !m.OnPythonsLock() && m.SleepOf(m.Sleeper()) == job.Woken
}

// mayTransfer reports whether a waiting rank's data may be on its way, and be much.
func (a *Assessment) mayTransfer(m *job.Member) bool {
	if !m.Waiting() || m.Kind() == known.Finalize {
		return false
	}
	read := false
	for w := range waitfor.Awaits(m) {
		read = true
		if !a.graph.IsBrief(w) {
			return true
		}
	}
	return !read || waitfor.First(m).Partial
}

// mayTransferUnseen reports whether such data could take a way that no test counts.
func (a *Assessment) mayTransferUnseen(m *job.Member) bool {
	return MovesDataUnseen(m) && a.mayTransfer(m)
}

// MovesDataUnseen reports whether a rank has a GPU's or a network's library whose traffic no test counts.
func MovesDataUnseen(m *job.Member) bool {
	return m.Program != nil && slices.ContainsFunc(m.Program.Libraries, known.MovesDataUnseen)
}

// mayCopy reports whether a sample caught the library at its own work, which for a
// message to oneself or a local reduction leaves no trace outside the process.
func (a *Assessment) mayCopy(m *job.Member) bool {
	return a.mayTransfer(m) && slices.ContainsFunc(m.Samples, func(sample snapshot.Sample) bool {
		p := a.world.Paths.Of(sample.Stack)
		return known.IsCopying(p.Frames[:p.Caller])
	})
}

// hasUnknownThread reports whether a thread that passes for a library's may be the
// application's after all: its stack was cut short, or it ended while it was watched.
func (a *Assessment) hasUnknownThread(m *job.Member) bool {
	return slices.ContainsFunc(m.Threads(a.world.Paths), func(t job.Thread) bool {
		if !t.Idle || t.Path.Helper {
			return false
		}
		if len(t.Samples) == 0 {
			return true
		}
		last := t.Samples[len(t.Samples)-1].Stack
		ofLibrary := slices.ContainsFunc(t.Path.Owners, func(owner known.Owner) bool { return owner != known.System })
		return last == nil || last.End != snapshot.EndOutermost && !ofLibrary
	})
}

// wasSuspended reports whether a sample found the rank stopped, or came so late
// that the whole job must have been.
func wasSuspended(m *job.Member) bool {
	for _, sample := range m.Samples {
		if sample.State != snapshot.Running && sample.State != snapshot.Sleeping && sample.State != snapshot.Uninterruptible {
			return true
		}
	}
	// The first sample opens the binaries, which can take long.
	var gaps []time.Duration
	for i := 2; i < len(m.Times); i++ {
		gaps = append(gaps, m.Times[i].Sub(m.Times[i-1]))
	}
	slices.Sort(gaps)
	return len(gaps) > 0 && gaps[len(gaps)-1] > 3*gaps[len(gaps)/2]+time.Second
}

// mayDoIO reports whether a rank's call may be one that writes or reads files:
// a file call, a wait for requests that were not read, or a profiler's last act.
func mayDoIO(m *job.Member) bool {
	if w := waitfor.First(m); m.Kind() == known.Wait && (w == nil || w.Partial) {
		return true
	}
	onDisk := func(sample snapshot.Sample) bool { return sample.State == snapshot.Uninterruptible }
	onFile := func(t snapshot.Thread) bool {
		return t.Block != nil && t.Block.Kind == snapshot.OnFile || slices.ContainsFunc(t.Samples, onDisk)
	}
	writesProfile := m.Kind() == known.Finalize && slices.Contains(m.Path.Owners, known.Profiler)
	return m.Has(known.OnFile) || writesProfile || slices.ContainsFunc(m.Process.Threads, onFile)
}

// looksOutward reports whether a rank may wait for processes of another job, as it
// may on any communicator whose members were not read.
func (a *Assessment) looksOutward(m *job.Member) bool {
	if m.Has(known.JoinsJobs) {
		return true
	}
	if m.Has(known.OnWindow) || m.Kind() == known.Finalize {
		return false
	}
	read := false
	for w := range waitfor.Awaits(m) {
		read = true
		if a.graph.MembersOf(w.Comm).IsZero() {
			return true
		}
	}
	return !read
}

// watchedThroughout reports whether the tests of a rank's own movement gave a checked
// zero, and a blocked rank's breakpoint was armed for nearly all of the time.
func watchedThroughout(m *job.Member) bool {
	for _, measure := range m.Progress {
		short := measure.Test == snapshot.ReturnBreakpoint && measure.Window < max(m.Watched()/2, m.Watched()*9/10-time.Second)
		if short || measure.Outcome != snapshot.Checked && measure.Test != snapshot.WakeUps && !countsTraffic(measure.Test) {
			return false
		}
	}
	return m.Proven && (m.Steady || m.State == job.Polling)
}

// trafficUnread reports whether a test of traffic was refused, as by a kernel without tcp_diag.
func trafficUnread(m *job.Member) bool {
	return slices.ContainsFunc(m.Progress, func(measure snapshot.Measure) bool {
		return countsTraffic(measure.Test) && measure.Outcome != snapshot.Checked
	})
}

func countsTraffic(test snapshot.Test) bool {
	return test == snapshot.SharedPages || test == snapshot.TCPBytes || test == snapshot.RDMAPackets
}
