package snapshot

// The kinds of event that come from the ends of the ranks' own logs. They are
// in no order, and no part of a run's history.
const (
	// LoggedError is a line that reads as an error. Its Reporter is the ranks
	// that print it, but for its numbers, and it is quoted from the first of them.
	LoggedError EventKind = "logged-error"
	// FirstError is the error with which the last trouble of its Reporter began, without the lines that pass it on.
	FirstError EventKind = "first-error"
	// LastLine is the last line that its Reporter printed. Without Text, it stands for many different ones.
	LastLine EventKind = "last-line"
	// LogSkipped says that File was not read, or not in full. Text says why.
	LogSkipped EventKind = "log-skipped"
	// NCCLCall is a collective in NCCL's debug log. The log gives its group's size, and no name.
	NCCLCall EventKind = "nccl-call"
)

// LogMatched is how an agent tells its collector that the pattern in File matches on its node. It is not saved.
const LogMatched EventKind = "log-matched"

// OfOwnLog reports whether the kind comes from the end of a rank's own log.
func (k EventKind) OfOwnLog() bool {
	return k == FirstError || k == LastLine || k == LoggedError || k == LogSkipped || k == NCCLCall
}

// The further facts of those events.
const (
	EventAge    FactName = "age"    // how many lines its writer has printed since
	EventHint   FactName = "hint"   // set if it only hints at an error, as "Aborting" does
	EventGrade  FactName = "grade"  // a Grade
	EventVaries FactName = "varies" // set if the line's numbers differ among its ranks
)

// A Grade says how surely an error kept its writer from going on.
type Grade string

// The grades of a FirstError.
const (
	Fatal    Grade = "fatal"    // the writer says that it gives up
	Declared Grade = "declared" // it calls it an error
	Doubted  Grade = "doubted"  // it only tells of trouble, or has got over the like before
)

// The facts of a program.
const (
	MPIRelease     FactName = "mpi"         // "Open MPI 4.1.4"
	MPITransport   FactName = "transport"   // components, parted by blanks: "pml/ob1 btl/tcp", "ch4:ucx"
	MPICollectives FactName = "collectives" // the same, for MPI_COMM_WORLD's collectives: "coll/tuned"
	MPIFileIO      FactName = "file-io"     // the same, for those of MPI-IO that are built in: "io/romio341"
)

// JobWorker is the fact of a job that names a process which is no rank and no
// launcher, and which worked while the ranks were sampled.
const JobWorker FactName = "worker-beside-ranks"

// HandledSignal is the fact of a live process that names the signal whose handler it is in.
const HandledSignal FactName = "handled-signal"

// UncaughtException is the fact of a process that names the type of the exception which ended its Python program.
const UncaughtException FactName = "uncaught-exception"

// TorchGroup is the fact of a process that says whether it has called PyTorch's init_process_group.
const TorchGroup FactName = "torch-group"

// The values of TorchGroup.
const (
	Joined   = "joined"
	Unjoined = "unjoined"
)

// LacksInnermost is the fact of a process whose dump leaves out the innermost frames, or may.
const LacksInnermost FactName = "lacks-innermost"
