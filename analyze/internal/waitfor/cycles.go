package waitfor

import (
	"slices"

	"hangdump/analyze/internal/job"
	"hangdump/collect/snapshot"
)

// A Step is one rank's wait for the next rank of a cycle or a chain.
type Step struct {
	Member *job.Member
	Wait   *snapshot.Wait
}

// A Cycle is ranks that wait for one another and for nothing that is stuck elsewhere.
type Cycle struct {
	Steps []Step // in order; the last waits for the first
	// Knot holds the cycle's ranks, and those of all cycles that meet it.
	Knot job.Group
}

// Cycles returns a shortest cycle of each knot of stuck ranks.
func (g *Graph) Cycles() []Cycle {
	component, components := g.components()
	parent := make([]int32, len(g.nodes))
	var cycles []Cycle
	for id, nodes := range components {
		if len(nodes) == 1 && len(g.out(int(nodes[0]))) == 0 || !g.isSink(nodes, component, int32(id+1)) {
			continue
		}
		slices.Sort(nodes)
		if cycle := g.shortestCycle(nodes, component, parent); len(cycle.Steps) > 0 {
			cycles = append(cycles, cycle)
		}
	}
	slices.SortFunc(cycles, func(a, b Cycle) int { return a.Knot[0].Index - b.Knot[0].Index })
	return cycles
}

// isSink reports whether no stuck node outside the component holds it up. A
// rank that could take a message from any source is not held up by those that
// have finished, so long as others have not.
func (g *Graph) isSink(nodes, component []int32, id int32) bool {
	members := 0
	for _, n := range nodes {
		if g.member(int(n)) != nil {
			members++
		}
	}
	for _, n := range nodes {
		for _, e := range g.out(int(n)) {
			finished := g.nodes[e.to].dead && g.nodes[n].any && members > 1
			if !g.released[e.to] && component[e.to] != id && !finished {
				return false
			}
		}
	}
	return true
}

// components finds the strongly connected components of the stuck nodes, by
// Tarjan's method with a stack of its own: a ring may be a million ranks long.
// A node's component is its index in the list plus one.
func (g *Graph) components() (component []int32, components [][]int32) {
	component = make([]int32, len(g.nodes))
	order, low := make([]int32, len(g.nodes)), make([]int32, len(g.nodes))
	type call struct{ node, next int32 }
	var calls []call
	var open []int32
	closed := make([]int32, 0, len(g.nodes))
	count := int32(0)
	enter := func(n int32) {
		count++
		order[n], low[n] = count, count
		calls, open = append(calls, call{n, g.nodes[n].first}), append(open, n)
	}
	for start := range g.nodes {
		if g.released[start] || order[start] != 0 {
			continue
		}
		for enter(int32(start)); len(calls) > 0; {
			top := &calls[len(calls)-1]
			n := top.node
			if top.next < g.nodes[n].end {
				to := g.edges[top.next].to
				top.next++
				if order[to] == 0 && !g.released[to] {
					enter(to)
				} else if order[to] != 0 && component[to] == 0 {
					low[n] = min(low[n], order[to])
				}
				continue
			}
			calls = calls[:len(calls)-1]
			if len(calls) > 0 {
				caller := calls[len(calls)-1].node
				low[caller] = min(low[caller], low[n])
			}
			if low[n] == order[n] {
				begin := len(closed)
				for last := int32(-1); last != n; {
					last, open = open[len(open)-1], open[:len(open)-1]
					component[last], closed = int32(len(components)+1), append(closed, last)
				}
				components = append(components, closed[begin:])
			}
		}
	}
	return component, components
}

// shortestCycle searches breadth first from a rank that names its peer, if
// there is one. parent is scratch space, with a node's predecessor plus one.
func (g *Graph) shortestCycle(nodes, component, parent []int32) Cycle {
	start := nodes[0]
	if i := slices.IndexFunc(nodes, func(n int32) bool { return g.namesPeer(n, component) }); i >= 0 {
		start = nodes[i]
	}
	alone := len(nodes) < 2 || g.member(int(nodes[1])) == nil
	queue := []int32{start}
	for i := 0; i < len(queue) && parent[start] == 0; i++ {
		from := queue[i]
		for _, e := range g.out(int(from)) {
			// A receive from any source is not waiting for its own rank.
			own := e.to == start && e.wait == nil && parent[from]-1 == start && !alone
			if component[e.to] == component[start] && parent[e.to] == 0 && !own {
				parent[e.to], queue = from+1, append(queue, e.to)
			}
		}
	}
	var cycle Cycle
	for _, n := range nodes {
		if m := g.member(int(n)); m != nil {
			cycle.Knot = append(cycle.Knot, m)
		}
	}
	if parent[start] == 0 { // only through one hub: each waits for any other
		for _, m := range cycle.Knot {
			cycle.Steps = append(cycle.Steps, Step{m, First(m)})
		}
		return cycle
	}
	for to := start; ; {
		from := parent[to] - 1
		if m := g.member(int(from)); m != nil {
			cycle.Steps = append(cycle.Steps, Step{m, g.waitBetween(from, to)})
		}
		to = from
		if to == start {
			slices.Reverse(cycle.Steps)
			return cycle
		}
	}
}

func (g *Graph) namesPeer(n int32, component []int32) bool {
	return slices.ContainsFunc(g.out(int(n)), func(e edge) bool {
		return e.wait != nil && g.member(int(e.to)) != nil && component[e.to] == component[n]
	})
}

func (g *Graph) waitBetween(from, to int32) *snapshot.Wait {
	for _, e := range g.out(int(from)) {
		if e.to == to {
			return e.wait
		}
	}
	return nil
}
