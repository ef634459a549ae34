package flow

// Argument returns the value that argument i, of 4 or 8 bytes, had at the entry.
func (c *Call) Argument(i, size int) (uint64, bool) {
	if i >= maxArguments {
		return 0, false
	}
	q := query{wide: size == 8, asked: map[question]answer{}}
	return q.value(c, value{base: firstArgument + name(i)})
}

// destination returns where c's call or jump leads. Function pointers are read
// again from where they were loaded, which is safe because the result is only
// used if it leads to the next frame.
func (c *Call) destination() (uint64, bool) {
	q := query{wide: true, reload: true, asked: map[question]answer{}}
	return q.value(c, c.fn.destination(c.index, c.state))
}

// A query looks for the number behind a name.
type query struct {
	wide   bool // all 64 bits are needed
	reload bool
	asked  map[question]answer
}

type question struct {
	call *Call
	name name
	wide bool
}

type answer struct {
	number uint64
	known  bool
}

const maxQuestions = 64

func (q query) value(c *Call, v value) (uint64, bool) {
	if v.narrow && q.wide {
		return 0, false
	}
	n, ok := q.name(c, v.base)
	return q.cut(n + uint64(v.offset)), ok
}

func (q query) cut(n uint64) uint64 {
	if q.wide {
		return n
	}
	return uint64(uint32(n))
}

func (q query) name(c *Call, n name) (uint64, bool) {
	switch n {
	case zero:
		return 0, true
	case loadBias:
		return c.Entry.Bias, true
	case entrySP:
		return c.stack.frames[c.frame].CFA - uint64(c.fn.cpu.pushed), true
	}
	if copies := q.copies(c, n); len(copies) > 0 {
		for _, other := range copies[1:] {
			if other != copies[0] {
				return 0, false
			}
		}
		return copies[0], true
	}
	asking := question{c, n, q.wide}
	if a, ok := q.asked[asking]; ok || len(q.asked) > maxQuestions {
		return a.number, a.known
	}
	q.asked[asking] = answer{} // caller and callee would ask each other for ever
	for _, ask := range [...]func(*Call, name) (uint64, bool){q.fromMemory, q.fromCallee, q.fromCaller} {
		if number, ok := ask(c, n); ok {
			q.asked[asking] = answer{number, true}
			return number, true
		}
	}
	return 0, false
}

// copies reads the places in c's frame that still hold n.
func (q query) copies(c *Call, n name) []uint64 {
	if c.to != nil {
		return nil
	}
	var found []uint64
	f := c.stack.frames[c.frame]
	holds := func(v value) bool { return v.base == n && (!v.narrow || !q.wide) }
	s := c.state
	if !f.Exact {
		s = s.clone()
		step{s, c.fn.insts[c.index], c.fn, len(c.fn.insts) + 1}.call()
	}
	for r, v := range s.regs {
		if number, ok := f.Register(s.cpu.dwarfNumber(r)); ok && holds(v) {
			found = append(found, q.cut(number-uint64(v.offset)))
		}
	}
	if n.isStack() {
		return found
	}
	sp := s.regs[s.cpu.sp]
	for _, o := range s.slots {
		if !holds(o.holds) || s.isExposed(o) || o.at.base == sp.base && o.at.offset < sp.offset ||
			areaOf(o.at) != incoming && !c.fn.reread[o.at] {
			continue
		}
		if addr, ok := q.pointer().value(c, o.at); ok {
			if number, ok := c.stack.word(addr, o.size); ok {
				found = append(found, q.cut(number-uint64(o.holds.offset)))
			}
		}
	}
	return found
}

func (q query) pointer() query { q.wide = true; return q }

// fromMemory repeats the load that n came from, if it would give the same.
func (q query) fromMemory(c *Call, n name) (uint64, bool) {
	from, ok := c.fn.loads[n]
	if !ok || !from.exact || from.at.onStack() || from.size != 8 {
		return 0, false
	}
	if !q.reload && (from.at.base != loadBias || !c.fn.code.Constant(uint64(from.at.offset))) {
		return 0, false
	}
	addr, ok := q.pointer().value(c, from.at)
	if !ok {
		return 0, false
	}
	number, ok := c.stack.word(addr, 8)
	return q.cut(number), ok
}

// fromCallee follows n into the function that c has passed it to.
func (q query) fromCallee(c *Call, n name) (uint64, bool) {
	if q.reload || c.to == nil && c.stack.frames[c.frame].Exact {
		return 0, false // while the callee is being looked for, or there is none
	}
	for i := range maxArguments {
		v, ok := c.state.outgoing(i, c.to != nil)
		if !ok || v.base != n || v.narrow && q.wide {
			continue
		}
		callee := c.to
		if callee == nil {
			calls := c.stack.Calls(c.frame - 1)
			if len(calls) == 0 || !calls[0].linked {
				break
			}
			callee = calls[0]
		}
		if number, ok := q.name(callee, firstArgument+name(i)); ok {
			return q.cut(number - uint64(v.offset)), true
		}
	}
	return 0, false
}

// fromCaller asks the function that passed n to c.
func (q query) fromCaller(c *Call, n name) (uint64, bool) {
	i, isArgument := n.argument()
	if !isArgument {
		return 0, false
	}
	caller := c.from
	if caller == nil && c.linked {
		caller = c.stack.last(c.frame + 1)
	}
	if caller == nil {
		return 0, false
	}
	v, ok := caller.state.outgoing(i, caller.to != nil)
	if !ok {
		return 0, false
	}
	return q.value(caller, v)
}
