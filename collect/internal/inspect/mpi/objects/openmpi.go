package objects

import (
	"bytes"
	"hash/fnv"
	"slices"
	"strings"

	"hangdump/collect/internal/inspect/mem"
	"hangdump/collect/snapshot"
)

// openMPI reads Open MPI, whose objects name themselves: each starts with a
// pointer to its class, which starts with a pointer to its name.
type openMPI struct {
	*mem.Reader
	ucx ucx
	decoded
	build *Build
	bias  uint64
	world world

	imageAround func(uint64) (Span, []Span)

	worldComm, worldGroup uint64
	job                   uint32 // the world's id
	// Offsets in a communicator, and in a process.
	groupsAt, contextAt, nameAt, processNameAt int
	nameIsPointer                              bool // version 5, which has longer context ids too

	classes map[uint64]class
	comms   map[uint64]*Comm
	owners  map[uint64]int // world ranks, by their UCX endpoints
	// envelopeAt is the offset of the peer and tag in a request, once seen.
	envelopeAt int
	// Offsets in a datatype, likewise.
	typeSizeAt, typeNameAt int
}

// Offsets that are the same in every version, unless it was built for debugging.
// Such a build puts a magic number before the class, so that none is found.
const (
	objectReferences = 8
	groupSize        = 16
	groupRank        = 20
	groupProcesses   = 32

	openMPICommSize = 512 // what a predefined one is padded to
)

func openOpenMPI(b *Build, p Process, m *mem.Reader) Library {
	o := &openMPI{
		Reader: m, ucx: ucx{memory: m, sendBitsAt: p.UCXSendBits}, decoded: decoded{}, build: b, bias: p.Bias,
		classes: map[uint64]class{}, comms: map[uint64]*Comm{}, imageAround: p.ImageAround,
	}
	o.worldComm = o.variable("ompi_mpi_comm_world")
	comm := o.object(o.worldComm, "ompi_communicator_t", openMPICommSize)
	self, null := o.Read(o.variable("ompi_mpi_comm_self"), len(comm)), o.Read(o.variable("ompi_mpi_comm_null"), len(comm))

	o.groupsAt = comm.Find(8, func(at int) bool {
		return comm.Word(at) == comm.Word(at+8) && o.classAt(comm.Word(at)) == "ompi_group_t"
	})
	o.worldGroup = comm.Word(o.groupsAt)
	g := o.Read(o.worldGroup, groupProcesses+8)
	o.world = world{g.Int(groupRank), g.Int(groupSize)}
	if !o.world.fits(p) {
		return nil
	}
	if o.nameAt = bytes.Index(comm, []byte(worldName+"\x00")); o.nameAt < 0 {
		o.nameAt = comm.Find(8, func(at int) bool { return o.Text(comm.Word(at)) == worldName })
		o.nameIsPointer = true
	}
	o.contextAt = comm.Find(4, func(at int) bool {
		return at > o.nameAt && at < o.groupsAt && comm.Int(at) == 0 && self.Int(at) == 1 && null.Int(at) == 2
	})
	// A process's name is its job's id and its rank, and follows its list item.
	const listItemSize = 40
	me := o.object(o.Word(g.Word(groupProcesses)+8*uint64(o.world.rank)), "ompi_proc_t", listItemSize+8)
	if me != nil && me.Int(listItemSize+4) == o.world.rank {
		o.processNameAt, o.job = listItemSize, me.Uint(listItemSize)
	}
	return o
}

func (o *openMPI) HandleSize() int { return 8 }
func (o *openMPI) AnySource() int  { return -1 }
func (o *openMPI) AnyTag() int     { return anyTag }
func (o *openMPI) Root() int       { return -4 }

// variable finds a variable as the library does: an executable that uses one has its own copy.
func (o *openMPI) variable(name string) uint64 {
	if slot, ok := o.build.binary.Slot(name); ok {
		return o.Word(o.bias + slot)
	}
	if addr, ok := o.build.binary.Variable(name); ok {
		return o.bias + addr
	}
	return 0
}

// A class is what opal_class_t says of one.
type class struct {
	name         string
	parent, size uint64
}

func (o *openMPI) class(addr uint64) class {
	const parentAt, sizeAt = 8, 56
	c, ok := o.classes[addr]
	if !ok {
		b := o.Read(addr, sizeAt+8)
		c = class{o.Text(b.Word(0)), b.Word(parentAt), b.Word(sizeAt)}
		o.classes[addr] = c
	}
	return c
}

func (o *openMPI) classAt(addr uint64) string { return o.class(o.Word(addr)).name }

// object returns the start of a live object of a class, or nil.
func (o *openMPI) object(addr uint64, class string, size int) mem.Block {
	if b := o.UpTo(addr, size); b.Int(objectReferences) > 0 && o.class(b.Word(0)).name == class {
		return b
	}
	return nil
}

// pointer turns a handle into an address. Fortran's handles index a table.
func (o *openMPI) pointer(h Handle, table string) uint64 {
	if !h.Fortran {
		return h.Value
	}
	items, length := o.table(table)
	if h.Value >= uint64(length) {
		return 0
	}
	return o.Word(items + 8*h.Value)
}

// table returns the array of pointers in a variable that is an opal_pointer_array_t.
func (o *openMPI) table(name string) (items uint64, length int) {
	// The table's fields follow a mutex, whose size depends on the CPU.
	const mutexAt, maxSize, lengthAfter, itemsAfter = 16, 256, 8, 32
	array := o.object(o.variable(name), "opal_pointer_array_t", maxSize)
	mutex := o.class(array.Word(mutexAt))
	if !strings.HasSuffix(mutex.name, "mutex_t") {
		return 0, 0
	}
	fields := mutexAt + int(min(mutex.size, maxSize))
	return array.Word(fields + itemsAfter), max(array.Int(fields+lengthAfter), 0)
}

func (o *openMPI) Comm(h Handle) *Comm { return o.commAt(o.pointer(h, "ompi_comm_f_to_c_table")) }

func (o *openMPI) commAt(addr uint64) *Comm {
	c, ok := o.comms[addr]
	if !ok {
		c = o.readComm(addr)
		o.comms[addr] = c
	}
	return c
}

func (o *openMPI) readComm(addr uint64) *Comm {
	b := o.object(addr, "ompi_communicator_t", o.groupsAt+16)
	local, rank := o.group(b.Word(o.groupsAt))
	if b == nil || rank < 0 {
		return nil
	}
	c := &Comm{Rank: rank, Inter: b.Word(o.groupsAt) != b.Word(o.groupsAt+8)}
	var remote group
	if c.Inter {
		remote, _ = o.group(b.Word(o.groupsAt + 8))
	}
	c.setGroups(o.world, local, remote)

	if c.Name = b.Text(o.nameAt); o.nameIsPointer {
		c.Name = o.Text(b.Word(o.nameAt))
	}
	if addr == o.worldComm {
		c.Name = worldName
	} else if c.Name == worldName || strings.HasPrefix(c.Name, "MPI COMM") { // made up by the library
		c.Name = ""
	}
	c.Context = o.context(b)
	return c
}

// context returns the id on which a communicator's members have agreed.
func (o *openMPI) context(comm mem.Block) snapshot.Arg {
	if o.contextAt < 0 || o.nameAt < 0 {
		return snapshot.Arg{}
	}
	if !o.nameIsPointer {
		return exactly(int(comm.Uint(o.contextAt)))
	}
	// Version 5's id is two words, which follow the name. The number that counts
	// the predefined communicators is then only an index, and lies further on.
	const indexAfter = 48
	at := o.nameAt + 8
	base, serial := comm.Word(at), comm.Word(at+8)
	switch {
	case o.contextAt != at+indexAfter:
		return snapshot.Arg{}
	case base == 0 && serial < 1<<32:
		return exactly(int(serial))
	}
	sum := fnv.New64a()
	sum.Write(comm[at : at+16])
	return exactly(int(sum.Sum64() >> 12)) // small enough for any reader of JSON
}

// group returns a group and this process's rank in it, which is negative if it
// is no member or there is no such group.
func (o *openMPI) group(addr uint64) (group, int) {
	if addr == o.worldGroup {
		return contiguous(0, o.world.size), o.world.rank
	}
	b := o.object(addr, "ompi_group_t", groupProcesses+8)
	if b == nil {
		return group{}, -1
	}
	size, rank := b.Int(groupSize), b.Int(groupRank)
	if size <= 0 || size > o.world.size {
		return group{}, rank
	}
	// The world's array names most processes at the cost of one read.
	processes := o.Read(b.Word(groupProcesses), 8*size)
	var inWorld map[uint64]int
	const few = 64
	if size > few {
		inWorld = map[uint64]int{}
		for offset, p := range o.Read(o.Word(o.worldGroup+groupProcesses), 8*o.world.size).Pointers() {
			inWorld[p] = offset / 8
		}
	}
	g := group{size: size, table: make([]int, size)}
	for i := range g.table {
		p := processes.Word(8 * i)
		var ok bool
		if g.table[i], ok = inWorld[p]; !ok {
			g.table[i], ok = o.worldRank(p)
		}
		if !ok {
			return group{}, rank
		}
	}
	return g, rank
}

// worldRank names a process. One on another node that this rank has not talked
// to has no object yet, but an odd number that holds its name.
func (o *openMPI) worldRank(process uint64) (int, bool) {
	if o.processNameAt == 0 {
		return 0, false
	}
	if process&1 != 0 {
		job := uint32(process)&0xffff0000 | uint32(process)&0xffff>>1
		return int(process >> 32), job == o.job
	}
	b := o.object(process, "ompi_proc_t", o.processNameAt+8)
	return b.Int(o.processNameAt + 4), b != nil && b.Uint(o.processNameAt) == o.job
}

// firstOf returns the first of b's pointers to an object of a class, and its offset.
func (o *openMPI) firstOf(b mem.Block, class string) (uint64, int) {
	for offset, p := range b.Pointers() {
		if o.classAt(p) == class {
			return p, offset
		}
	}
	return 0, 0
}

const fileTable = "ompi_file_f_to_c_table"

// File also reads a file that has no reference left: MPI_File_close waits in its destructor.
func (o *openMPI) File(h Handle) *Comm {
	const enough = 128
	file := o.UpTo(o.pointer(h, fileTable), enough)
	if o.class(file.Word(0)).name != "ompi_file_t" {
		return nil
	}
	comm, _ := o.firstOf(file, "ompi_communicator_t")
	return o.commAt(comm)
}

// AnyFile goes through the table of open files, whose first entry is MPI_FILE_NULL.
func (o *openMPI) AnyFile() (shared *Comm) {
	const most = 1 << 10
	items, length := o.table(fileTable)
	if length > most {
		return nil
	}
	for _, file := range o.Read(items+8, 8*(length-1)).Pointers() {
		c := o.File(Handle{Value: file})
		if c == nil || shared != nil && c != shared {
			return nil
		}
		shared = c
	}
	return shared
}

// Window looks for the communicator in the window's module, which is another
// structure for each transport. Without it, the window's group gives the members.
func (o *openMPI) Window(h Handle) *Comm {
	const windowSize, moduleSize = 288, 2048
	window := o.object(o.pointer(h, "ompi_mpi_windows"), "ompi_win_t", windowSize)
	addr, offset := o.firstOf(window, "ompi_group_t")
	g, rank := o.group(addr)
	bare := &Comm{Rank: rank}
	if bare.setGroups(o.world, g, group{}); bare.Members.IsZero() {
		return nil
	}
	for _, p := range window[offset:].Pointers() {
		module := o.UpTo(p, moduleSize)
		if len(module) == 0 || slices.Contains([]string{"ompi_group_t", "opal_hash_table_t", "ompi_errhandler_t"}, o.classAt(p)) {
			continue
		}
		comm, _ := o.firstOf(module, "ompi_communicator_t")
		if c := o.commAt(comm); c != nil && c.Rank == rank && c.Members.Equal(bare.Members) {
			bare.Context = c.Context
		}
		break
	}
	return bare
}
