package flow

import "debug/elf"

// maxRegisters bounds the numbers of registers. POWER's count register is the last.
const maxRegisters = 33

// A cpu is an instruction set with its calling convention on Linux.
type cpu struct {
	registers int // how many are followed
	sp, fp    int
	// chained is the register whose value at the entry lies where the frame pointer points.
	chained   int
	arguments []int // the registers that pass the first ones
	scratch   []int // the registers that a call may change
	dwarf     []int // the registers' DWARF numbers; nil if they are their own

	// pushed is the size of the return address, where a call puts that on the stack.
	pushed int64
	// stackArguments is where a caller puts further arguments, from its stack pointer.
	stackArguments int64

	decode func(code []byte, addr uint64) (*instruction, error)
	run    func(step)
	// stubSlot returns the GOT slot of the PLT entry at addr.
	stubSlot func(code Code, addr uint64) (uint64, bool)
	// directCall decodes the call before a return address, if it names its target or a GOT slot.
	directCall func(code Code, ret uint64) link

	// veneer returns the size of a linker's patch at an address, which has no unwind rule, or 0. It may be nil.
	veneer func(code Code, addr uint64) uint64
	// These two are POWER's alone.
	globalEntry func(code Code, addr uint64) uint64
	trim        func(function []byte) []byte
}

var cpus = map[elf.Machine]*cpu{elf.EM_X86_64: amd64, elf.EM_AARCH64: arm64, elf.EM_PPC64: ppc64le}

// entryOf returns the start of the function that a call to addr enters.
func (c *cpu) entryOf(code Code, addr uint64) uint64 {
	if c.globalEntry == nil {
		return addr
	}
	return c.globalEntry(code, addr)
}

func (c *cpu) dwarfNumber(register int) int {
	if c.dwarf == nil {
		return register
	}
	return c.dwarf[register]
}

// ArgumentRegister returns the DWARF number of the register that passes argument i.
func (f *File) ArgumentRegister(i int) (int, bool) {
	if i >= len(f.cpu.arguments) {
		return 0, false
	}
	return f.cpu.dwarfNumber(f.cpu.arguments[i]), true
}

// registerRange returns first, last and all between.
func registerRange(first, last int) (all []int) {
	for r := first; r <= last; r++ {
		all = append(all, r)
	}
	return all
}
