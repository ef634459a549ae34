package objects

import (
	"slices"

	"hangdump/collect/internal/inspect/mem"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// Windows is what a library knows of one-sided communication.
type Windows interface {
	// Epochs returns those that the rank has open, on all its windows.
	Epochs() []Epoch
	// Group returns the world ranks of a group, or none.
	Group(Handle) ranges.Set
}

// An Epoch is one way in which a rank has a window open.
type Epoch struct {
	Window *Comm
	Kind   snapshot.Epoch
	Group  ranges.Set
	// Pending is the record of a target that the rank does not hold a lock at, but may have asked.
	Pending Span
}

// Limits on what is read of one rank's windows.
const (
	maxWindows = 64
	maxTargets = 1 << 10
)

// An epochList gathers one window's epochs, with one entry for all targets that are locked alike.
type epochList struct {
	window *Comm
	all    []Epoch
}

func (l *epochList) add(e Epoch) {
	if e.Window = l.window; e.Group.IsZero() || !e.Group.Minus(l.window.Members).IsZero() {
		return
	}
	if i := slices.IndexFunc(l.all, func(other Epoch) bool { return other.Kind == e.Kind && other.Pending == e.Pending }); i >= 0 {
		l.all[i].Group = ranges.Union(l.all[i].Group, e.Group)
	} else {
		l.all = append(l.all, e)
	}
}

// target returns the set of one rank of the window, which is empty if it has none such.
func (l *epochList) target(rank int) ranges.Set {
	if world, ok := l.window.WorldRank(rank); ok {
		return ranges.Of(world)
	}
	return ranges.Set{}
}

func (o *openMPI) Group(h Handle) ranges.Set {
	return o.groupAt(o.pointer(h, "ompi_group_f_to_c_table"))
}

func (o *openMPI) groupAt(addr uint64) ranges.Set {
	g, _ := o.group(addr)
	return g.members(o.world.size)
}

func (o *openMPI) Epochs() (epochs []Epoch) {
	const moduleSize = 6 << 10 // the one for shared memory holds a path
	// The first is the null window. Others may have been freed, which leaves holes.
	const maxHoles = 4
	for index, holes := uint64(1), 0; index <= maxWindows && holes < maxHoles; index++ {
		addr := o.pointer(Handle{Value: index, Fortran: true}, "ompi_mpi_windows")
		window := o.Window(Handle{Value: addr})
		if window == nil || !window.Context.Known() {
			holes++
			continue
		}
		holes = 0
		// The pointer to its module follows that to its error handler, and an enum.
		b := o.Read(addr, int(min(o.class(o.Word(addr)).size, mem.PageSize)))
		_, handlerAt := o.firstOf(b, "ompi_errhandler_t")
		list, moduleAt := epochList{window: window}, b.Word(handlerAt+16)
		module := o.UpTo(moduleAt, moduleSize)
		comm, commAt := o.firstOf(module, "ompi_communicator_t")
		if c := o.commAt(comm); c != nil && c.Context == window.Context && !o.readRDMA(&list, moduleAt, module) {
			o.readShared(&list, module[commAt:])
		}
		epochs = append(epochs, list.all...)
	}
	return epochs
}

// Offsets in the object by which the rdma module keeps an epoch, and their values.
const (
	syncClass  = "ompi_osc_rdma_sync_t"
	syncModule = 16
	syncKind   = 24
	syncTarget = 32 // or its group
	syncLock   = 36
	syncSize   = 40

	syncLocked, syncStarted = 1, 3
)

var openMPILocks = map[uint32]snapshot.Epoch{1: snapshot.ExclusiveLock, 2: snapshot.SharedLock}

// readRDMA reads the module that uses remote memory, and reports whether it is that one.
// It holds the epoch that covers several targets, then the group that it has
// posted to, and then the locks in a hash table or, for few ranks, an array.
func (o *openMPI) readRDMA(list *epochList, addr uint64, module mem.Block) bool {
	at := module.Find(8, func(at int) bool {
		return module.Word(at+syncModule) == addr && o.class(module.Word(at)).name == syncClass
	})
	if at < 0 {
		return false
	}
	switch module.Int(at + syncKind) {
	case syncLocked:
		list.add(Epoch{Kind: snapshot.SharedLock, Group: list.window.Members})
	case syncStarted:
		list.add(Epoch{Kind: snapshot.Access, Group: o.groupAt(module.Word(at + syncTarget))})
	}
	rest := module[min(uint64(at)+o.class(module.Word(at)).size, uint64(len(module))):]
	list.add(Epoch{Kind: snapshot.Exposure, Group: o.groupAt(rest.Word(0))})

	tableAt := rest.Find(8, func(at int) bool { return o.class(rest.Word(at)).name == "opal_hash_table_t" })
	if tableAt < 0 {
		return true
	}
	const entriesAt, capacityAt, entrySize = 16, 24, 32
	array := rest.Word(tableAt + int(min(o.class(rest.Word(tableAt)).size, mem.PageSize)))
	locks := o.Read(array, 8*min(list.window.peers.size, maxTargets))
	if array == 0 {
		locks = o.Read(rest.Word(tableAt+entriesAt), entrySize*int(min(rest.Word(tableAt+capacityAt), maxTargets)))
	}
	for _, p := range locks.Pointers() {
		lock := o.object(p, syncClass, syncSize)
		kind, ok := openMPILocks[lock.Uint(syncLock)&0xffff]
		unchecked := lock.Uint(syncLock)>>16&1 != 0 // MPI_MODE_NOCHECK takes no lock
		if ok && !unchecked && lock.Word(syncModule) == addr && lock.Int(syncKind) == syncLocked {
			list.add(Epoch{Kind: kind, Group: list.target(lock.Int(syncTarget))})
		}
	}
	return true
}

// readShared reads the module that uses shared memory, from its communicator on. It has
// two groups, a flag, an array of locks, and then three pointers into one segment.
func (o *openMPI) readShared(list *epochList, module mem.Block) {
	const exclusive, shared = 2, 3
	size, rank := list.window.peers.size, uint64(list.window.Rank)
	if size > maxTargets {
		return
	}
	at := module.Find(8, func(at int) bool {
		whole, mine, all := module.Word(at+32), module.Word(at+40), module.Word(at+48)
		inSegment := mem.IsAddress(whole) && all > whole && all-whole < 1<<20 && mine >= all && mine-all <= rank*mem.PageSize
		return inSegment && (mine == all) == (rank == 0) && module.Uint(at+16) <= 1 && mem.IsAddress(module.Word(at+24))
	})
	locks := o.Read(module.Word(at+24), 4*size)
	if at < 0 || locks.Find(4, func(at int) bool { return locks.Uint(at) > shared }) >= 0 {
		return
	}
	list.add(Epoch{Kind: snapshot.Access, Group: o.groupAt(module.Word(at))})
	list.add(Epoch{Kind: snapshot.Exposure, Group: o.groupAt(module.Word(at + 8))})
	for target := range size {
		switch locks.Uint(4 * target) {
		case exclusive:
			list.add(Epoch{Kind: snapshot.ExclusiveLock, Group: list.target(target)})
		case shared:
			list.add(Epoch{Kind: snapshot.SharedLock, Group: list.target(target)})
		}
	}
}
