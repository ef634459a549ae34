package discover

import "hangdump/collect/ranges"

// A Query selects processes: by PIDs if there are any, else by Job, else by Name.
type Query struct {
	PIDs []int  // a launcher stands for the ranks below it
	Name string // of the executable or script

	Job    string   // the scheduler's id, as the ranks have it in their environment
	Parts  []string // the ids of a heterogeneous job's other components
	Step   string   // limits Job to one step
	Loose  bool     // adds to Job all strays: ranks that were started around the scheduler, as by ssh
	Worlds []string // adds to Job the strays of these worlds
}

// A Census is what one node can tell of the ranks that a job seems to lack.
type Census struct {
	Worlds []WorldCensus `json:"worlds,omitempty"`
	// Unplaced says that some process may be a rank, and does not tell which.
	Unplaced bool `json:"unplaced,omitempty"`
}

// A WorldCensus is the part of a Census on one world.
type WorldCensus struct {
	Name   string     `json:"name"`
	Size   int        `json:"size"`
	Alive  ranges.Set `json:"alive"`  // the ranks that have any process here
	Strays ranges.Set `json:"strays"` // those of them that the job does not include
	// Started is the number of ranks that their launcher says it started here, or 0.
	Started int `json:"started,omitempty"`
	// Tasks says that the ranks are the tasks of a Slurm step, which run only on the job's nodes.
	Tasks bool `json:"tasks,omitempty"`
}
