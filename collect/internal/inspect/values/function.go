package values

import (
	"bytes"
	"debug/elf"
	"slices"
	"strings"

	dwarfframe "github.com/go-delve/delve/pkg/dwarf/frame"
	"github.com/go-delve/delve/pkg/dwarf/regnum"
	x86 "golang.org/x/arch/x86/x86asm"

	"hangdump/symbolize"
)

const maxCode = 256 << 10

// A function is the control flow of x86-64 code, and the slots that it touches.
// Debug information does not say whether a variable in memory has been set; the
// code does. It is nil for code that cannot be decoded.
type function struct {
	steps   []step
	touches []int // the steps that have an access
	loops   []int // for each step, a number that all of one loop share, or 0
	body    rule  // that most of its steps have
}

// A rule says how far above which register the frame begins.
type rule struct {
	register uint64
	offset   int64
}

// A step is one instruction.
type step struct {
	addr         uint64
	next, before []int
	rule         rule
	access       access
	kind         stepKind
	addsOne      bool
	register     int // that it writes, by its DWARF number, or -1
}

type stepKind uint8

const (
	plain stepKind = iota
	padding
	call
	branch
	jump
	leave
)

// An access is an operand at a fixed place.
type access struct {
	base   base
	mode   mode
	offset int64
	size   int
}

type base uint8

const (
	nowhere base = iota
	inFile
	fromCFA
	fromSP // as it is in the function's body
	fromFP
)

type mode uint8

const (
	reads mode = iota
	stores
	updates
	takesAddress
)

func (r *Reader) function(b *symbolize.Binary, addr uint64) *function {
	fde := b.UnwindEntry(addr)
	if fde == nil || b.ELF().Machine != elf.EM_X86_64 || fde.End()-fde.Begin() > maxCode {
		return nil
	}
	return r.functions.Get(address{b, fde.Begin()}, func() *function {
		defer func() { _ = recover() }() // both decoders panic on some bad input
		code := make([]byte, fde.End()-fde.Begin())
		if n, _ := b.ReadAt(code, int64(fde.Begin())); n < len(code) {
			return nil
		}
		return decodeFunction(code, fde)
	})
}

func decodeFunction(code []byte, fde *dwarfframe.FrameDescriptionEntry) *function {
	f := new(function)
	targets, counts := map[int]uint64{}, map[rule]int{}
	var current rule
	for at, stale := 0, true; at < len(code); {
		in, ok := decodeInstruction(code[at:])
		if !ok {
			return nil
		}
		s := step{addr: fde.Begin() + uint64(at), kind: kindOf(&in), addsOne: addsOne(&in)}
		s.register = writtenRegister(&in)
		if stale {
			table, err := fde.EstablishFrame(s.addr)
			if err != nil {
				return nil
			}
			current = rule{table.CFA.Reg, table.CFA.Offset}
			if table.CFA.Rule != dwarfframe.RuleCFA {
				current = rule{}
			}
		}
		at += in.Len
		end := fde.Begin() + uint64(at)
		s.rule, s.access = current, accessOf(&in, end, current)
		if relative, ok := in.Args[0].(x86.Rel); ok && s.kind != call {
			targets[len(f.steps)] = end + uint64(relative)
		}
		if counts[current]++; counts[current] > counts[f.body] {
			f.body = current
		}
		if s.access.base != nowhere {
			f.touches = append(f.touches, len(f.steps))
		}
		f.steps = append(f.steps, s)
		// Working out a rule is slow, and only these can be followed by another.
		movesStack := in.Op == x86.PUSH || in.Op == x86.POP || in.Op == x86.LEAVE
		movesBase := s.register == regnum.AMD64_Rsp || s.register == regnum.AMD64_Rbp
		stale = s.kind != plain && s.kind != branch || movesStack || movesBase
	}
	f.link(targets)
	f.findLoops()
	return f
}

func decodeInstruction(code []byte) (x86.Inst, bool) {
	for _, misread := range []string{"\xf3\x0f\x1e\xfa", "\xc5\xf8\x77"} { // endbr64 and vzeroupper
		if bytes.HasPrefix(code, []byte(misread)) {
			return x86.Inst{Op: x86.VZEROUPPER, Len: len(misread)}, true
		}
	}
	in, err := x86.Decode(code, 64)
	return in, err == nil && in.Op != 0
}

func kindOf(in *x86.Inst) stepKind {
	_, relative := in.Args[0].(x86.Rel)
	switch {
	case in.Op == x86.NOP:
		return padding
	case in.Op == x86.CALL:
		return call
	case in.Op == x86.JMP:
		return jump
	case in.Op == x86.RET || in.Op == x86.UD2:
		return leave
	case relative:
		return branch
	}
	return plain
}

func addsOne(in *x86.Inst) bool {
	switch in.Op {
	case x86.ADD:
		return in.Args[1] == x86.Imm(1)
	case x86.SUB:
		return in.Args[1] == x86.Imm(-1)
	case x86.LEA:
		m, _ := in.Args[1].(x86.Mem)
		return m.Index == 0 && m.Disp == 1
	}
	return in.Op == x86.INC
}

// writtenRegister returns the DWARF number of the general register that takes an instruction's result, or -1.
func writtenRegister(in *x86.Inst) int {
	order := [...]int{0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15}
	r, _ := in.Args[0].(x86.Reg)
	switch {
	case slices.Contains([]x86.Op{x86.PUSH, x86.CMP, x86.TEST, x86.CALL, x86.JMP}, in.Op):
	case x86.AL <= r && r <= x86.BL:
		return order[r-x86.AL]
	case x86.AH <= r && r <= x86.R15B:
		return order[r-x86.AH]
	case x86.AX <= r && r <= x86.R15:
		return order[int(r-x86.AX)%len(order)]
	}
	return -1
}

func accessOf(in *x86.Inst, end uint64, cfa rule) access {
	operand := slices.IndexFunc(in.Args[:], func(arg x86.Arg) bool { _, ok := arg.(x86.Mem); return ok })
	m, a := x86.Mem{Base: x86.RSP}, access{size: max(in.MemBytes, 1), mode: takesAddress}
	if operand >= 0 && in.Op != x86.NOP {
		m, a.mode = in.Args[operand].(x86.Mem), modeOf(in, operand)
	} else if in.Op != x86.MOV || in.Args[1] != x86.RSP || in.Args[0] == x86.RBP {
		return access{}
	}
	a.offset = int64(int32(m.Disp))
	switch {
	case m.Index != 0 || m.Segment != 0:
	case m.Base == x86.RIP:
		a.base, a.offset = inFile, a.offset+int64(end)
	case m.Base == x86.RSP && cfa.register == regnum.AMD64_Rsp, m.Base == x86.RBP && cfa.register == regnum.AMD64_Rbp:
		a.base, a.offset = fromCFA, a.offset-cfa.offset
	case m.Base == x86.RSP:
		a.base = fromSP
	case m.Base == x86.RBP && cfa.register != regnum.AMD64_Rsp:
		a.base = fromFP
	}
	return a
}

func modeOf(in *x86.Inst, operand int) mode {
	name := strings.TrimPrefix(in.Op.String(), "V")
	begins := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	switch {
	case in.Op == x86.LEA:
		return takesAddress
	case operand > 0:
		return reads
	case slices.ContainsFunc([]string{"MOV", "SET", "FST", "FIST", "PEXTR", "EXTRACT"}, begins):
		return stores
	case in.Op == x86.ADD || in.Op == x86.SUB || in.Op == x86.INC || in.Op == x86.DEC:
		return updates
	}
	return reads
}

// link joins the steps. A jump through a table may lead to any that nothing else leads to.
func (f *function) link(targets map[int]uint64) {
	join := func(from, to int) {
		f.steps[from].next, f.steps[to].before = append(f.steps[from].next, to), append(f.steps[to].before, from)
	}
	var tables, orphans []int
	for i := range f.steps {
		if target, direct := targets[i]; direct && f.stepAt(target) >= 0 {
			join(i, f.stepAt(target))
		} else if !direct && f.steps[i].kind == jump && f.steps[i].access.base != inFile {
			tables = append(tables, i)
		}
	}
	for i, s := range f.steps {
		unreached := i > 0 && len(f.steps[i].before) == 0
		if unreached && s.kind == padding {
			continue
		}
		if unreached {
			orphans = append(orphans, i)
		}
		if s.kind != jump && s.kind != leave && i+1 < len(f.steps) {
			join(i, i+1)
		}
	}
	// All tables lead through the last, which keeps the edges few.
	for _, table := range tables {
		if last := tables[len(tables)-1]; table != last {
			join(table, last)
			continue
		}
		for _, orphan := range orphans {
			join(table, orphan)
		}
	}
}

// stepAt returns the step that holds an address, or -1.
func (f *function) stepAt(addr uint64) int {
	i, exact := slices.BinarySearchFunc(f.steps, addr, func(s step, addr uint64) int { return int(int64(s.addr - addr)) })
	const longestInstruction = 15
	switch {
	case exact:
		return i
	case i == 0 || addr-f.steps[i-1].addr >= longestInstruction:
		return -1
	}
	return i - 1
}

// findLoops numbers the strongly connected components, by Kosaraju's two searches.
func (f *function) findLoops() {
	var finished []int
	seen := make([]bool, len(f.steps))
	var visit func(int)
	visit = func(i int) {
		if !seen[i] {
			seen[i] = true
			for _, next := range f.steps[i].next {
				visit(next)
			}
			finished = append(finished, i)
		}
	}
	visit(0)
	f.loops = make([]int, len(f.steps))
	for _, root := range slices.Backward(finished) {
		if !seen[root] {
			continue
		}
		seen[root] = false
		for members, n := []int{root}, 0; n < len(members); n++ {
			for _, i := range f.steps[members[n]].before {
				if seen[i] {
					seen[i], members = false, append(members, i)
					f.loops[i], f.loops[root] = root+1, root+1
				}
			}
		}
	}
}

// isSetUp reports whether the code at an address is known to be past the prologue, and before any epilogue.
func (f *function) isSetUp(addr uint64) bool {
	return f != nil && f.stepAt(addr) >= 0 && f.steps[f.stepAt(addr)].rule == f.body
}
