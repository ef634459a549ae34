package logs

import (
	"strings"

	"hangdump/collect/internal/text"
)

// foldPETSc keeps only the message of each of PETSc's reports. Their every line says "ERROR",
// and the last ones are advice.
func foldPETSc(lines []text.Line) []text.Line {
	const mark = "PETSC ERROR:"
	kept := lines[:0]
	due, at := map[int]int{}, map[int]int{} // by rank: the message's lines to come, and its index
	for _, l := range lines {
		rest, isPETSc := strings.CutPrefix(l.Text, mark)
		rest = strings.Trim(rest, " !.")
		switch {
		case !isPETSc, strings.HasPrefix(rest, "Caught signal"):
			kept = append(kept, l)
		case strings.Contains(rest, "-- Error Message"):
			due[l.Rank] = 2 // the kind of error, and its particulars
		case due[l.Rank] == 0, strings.HasPrefix(rest, "See "), strings.HasPrefix(rest, "--"), rest == "Signal received":
			due[l.Rank] = 0
		case due[l.Rank] == 2:
			l.Text = mark + " " + rest
			due[l.Rank], at[l.Rank], kept = 1, len(kept), append(kept, l)
		default:
			kept[at[l.Rank]].Text += ": " + rest
			due[l.Rank] = 0
		}
	}
	return kept
}
