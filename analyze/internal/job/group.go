package job

import (
	"slices"

	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// A Group is some members of one world, in the order of their ranks. Groups
// share memory, so none may be changed in place. A large one is gone through
// on all cores, so the functions that its methods are given must only read.
type Group []*Member

// A run is neighbours in a group that have the same key.
type run[K comparable] struct {
	key        K
	first, end int
}

// runsOf is the pass that all others are made of. A large job has few runs.
func runsOf[K comparable](g Group, keyOf func(*Member) K) []run[K] {
	parts := inParts(len(g), func(first, end int) (runs []run[K]) {
		for i := first; i < end; i++ {
			if key, last := keyOf(g[i]), len(runs)-1; last >= 0 && runs[last].key == key {
				runs[last].end++
			} else {
				runs = append(runs, run[K]{key, i, i + 1})
			}
		}
		return runs
	})
	runs := parts[0]
	for _, part := range parts[1:] {
		if last := &runs[len(runs)-1]; last.key == part[0].key {
			last.end, part = part[0].end, part[1:]
		}
		runs = append(runs, part...)
	}
	return runs
}

// with appends neighbours to a group that will have at least size members. The
// first are not copied, as they are mostly all.
func (g Group) with(neighbours Group, size int) Group {
	if g == nil {
		return slices.Clip(neighbours)
	}
	if cap(g) < size {
		g = append(snapshot.MakeRows[*Member](size)[:0], g...)
	}
	return append(g, neighbours...)
}

// Where returns the members for which keep is true.
func (g Group) Where(keep func(*Member) bool) Group {
	runs, size := slices.DeleteFunc(runsOf(g, keep), func(r run[bool]) bool { return !r.key }), 0
	for _, r := range runs {
		size += r.end - r.first
	}
	var kept Group
	for _, r := range runs {
		kept = kept.with(g[r.first:r.end], size)
	}
	return kept
}

// Any reports whether is holds for some member.
func (g Group) Any(is func(*Member) bool) bool {
	return slices.Contains(inParts(len(g), func(first, end int) bool { return slices.ContainsFunc(g[first:end], is) }), true)
}

// Count returns the number of processes.
func (g Group) Count() int {
	if len(g) == 0 || !g[0].weighed {
		return len(g)
	}
	n := 0
	for _, r := range runsOf(g, func(m *Member) int32 { return m.weight }) {
		n += int(r.key) * (r.end - r.first)
	}
	return n
}

// Ranks returns the ranks of the members that have one.
func (g Group) Ranks() ranges.Set {
	return ranges.Union(inParts(len(g), func(first, end int) ranges.Set {
		var ranks ranges.Builder
		for _, m := range g[first:end] {
			ranks.Add(m.Rank)
		}
		return ranks.Set()
	})...)
}

// Hosts returns the members' hosts. A host may be there more than once.
func (g Group) Hosts() []string {
	var hosts []string
	for _, r := range runsOf(g, func(m *Member) string { return m.Host }) {
		if r.key != "" {
			hosts = append(hosts, r.key)
		}
	}
	return slices.Compact(hosts)
}

// Split parts a group by a key, in the order in which the keys first occur.
func Split[K comparable](g Group, keyOf func(*Member) K) []Group {
	runs, index := runsOf(g, keyOf), map[K]int{}
	var sizes []int
	partOf := make([]int, len(runs))
	for i, r := range runs {
		at, ok := index[r.key]
		if !ok {
			at, index[r.key], sizes = len(sizes), len(sizes), append(sizes, 0)
		}
		partOf[i], sizes[at] = at, sizes[at]+r.end-r.first
	}
	parts := make([]Group, len(sizes))
	for i, r := range runs {
		parts[partOf[i]] = parts[partOf[i]].with(g[r.first:r.end], sizes[partOf[i]])
	}
	return parts
}

// Firsts returns the first member of each part that Split would make. Where
// neighbours seldom agree, it takes far less time and memory.
func Firsts[K comparable](g Group, keyOf func(*Member) K) Group {
	firsts := func(among Group) (found Group) {
		seen := map[K]bool{}
		for _, m := range among {
			if key := keyOf(m); !seen[key] {
				seen[key], found = true, append(found, m)
			}
		}
		return found
	}
	return firsts(slices.Concat(inParts(len(g), func(first, end int) Group { return firsts(g[first:end]) })...))
}

// ByClass parts a group by the members' classes.
func (g Group) ByClass() []Group { return Split(g, func(m *Member) *Class { return m.Class }) }

// LargestFirst orders groups by size, and keeps the order of equals.
func LargestFirst(groups []Group) []Group {
	counts := make(map[*Member]int, len(groups))
	for _, g := range groups {
		counts[g[0]] = g.Count()
	}
	slices.SortStableFunc(groups, func(a, b Group) int { return counts[b[0]] - counts[a[0]] })
	return groups
}
