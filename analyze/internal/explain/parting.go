package explain

import (
	"cmp"
	"slices"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/verdict"
	"hangdump/analyze/internal/words"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// noteParting names the last frame that the classes share, and the branch that each took from it.
func noteParting(s scene, f verdict.Verdict, t *words.Text) {
	if f.Kind == verdict.Progressing || f.Kind == verdict.Unreachable || len(s.Classes) < 2 {
		return
	}
	// The suspects are set against the largest class of the rest.
	const mostSides = 3
	suspect := map[*job.Class]bool{}
	for _, m := range f.Culprits {
		suspect[m.Class] = true
	}
	classes := job.LargestFirst(s.Members.ByClass())
	sides := slices.DeleteFunc(slices.Clone(classes), func(g job.Group) bool { return !suspect[g[0].Class] })
	rest := slices.DeleteFunc(classes, func(g job.Group) bool { return suspect[g[0].Class] })
	sides = sides[:min(len(sides), mostSides-min(len(rest), 1))]
	if len(sides) > 0 {
		rest = rest[:min(len(rest), 1)]
	}
	sides = append(sides, rest[:min(len(rest), mostSides)]...)
	if len(sides) < 2 {
		return
	}

	trails := make([][]int, len(sides))
	for i, side := range sides {
		trails[i] = trail(side[0].Path)
	}
	frame := func(side, depth int) *snapshot.Frame {
		if depth >= len(trails[side]) {
			return nil
		}
		return sides[side][0].Path.Frames[trails[side][depth]]
	}
	allAlike := func(depth int, key func(*snapshot.Frame) string) bool {
		for i := range sides {
			if frame(i, depth) == nil || key(frame(i, depth)) != key(frame(0, depth)) {
				return false
			}
		}
		return true
	}
	function := func(f *snapshot.Frame) string { return job.ModuleName(f) + " " + f.Function }
	shared := -1
	for allAlike(shared+1, function) && (shared < 0 || allAlike(shared, words.Spot)) {
		shared++
	}
	if shared < 0 || frame(0, shared).Function == "" {
		return
	}

	var branches []string
	inLibrary, taken := false, map[string]bool{}
	for i, side := range sides {
		p, place := side[0].Path, ""
		if here := frame(i, shared); here.Line > 0 {
			place = " at " + words.Spot(here)
		}
		callee := side[0].Operation().Name
		if next := frame(i, shared+1); next != nil {
			if next.Function == "" && trails[i][shared] < p.Own {
				return // an offset in a library tells its user nothing
			}
			callee = cmp.Or(next.Function, words.Spot(next))
		} else if at := trails[i][shared]; callee == "" && at > 0 && side[0].Steady && side[0].State != job.Running {
			callee = p.Frames[at-1].Function
		}
		callee = cmp.Or(known.Statement(callee), callee)
		if callee == "" {
			branches = append(branches, words.WhoDoes(side, "stays", "stay")+place)
		} else {
			branches = append(branches, words.WhoDoes(side, "calls ", "call ")+callee+place)
		}
		inLibrary, taken[callee+place] = inLibrary || p.Within == known.Library, true
	}
	if len(taken) < 2 {
		return // the classes differ in something else, as a stopped rank does
	}
	// Where a library made the MPI calls, their names say little, and this says more.
	index := len(t.Evidence)
	if inLibrary && s.HasMPI() {
		index = 0
	}
	fork := frame(0, shared).Function
	if p := sides[0][0].Path; trails[0][shared] < p.Own && words.At(p) != "" {
		fork += ", below the call" + words.At(p)
	}
	t.Lead(index, "The call paths split in %s: %s.", fork, words.List(branches))
}

// trail returns the indexes of the application's and its libraries' frames, outermost first.
func trail(p *job.Path) (indexes []int) {
	for i := len(p.Frames) - 1; i >= max(p.Caller, p.Handler+1); i-- {
		if p.Owners[i] == known.Application || p.Owners[i] == known.Library && len(indexes) > 0 {
			indexes = append(indexes, i)
		}
	}
	return indexes
}
