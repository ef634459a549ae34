package snapshot

import (
	"strconv"

	"hangdump/collect/ranges"
)

// A Wait is one thing that an MPI call waits for. A call such as MPI_Waitall
// has several, which share TID and Call.
type Wait struct {
	TID       int
	Call      string // the application's call, in its C spelling, or its operation of PyTorch
	Direction Direction
	// Any says that the call returns when any one of its waits is over.
	Any bool
	// Partial says that the call has more waits, which could not be read.
	Partial bool
	// Background marks a request that is posted but that no call is known to
	// wait for. It can still match a peer's operation.
	Background bool
	// Listed says that all of the process's posted requests were read, so that
	// one which is not among its waits does not exist.
	Listed bool

	Peer, Root Arg // world ranks
	Tag, Count Arg
	Comm       *Comm
	Detail     *WaitDetail // nil if it has none

	Seen int // the number of samples in which it was read
	Last int // the index of the last of them
}

// Direction says what sort of operation is awaited.
type Direction uint8

// The directions of a wait. Their numbers are part of the file format.
const (
	DirectionUnknown Direction = iota
	Send
	Receive
	Probe
	Collective
	Window // a one-sided call, or an epoch that is open
)

// An Arg is one argument of a call. The zero value is unknown.
type Arg struct {
	Value    int64
	Source   Source
	Wildcard bool // MPI_ANY_SOURCE or MPI_ANY_TAG; Value means nothing
}

// ParseArg returns the decimal number that a log has printed, or an unknown Arg.
func ParseArg(number string) Arg {
	value, err := strconv.ParseInt(number, 10, 64)
	if err != nil {
		return Arg{}
	}
	return Arg{Value: value, Source: Printed}
}

// Known reports whether the argument was read, be it a wildcard.
func (a Arg) Known() bool { return a.Source != Unread }

// Exact returns the argument's value if it was read and is no wildcard.
func (a Arg) Exact() (int, bool) { return int(a.Value), a.Known() && !a.Wildcard }

// Source says where a value came from.
type Source uint8

// The sources of a value. Their numbers are part of the file format.
const (
	Unread    Source = iota
	Dataflow         // followed from the function's entry
	Structure        // read from the library's own objects
	CallSite         // the caller's DWARF
	Printed          // the library wrote it into a log
)

// DefaultGroup is the name of the Comm that stands for PyTorch's group of all ranks.
const DefaultGroup = "the default group"

// A Comm is a communicator. Handles differ from rank to rank, and disjoint
// communicators may share a context id, so it takes Context and Members
// together to tell two apart.
type Comm struct {
	Name    string // "MPI_COMM_WORLD", or one that the application gave
	Context Arg
	Members ranges.Set // world ranks; empty if they are not known
}
