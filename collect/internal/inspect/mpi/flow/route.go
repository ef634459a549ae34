package flow

import (
	"slices"

	"hangdump/collect/internal/memo"
)

// Limits on the search for a route.
const (
	maxRouteFunction = 1 << 13 // instructions
	maxGuards        = 96      // the last ones before the call
)

// An approach is what all threads have in common that stand at one call.
type approach struct {
	fn       *function
	index    int
	state    *state
	accesses *accesses
	order    []int  // the instructions, each after most that lead to it
	leads    []bool // to the call
	guards   []*guard
	routes   memo.Map[string, *Route] // by the guards' outcomes
}

// The outcomes of a guard.
const (
	undecided byte = iota
	jumped
	fellThrough
)

// A Route is the way by which a thread has come to the call in progress, from its function's entry or from
// the last time at that call. A branch is left out if it leads elsewhere, or if its condition is false and
// its variables are unchanged, as in "if (rank == 0)". Threads that have gone one way share a Route.
type Route struct {
	*approach
	only map[int]int // the one successor, of each branch that is decided
	on   []bool
}

// Route returns nil unless the code is for x86-64, and leads to the call.
func (c *Call) Route(roleOf func(ret uint64) Role) *Route {
	f := c.fn
	if f.cpu != amd64 || len(f.insts) > maxRouteFunction {
		return nil
	}
	a := c.Entry.File.approaches.Get(f.insts[c.index], func() *approach { return newApproach(c, roleOf) })
	outcomes := make([]byte, len(a.guards))
	for i, g := range a.guards {
		if taken, decided := g.taken(c); taken {
			outcomes[i] = jumped
		} else if decided {
			outcomes[i] = fellThrough
		}
	}
	return a.routes.Get(string(outcomes), func() *Route { return a.route(outcomes) })
}

func newApproach(c *Call, roleOf func(ret uint64) Role) *approach {
	f := c.fn
	a := &approach{
		fn: f, index: c.index, state: c.state, order: f.order(), leads: f.flood([]int{c.index}, -1, predecessors),
		accesses: c.Entry.File.accesses.Get(f, func() *accesses { return findAccesses(f, roleOf) }),
	}
	for _, index := range slices.Backward(a.order) {
		if in := f.insts[index]; isFork(in) && a.leads[in.succs[0]] && a.leads[in.succs[1]] && len(a.guards) < maxGuards {
			if g := a.guardAt(index); g != nil {
				a.guards = append(a.guards, g)
			}
		}
	}
	return a
}

func isFork(in *instruction) bool { return in.control == branches && len(in.succs) == 2 }

func (a *approach) route(outcomes []byte) *Route {
	r := &Route{approach: a, only: map[int]int{}}
	for index, in := range a.fn.insts {
		if in.stray && a.leads[index] {
			return nil // an exception's handler may have led here
		}
		if isFork(in) && a.leads[in.succs[0]] != a.leads[in.succs[1]] {
			r.only[index] = in.succs[slices.IndexFunc(in.succs, func(to int) bool { return a.leads[to] })]
		}
	}
	for i, g := range a.guards {
		in := a.fn.insts[g.branch]
		for _, to := range in.succs {
			if outcomes[i] != undecided && (outcomes[i] == jumped) == (a.fn.insts[to].addr == in.to) {
				r.only[g.branch] = to
			}
		}
	}
	if r.on = r.follow(-1); !r.on[a.index] {
		return nil // a variable has been changed through a pointer
	}
	return r
}

// follow marks what the route reaches without passing a barrier.
func (r *Route) follow(barrier int) []bool {
	return r.fn.flood([]int{0}, barrier, func(in *instruction) []int {
		if !isFork(in) {
			return in.succs
		}
		if to, decided := r.only[r.fn.byAddr[in.addr]]; decided {
			return []int{to}
		}
		return in.succs
	})
}

// MayHaveMade reports whether the call before a return address may lie on the route, which may be nil.
func (r *Route) MayHaveMade(ret uint64) bool {
	if r == nil {
		return true
	}
	index, ok := r.fn.calls[ret]
	return !ok || r.on[index]
}

// A Passage is another call in the function of a Route.
type Passage struct {
	Return uint64
	// Guard is the address after the branch by which the call was skipped, or 0 if it may have been made.
	Guard uint64
}

// Passages returns the calls before the one in progress, and those that were skipped, in the order of the code.
func (r *Route) Passages() (passages []Passage) {
	f := r.fn
	earlier, skippedBy := r.follow(r.index), make([]int, len(f.insts))
	for _, branch := range slices.Backward(r.order) {
		if _, decided := r.only[branch]; !decided || !earlier[branch] {
			continue
		}
		for work := slices.Clone(f.insts[branch].succs); len(work) > 0; {
			index := work[len(work)-1]
			if work = work[:len(work)-1]; !r.on[index] && skippedBy[index] == 0 {
				skippedBy[index], work = branch, append(work, f.insts[index].succs...)
			}
		}
	}
	for _, index := range r.order {
		switch in := f.insts[index]; {
		case in.control != calls:
		case earlier[index] && r.leads[index]:
			passages = append(passages, Passage{Return: in.next()})
		case skippedBy[index] != 0:
			passages = append(passages, Passage{in.next(), f.insts[skippedBy[index]].next()})
		}
	}
	return passages
}

// MustHaveMade reports whether every way along the route passes the call before a return address.
func (r *Route) MustHaveMade(ret uint64) bool {
	index, ok := r.fn.calls[ret]
	return ok && !r.follow(index)[r.index]
}
