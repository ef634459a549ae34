package flow

// A Role says what a call does to a variable whose address it is given.
type Role struct {
	// Writes says that it stores a new value through the argument with the index Through.
	Writes  bool
	Through int
	// Harmless says that it stores no such value. A call that has neither may do anything.
	Harmless bool
	// Inputs has a bit for each argument through which it only reads.
	Inputs uint16
}

// maxObject is how far below a variable the address may lie through which an unknown call reaches it.
const maxObject = 1 << 10

// Writers returns the calls of which one has last written a variable, by their
// return addresses. The variable lies at an offset from where an argument of the
// call in progress points. There are none unless all ways to that call are accounted for.
func (c *Call) Writers(argument int, offset int64, roleOf func(ret uint64) Role) (writers []uint64) {
	variable, ok := c.state.outgoing(argument, false)
	if variable = variable.plus(offset); !ok || !isFixed(variable) {
		return nil
	}
	f, seen := c.fn, map[int]bool{}
	for work := append([]int(nil), f.insts[c.index].preds...); len(work) > 0; {
		index := work[len(work)-1]
		if work = work[:len(work)-1]; seen[index] {
			continue
		}
		seen[index] = true
		in := f.insts[index]
		if index == 0 && variable.base != entrySP {
			return nil // a caller may have written it
		}
		if in.control == calls && index != c.index {
			switch role := roleOf(in.next()); {
			case role.Writes:
				at, ok := f.before(index).outgoing(role.Through, false)
				if ok && at == variable {
					writers = append(writers, in.next())
					continue
				}
				if !ok || !isFixed(at) {
					writers = append(writers, in.next())
				}
			case !role.Harmless && mayReach(f.before(index), variable):
				return nil
			}
		}
		work = append(work, in.preds...)
	}
	return writers
}

// isFixed reports whether an address is the same wherever in its function it is used.
func isFixed(v value) bool {
	_, isArgument := v.base.argument()
	return !v.narrow && (v.base == entrySP || v.base == loadBias || v.base == zero || isArgument)
}

// mayReach reports whether a call that is made in a state may write a variable.
func mayReach(s *state, variable value) bool {
	if variable.base != entrySP {
		return true
	}
	for i := range maxArguments {
		if v, ok := s.outgoing(i, false); ok && v.base == entrySP && uint64(variable.offset-v.offset) < maxObject {
			return true
		}
	}
	return false
}
