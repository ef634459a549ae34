package objects

import (
	"slices"

	"hangdump/collect/internal/inspect/mem"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

func (m *mpich) Group(h Handle) ranges.Set {
	return m.groupMembers(m.locate(m.groupPool, uint32(h.Value)))
}

// groupMembers also reads the groups from before version 5, which point to a table.
// Its entries are a world rank and the index of another entry, in 8 or 16 bytes.
func (m *mpich) groupMembers(addr uint64) ranges.Set {
	const sizeAt, tableAt = 8, 24
	if m.groupAt > 0 {
		return m.group(addr).members(m.world.size)
	}
	b := m.Read(addr, tableAt+8)
	size := b.Int(sizeAt)
	if !isLive(b, groupKind) || size > m.world.size {
		return ranges.Set{}
	}
	for _, stride := range [...]int{16, 8} {
		g := group{size: size}
		for entry := range slices.Chunk(m.Read(b.Word(tableAt), size*stride), stride) {
			if next := entry.Int(stride / 2); next >= -1 && next < size && (stride == 8 || entry.Int(4) == 0) {
				g.table = append(g.table, entry.Int(0))
			}
		}
		if len(g.table) == size && !g.members(m.world.size).IsZero() {
			return g.members(m.world.size)
		}
	}
	return ranges.Set{}
}

// The kinds of epoch in the ch4 device, and the offsets of its MPIDIG_win_sync_t.
const (
	ch4Lock, ch4Start, ch4Post, ch4LockAll = 1, 2, 3, 6

	ch4Exposure    = 4
	ch4StartGroup  = 16
	ch4LockedAll   = 32
	ch4PostGroup   = 40
	ch4PostsUnused = 48
)

func (m *mpich) Epochs() (epochs []Epoch) {
	p := m.windowPool
	if p.size == 0 || m.state(p).inUse == 0 {
		return nil
	}
	// Windows do not count references, so one is in use if it points to a live communicator.
	for index := range uint32(maxWindows) {
		handle := direct<<30 | windowKind<<26 | index
		if int(index) >= p.length {
			handle = indirect<<30 | windowKind<<26 | (index - uint32(p.length))
		}
		addr := m.locate(p, handle)
		if addr == 0 {
			break
		}
		if window := m.Window(Handle{Value: uint64(handle)}); window != nil && !window.Members.IsZero() {
			list, b := epochList{window: window}, m.Read(addr, p.size)
			m.readSync(&list, b)
			m.readTargets(&list, b)
			epochs = append(epochs, list.all...)
		}
	}
	return epochs
}

// readSync finds a window's state by the marks of an open epoch. A window that has
// none is read at the offset that another has shown.
func (m *mpich) readSync(list *epochList, window mem.Block) {
	started := func(at int) (group ranges.Set) {
		if window.Int(at) == ch4Start {
			group = m.groupMembers(window.Word(at + ch4StartGroup))
		}
		return group
	}
	posted := func(at int) (group ranges.Set) {
		if window.Int(at+ch4Exposure) == ch4Post {
			group = m.groupMembers(window.Word(at + ch4PostGroup))
		}
		return group
	}
	lockedAll := func(at int) bool {
		return window.Int(at) == ch4LockAll && window.Int(at+ch4LockedAll) == list.window.peers.size &&
			window.Word(at+ch4StartGroup) == 0 && window.Word(at+ch4PostGroup) == 0
	}
	at := int(m.build.windowSync.Load())
	if at == 0 {
		at = window.Find(8, func(at int) bool { return !started(at).IsZero() || !posted(at).IsZero() || lockedAll(at) })
		if at <= 0 {
			return
		}
		m.build.windowSync.Store(int64(at))
	}
	list.add(Epoch{Kind: snapshot.Access, Group: started(at)})
	list.add(Epoch{Kind: snapshot.Exposure, Group: posted(at)})
	if lockedAll(at) {
		list.add(Epoch{Kind: snapshot.SharedLock, Group: list.window.Members})
	}
	// Posts are only counted, so they may be from any member.
	if n := window.Int(at + ch4PostsUnused); n > 0 && n <= list.window.peers.size {
		list.add(Epoch{Kind: snapshot.Invitation, Group: list.window.Members})
	}
}

// readTargets reads the hash table of the ranks that the window has been locked at. An
// entry points to its own key, the rank, and to a table that has uthash's signature.
func (m *mpich) readTargets(list *epochList, window mem.Block) {
	const entrySize, signature, tableSize = 96, 0xa0111fe1, 64
	const tableBefore, nextBefore = 40, 24                // the pointer to the key
	const kindBefore, lockedBefore, modeBefore = 12, 8, 4 // the key
	const unchecked = 1024                                // MPI_MODE_NOCHECK
	for _, addr := range window.Pointers() {
		for range maxTargets {
			entry := m.UpTo(addr, entrySize)
			keyAt := entry.Find(8, func(at int) bool { return at >= tableBefore && entry.Word(at)-addr < uint64(at-tableBefore) })
			table := m.Read(entry.Word(keyAt-tableBefore), tableSize)
			if keyAt < 0 || table.Find(4, func(at int) bool { return table.Uint(at) == signature }) < 0 {
				break
			}
			rankAt := int(entry.Word(keyAt) - addr)
			e := Epoch{Kind: snapshot.AnyLock, Group: list.target(entry.Int(rankAt))}
			if entry.Int(rankAt-kindBefore) != ch4Lock || entry.Int(rankAt-lockedBefore) != 1 {
				e.Pending = Span{addr, addr + uint64(keyAt)}
			}
			if entry.Int(rankAt-modeBefore)&unchecked == 0 {
				list.add(e)
			}
			addr = entry.Word(keyAt - nextBefore)
		}
	}
}
