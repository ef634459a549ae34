package snapshot

import (
	"time"

	"hangdump/collect/ranges"
)

// A Recording is what PyTorch's Flight Recorder, or NCCL itself, has noted of a rank's
// process groups. It is never changed once it is made.
type Recording struct {
	Groups []RecordedGroup
	// Calls are the first that are pending and the last that are not, of each group, in the order in which they began.
	Calls []RecordedCall

	// Steps changes whenever a call begins or ends.
	Steps uint64
	// First and Last are the indexes of the first and the last sample that had a
	// recording, and Since that of the first with these Steps.
	First, Since, Last int
}

// A RecordedGroup is a process group that the rank is a member of.
type RecordedGroup struct {
	Library Library
	// Name is the same on all members. It is empty where only a counter was found, of some group whose calls are gone.
	Name        string
	Description string
	Members     ranges.Set // world ranks; empty if they are not known
	// Begun is the number of the rank's last collective in the group, counted from 1.
	// It is unknown if the recorder holds none.
	Begun Arg
}

// A RecordedCall is one collective, send or receive.
type RecordedCall struct {
	Group     int    // an index into Groups
	Operation string // in the recorder's spelling: "all_reduce", "send"
	Direction Direction
	Sequence  int64 // among the group's collectives, or among the rank's own sends and receives in it
	Peer      Arg   // a world rank
	State     CallState

	// Elements counts all that the rank puts in. Shape and DataType are of the first tensor.
	Elements Arg
	Shape    []int64
	DataType string

	Time  time.Time // when it began, by the host's clock
	Stack *Stack    // from where it was called, or nil
}

// Collectives is the test of progress that a Recording's Steps make. It has no Measure.
const Collectives Test = "collectives"

// RecorderOff is the fact of a program whose Flight Recorder is switched off.
const RecorderOff FactName = "recorder-off"

// CallState says how far a recorded call got.
type CallState uint8

// The states of a call. Their numbers are part of the file format.
const (
	CallPending   CallState = iota // it is queued, runs, or has timed out
	CallCompleted                  // it has succeeded
	CallOver                       // it has succeeded or failed, which Gloo does not tell apart
)

// after returns the recording as of a process that has so many earlier samples, and that earlier recording or none.
func (r *Recording) after(earlier *Recording, samples int) *Recording {
	if earlier == nil && samples == 0 {
		return r
	}
	later := *r
	later.First, later.Since, later.Last = r.First+samples, r.Since+samples, r.Last+samples
	if earlier != nil {
		later.First = earlier.First
		if r.Since == r.First && r.Steps == earlier.Steps {
			later.Since = earlier.Since
		}
	}
	return &later
}
