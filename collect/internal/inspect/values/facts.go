package values

import (
	"slices"

	"github.com/go-delve/delve/pkg/dwarf/regnum"

	"hangdump/collect/internal/unwind"
	"hangdump/collect/snapshot"
)

// facts is what a function's code says of a variable at one of its addresses.
type facts struct {
	unset bool // nothing can have given it a value yet
	uses  snapshot.Uses
}

// A question is about one number in an object. Its addresses are counted from the frame, or are the file's own.
type question struct {
	global      bool
	whole, part span
	sp, fp      int64
	untracked   bool
	register    int // one more than that which holds it, if any does
}

type span struct{ start, end int64 }

func (s span) overlaps(start int64, size int) bool {
	return start < s.end && s.start < start+int64(size)
}

// factsOf answers for size bytes at an offset in the object at addr.
func (f *frame) factsOf(addr, objectSize, offset uint64, size int, untracked bool) facts {
	q, origin := question{untracked: untracked}, f.CFA
	switch {
	case f.ofInstant && f.sp-redZone <= addr && addr < f.CFA:
		fp, _ := f.Regs.Get(regnum.AMD64_Rbp)
		q.sp = int64(f.sp - f.CFA)
		if f.sp <= fp && fp < f.CFA {
			q.fp = int64(fp - f.CFA)
		}
	case f.Module.Binary.IsWritable(addr - f.Module.Bias):
		q, origin = question{global: true}, f.Module.Bias
	default:
		return facts{}
	}
	start := int64(addr - origin)
	q.whole = span{start, start + int64(objectSize)}
	q.part = span{start + int64(offset), start + int64(offset) + int64(size)}
	return f.ask(q)
}

func (f *frame) factsOfRegister(n int) facts { return f.ask(question{register: n + 1}) }

func (f *frame) ask(q question) facts {
	return f.facts.Get(q, func() facts {
		code := f.function()
		if code != nil && code.stepAt(f.addr) >= 0 {
			return code.answer(q, code.stepAt(f.addr))
		}
		if q.untracked {
			return facts{uses: snapshot.MaybeUnset}
		}
		return facts{}
	})
}

// touching is the steps that do something with one number.
type touching struct {
	setters     []int // that may give it its first value
	readers     []int
	writers     []int
	overwriters []int // the writers that do not read it
}

func (f *function) answer(q question, here int) (a facts) {
	if q.register != 0 {
		return facts{uses: f.usesOfRegister(q.register-1, here)}
	}
	t := f.touching(q)
	for _, i := range t.readers {
		if f.decides(i) {
			a.uses |= snapshot.Tested
		}
		if f.countsAt(i, t) && (q.global || f.loops[i] != 0) {
			a.uses |= snapshot.Counts
		}
	}
	if slices.ContainsFunc(t.writers, func(i int) bool { return f.sameLoop(i, here) }) {
		a.uses |= snapshot.Updated
	}
	if q.global {
		return a
	}
	isPassed := slices.ContainsFunc(t.readers, func(i int) bool { return f.nextCall(i) == here })
	if !isPassed && !f.leadsTo([]int{here}, t.readers, t.overwriters) {
		a.uses |= snapshot.Dead
	}
	if f.surelySet(here, t.setters) {
		return a
	}
	var after []int
	for _, i := range t.setters {
		after = append(after, f.steps[i].next...)
	}
	// A compiler that tracks a variable gives its slot wherever any path has set it.
	if onSomePath := f.leadsTo(after, []int{here}, nil); onSomePath || q.untracked {
		a.uses |= snapshot.MaybeUnset
		a.unset = !onSomePath
	}
	return a
}

func (f *function) usesOfRegister(n, here int) (uses snapshot.Uses) {
	var setters []int
	for i, s := range f.steps {
		if s.register != n {
			continue
		}
		setters = append(setters, i)
		if s.addsOne && f.sameLoop(i, here) {
			uses |= snapshot.Counts | snapshot.Updated
		}
	}
	// Until the function writes such a register, it holds something of the caller's.
	if slices.Contains(unwind.AMD64.CalleeSaved, n) && !f.surelySet(here, setters) {
		uses |= snapshot.MaybeUnset
	}
	return uses
}

func (f *function) touching(q question) (t touching) {
	for _, i := range f.touches {
		a := f.steps[i].access
		at := a.offset
		switch {
		case q.global != (a.base == inFile):
			continue
		case a.base == fromSP:
			at += q.sp
		case a.base == fromFP:
			at += q.fp
		}
		switch {
		case a.mode == takesAddress:
			if q.whole.overlaps(at, 1) {
				user := f.nextCall(i)
				t.setters, t.readers = append(t.setters, user), append(t.readers, user)
			}
		case !q.part.overlaps(at, a.size):
		case a.mode == stores:
			t.setters, t.overwriters = append(t.setters, i), append(t.overwriters, i)
			t.writers = append(t.writers, i)
		case a.mode == updates:
			t.readers, t.writers = append(t.readers, i), append(t.writers, i)
		default:
			t.readers = append(t.readers, i)
		}
	}
	return t
}

func (f *function) sameLoop(a, b int) bool { return f.loops[a] != 0 && f.loops[a] == f.loops[b] }

// nextCall returns the call for which a step may be setting up an argument, or else that step.
func (f *function) nextCall(taken int) int {
	const longestSetUp = 64
	for i := taken; i < min(taken+longestSetUp, len(f.steps)); i++ {
		if kind := f.steps[i].kind; kind == call {
			return i
		} else if kind != plain {
			break
		}
	}
	return taken
}

// decides reports whether a branch follows a read, before any result is put away.
func (f *function) decides(read int) bool {
	const longestTest = 8
	for _, s := range f.steps[read:min(read+longestTest, len(f.steps))] {
		if s.kind != plain || s.access.mode == stores || s.access.mode == updates {
			return s.kind == branch
		}
	}
	return false
}

// countsAt reports whether a read begins "n++", in one instruction or in three.
func (f *function) countsAt(read int, t touching) bool {
	if s := f.steps[read]; s.access.mode == updates {
		return s.addsOne
	}
	return read+2 < len(f.steps) && f.steps[read+1].addsOne && slices.Contains(t.overwriters, read+2)
}

// surelySet reports whether every path to here sets a variable. A loop that lies behind is taken to have run.
func (f *function) surelySet(here int, setters []int) bool {
	behind := map[int]bool{}
	for _, i := range setters {
		if loop := f.loops[i]; loop != 0 && loop != f.loops[here] {
			behind[loop] = true
		}
	}
	stops := slices.Clone(setters)
	for i, loop := range f.loops {
		if behind[loop] {
			stops = append(stops, i)
		}
	}
	entry, goal := []int{0}, []int{here}
	return f.leadsTo(entry, goal, nil) && !f.leadsTo(entry, goal, stops)
}

// leadsTo reports whether a path from some start gets to some goal without passing a stop.
func (f *function) leadsTo(starts, goals, stops []int) bool {
	const isGoal, isClosed = 1, 2
	marks := make([]uint8, len(f.steps))
	for _, i := range stops {
		marks[i] = isClosed
	}
	for _, i := range goals {
		marks[i] = isGoal
	}
	for work := slices.Clone(starts); len(work) > 0; {
		i := work[len(work)-1]
		work = work[:len(work)-1]
		switch marks[i] {
		case isGoal:
			return true
		case 0:
			marks[i], work = isClosed, append(work, f.steps[i].next...)
		}
	}
	return false
}
