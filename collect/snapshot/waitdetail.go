package snapshot

import (
	"fmt"
	"slices"

	"hangdump/collect/ranges"
)

// A WaitDetail is what only some waits have. Waits share it, so it must not be
// changed. All ranks in it are world ranks.
type WaitDetail struct {
	// Origins are the calls of which one has begun an awaited request.
	Origins []Start
	// Loops are the frames of the waiting thread whose call lies in a loop.
	Loops []Loop

	// Bytes is the size of a collective's count, and DataType the name of its type.
	Bytes    Arg
	DataType string
	// Sends and Receives are the sizes that a collective with a count for each rank was given.
	Sends, Receives *Shares
	// Neighbours are the rank's in the graph of a neighbourhood collective.
	Neighbours *Neighbours
	// From and To are the peers whose messages are still pending inside a collective.
	From, To ranges.Set
	// Begun counts the non-blocking collectives that the rank has begun on the
	// wait's communicator. Sequence says which of them is awaited, from 1.
	Begun, Sequence Arg

	// Epoch is what a wait on a window opens or closes, or what a background one has open.
	Epoch Epoch
	Group ranges.Set // the other side of that epoch
}

// A Start is a call that begins a request.
type Start struct {
	Call  string // in its C spelling
	Frame *Frame // that made the call
}

// A Loop says how many loops of its function lie around a frame's call.
type Loop struct {
	Offset uint64 // as in the Frame
	Depth  int
}

// Shares are the bytes that a rank exchanges with each peer. Those not listed have none.
type Shares struct {
	Ranks []int // in ascending order
	Bytes []int64
}

// Of returns the bytes of one peer.
func (s *Shares) Of(rank int) int64 {
	if i, found := slices.BinarySearch(s.Ranks, rank); found {
		return s.Bytes[i]
	}
	return 0
}

// Neighbours are the edges of a distributed graph at one rank.
type Neighbours struct{ Sources, Destinations ranges.Set }

// An Epoch is a way to have a window open.
type Epoch uint8

// The epochs. Their numbers are part of the file format.
const (
	NoEpoch    Epoch = iota
	AnyLock          // the library does not keep its type
	SharedLock       // also MPI_Win_lock_all
	ExclusiveLock
	Access     // from MPI_Win_start to MPI_Win_complete
	Exposure   // from MPI_Win_post to MPI_Win_wait
	Invitation // a peer has posted, and no MPI_Win_start has answered
)

// IsLock reports whether the epoch is one of passive target.
func (e Epoch) IsLock() bool { return e == AnyLock || e == SharedLock || e == ExclusiveLock }

var noDetail WaitDetail

// Details returns the wait's detail, which is empty if it has none or is nil.
func (w *Wait) Details() *WaitDetail {
	if w == nil || w.Detail == nil {
		return &noDetail
	}
	return w.Detail
}

// WaitDetail returns the one detail that equals d.
func (in *Interner) WaitDetail(d WaitDetail) *WaitDetail {
	key := fmt.Appendf(nil, "%v %v %q %v %v %v %v %v %v %v %v %v",
		d.Loops, d.Bytes, d.DataType, d.Sends, d.Receives, d.Neighbours, d.From, d.To, d.Begun, d.Sequence, d.Epoch, d.Group)
	d.Origins = slices.Clone(d.Origins)
	for i, origin := range d.Origins {
		d.Origins[i].Frame = in.Frame(*origin.Frame)
		key = fmt.Appendf(key, " %q %p", origin.Call, d.Origins[i].Frame)
	}
	return intern(&in.details, string(key), func() *WaitDetail { return new(d) })
}
