package unwind

import (
	"encoding/binary"

	"github.com/go-delve/delve/pkg/dwarf/frame"
	"github.com/go-delve/delve/pkg/dwarf/op"
)

const (
	ppc64SP   = 1
	ppc64FP   = 31
	ppc64Link = NumRegs - 1
)

// PPC64LE is little-endian POWER under the ELFv2 ABI.
var PPC64LE = &CPU{
	SP:          ppc64SP,
	PC:          67, // as the vDSO has it; delve's number is that of r12
	CalleeSaved: numbers(14, ppc64FP),
	fp:          ppc64FP,
	link:        &linkRegister{ppc64Link, 65},
	words:       append(numbers(0, 31), 36),
	pcWord:      32,
	floats:      floatSet{first: 32, count: 32, size: 8, widened: true}, // f0 to f31
	atEntry: &row{
		cfa: frame.DWRule{Rule: frame.RuleCFA, Reg: ppc64SP},
		ret: frame.DWRule{Rule: frame.RuleRegister, Reg: ppc64Link},
	},
	// A function saves its return address in its caller's frame.
	framed: &row{
		cfa: frame.DWRule{Rule: frame.RuleExpression, Expression: []byte{byte(op.DW_OP_breg1), 0, byte(op.DW_OP_deref)}},
		ret: frame.DWRule{Rule: frame.RuleOffset, Offset: 16},
	},
	endsInCall: ppc64EndsInCall,
	backChain:  true,
	align:      (*walker).alignWithChain,
}

func ppc64EndsInCall(code [8]byte) bool {
	in := binary.LittleEndian.Uint32(code[4:])
	return in&0xfc000001 == 0x48000001 || in == 0x4e800421 || in == 0x4e800021 // bl, bctrl, blrl
}
