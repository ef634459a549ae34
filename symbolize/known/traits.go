package known

import (
	"strings"
	"sync"
)

// Traits say what the rules may assume of an operation, beyond its kind.
type Traits uint16

// The traits of an operation.
const (
	// MayLeaveEarly marks a collective that a rank may rightly finish before others
	// have entered it, since it needs nothing from them.
	MayLeaveEarly Traits = 1 << iota
	// EqualCounts marks a collective in which all must give the same count.
	EqualCounts
	// EqualBytes marks one in which only a different datatype can make up for a different count.
	EqualBytes
	// NoData marks a collective that carries no data of the application.
	NoData
	// OfSubgroup marks a collective that only some of its communicator's members make.
	OfSubgroup
	OnFile
	OnWindow
	JoinsJobs // it may wait for processes of another job
)

// Has reports whether any of the wanted traits is there.
func (t Traits) Has(wanted Traits) bool { return t&wanted != 0 }

// callsByTrait lists the calls without their "MPI_".
var callsByTrait = map[Traits]patterns{
	MayLeaveEarly: strings.Fields(`Bcast Scatter Scatterv Gather Gatherv Reduce Scan Exscan Neighbor_*
		Allgatherv Alltoallv Alltoallw Reduce_scatter File_* Comm_free`),
	EqualCounts: {"Allreduce", "Reduce", "Scan", "Exscan"},
	EqualBytes:  {"Bcast", "Allgather", "Alltoall"},
	NoData:      {"Barrier", "Comm_*", "Intercomm_*", "Cart_*", "Graph_*", "Dist_graph_*", "Win_create*", "Win_allocate*"},
	OfSubgroup:  {"Comm_create_group"},
	OnFile:      {"File_*"},
	OnWindow:    strings.Fields("Win_* Put Get Accumulate Get_accumulate Fetch_and_op Compare_and_swap Rput Rget Raccumulate Rget_accumulate"),
	JoinsJobs:   {"Comm_accept", "Comm_connect", "Comm_spawn*"},
}

// TraitsOf returns the traits of a call that is given in its C spelling.
func TraitsOf(call string) Traits { return traits()[call] }

var traits = sync.OnceValue(func() map[string]Traits {
	table := map[string]Traits{}
	for call := range kinds() {
		for trait, names := range callsByTrait {
			if names.match(strings.TrimPrefix(call, "MPI_")) {
				table[call] |= trait
			}
		}
	}
	return table
})
