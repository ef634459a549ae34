package snapshot

import "hangdump/collect/ranges"

// An Event is a line of a log that bears on the verdict.
type Event struct {
	Kind  EventKind
	World string
	// Reporter wrote the line, and About is whom it is about. A node that
	// reports a timeout is seldom the one at fault.
	Reporter, About Party

	Text string // the line, without prefixes
	File string
	Line int

	Signal Signal
	// Operation is the call that the line tells of, where it is a library's.
	Operation Operation
	// Count is the least number of things that the event stands for: the files of a
	// LogSkipped, or the alike lines of a LoggedError that has no rank. 0 means one.
	Count int
	Facts []Fact
}

// An Operation is a call of a communication library, as far as a log describes it.
type Operation struct {
	Library   Library
	Name      string // in the log's spelling: "ALLREDUCE", "AllReduce"
	Group     string // the name by which its members know the process group
	GroupSize int    // the number of those members
	Sequence  Arg    // its number among the group's operations

	// Elements counts what a member puts in, and ElementsOut what it gets back.
	Elements, ElementsOut Arg
	DataType              Arg // the library's number for the type of the elements

	Shape string // of its tensors, in the log's spelling
	// Subgroup says that the log counts ranks within the group, and that they differ from the world's.
	Subgroup bool
	// Enqueued counts the operations that a member has begun in the group, and Completed those that have ended.
	Enqueued, Completed Arg
}

// A Library is one in which ranks wait for each other.
type Library string

// The libraries of communication.
const (
	MPI  Library = "MPI"
	NCCL Library = "NCCL" // also its relatives, and the operations that PyTorch's watchdog for it logs
	C10d Library = "c10d" // torch.distributed, whatever its back end
	Gloo Library = "Gloo" // where it is used without PyTorch
)

// EventKind says what an event means. Readers pass over kinds they do not know.
type EventKind string

// A Party is some ranks, some hosts or a process.
type Party struct {
	Ranks ranges.Set
	Hosts []string
	PID   int
}
