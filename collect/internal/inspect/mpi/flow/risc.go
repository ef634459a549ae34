package flow

import "encoding/binary"

// An operation is a part of an arm64 or POWER instruction. Both CPUs compute in
// registers alone, so their decoders can reduce all that matters to these few.
type operation struct {
	kind operationKind
	// register receives the result, or is what a store writes.
	register int
	// The operand is base plus or minus index, plus offset.
	base, index int
	subtract    bool
	offset      int64
	size        int  // in bytes, of the result or of the memory
	signed      bool // 4 bytes are extended by their sign
}

type operationKind uint8

const (
	opMove    operationKind = iota // the operand itself
	opCompute                      // some function of base and index
	opLoad                         // the memory at the operand
	opStore
	opPush    // POWER's stdu on the stack pointer: a store there, and then a move
	opClobber // all that a call may change
)

// What an operation can have in place of a register.
const (
	noRegister = -1 // zero as an operand; a result is dropped
	fileStart  = -2 // address 0 of the file
	otherBits  = -3 // what is not followed, such as a vector register or a scaled index
)

func move(to, from int, offset int64, size int) operation {
	return operation{kind: opMove, register: to, base: from, index: noRegister, offset: offset, size: size}
}

func compute(to, base, index int) operation {
	return operation{kind: opCompute, register: to, base: base, index: index}
}

func storeOf(register, base, size int) operation {
	return operation{kind: opStore, register: register, base: base, index: noRegister, size: size}
}

func (in *instruction) emit(operations ...operation) {
	in.operations = append(in.operations, operations...)
}

func (t step) runOperations() {
	role := loaded // an instruction loads at most twice
	for _, op := range t.operations {
		switch op.kind {
		case opMove:
			t.runMove(op)
		case opCompute:
			t.runCompute(op)
		case opLoad:
			t.runLoad(op, role)
			role++
		case opStore:
			t.runStore(op)
		case opPush:
			t.runPush(op)
		case opClobber:
			t.call()
		}
	}
	if t.control == calls {
		t.call()
	}
}

func (t step) operandRegister(r int) value {
	switch r {
	case noRegister:
		return value{}
	case fileStart:
		return value{base: loadBias}
	case otherBits:
		return t.unknown()
	}
	return t.regs[r]
}

// operand is exact unless it adds two values of which neither is a constant.
func (t step) operand(op operation) (v value, exact bool) {
	base, index := t.operandRegister(op.base), t.operandRegister(op.index)
	switch {
	case index.isConstant() && op.subtract:
		return base.plus(op.offset - index.offset), true
	case index.isConstant():
		return base.plus(op.offset + index.offset), true
	case base.isConstant() && !op.subtract:
		return index.plus(op.offset + base.offset), true
	}
	return value{}, false
}

// exposeOperand accounts for registers that are used in a way that is not followed.
func (t step) exposeOperand(op operation) {
	t.expose(t.operandRegister(op.base))
	t.expose(t.operandRegister(op.index))
}

func (t step) runMove(op operation) {
	v, exact := t.operand(op)
	switch {
	case !exact:
		t.runCompute(op)
	case op.register == t.cpu.fp && op.base == t.cpu.sp && op.size == 8 && t.isFramePointer(v):
		t.regs[op.register] = v // which exposes nothing, until it is used
	default:
		t.setResult(op, v)
	}
}

func (t step) setResult(op operation, v value) {
	switch {
	case op.register < 0:
	case op.signed:
		t.expose(v)
		t.setRegister(op.register, 8, signExtended(v))
	default:
		t.setRegister(op.register, op.size, v)
	}
}

func (t step) runCompute(op operation) {
	if op.register != t.cpu.sp {
		t.exposeOperand(op)
	}
	if op.register >= 0 {
		t.regs[op.register] = t.fresh(op.register)
	}
}

func (t step) runLoad(op operation, role int) {
	at, exact := t.operand(op)
	switch {
	case !exact:
		t.runCompute(op)
	case op.size == 4 || op.size == 8:
		t.setResult(op, t.loadFrom(load{at, true, int64(op.size)}, role, op.register >= 0))
	case op.register >= 0:
		t.regs[op.register] = t.fresh(op.register)
	}
}

func (t step) runStore(op operation) {
	at, exact := t.operand(op)
	if !exact {
		t.exposeOperand(op)
	}
	if v := t.operandRegister(op.register); op.register != otherBits && (op.size == 4 || op.size == 8) {
		t.store(at, int64(op.size), v)
	} else {
		t.overwrite(at, exact, int64(op.size))
	}
}

// runPush makes a frame. The old stack pointer that it saves exposes nothing.
func (t step) runPush(op operation) {
	saved := t.regs[op.register]
	at, _ := t.operand(op)
	t.setRegister(t.cpu.sp, 8, at)
	t.forget(t.regs[t.cpu.sp], 8)
	t.remember(slot{at: t.regs[t.cpu.sp], holds: saved, size: 8})
}

// words returns the instructions at an address, with zeros for those that the file lacks.
func words(code Code, addr uint64) (w [5]uint32) {
	var b [4 * len(w)]byte
	_, _ = code.ReadAt(b[:], int64(addr))
	for i := range w {
		w[i] = binary.LittleEndian.Uint32(b[4*i:])
	}
	return w
}

// directBranchAndLink decodes the four-byte call before a return address.
func directBranchAndLink(decode func([]byte, uint64) (*instruction, error)) func(Code, uint64) link {
	return func(code Code, ret uint64) link {
		var b [4]byte
		n, _ := code.ReadAt(b[:], int64(ret-4))
		in, err := decode(b[:n], ret-4)
		if err != nil || in.control != calls || !in.direct {
			return link{}
		}
		return link{addr: in.to, found: true}
	}
}
