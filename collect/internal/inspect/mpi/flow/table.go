package flow

import (
	"encoding/binary"
	"slices"

	x86 "golang.org/x/arch/x86/x86asm"
)

// A table holds the cases of a switch on x86-64.
type table struct {
	addr      uint64
	entrySize int // 4 for offsets from the table, 8 for addresses
	reader    int // the instruction that loads an entry
}

// noteSum recognises an entry being added to its table's address.
func (f *function) noteSum(index int, a, b value) {
	if f.sealed {
		return
	}
	delete(f.tables, index)
	if b.base == loadBias {
		a, b = b, a
	}
	if reader, role := b.base.site(); a.base == loadBias && !a.narrow && reader >= 0 && role == loaded && b.offset == 0 {
		if f.insts[reader].MemBytes == 4 {
			f.tables[index] = table{uint64(a.offset), 4, reader}
		}
	}
}

// followJumps decides for each indirect jump whether it is a switch or a tail
// call. One that is neither could lead anywhere, which leaves nothing known.
// A switch is recognised on x86-64 only.
func (f *function) followJumps() (grew bool, err error) {
	cases := map[int][]uint64{}
	for index, in := range f.insts {
		if !isIndirectJump(in) {
			continue
		}
		s := f.before(index)
		to := f.destination(index, s)
		site, role := to.base.site()
		from, isLoad := f.loads[to.base]
		t, isTable := f.tables[site]
		if isLoad && !from.exact && from.at.base == zero {
			t, isTable = table{uint64(from.at.offset), 8, site}, true
		}
		switch {
		case isTable && to.offset == 0:
			if cases[index], err = f.cases(t); err != nil {
				return false, err
			}
		case s.regs[f.cpu.sp] == value{base: entrySP} && (site < 0 || role >= joined) && len(in.succs) == 0:
			in.exit = true // the frame is gone, and the target is a pointer rather than a sum
		default:
			return false, errJump
		}
	}
	for index := range len(f.insts) {
		known := len(f.insts[index].succs)
		for _, to := range cases[index] {
			if err := f.grow(index, to); err != nil {
				return false, err
			}
		}
		grew = grew || len(f.insts[index].succs) > known
	}
	return grew, nil
}

func (f *function) cases(t table) ([]uint64, error) {
	const maxCases = 1024
	var m x86.Mem
	for _, arg := range f.insts[t.reader].Args {
		if mem, ok := arg.(x86.Mem); ok {
			m = mem
		}
	}
	index := m.Index
	if m.Scale == 1 {
		index = m.Base // unoptimised code has scaled it already
	}
	search := boundSearch{graph: &f.graph, budget: 200}
	last, ok := search.before(t.reader, index, 0)
	if r, _, isReg := register(index); isReg && (!ok || last >= maxCases) {
		// The index may have been made long before, and kept.
		v := f.before(t.reader).regs[r]
		if site, role := v.base.site(); site >= 0 && role < joined && v.offset == 0 {
			last, ok = largestResult(f.insts[site])
		}
	}
	if !ok || last >= maxCases {
		return nil, errJump
	}
	entries := make([]byte, int(last+1)*t.entrySize)
	if n, _ := f.code.ReadAt(entries, int64(t.addr)); n < len(entries) {
		return nil, errJump
	}
	var targets []uint64
	for entry := range slices.Chunk(entries, t.entrySize) {
		if t.entrySize == 8 {
			targets = append(targets, binary.LittleEndian.Uint64(entry))
		} else {
			targets = append(targets, t.addr+uint64(int32(binary.LittleEndian.Uint32(entry))))
		}
	}
	return targets, nil
}

// A boundSearch walks back from a table's use to the check of its index.
// Reading past a table's end would invent paths through the function.
type boundSearch struct {
	*graph
	budget int
}

// before returns the largest value that x can have before an instruction.
// Guard is JBE or JB if the flags there are known to meet that condition.
func (b *boundSearch) before(index int, x x86.Arg, guard x86.Op) (bound uint64, ok bool) {
	here := b.insts[index]
	for _, p := range here.preds {
		if b.budget--; b.budget < 0 {
			return 0, false
		}
		n, ok := b.after(p, here.addr, x, guard)
		if !ok {
			return 0, false
		}
		bound = max(bound, n)
	}
	return bound, index != 0
}

func (b *boundSearch) after(index int, to uint64, x x86.Arg, guard x86.Op) (uint64, bool) {
	in := b.insts[index]
	dst, src := in.Args[0], in.Args[1]
	n, hasConstant := src.(x86.Imm)
	switch taken := to != in.next(); {
	case in.Op == x86.JA && !taken, in.Op == x86.JBE && taken:
		return b.before(index, x, x86.JBE)
	case in.Op == x86.JAE && !taken, in.Op == x86.JB && taken:
		return b.before(index, x, x86.JB)
	case in.Op == x86.CMP && guard != 0 && hasConstant && n > 0 && (same(dst, x) || b.copied(index, dst, x)):
		if guard == x86.JB {
			n--
		}
		return uint64(n), true
	case in.Op == x86.CDQE, in.Op == x86.NOP, in.Op == x86.JMP:
		return b.before(index, x, guard)
	}
	moves := in.Op == x86.MOV || in.Op == x86.MOVZX || in.Op == x86.MOVSXD || in.Op == x86.LEA
	if !moves {
		guard = 0
	}
	if in.effect == none || in.effect == first && !overwrites(dst, x) {
		return b.before(index, x, guard)
	}
	_, size, _ := register(dst)
	switch m, _ := src.(x86.Mem); {
	case !same(dst, x) || size < 4:
	case hasConstant:
		return largestResult(in)
	case in.Op == x86.LEA && m.Base == 0 && m.Disp == 0 && m.Scale == 4:
		return b.before(index, m.Index, guard)
	case moves && in.Op != x86.LEA:
		return b.before(index, src, guard)
	}
	return 0, false
}

// largestResult bounds what an instruction writes, where its constant alone does.
func largestResult(in *instruction) (uint64, bool) {
	_, size, _ := register(in.Args[0])
	switch n, ok := in.Args[1].(x86.Imm); {
	case !ok || n < 0 || size < 4:
	case in.Op == x86.AND, in.Op == x86.MOV:
		return uint64(n), true
	case in.Op == x86.SHR && size == 4:
		return 0xffffffff >> (n & 31), true
	}
	return 0, false
}

// copied reports whether the instruction before this one made two operands equal.
func (b *boundSearch) copied(index int, x, y x86.Arg) bool {
	preds := b.insts[index].preds
	if len(preds) != 1 {
		return false
	}
	in := b.insts[preds[0]]
	dst, src := in.Args[0], in.Args[1]
	return in.Op == x86.MOV && (same(dst, x) && same(src, y) || same(dst, y) && same(src, x))
}

func same(a, b x86.Arg) bool {
	ra, _, aIsReg := register(a)
	rb, _, bIsReg := register(b)
	m, _ := a.(x86.Mem)
	return aIsReg && bIsReg && ra == rb || a == b && m.Base != x86.RIP
}

func overwrites(dst, x x86.Arg) bool {
	m, isMem := x.(x86.Mem)
	return same(dst, x) || isMem && (same(dst, m.Base) || same(dst, m.Index))
}
