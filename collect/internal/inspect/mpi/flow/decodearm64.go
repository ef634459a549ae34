package flow

import "encoding/binary"

const (
	arm64FP = 29
	arm64LR = 30
	arm64SP = 31 // in other places of an instruction, this number means zero
)

// arm64 is decoded here, by the groups of the Arm Architecture Reference Manual's
// "A64 instruction set encoding". Package arm64asm hides the offsets of its operands,
// and knows no atomics.
var arm64 = &cpu{
	registers: arm64SP + 1, sp: arm64SP, fp: arm64FP, chained: arm64FP,
	arguments:  registerRange(0, 7),
	scratch:    append(registerRange(0, 18), arm64LR),
	decode:     decodeARM64,
	run:        step.runOperations,
	stubSlot:   arm64StubSlot,
	directCall: directBranchAndLink(decodeARM64),
	veneer:     arm64Veneer,
}

// An a64 is an encoded instruction.
type a64 uint32

func (w a64) bits(high, low int) int { return int(w>>low) & (1<<(high-low+1) - 1) }
func (w a64) has(bit int) bool       { return w>>bit&1 != 0 }

func (w a64) signedBits(high, low int) int64 {
	return int64(int32(w) << (31 - high) >> (31 - high + low))
}

// register returns the register at a bit, in a place where 31 means zero.
func (w a64) register(low int) int {
	if r := w.registerOrSP(low); r != arm64SP {
		return r
	}
	return noRegister
}

func (w a64) registerOrSP(low int) int { return w.bits(low+4, low) }

// width returns the size of a computation's result.
func (w a64) width() int { return 4 << w.bits(31, 31) }

// Where an instruction has its registers.
const a64Rd, a64Rn, a64Rt2, a64Rm = 0, 5, 10, 16

func decodeARM64(code []byte, addr uint64) (*instruction, error) {
	if len(code) < 4 {
		return nil, errUndecodable
	}
	w, in, known := a64(binary.LittleEndian.Uint32(code)), &instruction{addr: addr, size: 4}, true
	switch group := w.bits(28, 25); {
	case w>>16 == 0: // udf
		in.control, in.padding = stops, true
	case group&0b1110 == 0b1000:
		w.decodeImmediate(in)
	case group&0b1110 == 0b1010:
		known = w.decodeBranch(in)
	case group&0b0101 == 0b0100:
		known = w.decodeMemory(in)
	case group&0b0111 == 0b0101:
		w.decodeRegisters(in)
	case group&0b0111 == 0b0111:
		if w.movesOutOfVector() {
			in.emit(compute(w.register(a64Rd), noRegister, noRegister))
		}
	default: // SVE and SME
		known = false
	}
	if !known {
		return nil, errUndecodable
	}
	return in, nil
}

// page returns the address that adr or adrp makes.
func (w a64) page(addr uint64) int64 {
	distance := w.signedBits(23, 5)<<2 | int64(w.bits(30, 29))
	if w.has(31) {
		return int64(addr&^0xfff) + distance<<12
	}
	return int64(addr) + distance
}

func (w a64) decodeImmediate(in *instruction) {
	const movn, movz, sxtw = 0, 2, 0x93407c00
	switch group, opcode := w.bits(25, 23), w.bits(30, 29); {
	case group <= 0b001: // adr, adrp
		in.emit(move(w.register(a64Rd), fileStart, w.page(in.addr), 8))
	case group == 0b010: // add, sub
		n := int64(w.bits(21, 10)) << (12 * w.bits(22, 22))
		if w.has(30) {
			n = -n
		}
		in.emit(move(w.sumResult(), w.registerOrSP(a64Rn), n, w.width()))
	case group == 0b011: // tagged addresses
		in.emit(compute(w.registerOrSP(a64Rd), w.registerOrSP(a64Rn), noRegister))
	case group == 0b100 && opcode != 0b11: // and, orr, eor
		in.emit(compute(w.registerOrSP(a64Rd), w.register(a64Rn), noRegister))
	case group == 0b101 && (opcode == movz || opcode == movn):
		n := int64(w.bits(20, 5)) << (16 * w.bits(22, 21))
		if opcode == movn {
			n = ^n
		}
		in.emit(move(w.register(a64Rd), noRegister, n, w.width()))
	case group == 0b101: // movk
		in.emit(compute(w.register(a64Rd), noRegister, noRegister))
	case w&^0x3ff == sxtw:
		op := move(w.register(a64Rd), w.register(a64Rn), 0, 4)
		op.signed = true
		in.emit(op)
	default:
		in.emit(compute(w.register(a64Rd), w.register(a64Rn), noRegister))
	}
}

// sumResult returns the result of an add or sub that may write the stack pointer.
// One that sets the flags cannot.
func (w a64) sumResult() int {
	if w.has(29) {
		return w.register(a64Rd)
	}
	return w.registerOrSP(a64Rd)
}

func (w a64) decodeRegisters(in *instruction) {
	const mov = 0x2a0003e0 // orr with zero
	sum := operation{kind: opMove, index: w.register(a64Rm), subtract: w.has(30), size: w.width()}
	switch isSum := w.bits(28, 24) == 0b01011; {
	case w&0x7fe0ffe0 == mov:
		in.emit(move(w.register(a64Rd), w.register(a64Rm), 0, w.width()))
	case isSum && w.has(21): // with an extended register
		sum.register, sum.base = w.sumResult(), w.registerOrSP(a64Rn)
		if w.bits(14, 10) != 0b11000 { // not all 64 bits, unshifted
			sum.kind = opCompute
		}
		in.emit(sum)
	case isSum && w.bits(15, 10) == 0:
		sum.register, sum.base = w.register(a64Rd), w.register(a64Rn)
		in.emit(sum)
	case w.bits(28, 21) == 0b11010010: // ccmp
	default:
		in.emit(compute(w.register(a64Rd), w.register(a64Rn), w.register(a64Rm)))
	}
}

// movesOutOfVector reports whether a floating-point or vector instruction writes a general register.
func (w a64) movesOutOfVector() bool {
	const umov = 0x0e002c00 // and smov
	isConversion := w&0x5f000000 == 0x1e000000 && (!w.has(21) || w.bits(15, 10) == 0)
	opcode := w.bits(18, 16)
	return w&0xbfe0ec00 == umov || isConversion && opcode != 0b010 && opcode != 0b011 && opcode != 0b111
}

func (w a64) decodeBranch(in *instruction) (known bool) {
	const nop = 0xd503201f
	switch {
	case w.bits(31, 26) == 0b000101:
		in.goTo(jumps, 4*w.signedBits(25, 0))
	case w.bits(31, 26) == 0b100101:
		in.goTo(calls, 4*w.signedBits(25, 0))
	case w.bits(30, 25) == 0b011010, w.bits(31, 24) == 0b01010100: // cbz, b.cond
		in.goTo(branches, 4*w.signedBits(23, 5))
	case w.bits(30, 25) == 0b011011: // tbz
		in.goTo(branches, 4*w.signedBits(18, 5))
	case w.bits(31, 21) == 0b11010100000: // svc
		in.emit(operation{kind: opClobber})
	case w.bits(31, 24) == 0b11010100: // brk
		in.control = stops
	case w.bits(31, 21) == 0b11010101001: // mrs
		in.emit(compute(w.register(a64Rd), noRegister, noRegister))
	case w.bits(31, 19) == 0b1101010100001: // dc zva clears memory
		in.emit(operation{kind: opStore, register: otherBits, base: w.register(a64Rd), index: otherBits})
	case w.bits(31, 21) == 0b11010101000: // hints and barriers; a signature changes only scratch registers
		in.padding = w == nop
	case w.bits(31, 25) == 0b1101011 && w.bits(23, 21) <= 2: // br, blr and ret, signed or not
		in.control, in.through = [...]control{jumps, calls, stops}[w.bits(23, 21)], w.registerOrSP(a64Rn)
	default:
		return false
	}
	return true
}

func (w a64) decodeMemory(in *instruction) (known bool) {
	base := w.registerOrSP(a64Rn)
	// Atomics and vector structures are only known to stay within this much.
	const atomicSize, structureSize = 16, 64
	switch {
	case w.bits(29, 27) == 0b101:
		return w.decodePair(in)
	case w.bits(29, 24) == 0b111000 && w.has(21) && w.bits(11, 10) == 0: // ldadd, swp
		in.emit(storeOf(otherBits, base, atomicSize), compute(w.register(a64Rd), w.register(a64Rm), noRegister))
	case w.bits(29, 27) == 0b111:
		return w.decodeSingle(in)
	case w.bits(29, 27) == 0b011 && !w.has(24): // from a literal
		if !w.has(26) {
			in.emit(compute(w.register(a64Rd), noRegister, noRegister))
		}
	case w.bits(29, 24) == 0b001000:
		w.decodeExclusive(in)
	case w.bits(29, 25) == 0b00110:
		if !w.has(22) {
			in.emit(storeOf(otherBits, base, structureSize))
		}
		if w.has(23) {
			in.emit(compute(base, base, noRegister))
		}
	default:
		return false
	}
	return true
}

// decodeExclusive reads the exclusive and ordered accesses, and compare-and-swap.
func (w a64) decodeExclusive(in *instruction) {
	data, status := w.register(a64Rd), w.register(a64Rm)
	isLoad, size := w.has(22), 1<<w.bits(31, 30)
	written := []int{status} // which is none in a plain load or store
	switch {
	case w.has(21): // pairs, and compare-and-swap
		written = append(written, data, w.register(a64Rt2))
		if !w.has(23) && status >= 0 && status < arm64LR {
			written = append(written, status+1)
		}
		isLoad, size = false, 16
	case isLoad:
		written = append(written, data)
	}
	if !isLoad {
		in.emit(compute(noRegister, data, noRegister), storeOf(otherBits, w.registerOrSP(a64Rn), size))
	}
	for _, r := range written {
		in.emit(compute(r, noRegister, noRegister))
	}
}

// data returns the register at a bit that a load or store moves.
func (w a64) data(low int) int {
	if w.has(26) {
		return otherBits
	}
	return w.register(low)
}

func (w a64) decodeSingle(in *instruction) (known bool) {
	const postIndexed, preIndexed, byRegister = 0b01, 0b11, 0b10
	op := storeOf(w.data(a64Rd), w.registerOrSP(a64Rn), 1<<w.bits(31, 30))
	switch isVector := w.has(26); {
	case isVector && w.has(23):
		op.size = 16
	case w.has(23) && op.size == 8: // prfm
		return w.has(24) || !w.has(10)
	case w.has(23):
		op.kind, op.signed = opLoad, true
	}
	if w.has(22) {
		op.kind = opLoad
	}
	switch mode, offset := w.bits(11, 10), w.signedBits(20, 12); {
	case w.has(24):
		op.offset = int64(w.bits(21, 10) * op.size)
		in.emit(op)
	case w.has(21):
		if op.index = otherBits; w.bits(14, 12) == 0b110 { // all 64 bits, unshifted
			op.index = w.register(a64Rm)
		}
		in.emit(op)
		return mode == byRegister
	case mode == postIndexed:
		in.emit(op, move(op.base, op.base, offset, 8))
	case mode == preIndexed:
		in.emit(move(op.base, op.base, offset, 8), op)
	default:
		op.offset = offset
		in.emit(op)
	}
	return true
}

func (w a64) decodePair(in *instruction) (known bool) {
	const postIndexed, preIndexed = 0b01, 0b11
	first := storeOf(w.data(a64Rd), w.registerOrSP(a64Rn), w.width())
	if w.has(22) {
		first.kind = opLoad
	}
	switch {
	case w.has(26):
		first.size = 4 << w.bits(31, 30)
	case w.bits(31, 30) == 0b01 && first.kind == opLoad:
		first.signed = true
	case w.has(30):
		return false
	}
	mode, offset := w.bits(24, 23), w.signedBits(21, 15)*int64(first.size)
	if mode != postIndexed && mode != preIndexed {
		first.offset = offset
	}
	second := first
	second.register, second.offset = w.data(a64Rt2), first.offset+int64(first.size)
	switch update := move(first.base, first.base, offset, 8); {
	case mode == postIndexed:
		in.emit(first, second, update)
	case mode == preIndexed:
		in.emit(update, first, second)
	case first.register == first.base: // both addresses come from the old base
		in.emit(second, first)
	default:
		in.emit(first, second)
	}
	return true
}

// arm64Veneer recognises an instruction that the linker has moved out of a function
// to avoid an erratum of the Cortex-A53, and the jump back.
func arm64Veneer(code Code, addr uint64) uint64 {
	if a64(words(code, addr)[1]).bits(31, 26) == 0b000101 {
		return 8
	}
	return 0
}

func arm64StubSlot(code Code, addr uint64) (uint64, bool) {
	const bti, adrpX16, ldrX17 = 0xd503245f, 0x90000010, 0xf9400211
	if words(code, addr)[0] == bti {
		addr += 4
	}
	w := words(code, addr)
	if w[0]&0x9f00001f != adrpX16 || w[1]&0xffc003ff != ldrX17 {
		return 0, false
	}
	return uint64(a64(w[0]).page(addr) + 8*int64(a64(w[1]).bits(21, 10))), true
}
