package mpi

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"hangdump/collect/internal/inspect/mpi/objects"
	"hangdump/collect/internal/inspect/mpi/signature"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// Limits on what one thread adds to a snapshot. Beyond them its waits are Partial, or not Listed.
const (
	maxHandles    = 1 << 14
	maxAwaited    = 1 << 10
	maxBackground = 1 << 8
)

func (c *call) waits() []snapshot.Wait {
	var awaited []objects.Request
	partial := false
	switch index, _ := c.signature.Position(signature.Requests); {
	case c.name == "MPI_Intercomm_create":
		return c.withBackground(append([]snapshot.Wait{c.collective()}, c.leaderExchange()...), nil)
	case c.kind.IsCollective():
		return c.withBackground([]snapshot.Wait{c.withCollective(c.collective())}, nil)
	case known.TraitsOf(c.name).Has(known.OnWindow):
		return c.withBackground([]snapshot.Wait{c.onWindow()}, nil)
	case index >= 0:
		awaited, partial = c.requests()
	case c.kind == known.Probe, c.kind == known.Poll:
		comm := c.comm()
		awaited = append(awaited, objects.Request{
			Direction: snapshot.Probe, Comm: comm, Peer: c.rank(signature.Source, comm), Tag: c.tag(signature.ReceiveTag, comm),
		})
	default:
		awaited = c.transfers()
	}
	var waits []snapshot.Wait
	for _, r := range awaited {
		waits = append(waits, c.awaiting(r))
	}
	if partial && len(waits) == 0 {
		waits = append(waits, snapshot.Wait{})
	}
	for i := range waits {
		waits[i].Partial, waits[i].Any = partial, strings.HasSuffix(c.name, "any") || strings.HasSuffix(c.name, "some")
	}
	return c.withBackground(waits, awaited)
}

func waitFor(r objects.Request) snapshot.Wait {
	w := snapshot.Wait{Direction: r.Direction, Peer: r.Peer, Tag: r.Tag, Count: r.Count}
	if r.Comm != nil {
		w.Comm = &r.Comm.Comm
	}
	return w
}

func (c *call) collective() snapshot.Wait {
	comm := c.comm()
	w := waitFor(objects.Request{Direction: snapshot.Collective, Comm: comm})
	if w.Root = c.rank(signature.Root, comm); !w.Root.Known() {
		w.Root = c.treeRoot(comm)
	}
	count := signature.Count
	// A count that the call ignores may be anything. Which one that is depends on the root.
	if index, _ := c.signature.Position(signature.RootCount); index >= 0 {
		me, _ := comm.WorldRank(cmp.Or(comm, &objects.Comm{}).Rank)
		if root, ok := w.Root.Exact(); !ok {
			return w
		} else if root == me {
			count = signature.RootCount
		}
	}
	if comm == nil || !comm.Inter {
		w.Count = c.count(count)
	}
	return w
}

// requests returns the pending ones among the requests that the call was given.
func (c *call) requests() (pending []objects.Request, partial bool) {
	n, ok := 1, true
	if index, _ := c.signature.Position(signature.Count); index >= 0 {
		n, ok = c.integer(signature.Count).Exact()
	}
	array, found := c.argument(signature.Requests, 8)
	if !ok || !found || n < 0 || c.library == nil {
		return nil, true
	}
	fortran, size := array.entry.binding == inFortran, c.library.HandleSize()
	if fortran {
		size = 4
	}
	handles := make([]byte, min(n, maxHandles)*size)
	if got, _ := c.Memory.ReadAt(handles, int64(array.value)); got < len(handles) {
		return nil, true
	}
	for index := range len(handles) / size {
		bytes := handles[index*size:]
		if len(pending) == maxAwaited {
			return pending, true
		}
		handle := uint64(binary.LittleEndian.Uint32(bytes))
		if size == 8 {
			handle = binary.LittleEndian.Uint64(bytes)
		}
		switch r, isPending := c.library.Request(objects.Handle{Value: handle, Fortran: fortran}); {
		case isPending && r.Direction == snapshot.DirectionUnknown:
			partial = true
		case isPending:
			r.Index = index
			pending = append(pending, r)
		}
	}
	return pending, partial || n > maxHandles
}

// transfers returns the send and the receive of a blocking call, as far as they are pending.
func (c *call) transfers() []objects.Request {
	comm := c.comm()
	var halves, pending []objects.Request
	for _, half := range [...]struct {
		direction                snapshot.Direction
		buffer, count, peer, tag signature.Parameter
	}{
		{snapshot.Send, signature.SendBuffer, signature.SendCount, signature.Destination, signature.SendTag},
		{snapshot.Receive, signature.ReceiveBuffer, signature.ReceiveCount, signature.Source, signature.ReceiveTag},
	} {
		if index, _ := c.signature.Position(half.peer); index < 0 || c.isNullRank(half.peer, comm) {
			continue
		}
		r := objects.Request{
			Direction: half.direction, Comm: comm,
			Peer: c.rank(half.peer, comm), Tag: c.tag(half.tag, comm), Count: c.count(half.count),
		}
		posted, all := c.readPosted()
		candidates := slices.DeleteFunc(slices.Clone(posted), func(p objects.Request) bool { return !couldBe(r, p) })
		if len(candidates) > 1 || len(candidates) == 1 && (!r.Peer.Known() || !r.Tag.Known()) {
			if buffer, ok := c.argument(half.buffer, 8); ok && buffer.entry.binding == inC {
				r.Buffer = buffer.value
				candidates = slices.DeleteFunc(candidates, func(p objects.Request) bool { return !couldBe(r, p) })
			}
		}
		if all && len(candidates) == 1 {
			r = c.complete(r, candidates[0])
		}
		r = c.completeFromStack(r)
		if halves = append(halves, r); !all || len(candidates) > 0 {
			pending = append(pending, r)
		}
	}
	// A half that has no request is over only if the other shows that the call
	// has posted them, and that the library keeps them where we look.
	if !slices.ContainsFunc(pending, func(r objects.Request) bool { return r.Addr != 0 }) {
		return halves
	}
	return pending
}

// couldBe reports whether nothing that is known tells two requests apart. Counts
// do not: a library may pack the data.
func couldBe(a, b objects.Request) bool {
	alike := func(x, y snapshot.Arg) bool {
		// A wildcard gives way to the real value once a message has matched.
		return !x.Known() || !y.Known() || x.Wildcard || !y.Wildcard && x.Value == y.Value
	}
	return (a.Direction == b.Direction || b.Direction == snapshot.DirectionUnknown) && alike(a.Peer, b.Peer) && alike(a.Tag, b.Tag) &&
		(a.Comm == nil || b.Comm == nil || a.Comm == b.Comm) && (a.Buffer == 0 || b.Buffer == 0 || a.Buffer == b.Buffer)
}

// complete identifies r with the only request that could be its own, given a sign
// that it is: the same envelope or buffer, or that the library has it at hand.
func (c *call) complete(r, posted objects.Request) objects.Request {
	sameEnvelope := r.Peer.Known() && r.Tag.Known() && r.Comm != nil && posted.Peer.Known() && posted.Tag.Known()
	sameBuffer := r.Buffer != 0 && r.Buffer == posted.Buffer && posted.Count.Value > 0
	if !sameEnvelope && !sameBuffer && !c.holds(posted.Addr) {
		return r
	}
	r.Addr = posted.Addr
	return fillGaps(r, posted)
}

func fillGaps(r, from objects.Request) objects.Request {
	r.Comm, r.Peer, r.Tag = cmp.Or(r.Comm, from.Comm), cmp.Or(r.Peer, from.Peer), cmp.Or(r.Tag, from.Tag)
	return r
}

// stackRequests names the functions that keep a transfer's request in their frame.
var stackRequests = map[snapshot.Direction]string{snapshot.Send: "mca_pml_ucx_send", snapshot.Receive: "mca_pml_ucx_recv"}

// completeFromStack fills the gaps in r from the function that the call has handed it to.
func (c *call) completeFromStack(r objects.Request) objects.Request {
	reader, ok := c.library.(objects.FrameReader)
	frame := c.entries[len(c.entries)-1].frame - 1
	if !ok || frame < 0 || r.Peer.Known() && r.Tag.Known() || c.functionAt(frame) != stackRequests[r.Direction] {
		return r
	}
	sp, _ := c.Trace.Frames[frame].Regs.Get(c.cpu().SP)
	variables := objects.Span{Start: sp, End: c.Trace.Frames[frame].CFA}
	if found, ok := reader.InFrame(r, variables, c.setRegisters(frame, frame)); ok && couldBe(r, found) {
		return fillGaps(r, found)
	}
	return r
}

// holds reports whether a frame inside the call has an address in a register.
func (c *call) holds(addr uint64) bool {
	return slices.Contains(c.setRegisters(0, c.entries[len(c.entries)-1].frame), addr)
}

// setRegisters returns what some frames have put in callee-saved registers, and not merely inherited.
func (c *call) setRegisters(innermost, outermost int) (values []uint64) {
	caller := c.Trace.Frames[min(outermost+1, len(c.Trace.Frames)-1)]
	for _, f := range c.Trace.Frames[innermost : outermost+1] {
		for _, number := range c.cpu().CalleeSaved {
			inherited, _ := caller.Regs.Get(number)
			if value, ok := f.Regs.Get(number); ok && value != inherited {
				values = append(values, value)
			}
		}
	}
	return values
}

func (c *call) readPosted() ([]objects.Request, bool) {
	if !c.postedRead && c.library != nil {
		c.posted, c.postedAll = c.library.Posted()
	}
	c.postedRead = true
	return c.posted, c.postedAll
}

// withBackground adds the posted requests other than the awaited ones.
func (c *call) withBackground(waits []snapshot.Wait, awaited []objects.Request) []snapshot.Wait {
	own := map[uint64]bool{}
	for _, r := range awaited {
		own[r.Addr] = true
	}
	posted, all := c.readPosted()
	limit := len(waits) + maxBackground
	for _, r := range posted {
		switch {
		case own[r.Addr]:
		case r.Direction == snapshot.DirectionUnknown, len(waits) == limit:
			all = false
		default:
			w := waitFor(r)
			w.Background = true
			waits = append(waits, w)
		}
	}
	for i := range waits {
		waits[i].Listed = all
	}
	return waits
}
