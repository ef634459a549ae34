package unwind

import (
	"slices"

	"hangdump/symbolize"
)

// evidence says whether the call before a return address can have led to a frame. Less is better.
type evidence uint8

const (
	proven     evidence = iota // it names the frame's function, or one that jumps there
	plausible                  // it goes through a pointer, within one binary
	foreign                    // it goes through a pointer, to another binary
	unlikely                   // it names another function, which may have left by a jump
	impossible                 // it names another function, which leaves only by returning
)

func (e evidence) doubt() int { return max(0, int(e)-int(plausible)) }

// exits are the jumps by which a function can leave, as in a tail call.
type exits struct {
	targets []uint64
	unknown bool // one goes through a pointer, or the code cannot be read
}

func (p *Process) evidence(ret uint64, f *Frame) evidence {
	from, to := p.ModuleAt(ret-1), f.Module
	throughPointer := foreign
	if from == nil && to == nil || from != nil && to != nil && from.Binary == to.Binary {
		throughPointer = plausible
	}
	if from == nil {
		return throughPointer
	}
	name := from.Binary.Callee(ret - from.Bias)
	var own symbolize.Symbol // zero if f's function is not known
	if to != nil {
		own, _ = to.Binary.Function(f.inside() - to.Bias)
		if own.End != 0 && slices.Contains(to.Binary.Names(own.Start), name) {
			return proven
		}
	}

	b, callee, found := p.callee(from, ret-from.Bias, name, to)
	switch {
	case !found && name == "":
		return throughPointer
	case !found:
		return unlikely
	}
	inOwnBinary := own.End != 0 && b == to.Binary
	switch out := p.u.exitsOf(b, callee); {
	case inOwnBinary && (callee.Start == own.Start || slices.Contains(out.targets, own.Start)):
		return proven
	case out.unknown || len(out.targets) > 0:
		return unlikely
	default:
		return impossible
	}
}

// callee finds the function that a call names: in the caller's own binary, or else in another.
func (p *Process) callee(from *Module, ret uint64, name string, other *Module) (*symbolize.Binary, symbolize.Symbol, bool) {
	if target := p.u.cpu.callTarget; target != nil {
		start := target(from.Binary, ret)
		if fn, ok := from.Binary.Function(start); ok && fn.Start == start && fn.Name == name {
			return from.Binary, fn, true
		}
	}
	if other == nil || name == "" {
		return nil, symbolize.Symbol{}, false
	}
	fn, ok := other.Binary.Lookup(name)
	return other.Binary, fn, ok
}

func (u *Unwinder) exitsOf(b *symbolize.Binary, fn symbolize.Symbol) exits {
	return u.exits.Get(codeKey{b, fn.Start}, func() exits {
		code, whole := functionCode(b, fn)
		if !whole || len(code) == 0 || u.cpu.exits == nil {
			return exits{unknown: true}
		}
		return u.cpu.exits(code, fn.Start)
	})
}

// Doubt marks as guessed the frames whose return addresses lie at or above an
// address, where the stack was read later than the registers and may have changed.
// It spares those whose call names the frame inside, and those that go through a
// pointer and that an earlier trace of the thread has too.
func (p *Process) Doubt(t Trace, above uint64, earlier Trace) {
	for i := 1; i < len(t.Frames); i++ {
		inner, f := &t.Frames[i-1], &t.Frames[i]
		if inner.CFA <= above || f.Signal || inner.Signal {
			continue
		}
		e := p.evidence(f.PC, inner)
		lasting := slices.ContainsFunc(earlier.Frames, func(old Frame) bool { return old.PC == f.PC && old.CFA == f.CFA })
		if e != proven && (e >= unlikely || !lasting) {
			f.Guessed = true
		}
	}
}
