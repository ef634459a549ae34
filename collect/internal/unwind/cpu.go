package unwind

import (
	"debug/elf"
	"io"
	"slices"
)

var cpus = map[elf.Machine]*CPU{elf.EM_X86_64: AMD64, elf.EM_AARCH64: ARM64, elf.EM_PPC64: PPC64LE}

// CPUOf returns the CPU that runs an ELF file, or nil if its stacks cannot be unwound.
func CPUOf(machine elf.Machine) *CPU { return cpus[machine] }

// NumRegs bounds the DWARF numbers of the registers that are followed.
// POWER's link register, whose own number is 65, takes the last.
const NumRegs = 33

// Regs holds the registers of one frame that are known, by their DWARF numbers.
type Regs struct {
	PC     uint64
	values [NumRegs]uint64
	known  uint64
	// Floats is nil but in the innermost frame of a thread that was stopped.
	Floats *Floats
}

// Set records a register's value.
func (r *Regs) Set(n int, value uint64) {
	r.values[n] = value
	r.known |= 1 << n
}

// Get returns a register's value, and whether it is known.
func (r *Regs) Get(n int) (value uint64, known bool) {
	if n < 0 || n >= NumRegs || r.known&(1<<n) == 0 {
		return 0, false
	}
	return r.values[n], true
}

// A CPU holds what the unwinder must know of an architecture, in DWARF numbers.
type CPU struct {
	SP int
	// PC is the number under which expressions read the instruction pointer.
	PC int
	// CalleeSaved are the registers that keep their values across a call.
	CalleeSaved []int

	fp   int           // the frame pointer
	link *linkRegister // nil where a call pushes its return address
	// words gives, for each register, its place in the kernel's NT_PRSTATUS set.
	words  []int
	pcWord int
	floats floatSet

	// For code without unwind tables: atEntry is the rule at a function's first
	// instruction, and framed the rule once it has set up a frame pointer.
	atEntry, framed *row
	// endsInCall reports whether the bytes before an address end in a call.
	endsInCall func(code [8]byte) bool
	// layout reads the code of a function that keeps a frame pointer. It may be nil.
	layout func(code []byte) layout
	// callTarget returns where the direct call before ret leads, or 0. It may be nil.
	callTarget func(code io.ReaderAt, ret uint64) uint64
	// exits reads the code of a function that starts at an address. It may be nil.
	exits func(code []byte, start uint64) exits
	// backChain says that the word at the stack pointer is always the caller's stack pointer.
	backChain bool
	// align corrects the registers of a frame that was reached by a guess, where
	// that cannot tell how large the callee's frame is. It may be nil.
	align func(w *walker, r *row, f *Frame)
	// addressBits lists the widths of an address, where the bits above may hold a signature.
	addressBits []int
	// sigreturn is the code to which a signal handler returns, where the kernel
	// gives that no unwind rule, and signalFrame is the rule.
	sigreturn   string
	signalFrame *row
}

// A linkRegister holds the return address until a function saves it.
type linkRegister struct {
	n      int    // in Regs
	column uint64 // in unwind tables
}

// column returns the number under which unwind tables have register n.
func (c *CPU) column(n int) uint64 {
	if c.link != nil && n == c.link.n {
		return c.link.column
	}
	return uint64(n)
}

// Regs reads the kernel's NT_PRSTATUS register set, as ptrace and cores have it.
// It knows no register if there are too few words.
func (c *CPU) Regs(words []uint64) (regs Regs) {
	if len(words) <= max(c.pcWord, slices.Max(c.words)) {
		return regs
	}
	regs.PC = words[c.pcWord]
	for n, word := range c.words {
		regs.Set(n, words[word])
	}
	return regs
}

// numbers returns first, last and all between.
func numbers(first, last int) (all []int) {
	for n := first; n <= last; n++ {
		all = append(all, n)
	}
	return all
}

// FollowsCall reports whether ret can be a return address, by the code before it.
func (c *CPU) FollowsCall(code io.ReaderAt, ret uint64) bool {
	var before [8]byte
	n, _ := code.ReadAt(before[:], int64(ret)-int64(len(before)))
	return n == len(before) && c.endsInCall(before)
}
