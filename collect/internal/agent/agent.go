// Package agent reads the processes of one node: it finds the ranks, samples
// their threads and measures whether they get anywhere. It holds all of
// hangdump that needs Linux.
//
// An agent must be a process of its own that ends soon after Run returns. A
// call into a dead mount cannot be cancelled, so Run leaves it behind.
package agent

import (
	"time"

	"hangdump/collect/internal/discover"
	"hangdump/collect/internal/logs"
)

// A Request says what to read on a node, and for how long.
type Request struct {
	// Job is Slurm's numeric id, as the ranks have it in SLURM_JOB_ID: an array
	// task's own, and the leader's for a heterogeneous job. Under PBS and LSF it
	// is like "123" or "123[4]".
	Job string `json:"job,omitempty"`
	// Parts are the ids of a heterogeneous job's other components.
	Parts []string `json:"parts,omitempty"`
	// Step limits Job to the ranks of one step, such as "0" or "batch".
	Step string `json:"step,omitempty"`
	// Loose adds the ranks that belong to no job at all to those of Job.
	Loose bool `json:"loose,omitempty"`
	// Worlds adds those of them that are part of these worlds.
	Worlds []string `json:"worlds,omitempty"`
	// PIDs are local processes. A launcher stands for the ranks below it.
	PIDs []int `json:"pids,omitempty"`
	// Name selects the user's processes that run an executable of this name.
	Name string `json:"name,omitempty"`

	// Host is the name to report. By default it is Slurm's name for the node,
	// or else the kernel's.
	Host string `json:"host,omitempty"`

	Samples  int           `json:"samples"`
	Interval time.Duration `json:"interval"` // from the start of one sample to the start of the next
	// Backend names the way in which stacks are taken; "" is the native one.
	Backend string `json:"backend,omitempty"`
	// Values asks for the values of the application's variables.
	Values bool `json:"values,omitempty"`
	// Logs, if not nil, asks for the last errors in the ranks' own logs.
	Logs *logs.Search `json:"logs,omitempty"`
}

// Query returns what the request selects.
func (r Request) Query() discover.Query {
	return discover.Query{PIDs: r.PIDs, Name: r.Name, Job: r.Job, Parts: r.Parts, Step: r.Step, Loose: r.Loose, Worlds: r.Worlds}
}

// A Check is the result of trying one thing that collecting relies on.
type Check struct {
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Fatal  bool   `json:"fatal,omitempty"`  // it failed, and so would attaching to a rank
	Unsure bool   `json:"unsure,omitempty"` // whether attaching works depends on the rank
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
}

// RanksCheck is the name of the Check that TryRanks makes.
const RanksCheck = "ranks"
