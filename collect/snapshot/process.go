package snapshot

import "time"

// NoRank is the Rank of a process whose rank is not known.
const NoRank = -1

// Tick is the unit of CPU time and of start times.
const Tick = 10 * time.Millisecond

// A Process is one rank, or one process that has no rank.
type Process struct {
	World   string
	Rank    int // in its world, or NoRank
	Host    string
	PID     int
	Start   uint64 // ticks from the host's boot; tells it from a later process with its id
	Origin  Origin
	Program *Program

	// Times holds the moment of each sample, by the host's clock. Text has none.
	Times []time.Time
	// Threads begins with the main thread, where that is known.
	Threads  []Thread
	Waits    []Wait
	Queues   *Queues // of the last sample in which they could be read, or nil
	Route    *Route  // likewise
	Progress []Measure
	// Recording is of the last sample in which its process groups could be read, or nil.
	Recording *Recording

	Signal      Signal // that ended it, or whose handler printed its stack
	Count       int    // of the processes that it stands for, where a dump gives counts and no ranks
	Tracer      int    // the pid of a debugger that holds it
	Connections []Connection
	Facts       []Fact
}

// Origin says how a process was read.
type Origin uint8

// The origins of a process. Their numbers are part of the file format.
const (
	Text Origin = iota
	Live
	Core
)

// A Signal is a signal's name, such as "SIGSEGV"; numbers differ between CPUs.
type Signal string

// A Program is what many ranks have in common.
type Program struct {
	Executable  *Module
	Folder      string // the working folder
	Libraries   []*Module
	Environment []Fact // only variables from an allow-list
	Facts       []Fact
}

// A Thread is one thread over all samples of its process.
type Thread struct {
	TID  int
	Name string
	// Samples has one entry for each of the process's Times, or just one
	// where there are no times.
	Samples []Sample
	// Block is what the thread slept on in its last sample.
	Block *Block
}

// A Sample is a thread at one moment.
type Sample struct {
	Stack *Stack // nil if it could not be read
	CPU   uint32 // ticks used since the thread began
	State State
}

// State is the kernel's state of a thread, before hangdump touched it.
type State uint8

// The states of a thread. Their numbers are part of the file format.
const (
	StateUnknown    State = iota
	Running               // R
	Sleeping              // S
	Uninterruptible       // D
	Stopped               // T
	Traced                // t
	Frozen                // by its control group
	Zombie                // Z
	Absent                // it had not begun yet, or had ended
)

func (s State) String() string {
	names := [...]string{"unknown", "running", "sleeping", "uninterruptible", "stopped", "traced", "frozen", "zombie", "absent"}
	if int(s) >= len(names) {
		return names[StateUnknown]
	}
	return names[s]
}

// A Block is what a sleeping thread waits for in the kernel.
type Block struct {
	Kind    BlockKind
	Syscall string // "read", "openat", "futex"
	Kernel  string // the kernel function that it sleeps in
	// Path names the file, pipe or terminal, or a socket's far end.
	Path       string
	Mount      string // the mount point that Path lies on
	FileSystem string // that mount's type
	// Owner is the thread that holds the mutex, or the process that holds the
	// file lock or is the awaited child.
	Owner     int
	OwnerName string
}

// BlockKind says what sort of thing a thread waits for.
type BlockKind string

// The things that a thread can wait for.
const (
	OnFile       BlockKind = "file"
	OnPipe       BlockKind = "pipe"
	OnSocket     BlockKind = "socket"
	OnStdin      BlockKind = "stdin"
	OnChild      BlockKind = "child"
	OnFileLock   BlockKind = "file-lock"
	OnMutex      BlockKind = "mutex"
	OnGIL        BlockKind = "gil"         // Python's; its holder is the Owner
	OnPythonLock BlockKind = "python-lock" // which its queues, events and joins are made of
	OnLoader     BlockKind = "data-loader" // PyTorch's; the Owner is a worker, whose main thread is among the rank's
	OnKernel     BlockKind = "kernel"      // an uninterruptible wait for something that has no name
)

// A Connection is a TCP connection of a process that gets no answer.
type Connection struct {
	Local, Remote string // "address:port"
	State         string // as the kernel names it: "SYN-SENT"
}

// A Measure is the result of one test of progress on one process.
type Measure struct {
	Test    Test
	Outcome Outcome
	TID     int    // the thread, for a test that watches one
	Call    string // the MPI call that was watched, in its C spelling
	Window  time.Duration
	Count   uint64 // hits, changed pages or bytes
	// Last is the index of the sample with which the window ended. Merge sets
	// it for measures that come in a part of their own, after the samples.
	Last int
}

// Test names a way to see whether a rank gets anywhere.
type Test string

// The tests of progress.
const (
	ReturnBreakpoint Test = "return-breakpoint" // did the blocking call ever return?
	EntryBreakpoint  Test = "entry-breakpoint"  // did a poller ever send or receive?
	SharedPages      Test = "shared-pages"      // did its shared memory change?
	TCPBytes         Test = "tcp-bytes"         // did its sockets carry anything?
	RDMAPackets      Test = "rdma-packets"      // did the ports that it uses receive anything, for anyone?
	WakeUps          Test = "wake-ups"          // did a sleeping thread wake? A zero is checked if no clock will wake it soon

	AtRest   Test = "at-rest"   // its Window is the time since a thread last hit a breakpoint; the zeros are of that time
	PollLoop Test = "poll-loop" // checked if a successful poll is the only way out of a poller's loop
	Timers   Test = "timers"    // how many timers may send it a signal; left out if there is none
	Children Test = "children"  // how many of its descendants run or will soon; left out if it has no child
)

// Outcome says what a Measure's Count is worth.
type Outcome uint8

// The outcomes of a test. Their numbers are part of the file format.
const (
	Doubtful Outcome = iota // it ran, but a count of zero proves nothing
	Checked                 // the count holds, a zero too
	Refused                 // the kernel did not allow the test
)
