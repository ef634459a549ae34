package mpi

import (
	"hangdump/collect/internal/inspect/mpi/objects"
	"hangdump/collect/internal/inspect/mpi/signature"
	"hangdump/collect/snapshot"
)

// leaderExchange returns what the leader of a group does in MPI_Intercomm_create
// besides the collective: it sends to the other group's leader, and waits for the answer.
func (c *call) leaderExchange() []snapshot.Wait {
	leader, isKnown := c.integer(signature.Leader).Exact()
	if local := c.comm(); !isKnown || local == nil || local.Rank != leader {
		return nil
	}
	handle, ok := c.scalar(signature.Bridge, c.library.HandleSize())
	if !ok {
		return nil
	}
	bridge := c.library.Comm(objects.Handle{Value: handle.value, Fortran: handle.entry.binding == inFortran})
	r := objects.Request{Comm: bridge, Peer: c.rank(signature.Destination, bridge), Tag: c.tag(signature.SendTag, bridge)}
	if !r.Peer.Known() {
		return nil
	}
	receive, send := waitFor(r), waitFor(r)
	receive.Direction, send.Direction, send.Background = snapshot.Receive, snapshot.Send, true
	return []snapshot.Wait{receive, send}
}
