package unwind

import (
	"bytes"
	"encoding/binary"
	"io"
	"strings"

	"github.com/go-delve/delve/pkg/dwarf/frame"
	"github.com/go-delve/delve/pkg/dwarf/op"

	"hangdump/collect/snapshot"
	"hangdump/symbolize"
)

const wordSize = 8

// A row says how to find the caller's registers at one address.
type row struct {
	cfa, ret frame.DWRule
	saved    []savedReg
	signal   bool
}

type savedReg struct {
	n    int
	rule frame.DWRule
}

// row returns the rule at an address of a binary, or nil if it has none that can be read.
func (u *Unwinder) row(b *symbolize.Binary, addr uint64) *row {
	return u.rows.Get(codeKey{b, addr}, func() *row {
		defer func() { _ = recover() }() // delve panics on some damaged tables
		fde := b.UnwindEntry(addr)
		if fde == nil {
			return nil
		}
		if u.cpu.link != nil {
			fde = forLinkRegister(fde)
		}
		table, err := fde.EstablishFrame(addr)
		if err != nil {
			return nil
		}
		r := &row{cfa: table.CFA, ret: table.Regs[table.RetAddrReg], signal: strings.Contains(fde.CIE.Augmentation, "S")}
		if link := u.cpu.link; link != nil && table.RetAddrReg == link.column {
			if _, told := table.Regs[link.column]; !told || r.ret.Rule == frame.RuleSameVal {
				r.ret = u.cpu.atEntry.ret
			}
		}
		for n := range NumRegs {
			// delve reports a register that has been restored as undefined.
			if rule := table.Regs[u.cpu.column(n)]; n != u.cpu.PC && rule.Rule != frame.RuleUndefined {
				r.saved = append(r.saved, savedReg{n, rule})
			}
		}
		return r
	})
}

// apply sets f's CFA and returns its caller's registers, of which those in kept
// are unchanged unless the row says otherwise.
func (w *walker) apply(r *row, f *Frame, kept []int) (caller Regs, end snapshot.End) {
	f.CFA, end = w.cfa(r.cfa, f)
	if r.ret.Rule == frame.RuleUndefined {
		return caller, snapshot.EndOutermost
	} else if end != snapshot.EndUnknown {
		return caller, end
	}
	for _, n := range kept {
		if value, ok := f.Regs.Get(n); ok {
			caller.Set(n, value)
		}
	}
	caller.Set(w.u.cpu.SP, f.CFA)
	sp, _ := f.Regs.Get(w.u.cpu.SP)
	for _, s := range r.saved {
		if s.rule.Rule == frame.RuleSameVal {
			continue
		}
		if value, end := w.value(s.rule, f); end == snapshot.EndUnknown {
			caller.Set(s.n, value)
		} else if s.rule.Rule != frame.RuleOffset || f.CFA+uint64(s.rule.Offset) >= sp || w.u.cpu.backChain {
			// A slot below the stack pointer has been popped into its register already,
			// except on POWER, whose leaf functions save registers there.
			caller.known &^= 1 << s.n
		}
	}
	if link := w.u.cpu.link; link != nil && !r.signal {
		caller.known &^= 1 << link.n // the call has overwritten it
	}
	caller.PC, end = w.value(r.ret, f)
	if !r.signal {
		caller.PC = w.unsigned(caller.PC)
	}
	return caller, end
}

func (w *walker) cfa(rule frame.DWRule, f *Frame) (uint64, snapshot.End) {
	switch rule.Rule {
	case frame.RuleCFA:
		return register(f, rule.Reg, rule.Offset)
	case frame.RuleExpression:
		return w.evaluate(rule.Expression, f)
	default:
		return 0, snapshot.EndNoRule
	}
}

func (w *walker) value(rule frame.DWRule, f *Frame) (uint64, snapshot.End) {
	switch rule.Rule {
	case frame.RuleOffset:
		return w.stack.word(f.CFA + uint64(rule.Offset))
	case frame.RuleValOffset:
		return f.CFA + uint64(rule.Offset), snapshot.EndUnknown
	case frame.RuleRegister:
		return register(f, rule.Reg, 0)
	case frame.RuleExpression, frame.RuleValExpression:
		// These start with the CFA on their stack.
		value, end := w.evaluate(append([]byte{byte(op.DW_OP_call_frame_cfa)}, rule.Expression...), f)
		if end == snapshot.EndUnknown && rule.Rule == frame.RuleExpression {
			return w.stack.word(value)
		}
		return value, end
	default:
		return 0, snapshot.EndNoRule
	}
}

func register(f *Frame, n uint64, offset int64) (uint64, snapshot.End) {
	value, ok := f.Regs.Get(int(n))
	if !ok {
		return 0, NeedsRegister
	}
	return value + uint64(offset), snapshot.EndUnknown
}

func (w *walker) evaluate(expr []byte, f *Frame) (value uint64, end snapshot.End) {
	end = snapshot.EndNoRule
	// No unwind rule needs this operator, for which delve allocates any size that it is told.
	if bytes.IndexByte(expr, byte(op.DW_OP_implicit_value)) >= 0 {
		return 0, end
	}
	defer func() { _ = recover() }() // delve panics on a division by zero

	regs := op.DwarfRegisters{CFA: int64(f.CFA), ByteOrder: binary.LittleEndian}
	regs.AddReg(uint64(w.u.cpu.PC), &op.DwarfRegister{Uint64Val: f.PC})
	for n := range NumRegs {
		if v, ok := f.Regs.Get(n); ok {
			regs.AddReg(uint64(n), &op.DwarfRegister{Uint64Val: v})
		}
	}
	regs.SetLoadMoreCallback(func() { end = NeedsRegister })
	result, _, err := op.ExecuteStackProgram(regs, expr, wordSize, func(p []byte, addr uint64) (int, error) {
		if !w.stack.read(p, addr) {
			end = snapshot.EndMemory
			return 0, io.ErrUnexpectedEOF
		}
		return len(p), nil
	})
	if err != nil {
		return 0, end
	}
	return uint64(result), snapshot.EndUnknown
}

// pagedMemory reads ahead to the end of a page, since a walk moves up the stack
// and each read of a live process is a system call.
type pagedMemory struct {
	mem   io.ReaderAt
	start uint64
	held  []byte
	page  [4096]byte

	scratch [wordSize]byte
}

func (m *pagedMemory) read(p []byte, addr uint64) bool {
	if int64(addr) < 0 {
		return false
	}
	if !m.holds(addr, len(p)) {
		n, _ := m.mem.ReadAt(m.page[:uint64(len(m.page))-addr%uint64(len(m.page))], int64(addr)) // a part will do
		m.start, m.held = addr, m.page[:max(n, 0)]
	}
	if !m.holds(addr, len(p)) {
		n, _ := m.mem.ReadAt(p, int64(addr))
		return n == len(p)
	}
	copy(p, m.held[addr-m.start:])
	return true
}

func (m *pagedMemory) holds(addr uint64, n int) bool {
	return addr >= m.start && addr-m.start+uint64(n) <= uint64(len(m.held))
}

func (m *pagedMemory) word(addr uint64) (uint64, snapshot.End) {
	if !m.read(m.scratch[:], addr) {
		return 0, snapshot.EndMemory
	}
	return binary.LittleEndian.Uint64(m.scratch[:]), snapshot.EndUnknown
}
