package unwind

import (
	"encoding/binary"

	"github.com/go-delve/delve/pkg/dwarf/frame"
	"github.com/go-delve/delve/pkg/dwarf/regnum"
)

// ARM64 is AArch64 under its standard procedure call convention.
var ARM64 = &CPU{
	SP:          regnum.ARM64_SP,
	PC:          regnum.ARM64_PC,
	CalleeSaved: numbers(19, regnum.ARM64_BP),
	fp:          regnum.ARM64_BP,
	link:        &linkRegister{regnum.ARM64_LR, regnum.ARM64_LR},
	words:       numbers(0, regnum.ARM64_SP),
	pcWord:      32,
	floats:      floatSet{first: 64, count: 32, size: 16}, // v0 to v31
	atEntry: &row{
		cfa: frame.DWRule{Rule: frame.RuleCFA, Reg: regnum.ARM64_SP},
		ret: frame.DWRule{Rule: frame.RuleRegister, Reg: regnum.ARM64_LR},
	},
	framed: &row{
		cfa:   frame.DWRule{Rule: frame.RuleCFA, Reg: regnum.ARM64_BP, Offset: 16},
		ret:   frame.DWRule{Rule: frame.RuleOffset, Offset: -8},
		saved: []savedReg{{regnum.ARM64_BP, frame.DWRule{Rule: frame.RuleOffset, Offset: -16}}},
	},
	endsInCall:  arm64EndsInCall,
	align:       (*walker).alignWithRecord,
	addressBits: []int{48, 52, 47, 42, 39},          // as kernels can be built, the usual one first
	sigreturn:   "\x68\x11\x80\xd2\x01\x00\x00\xd4", // mov x8,#139; svc #0
	signalFrame: arm64SignalFrame(),
}

func arm64EndsInCall(code [8]byte) bool {
	in := binary.LittleEndian.Uint32(code[4:])
	return in>>26 == 0x25 || in&0xfffffc1f == 0xd63f0000 || in&0xfefff800 == 0xd63f0800 // bl, blr, blraa and its kin
}

// arm64SignalFrame reads the kernel's rt_sigframe, which has x0 to x30, sp and pc in a row.
func arm64SignalFrame() *row {
	const siginfo, toContext, faultAddress = 128, 176, 8
	slot := func(n int) frame.DWRule {
		return frame.DWRule{Rule: frame.RuleOffset, Offset: siginfo + toContext + faultAddress + int64(n)*wordSize}
	}
	r := &row{cfa: frame.DWRule{Rule: frame.RuleCFA, Reg: regnum.ARM64_SP}, ret: slot(regnum.ARM64_PC), signal: true}
	for n := range regnum.ARM64_PC {
		r.saved = append(r.saved, savedReg{n, slot(n)})
	}
	return r
}
