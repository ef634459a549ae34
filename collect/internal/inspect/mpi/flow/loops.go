package flow

import "slices"

// LoopDepth returns how many loops of the function at entry lie around the call
// before a return address. It is 0 where the code is not understood.
func (f *File) LoopDepth(entry, ret uint64) int { return f.depths(entry)[ret] }

// findDepths returns the depth of a function's calls that lie in loops, by their return addresses.
func (f *File) findDepths(code Code, entry uint64) map[uint64]int {
	g := &graph{code: code, cpu: f.cpu, byAddr: map[uint64]int{}}
	if g.grow(-1, entry) != nil {
		return nil
	}
	if slices.ContainsFunc(g.insts, isIndirectJump) { // only the dataflow finds a jump table's cases
		fn := f.function(entry)
		if fn == nil {
			return nil
		}
		g = &fn.graph
	}
	position := make([]int, len(g.insts))
	for i, index := range g.order() {
		position[index] = i
	}
	depths, budget := map[uint64]int{}, maxSteps
	for head, in := range g.insts {
		latches := slices.DeleteFunc(slices.Clone(in.preds), func(from int) bool { return position[from] < position[head] })
		if len(latches) == 0 {
			continue
		}
		body := g.reachable(latches, head, predecessors)
		if budget -= len(body); budget < 0 {
			return nil
		}
		if body[0] && head != 0 {
			continue // it can be entered in the middle, so where it ends is not known
		}
		body[head] = true
		for index := range body {
			if g.insts[index].control == calls {
				depths[g.insts[index].next()]++
			}
		}
	}
	return depths
}

func predecessors(in *instruction) []int { return in.preds }
func successors(in *instruction) []int   { return in.succs }

// reachable returns some instructions and all that they lead to, without passing a barrier.
func (g *graph) reachable(from []int, barrier int, next func(*instruction) []int) map[int]bool {
	seen := map[int]bool{}
	for work := slices.Clone(from); len(work) > 0; {
		index := work[len(work)-1]
		if work = work[:len(work)-1]; index != barrier && !seen[index] {
			seen[index], work = true, append(work, next(g.insts[index])...)
		}
	}
	return seen
}
