package agent

import (
	"slices"
	"time"

	"hangdump/collect/internal/inspect/values"
	"hangdump/collect/snapshot"
)

// addValues takes the sample's values into its target's series, unless no stack could be read.
func (ps *sample) addValues() {
	if slices.ContainsFunc(ps.threads, func(th *thread) bool { return th.copied != nil }) {
		ps.series.Add(ps.found.Values)
	}
}

// values sums up the samples of the processes that still live.
func (n *node) values() []snapshot.ValueTable {
	var tables values.Tables
	for _, t := range n.targets {
		tables.Add(new(n.process(t)), &t.series)
	}
	return tables.Result(time.Now())
}
