package mpi

import (
	"bytes"
	"encoding/binary"

	"github.com/go-delve/delve/pkg/dwarf/op"

	"hangdump/collect/internal/unwind"
	"hangdump/symbolize/known"
)

// recorded returns an argument by the word of the caller's debug information.
// Expressions that read memory are refused, since the call may have changed it.
func (c *call) recorded(e *entry, index int) (uint64, bool) {
	register, inRegister := e.Entry.File.ArgumentRegister(index)
	if !e.Direct() || !inRegister {
		return 0, false
	}
	caller := &c.Trace.Frames[e.frame+1]
	if known.IsMPILibrary(caller.Module.Path) {
		return 0, false // its debug information is large, and has not been read for the stack alone
	}
	site := c.reader.fileOf(caller.Module.Binary).callSite(caller.PC - caller.Module.Bias)
	return evaluate(site.Values[register], site.FrameBase, caller)
}

func evaluate(expression, frameBase []byte, f *unwind.Frame) (uint64, bool) {
	baseIsCFA := bytes.Equal(frameBase, []byte{byte(op.DW_OP_call_frame_cfa)})
	if len(expression) == 0 || bytes.IndexByte(expression, byte(op.DW_OP_implicit_value)) >= 0 ||
		!baseIsCFA && bytes.IndexByte(expression, byte(op.DW_OP_fbreg)) >= 0 {
		return 0, false
	}
	registers := make([]*op.DwarfRegister, unwind.NumRegs)
	for number := range registers {
		if value, ok := f.Regs.Get(number); ok {
			registers[number] = op.DwarfRegisterFromUint64(value)
		}
	}
	state := op.NewDwarfRegisters(f.Module.Bias, registers, binary.LittleEndian, 0, 0, 0, 0) // expressions go by numbers
	state.CFA, state.FrameBase = int64(f.CFA), int64(f.CFA)
	value, pieces, err := op.ExecuteStackProgram(*state, expression, 8, nil)
	return uint64(value), err == nil && pieces == nil
}
