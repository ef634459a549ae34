package job

import (
	"math"
	"time"

	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// longGap parts two looks that are judged apart. The look that collect adds
// when it is undecided follows much sooner.
const longGap = 10 * time.Second

// A Member is one process, judged. Its Thread is the one that matters: its
// thread in MPI, else its main thread.
//
// The rules go through a million of these dozens of times. So what they ask
// for most comes first, in one cache line, and some of it is copied from Process.
type Member struct {
	Thread
	Class   *Class
	Rank    int
	Index   int   // in its world's Members
	weight  int32 // the number of processes that it stands for
	kind    known.Kind
	live    bool
	weighed bool // some member of its snapshot has a weight above 1
	judged  bool // it is no bystander, and has not ended

	Moved   bool // a blocking call returned, or it began to communicate
	Proven  bool // a breakpoint shows that it did not
	Traffic bool // its shared memory, sockets or RDMA ports carried something in the latest look
	RDMA    bool // its ports did
	Refused bool // the kernel refused breakpoints
	// Threaded says that it has other threads of the application, and Busy that
	// one of them runs or is in MPI too, and so may yet release its peers.
	Threaded, Busy bool
	// Restless says that one of them runs, wakes or will soon by its clock, and
	// Listens that one waits for something from outside the process.
	Restless, Listens bool
	// Settled says that it moved before From, in the same look.
	Settled            bool
	OnlyOneSided       bool // it moved by nothing but calls on windows
	Timers             bool // a signal may reach it by a timer
	Child, ActiveChild bool
	enqueued           bool // it waits on its GPU for a recorded call
	Loop               Loop
	traits             known.Traits

	*snapshot.Process
	Host    string
	Program *snapshot.Program
	// From is the index of the first sample that is judged, and Look that of
	// the first of the latest look. Both are 0 after a single look.
	From, Look int
	Apart      bool // the earlier looks are of long before, and are not judged
	restedAt   int  // the index of the first sample after its last movement
	// Poll is the call that a poller was counted entering, where no sample caught it there.
	Poll string
}

// Call returns the MPI call that the process stands in, or "".
func (m *Member) Call() string {
	if m.Poll != "" {
		return m.Poll
	}
	return m.Thread.Call()
}

// Operation returns the operation that the process stands in, in whichever library.
func (m *Member) Operation() known.Operation {
	switch {
	case m.Poll != "":
		return known.Operation{Library: snapshot.MPI, Name: m.Poll}
	case m.inOperation():
		return m.Path.Operation
	case m.enqueued:
		return m.enqueuedOperation()
	}
	return known.Operation{}
}

// Kind returns the kind of Operation.
func (m *Member) Kind() known.Kind { return m.kind }

// Has reports whether Operation has any of these traits.
func (m *Member) Has(traits known.Traits) bool { return m.traits.Has(traits) }

// Live reports whether the process was sampled while it ran.
func (m *Member) Live() bool { return m.live }

// Waiter reports whether it waits for other ranks and was not seen to get anywhere.
func (m *Member) Waiter() bool { return m.Waiting() && !m.Moved }

// Watched returns the time that its judged samples span.
func (m *Member) Watched() time.Duration {
	if m.From >= len(m.Times) {
		return 0
	}
	return m.Times[len(m.Times)-1].Sub(m.Times[m.From])
}

// Threads judges every thread of the process.
func (m *Member) Threads(ps *Paths) []Thread {
	threads := make([]Thread, len(m.Process.Threads))
	for i := range threads {
		threads[i] = ps.Thread(m.Process, i, m.From)
	}
	return threads
}

// bystander reports whether the process has no part in the job's waits: a
// launcher, or a dump of nothing but helper threads or outer frames.
func (m *Member) bystander() bool {
	if m.Recording != nil {
		return false
	}
	if !m.Live() && (m.Idle || len(m.Path.Frames) == 0 || m.Headless()) {
		return true
	}
	if m.Program != nil && m.Program.Executable != nil && m.Origin != snapshot.Text {
		return m.Rank == snapshot.NoRank && m.Path.Call == "" && known.IsLauncher(m.Program.Executable.Path)
	}
	return m.Path.Launcher && m.Rank == snapshot.NoRank
}

// ended reports whether the process had exited by its last sample.
func (m *Member) ended() bool {
	if !m.Live() || len(m.Process.Threads) == 0 {
		return false
	}
	for _, t := range m.Process.Threads {
		if n := len(t.Samples); n > 0 && t.Samples[n-1].State != snapshot.Zombie && t.Samples[n-1].State != snapshot.Absent {
			return false
		}
	}
	return true
}

func (ps *Paths) member(p *snapshot.Process) Member {
	m := ps.memberSince(p, 0, true)
	if begun := ps.afterInit(&m.Thread); begun > m.From {
		return ps.memberSince(p, begun, true)
	}
	return m
}

// memberSince judges a process by its samples from an index on. Its breakpoints'
// hits count, unless they are known to have come before.
func (ps *Paths) memberSince(p *snapshot.Process, from int, hitsCount bool) Member {
	m := Member{Process: p, Rank: p.Rank, Host: p.Host, Program: p.Program, weight: int32(max(p.Count, 1)), live: p.Origin == snapshot.Live}
	if len(p.Threads) == 0 {
		m.Thread = Thread{Thread: &snapshot.Thread{}, Path: ps.Of(nil), State: Unknown, Idle: true}
	}
	m.findLooks()
	m.From, m.Settled = max(m.From, from), from > m.From
	m.readThreads(ps)
	m.readMeasures(hitsCount)
	m.readRecording()
	if m.Moved && hitsCount {
		m.restedAt = max(m.restedAt, m.lastHit(), m.From)
	}
	m.Proven = m.Proven || m.sleptThrough()
	m.readCall()
	m.judged = !m.bystander() && !m.ended()
	return m
}

func (m *Member) readCall() {
	switch {
	case m.Poll != "":
		m.kind, m.traits = known.Poll, 0
	case m.inOperation():
		m.kind, m.traits = m.Path.Kind, m.Path.Traits
	default:
		m.kind, m.traits = known.Local, 0
	}
}

// readThreads picks the thread that stands for the process, and notes what the others do.
func (m *Member) readThreads(ps *Paths) {
	p := m.Process
	best, active, own, running := -1, 0, 0, false
	for i := range p.Threads {
		t := ps.threadLikeLast(p, i, m.From)
		weight := t.weight()
		if i == 0 && p.Origin == snapshot.Core && p.Signal != "" && t.Path.Own < len(t.Path.Frames) && !t.Idle {
			weight = math.MaxInt // a core's first thread took its signal
		}
		if t.Name == known.LoaderWorker { // it is another process
			weight = 0
		}
		if weight > best {
			best, m.Thread = weight, t
		}
		if t.Idle {
			continue
		}
		own++
		m.restedAt = max(m.restedAt, int(t.LeftAt))
		running = running || t.works()
		if t.works() || t.Waiting() || t.State == OnGPU {
			active++
		}
	}
	m.Moved, m.Threaded, m.Busy = m.restedAt > 0, own > 1, active > 1
	if m.State == Sleeping && running && !m.OnPythonsLock() {
		m.State = Running
	}
	for i := 0; m.Threaded && i < len(p.Threads); i++ {
		if t := ps.threadLikeLast(p, i, m.From); !t.Idle && t.Thread != m.Thread.Thread {
			m.readOtherThread(&t)
		}
	}
}

// works reports whether a thread runs. OpenMP's threads spin at a barrier, and do nothing by it.
func (t *Thread) works() bool { return t.State == Running && t.Path.Within != known.OpenMP }

func (m *Member) readOtherThread(t *Thread) {
	if t.Path.Within == known.OpenMP && t.Steady {
		return
	}
	onMutex := t.Block != nil && t.Block.Kind == snapshot.OnMutex || t.OnPythonsLock()
	sleep := m.SleepOf(t.TID)
	lasting := sleep == Lasting || sleep == Unmeasured && t.Block != nil && t.State != Running
	m.Restless = m.Restless || !lasting || !t.Steady || t.Waiting()
	m.Listens = m.Listens || t.Block != nil && !onMutex
}

// weight ranks a process's threads by how much they tell. Of equals the first
// wins, which is the main thread.
func (t *Thread) weight() int {
	switch {
	case t.Idle:
		return 0
	case t.Path.Beneath != nil:
		return 4
	case t.Path.Handler >= 0 && t.Steady && !t.Path.InMPI:
		return 2
	case t.Call() != "":
		return 4
	case t.Waiting():
		return 3
	}
	return 1
}

// JudgedFrom returns the index of the process's first sample that is judged.
func JudgedFrom(p *snapshot.Process) int {
	m := Member{Process: p}
	m.findLooks()
	return m.From
}

// findLooks tells the looks apart by the samples at which measures end.
func (m *Member) findLooks() {
	for _, measure := range m.Progress {
		if next := measure.Last + 1; next > 0 && next < len(m.Times) {
			m.Look = max(m.Look, next)
			if m.Times[next].Sub(m.Times[next-1]) > longGap {
				m.From, m.Apart = max(m.From, next), true
			}
		}
	}
}

// Earlier returns where the process was at the end of the look before the
// latest, and whether that is another place than now.
func (m *Member) Earlier(ps *Paths) (path *Path, moved bool) {
	if m.Look == 0 || m.Look > len(m.Samples) {
		return nil, false
	}
	before := *m.Thread.Thread
	before.Samples = before.Samples[:m.Look]
	path = ps.Thread(&snapshot.Process{Origin: m.Origin, Threads: []snapshot.Thread{before}}, 0, 0).Path
	if path.Polls() || m.State == Polling { // caught anywhere in its loop
		return path, path.Waits() || m.State == Blocked
	}
	return path, path.Place() != m.Path.Place()
}
