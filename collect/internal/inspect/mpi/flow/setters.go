package flow

import "slices"

// A Setter is an instruction that has given a variable its value.
type Setter struct {
	Next   uint64 // the address after it
	IsCall bool   // which was given the variable's address
	what   value
}

// Setters returns the instructions of which one has last set the variable that a call on the route takes as an
// argument, by value or by reference. There are none unless all ways to that call are accounted for.
func (r *Route) Setters(ret uint64, argument int, byReference bool) (setters []Setter) {
	call, ok := r.fn.calls[ret]
	if !ok {
		return nil
	}
	variable, ok := r.fn.before(call).outgoing(argument, false)
	if ok && !byReference {
		variable, ok = r.loadedFrom(call, variable)
	}
	if !ok || !isVariable(variable) {
		return nil
	}
	seen := make([]bool, len(r.fn.insts))
	for work := r.cameFrom(nil, call); len(work) > 0; {
		index := work[len(work)-1]
		if work = work[:len(work)-1]; seen[index] {
			continue
		}
		seen[index] = true
		in, writes := r.fn.insts[index], r.accesses.writes[index]
		if i := slices.IndexFunc(writes, func(w write) bool { return w.at == variable }); i >= 0 && !r.accesses.wild[index] {
			if _, isParameter := writes[i].what.base.argument(); isParameter {
				return nil
			}
			setters = append(setters, Setter{in.next(), in.control == calls, writes[i].what})
			continue
		}
		// A library's call writes a handle or a number only if it is given that very variable.
		if (in.control != calls || r.accesses.wild[index]) && r.accesses.mayWrite(index, variable, 4) || index == 0 {
			return nil
		}
		work = r.cameFrom(work, index)
	}
	return setters
}

// cameFrom appends the instructions from which the route may lead to one.
func (r *Route) cameFrom(list []int, index int) []int {
	for _, from := range r.fn.insts[index].preds {
		if to, decided := r.only[from]; r.on[from] && (!decided || to == index) {
			list = append(list, from)
		}
	}
	return list
}

// loadedFrom returns the one variable that gave a value, among those that are read just before a call.
func (r *Route) loadedFrom(call int, v value) (variable value, found bool) {
	f := r.fn
	for index := call; !f.isHead(index); {
		if index = f.insts[index].preds[0]; f.insts[index].control == calls {
			break
		}
		read, ok := r.accesses.reads[index]
		if !ok || (step{f.before(index), f.insts[index], f, index}).load(read.operand).low() != v.low() {
			continue
		}
		if found && variable != read.at {
			return value{}, false
		}
		variable, found = read.at, true
	}
	return variable, found
}

// Constant returns the 32 bits of an argument of a call on the route, if the code leaves only one number.
func (r *Route) Constant(ret uint64, argument int, byReference bool) (int32, bool) {
	if call, ok := r.fn.calls[ret]; ok {
		switch v, ok := r.fn.before(call).outgoing(argument, false); {
		case ok && !byReference && v.base == zero:
			return int32(v.offset), true
		case ok && byReference && v.base == loadBias && !v.narrow:
			if n, ok := r.fn.code.Literal(uint64(v.offset)); ok {
				return n, true
			}
		}
	}
	setters := r.Setters(ret, argument, byReference)
	if len(setters) == 0 || slices.ContainsFunc(setters, func(s Setter) bool { return s.what.base != zero || s.what != setters[0].what }) {
		return 0, false
	}
	return int32(setters[0].what.offset), true
}
