package unwind

import (
	"bytes"
	"encoding/binary"
	"io"

	"github.com/go-delve/delve/pkg/dwarf/frame"
	"github.com/go-delve/delve/pkg/dwarf/regnum"
	"golang.org/x/arch/x86/x86asm"
)

// AMD64 is x86-64 under the System V ABI.
var AMD64 = &CPU{
	SP: regnum.AMD64_Rsp,
	PC: regnum.AMD64_Rip,
	CalleeSaved: []int{
		regnum.AMD64_Rbx, regnum.AMD64_Rbp, regnum.AMD64_R12, regnum.AMD64_R13, regnum.AMD64_R14, regnum.AMD64_R15,
	},
	fp: regnum.AMD64_Rbp,
	// rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, then r8 to r15
	words:  []int{10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0},
	pcWord: 16,
	floats: floatSet{first: regnum.AMD64_XMM0, count: 16, offset: 160, size: 16},
	atEntry: &row{
		cfa: frame.DWRule{Rule: frame.RuleCFA, Reg: regnum.AMD64_Rsp, Offset: 8},
		ret: frame.DWRule{Rule: frame.RuleOffset, Offset: -8},
	},
	framed: &row{
		cfa:   frame.DWRule{Rule: frame.RuleCFA, Reg: regnum.AMD64_Rbp, Offset: 16},
		ret:   frame.DWRule{Rule: frame.RuleOffset, Offset: -8},
		saved: []savedReg{{regnum.AMD64_Rbp, frame.DWRule{Rule: frame.RuleOffset, Offset: -16}}},
	},
	endsInCall: amd64EndsInCall,
	layout:     amd64Layout,
	callTarget: amd64CallTarget,
	exits:      amd64Exits,
}

func amd64EndsInCall(code [8]byte) bool {
	if code[len(code)-5] == 0xe8 { // call rel32
		return true
	}
	for _, size := range []int{2, 3, 4, 6, 7} { // call r/m64
		if at := len(code) - size; code[at] == 0xff && code[at+1]&0x38 == 0x10 {
			if in, err := x86asm.Decode(append(code[at:], make([]byte, 8)...), 64); err == nil && in.Len == size {
				return true
			}
		}
	}
	return false
}

func amd64CallTarget(code io.ReaderAt, ret uint64) uint64 {
	var call [5]byte
	if n, _ := code.ReadAt(call[:], int64(ret)-int64(len(call))); n < len(call) || call[0] != 0xe8 {
		return 0
	}
	return ret + uint64(int32(binary.LittleEndian.Uint32(call[1:])))
}

const endbr64 = "\xf3\x0f\x1e\xfa"

func amd64Exits(code []byte, start uint64) (e exits) {
	defer func() { e.unknown = recover() != nil || e.unknown }() // x86asm panics on some instructions that are cut short
	end := start + uint64(len(code))
	for code = bytes.TrimPrefix(code, []byte(endbr64)); len(code) > 0; {
		in, err := x86asm.Decode(code, 64)
		if err != nil {
			e.unknown = true
			return e
		}
		code = code[in.Len:]
		offset, relative := in.Args[0].(x86asm.Rel)
		target := end - uint64(len(code)) + uint64(offset)
		switch {
		case in.Op == x86asm.JMP && !relative:
			e.unknown = true
		case in.Op != x86asm.CALL && relative && (target < start || target >= end):
			e.targets = append(e.targets, target)
		}
	}
	return e
}

// amd64Layout takes the prologue to run from "mov %rsp,%rbp" to the next branch.
func amd64Layout(code []byte) (l layout) {
	defer func() { _ = recover() }() // x86asm panics on some instructions that are cut short
	inPrologue := false
	for code = bytes.TrimPrefix(code, []byte(endbr64)); len(code) > 0; {
		in, err := x86asm.Decode(code, 64)
		if err != nil {
			return l
		}
		code = code[in.Len:]
		growth, known := amd64StackGrowth(in)
		_, jumps := in.Args[0].(x86asm.Rel)
		switch {
		case !l.found:
			l.found = in.Op == x86asm.MOV && in.Args[0] == x86asm.RBP && in.Args[1] == x86asm.RSP
			inPrologue = l.found
		case jumps || in.Op == x86asm.CALL || in.Op == x86asm.JMP:
			inPrologue = false
		case !known || growth > 0 && !inPrologue:
			return l
		default:
			l.size += growth
		}
	}
	l.fixed = true
	return l
}

// amd64StackGrowth returns by how much an instruction lowers the stack pointer.
func amd64StackGrowth(in x86asm.Inst) (growth uint64, known bool) {
	n, constant := in.Args[1].(x86asm.Imm)
	from, _ := in.Args[1].(x86asm.Mem)
	switch {
	case in.Op == x86asm.PUSH:
		return wordSize, true
	case in.Args[0] != x86asm.RSP || in.Op == x86asm.CMP:
		return 0, true
	case in.Op == x86asm.SUB && constant:
		return uint64(max(n, 0)), true
	case in.Op == x86asm.ADD && constant:
		return uint64(max(-n, 0)), true
	}
	return 0, in.Args[1] == x86asm.RBP || from.Base == x86asm.RBP && in.Op == x86asm.LEA // an epilogue
}
