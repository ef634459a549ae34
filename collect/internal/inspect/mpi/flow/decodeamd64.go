package flow

import (
	"bytes"
	"encoding/binary"

	x86 "golang.org/x/arch/x86/x86asm"
)

// The registers of x86-64, numbered as in the instruction encoding.
const (
	rax = iota
	rcx
	rdx
	rbx
	rsp
	rbp
	rsi
	rdi
	r8
	r9
	r10
	r11
	r12
	r13
	r14
	r15
	registers
)

// The System V calling convention.
var (
	argumentRegisters = [...]int{rdi, rsi, rdx, rcx, r8, r9}
	scratchRegisters  = [...]int{rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11}
)

var amd64 = &cpu{
	registers: registers, sp: rsp, fp: rbp, chained: rbp,
	arguments:  argumentRegisters[:],
	scratch:    scratchRegisters[:],
	dwarf:      []int{0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15},
	pushed:     8,
	decode:     decode,
	run:        step.runAMD64,
	stubSlot:   amd64StubSlot,
	directCall: amd64DirectCall,
}

var (
	endbr64    = []byte{0xf3, 0x0f, 0x1e, 0xfa}
	vzeroupper = []byte{0xc5, 0xf8, 0x77}
)

// decode reads an x86-64 instruction.
func decode(code []byte, addr uint64) (*instruction, error) {
	in := &instruction{addr: addr}
	var err error
	switch {
	case bytes.HasPrefix(code, endbr64): // unknown to the decoder
		in.Inst = x86.Inst{Op: x86.NOP, Len: len(endbr64)}
	case bytes.HasPrefix(code, vzeroupper): // the decoder takes a byte too many
		in.Inst = x86.Inst{Op: x86.VZEROUPPER, Len: len(vzeroupper)}
	default:
		in.Inst, err = x86.Decode(code, 64)
	}
	if err != nil || in.Op == 0 || in.Op == x86.VZEROALL {
		return nil, errUndecodable
	}
	switch in.Op {
	case x86.ENTER, x86.PUSHF, x86.PUSHFQ, x86.POPF, x86.POPFQ, x86.LCALL, x86.LJMP, x86.LRET:
		return nil, errUndecodable // they move the stack pointer, and compilers do not use them
	case x86.PUSH, x86.POP:
		if in.DataSize == 16 {
			return nil, errUndecodable
		}
	}
	in.size, in.effect, in.padding = in.Len, effectOf(&in.Inst), in.Op == x86.NOP
	if distance, ok := in.Args[0].(x86.Rel); ok {
		in.goTo(branches, int64(in.Len)+int64(distance))
	}
	switch in.Op {
	case x86.RET, x86.UD2, x86.UD1, x86.HLT, x86.INT:
		in.control = stops
	case x86.CALL:
		in.control = calls
	case x86.JMP:
		in.control = jumps
	}
	return in, nil
}

func amd64StubSlot(code Code, addr uint64) (uint64, bool) {
	var buf [24]byte
	n, _ := code.ReadAt(buf[:], int64(addr))
	for at := 0; at < n; {
		in, err := decode(buf[at:n], addr+uint64(at))
		if err != nil {
			break
		}
		if m, ok := in.Args[0].(x86.Mem); ok && in.Op == x86.JMP && m.Base == x86.RIP {
			return in.next() + uint64(m.Disp), true
		}
		if in.Op != x86.NOP && (in.Op != x86.MOV || in.Args[0] != x86.R11L) { // mold's entries set r11
			break
		}
		at += in.Len
	}
	return 0, false
}

// amd64DirectCall may take the end of a longer call for one, so its result must be confirmed.
func amd64DirectCall(code Code, ret uint64) link {
	var b [6]byte
	if n, _ := code.ReadAt(b[:], int64(ret)-int64(len(b))); n < len(b) {
		return link{}
	}
	isSlot := b[0] == 0xff && b[1] == 0x15
	return link{ret + uint64(int32(binary.LittleEndian.Uint32(b[2:]))), isSlot, isSlot || b[1] == 0xe8}
}
