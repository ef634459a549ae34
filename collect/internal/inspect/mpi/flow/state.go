// Package flow recovers the arguments of calls that are in progress, from
// machine code alone, on x86-64, arm64 and ppc64le.
//
// A function is analysed once, from its entry. Every value in a register or a
// stack slot gets a name, and where paths join only what all of them agree on
// is kept. That says, for each instruction, which places still hold a copy of
// an argument. A [Stack] then reads those places in one thread.
package flow

import (
	"math"
	"slices"
)

// maxArguments covers MPI_Sendrecv in Fortran.
const maxArguments = 13

// A name stands for a number that only a running process knows. Apart from the
// first few, names are made of an instruction's index and a role.
type name int32

const (
	zero          name = iota // the base of constants
	loadBias                  // the base of the file's own addresses
	entrySP                   // the stack pointer at the entry
	firstArgument             // and those that follow it
)

// Roles. A register's number is added to the first two.
const (
	result      = 0                // what the instruction left in the register
	joined      = maxRegisters     // what the register held where paths met
	loaded      = 2 * maxRegisters // what the instruction read from memory; a second load has the next number
	opaque      = loaded + 2       // anything else that it made
	newStack    = opaque + 1       // in place of result, for the stack pointer
	joinedStack = opaque + 2       // in place of joined
	perSite     = 128
)

func nameAt(index, role int) name { return name((index+1)*perSite + role) }

func (n name) site() (index, role int) { return int(n)/perSite - 1, int(n) % perSite }

func (n name) argument() (int, bool) {
	return int(n - firstArgument), n >= firstArgument && n < firstArgument+maxArguments
}

// isStack reports whether n is a base of stack addresses. Besides the entry's,
// each realignment or alloca makes a new one.
func (n name) isStack() bool {
	index, role := n.site()
	return n == entrySP || index >= 0 && role >= newStack
}

// nameIn names what an instruction left in a register, or what that held where paths met.
func (c *cpu) nameIn(register, index, role int) name {
	if register != c.sp {
		return nameAt(index, role+register)
	}
	if role == joined {
		return nameAt(index, joinedStack)
	}
	return nameAt(index, newStack)
}

// atEntry returns what a register other than an argument's holds at the entry.
func (c *cpu) atEntry(register int) value {
	if register == c.sp {
		return value{base: entrySP}
	}
	return value{base: firstArgument + maxArguments + name(register)}
}

// A value is a name plus a constant.
type value struct {
	base   name
	narrow bool // it holds for the low 32 bits only
	offset int64
}

func (v value) plus(n int64) value { v.offset += n; return v }
func (v value) low() value         { v.narrow = true; return v }
func (v value) isConstant() bool   { return v.base == zero && !v.narrow }
func (v value) onStack() bool      { return v.base.isStack() && !v.narrow }

// meet returns what holds if either v or w does.
func (v value) meet(w value) (value, bool) {
	if v == w {
		return v, true
	}
	return v.low(), v.base == w.base && int32(v.offset) == int32(w.offset)
}

// A slot is 4 or 8 bytes of the stack.
type slot struct {
	at, holds value
	size      int64
	private   bool // taken for a spilled register, wherever it lies
}

// A state is what is known before an instruction, whatever the path to it.
type state struct {
	cpu   *cpu
	regs  []value
	slots []slot
	// Code that we do not see can write through any address that was taken.
	// An object's size is unknown, so the lowest such address in each area
	// exposes all above it. GCC puts spilled registers below the objects.
	exposed [areas]int64
	// onStore, if it is set, is told of each word that is written.
	onStore func(at, v value)
}

// The areas of the stack.
const (
	locals = iota
	incoming
	dynamic
	areas
)

func areaOf(at value) int {
	switch {
	case at.base != entrySP:
		return dynamic
	case at.offset < 0:
		return locals
	}
	return incoming
}

func entryState(c *cpu, entry uint64) *state {
	s := &state{cpu: c, regs: make([]value, c.registers), exposed: [areas]int64{math.MaxInt64, math.MaxInt64, math.MaxInt64}}
	for r := range s.regs {
		s.regs[r] = c.atEntry(r)
	}
	if c.globalEntry != nil {
		s.regs[ppc64Entry] = value{base: loadBias, offset: int64(entry)}
	}
	for i := range maxArguments {
		arg := value{base: firstArgument + name(i)}
		if i >= len(c.arguments) {
			s.slots = append(s.slots, slot{at: s.stackArgument(i, true), holds: arg, size: 8})
		} else {
			s.regs[s.cpu.arguments[i]] = arg
		}
	}
	return s
}

func (s *state) clone() *state {
	c := *s
	c.regs, c.slots = slices.Clone(s.regs), slices.Clone(s.slots)
	return &c
}

func (s *state) slot(at value) (slot, bool) {
	for i := range s.slots {
		if s.slots[i].at == at {
			return s.slots[i], true
		}
	}
	return slot{}, false
}

// maxSlots keeps a function with thousands of variables cheap.
const maxSlots = 96

func (s *state) remember(o slot) {
	outgoing := s.regs[s.cpu.sp].plus(s.cpu.stackArguments)
	if len(s.slots) < maxSlots || o.at.base == outgoing.base && uint64(o.at.offset-outgoing.offset) < 8*maxArguments {
		o.holds.narrow = o.holds.narrow || o.size < 8
		s.slots = append(s.slots, o)
	}
}

func (s *state) forget(at value, size int64) {
	s.slots = slices.DeleteFunc(s.slots, func(o slot) bool {
		return o.at.base == at.base && o.at.offset < at.offset+size && at.offset < o.at.offset+o.size
	})
}

func (s *state) expose(v value) {
	if v.base.isStack() {
		s.exposed[areaOf(v)] = min(s.exposed[areaOf(v)], v.offset)
	}
}

func (s *state) isExposed(o slot) bool {
	return !o.private && o.at.offset+o.size > s.exposed[areaOf(o.at)]
}

// scribble accounts for a write to an unknown address.
func (s *state) scribble() { s.slots = slices.DeleteFunc(s.slots, s.isExposed) }

// join keeps in s what also holds in other, at the instruction of that index.
func (s *state) join(other *state, index int) (changed bool) {
	exposed := s.exposed
	for a := range exposed {
		exposed[a] = min(exposed[a], other.exposed[a])
	}
	for r, v := range s.regs {
		met, ok := v.meet(other.regs[r])
		if !ok {
			met = value{base: s.cpu.nameIn(r, index, joined)}
			// Other registers exposed an address when they took it. The frame
			// pointer did not, and may now be used without our knowing.
			if r == s.cpu.fp && (v.onStack() || other.regs[r].onStack()) {
				for _, lost := range [...]value{v, other.regs[r]} {
					if s.isFramePointer(lost) || other.isFramePointer(lost) {
						exposed = [areas]int64{math.MinInt64, math.MinInt64, math.MinInt64}
					}
				}
			}
		}
		changed = changed || met != v
		s.regs[r] = met
	}
	changed = changed || exposed != s.exposed
	s.exposed = exposed
	kept := s.slots[:0]
	for _, mine := range s.slots {
		theirs, found := other.slot(mine.at)
		met, ok := mine.holds.meet(theirs.holds)
		both := slot{mine.at, met, min(mine.size, theirs.size), mine.private && theirs.private}
		if found && ok {
			kept = append(kept, both)
		}
		changed = changed || !found || !ok || both != mine
	}
	s.slots = kept
	return changed
}

// isFramePointer reports whether v is the address of the link to the caller's frame.
func (s *state) isFramePointer(v value) bool {
	saved, ok := s.slot(v)
	return ok && saved.holds == s.cpu.atEntry(s.cpu.chained)
}

// outgoing returns argument i of a call or a tail call that is made in this state.
func (s *state) outgoing(i int, tail bool) (value, bool) {
	if i < len(s.cpu.arguments) {
		return s.regs[s.cpu.arguments[i]], true
	}
	o, ok := s.slot(s.stackArgument(i, tail))
	return o.holds, ok
}

// stackArgument returns the address of argument i. At an entry, and so at a tail
// call, a pushed return address lies below the arguments.
func (s *state) stackArgument(i int, atEntry bool) value {
	at := s.regs[s.cpu.sp].plus(s.cpu.stackArguments + 8*int64(i-len(s.cpu.arguments)))
	if atEntry {
		at = at.plus(s.cpu.pushed)
	}
	return at
}
