package snapshot

// The kinds of event that say that a process or node failed by itself.
const (
	Fault        EventKind = "fault"         // a fault signal, an abort or a failed run-time check, told by the process itself
	FatalMPI     EventKind = "fatal-mpi"     // a fatal error in an MPI call
	AbortCalled  EventKind = "abort-called"  // the program called MPI_Abort
	Assertion    EventKind = "assertion"     // a failed assertion, in a transport or anywhere else
	RankDied     EventKind = "rank-died"     // the launcher says that a signal ended a rank
	RankExited   EventKind = "rank-exited"   // the launcher says that a rank left with an error, or too early
	OutOfMemory  EventKind = "out-of-memory" // the kernel or the scheduler killed for lack of memory
	NodeFailure  EventKind = "node-failure"  // the scheduler or the launcher lost a node
	LaunchFailed EventKind = "launch-failed" // a prolog failed, or a task could not be started
)

// The kinds of event that tell of a failure that may lie elsewhere.
const (
	ExchangeFailed EventKind = "exchange-failed" // the launcher's address exchange, or MPI_Init, failed
	FenceTimeout   EventKind = "fence-timeout"   // a PMIx fence timed out
	FenceWait      EventKind = "fence-wait"      // a fence lacks the hosts that the event is about
	PeerLost       EventKind = "peer-lost"       // the launcher's server or a rank lost contact with a rank
	TransportError EventKind = "transport-error" // the network library reported an error
	NCCLTimeout    EventKind = "nccl-timeout"    // PyTorch's watchdog gave up on an operation
	TaskFailed     EventKind = "task-failed"     // Slurm ends a step because one of its tasks, which it does not name, has failed
	PendingRequest EventKind = "pending-request" // a library lists a request, with the peer that the event is about
	HangWarning    EventKind = "hang-warning"    // a library says that it suspects a hang
	Detail         EventKind = "detail"          // a line that explains a fatal one, such as an error stack's last row
)

// The kinds of event that say that the job was ended from outside.
const (
	TimeLimit  EventKind = "time-limit" // the scheduler's or the launcher's
	Cancelled  EventKind = "cancelled"  // by a user, by preemption, or after a failure
	Terminated EventKind = "terminated" // a rank got SIGTERM or SIGINT: it is a witness
	Watchdog   EventKind = "watchdog"   // a timer inside the process fired
)

// The facts of an event.
const (
	EventCall     FactName = "call"     // the MPI call that the line names
	EventStatus   FactName = "status"   // an exit code
	EventSequence FactName = "sequence" // the number of a fence
	EventDoubt    FactName = "doubt"    // "label" if the rank is a bare label that may mean something else
	EventLocal    FactName = "local"    // "0" if the reporter's own ranks have not joined the fence
)
