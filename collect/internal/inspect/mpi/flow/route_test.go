package flow

import (
	"bytes"
	"encoding/binary"
	"testing"
)

// TestWhatARouteSkips asks about the call that is marked "there", at the one marked "here". All
// memory holds zeros. The call marked "own" is the application's, and the others are a library's.
func TestWhatARouteSkips(t *testing.T) {
	const cfa = 0x1000
	const guarded, global = "cmpl $0,8(%rsp); je 1f; call end; there: 1: ", "cmpl $0,end(%rip); je 1f; call end; there: 1: "
	for _, c := range []struct {
		name, code, want string
	}{
		{"a false condition", guarded, "skipped"},
		{"a true condition", "cmpl $0,8(%rsp); jne 1f; call end; there: 1:", "made"},
		{"the variable is set afterwards", guarded + "movl $0,8(%rsp)", "perhaps"},
		{"a part of it is", guarded + "movb $0,9(%rsp)", "perhaps"},
		{"its neighbour is", guarded + "movl $0,12(%rsp)", "skipped"},
		{"it is passed to a call", guarded + "lea 8(%rsp),%rdi; call end", "perhaps"},
		{"a structure around it is", guarded + "lea 4(%rsp),%rdi; call end", "perhaps"},
		{"an array around it is written", guarded + "movl $0,(%rsp,%rsi,4)", "perhaps"},
		{"a global, and a library's call", global + "call end", "skipped"},
		{"a global, and a call of the application's", global + "call end; own:", "perhaps"},
		{"a loop that has ended", "2: cmpl $0,8(%rsp); je 1f; call end; there: decl 8(%rsp); jmp 2b; 1:", "perhaps"},
		{"false in every round", "2: " + guarded + "decl 12(%rsp); jne 2b", "skipped"},
		{"a branch that leads elsewhere", "test %edi,%edi; jne 1f; call end; there: ret; 1:", "skipped"},
	} {
		t.Run(c.name, func(t *testing.T) {
			code := assemble(t, "start: sub $40,%rsp; "+c.code+"; call end; here: ud2; end: .long 0\n"+
				".ifndef own\nown = start\n.endif\n.long own-start, there-start, here-start")
			mark := func(fromEnd int) uint64 { return uint64(binary.LittleEndian.Uint32(code[len(code)-4*fromEnd:])) }
			own, there, here := mark(3), mark(2), mark(1)
			file := NewFile(snippet{Reader: bytes.NewReader(code), end: here + 2})
			registers := func(number int) (uint64, bool) { return cfa - 8 - 40, number == amd64.dwarf[rsp] }
			locate := func(addr uint64) (Place, bool) { return Place{File: file, Addr: addr}, true }
			frame := Frame{Place: Place{File: file, Addr: here}, CFA: cfa, Register: registers}
			calls := NewStack([]Frame{frame}, bytes.NewReader(make([]byte, 2*cfa)), locate).trace(0, 0, 0)
			if len(calls) != 1 {
				t.Fatal("the code is not understood")
			}
			route, got := calls[0].Route(func(ret uint64) Role { return Role{Harmless: ret != own} }), "absent"
			for _, p := range route.Passages() {
				switch {
				case p.Return != there:
				case p.Guard != 0:
					got = "skipped"
				case route.MustHaveMade(there):
					got = "made"
				default:
					got = "perhaps"
				}
			}
			if got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}
