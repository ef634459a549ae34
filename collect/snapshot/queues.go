package snapshot

// Queues is what a rank's MPI library held of point-to-point traffic in one
// sample, besides the posted requests. It is never changed once it is made.
type Queues struct {
	// Unreceived are the application's messages that have arrived, and that no receive has taken.
	Unreceived []Message
	// Senders says whose messages would be among those, had they arrived.
	Senders Senders
	// Cut says that there are more of them than were counted.
	Cut bool

	// Unstarted are the persistent requests that exist and are not active.
	Unstarted []Persistent
	// Ledgers has the communicators on which the library counts messages for each peer.
	Ledgers []Ledger

	Last int // the index of the sample
}

// Senders names the senders for which a queue was read whole.
type Senders uint8

// The senders that a queue can vouch for. Their numbers are part of the file format.
const (
	NoSender    Senders = iota
	OwnHost             // those on the rank's host
	EverySender         // all
)

// An Envelope is what MPI matches a message by. Any part of it may be unknown.
type Envelope struct {
	Peer Arg // a world rank
	Tag  Arg
	Comm *Comm
}

// A Message stands for alike messages from one Peer.
type Message struct {
	Envelope
	Bytes Arg // of each
	Count int
	// Holds says that its send is not complete before it is received, because that is synchronous or large.
	Holds bool
}

// A Persistent is a request made by MPI_Send_init, MPI_Recv_init or their like.
type Persistent struct {
	Envelope
	Direction Direction
}

// A Ledger counts all messages on a communicator, those of its collectives too.
type Ledger struct {
	Comm *Comm
	// Tallies is in the order of the peers, and leaves out those whose counts are zero.
	Tallies []Tally
}

// A Tally counts the messages to and from one world rank. The counts wrap around.
type Tally struct {
	Peer          int32
	Sent, Arrived uint16
}

// Envelope returns what a wait matches by.
func (w *Wait) Envelope() Envelope { return Envelope{Peer: w.Peer, Tag: w.Tag, Comm: w.Comm} }

// shifted returns the queues as of a process that has so many earlier samples.
func (q *Queues) shifted(samples int) *Queues {
	if samples == 0 {
		return q
	}
	later := *q
	later.Last += samples
	return &later
}
