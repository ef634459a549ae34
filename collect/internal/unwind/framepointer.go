package unwind

import (
	"slices"

	"hangdump/collect/snapshot"
	"hangdump/symbolize"
)

// A layout is what a function's code says of its frame.
type layout struct {
	size  uint64 // from the stack pointer after the prologue up to the frame pointer
	found bool   // there is a prologue that sets the frame pointer
	fixed bool   // nothing after the prologue lowers the stack pointer
}

// maxFunction bounds the code that is decoded of one function.
const maxFunction = 1 << 20

func functionCode(b *symbolize.Binary, fn symbolize.Symbol) (code []byte, whole bool) {
	code = make([]byte, min(fn.End-fn.Start, maxFunction))
	n, _ := b.ReadAt(code, int64(fn.Start))
	return code[:n], uint64(n) == fn.End-fn.Start
}

func (u *Unwinder) layout(b *symbolize.Binary, fn symbolize.Symbol) layout {
	return u.layouts.Get(codeKey{b, fn.Start}, func() layout {
		code, whole := functionCode(b, fn)
		l := u.cpu.layout(code)
		l.fixed = l.fixed && whole
		return l
	})
}

// deriveFramePointer gives f the frame pointer that a thread which was not
// stopped does not tell, and reports whether it could. The prologue says where
// it is, if the frame has not grown since. Where it may have, the return address
// found there must be from a call to this very function.
func (w *walker) deriveFramePointer(rule *row, f *Frame) bool {
	if w.u.cpu.backChain {
		return w.followChain(rule, f)
	} else if w.u.cpu.layout == nil {
		return false
	}
	framed, m := w.u.cpu.framed, f.Module
	fn, ok := m.Binary.Function(f.inside() - m.Bias)
	sp, known := f.Regs.Get(w.u.cpu.SP)
	if !ok || !known {
		return false
	}
	l, trial := w.u.layout(m.Binary, fn), *f
	trial.Regs.Set(int(framed.cfa.Reg), sp+l.size)
	caller, end := w.apply(framed, &trial, nil)
	from := w.ModuleAt(caller.PC - 1)
	if !l.found || end != snapshot.EndUnknown || from == nil {
		return false
	}
	ret := caller.PC - from.Bias
	r := w.u.row(from.Binary, ret-1)
	returnsThere := r != nil && r.signal || w.followsCall(caller.PC)
	if !returnsThere || !l.fixed && !slices.Contains(m.Binary.Names(fn.Start), from.Binary.Callee(ret)) {
		return false
	}
	f.Regs = trial.Regs
	return true
}
