package agent

import (
	"runtime"

	"hangdump/collect/internal/procfs"
	"hangdump/collect/internal/unwind"
)

// A cpu is how the kernel presents one architecture.
type cpu struct {
	unwind *unwind.CPU // nil if its stacks cannot be walked
}

var thisCPU = map[string]cpu{
	"amd64":   {unwind.AMD64},
	"arm64":   {unwind.ARM64},
	"ppc64le": {unwind.PPC64LE},
}[runtime.GOARCH]

func (r *registers) dwarf() unwind.Regs { return thisCPU.unwind.Regs(r[:]) }

// entryRegisters returns the two registers that the kernel shows without a stop.
func entryRegisters(e procfs.Syscall) unwind.Regs {
	regs := unwind.Regs{PC: e.PC}
	regs.Set(thisCPU.unwind.SP, e.SP)
	return regs
}
