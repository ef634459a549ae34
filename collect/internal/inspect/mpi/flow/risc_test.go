package flow

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"os/exec"
	"strings"
	"testing"
)

// crossAssemble returns the code of instructions that are separated by semicolons.
func crossAssemble(t *testing.T, target, source string) []byte {
	t.Helper()
	if _, err := exec.LookPath("clang"); err != nil {
		t.Skip("needs clang")
	}
	var complaints strings.Builder
	cmd := exec.Command("clang", "--target="+target, "-c", "-x", "assembler", "-o", "-", "-")
	cmd.Stdin, cmd.Stderr = strings.NewReader(strings.ReplaceAll(source, ";", "\n")+"\n"), &complaints
	object, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %s", err, &complaints)
	}
	file, err := elf.NewFile(bytes.NewReader(object))
	if err != nil {
		t.Fatal(err)
	}
	code, err := file.Section(".text").Data()
	if err != nil {
		t.Fatal(err)
	}
	return code
}

// The frame of the snippets below.
const testCFA, testSP, unknown = 0x1000, 0x1000 - 128, -1

// argumentAtLastCall returns an argument of a function that ends in a call and one more
// instruction. Each register holds its number, and each word of the stack its address.
func argumentAtLastCall(machine elf.Machine, code []byte, argument int) int {
	place := Place{File: NewFile(snippet{bytes.NewReader(code), uint64(len(code)), false, machine}), Addr: uint64(len(code) - 4)}
	memory := make([]byte, 2*testCFA)
	for addr := 0; addr < len(memory); addr += 4 {
		binary.LittleEndian.PutUint32(memory[addr:], uint32(addr))
	}
	registers := func(number int) (uint64, bool) {
		if number == cpus[machine].sp {
			return testSP, true
		}
		return uint64(number), number >= 0
	}
	locate := func(addr uint64) (Place, bool) { return Place{File: place.File, Addr: addr}, true }
	stack := NewStack([]Frame{{Place: place, CFA: testCFA, Register: registers}}, bytes.NewReader(memory), locate)
	if calls := stack.trace(0, 0, 0); len(calls) == 1 {
		if n, ok := calls[0].Argument(argument, 4); ok {
			return int(n)
		}
	}
	return unknown
}

type survivalCase struct {
	name, code     string
	argument, want int
}

func checkSurvival(t *testing.T, machine elf.Machine, target, before, after string, cases []survivalCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			if got := argumentAtLastCall(machine, crossAssemble(t, target, before+c.code+after), c.argument); got != c.want {
				t.Errorf("got %d, want %d", got, c.want)
			}
		})
	}
}

func TestWhereArgumentsSurviveOnARM64(t *testing.T) {
	const spill = "str w0,[sp,#40]; ldr w1,[sp,#40]; "
	checkSurvival(t, elf.EM_AARCH64, "aarch64-linux-gnu",
		".arch armv8.5-a+sve; paciasp; stp x29,x30,[sp,#-128]!; mov x29,sp; ", "; bl end; brk #0; end:", []survivalCase{
			{"saved register", "mov w19,w0", 0, 19},
			{"scratch register", "mov w9,w0", 0, unknown},
			{"extended, and with a constant", "sxtw x9,w0; sub x20,x9,#2", 0, 22},
			{"changed on one path", "mov w19,w0; tbz w1,#3,1f; mov w19,w1; 1:", 0, unknown},
			{"compared", "mov w19,w0; cmp w19,#1; ccmp w19,w19,#3,ne; tst w19,#1", 0, 19},
			{"a field inserted", "mov w19,w0; movk w19,#1,lsl #16", 0, unknown},
			{"written by a vector move", "mov w19,w0; fmov w19,s0", 0, unknown},
			{"beside a vector of its number", "mov w19,w0; fmov s19,w1; ldr q19,[x1]", 0, 19},
			{"written by an atomic", "mov w19,w0; ldadd w1,w19,[x2]", 0, unknown},
			{"the status of an exclusive store", "mov w19,w0; stxr w19,w1,[x2]", 0, unknown},
			{"the base of an ordered load", "mov x19,x0; ldar w1,[x19]", 0, 19},
			{"stepped by a load", "mov x19,x0; ldr x1,[x19],#8", 0, 19 - 8},
			{"second of a loaded pair", "mov w19,w0; ldp x1,x19,[x2]", 0, unknown},
			{"spilled", spill + "add x1,sp,#48", 0, testSP + 40},
			{"spilled in a pair", "stp w1,w0,[x29,#40]; ldp w1,w2,[sp,#40]", 0, testSP + 44},
			{"under a pair of vectors", spill + "stp q0,q1,[sp,#16]", 0, unknown},
			{"under a byte", spill + "strb w1,[sp,#41]", 0, unknown},
			{"under an indexed store", spill + "str w1,[sp,x2,lsl #2]", 0, unknown},
			{"inside an object", spill + "add x1,x29,#32", 0, unknown},
			{"passed on the stack", "nop", 9, testCFA + 8},
			{"a switch", "mov w19,w0; cbz w1,1f; adr x2,1f; add x2,x2,w1,sxtb #2; br x2; 1:", 0, unknown},
			{"beside SVE", "mov w19,w0; cntb x1", 0, unknown},
		})
}

func TestWhereArgumentsSurviveOnPPC64LE(t *testing.T) {
	const spill = "stw 3,104(1); lwz 4,104(1); "
	checkSurvival(t, elf.EM_PPC64, "powerpc64le-linux-gnu",
		"mflr 0; std 0,16(1); stdu 1,-128(1); ", "; bl end; trap; end:", []survivalCase{
			{"saved register", "mr 30,3", 0, 30},
			{"scratch register", "mr 11,3", 0, unknown},
			{"extended, and with a constant", "extsw. 9,3; addi 29,9,-2", 0, 31},
			{"changed on one path", "mr 30,3; beq 1f; mr 30,4; 1:", 0, unknown},
			{"after a conditional return", "mr 30,3; beqlr", 0, 30},
			{"compared", "mr 30,3; cmpwi 30,1; mtctr 30; dcbt 30,4", 0, 30},
			{"a field inserted", "mr 30,3; rlwimi 30,4,8,0,7", 0, unknown},
			{"written by a vector move", "mr 30,3; mfvsrd 30,0", 0, unknown},
			{"written by a reserving load", "mr 30,3; lwarx 30,0,4", 0, unknown},
			{"stepped by a load", "mr 30,3; ldu 4,8(30)", 0, 30 - 8},
			{"spilled", spill + "addi 4,1,112", 0, testSP + 104},
			{"spilled by the frame pointer", "mr 31,1; std 3,104(31); lwa 4,104(31)", 0, testSP + 104},
			{"under a vector", spill + "li 9,96; stxvd2x 0,1,9", 0, unknown},
			{"beside a vector", spill + "li 9,112; stxvd2x 0,1,9", 0, testSP + 104},
			{"under an indexed store", spill + "stwx 4,1,5", 0, unknown},
			{"under a reversed store", spill + "li 9,104; stwbrx 3,1,9", 0, unknown},
			{"inside an object", spill + "addi 4,1,96", 0, unknown},
			{"passed on the stack", "nop", 9, testCFA + 104},
			{"a switch", "mr 30,3; beq 1f; lwax 9,4,5; add 9,9,4; mtctr 9; bctr; 1:", 0, unknown},
		})
}

func TestCopiedField(t *testing.T) {
	for _, c := range []struct {
		machine      elf.Machine
		target, code string
		want         int64
	}{
		{elf.EM_X86_64, "x86_64-linux-gnu", "mov 24(%rsi),%rcx; mov 168(%rsi),%rdx; mov %rdi,%rax; mov %rcx,8(%rax); mov %rdx,(%rax); ret", 168},
		{elf.EM_AARCH64, "aarch64-linux-gnu", "ldp x2,x3,[x1,#168]; str x3,[x0]; ret", 176},
		{elf.EM_PPC64, "powerpc64le-linux-gnu", "ld 9,184(4); std 9,0(3); blr", 184},
		{elf.EM_X86_64, "x86_64-linux-gnu", "mov 168(%rsi),%rdx; add $1,%rdx; mov %rdx,(%rdi); ret", unknown},
		{elf.EM_X86_64, "x86_64-linux-gnu", "mov (%rsi),%rsi; mov 168(%rsi),%rdx; mov %rdx,(%rdi); ret", unknown},
		{elf.EM_X86_64, "x86_64-linux-gnu", "mov 168(%rsi),%rdx; je 1f; mov 176(%rsi),%rdx; 1: mov %rdx,(%rdi); ret", unknown},
	} {
		code := crossAssemble(t, c.target, c.code)
		got, ok := NewFile(snippet{bytes.NewReader(code), uint64(len(code)), false, c.machine}).CopiedField(0, 1, 0)
		if ok != (c.want != unknown) || ok && got != c.want {
			t.Errorf("%s: got %d (%t), want %d", c.code, got, ok, c.want)
		}
	}
}

// split is a snippet whose first instruction is a function of its own.
type split struct{ snippet }

func (s split) Extent(addr uint64) (start, end uint64, ok bool) {
	if addr < 4 {
		return 0, 4, true
	}
	return 4, s.end, addr < s.end
}

// A stripped MPICH's public function may only jump to the local entry of a nameless one.
func TestJumpPastAGlobalEntry(t *testing.T) {
	code := crossAssemble(t, "powerpc64le-linux-gnu", "b 1f; addis 2,12,1; addi 2,2,8; 1: mr 30,3; blr")
	fn, err := analyze(split{snippet{bytes.NewReader(code), uint64(len(code)), false, elf.EM_PPC64}}, 0)
	if err != nil {
		t.Fatal(err)
	}
	if got := fn.before(len(fn.insts) - 1).regs[30]; got != (value{base: firstArgument}) {
		t.Errorf("r30 holds %+v", got)
	}
}
