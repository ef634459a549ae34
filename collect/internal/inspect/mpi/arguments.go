package mpi

import (
	"slices"
	"strings"

	"hangdump/collect/internal/inspect/mpi/objects"
	"hangdump/collect/internal/inspect/mpi/signature"
	"hangdump/collect/internal/unwind"
	"hangdump/collect/snapshot"
)

// An argument is a value as one entry got it.
type argument struct {
	value  uint64
	source snapshot.Source
	entry  *entry
}

// argument returns a parameter at the innermost entry, which is the one that the
// library acts on. Failing that, it asks the Fortran binding around it. The
// sizes are those in C; in Fortran the result is a pointer.
func (c *call) argument(p signature.Parameter, size int) (argument, bool) {
	index, pointer := c.signature.Position(p)
	if index < 0 {
		return argument{}, false
	}
	for i := len(c.entries) - 1; i >= 0; i-- {
		e := &c.entries[i]
		if e.binding == inC && i < len(c.entries)-1 {
			break // a profiler, which is free to change what it passes on
		}
		if e.binding == inFortran || pointer {
			size = 8
		}
		value, followed := e.Argument(index, size)
		record, recorded := c.recorded(e, index)
		if size == 4 {
			record = uint64(uint32(record))
		}
		switch {
		case followed && recorded && value != record:
			return argument{}, false
		case followed:
			return argument{value, snapshot.Dataflow, e}, true
		case recorded:
			return argument{record, snapshot.CallSite, e}, true
		}
	}
	return argument{}, false
}

// scalar returns an integer or a handle, behind whatever reference it was passed by.
func (c *call) scalar(p signature.Parameter, size int) (argument, bool) {
	a, ok := c.argument(p, size)
	if !ok {
		return a, false
	}
	if a.entry.binding == inFortran {
		size = 4
	} else if _, pointer := c.signature.Position(p); !pointer {
		return a, true
	}
	if !c.kind.Blocks() && !c.isAsSampled(a.value) {
		return a, false
	}
	a.value, ok = read(c.Memory, a.value, size)
	return a, ok
}

// isAsSampled reports whether memory is sure to hold what it did in the sample.
// A poller has long since returned, and may have changed its variables.
func (c *call) isAsSampled(addr uint64) bool {
	frames := c.Trace.Frames
	if addr >= frames[0].CFA && slices.ContainsFunc(frames, func(f unwind.Frame) bool { return addr < f.CFA }) {
		return true
	}
	m := c.Process.ModuleAt(addr)
	return m != nil && c.reader.fileOf(m.Binary).readOnly(addr-m.Bias)
}

func (c *call) integer(p signature.Parameter) snapshot.Arg {
	a, ok := c.scalar(p, 4)
	if !ok {
		return snapshot.Arg{}
	}
	return snapshot.Arg{Value: int64(int32(a.value)), Source: a.source}
}

// count returns the number of items that the application passed.
func (c *call) count(p signature.Parameter) snapshot.Arg {
	outer := *c
	for i, e := range c.entries {
		switch symbol := strings.ToLower(e.symbol); {
		case strings.HasSuffix(symbol, "_c") && e.binding == inC && len(outer.entries) == len(c.entries):
			return c.largeCount(p)
		case strings.HasSuffix(symbol, "_c"), strings.Contains(symbol, "_large"):
			return snapshot.Arg{}
		case strings.Contains(symbol, "_f08ts"):
			// This binding turns an array section into one item of a new type.
			outer.entries = c.entries[:min(i+1, len(outer.entries))]
		}
	}
	if n := outer.integer(p); n.Value >= 0 {
		return n
	}
	return snapshot.Arg{}
}

// largeCount returns a count of 64 bits, which a call such as MPI_Send_c has.
func (c *call) largeCount(p signature.Parameter) snapshot.Arg {
	a, ok := c.argument(p, 8)
	if !ok || a.entry.binding != inC || !strings.HasSuffix(a.entry.symbol, "_c") || int64(a.value) < 0 {
		return snapshot.Arg{}
	}
	return snapshot.Arg{Value: int64(a.value), Source: a.source}
}

// comm returns the communicator of the call, or of its window or file.
func (c *call) comm() *objects.Comm {
	if c.library == nil {
		return nil
	}
	for _, kind := range [...]struct {
		parameter signature.Parameter
		size      int
		resolve   func(objects.Handle) *objects.Comm
	}{
		{signature.Comm, c.library.HandleSize(), c.library.Comm},
		{signature.Window, c.library.HandleSize(), c.library.Window},
		{signature.File, 8, c.library.File},
	} {
		if a, ok := c.scalar(kind.parameter, kind.size); ok {
			return kind.resolve(objects.Handle{Value: a.value, Fortran: a.entry.binding == inFortran})
		}
	}
	// Open MPI's file calls may keep no copy of their handle.
	files, ok := c.library.(objects.FileLister)
	if index, _ := c.signature.Position(signature.File); ok && index >= 0 {
		return files.AnyFile()
	}
	return nil
}

// rank returns a parameter that is a rank of comm, as a world rank.
func (c *call) rank(p signature.Parameter, comm *objects.Comm) snapshot.Arg {
	a := c.integer(p)
	if !a.Known() || comm == nil {
		return snapshot.Arg{}
	}
	if world, ok := comm.WorldRank(int(a.Value)); ok {
		return snapshot.Arg{Value: int64(world), Source: a.Source}
	}
	if me, ok := comm.Self(); ok && p == signature.Root && comm.Inter && int(a.Value) == c.library.Root() {
		return snapshot.Arg{Value: int64(me), Source: a.Source}
	}
	if p == signature.Source && int(a.Value) == c.library.AnySource() {
		return snapshot.Arg{Wildcard: true, Source: a.Source}
	}
	return snapshot.Arg{}
}

// isNullRank reports whether a peer is MPI_PROC_NULL, the one negative rank besides MPI_ANY_SOURCE.
func (c *call) isNullRank(p signature.Parameter, comm *objects.Comm) bool {
	a := c.integer(p)
	return comm != nil && a.Known() && a.Value < 0 && a.Value >= -3 && int(a.Value) != c.library.AnySource()
}

func (c *call) tag(p signature.Parameter, comm *objects.Comm) snapshot.Arg {
	switch a := c.integer(p); {
	case a.Value >= 0:
		return a
	case comm != nil && int(a.Value) == c.library.AnyTag() && p == signature.ReceiveTag:
		return snapshot.Arg{Wildcard: true, Source: a.Source}
	}
	return snapshot.Arg{}
}
