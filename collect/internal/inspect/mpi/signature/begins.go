package signature

import (
	"slices"
	"strings"

	"hangdump/collect/snapshot"
)

// beginners lists the calls that make a request, by the position at which they are given its variable.
var beginners = []struct {
	direction snapshot.Direction
	position  int
	names     string
}{
	{snapshot.Send, 6, "Isend Issend Irsend Ibsend Send_init Ssend_init Rsend_init Bsend_init"},
	{snapshot.Receive, 6, "Irecv Recv_init"},
	{snapshot.Receive, 4, "Imrecv"},
	{snapshot.Collective, 1, "Ibarrier"},
	{snapshot.Collective, 2, "Comm_idup"},
	{snapshot.Collective, 5, "Ibcast"},
	{snapshot.Collective, 6, "Iallreduce Iscan Iexscan Ireduce_scatter Ireduce_scatter_block"},
	{snapshot.Collective, 7, "Ireduce Iallgather Ialltoall Ineighbor_allgather Ineighbor_alltoall"},
	{snapshot.Collective, 8, "Igather Iscatter Iallgatherv Ineighbor_allgatherv"},
	{snapshot.Collective, 9, "Igatherv Iscatterv Ialltoallv Ialltoallw Ineighbor_alltoallv Ineighbor_alltoallw"},
}

// Begins says what sort of request a call makes, and which of its arguments points to that.
func Begins(call string) (direction snapshot.Direction, position int, ok bool) {
	for _, row := range beginners {
		if slices.Contains(strings.Fields(row.names), strings.TrimPrefix(call, "MPI_")) {
			return row.direction, row.position, true
		}
	}
	return snapshot.DirectionUnknown, 0, false
}
