package flow

import (
	"debug/elf"
	"errors"
	"io"
	"slices"

	x86 "golang.org/x/arch/x86/x86asm"
)

// Code is a file of machine code, at its own addresses.
type Code interface {
	io.ReaderAt
	Machine() elf.Machine
	// GOT returns the address of the global offset table.
	GOT() uint64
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
	// Literal returns the number at addr, if that lies among the file's read-only data.
	Literal(addr uint64) (int32, bool)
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

// A control says where the thread goes after an instruction.
type control uint8

const (
	goesOn   control = iota // to the next instruction
	branches                // there, or to its target
	jumps
	calls
	stops // it returns, or traps
)

type instruction struct {
	addr    uint64
	size    int
	control control
	direct  bool // it names its target, which is to
	to      uint64
	padding bool

	// What it does on x86-64,
	x86.Inst
	effect effect
	// and on the other CPUs, where an indirect call or jump goes through a register.
	operations []operation
	through    int

	exit bool // a jump that leaves the function
	// stray marks the target of a jump from code that the entry does not lead
	// to, such as an exception's handler.
	stray        bool
	succs, preds []int
}

func (in *instruction) next() uint64 { return in.addr + uint64(in.size) }

// target returns where a direct call or jump leads.
func (in *instruction) target() (uint64, bool) { return in.to, in.direct }

// goTo makes the instruction one that leads to an address at a distance from itself.
func (in *instruction) goTo(c control, distance int64) {
	in.control, in.direct, in.to = c, true, in.addr+uint64(distance)
}

// A graph is the instructions that an entry leads to. The first is the entry.
type graph struct {
	code    Code
	cpu     *cpu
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
	if !ok && g.cpu.veneer != nil {
		start, end = addr, addr+g.cpu.veneer(g.code, addr)
		ok = end > start
	}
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
	if g.cpu.trim != nil {
		e.bytes = g.cpu.trim(e.bytes)
	}
	if addr >= e.end() {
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
	return g.cpu.decode(e.bytes[addr-e.start:], addr)
}

// onward returns the addresses to which an instruction is known to lead.
func (g *graph) onward(in *instruction) []uint64 {
	switch in.control {
	case stops:
		return nil
	case calls:
		if g.endsFunction(in) || !g.code.Returns(in.next()) {
			return nil
		}
		return []uint64{in.next()}
	}
	var to []uint64
	if in.control != jumps {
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
	_, isStub := g.cpu.stubSlot(g.code, to)
	return isStub || g.code.Boundary(g.cpu.entryOf(g.code, to))
}

// endsFunction reports whether nothing but padding follows an instruction.
func (g *graph) endsFunction(in *instruction) bool {
	e, _ := g.extentAt(in.addr)
	for addr := in.next(); addr < e.end(); {
		next, err := g.cpu.decode(e.bytes[addr-e.start:], addr)
		if err != nil || !next.padding {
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
		addr := e.start
		if local := e.start + ppc64LocalEntry; g.cpu.entryOf(g.code, local) == e.start {
			addr = local // a jump to a nameless function has skipped its global entry, which is no handler
		}
		for addr < e.end() {
			if index, ok := g.byAddr[addr]; ok {
				addr, padding = g.insts[index].next(), true
				continue
			}
			in, err := g.cpu.decode(e.bytes[addr-e.start:], addr)
			if err != nil {
				return err
			}
			if budget--; budget < 0 {
				return errTooLarge
			}
			if addr = in.next(); padding && in.padding {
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
