package flow

import (
	"math"
	"slices"
)

// A function is the result of the analysis from one entry. It does not change afterwards.
type function struct {
	graph
	states []*state // at the head of each block, by instruction
	exits  []int    // the tail calls
	calls  map[uint64]int

	loads  map[name]load // by the value that was read
	tables map[int]table // by the instruction that makes a jump's target
	// reread holds the slots that the function itself reads. Only those are its
	// own: the others are arguments, which the callee is free to overwrite.
	reread map[value]bool
	// taken holds the stack addresses that it takes, if it keeps its arguments.
	taken  map[value]bool
	sealed bool
}

type load struct {
	at    value
	exact bool
	size  int64
}

func (f *function) noteLoad(n name, from load) {
	if !f.sealed {
		f.loads[n] = from
	}
}

func analyze(code Code, entry uint64) (*function, error) {
	f := &function{graph: graph{code: code, cpu: cpus[code.Machine()], byAddr: map[uint64]int{}}}
	if code.KeepsArguments(entry) {
		f.taken = map[value]bool{}
	}
	if err := f.grow(-1, entry); err != nil {
		return nil, err
	}
	// A jump table's address comes from the dataflow, and its cases change the dataflow.
	const maxRounds = 24
	for round, complete := 0, !slices.ContainsFunc(f.insts, isIndirectJump); round < maxRounds; round++ {
		if complete {
			if err := f.markStrays(); err != nil {
				return nil, err
			}
		}
		taken := len(f.taken)
		if err := f.solve(); err != nil {
			return nil, err
		}
		grew, err := f.followJumps()
		if err != nil || complete && grew {
			return nil, errJump
		}
		if complete && len(f.taken) == taken {
			f.seal()
			return f, nil
		}
		complete = !grew
	}
	return nil, errTooLarge
}

func isIndirectJump(in *instruction) bool {
	return in.control == jumps && !in.direct
}

func (f *function) seal() {
	f.calls, f.reread, f.sealed = map[uint64]int{}, map[value]bool{}, true
	for index, in := range f.insts {
		if in.control == calls {
			f.calls[in.next()] = index
		} else if in.exit {
			f.exits = append(f.exits, index)
		}
	}
	for _, l := range f.loads {
		if l.exact && l.at.onStack() {
			f.reread[l.at] = true
		}
	}
}

// isHead reports whether an instruction starts a block.
func (f *function) isHead(index int) bool {
	in := f.insts[index]
	return index == 0 || in.stray || len(in.preds) != 1 || len(f.insts[in.preds[0]].succs) != 1
}

// solve runs the blocks until no state changes.
func (f *function) solve() error {
	f.states, f.loads, f.tables = make([]*state, len(f.insts)), map[name]load{}, map[int]table{}
	heads := slices.DeleteFunc(f.order(), func(index int) bool { return !f.isHead(index) })
	dirty := make([]bool, len(f.insts))
	dirty[0] = f.reach(0, entryState(f.cpu, f.insts[0].addr))
	s := &state{}
	for steps, again := 0, true; again; {
		again = false
		for _, index := range heads {
			if !dirty[index] {
				continue
			}
			again, dirty[index] = true, false
			head := f.states[index]
			regs, slots := append(s.regs[:0], head.regs...), append(s.slots[:0], head.slots...)
			*s = *head
			s.regs, s.slots = regs, slots
			for {
				in := f.insts[index]
				step{s, in, f, index}.run()
				if steps++; len(in.succs) != 1 || f.isHead(in.succs[0]) {
					break
				}
				index = in.succs[0]
			}
			if steps > maxSteps {
				return errTooLarge
			}
			for _, next := range f.insts[index].succs {
				dirty[next] = f.reach(next, s) || dirty[next]
			}
		}
	}
	return nil
}

// reach takes a state to the head of a block, and reports whether that changed anything.
func (f *function) reach(index int, s *state) bool {
	in := f.insts[index]
	if f.states[index] != nil && (len(in.preds) > 1 || index == 0 || in.stray) {
		return f.states[index].join(s, index)
	}
	s = s.clone()
	if in.stray {
		// A handler runs on the same frame, and may have changed all else.
		for r, v := range s.regs {
			if r != f.cpu.sp && (r != f.cpu.fp || !s.isFramePointer(v)) {
				s.regs[r] = value{base: f.cpu.nameIn(r, index, joined)}
			}
		}
		s.slots, s.exposed = nil, [areas]int64{math.MinInt64, math.MinInt64, math.MinInt64}
	}
	f.states[index] = s
	return true
}

// before returns the state before an instruction.
func (f *function) before(index int) *state {
	var path []int
	for !f.isHead(index) {
		index = f.insts[index].preds[0]
		path = append(path, index)
	}
	s := f.states[index].clone()
	for _, i := range slices.Backward(path) {
		step{s, f.insts[i], f, i}.run()
	}
	return s
}

// destination returns where a call or jump leads, given the state before it.
func (f *function) destination(index int, s *state) value {
	in := f.insts[index]
	if addr, ok := in.target(); ok {
		return value{base: loadBias, offset: int64(addr)}
	}
	if f.cpu != amd64 {
		return s.regs[in.through]
	}
	return step{s.clone(), in, f, index}.read(in.Args[0])
}
