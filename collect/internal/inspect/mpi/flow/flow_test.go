package flow

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/go-delve/delve/pkg/dwarf/frame"
	x86 "golang.org/x/arch/x86/x86asm"

	"hangdump/symbolize"
)

// A snippet is one function at address 0. What follows its end is data.
type snippet struct {
	*bytes.Reader
	end     uint64
	trusted bool
	machine elf.Machine
}

func (s snippet) Machine() elf.Machine { return cmp.Or(s.machine, elf.EM_X86_64) }
func (s snippet) GOT() uint64          { return 0 }

func (s snippet) Extent(addr uint64) (uint64, uint64, bool) { return 0, s.end, addr < s.end }
func (s snippet) Boundary(addr uint64) bool                 { return addr >= s.end }
func (s snippet) Returns(uint64) bool                       { return true }
func (s snippet) KeepsArguments(uint64) bool                { return s.trusted }
func (s snippet) Constant(uint64) bool                      { return false }
func (s snippet) Literal(uint64) (int32, bool)              { return 0, false }

func assemble(t *testing.T, source string) []byte {
	t.Helper()
	if _, err := exec.LookPath("objcopy"); err != nil || runtime.GOARCH != "amd64" {
		t.Skip("needs binutils for x86-64")
	}
	cmd := exec.Command("sh", "-c", "as -o a.o && objcopy -O binary -j .text a.o a.bin")
	cmd.Dir, cmd.Stdin = t.TempDir(), strings.NewReader(source+"\n")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	code, err := os.ReadFile(filepath.Join(cmd.Dir, "a.bin"))
	if err != nil {
		t.Fatal(err)
	}
	return code
}

// TestWhereArgumentsSurvive asks for the first argument at the call that is marked
// "here". Each register holds its DWARF number, and each word of the stack its address.
func TestWhereArgumentsSurvive(t *testing.T) {
	const inRBX, inR12, cfa = 3, 12, 0x1000
	const sp = cfa - 8 - 40
	const cases = "lea table(%rip),%rdx; movslq (%rdx,%rsi,4),%rax; add %rdx,%rax; jmp *%rax; "
	for _, c := range []struct {
		name, code, table string
		trusted           bool
		want              int
	}{
		{name: "saved register", code: "mov %edi,%ebx", want: inRBX},
		{name: "scratch register", code: "mov %edi,%ecx", want: unknown},
		{name: "moved on", code: "mov %edi,%ebx; call end; mov %ebx,%r12d; xor %ebx,%ebx", want: inR12},
		{name: "with a constant", code: "lea -2(%rdi),%ebx", want: inRBX + 2},
		{name: "low byte changed", code: "mov %edi,%ebx; sete %bl", want: unknown},
		{name: "high byte changed", code: "mov %edi,%ebx; mov $1,%bh", want: unknown},
		{name: "changed on one path", code: "mov %edi,%ebx; je 1f; mov %esi,%ebx; 1:", want: unknown},
		{name: "changed in a loop", code: "mov %edi,%ebx; 1: dec %ebx; jne 1b", want: unknown},
		{name: "exchanged", code: "mov %edi,%ebx; xchg %ebx,%ecx", want: unknown},
		{name: "written without being named", code: "mov %edi,%ebx; cpuid", want: unknown},
		{name: "copies that disagree", code: "mov %edi,%ebx; mov %edi,%r12d", want: unknown},
		{name: "after vzeroupper", code: "vzeroupper; mov %edi,%ebx", want: inRBX},
		{name: "undecodable", code: "mov %edi,%ebx; je 1f; .byte 0x06; 1:", want: unknown},
		{name: "spilled", code: "mov %edi,8(%rsp); lea 16(%rsp),%rsi; mov 8(%rsp),%eax", want: sp + 8},
		{name: "an outgoing argument", code: "mov %edi,(%rsp)", want: unknown},
		{name: "under a vector store", code: "mov %edi,8(%rsp); mov 8(%rsp),%eax; vmovups %xmm0,(%rsp)", want: unknown},
		{name: "inside an object", code: "mov %edi,8(%rsp); mov %rsp,%rsi; mov 8(%rsp),%eax", want: unknown},
		{name: "beside an object", code: "mov %edi,8(%rsp); mov %rsp,%rsi; mov 8(%rsp),%eax", trusted: true, want: sp + 8},
		{name: "address taken later", code: "mov %edi,8(%rsp); mov 8(%rsp),%eax; lea 8(%rsp),%rsi", trusted: true, want: unknown},
		{name: "under an indexed store", code: "mov %edi,8(%rsp); mov 8(%rsp),%eax; mov %eax,(%rsp,%rsi,4)", want: unknown},
		{name: "changed by a handler", code: "mov %edi,%ebx; jmp 1f; mov $1,%ebx; 1:", want: unknown},
		{name: "unknown jump", code: "mov %edi,%ebx; je 1f; jmp *%rsi; 1:", want: unknown},
		{name: "switch", code: "mov %edi,%ebx; cmp $1,%esi; ja 2f; " + cases + "1: nop; 2:", table: "1b-table, 2b-table, -table", want: inRBX},
		{name: "changed in a case", code: "mov %edi,%ebx; shr $31,%esi; " + cases + "1: inc %ebx; 2:", table: "2b-table, 1b-table", want: unknown},
		{name: "switch with no bound", code: "mov %edi,%ebx; " + cases + "1:", table: "1b-table", want: unknown},
	} {
		t.Run(c.name, func(t *testing.T) {
			code := assemble(t, "start: sub $40,%rsp; "+c.code+"; call end; here: ud2; end: table: .long "+c.table+"; .long here-start")
			here := uint64(binary.LittleEndian.Uint32(code[len(code)-4:]))
			place := Place{File: NewFile(snippet{bytes.NewReader(code), here + 2, c.trusted, 0}), Addr: here}
			memory := make([]byte, 2*cfa)
			for addr := 0; addr < len(memory); addr += 8 {
				binary.LittleEndian.PutUint64(memory[addr:], uint64(addr))
			}
			registers := func(number int) (uint64, bool) {
				if number == amd64.dwarf[rsp] {
					return sp, true
				}
				return uint64(number), true
			}
			locate := func(addr uint64) (Place, bool) { return Place{File: place.File, Addr: addr}, true }
			stack := NewStack([]Frame{{Place: place, CFA: cfa, Register: registers}}, bytes.NewReader(memory), locate)
			got := unknown
			if calls := stack.trace(0, 0, 0); len(calls) == 1 {
				if n, ok := calls[0].Argument(0, 4); ok {
					got = int(n)
				}
			}
			if got != c.want {
				t.Errorf("got %d, want %d", got, c.want)
			}
		})
	}
}

// A library is a real file, with the least that the analysis must be told.
type library struct{ *symbolize.Binary }

func (l library) Machine() elf.Machine { return l.ELF().Machine }
func (l library) GOT() uint64          { return l.ELF().Section(".got").Addr }

func (l library) Extent(addr uint64) (uint64, uint64, bool) {
	if fde := l.UnwindEntry(addr); fde != nil {
		return fde.Begin(), fde.End(), true
	}
	return 0, 0, false
}

func (l library) Boundary(addr uint64) bool {
	fn, _ := l.Function(addr)
	return fn.Start == addr && fn.Name != ""
}
func (l library) Returns(ret uint64) bool      { return l.Callee(ret) != "__stack_chk_fail" }
func (l library) KeepsArguments(uint64) bool   { return false }
func (l library) Constant(uint64) bool         { return false }
func (l library) Literal(uint64) (int32, bool) { return 0, false }

// The compiler's unwind tables know the depth of the stack at every call.
func TestStackDepthAgreesWithCompiler(t *testing.T) {
	var cache symbolize.Cache
	defer cache.Close()
	b, err := cache.Open("/usr/lib/x86_64-linux-gnu/libmpi.so.40")
	if err != nil {
		t.Skip(err)
	}
	functions, checked := 0, 0
	for sym := range b.Functions() {
		if !strings.HasPrefix(sym.Name, "PMPI_") {
			continue
		}
		functions++
		f, err := analyze(library{b}, sym.Start)
		if err != nil {
			t.Errorf("%s: %v", sym.Name, err)
			continue
		}
		for index, in := range f.insts {
			if in.Op != x86.CALL {
				continue
			}
			sp := f.before(index).regs[rsp]
			rules, err := b.UnwindEntry(in.addr).EstablishFrame(in.addr)
			if err != nil || sp.base != entrySP || rules.CFA.Rule != frame.RuleCFA || int(rules.CFA.Reg) != amd64.dwarf[rsp] {
				continue
			}
			if checked++; rules.CFA.Offset != 8-sp.offset {
				t.Errorf("%s at %#x: the stack is %d deep, not %d", sym.Name, in.addr, rules.CFA.Offset, 8-sp.offset)
			}
		}
	}
	if functions == 0 || checked < functions {
		t.Errorf("checked only %d calls in %d functions", checked, functions)
	}
}

// Any bytes are analysed or refused, without a panic.
func FuzzAnalyze(f *testing.F) {
	f.Add([]byte("\x53\x89\xfb\x48\x83\xec\x10\xe8\x00\x00\x00\x00\xff\xcb\x75\xf7\x48\x83\xc4\x10\x5b\xc3"))
	f.Add([]byte("\x83\xe6\x01\x48\x8d\x15\x0a\x00\x00\x00\x48\x63\x04\xb2\x48\x01\xd0\xff\xe0\xc3\xff\xff\xff\xff\xec\xff\xff\xff"))
	f.Add([]byte("\xfd\x7b\xb8\xa9\xfd\x03\x00\x91\xf3\x03\x00\x2a\x20\x00\x3f\xd6\xc0\x03\x5f\xd6"))
	f.Add([]byte("\x81\xff\x21\xf8\x78\x1b\x7e\x7c\xa6\x03\x89\x7d\x21\x04\x80\x4e\x20\x00\x80\x4e"))
	f.Fuzz(func(_ *testing.T, code []byte) {
		for machine := range cpus {
			fn, err := analyze(snippet{bytes.NewReader(code), uint64(len(code)), len(code)%2 == 0, machine}, 0)
			if err != nil {
				continue
			}
			for index := range fn.insts {
				fn.before(index)
			}
		}
	})
}
