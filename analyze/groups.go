package analyze

import "hangdump/collect/ranges"

// A Group is a process group of a training job, as PyTorch's Flight Recorder or NCCL's own counts show it.
type Group struct {
	World       string     `json:"world,omitempty"`
	Library     string     `json:"library"` // "gloo" or "nccl"
	Name        string     `json:"name"`    // that its members share
	Description string     `json:"description,omitempty"`
	Members     ranges.Set `json:"members"`   // those that are known
	Positions   []Position `json:"positions"` // the furthest behind first
}

// A Position is members of a group that stand alike: at their first call that is pending, or else after their last.
type Position struct {
	Ranks ranges.Set `json:"ranks"`
	// Sequence numbers the group's collectives from 1, and is 0 for ranks that have made none.
	// A send or a receive has a Peer instead.
	Sequence  *int   `json:"sequence,omitempty"`
	Operation string `json:"operation,omitempty"`
	Pending   bool   `json:"pending,omitempty"`
	Peer      *int   `json:"peer,omitempty"`
	// Shape and DataType are of the first tensor that goes in, where all these ranks have the same.
	Shape    []int  `json:"shape,omitempty"`
	DataType string `json:"datatype,omitempty"`
	// Seconds says how long ago the first of them began the call, in a live job.
	Seconds float64 `json:"seconds,omitempty"`
	File    string  `json:"file,omitempty"` // a base name
	Line    int     `json:"line,omitempty"`
	// Suspect says that some of the ranks are suspects of the verdict.
	Suspect bool `json:"suspect,omitempty"`
}
