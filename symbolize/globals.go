package symbolize

import (
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/go-delve/delve/pkg/dwarf/op"
)

// Bounds on the search for globals.
const (
	maxGlobals     = 1024
	maxScannedCode = 1 << 20 // bytes of one unit
	maxIndexedInfo = 32 << 20
)

// unitGlobals are the globals that a unit defines or uses.
type unitGlobals struct {
	all    []global
	starts map[uint64]bool       // of those that were looked at
	lists  map[uint64][]Variable // by function
	steps  int
}

type global struct {
	Variable
	// Code refers to it by an address within it, or by its slot in the GOT.
	start, end uint64
}

// globalsOf returns a unit's globals, those that the function refers to first.
func (b *Binary) globalsOf(u *unit, function Symbol) []Variable {
	if u.globals == nil {
		u.globals = &unitGlobals{starts: map[uint64]bool{}, lists: map[uint64][]Variable{}, steps: maxTypeSteps}
		b.findGlobals(u)
	}
	if list, ok := u.globals.lists[function.Start]; ok {
		return list
	}
	used := b.dataReferences(function.Start, min(function.End, function.Start+maxScannedCode))
	var first, rest []Variable
	for _, g := range u.globals.all {
		if i, _ := slices.BinarySearch(used, g.start); i < len(used) && used[i] < g.end {
			g.Used = true
			first = append(first, g.Variable)
		} else {
			rest = append(rest, g.Variable)
		}
	}
	u.globals.lists[function.Start] = slices.Concat(first, rest)
	return u.globals.lists[function.Start]
}

func (b *Binary) findGlobals(u *unit) {
	root := node{u, u.root}
	root.eachGlobal(maxNesting, func(n node) { b.addGlobal(u.globals, n) })
	if u.declaresExternals() {
		return
	}
	budget := uint64(maxScannedCode)
	u.eachRange(&u.root, func(start, end uint64) {
		if start == 0 || end <= start {
			return
		}
		size := min(end-start, budget)
		budget -= size
		for _, addr := range b.dataReferences(start, start+size) {
			if at, ok := u.d.definitions().find(addr, b); ok {
				b.addGlobal(u.globals, u.d.unitAt(at.unit).nodeAt(at.pos))
			}
		}
	})
}

// declaresExternals reports whether a unit describes the variables that it takes
// from others. Clang's do not, nor do those of Fortran for the modules that they use.
func (u *unit) declaresExternals() bool {
	return strings.HasPrefix(u.text((node{u, u.root}).own(dwarf.AttrProducer)), "GNU C")
}

// eachGlobal visits the variables of a unit that belong to no function.
func (n node) eachGlobal(depth int, visit func(node)) {
	for child := range n.inside() {
		switch {
		case child.tag == dwarf.TagVariable && n.tag != dwarf.TagSubprogram:
			visit(child)
		case depth == 0:
		case child.tag == dwarf.TagNamespace && n.text(child.name) == "std":
		case child.tag == dwarf.TagNamespace, child.tag == dwarf.TagModule, child.tag == dwarf.TagCommonDwarfBlock,
			child.tag == dwarf.TagSubprogram && n.isFortran(): // for its common blocks
			child.eachGlobal(depth-1, visit)
		}
	}
}

// symbolName returns the name under which other units know a variable, or "".
func (n node) symbolName() string {
	if !n.holder(dwarf.AttrExternal).flag(dwarf.AttrExternal) {
		return ""
	}
	for at, hops := n, 0; at.exists() && hops < maxHops; at, hops = at.referent(at.specification), hops+1 {
		if name := at.text(at.linkageName); name != "" {
			return name
		}
	}
	if n.isFortran() { // a member of a common block, which has no symbol of its own
		return ""
	}
	return n.label()
}

// fixedAddress returns the address of a variable that has only one, or 0.
func (n node) fixedAddress() uint64 {
	c := cursor{data: n.block(dwarf.AttrLocation)}
	first, ok := n.operator(&c)
	if !ok || first.code != op.DW_OP_addr {
		return 0
	}
	if c.more() && op.Opcode(c.data[c.pos]) == op.DW_OP_plus_uconst {
		c.pos++
		first.number += c.uleb()
	}
	if c.more() {
		return 0
	}
	return first.number
}

func (b *Binary) addGlobal(to *unitGlobals, n node) {
	if !n.exists() || len(to.all) == maxGlobals {
		return
	}
	g := global{start: n.fixedAddress()}
	symbol, slot := n.symbolName(), uint64(0)
	if symbol != "" {
		slot = b.got()[symbol]
	}
	if g.start == 0 && slot == 0 && symbol != "" && n.flag(dwarf.AttrDeclaration) {
		g.start = b.dataSymbol(symbol)
	}
	if slot == 0 && !b.IsWritable(g.start) || to.starts[cmp.Or(slot, g.start)] {
		return
	}
	to.starts[cmp.Or(slot, g.start)] = true
	declared := n.holder(dwarf.AttrName)
	if !declared.exists() || !n.describe(&g.Variable, declared.globalScope()+n.label(), &to.steps) {
		return
	}
	g.Storage = FileScope
	if n.holder(dwarf.AttrExternal).flag(dwarf.AttrExternal) {
		g.Storage = Global
	}
	program := Program{Code: addressOperator(cmp.Or(slot, g.start), false).bytes}
	if slot != 0 { // the dynamic linker has put there which of several copies is the live one
		program.Code, program.Loads = append(program.Code, byte(op.DW_OP_deref)), true
		g.start, g.end = slot, slot+1
	} else {
		g.end = g.start + g.Size
		if _, exported := b.exported().lookup(symbol); exported {
			g.Exported = symbol
		} else if symbol == "" && g.Storage == Global && b.hasCommonInGOT(g.start) {
			return
		}
	}
	g.Location = Location{{Kind: InMemory, Program: program}}
	to.all = append(to.all, g)
}

// hasCommonInGOT reports whether an address lies in a common block of which another file may hold the live copy.
func (b *Binary) hasCommonInGOT(addr uint64) bool {
	for name := range b.got() {
		if block, ok := b.exported().lookup(name); ok && block.Start <= addr && addr < block.End {
			return true
		}
	}
	return false
}

// globalScope returns the namespaces, class or module around a variable, such as "clock::".
func (n node) globalScope() string {
	return strings.ReplaceAll(n.qualifier(n.pos, "", maxHops), "(anonymous namespace)::", "")
}

// dataSymbol returns the address of the variable that all of the file's units know under a name, or 0.
func (b *Binary) dataSymbol(name string) uint64 {
	for _, t := range b.tables() {
		e, ok := t.byName()[name]
		if ok && elf.ST_BIND(e.Info) != elf.STB_LOCAL && elf.ST_TYPE(e.Info) == elf.STT_OBJECT {
			return e.Value
		}
	}
	return 0
}

// IsWritable reports whether an address lies in the file's variables.
func (b *Binary) IsWritable(addr uint64) bool {
	return slices.ContainsFunc(b.elf.Progs, func(p *elf.Prog) bool {
		return p.Type == elf.PT_LOAD && p.Flags&elf.PF_W != 0 && addr-p.Vaddr < p.Memsz
	})
}

// readGOT returns the slots that hold the addresses of variables, by their names.
func (b *Binary) readGOT() map[string]uint64 {
	slots := map[string]uint64{}
	got := b.elf.Section(".got")
	for addr, index := range b.slots() {
		e := b.exported().entry(index)
		if got != nil && addr-got.Addr < got.Size && elf.ST_TYPE(e.Info) == elf.STT_OBJECT {
			slots[b.exported().name(e)] = addr
		}
	}
	return slots
}

// dataReferences returns the sorted addresses of writable data that x86-64 code seems to name. It
// decodes no instructions, so it may name a few too many, which only makes more variables be read.
func (b *Binary) dataReferences(start, end uint64) (addrs []uint64) {
	if b.elf.Machine != elf.EM_X86_64 {
		return nil
	}
	code := b.at(start, end-start).all()
	for i := 2; i+4 <= len(code); i++ {
		word := uint64(int32(binary.LittleEndian.Uint32(code[i:])))
		const modeAndBase, ripRelative = 0xc7, 0x05
		if code[i-1]&modeAndBase == ripRelative {
			if addr := start + uint64(i) + 4 + immediateSize(code[i-2], code[i-1]) + word; b.IsWritable(addr) {
				addrs = append(addrs, addr)
			}
		}
		if b.elf.Type == elf.ET_EXEC && b.IsWritable(word) {
			addrs = append(addrs, word)
		}
	}
	slices.Sort(addrs)
	return slices.Compact(addrs)
}

// immediateSize returns how many bytes follow the address in an instruction with this opcode and ModRM byte.
func immediateSize(opcode, modRM byte) uint64 {
	isTest := modRM&0x38 == 0
	switch {
	case opcode == 0x80, opcode == 0x83, opcode == 0xc6, opcode == 0x6b, opcode == 0xf6 && isTest:
		return 1
	case opcode == 0x81, opcode == 0xc7, opcode == 0x69, opcode == 0xf7 && isTest:
		return 4
	}
	return 0
}

// definitions locates the external variables of the units that other units cannot describe.
type definitions struct {
	byAddress spans[definition]
	bySymbol  map[string]definition
}

type definition struct {
	unit uint64
	pos  int
}

func (x *definitions) find(addr uint64, b *Binary) (definition, bool) {
	if x == nil {
		return definition{}, false
	}
	for s := range x.byAddress.covering(addr) {
		return s.value, true
	}
	at, ok := x.bySymbol[b.Slot(addr)]
	return at, ok
}

// indexDefinitions keeps none of the units that it reads, and gives up on a very large file.
func (d *debugInfo) indexDefinitions() *definitions {
	const firstEntry = 4 << 10
	x := &definitions{bySymbol: map[string]definition{}}
	budget := maxIndexedInfo
	for _, offset := range d.starts() {
		u := d.newUnit(offset, d.info.read(offset, firstEntry))
		if u == nil || u.declaresExternals() {
			continue
		}
		u.data = d.info.record(offset)
		if budget -= len(u.data); budget < 0 {
			break
		}
		node{u, u.root}.eachGlobal(maxNesting, func(n node) {
			start := n.fixedAddress()
			if symbol := n.symbolName(); start != 0 && symbol != "" {
				t, _ := underlying(n.typeOf())
				size, _ := t.constant(dwarf.AttrByteSize)
				x.byAddress.add(start, start+max(size, 1), definition{offset, n.pos})
				x.bySymbol[symbol] = definition{offset, n.pos}
			}
		})
	}
	x.byAddress.sort()
	return x
}
