package flow

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	x86 "golang.org/x/arch/x86/x86asm"
)

// Code is a file of machine code, at its own addresses.
type Code interface {
	io.ReaderAt
	// Extent returns the bounds of the function, or part of one, at an address.
	Extent(addr uint64) (start, end uint64, ok bool)
	// Boundary reports whether a jump to addr enters a function that is to be
	// analysed on its own. Other jumps are followed, as into a cold part.
	Boundary(addr uint64) bool
	// Returns reports whether the call before a return address can come back.
	// It must say yes when in doubt.
	Returns(ret uint64) bool
	// KeepsArguments reports whether a function is trusted not to copy an argument
	// into a structure that its callees then change. LLVM mixes spilled registers
	// with such structures, so nothing else tells the two apart.
	KeepsArguments(entry uint64) bool
	// Constant reports whether the word at addr is set only by the linker.
	Constant(addr uint64) bool
}

// Limits that bound the time spent on one function.
const (
	maxInstructions = 60_000
	maxExtent       = 1 << 20
	maxSteps        = 40 * maxInstructions
)

var (
	errUndecodable = errors.New("an instruction cannot be decoded")
	errTooLarge    = errors.New("the function is too large")
	errJump        = errors.New("a jump's targets are unknown")
)

type instruction struct {
	x86.Inst
	addr   uint64
	effect effect
	exit   bool // a jump that leaves the function
	// stray marks the target of a jump from code that the entry does not lead
	// to, such as an exception's handler.
	stray        bool
	succs, preds []int
}

func (in *instruction) next() uint64 { return in.addr + uint64(in.Len) }

// target returns where a direct call or jump leads.
func (in *instruction) target() (uint64, bool) {
	rel, ok := in.Args[0].(x86.Rel)
	return in.next() + uint64(int64(rel)), ok
}

// A graph is the instructions that an entry leads to. The first is the entry.
type graph struct {
	code    Code
	insts   []*instruction
	byAddr  map[uint64]int
	extents []extent
}

type extent struct {
	start uint64
	bytes []byte
}

func (e extent) end() uint64 { return e.start + uint64(len(e.bytes)) }

func (g *graph) extentAt(addr uint64) (extent, error) {
	for _, e := range g.extents {
		if addr >= e.start && addr < e.end() {
			return e, nil
		}
	}
	start, end, ok := g.code.Extent(addr)
	if !ok {
		return extent{}, errUndecodable
	}
	if end-start > maxExtent || len(g.extents) > 64 {
		return extent{}, errTooLarge
	}
	e := extent{start, make([]byte, end-start)}
	if n, _ := g.code.ReadAt(e.bytes, int64(start)); n < len(e.bytes) {
		return extent{}, errUndecodable
	}
	g.extents = append(g.extents, e)
	return e, nil
}

func (g *graph) decodeAt(addr uint64) (*instruction, error) {
	e, err := g.extentAt(addr)
	if err != nil {
		return nil, err
	}
	return decode(e.bytes[addr-e.start:], addr)
}

var (
	endbr64    = []byte{0xf3, 0x0f, 0x1e, 0xfa}
	vzeroupper = []byte{0xc5, 0xf8, 0x77}
)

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
	in.effect = effectOf(&in.Inst)
	return in, nil
}

// stubSlot returns the GOT slot of the PLT entry at addr.
func stubSlot(code Code, addr uint64) (uint64, bool) {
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

// directCall decodes the call before a return address, if it names its target
// or a GOT slot. The bytes could be the end of another call, so the caller must
// confirm the target.
func directCall(code Code, ret uint64) link {
	var b [6]byte
	if n, _ := code.ReadAt(b[:], int64(ret)-int64(len(b))); n < len(b) {
		return link{}
	}
	isSlot := b[0] == 0xff && b[1] == 0x15
	return link{ret + uint64(int32(binary.LittleEndian.Uint32(b[2:]))), isSlot, isSlot || b[1] == 0xe8}
}

// onward returns the addresses to which an instruction is known to lead.
func (g *graph) onward(in *instruction) []uint64 {
	switch in.Op {
	case x86.RET, x86.UD2, x86.UD1, x86.HLT, x86.INT:
		return nil
	case x86.CALL:
		if g.endsFunction(in) || !g.code.Returns(in.next()) {
			return nil
		}
		return []uint64{in.next()}
	}
	var to []uint64
	if in.Op != x86.JMP {
		to = append(to, in.next())
	}
	if target, ok := in.target(); ok {
		if in.exit = g.leaves(in.addr, target); !in.exit {
			to = append(to, target)
		}
	}
	return to
}

func (g *graph) leaves(from, to uint64) bool {
	if e, _ := g.extentAt(from); to >= e.start && to < e.end() {
		return false
	}
	_, isStub := stubSlot(g.code, to)
	return isStub || g.code.Boundary(to)
}

// endsFunction reports whether nothing but padding follows an instruction.
func (g *graph) endsFunction(in *instruction) bool {
	e, _ := g.extentAt(in.addr)
	for addr := in.next(); addr < e.end(); {
		next, err := decode(e.bytes[addr-e.start:], addr)
		if err != nil || next.Op != x86.NOP {
			return false
		}
		addr = next.next()
	}
	return true
}

// grow adds an edge, from nowhere if from is negative, and all that it leads to.
func (g *graph) grow(from int, to uint64) error {
	type edge struct {
		from int
		to   uint64
	}
	for work := []edge{{from, to}}; len(work) > 0; {
		e := work[len(work)-1]
		work = work[:len(work)-1]
		index, seen := g.byAddr[e.to]
		if !seen {
			in, err := g.decodeAt(e.to)
			if err != nil {
				return err
			}
			if index = len(g.insts); index == maxInstructions {
				return errTooLarge
			}
			g.insts, g.byAddr[e.to] = append(g.insts, in), index
			for _, next := range slices.Backward(g.onward(in)) {
				work = append(work, edge{index, next})
			}
		}
		if e.from >= 0 && !slices.Contains(g.insts[e.from].succs, index) {
			g.insts[e.from].succs = append(g.insts[e.from].succs, index)
			g.insts[index].preds = append(g.insts[index].preds, e.from)
		}
	}
	return nil
}

// markStrays finds where code that was not reached joins code that was.
func (g *graph) markStrays() error {
	budget := maxInstructions
	for i := 0; i < len(g.extents); i++ { // it grows as cold parts are found
		e, padding := g.extents[i], true
		for addr := e.start; addr < e.end(); {
			if index, ok := g.byAddr[addr]; ok {
				addr, padding = g.insts[index].next(), true
				continue
			}
			in, err := decode(e.bytes[addr-e.start:], addr)
			if err != nil {
				return err
			}
			if budget--; budget < 0 {
				return errTooLarge
			}
			if addr = in.next(); padding && in.Op == x86.NOP {
				continue
			}
			onward := g.onward(in)
			padding = !slices.Contains(onward, addr)
			for _, to := range onward {
				if index, ok := g.byAddr[to]; ok {
					g.insts[index].stray = true
				} else if _, err := g.extentAt(to); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// order returns the instructions in reverse postorder, in which most are
// visited after all that lead to them.
func (g *graph) order() []int {
	var post []int
	visited := make([]int, len(g.insts)) // one more than the successors taken
	visited[0] = 1
	for path := []int{0}; len(path) > 0; {
		top := path[len(path)-1]
		succs := g.insts[top].succs
		if visited[top] > len(succs) {
			post, path = append(post, top), path[:len(path)-1]
			continue
		}
		next := succs[visited[top]-1]
		if visited[top]++; visited[next] == 0 {
			visited[next], path = 1, append(path, next)
		}
	}
	slices.Reverse(post)
	return post
}
