package probe

import (
	"cmp"
	"slices"
	"sync"

	"hangdump/collect/internal/procfs"
	"hangdump/collect/internal/unwind"
	"hangdump/collect/snapshot"
	"hangdump/symbolize"
	"hangdump/symbolize/known"
)

// An entry is the first instruction of an MPI call, in one process.
type entry struct {
	call    string
	address uint64
}

// usual are the calls that a poller most often makes, in vain or when it finds work.
var usual = []string{
	"MPI_Recv", "MPI_Irecv", "MPI_Iprobe", "MPI_Test", "MPI_Testall", "MPI_Testany", "MPI_Testsome", "MPI_Improbe",
	"MPI_Mrecv", "MPI_Imrecv", "MPI_Startall", "MPI_Start", "MPI_Isend", "MPI_Send",
}

func isPoll(call string) bool { return known.KindOf(call) == known.Poll }

// communicates reports whether a call starts to move data. A hung poller may
// probe, test, wait for nothing and flush windows for ever.
func communicates(call string) bool {
	switch kind := known.KindOf(call); kind {
	case known.Send, known.Receive, known.SendReceive, known.Begin, known.FileIO:
		return true
	default:
		return kind.IsCollective()
	}
}

// callFinder knows which calls each binary makes. It is safe for concurrent use.
type callFinder struct {
	mu      sync.Mutex
	symbols map[*symbolize.Binary][]string
}

// callsOf returns the symbols of the polls and communication calls that a binary imports,
// or has linked in statically.
func (f *callFinder) callsOf(b *symbolize.Binary, static bool) []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	symbols, ok := f.symbols[b]
	if ok {
		return symbols
	}
	names := b.Imports()
	if static {
		names = nil
		for function := range b.Functions() {
			names = append(names, function.Name)
		}
	}
	for _, name := range names {
		if call, ok := known.Call(name); ok && (communicates(call) || isPoll(call)) {
			symbols = append(symbols, name)
		}
	}
	if f.symbols == nil {
		f.symbols = map[*symbolize.Binary][]string{}
	}
	f.symbols[b] = symbols
	return symbols
}

// entries returns the polls and communication calls that the executable and the
// libraries on a stack make, in the binding in which they make them. The likely
// ones come first.
func (f *callFinder) entries(p *Process, trace unwind.Trace) []entry {
	modules := p.Modules(known.IsMPILibrary)
	if len(modules) == 0 {
		return nil
	}
	definers, static := modules[1:], len(modules) == 1
	if static {
		definers = modules
	}
	symbols := slices.Clone(f.callsOf(modules[0].Binary, static))
	for _, frame := range trace.Frames {
		if m := frame.Module; m != nil && !static {
			if owner := known.OwnerOf(&snapshot.Frame{Module: &snapshot.Module{Path: procfs.Undeleted(m.Path)}}); owner == known.Application || owner == known.Library {
				symbols = append(symbols, f.callsOf(m.Binary, false)...)
			}
		}
	}
	slices.Sort(symbols)

	var entries []entry
	for _, name := range slices.Compact(symbols) {
		call, _ := known.Call(name)
		for _, m := range definers {
			symbol, ok := m.Binary.Lookup(name)
			if e := (entry{call, symbol.Start + m.Bias}); ok && !slices.Contains(entries, e) {
				entries = append(entries, e)
			}
		}
	}
	order := func(e entry) uint { return uint(slices.Index(usual, e.call)) } // -1 comes last
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(order(a), order(b)) })
	return entries
}
