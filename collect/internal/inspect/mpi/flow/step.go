package flow

// A step applies one instruction to a state. This file has what all CPUs share.
type step struct {
	*state
	*instruction
	fn    *function
	index int
}

func (t step) run() { t.cpu.run(t) }

// fresh names what the instruction leaves in a register.
func (t step) fresh(r int) value { return value{base: t.cpu.nameIn(r, t.index, result)} }

// unknown names a value that the instruction makes, and that can never be read back.
func (t step) unknown() value { return value{base: nameAt(t.index, opaque)} }

func signExtended(v value) value {
	if v.base == zero {
		return value{offset: int64(int32(v.offset))}
	}
	return v.low()
}

// setRegister writes 4 or 8 bytes. All three CPUs clear the upper half for 4.
func (t step) setRegister(r, size int, v value) {
	switch {
	case r == t.cpu.sp && size == 8 && v.onStack():
	case r == t.cpu.sp:
		v = t.fresh(r)
	case size == 8:
		t.expose(v)
	case v.base == zero:
		v = value{offset: int64(uint32(v.offset))}
	default:
		t.expose(v)
		v = v.low()
	}
	t.regs[r] = v
}

// call accounts for whatever a callee may do.
func (t step) call() {
	const belowStack = 1 << 30
	t.forget(t.regs[t.cpu.sp].plus(-belowStack), belowStack)
	t.scribble()
	for _, r := range t.cpu.scratch {
		t.regs[r] = t.fresh(r)
	}
}

// store writes 4 or 8 bytes. An address that is not known is the zero value.
func (t step) store(at value, size int64, v value) {
	t.expose(v)
	if t.onStore != nil && size == 8 {
		t.onStore(at, v)
	}
	if !at.onStack() {
		t.scribble()
		return
	}
	t.forget(at, size)
	_, isArgument := v.base.argument()
	t.remember(slot{at, v, size, isArgument && t.fn.taken != nil && !t.fn.taken[at]})
}

// overwrite writes bytes that we know nothing of.
func (t step) overwrite(at value, exact bool, size int64) {
	if exact && at.onStack() {
		t.forget(at, size)
	} else {
		t.scribble()
	}
}

// expose notes that the function has taken an address, if v is one on the stack.
func (t step) expose(v value) {
	if t.fn.taken != nil && !t.fn.sealed && v.onStack() {
		t.fn.taken[v] = true
	}
	t.state.expose(v)
}

// loadFrom returns what a load gives. A new value gets the name of the role. If it
// is moved unchanged, the slot that it came from is then known to hold it.
func (t step) loadFrom(from load, role int, moved bool) value {
	v := value{base: nameAt(t.index, role)}
	t.fn.noteLoad(v.base, from)
	if !from.exact || !from.at.onStack() || from.size != 4 && from.size != 8 {
		return v
	}
	if known, ok := t.slot(from.at); ok {
		return known.holds
	}
	if moved {
		t.forget(from.at, from.size)
		t.remember(slot{at: from.at, holds: v, size: from.size})
	}
	return v
}
