package text

import (
	"slices"

	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// A tree is a merged call tree, outermost frame first, as padb and DDT print it.
// Processes that no child of a branch takes along end in that branch.
type tree struct {
	branches []branch // from the root to the last frame
	place    place
}

func (in *input) tree() *tree { return stateOf[tree](&in.states) }

// grewWithin reports whether the tree has a branch, and got its last frame within so many rows before l.
func (t *tree) grewWithin(rows int, l *line) bool {
	return len(t.branches) > 0 && l.row-t.place.row < rows
}

type branch struct {
	path
	indent int
	// The processes that have this frame, and those among them that go no deeper.
	ranks, left ranges.Set
	count       int
}

// grow adds a frame below the last one that has a smaller indent.
func (t *tree) grow(in *input, f frame, b branch, l *line) {
	t.prune(in, b.indent)
	if len(t.branches) >= maxDepth {
		return
	}
	t.place = l.place
	b.outermostFirst = true
	if n := len(t.branches); n > 0 {
		parent := &t.branches[n-1]
		if b.ranks.IsZero() {
			b.ranks = parent.ranks
		}
		if b.count < 0 {
			b.count = parent.count
		}
		b.at, b.addresses = parent.at, slices.Clip(parent.addresses)
		parent.left, parent.count = parent.left.Minus(b.ranks), parent.count-b.count
	} else if b.count < 0 {
		b.count = 1
	}
	b.left = b.ranks
	in.stacks.push(&b.path, f)
	t.branches = append(t.branches, b)
}

// prune ends the branches from this indent on.
func (t *tree) prune(in *input, indent int) {
	for n := len(t.branches); n > 0 && t.branches[n-1].indent >= indent; n-- {
		b := t.branches[n-1]
		t.branches = t.branches[:n-1]
		p := &record{owner: nobody, place: t.place, style: otherStyle, additive: true}
		p.ranks = b.left.String()
		if b.ranks.IsZero() {
			p.count = b.count
		}
		if p.ranks != "" || p.count > 0 {
			p.threads = []snapshot.Thread{{Samples: in.stacks.samples(&b.path)}}
			in.add(p)
		}
	}
}

func (t *tree) endRun(in *input) { t.prune(in, 0) }

// isInMPI reports whether the branch of this depth lies within an MPI call.
func (t *tree) isInMPI(in *input, depth int) bool {
	return known.Locate(in.stacks.samples(&t.branches[min(depth, len(t.branches))-1].path)[0].Stack.Frames).InMPI
}
