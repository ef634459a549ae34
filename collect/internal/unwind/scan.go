package unwind

import (
	"slices"

	"github.com/go-delve/delve/pkg/dwarf/frame"

	"hangdump/collect/snapshot"
)

// This file finds the caller of a frame that has no usable unwind rule, by
// scanning the stack for a return address.
//
// A stack is full of stale return addresses, left by calls that have returned.
// So each one that is found is only a candidate: the stack is unwound from there,
// and the result is judged by whether each call can have led to the frame inside it.

const (
	// maxScan is how far above a frame's stack pointer its return address is looked for.
	// OpenBLAS's kernels keep buffers of 32 KiB there.
	maxScan = 128 << 10
	// scanBudget bounds the work on one stack. A word that is looked at costs 1.
	scanBudget = 1 << 18
	frameCost  = 32
)

// A candidate is one way to continue a stack.
type candidate struct {
	Trace
	first evidence // that its first call led to the frame which it continues
	doubt int      // the sum over all its calls
}

// isLost reports whether a step out of f ended for a reason that a scan may get past.
func (w *walker) isLost(f *Frame, end snapshot.End) bool {
	switch end {
	case snapshot.EndNoRule, NeedsRegister:
		return true
	case Corrupt, snapshot.EndOutermost:
		// Assembly often has a rule that ignores what it pushes. Further out, the stack is really damaged.
		return f.Exact && !f.Signal && !w.isOutermost(f)
	default:
		return false
	}
}

// isOutermost reports whether f's unwind rule says that it has no caller.
func (w *walker) isOutermost(f *Frame) bool {
	r := w.rowOf(f)
	return r != nil && r.ret.Rule == frame.RuleUndefined
}

// scan returns the likeliest frames outside f, or nil. The step out of f ended
// with end; if that is EndUnknown, it has guessed the caller, which is tried first.
func (w *walker) scan(f *Frame, guess Regs, end snapshot.End) *candidate {
	var best *candidate
	if end == snapshot.EndUnknown {
		best = w.try(f, guess)
	}
	// A rule that exists is overruled only by a call that names f, or lies in f's own binary.
	hasRule := end == Corrupt || end == snapshot.EndOutermost
	sp, _ := f.Regs.Get(w.u.cpu.SP)
	for slot := sp; slot < sp+maxScan && *w.budget > 0; slot += wordSize {
		if best != nil && (best.first == proven || slot >= best.Frames[len(best.Frames)-1].sp(w.u.cpu)) {
			break
		}
		*w.budget--
		ret, end := w.stack.word(slot)
		if end != snapshot.EndUnknown {
			break
		}
		if !w.isCode(ret-1) || !w.followsCall(ret) {
			continue
		}
		first := w.evidence(ret, f)
		if hasRule && first > plausible {
			continue
		}
		if best != nil && first != proven && w.needsFramesBelow(best, slot) {
			continue
		}
		caller := Regs{PC: ret}
		caller.Set(w.u.cpu.SP, slot+wordSize)
		if c := w.try(f, caller); c != nil && (best == nil || c.first == proven || c.doubt < best.doubt) {
			best = c
		}
	}
	return best
}

// needsFramesBelow reports whether c passes through the return address in slot,
// and nothing speaks against its frames below that. To start at slot would then
// only drop frames, and their doubts with them.
func (w *walker) needsFramesBelow(c *candidate, slot uint64) bool {
	i := slices.IndexFunc(c.Frames, func(f Frame) bool { return f.sp(w.u.cpu) == slot+wordSize })
	if i <= 0 {
		return i == 0
	}
	if c.Frames[i].Guessed {
		return false // they were joined to it by another scan
	}
	// Code calls a library that it is linked with by name. If this call goes through a
	// pointer, then the library's frames are left from an earlier call of the same function.
	inner, outer := &c.Frames[i-1], &c.Frames[i]
	return w.evidence(outer.PC, inner) != foreign || !importsFrom(outer.Module, inner.Module)
}

func importsFrom(m, library *Module) bool {
	if m == nil || library == nil {
		return false
	}
	return slices.ContainsFunc(m.Binary.Imports(), func(name string) bool {
		symbol, defined := library.Binary.Lookup(name)
		return defined && len(library.Binary.Names(symbol.Start)) > 0 // a function, not the copy of a variable
	})
}

// try unwinds from a supposed caller of f. It returns nil if the result is not credible.
func (w *walker) try(f *Frame, caller Regs) *candidate {
	c := &candidate{first: w.evidence(caller.PC, f)}
	if c.first == impossible {
		return nil
	}
	trial := walker{Process: w.Process, stack: w.stack, budget: w.budget}
	c.Trace = trial.walk(Frame{PC: caller.PC, Regs: caller, Guessed: true})
	*w.budget -= frameCost * len(c.Frames)

	inner := f
	for i := range c.Frames {
		outer := &c.Frames[i]
		if !outer.Signal && !inner.Signal {
			e := w.evidence(outer.PC, inner)
			if e == impossible {
				return nil
			}
			c.doubt += e.doubt()
		}
		inner = outer
	}
	if whole := w.isOutermost(inner) || c.End == snapshot.EndTooDeep; !whole && c.first != proven {
		return nil
	}
	return c
}
