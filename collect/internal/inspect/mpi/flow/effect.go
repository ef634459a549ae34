package flow

import (
	"strings"

	x86 "golang.org/x/arch/x86/x86asm"
)

// runAMD64 applies an x86-64 instruction.
func (t step) runAMD64() {
	dst, src := t.Args[0], t.Args[1]
	switch t.Op {
	case x86.MOV:
		if dst == x86.RBP && src == x86.RSP && t.isFramePointer(t.regs[rsp]) {
			t.regs[rbp] = t.regs[rsp]
			return
		}
		t.write(dst, t.read(src))
	case x86.MOVSXD:
		t.write(dst, signExtended(t.read(src)))
	case x86.CDQE:
		t.regs[rax] = signExtended(t.regs[rax])
	case x86.LEA:
		t.lea(dst, src)
	case x86.ADD, x86.SUB:
		t.add(dst, src)
	case x86.XOR:
		if _, _, isReg := register(dst); isReg && dst == src {
			t.write(dst, value{})
			return
		}
		t.compute()
	case x86.PUSH:
		t.push(t.read(dst))
	case x86.POP:
		t.pop(dst)
	case x86.LEAVE:
		t.write(x86.RSP, t.regs[rbp])
		t.pop(x86.RBP)
	case x86.CALL:
		t.call()
	default:
		t.compute()
	}
}

func (t step) lea(dst, src x86.Arg) {
	m, _ := src.(x86.Mem)
	if at, ok := t.address(m); ok {
		t.write(dst, at)
	} else {
		t.spoil(dst)
	}
}

func (t step) add(dst, src x86.Arg) {
	r, size, isReg := register(dst)
	n, isConstant := src.(x86.Imm)
	if isReg && isConstant && size >= 4 {
		if t.Op == x86.SUB {
			n = -n
		}
		t.write(dst, t.regs[r].plus(int64(n)))
		return
	}
	if other, _, ok := register(src); ok && size == 8 && t.Op == x86.ADD {
		t.fn.noteSum(t.index, t.regs[r], t.regs[other])
	}
	t.compute()
}

func (t step) push(v value) {
	t.regs[rsp] = t.regs[rsp].plus(-8)
	t.store(t.regs[rsp], 8, v)
}

func (t step) pop(dst x86.Arg) {
	top, ok := t.slot(t.regs[rsp])
	t.forget(t.regs[rsp], 8)
	t.regs[rsp] = t.regs[rsp].plus(8)
	if ok {
		t.write(dst, top.holds)
	} else {
		t.spoil(dst)
	}
}

// compute handles an instruction whose result we do not model.
func (t step) compute() {
	for i, arg := range t.Args {
		if arg == nil {
			break
		}
		if r, _, ok := register(arg); ok && (i > 0 || r != rsp) && t.effect != none {
			t.expose(t.regs[r])
		} else if m, ok := arg.(x86.Mem); ok && t.Op != x86.NOP && (i > 0 || t.effect == none) {
			t.load(m)
		}
	}
	switch t.effect {
	case none:
	case first:
		t.spoil(t.Args[0])
	case both:
		t.spoil(t.Args[0])
		t.spoil(t.Args[1])
	case accumulator:
		t.spoil(x86.RAX)
		t.spoil(x86.RDX)
	case exchange:
		t.spoil(t.Args[0])
		t.spoil(x86.RAX)
	case unlisted:
		for _, arg := range t.Args {
			t.spoil(arg)
		}
		t.call()
		t.spoil(x86.RBX)
	}
}

// spoil gives an operand a value that we know nothing of.
func (t step) spoil(arg x86.Arg) {
	if r, _, ok := register(arg); ok {
		t.regs[r] = t.fresh(r)
	} else if m, ok := arg.(x86.Mem); ok {
		size := int64(t.MemBytes)
		if size == 0 {
			size = 1 << 14 // the decoder gives none for saved FPU state
		}
		at, exact := t.address(m)
		t.overwrite(at, exact, size)
	}
}

func (t step) read(arg x86.Arg) value {
	switch arg := arg.(type) {
	case x86.Imm:
		return value{offset: int64(arg)}
	case x86.Mem:
		return t.load(arg)
	}
	if r, size, ok := register(arg); ok && size >= 4 {
		return t.regs[r]
	}
	return t.unknown()
}

func (t step) write(arg x86.Arg, v value) {
	r, size, isReg := register(arg)
	switch m, isMem := arg.(x86.Mem); {
	case isReg && size >= 4:
		t.setRegister(r, size, v)
	case isMem && t.MemBytes >= 4:
		at, ok := t.address(m)
		if !ok {
			at = value{}
		}
		t.store(at, int64(t.MemBytes), v)
	default:
		t.spoil(arg)
	}
}

func (t step) load(m x86.Mem) value {
	at, exact := t.address(m)
	moved := t.Op == x86.MOV || t.Op == x86.MOVSXD || t.Op == x86.PUSH
	return t.loadFrom(load{at, exact, int64(t.MemBytes)}, loaded, moved)
}

// address returns the address of a memory operand. With an index it is not
// exact, and only its fixed part is returned.
func (t step) address(m x86.Mem) (at value, exact bool) {
	if m.Base == x86.RIP {
		return value{base: loadBias, offset: int64(t.next()) + m.Disp}, m.Segment != x86.FS && m.Segment != x86.GS
	}
	at.offset = m.Disp
	base, size, hasBase := register(m.Base)
	if hasBase {
		at = t.regs[base].plus(m.Disp)
	}
	if m.Index == 0 && m.Segment != x86.FS && m.Segment != x86.GS && size == 8 {
		return at, true
	}
	t.expose(at)
	if index, _, ok := register(m.Index); ok {
		t.expose(t.regs[index].plus(m.Disp))
	}
	return at, false
}

// register returns the number and size of a general register.
func register(arg x86.Arg) (number, size int, ok bool) {
	r, _ := arg.(x86.Reg)
	switch {
	case r >= x86.RAX && r <= x86.R15:
		return int(r - x86.RAX), 8, true
	case r >= x86.EAX && r <= x86.R15L:
		return int(r - x86.EAX), 4, true
	case r >= x86.AX && r <= x86.R15W:
		return int(r - x86.AX), 2, true
	case r >= x86.AH && r <= x86.R15B:
		return int(r - x86.AH), 1, true // AH to BH, then SPB, which is number 4
	case r >= x86.AL && r <= x86.BL:
		return int(r - x86.AL), 1, true
	}
	return 0, 0, false
}

// An effect says what an instruction may write.
type effect uint8

const (
	unlisted    effect = iota // its operands, rbx, and all that a call may
	none                      // flags at most
	first                     // its first operand
	both                      // its two operands
	accumulator               // rax and rdx
	exchange                  // its first operand and rax
)

func effectOf(in *x86.Inst) effect {
	switch in.Op {
	case x86.NOP, x86.PAUSE, x86.CMP, x86.TEST, x86.BT, x86.JMP, x86.RET, x86.LFENCE, x86.SFENCE, x86.MFENCE,
		x86.PREFETCHT0, x86.PREFETCHT1, x86.PREFETCHT2, x86.PREFETCHNTA, x86.PREFETCHW, x86.VZEROUPPER, x86.CLD:
		return none
	case x86.MOV, x86.MOVSXD, x86.LEA, x86.POP, x86.ADD, x86.SUB, x86.ADC, x86.SBB, x86.AND, x86.OR, x86.XOR, x86.NOT, x86.NEG,
		x86.INC, x86.DEC, x86.SHL, x86.SHR, x86.SAR, x86.ROL, x86.ROR, x86.SHLD, x86.SHRD, x86.MOVZX, x86.MOVSX,
		x86.BSF, x86.BSR, x86.BTS, x86.BTR, x86.BTC, x86.BSWAP, x86.POPCNT, x86.LZCNT, x86.TZCNT, x86.MOVBE, x86.MOVNTI:
		return first
	case x86.XCHG, x86.XADD:
		return both
	case x86.CMPXCHG:
		return exchange
	case x86.MUL, x86.DIV, x86.IDIV, x86.CWD, x86.CDQ, x86.CQO, x86.CBW, x86.CWDE, x86.CDQE, x86.RDTSC:
		return accumulator
	case x86.IMUL:
		if in.Args[1] == nil {
			return accumulator
		}
		return first
	}
	op := in.Op.String()
	switch {
	case op[0] == 'J':
		return none
	case strings.HasPrefix(op, "SET"), strings.HasPrefix(op, "CMOV"), op[0] == 'F':
		return first
	case strings.Contains(op, "STRI"), strings.Contains(op, "MASKMOV"):
		return unlisted // vector instructions that also write rcx, or through rdi
	}
	for _, arg := range in.Args {
		if r, ok := arg.(x86.Reg); ok && r >= x86.M0 && r <= x86.Z31 {
			return first
		}
	}
	return unlisted
}
