package flow

import (
	"slices"
	"strings"

	x86 "golang.org/x/arch/x86/x86asm"
)

// A constant is a number of which the lowest bytes are known. The zero value is unknown.
type constant struct {
	bits uint64
	size int // how many bytes are known
}

func exactly(bits uint64) constant { return constant{bits, 8} }

// truncated returns the lowest bytes, or an unknown if they are not all known.
func (c constant) truncated(size int) constant {
	if c.size < size || size == 0 {
		return constant{}
	}
	return constant{c.bits << (64 - 8*size) >> (64 - 8*size), size}
}

func (c constant) signed() int64 { return int64(c.bits) << (64 - 8*c.size) >> (64 - 8*c.size) }

// A comparison stands for the CPU's flags: the two numbers that were last compared.
type comparison struct{ a, b constant }

// holds says whether the condition of a jump or a SETcc is met, if that is decided.
func (c comparison) holds(op x86.Op) (met, decided bool) {
	if op == x86.JMP {
		return true, true
	}
	if c.a.size == 0 || c.b.size == 0 {
		return false, false
	}
	a, b := c.a.signed(), c.b.signed()
	met, decided = map[string]bool{
		"E": a == b, "NE": a != b, "L": a < b, "LE": a <= b, "G": a > b, "GE": a >= b,
		"B": c.a.bits < c.b.bits, "BE": c.a.bits <= c.b.bits, "A": c.a.bits > c.b.bits, "AE": c.a.bits >= c.b.bits,
	}[strings.TrimPrefix(strings.TrimPrefix(op.String(), "J"), "SET")]
	return met, decided
}

// A cell is a place in memory that holds a constant.
type cell struct {
	address uint64
	holds   constant
	kind    cellKind
}

// cellKind says what can change a cell, beside a store to its address.
type cellKind uint8

const (
	variable      cellKind = iota // any library call, and any store through an unknown pointer
	pollOutput                    // only such a store
	savedRegister                 // nothing
)

// A machine is what is constant at one instruction, on every path that leads there.
// Copies share their cells, which are never changed in place.
type machine struct {
	regs  [registers]constant
	flags comparison
	cells []cell
}

func (m machine) equal(other machine) bool {
	return m.regs == other.regs && m.flags == other.flags && len(m.cells) == len(other.cells)
}

// join keeps what both paths agree on.
func (m machine) join(other machine) machine {
	for r := range m.regs {
		if m.regs[r] != other.regs[r] {
			m.regs[r] = constant{}
		}
	}
	if m.flags != other.flags {
		m.flags = comparison{}
	}
	m.forget(func(c cell) bool { return !slices.Contains(other.cells, c) })
	return m
}

func (m *machine) forget(which func(cell) bool) {
	if slices.ContainsFunc(m.cells, which) {
		m.cells = slices.DeleteFunc(slices.Clone(m.cells), which)
	}
}

func (m *machine) store(at constant, size int, v constant, kind cellKind) {
	if at.size < 8 || size == 0 {
		m.forget(func(c cell) bool { return c.kind != savedRegister })
		return
	}
	m.forget(func(c cell) bool { return c.address < at.bits+uint64(size) && at.bits < c.address+uint64(c.holds.size) })
	if v = v.truncated(size); v.size > 0 {
		m.cells = append(slices.Clip(m.cells), cell{at.bits, v, kind})
	}
}

func (m *machine) load(at constant, size int) constant {
	for _, c := range m.cells {
		if at.size == 8 && c.address == at.bits {
			return c.holds.truncated(size)
		}
	}
	return constant{}
}

func (m *machine) push(v constant) {
	m.regs[rsp] = arithmetic(x86.SUB, m.regs[rsp], exactly(8))
	m.store(m.regs[rsp], 8, v, savedRegister)
}

func (m *machine) pop() constant {
	v := m.load(m.regs[rsp], 8)
	m.store(m.regs[rsp], 8, constant{}, variable)
	m.regs[rsp] = arithmetic(x86.ADD, m.regs[rsp], exactly(8))
	return v
}

// callLibrary forgets what a function that is not followed may change.
func (m *machine) callLibrary() {
	for _, r := range scratchRegisters {
		m.regs[r] = constant{}
	}
	m.flags = comparison{}
	m.forget(func(c cell) bool { return c.kind == variable })
}

// pollInVain is a poll that finds nothing and meets no error: it returns zero, and
// writes zero through the arguments with these indexes.
func (m *machine) pollInVain(outputs []int) {
	for _, index := range outputs {
		if index < len(argumentRegisters) && m.regs[argumentRegisters[index]].size == 8 {
			m.store(m.regs[argumentRegisters[index]], 4, exactly(0), pollOutput)
		}
	}
	m.callLibrary()
	m.regs[rax] = exactly(0)
}

func (m *machine) address(in *instruction, operand x86.Mem) constant {
	if operand.Index != 0 || operand.Segment == x86.FS || operand.Segment == x86.GS {
		return constant{}
	}
	var base constant
	if r, size, ok := register(operand.Base); ok && size == 8 {
		base = m.regs[r]
	} else if operand.Base == x86.RIP {
		base = exactly(in.next())
	} else if operand.Base == 0 {
		base = exactly(0)
	}
	return arithmetic(x86.ADD, base, exactly(uint64(int32(operand.Disp))))
}

func isHighByte(arg x86.Arg) bool {
	r, _ := arg.(x86.Reg)
	return r >= x86.AH && r <= x86.BH
}

func (m *machine) read(in *instruction, arg x86.Arg) constant {
	switch arg := arg.(type) {
	case x86.Imm:
		return exactly(uint64(arg))
	case x86.Mem:
		return m.load(m.address(in, arg), in.MemBytes)
	}
	if r, size, ok := register(arg); ok && !isHighByte(arg) {
		return m.regs[r].truncated(size)
	}
	return constant{}
}

func (m *machine) write(in *instruction, arg x86.Arg, v constant) {
	if operand, ok := arg.(x86.Mem); ok {
		m.store(m.address(in, operand), in.MemBytes, v, variable)
		return
	}
	r, size, ok := register(arg)
	if !ok {
		return
	}
	v = v.truncated(size)
	switch {
	case isHighByte(arg):
		v = constant{}
	case v.size == 4: // the upper half is cleared
		v = exactly(v.bits)
	case v.size > 0 && v.size < m.regs[r].size: // the upper bytes stay
		v = constant{m.regs[r].bits>>(8*size)<<(8*size) | v.bits, m.regs[r].size}
	}
	m.regs[r] = v
}

// arithmetic has the size of its first operand.
func arithmetic(op x86.Op, a, b constant) constant {
	if a.size == 0 || b.size < a.size {
		return constant{}
	}
	results := map[x86.Op]uint64{
		x86.ADD: a.bits + b.bits, x86.SUB: a.bits - b.bits, x86.AND: a.bits & b.bits, x86.OR: a.bits | b.bits, x86.XOR: a.bits ^ b.bits,
	}
	return exactly(results[op]).truncated(a.size)
}

// execute applies an instruction that is no jump, call or return.
func (m *machine) execute(in *instruction) {
	dst, src := in.Args[0], in.Args[1]
	a, b := m.read(in, dst), m.read(in, src)
	switch in.Op {
	case x86.NOP, x86.PAUSE:
	case x86.MOV:
		m.write(in, dst, b)
	case x86.MOVZX, x86.MOVSX, x86.MOVSXD:
		if b.size > 0 && in.Op == x86.MOVZX {
			b = exactly(b.bits)
		} else if b.size > 0 {
			b = exactly(uint64(b.signed()))
		}
		m.write(in, dst, b)
	case x86.LEA:
		operand, _ := src.(x86.Mem)
		m.write(in, dst, m.address(in, operand))
	case x86.PUSH:
		m.push(a)
	case x86.POP:
		m.write(in, dst, m.pop())
	case x86.LEAVE:
		m.regs[rsp] = m.regs[rbp]
		m.regs[rbp] = m.pop()
	case x86.CMP:
		m.flags = comparison{a, b.truncated(a.size)}
	case x86.TEST:
		m.flags = comparison{arithmetic(x86.AND, a, b), constant{0, a.size}}
	case x86.ADD, x86.SUB, x86.AND, x86.OR, x86.XOR:
		result := arithmetic(in.Op, a, b)
		if in.Op == x86.XOR && dst == src {
			result = exactly(0)
		}
		m.write(in, dst, result)
		m.flags = comparison{}
		if in.Op != x86.ADD && in.Op != x86.SUB { // the others set the flags as TEST does
			m.flags = comparison{result, constant{0, result.size}}
		}
	default:
		m.executeOther(in)
	}
}

func (m *machine) executeOther(in *instruction) {
	if strings.HasPrefix(in.Op.String(), "SET") {
		var result constant
		if met, decided := m.flags.holds(in.Op); met {
			result = exactly(1)
		} else if decided {
			result = exactly(0)
		}
		m.write(in, in.Args[0], result)
		return
	}
	written := map[effect][]x86.Arg{
		first: {in.Args[0]}, both: {in.Args[0], in.Args[1]}, accumulator: {x86.RAX, x86.RDX}, exchange: {in.Args[0], x86.RAX},
	}
	for _, arg := range written[in.effect] {
		m.write(in, arg, constant{})
	}
	m.flags = comparison{}
}
