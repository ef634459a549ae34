package flow

import (
	"slices"

	x86 "golang.org/x/arch/x86/x86asm"
)

// Limits on the search for the conditions that guard a call.
const (
	maxGuardDistance = 96      // instructions before the call
	maxGuarded       = 256     // instructions from a condition to the call in progress
	maxGuardFunction = 1 << 13 // instructions in all
)

// MayHaveMade reports whether the thread may have come to the call in progress by
// way of an earlier one. It has not if that one lies behind a condition which
// is false, and whose variables nothing has changed since, as in "if (rank == 0)".
func (c *Call) MayHaveMade(ret uint64) bool {
	index, ok := c.fn.calls[ret]
	if !ok || c.fn.cpu != amd64 || len(c.fn.insts) > maxGuardFunction {
		return true
	}
	seen := map[int]bool{index: true}
	for work := []int{index}; len(work) > 0; work = work[1:] {
		to := c.fn.insts[work[0]]
		if work[0] == 0 || to.stray || len(seen) > maxGuardDistance {
			return true
		}
		for _, from := range to.preds {
			if !seen[from] && !c.refutes(from, to) {
				seen[from], work = true, append(work, from)
			}
		}
	}
	return false
}

// refutes reports whether a branch, when it last ran, did not go to that instruction.
func (c *Call) refutes(branch int, to *instruction) bool {
	f, in := c.fn, c.fn.insts[branch]
	if in.control != branches || len(in.succs) != 2 {
		return false
	}
	var block []int
	for index := branch; !f.isHead(index) && f.insts[f.insts[index].preds[0]].control != calls; {
		index = f.insts[index].preds[0]
		block = append(block, index)
	}
	slices.Reverse(block)
	since := f.reachable(in.succs, branch, successors)
	before := f.reachable(f.insts[c.index].preds, branch, predecessors)
	between := slices.Clone(block)
	for index := range since {
		if before[index] {
			between = append(between, index)
		}
	}
	if len(block) == 0 || len(between) > maxGuarded {
		return false
	}
	m, written := c.machineAt(block[0]), c.writtenBy(between)
	for _, index := range block {
		c.fetch(&m, index, written)
		m.execute(f.insts[index])
	}
	taken, decided := m.flags.holds(in.Op)
	return decided && taken != (to.addr == in.to)
}

// machineAt returns the registers that had the same value before an instruction as they have now.
func (c *Call) machineAt(index int) (m machine) {
	frame, then := c.stack.frames[c.frame], c.fn.before(index)
	for r, v := range then.regs[:len(m.regs)] {
		now, saved := frame.Register(amd64.dwarfNumber(r))
		switch {
		case v.base == entrySP && !v.narrow:
			m.regs[r] = exactly(frame.CFA + uint64(v.offset-amd64.pushed))
		case saved && v == c.state.regs[r] && !slices.Contains(scratchRegisters[:], r):
			m.regs[r] = exactly(now)
		}
	}
	return m
}

// writtenBy returns the addresses that some instructions store to, or pass to a call.
func (c *Call) writtenBy(indexes []int) (written []value) {
	for _, index := range indexes {
		in := c.fn.insts[index]
		if operand, ok := in.Args[0].(x86.Mem); ok && in.effect != none && in.control == goesOn {
			at, _ := step{c.fn.before(index), in, c.fn, index}.address(operand)
			written = append(written, at)
		} else if in.control == calls {
			s := c.fn.before(index)
			for i := range maxArguments {
				if v, ok := s.outgoing(i, false); ok {
					written = append(written, v)
				}
			}
		}
	}
	return written
}

// fetch gives the machine the local or global variable that an instruction reads, if that is unchanged.
func (c *Call) fetch(m *machine, index int, written []value) {
	in := c.fn.insts[index]
	for _, arg := range in.Args {
		operand, ok := arg.(x86.Mem)
		if !ok || in.MemBytes == 0 || in.MemBytes > 8 {
			continue
		}
		at, exact := step{c.fn.before(index), in, c.fn, index}.address(operand)
		isWritten := func(w value) bool { return w.base == at.base && uint64(at.offset-w.offset) < 4 }
		if !exact || at.base != entrySP && at.base != loadBias || slices.ContainsFunc(written, isWritten) {
			continue
		}
		addr, _ := query{wide: true}.value(c, at)
		if number, ok := c.stack.word(addr, int64(in.MemBytes)); ok {
			m.store(m.address(in, operand), in.MemBytes, exactly(number), variable)
		}
	}
}
