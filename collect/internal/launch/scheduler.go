// Package launch finds a job's nodes and runs one agent on each.
//
// A Scheduler knows jobs, a Transport starts a command on hosts, and a Fleet
// tries one Route after another until every host has answered or is given up.
package launch

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"hangdump/collect/ranges"
)

// A Scheduler is a batch system.
type Scheduler interface {
	// Installed reports whether this machine has the scheduler's commands.
	Installed() bool
	// Find returns a job that runs or has just ended. For any other, the error
	// says what the user can do.
	Find(ctx context.Context, id string) (*Job, error)
	// Routes returns the ways to the nodes of a running job, the best first.
	// The site's own launcher gets the extra arguments.
	Routes(ctx context.Context, job *Job, as Account, extra []string) []Route
	// Layout returns the tasks of a "job.step" by host, or nil if it is not known.
	Layout(ctx context.Context, step string) map[string]ranges.Set
	// Version returns the scheduler's name and version, and an error if it cannot be used.
	Version(ctx context.Context) (string, error)
}

// ErrJobID says that a text is no job id at all.
var ErrJobID = errors.New("no job id")

// A Job is what a scheduler says of a job.
type Job struct {
	ID   string // as users write it
	Name string
	// Key and Step select the job's processes on a node.
	Key, Step string
	// Parts are the ids of a heterogeneous job's other components.
	Parts []string
	// Loose says that ranks may have been started around the scheduler, by ssh, and then lack Key.
	Loose bool
	Owner Owner
	// Group is the name or id of the group that it runs under, or "". It may be only the owner's word.
	Group string
	// Ended is the state of a job that no longer runs, such as "TIMEOUT".
	Ended string
	Hosts []string
	// Logs are glob patterns for the files that take the job's output.
	Logs []string

	component map[string]int // of each host, in a heterogeneous job
}

// An Owner is the user whom a job belongs to.
type Owner struct {
	Name     string
	UID, GID uint32
}

func onPath(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

func unknownJob(id, scheduler, list string) error {
	const text = "job %s is unknown to %s: look its id up with %s, or if it has ended, run hangdump analyze on its log"
	return unknown{fmt.Errorf(text, id, scheduler, list)}
}

// Literal returns the glob pattern that matches only path.
func Literal(path string) string {
	return strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`).Replace(path)
}
