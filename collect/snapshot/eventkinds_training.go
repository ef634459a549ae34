package snapshot

// The kinds of event in the logs of training jobs. Their Operation names the library.
const (
	Exception EventKind = "exception" // an exception ended the Python program of its Reporter
	// WaitTimeout says that its Reporter gave up waiting, and Stall that it still waited. If they are
	// about ranks, those had not come. Count is the number of those that had, if the line gives it.
	WaitTimeout EventKind = "wait-timeout"
	Stall       EventKind = "stall"
	Resumed     EventKind = "resumed" // the library's stalls have ended
	// CallsDiffer is one side of a collective on which ranks disagree: its Reporter's, or else that of the
	// ranks that it is about. Without the operation's name it says only that they differ from the rest.
	CallsDiffer EventKind = "calls-differ"
	// WorkCount gives the counters of a group: its Reporter's, or those of Count ranks, some of which it may be about.
	WorkCount    EventKind = "work-count"
	Unresponsive EventKind = "unresponsive" // a library's monitor has no answer from the process that it is about
	CleanedUp    EventKind = "cleaned-up"   // torchrun ended a rank, because another had exited
	WorldSize    EventKind = "world-size"   // the log gives the number of ranks, as its operation's GroupSize
)

// The libraries of which only messages are read.
const (
	Horovod Library = "Horovod"
	JAX     Library = "JAX" // with XLA
	VLLM    Library = "vLLM"
)

// The names that events give to waits which are no call of the program's.
const (
	JoinGroup = "init_process_group"
	JoinJAX   = "jax.distributed.initialize"
	JoinNCCL  = "NCCL's set-up"
	LeaveJAX  = "jax.distributed.shutdown"
)

// The facts of those events.
const (
	EventException FactName = "exception" // its type
	EventLauncher  FactName = "launcher"  // "torchrun", if it tells of the exit
	EventReport    FactName = "report"    // is equal for the events of one of NCCL's RAS reports
	EventPlace     FactName = "place"     // the program's file and line, where its stack is not kept
)

// The values of their EventDoubt.
const (
	DoubtLocalRank     = "local-rank"    // the rank is counted within its node
	DoubtCaught        = "caught"        // the program may have printed the exception, and gone on
	DoubtCommunication = "communication" // the exception has come out of a wait for other ranks
)
