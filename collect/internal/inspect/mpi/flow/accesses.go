package flow

import (
	"slices"

	x86 "golang.org/x/arch/x86/x86asm"
)

// accesses says which local and global variables the instructions of an x86-64 function read and write.
type accesses struct {
	reads  map[int]variableRead
	writes [][]write
	// wild marks the calls that may write any global.
	wild []bool
}

// A write is a store, or an address that is passed to a call.
type write struct {
	at   value
	size int64
	what value // the zero name's offset is a constant
}

// maxOutput is how much a library's call is taken to write behind an address: an MPI_Status.
const maxOutput = 24

func isVariable(at value) bool { return !at.narrow && (at.base == entrySP || at.base == loadBias) }

func findAccesses(f *function, roleOf func(ret uint64) Role) *accesses {
	a := &accesses{reads: map[int]variableRead{}, writes: make([][]write, len(f.insts)), wild: make([]bool, len(f.insts))}
	var starts []value
	f.walk(func(t step) {
		if t.control != calls {
			a.noteOperands(t)
			for _, w := range a.writes[t.index] {
				starts = append(starts, w.at)
			}
			return
		}
		role := roleOf(t.next())
		size := int64(maxOutput)
		if a.wild[t.index] = !role.Harmless && !role.Writes; a.wild[t.index] {
			size = maxObject
		}
		for i := range maxArguments {
			if at, ok := t.outgoing(i, false); ok && isVariable(at) {
				if starts = append(starts, at); role.Inputs&(1<<i) == 0 {
					a.writes[t.index] = append(a.writes[t.index], write{at, size, t.unknown()})
				}
			}
		}
	})
	// An object ends where the next begins that the function stores to, or passes on.
	for index, writes := range a.writes {
		for i := 0; i < len(writes) && f.insts[index].control == calls && !a.wild[index]; i++ {
			for _, next := range starts {
				if w := &writes[i]; next.base == w.at.base && next.offset > w.at.offset {
					w.size = min(w.size, next.offset-w.at.offset)
				}
			}
		}
	}
	return a
}

func (a *accesses) noteOperands(t step) {
	for i, arg := range t.Args {
		operand, ok := arg.(x86.Mem)
		if !ok || t.Op == x86.LEA || t.Op == x86.NOP {
			continue
		}
		at, exact := t.address(operand)
		if !isVariable(at) {
			continue
		}
		if i > 0 || t.effect == none || t.Op == x86.PUSH {
			if exact && t.MemBytes > 0 && t.MemBytes <= 8 {
				a.reads[t.index] = variableRead{t.index, operand, at}
			}
			continue
		}
		w := write{at, int64(t.MemBytes), t.unknown()}
		if !exact || w.size == 0 {
			w.size = maxObject
		} else if t.Op == x86.MOV {
			w.what = t.read(t.Args[1])
		}
		a.writes[t.index] = append(a.writes[t.index], w)
	}
}

func (a *accesses) mayWrite(index int, at value, size int64) bool {
	overlaps := func(w write) bool {
		return w.at.base == at.base && at.offset < w.at.offset+w.size && w.at.offset < at.offset+size
	}
	return a.wild[index] && at.base == loadBias || slices.ContainsFunc(a.writes[index], overlaps)
}

// walk visits each instruction that is reached, with the state before it.
func (f *function) walk(visit func(step)) {
	for index, head := range f.states {
		if head == nil {
			continue
		}
		for s := head.clone(); ; index = f.insts[index].succs[0] {
			t := step{s, f.insts[index], f, index}
			visit(t)
			if t.run(); len(t.succs) != 1 || f.isHead(t.succs[0]) {
				break
			}
		}
	}
}
