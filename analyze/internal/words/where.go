package words

import (
	"fmt"
	"path"
	"slices"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/waitfor"
	"hangdump/collect/snapshot"
)

// Spot gives "solver.f90:88", or the best that there is of it.
func Spot(f *snapshot.Frame) string {
	switch {
	case f == nil:
		return ""
	case f.Line > 0 && f.File != "":
		return fmt.Sprintf("%s:%d", path.Base(f.File), f.Line)
	case f.Function != "":
		return f.Function
	case f.Absolute && f.Offset != 0:
		return fmt.Sprintf("%#x", f.Offset)
	case job.ModuleName(f) != "" && f.Offset != 0:
		return fmt.Sprintf("%s+%#x", job.ModuleName(f), f.Offset)
	}
	return job.ModuleName(f)
}

// At gives " at solver.f90:88" for the application's own line, or "".
func At(p *job.Path) string {
	f := p.OwnFrame()
	place := Spot(f)
	if place == "" {
		return ""
	}
	switch place {
	case f.Function:
		return " within " + place
	default:
		return " at " + place
	}
}

// Inside gives " in solve (solver.f90:88)", or what there is of it.
func Inside(p *job.Path) string {
	if f := p.OwnFrame(); f != nil && f.Function != "" && f.Line > 0 {
		return fmt.Sprintf(" in %s (%s)", f.Function, Spot(f))
	}
	if place := Spot(p.OwnFrame()); place != "" {
		return " in " + place
	}
	return ""
}

// Spots lists the distinct lines that the members stand at.
func Spots(g job.Group) []string {
	var found []string
	for _, class := range g.ByClass() {
		if place := Spot(class[0].Path.OwnFrame()); place != "" && len(found) <= MaxListed && !slices.Contains(found, place) {
			found = append(found, place)
		}
	}
	return found
}

// StartAt gives "; start at solver.f90:88" for a group's lines, or "".
func StartAt(g job.Group) string {
	if places := Spots(g); len(places) > 0 {
		return "; start at " + List(places)
	}
	return ""
}

// Compare advises to compare the lines of two groups.
func Compare(a, b job.Group) string {
	first, second := Spots(a), Spots(b)
	if x, y := Origin(waitfor.NonBlocking(a[0])), Origin(waitfor.NonBlocking(b[0])); x != y {
		return "compare " + Skipped(a[0]) + " with " + Skipped(b[0])
	}
	if len(first) == 0 || len(second) == 0 {
		return "compare the two calls"
	}
	if slices.Equal(first, second) {
		return "look at " + List(first)
	}
	return "compare " + List(first) + " with " + List(second)
}
