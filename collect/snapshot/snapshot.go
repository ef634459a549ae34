// Package snapshot is hangdump's one data model. Live ranks, text dumps and
// cores all become a Snapshot, and analysis reads nothing else.
//
// Any part may be absent, and a zero value means "not known". Stacks, frames,
// modules, programs, communicators and slices may be shared between processes,
// so what a snapshot points to must not be changed in place.
package snapshot

import (
	"time"

	"hangdump/collect/ranges"
)

// A Snapshot is all that was seen of one job. It is self-contained: names are
// resolved already, and reading it needs none of the job's files.
type Snapshot struct {
	Job       Job
	Worlds    []World // in the order in which they began, where that is known
	Hosts     []Host  // those that answered
	Processes []Process
	Events    []Event // in the order in which they were logged
	Missing   []Missing
	Warnings  []string
	Values    []ValueTable // only where they were asked for
}

// A Job is what the scheduler knows.
type Job struct {
	ID    string
	Name  string
	Hosts []string  // every node of the allocation
	Time  time.Time // when collection began
	Facts []Fact
}

// A World is one MPI_COMM_WORLD, or one run in a log. Ranks of different worlds
// have nothing to do with each other. The name "" needs no entry.
type World struct {
	Name string
	Step string // the scheduler's "job.step", by which log lines are matched to it
	Size int
	// Searched says that every place where its ranks can live was looked at,
	// so that a rank which is neither in Processes nor in Missing has left.
	Searched bool
	Spawned  bool // by MPI_Comm_spawn
}

// A Fact is a named value, such as a host's kernel or a variable that is set.
type Fact struct {
	Name  FactName
	Value string
}

// FactName says what a Fact is about. Readers pass over names they do not know.
type FactName string

// Lookup returns the value of the first fact with that name, or "".
func Lookup(facts []Fact, name FactName) string {
	for _, fact := range facts {
		if fact.Name == name {
			return fact.Value
		}
	}
	return ""
}

// Missing is something that should be in the snapshot and could not be read.
type Missing struct {
	Kind   MissingKind
	World  string
	Ranks  ranges.Set
	Hosts  []string
	Reason string // one line, with the remedy if there is one
}

// MissingKind says why something is missing.
type MissingKind string

// The reasons for which a part can be missing.
const (
	HostSilent      MissingKind = "host-silent"      // the host never answered
	HostFailed      MissingKind = "host-failed"      // it answered, but its agent failed or was cut short
	ProcessRefused  MissingKind = "process-refused"  // the process exists and could not be read
	ProcessGone     MissingKind = "process-gone"     // it ended before it was read
	InputUnreadable MissingKind = "input-unreadable" // a file could not be read, or only in part
)
