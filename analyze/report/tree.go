package report

import (
	"slices"

	"hangdump/analyze"
	"hangdump/collect/ranges"
)

// A branch is a stretch of the merged call tree on which no class parts from the others.
type branch struct {
	steps    []step // outermost first
	classes  []int  // that pass through it, as indexes into the report's
	ranks    ranges.Set
	pids     []int
	count    int
	state    analyze.State // of a leaf, which may have no steps
	suspect  bool          // all its classes are
	children []*branch
}

// callTree merges the paths of the chosen classes, and returns the branches at the root.
func callTree(r *analyze.Report, chosen []int, full bool) []*branch {
	paths := classPaths(r.Classes)
	for _, i := range chosen {
		class := r.Classes[i]
		path := paths[i]
		if full && len(class.Frames) > 0 {
			path = wholePath(class.Frames)
		}
		// Ranks of two worlds must not meet in one set.
		if class.World != "" {
			path = append(path, step{name: "world " + class.World})
		}
		slices.Reverse(path)
		// The state is the last step, so that a stopped rank parts from the blocked ones.
		paths[i] = append(path, step{at: string(class.State)})
	}
	return treeBuilder{r, paths}.branches(chosen, 0)
}

type treeBuilder struct {
	report *analyze.Report
	paths  [][]step // outermost first
}

// branches parts classes by their step at depth.
func (t treeBuilder) branches(classes []int, depth int) []*branch {
	var found []*branch
	byStep := map[[2]string]*branch{}
	for _, i := range classes {
		if depth < len(t.paths[i]) {
			key := [2]string{t.paths[i][depth].name, t.paths[i][depth].at}
			if byStep[key] == nil {
				byStep[key] = new(branch)
				found = append(found, byStep[key])
			}
			byStep[key].classes = append(byStep[key].classes, i)
		}
	}
	for _, b := range found {
		t.fill(b, depth)
	}
	return found
}

func (t treeBuilder) fill(b *branch, depth int) {
	first, end := t.paths[b.classes[0]], depth
	parts := func(i int) bool { return end >= len(t.paths[i]) || !t.paths[i][end].same(first[end]) }
	for !slices.ContainsFunc(b.classes, parts) {
		end++
	}
	b.steps, b.children, b.suspect = first[depth:end], t.branches(b.classes, end), true
	if end == len(first) {
		b.steps, b.state = b.steps[:len(b.steps)-1], t.report.Classes[b.classes[0]].State
	}

	var sets []ranges.Set
	for _, i := range b.classes {
		class := t.report.Classes[i]
		sets, b.pids = append(sets, class.Ranks), append(b.pids, class.PIDs...)
		b.count += class.Count
		b.suspect = b.suspect && blamed(t.report, class)
	}
	b.ranks = ranges.Union(sets...)
}

// trunk returns a branch without steps, from which those of one world part.
func trunk(branches []*branch) *branch {
	root := &branch{children: branches}
	var sets []ranges.Set
	for _, b := range branches {
		root.classes, root.pids = append(root.classes, b.classes...), append(root.pids, b.pids...)
		sets, root.count = append(sets, b.ranks), root.count+b.count
	}
	root.ranks = ranges.Union(sets...)
	return root
}

// suspectsIn returns the ranks of a class that a finding names.
func suspectsIn(r *analyze.Report, class analyze.Class) ranges.Set {
	var sets []ranges.Set
	for _, finding := range r.Findings {
		if class.Suspect && finding.World == class.World {
			sets = append(sets, class.Ranks.Intersect(finding.Suspects))
		}
	}
	return ranges.Union(sets...)
}

// blamed reports whether a class is suspect as a whole. One rank of a deadlock
// can share its class with thousands of victims, who must not look guilty.
func blamed(r *analyze.Report, class analyze.Class) bool {
	suspects := suspectsIn(r, class)
	return class.Suspect && (suspects.IsZero() || suspects.Equal(class.Ranks))
}

// foremost returns the indexes of at most n classes: the first ones, and the
// largest, which is the rest of the job and without which the others mean little.
func foremost(classes []analyze.Class, n int) (chosen []int, largest int) {
	for i, class := range classes {
		if i < n {
			chosen = append(chosen, i)
		}
		if class.Count > classes[largest].Count {
			largest = i
		}
	}
	if largest >= n {
		chosen[n-1] = largest
	}
	return chosen, min(largest, n-1)
}
