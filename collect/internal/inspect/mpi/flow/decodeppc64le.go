package flow

import (
	"encoding/binary"
	"slices"
	"strings"
	"sync"

	ppc "golang.org/x/arch/ppc64/ppc64asm"
)

const (
	ppc64SP    = 1
	ppc64TOC   = 2  // points into the table of contents, which is POWER's GOT
	ppc64Entry = 12 // holds a function's own address at its global entry
	ppc64FP    = 31
	ppc64Count = 32 // indirect calls and jumps go through this register
)

// ppc64le follows the ELFv2 ABI.
var ppc64le = &cpu{
	registers: ppc64Count + 1, sp: ppc64SP, fp: ppc64FP, chained: ppc64SP,
	arguments:      registerRange(3, 10),
	scratch:        append(registerRange(3, 12), 0, ppc64Count),
	dwarf:          append(registerRange(0, 31), -1),
	stackArguments: 96, // beyond the frame's header, and room for the first eight
	decode:         decodePPC64,
	run:            step.runOperations,
	stubSlot:       ppc64StubSlot,
	directCall:     directBranchAndLink(decodePPC64),
	globalEntry:    ppc64GlobalEntry,
	trim:           ppc64Trim,
}

// ppc64Decoding is needed because the decoder records its coverage in a global variable.
var ppc64Decoding sync.Mutex

// Encoded instructions.
const (
	ppc64SaveTOC    = 0xf8410018 // std r2,24(r1)
	ppc64RestoreTOC = 0xe8410018 // ld r2,24(r1)
	ppc64Trap       = 0x7fe00008
)

func decodePPC64(code []byte, addr uint64) (*instruction, error) {
	ppc64Decoding.Lock()
	inst, err := ppc.Decode(code, binary.LittleEndian)
	ppc64Decoding.Unlock()
	if err != nil || inst.Op == 0 {
		return nil, errUndecodable
	}
	in, known := &instruction{addr: addr, size: inst.Len}, true
	name := inst.Op.String()
	if inst.Len == 8 {
		name = strings.TrimPrefix(name, "p")
	}
	switch {
	case inst.Enc == ppc64RestoreTOC: // a PLT entry has saved it, which counts as keeping it
		in.padding = true
	case inst.Enc == ppc64Trap:
		in.control = stops
	case inst.Enc>>26 == 16, inst.Enc>>26 == 18, strings.HasPrefix(name, "bc") && inst.Enc>>26 == 19:
		known = decodePPC64Branch(inst, in)
	case inst.Op != ppc.LI && inst.Op != ppc.LIS && name[0] == 'l', strings.HasPrefix(name, "st"):
		known = decodePPC64Memory(inst, name, in)
	default:
		decodePPC64Computation(inst, name, in)
	}
	if !known {
		return nil, errUndecodable
	}
	return in, nil
}

// generalRegister returns the number of an operand that is one, else otherBits.
func generalRegister(arg ppc.Arg) int {
	if r, ok := arg.(ppc.Reg); ok && r >= ppc.R0 && r <= ppc.R31 {
		return int(r - ppc.R0)
	}
	return otherBits
}

// baseRegister is generalRegister for the places where r0 means zero.
func baseRegister(arg ppc.Arg) int {
	if arg == ppc.R0 {
		return noRegister
	}
	return generalRegister(arg)
}

func immediate(arg ppc.Arg) int64 {
	n, _ := arg.(ppc.Imm)
	return int64(n)
}

func decodePPC64Computation(inst ppc.Inst, name string, in *instruction) {
	const countRegister = ppc.SpReg(9)
	a := inst.Args
	to, from, other := generalRegister(a[0]), generalRegister(a[1]), generalRegister(a[2])
	switch name = strings.TrimSuffix(name, "."); { // the dot also sets a condition
	case name == "nop", name == "ori" && to == from && immediate(a[2]) == 0:
		in.padding = true
	case name == "li":
		in.emit(move(to, noRegister, immediate(a[1]), 8))
	case name == "lis":
		in.emit(move(to, noRegister, immediate(a[1])<<16, 8))
	case name == "addi" && immediate(a[3]) != 0: // relative to the instruction
		in.emit(move(to, fileStart, int64(in.addr)+immediate(a[2]), 8))
	case name == "addi":
		in.emit(move(to, baseRegister(a[1]), immediate(a[2]), 8))
	case name == "addis":
		in.emit(move(to, from, immediate(a[2])<<16, 8))
	case name == "or" && from == other:
		in.emit(move(to, from, 0, 8))
	case name == "rldicl" && immediate(a[2]) == 0 && immediate(a[3]) == 32:
		in.emit(move(to, from, 0, 4))
	case name == "extsw":
		in.emit(operation{kind: opMove, register: to, base: from, index: noRegister, size: 4, signed: true})
	case name == "add":
		in.emit(operation{kind: opMove, register: to, base: from, index: other, size: 8})
	case name == "mtspr" && a[0] == countRegister:
		in.emit(move(ppc64Count, from, 0, 8))
	case name == "sc", name == "scv":
		in.emit(operation{kind: opClobber})
	case name == "dcbz":
		in.emit(compute(noRegister, to, from), storeOf(otherBits, otherBits, 0))
	case strings.HasPrefix(name, "dcb"): // hints for the cache
	default: // the first operand is the result
		in.emit(compute(noRegister, generalRegister(a[3]), noRegister), compute(to, from, other))
	}
}

func decodePPC64Branch(inst ppc.Inst, in *instruction) (known bool) {
	const ignoresCondition, keepsCount = 0b10000, 0b00100
	options := immediate(inst.Args[0])
	always := options&ignoresCondition != 0 && options&keepsCount != 0
	switch {
	case inst.Op == ppc.B:
		distance, _ := inst.Args[0].(ppc.PCRel)
		in.goTo(jumps, int64(distance))
	case inst.Op == ppc.BL:
		distance, _ := inst.Args[0].(ppc.PCRel)
		in.goTo(calls, int64(distance))
	case inst.Op == ppc.BC:
		distance, _ := inst.Args[2].(ppc.PCRel)
		in.goTo(branches, int64(distance))
	case inst.Op == ppc.BCLR && always:
		in.control = stops
	case inst.Op == ppc.BCLR: // it returns, or goes on
	case inst.Op == ppc.BCCTR && always:
		in.control, in.through = jumps, ppc64Count
	case inst.Op == ppc.BCCTRL && always:
		in.control, in.through = calls, ppc64Count
	default:
		return false
	}
	if (inst.Op == ppc.BC || inst.Op == ppc.BCLR) && options&keepsCount == 0 {
		in.emit(compute(ppc64Count, noRegister, noRegister))
	}
	return true
}

// ppc64Sizes gives the size of an access by how its name goes on after "l" or "st".
// The first match counts, and the last is an upper bound. Zero is for those that
// move several general registers, which compilers do not use.
var ppc64Sizes = []struct {
	prefix string
	size   int
}{
	{"b", 1}, {"h", 2}, {"w", 4}, {"d", 8}, {"fs", 4}, {"fi", 4}, {"fdp", 16}, {"fd", 8},
	{"xvp", 32}, {"xv", 16}, {"xs", 8}, {"v", 16}, {"", 0},
}

func decodePPC64Memory(inst ppc.Inst, name string, in *instruction) (known bool) {
	a := inst.Args
	op := operation{kind: opLoad, register: generalRegister(a[0]), index: noRegister}
	rest, isStore := strings.CutPrefix(name, "st")
	if isStore {
		op.kind = opStore
	} else {
		rest = name[1:]
	}
	for _, s := range ppc64Sizes {
		if strings.HasPrefix(rest, s.prefix) {
			op.size = s.size
			break
		}
	}
	switch offset, hasOffset := a[1].(ppc.Offset); {
	case hasOffset && immediate(a[3]) != 0: // relative to the instruction
		op.base, op.offset = fileStart, int64(in.addr)+int64(offset)
	case hasOffset:
		op.base, op.offset = baseRegister(a[2]), int64(offset)
	default:
		op.base, op.index = baseRegister(a[1]), generalRegister(a[2])
	}
	form := rest[min(1, len(rest)):]
	op.signed = rest == "wa" || rest == "wax" || rest == "waux"
	isPlain := op.register == otherBits || op.signed || slices.Contains([]string{"", "x", "u", "ux", "z", "zx", "zu", "zux"}, form)
	switch updates := strings.HasSuffix(rest, "u") || strings.HasSuffix(rest, "ux"); {
	case op.size == 0, strings.HasSuffix(rest, "at"):
		return false
	case rest == "xvl", rest == "xvll": // the second register is a length
		op.index = noRegister
		in.emit(op)
	case updates && isStore && op.base == ppc64SP && op.size == 8 && op.register >= 0:
		op.kind = opPush
		in.emit(op)
	case updates && op.register == op.base, updates && op.register == op.index:
		in.emit(compute(noRegister, op.base, op.index), op, compute(op.base, noRegister, noRegister))
	case updates:
		in.emit(op, operation{kind: opMove, register: op.base, base: op.base, index: op.index, offset: op.offset, size: 8})
	case isPlain:
		in.emit(op)
	case isStore: // conditional, or with its bytes reversed
		data := op.register
		op.register = otherBits
		in.emit(compute(noRegister, data, noRegister), op)
	default:
		in.emit(compute(op.register, op.base, op.index))
	}
	return true
}

const ppc64LocalEntry = 8

// ppc64GlobalEntry returns the start of the function that addr enters. A caller in the
// same file skips the two instructions that find the table of contents.
func ppc64GlobalEntry(code Code, addr uint64) uint64 {
	const addisR2R12, lisR2, addiR2R2 = 0x3c4c, 0x3c40, 0x3842
	w := words(code, addr-ppc64LocalEntry)
	if (w[0]>>16 == addisR2R12 || w[0]>>16 == lisR2) && w[1]>>16 == addiR2R2 {
		return addr - ppc64LocalEntry
	}
	return addr
}

// ppc64Trim cuts off the traceback table that follows a function, and starts with a zero word.
func ppc64Trim(function []byte) []byte {
	for at := 0; at+4 <= len(function); at += 4 {
		if binary.LittleEndian.Uint32(function[at:]) == 0 {
			return function[:at]
		}
	}
	return function
}

// ppc64StubSlot takes a file to have one table of contents. In a huge one that has
// several, the slot may be another function's, which then fits no frame.
func ppc64StubSlot(code Code, addr uint64) (uint64, bool) {
	const addisR12R2, ldR12, mtctrR12, bctr, tocBias = 0x3d82, 0xe980, 0x7d8903a6, 0x4e800420, 0x8000
	all := words(code, addr)
	w, slot, base := all[:], code.GOT()+tocBias, uint32(ppc64TOC)
	if w[0] == ppc64SaveTOC {
		w = w[1:]
	}
	if w[0]>>16 == addisR12R2 {
		w, slot, base = w[1:], slot+uint64(int16(w[0]))<<16, ppc64Entry
	}
	return slot + uint64(int16(w[0])), w[0]>>16 == ldR12|base && w[1] == mtctrR12 && w[2] == bctr
}
