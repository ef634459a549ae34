package mpi

import (
	"path"
	"slices"
	"strings"

	"hangdump/collect/internal/inspect/mpi/objects"
	"hangdump/collect/internal/inspect/mpi/signature"
	"hangdump/collect/internal/unwind"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// lockTypes has MPI_LOCK_EXCLUSIVE and MPI_LOCK_SHARED of both families.
var lockTypes = map[int64]snapshot.Epoch{
	1: snapshot.ExclusiveLock, 2: snapshot.SharedLock, 234: snapshot.ExclusiveLock, 235: snapshot.SharedLock,
}

// onWindow returns the wait of a one-sided call, with the epoch that it opens or closes.
func (c *call) onWindow() snapshot.Wait {
	comm := c.comm()
	w := waitFor(objects.Request{Direction: snapshot.Window, Comm: comm, Peer: c.rank(signature.Target, comm)})
	if c.name == "MPI_Win_lock" && c.library != nil && !w.Peer.Known() {
		if asked, ok := c.askedLock(comm); ok {
			comm, w.Comm = asked.Window, &asked.Window.Comm
			w.Peer = snapshot.Arg{Value: int64(asked.Group.Min()), Source: snapshot.Structure}
		}
	}
	if comm == nil {
		return w
	}
	open := func(kind snapshot.Epoch) ranges.Set {
		epochs := c.library.Epochs()
		i := slices.IndexFunc(epochs, func(e objects.Epoch) bool {
			return e.Kind == kind && e.Window.Context == comm.Context
		})
		if i < 0 {
			return ranges.Set{}
		}
		return epochs[i].Group
	}
	var d snapshot.WaitDetail
	switch c.name {
	case "MPI_Win_lock":
		if d.Epoch = lockTypes[c.integer(signature.LockType).Value]; d.Epoch == snapshot.NoEpoch {
			d.Epoch = snapshot.AnyLock
		}
		if target, ok := w.Peer.Exact(); ok {
			d.Group = ranges.Of(target)
		}
	case "MPI_Win_lock_all":
		d.Epoch, d.Group = snapshot.SharedLock, comm.Members
	case "MPI_Win_start":
		if d.Epoch, d.Group = snapshot.Access, open(snapshot.Access); !d.Group.IsZero() {
			break
		}
		if a, ok := c.scalar(signature.Group, c.library.HandleSize()); ok {
			d.Group = c.library.Group(objects.Handle{Value: a.value, Fortran: a.entry.binding == inFortran})
		}
	case "MPI_Win_wait", "MPI_Win_test":
		d.Epoch, d.Group = snapshot.Exposure, open(snapshot.Exposure)
	default:
		return w
	}
	w.Detail = &d
	return w
}

// askedLock finds the lock that MPI_Win_lock waits for, where its arguments are gone. The records
// of earlier targets stay, so of several it is the one that the call has at hand.
func (c *call) askedLock(window *objects.Comm) (objects.Epoch, bool) {
	asked := slices.DeleteFunc(c.library.Epochs(), func(e objects.Epoch) bool {
		return e.Pending == objects.Span{} || window != nil && e.Window != window
	})
	if len(asked) > 1 {
		registers := c.setRegisters(0, c.entries[len(c.entries)-1].frame)
		asked = slices.DeleteFunc(asked, func(e objects.Epoch) bool {
			return !slices.ContainsFunc(registers, func(v uint64) bool { return v >= e.Pending.Start && v < e.Pending.End })
		})
	}
	if len(asked) != 1 {
		return objects.Epoch{}, false
	}
	return asked[0], true
}

// standing returns what a rank has left open, whether or not it is in MPI: the epochs of
// its windows and, once it finalizes, how many non-blocking collectives it has begun.
func standing(library objects.Library, finalizing bool) (waits []snapshot.Wait) {
	for _, e := range library.Epochs() {
		if e.Pending == (objects.Span{}) {
			waits = append(waits, snapshot.Wait{
				Direction: snapshot.Window, Comm: &e.Window.Comm, Detail: &snapshot.WaitDetail{Epoch: e.Kind, Group: e.Group},
			})
		}
	}
	if world := library.World(); finalizing && world != nil {
		if begun := library.Begun(world); begun.Known() {
			waits = append(waits, snapshot.Wait{
				Direction: snapshot.Collective, Comm: &world.Comm, Detail: &snapshot.WaitDetail{Begun: begun},
			})
		}
	}
	for i := range waits {
		waits[i].Background, waits[i].Seen = true, 1
	}
	return waits
}

// Standing returns background waits for what a process has left open, given its MPI libraries.
func (r *Reader) Standing(p objects.Process, modules []*unwind.Module, finalizing bool) []snapshot.Wait {
	defer func() { _ = recover() }() // as in Waits
	modules = slices.DeleteFunc(modules, func(m *unwind.Module) bool {
		_, ok := m.Binary.Lookup("PMPI_Init")
		return !ok || strings.Contains(path.Base(m.Path), "_abi")
	})
	if len(modules) != 1 {
		return nil
	}
	p.Bias = modules[0].Bias
	library := r.fileOf(modules[0].Binary).build.Open(p)
	if library == nil {
		return nil
	}
	return standing(library, finalizing)
}
