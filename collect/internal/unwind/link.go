package unwind

import (
	"bytes"
	"slices"

	"github.com/go-delve/delve/pkg/dwarf/frame"
	"github.com/go-delve/delve/pkg/dwarf/leb128"

	"hangdump/collect/snapshot"
)

// This file holds what only CPUs with a link register need.

// negateRAState marks where arm64 code signs its return address, or checks it.
const negateRAState = 0x2d

// operands gives the operands of each call frame instruction that has any: a
// LEB128 number (n), a block with its length (b), or a count of bytes.
var operands = [...]string{
	frame.DW_CFA_set_loc: "8", frame.DW_CFA_advance_loc1: "1", frame.DW_CFA_advance_loc2: "2", frame.DW_CFA_advance_loc4: "4",
	frame.DW_CFA_offset_extended: "nn", frame.DW_CFA_offset_extended_sf: "nn", frame.DW_CFA_restore_extended: "n",
	frame.DW_CFA_undefined: "n", frame.DW_CFA_same_value: "n", frame.DW_CFA_register: "nn",
	frame.DW_CFA_def_cfa: "nn", frame.DW_CFA_def_cfa_sf: "nn", frame.DW_CFA_def_cfa_register: "n",
	frame.DW_CFA_def_cfa_offset: "n", frame.DW_CFA_def_cfa_offset_sf: "n", frame.DW_CFA_def_cfa_expression: "b",
	frame.DW_CFA_expression: "nb", frame.DW_CFA_val_expression: "nb", frame.DW_CFA_val_offset: "nn", frame.DW_CFA_val_offset_sf: "nn",
	0x2e: "n", 0x2f: "nn", // GNU's args_size and negative_offset_extended
	frame.DW_CFA_offset: "n",
}

// forLinkRegister rewrites what delve would misread. It rejects negateRAState,
// and it takes a restored register for an undefined one, which for the link
// register would mark the outermost frame.
func forLinkRegister(fde *frame.FrameDescriptionEntry) *frame.FrameDescriptionEntry {
	const primary = 0xc0 // these bits hold some opcodes, and the rest their first operand
	rewritten := *fde
	rewritten.Instructions = nil
	for in := bytes.NewBuffer(fde.Instructions); in.Len() > 0; {
		whole := in.Bytes()
		code := in.Next(1)[0]
		if code&primary != 0 {
			code &= primary
		}
		if int(code) < len(operands) {
			skipOperands(in, operands[code])
		}
		whole = whole[:len(whole)-in.Len()]
		switch code {
		case negateRAState:
			continue
		case frame.DW_CFA_restore:
			whole = []byte{frame.DW_CFA_same_value, whole[0] &^ primary}
		case frame.DW_CFA_restore_extended:
			whole = slices.Concat([]byte{frame.DW_CFA_same_value}, whole[1:])
		}
		rewritten.Instructions = append(rewritten.Instructions, whole...)
	}
	return &rewritten
}

func skipOperands(in *bytes.Buffer, kinds string) {
	for _, kind := range kinds {
		if kind != 'n' && kind != 'b' {
			in.Next(int(kind - '0'))
		} else if n, _ := leb128.DecodeUnsigned(in); kind == 'b' {
			in.Next(int(min(n, uint64(in.Len()))))
		}
	}
}

// unsigned takes the signature off a return address.
func (w *walker) unsigned(ret uint64) uint64 {
	for _, bits := range w.u.cpu.addressBits {
		if bare := ret & (1<<bits - 1); bare == 0 || w.isCode(bare-1) {
			return bare
		}
	}
	return ret
}

func (w *walker) atSigreturn(f *Frame) bool {
	want := w.u.cpu.sigreturn
	if want == "" {
		return false
	}
	code, bias := w.codeOf(f.Module)
	got := make([]byte, len(want))
	n, _ := code.ReadAt(got, int64(f.PC-bias))
	return string(got[:max(n, 0)]) == want
}

// hasCalled reports whether ret, found in the link register, is left over from a
// call that f's own function made.
func (w *walker) hasCalled(f *Frame, ret uint64) bool {
	if w.u.cpu.link == nil || f.Module == nil {
		return false
	}
	fn, ok := f.Module.Binary.Function(f.inside() - f.Module.Bias)
	return ok && ret-1-f.Module.Bias-fn.Start < fn.End-fn.Start
}

// alignWithRecord finds the stack pointer by the frame pointer, which is the
// address at which the rule has the caller's saved.
func (w *walker) alignWithRecord(r *row, f *Frame) {
	cpu := w.u.cpu
	fp, known := f.Regs.Get(cpu.fp)
	if !known || int(r.cfa.Reg) != cpu.SP {
		return
	}
	for _, s := range r.saved {
		if s.n == cpu.fp && s.rule.Rule == frame.RuleOffset {
			guessed, _ := f.Regs.Get(cpu.SP)
			if sp := fp - uint64(s.rule.Offset+r.cfa.Offset); sp > guessed {
				f.Regs.Set(cpu.SP, sp)
			}
		}
	}
}

// alignWithChain skips a frame of the back chain if only the next has the size
// that the rule gives. The callee may also have changed the frame pointer.
func (w *walker) alignWithChain(r *row, f *Frame) {
	sp, _ := f.Regs.Get(w.u.cpu.SP)
	next, _ := w.stack.word(sp)
	if after, _ := w.stack.word(next); next-sp != uint64(r.cfa.Offset) && after-next == uint64(r.cfa.Offset) && w.guessed == w.u.cpu.atEntry {
		f.Regs.Set(w.u.cpu.SP, next)
	}
	f.Regs.known &^= 1 << w.u.cpu.fp
}

// followChain gives f the frame pointer that its rule needs, from the back chain.
func (w *walker) followChain(r *row, f *Frame) bool {
	cpu := w.u.cpu
	if _, known := f.Regs.Get(cpu.fp); known || r.cfa.Rule != frame.RuleCFA || int(r.cfa.Reg) != cpu.fp {
		return false
	}
	cfa, end := w.cfa(cpu.framed.cfa, f)
	if end == snapshot.EndUnknown {
		f.Regs.Set(cpu.fp, cfa-uint64(r.cfa.Offset))
	}
	return end == snapshot.EndUnknown
}

// endsChain reports whether the back chain ends with f, or with the empty frame
// that a thread starts on.
func (w *walker) endsChain(f *Frame) bool {
	next, end := w.cfa(w.u.cpu.framed.cfa, f)
	if end == snapshot.EndUnknown && next != 0 {
		next, end = w.stack.word(next)
	}
	return !f.Exact && end == snapshot.EndUnknown && next == 0
}
