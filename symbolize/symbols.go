package symbolize

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"iter"
	"slices"
	"strings"
)

// A Symbol is a function or variable, at the addresses from Start up to End.
type Symbol struct {
	Name       string // raw, without a version; empty for a function of a stripped file
	Start, End uint64
}

// Function returns the function that covers an address: by its symbol, else
// without a name by its unwind table. A merely nearby symbol is never taken.
func (b *Binary) Function(addr uint64) (Symbol, bool) {
	if sym, ok := b.covering(addr); ok {
		return sym, true
	}
	fde := b.UnwindEntry(addr)
	if fde == nil {
		return Symbol{}, false
	}
	// Assembly often gives its symbols no size, but marks their first byte.
	sym, ok := b.covering(fde.Begin())
	if !ok || sym.Start != fde.Begin() || sym.End != sym.Start+1 {
		sym.Name = ""
	}
	return Symbol{sym.Name, fde.Begin(), fde.End()}, true
}

// Lookup returns the function or variable that the file defines under a name:
// an exported one, else one from its full symbol table.
func (b *Binary) Lookup(name string) (Symbol, bool) {
	if sym, ok := b.exported().lookup(name); ok {
		return sym, true
	}
	for _, t := range b.tables() {
		if sym, ok := t.lookup(name); ok {
			return sym, true
		}
	}
	return Symbol{}, false
}

// LookupVariable is Lookup for a variable whose size is known. It reads only the names of
// those with that size and builds no index, which pays for a single name in a huge library.
func (b *Binary) LookupVariable(name string, size uint64) (Symbol, bool) {
	for _, t := range b.tables() {
		for i := range t.count() {
			if e := t.entry(i); e.Size == size && e.defined() && elf.ST_TYPE(e.Info) == elf.STT_OBJECT && t.name(e) == name {
				return e.symbol(name), true
			}
		}
	}
	return Symbol{}, false
}

// Names returns the sorted names of all the function symbols that start at an address.
func (b *Binary) Names(addr uint64) (names []string) {
	for _, t := range b.tables() {
		for s := range t.code().covering(addr) {
			if name := t.name(t.entry(s.value)); s.start == addr && name != "" {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Functions yields every function that has a symbol, once or more for each of its names.
func (b *Binary) Functions() iter.Seq[Symbol] {
	return func(yield func(Symbol) bool) {
		for _, t := range b.tables() {
			for e, name := range t.named() {
				if e.isCode() && !yield(e.symbol(name)) {
					return
				}
			}
		}
	}
}

// Imports returns the sorted names that the file takes from libraries.
func (b *Binary) Imports() []string {
	var names []string
	for e, name := range b.exported().named() {
		if !e.defined() {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// readTables returns the symbol tables, of which the first that covers an address names it.
func (b *Binary) readTables() []*symbolTable {
	full := readSymbols(b.object)
	if full == nil {
		full = readSymbols(b.separate())
	}
	if full == nil {
		full = readSymbols(b.miniDebugInfo())
	}
	return slices.DeleteFunc([]*symbolTable{b.exported(), full}, func(t *symbolTable) bool { return t == nil })
}

func (b *Binary) covering(addr uint64) (Symbol, bool) {
	for _, t := range b.tables() {
		if sym, ok := t.covering(addr); ok {
			return sym, true
		}
	}
	return Symbol{}, false
}

// A symbolTable reads a name only when it is asked for: in a large C++ program
// the names run to many megabytes. A nil table is empty.
type symbolTable struct {
	entries []byte
	names   *section
	code    func() spans[uint32]
	byName  func() map[string]symbolEntry
}

type symbolEntry elf.Sym64

func (e symbolEntry) defined() bool { return elf.SectionIndex(e.Shndx) != elf.SHN_UNDEF }

func (e symbolEntry) isCode() bool {
	kind := elf.ST_TYPE(e.Info)
	return e.defined() && (kind == elf.STT_FUNC || kind == elf.STT_GNU_IFUNC)
}

func (e symbolEntry) symbol(name string) Symbol { return Symbol{name, e.Value, e.Value + e.Size} }

func readSymbols(o *object) *symbolTable {
	if o == nil {
		return nil
	}
	s := o.elf.SectionByType(elf.SHT_SYMTAB)
	if s == nil || int(s.Link) >= len(o.elf.Sections) {
		return nil
	}
	return newSymbolTable(o.contents(s), o.contents(o.elf.Sections[s.Link]))
}

func newSymbolTable(entries, names *section) *symbolTable {
	t := &symbolTable{entries: entries.all(), names: names}
	t.code = lazy(t.indexCode)
	t.byName = lazy(t.indexNames)
	return t
}

func (t *symbolTable) count() uint32 {
	if t == nil {
		return 0
	}
	return uint32(len(t.entries) / elf.Sym64Size)
}

func (t *symbolTable) entry(i uint32) symbolEntry {
	b, le := t.entries[int(i)*elf.Sym64Size:], binary.LittleEndian
	return symbolEntry{Name: le.Uint32(b), Info: b[4], Shndx: le.Uint16(b[6:]), Value: le.Uint64(b[8:]), Size: le.Uint64(b[16:])}
}

func (t *symbolTable) name(e symbolEntry) string {
	name, _ := cutVersion(t.names.text(uint64(e.Name)))
	return name
}

// named yields the entries that have a name, with it.
func (t *symbolTable) named() iter.Seq2[symbolEntry, string] {
	return func(yield func(symbolEntry, string) bool) {
		if t == nil {
			return
		}
		names := string(t.names.all())
		for i := range t.count() {
			e := t.entry(i)
			name, _, _ := strings.Cut(names[min(int(e.Name), len(names)):], "\x00")
			if name, _ = cutVersion(name); name != "" && !yield(e, name) {
				return
			}
		}
	}
}

func (t *symbolTable) indexCode() spans[uint32] {
	code := make(spans[uint32], 0, t.count())
	for i := range t.count() {
		if e := t.entry(i); e.isCode() {
			code.add(e.Value, e.Value+max(e.Size, 1), i)
		}
	}
	code.sort()
	return code
}

func (t *symbolTable) indexNames() map[string]symbolEntry {
	index := map[string]symbolEntry{}
	for e, name := range t.named() {
		// Global symbols come last, and so replace local ones of the same name.
		if kind := elf.ST_TYPE(e.Info); e.defined() && kind != elf.STT_FILE && kind != elf.STT_TLS {
			index[name] = e
		}
	}
	return index
}

func (t *symbolTable) lookup(name string) (Symbol, bool) {
	if t == nil {
		return Symbol{}, false
	}
	e, ok := t.byName()[name]
	if !ok {
		return Symbol{}, false
	}
	return e.symbol(name), true
}

func (t *symbolTable) covering(addr uint64) (best Symbol, ok bool) {
	var bestEntry symbolEntry
	for s := range t.code().covering(addr) {
		if ok && s.start != best.Start {
			break
		}
		e := t.entry(s.value)
		if name := t.name(e); name != "" && (!ok || compareAliases(e, name, bestEntry, best.Name) < 0) {
			best, bestEntry, ok = Symbol{name, s.start, s.end}, e, true
		}
	}
	return best, ok
}

// compareAliases puts the public name of an address first (nanosleep before
// __nanosleep), and never depends on the order in the file.
func compareAliases(a symbolEntry, aName string, b symbolEntry, bName string) int {
	underscores := func(name string) int { return len(name) - len(strings.TrimLeft(name, "_")) }
	isLocal := func(e symbolEntry) int { return 1 - min(int(elf.ST_BIND(e.Info)), 1) }
	return cmp.Or(
		cmp.Compare(isLocal(a), isLocal(b)),
		cmp.Compare(underscores(aName), underscores(bName)),
		cmp.Compare(elf.ST_BIND(a.Info), elf.ST_BIND(b.Info)), // global before weak
		cmp.Compare(len(aName), len(bName)),
		cmp.Compare(aName, bName),
	)
}
