package analyze

import (
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/verdict"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// A Report is the answer for one snapshot. Its JSON form is the JSON report.
// What is not known is left out.
type Report struct {
	Version   int    `json:"version"`
	Job       string `json:"job,omitempty"`
	Processes int    `json:"processes"`
	Nodes     int    `json:"nodes,omitempty"`
	// Samples and Seconds say how long live processes were looked at, and
	// Tests names the tests of progress that ran.
	Samples int             `json:"samples,omitempty"`
	Seconds float64         `json:"seconds,omitempty"`
	Tests   []snapshot.Test `json:"progress_tests,omitempty"`

	Findings   []Finding    `json:"findings"` // never empty; the first is the verdict
	Classes    []Class      `json:"classes"`  // the suspects first, then the smallest
	Waits      []Wait       `json:"waits"`
	Unreceived []Unreceived `json:"unreceived,omitempty"`
	Groups     []Group      `json:"groups,omitempty"` // those in which calls are pending first
	Values     []Variable   `json:"values,omitempty"` // those that differ first
	Missing    []Missing    `json:"missing"`
	Warnings   []string     `json:"warnings"`

	// Log is every line of a log or dump that the snapshot holds, whether a finding quotes it or not.
	Log []LogLine `json:"-"`
	// Graph is who waits for whom, with alike ranks merged. It may be empty.
	Graph Graph `json:"-"`
	// Undecided says that a longer look at the job could change the verdict.
	Undecided bool `json:"-"`

	views  *views
	worlds []judged
}

// A Finding is one cause, or the lack of one.
type Finding struct {
	Kind       Kind       `json:"kind"`
	Confidence Confidence `json:"confidence"`
	World      string     `json:"world,omitempty"` // only where there are several
	Summary    string     `json:"summary"`         // a headline: "Fan-in to rank 2"
	// Call, Operation and Library name what the victims wait in, as in a Class.
	Call      string `json:"call,omitempty"`
	Operation string `json:"operation,omitempty"`
	Library   string `json:"library,omitempty"`
	// Suspects and Hosts are where the cause lies, not its victims.
	Suspects ranges.Set `json:"suspects,omitzero"`
	Hosts    string     `json:"hosts,omitempty"`
	// Evidence and Next are whole sentences, the most telling first.
	Evidence []string `json:"evidence"`
	Next     []string `json:"next"`
}

// Kind names a verdict.
type Kind = verdict.Kind

// The verdicts.
const (
	FanIn              = verdict.FanIn              // many senders wait on one receiver that takes something else
	Deadlock           = verdict.Deadlock           // a wait cycle with a point-to-point call on it
	MessageMismatch    = verdict.MessageMismatch    // a receive waits beside a message that differs from it in one thing
	CollectiveMismatch = verdict.CollectiveMismatch // members of a communicator disagree on a collective
	Straggler          = verdict.Straggler          // a rank outside MPI holds the others up
	IOStall            = verdict.IOStall            // the same, blocked on a file, pipe or mount
	LockWait           = verdict.LockWait           // the same, blocked on a lock
	Stopped            = verdict.Stopped            // a rank is stopped, traced or frozen
	EarlyExit          = verdict.EarlyExit          // a rank is in MPI_Finalize, or gone, while others wait
	Crash              = verdict.Crash              // a rank or node died first
	Startup            = verdict.Startup            // stuck or failed in MPI_Init or the address exchange
	Unreachable        = verdict.Unreachable        // the waits end at a host that does not answer
	StuckInCall        = verdict.StuckInCall        // all wait in MPI, and nothing shows a culprit
	Spin               = verdict.Spin               // no MPI: threads burn CPU in one place
	Progressing        = verdict.Progressing        // not hung
	Unknown            = verdict.Unknown            // nothing shows a cause
)

// Confidence says how far a finding can be trusted.
type Confidence = progress.Confidence

// The levels of confidence.
const (
	Certain  = progress.Certain  // there is proof
	Likely   = progress.Likely   // a clear pattern held in every sample
	Possible = progress.Possible // a lead
)

// A Class is the processes that share a call path.
type Class struct {
	World string     `json:"world,omitempty"`
	Count int        `json:"count"`
	Ranks ranges.Set `json:"ranks,omitzero"`
	PIDs  []int      `json:"pids,omitempty"` // of the members that have no rank
	Hosts string     `json:"hosts,omitempty"`
	// Program is the executable of all its members, in a world that runs several.
	Program string `json:"program,omitempty"`
	State   State  `json:"state"`
	Call    string `json:"call,omitempty"` // the outermost MPI call, in its C spelling
	// Operation is that call, or the operation of another Library: "mpi", "nccl" or "c10d".
	Operation string `json:"operation,omitempty"`
	Library   string `json:"library,omitempty"`
	// Suspect says that the class holds suspects of a finding.
	Suspect bool `json:"suspect,omitempty"`
	// Frames is one member's whole stack, innermost first: its thread in MPI,
	// else its main thread.
	Frames []Frame `json:"frames"`
	// Threads are that member's other threads, without idle helpers.
	Threads []Thread `json:"threads,omitempty"`

	// Members begins with the process that Frames is from.
	Members []*snapshot.Process `json:"-"`
}

// State says what a process or thread did while it was looked at.
type State string

// The states of a class or thread.
const (
	StateBlocked  State = "blocked" // in one MPI call
	StatePolling  State = "polling"
	StateRunning  State = "running"
	StateSleeping State = "sleeping"
	StateIO       State = "io"
	StateGPU      State = "gpu" // it waits for a GPU
	StateStopped  State = "stopped"
	StateUnknown  State = "unknown"
)

// A Thread stands for the alike threads of one process.
type Thread struct {
	Name   string  `json:"name,omitempty"`
	Count  int     `json:"count"`
	State  State   `json:"state"`
	Frames []Frame `json:"frames"`

	TID  int    `json:"-"` // of the first
	Call string `json:"-"` // the MPI call that it is in
	Idle bool   `json:"-"` // a library's helper
}

// A Frame is one call of a stack.
type Frame struct {
	Function string `json:"function,omitempty"`
	File     string `json:"file,omitempty"` // the base name of Path
	Path     string `json:"path,omitempty"`
	Line     int    `json:"line,omitempty"`
	Module   string `json:"module,omitempty"` // a base name
	// Offset ("0x1a2b") and BuildID stand in for a line that is not known.
	Offset  string `json:"offset,omitempty"`
	BuildID string `json:"build_id,omitempty"`
	// Absolute says that Offset is a bare address from a dump, not one within Module.
	Absolute bool `json:"absolute,omitempty"`
	Inlined  bool `json:"inlined,omitempty"`
	Cut      bool `json:"cut,omitempty"`
	// Guessed says that the frame was found by scanning the stack, not by an unwind rule.
	Guessed bool `json:"guessed,omitempty"`
	Role    Role `json:"role"`
}

// Role says whose code a frame is, so that reports can fold what users did not write.
type Role string

// The roles of a frame.
const (
	RoleApplication Role = "application"
	RoleLibrary     Role = "library"  // the outermost frame in HDF5, CUDA and their like: the call that the application made
	RoleInternal    Role = "internal" // inside such a library, a profiler's layer, or an interpreter
	RoleMPI         Role = "mpi"      // the MPI call and all inside it
	RoleSystem      Role = "system"   // the C library and the languages' runtimes
	RoleSignal      Role = "signal"   // the kernel's signal frame
)

// A Wait is what some ranks wait for. Ranks are world ranks.
type Wait struct {
	World     string     `json:"world,omitempty"`
	Ranks     ranges.Set `json:"ranks"`
	Call      string     `json:"call"`
	Direction string     `json:"direction,omitempty"` // send, receive, probe, collective or window
	Peer      *int       `json:"peer,omitempty"`
	// PeerOffset stands in for Peer where very many ranks each wait for the
	// rank at one distance from their own.
	PeerOffset *int       `json:"peer_offset,omitempty"`
	AnySource  bool       `json:"any_source,omitempty"`
	Tag        *int       `json:"tag,omitempty"`
	AnyTag     bool       `json:"any_tag,omitempty"`
	Root       *int       `json:"root,omitempty"`
	Count      *int       `json:"count,omitempty"`
	Comm       string     `json:"comm,omitempty"`
	Members    ranges.Set `json:"members,omitzero"` // of any communicator but the world

	// BegunBy are the calls of which one has begun an awaited request.
	BegunBy []Origin `json:"begun_by,omitempty"`
	// Bytes is the size of a collective's Count, and DataType the name of a predefined type.
	Bytes    *int   `json:"bytes,omitempty"`
	DataType string `json:"datatype,omitempty"`
	// Sequence numbers a communicator's non-blocking collectives, from 1.
	Sequence *int `json:"sequence,omitempty"`
	// Awaited are the peers whose messages are pending inside a collective.
	Awaited ranges.Set `json:"awaited,omitzero"`
	// Group is the other side of an epoch on a window.
	Group ranges.Set `json:"group,omitzero"`
}

// An Origin is a call that begins a request.
type Origin struct {
	Call string `json:"call"`
	File string `json:"file,omitempty"` // a base name
	Line int    `json:"line,omitempty"`
}

// Missing is something that could not be read.
type Missing struct {
	World  string     `json:"world,omitempty"`
	Ranks  ranges.Set `json:"ranks"`
	Hosts  string     `json:"hosts"`
	Reason string     `json:"reason"`
}

// A LogLine is a line as the snapshot holds it.
type LogLine struct {
	File   string
	Number int // 0 where only the end of the file was read
	Text   string
}

// A Graph is the wait-for graph, small enough to draw.
type Graph struct {
	Nodes []Node
	Edges []Edge
}

// A Node is ranks of one class that stand alike in the graph.
type Node struct {
	Class    int // an index into Classes, or -1 for ranks that were not seen
	Ranks    ranges.Set
	Distance int  // in waits from the cause; 0 is the cause itself
	OnCycle  bool // the nodes of a cycle follow one another in its order
}

// An Edge says that the ranks of one node wait for those of another, or of the same.
type Edge struct {
	From, To int    // indexes into Nodes
	Label    string // "MPI_Recv tag 1"
	Any      bool   // any one of the node's edges would release it
}
