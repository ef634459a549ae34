package mpi

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"hangdump/collect/internal/inspect/mpi/objects"
	"hangdump/collect/internal/inspect/mpi/signature"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// Limits on the counts of a collective that has one for each rank.
const (
	maxCounts = 1 << 16
	maxShares = 1 << 9 // of those, that are not zero
)

// withCollective adds to the wait of a blocking collective what it carries, and whom it still needs.
func (c *call) withCollective(w snapshot.Wait) snapshot.Wait {
	comm := c.comm()
	if comm == nil || comm.Inter || comm.Members.IsZero() {
		return w
	}
	d := &snapshot.WaitDetail{}
	if index, _ := c.signature.Position(signature.Comm); index < 0 {
		return w // a window's or a file's collectives use a communicator of their own
	}
	me, _ := comm.WorldRank(comm.Rank)
	root, hasRoot := w.Root.Exact()
	dataType := signature.Type
	if index, _ := c.signature.Position(signature.RootType); index >= 0 && hasRoot && root == me {
		dataType = signature.RootType
	}
	if count, ok := w.Count.Exact(); ok {
		if t, ok := c.dataType(dataType); ok && t.Size < 1<<31 {
			d.Bytes, d.DataType = snapshot.Arg{Value: int64(count) * t.Size, Source: w.Count.Source}, t.Name
		}
	}
	switch {
	case c.name == "MPI_Gatherv" && hasRoot && root == me, c.name == "MPI_Allgatherv":
		d.Receives = c.shares(comm, signature.ReceiveCounts, signature.ReceiveType)
	case c.name == "MPI_Gatherv" && hasRoot:
		d.Sends = c.share(root, signature.SendCount, signature.SendType)
	case c.name == "MPI_Scatterv" && hasRoot && root == me:
		d.Sends = c.shares(comm, signature.SendCounts, signature.SendType)
	case c.name == "MPI_Scatterv" && hasRoot:
		d.Receives = c.share(root, signature.ReceiveCount, signature.ReceiveType)
	case c.name == "MPI_Alltoallv":
		d.Receives = c.shares(comm, signature.ReceiveCounts, signature.ReceiveType)
		if c.hasSendBuffer() {
			d.Sends = c.shares(comm, signature.SendCounts, signature.SendType)
		}
	}
	d.Begun = c.library.Begun(comm)
	steps := c.steps(comm)
	own := 0
	if strings.HasPrefix(c.name, "MPI_Neighbor_") {
		d.Neighbours = c.library.Neighbours(comm)
		if !slices.ContainsFunc(steps, func(s objects.Step) bool { return s.Sequence == 0 }) {
			own = int(d.Begun.Value) // MPICH makes these as non-blocking ones
		}
	}
	d.From, d.To = peersOf(steps, own)
	w.Detail = d
	return w
}

// describeBegun says which of a communicator's non-blocking collectives a request is.
// Their messages do not point back to it, so that is known where only one has any.
func (c *call) describeBegun(d *snapshot.WaitDetail, comm *objects.Comm) {
	if d.Begun.Value == 1 {
		d.Sequence = d.Begun
	}
	steps := slices.DeleteFunc(c.steps(comm), func(s objects.Step) bool { return s.Sequence == 0 })
	if len(steps) == 0 || int64(steps[0].Sequence) > d.Begun.Value ||
		slices.ContainsFunc(steps, func(s objects.Step) bool { return s.Sequence != steps[0].Sequence }) {
		return
	}
	d.Sequence = snapshot.Arg{Value: int64(steps[0].Sequence), Source: snapshot.Structure}
	d.From, d.To = peersOf(steps, steps[0].Sequence)
}

func (c *call) steps(comm *objects.Comm) []objects.Step {
	c.readPosted()
	return c.library.Steps(comm)
}

func peersOf(steps []objects.Step, sequence int) (from, to ranges.Set) {
	peers := map[snapshot.Direction][]int{}
	for _, s := range steps {
		if s.Sequence == sequence {
			peers[s.Direction] = append(peers[s.Direction], s.Peer)
		}
	}
	return ranges.Of(peers[snapshot.Receive]...), ranges.Of(peers[snapshot.Send]...)
}

func (c *call) dataType(p signature.Parameter) (objects.DataType, bool) {
	a, ok := c.scalar(p, c.library.HandleSize())
	if !ok {
		return objects.DataType{}, false
	}
	return c.library.DataType(objects.Handle{Value: a.value, Fortran: a.entry.binding == inFortran})
}

// hasSendBuffer reports whether the call is known not to work in place, where its send counts mean nothing.
func (c *call) hasSendBuffer() bool {
	const openMPIInPlace, mpichInPlace = 1, 1<<64 - 1
	a, ok := c.argument(signature.SendBuffer, 8)
	return ok && a.entry.binding == inC && a.value != openMPIInPlace && a.value != mpichInPlace
}

// share returns what a rank exchanges with the root.
func (c *call) share(root int, count, dataType signature.Parameter) *snapshot.Shares {
	n, counted := c.count(count).Exact()
	t, typed := c.dataType(dataType)
	switch {
	case !counted || !typed || t.Size >= 1<<31:
		return nil
	case n == 0 || t.Size == 0:
		return &snapshot.Shares{}
	}
	return &snapshot.Shares{Ranks: []int{root}, Bytes: []int64{int64(n) * t.Size}}
}

// shares reads an array with a count for each rank.
func (c *call) shares(comm *objects.Comm, counts, dataType signature.Parameter) *snapshot.Shares {
	array, found := c.argument(counts, 8)
	t, typed := c.dataType(dataType)
	size := comm.Members.Len()
	if !found || !typed || t.Size >= 1<<31 || size > maxCounts || isLargeCount(array.entry.symbol) {
		return nil
	}
	b := make([]byte, 4*size)
	if n, _ := c.Memory.ReadAt(b, int64(array.value)); n < len(b) {
		return nil
	}
	type share struct {
		rank  int
		bytes int64
	}
	var all []share
	for i := range size {
		count := int64(int32(binary.LittleEndian.Uint32(b[4*i:])))
		if count < 0 || len(all) > maxShares {
			return nil
		}
		if rank, _ := comm.WorldRank(i); count*t.Size > 0 {
			all = append(all, share{rank, count * t.Size})
		}
	}
	slices.SortFunc(all, func(a, b share) int { return cmp.Compare(a.rank, b.rank) })
	shares := &snapshot.Shares{}
	for _, s := range all {
		shares.Ranks, shares.Bytes = append(shares.Ranks, s.rank), append(shares.Bytes, s.bytes)
	}
	return shares
}

func isLargeCount(symbol string) bool {
	symbol = strings.ToLower(symbol)
	return strings.HasSuffix(symbol, "_c") || strings.Contains(symbol, "_large")
}
