package flow

import (
	"encoding/binary"
	"io"

	"hangdump/collect/internal/memo"
)

// A File is one file's code together with the analyses made of it, so each is
// made once however many processes run it. It is safe for concurrent use.
type File struct {
	cpu      *cpu
	entry    func(addr uint64) uint64          // of the function that a call to addr enters
	function func(entry uint64) *function      // nil if nothing can be said of it
	stub     func(addr uint64) link            // of a PLT entry
	callee   func(ret uint64) link             // of a call that names it
	depths   func(entry uint64) map[uint64]int // see findDepths

	accesses   memo.Map[*function, *accesses]
	approaches memo.Map[*instruction, *approach]
}

// A link is the address of a function, or of the GOT slot that holds it.
type link struct {
	addr          uint64
	isSlot, found bool
}

// NewFile returns a File of which nothing is analysed yet, or nil for the code of an unknown CPU.
func NewFile(code Code) *File {
	c := cpus[code.Machine()]
	if c == nil {
		return nil
	}
	f := &File{
		cpu:   c,
		entry: func(addr uint64) uint64 { return c.entryOf(code, addr) },
		function: memo.Of(func(entry uint64) *function {
			fn, _ := analyze(code, entry)
			return fn
		}),
		stub: memo.Of(func(addr uint64) link {
			slot, ok := c.stubSlot(code, addr)
			return link{slot, true, ok && !code.Boundary(addr)}
		}),
		callee: memo.Of(func(ret uint64) link { return c.directCall(code, ret) }),
	}
	f.depths = memo.Of(func(entry uint64) map[uint64]int { return f.findDepths(code, entry) })
	return f
}

// A Place is an address of a file that a process has loaded.
type Place struct {
	File       *File
	Bias, Addr uint64
}

// A Frame is one frame of a thread.
type Frame struct {
	Place        // of the return address
	Exact bool   // the address is where the thread was interrupted instead
	Entry uint64 // of the function, if it is known to be entered there; else 0
	CFA   uint64
	// Register returns a register by its DWARF number.
	Register func(number int) (uint64, bool)
}

// A Stack reads the arguments of the calls in one thread's frames.
type Stack struct {
	frames []Frame
	memory io.ReaderAt
	locate func(addr uint64) (Place, bool)
	traced map[int][]*Call
}

// NewStack takes frames, innermost first, and a function that finds the file at an address.
func NewStack(frames []Frame, memory io.ReaderAt, locate func(addr uint64) (Place, bool)) *Stack {
	return &Stack{frames, memory, locate, map[int][]*Call{}}
}

// A Call is one entry into a function that has not returned.
type Call struct {
	Entry Place

	stack *Stack
	fn    *function
	frame int
	index int    // of the instruction that it has got to
	state *state // before that instruction

	from, to *Call // its neighbours in a series of tail calls
	linked   bool  // the first of the series is what the next outer frame called
}

// Direct reports whether the next outer frame made this very call, with no tail call between.
func (c *Call) Direct() bool { return c.linked }

// Calls returns the functions that were entered since the next outer frame made
// its call. All but the last have left by a tail call. It returns none if the
// frame's code is not understood.
func (s *Stack) Calls(frame int) []*Call {
	if calls, ok := s.traced[frame]; ok || frame < 0 || frame >= len(s.frames) {
		return calls
	}
	s.traced[frame] = nil
	f := s.frames[frame]
	var calls []*Call
	if target, ok := s.callTarget(frame + 1); ok {
		calls = s.trace(frame, target, maxTailCalls)
	}
	if len(calls) > 0 {
		calls[0].linked = true
	} else if f.File != nil && f.Entry != 0 {
		calls = s.trace(frame, f.Bias+f.Entry, 0)
	}
	s.traced[frame] = calls
	return calls
}

const maxTailCalls = 3

// callTarget returns the address that a frame has called.
func (s *Stack) callTarget(frame int) (uint64, bool) {
	if frame >= len(s.frames) || s.frames[frame].File == nil || s.frames[frame].Exact {
		return 0, false
	}
	f := s.frames[frame]
	if to := f.File.callee(f.Addr); to.isSlot {
		return s.word(f.Bias+to.addr, 8)
	} else if to.found {
		return f.Bias + to.addr, true
	}
	if c := s.last(frame); c != nil {
		return c.destination()
	}
	return 0, false
}

func (s *Stack) last(frame int) *Call {
	if calls := s.Calls(frame); len(calls) > 0 {
		return calls[len(calls)-1]
	}
	return nil
}

// trace finds the one way from an entry to where a frame stands.
func (s *Stack) trace(frame int, entry uint64, tailCalls int) []*Call {
	place, ok := s.throughStubs(entry)
	if !ok {
		return nil
	}
	f := s.frames[frame]
	fn := place.File.function(place.Addr)
	if fn == nil {
		return nil
	}
	at := func(index int) *Call {
		return &Call{Entry: place, stack: s, fn: fn, frame: frame, index: index, state: fn.before(index)}
	}
	index, ok := fn.calls[f.Addr]
	if f.Exact {
		index, ok = fn.byAddr[f.Addr]
	}
	if ok && place.File == f.File && place.Bias == f.Bias {
		c := at(index)
		// The unwinder must agree on the size of the frame.
		sp, known := f.Register(fn.cpu.dwarfNumber(fn.cpu.sp))
		depth := c.state.regs[fn.cpu.sp]
		if !known || depth.base == entrySP && sp != f.CFA+uint64(depth.offset-fn.cpu.pushed) {
			return nil
		}
		return []*Call{c}
	}
	if tailCalls == 0 {
		return nil
	}
	var found []*Call
	for _, index := range fn.exits {
		c := at(index)
		c.to = &Call{} // it has no frame to read, and no callee yet
		target, ok := c.destination()
		if !ok || c.state.regs[fn.cpu.sp] != (value{base: entrySP}) {
			continue
		}
		rest := s.trace(frame, target, tailCalls-1)
		switch {
		case len(rest) == 0:
		case found == nil:
			c.to, rest[0].from = rest[0], c
			found = append([]*Call{c}, rest...)
		case len(found) == 2 && len(rest) == 1 && found[1].Entry == rest[0].Entry:
			found[0].state.join(c.state, len(fn.insts)) // either jump may have been taken
		default:
			return nil
		}
	}
	return found
}

// throughStubs follows PLT entries to the function behind them.
func (s *Stack) throughStubs(addr uint64) (Place, bool) {
	for range maxTailCalls {
		place, ok := s.locate(addr)
		if !ok {
			break
		}
		stub := place.File.stub(place.Addr)
		if !stub.found {
			place.Addr = place.File.entry(place.Addr)
			return place, true
		}
		if addr, ok = s.word(place.Bias+stub.addr, 8); !ok {
			break
		}
	}
	return Place{}, false
}

func (s *Stack) word(addr uint64, size int64) (uint64, bool) {
	var b [8]byte
	n, _ := s.memory.ReadAt(b[:size], int64(addr))
	return binary.LittleEndian.Uint64(b[:]), int64(n) == size
}
