package flow

import (
	"slices"

	x86 "golang.org/x/arch/x86/x86asm"
)

// A guard is a branch on the way to a call, with all that is needed to run its condition again.
type guard struct {
	branch int
	block  []int  // the instructions that compute the condition
	start  *state // before those
	// steady marks the registers, and reads the variables, that nothing changes between the condition and the call.
	steady [registers]bool
	reads  []variableRead
}

type variableRead struct {
	index   int
	operand x86.Mem
	at      value
}

// guardAt returns nil if the branch's condition is not computed just before it.
func (a *approach) guardAt(branch int) *guard {
	f, g := a.fn, &guard{branch: branch}
	for index := branch; !f.isHead(index) && f.insts[f.insts[index].preds[0]].control != calls; {
		index = f.insts[index].preds[0]
		g.block = append(g.block, index)
	}
	if len(g.block) == 0 {
		return nil
	}
	slices.Reverse(g.block)
	g.start = f.before(g.block[0])

	// A branch in a loop that the call is not in tells something only if it goes one way in every round.
	onward := f.insts[branch].succs
	barrier, repeats := branch, f.flood(onward, a.index, successors)[branch]
	if repeats {
		barrier = -1
	}
	since, before := f.flood(onward, barrier, successors), f.flood([]int{a.index}, barrier, predecessors)
	between := slices.Clone(g.block)
	for index := range f.insts {
		if since[index] && before[index] {
			between = append(between, index)
		}
	}
	for r, v := range g.start.regs[:registers] {
		made, _ := v.base.site()
		remade := made >= 0 && made < len(since) && since[made] && before[made]
		g.steady[r] = v == a.state.regs[r] && !remade && !slices.Contains(scratchRegisters[:], r)
	}
	for _, index := range g.block {
		read, ok := a.accesses.reads[index]
		changes := func(other int) bool { return a.accesses.mayWrite(other, read.at, int64(f.insts[index].MemBytes)) }
		if ok && !slices.ContainsFunc(between, changes) {
			g.reads = append(g.reads, read)
		}
	}
	return g
}

// taken says whether the branch jumps, by what the thread's variables hold now.
func (g *guard) taken(c *Call) (taken, decided bool) {
	var m machine
	frame := c.stack.frames[c.frame]
	for r, v := range g.start.regs[:registers] {
		if v.base == entrySP && !v.narrow {
			m.regs[r] = exactly(frame.CFA + uint64(v.offset-amd64.pushed))
		} else if now, saved := frame.Register(amd64.dwarfNumber(r)); saved && g.steady[r] {
			m.regs[r] = exactly(now)
		}
	}
	reads := g.reads
	for _, index := range g.block {
		in := c.fn.insts[index]
		if len(reads) > 0 && reads[0].index == index {
			addr, _ := query{wide: true}.value(c, reads[0].at)
			if number, ok := c.stack.word(addr, int64(in.MemBytes)); ok {
				m.store(m.address(in, reads[0].operand), in.MemBytes, exactly(number), variable)
			}
			reads = reads[1:]
		}
		m.execute(in)
	}
	return m.flags.holds(c.fn.insts[g.branch].Op)
}

// flood marks some instructions and all that they lead to, without passing a barrier.
func (g *graph) flood(from []int, barrier int, next func(*instruction) []int) []bool {
	seen := make([]bool, len(g.insts))
	for work := slices.Clone(from); len(work) > 0; {
		index := work[len(work)-1]
		if work = work[:len(work)-1]; index != barrier && !seen[index] {
			seen[index], work = true, append(work, next(g.insts[index])...)
		}
	}
	return seen
}
