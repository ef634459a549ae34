package logs

import (
	"slices"
	"strings"

	"hangdump/collect/internal/errorline"
	"hangdump/collect/internal/scan"
	"hangdump/collect/internal/text"
)

func isRule(l text.Line) bool { return len(l.Text) > 2 && !scan.Any(l.Text, scan.IsWord) }

func isFramed(line string) bool {
	return len(line) > 3 && !scan.Any(line[:3], scan.IsWord) && line[0] == line[2]
}

// dropHelpBoxes removes the paragraphs that Open MPI prints between two rules. They explain
// an error in general, and a reader of their own takes what is particular.
func dropHelpBoxes(lines []text.Line) []text.Line {
	const width, mostRows = 74, 64
	isEdge := func(l text.Line) bool { return len(l.Text) == width && strings.Trim(l.Text, "-") == "" }
	kept := make([]text.Line, 0, len(lines))
	for i := 0; i < len(lines); i++ {
		if isEdge(lines[i]) {
			box := lines[i+1 : min(len(lines), i+mostRows)]
			if end := slices.IndexFunc(box, isEdge); end >= 0 && isHelp(lines[i:i+end+2]) {
				i += end + 1
				continue
			}
		}
		kept = append(kept, lines[i])
	}
	return kept
}

// isHelp reports whether a box speaks of MPI, or has lost its first line to a reader of messages.
func isHelp(box []text.Line) bool {
	return box[1].Number > box[0].Number+1 ||
		slices.ContainsFunc(box, func(l text.Line) bool {
			return strings.Contains(l.Text, "Open MPI") || strings.Contains(l.Text, "MPI process")
		})
}

// foldBoxes makes one line of an error that takes several, and drops the rules between lines.
func foldBoxes(lines []text.Line) []text.Line {
	folded := make([]text.Line, 0, len(lines))
	for i := 0; i < len(lines); i++ {
		l := lines[i]
		if !scan.Any(l.Text, scan.IsWord) {
			continue
		}
		// Fortran's STOP has its reason on the line before.
		if n := len(folded) - 1; n >= 0 && errorline.IsStop(l.Text) && !isOwnError(folded[n]) && l.Number == folded[n].Number+1 {
			folded[n].Text += " " + l.Text
			continue
		}
		n := partsBelow(lines, i)
		for _, part := range lines[i+1 : i+1+n] {
			if !isRule(part) {
				l.Text += " " + part.Text
			}
		}
		folded, i = append(folded, l), i+n
	}
	return folded
}

// partsBelow returns the number of lines that belong to an error which begins at line i: the rest
// of its box, or the message below its banner.
func partsBelow(lines []text.Line, i int) int {
	const mostInBox, longestBanner = 4, 60
	l, below := lines[i], lines[i+1:]
	if isFramed(l.Text) || i > 0 && isRule(lines[i-1]) && lines[i-1].Number == l.Number-1 {
		n := slices.IndexFunc(below[:min(len(below), mostInBox+1)], isRule)
		if n > 0 && (isOwnError(l) || !isFramed(l.Text) && isOwnError(below[0])) {
			return n
		}
	}
	if len(below) == 0 || len(l.Text) > longestBanner || !isBanner(l.Text) {
		return 0
	}
	if isRule(below[0]) && len(below) > 1 {
		return 2
	}
	return 1
}

// isBanner reports whether a line announces an error and does not say what it is: "*** ERROR ***", "FATAL ERROR in solve:".
func isBanner(line string) bool {
	severity, isBare := errorline.Judge(line)
	_, after, hasColon := strings.Cut(line, ":")
	after = strings.TrimSpace(after)
	return severity == errorline.Declared && (isBare || hasColon && (after == "" || after[0] == '(' && strings.HasSuffix(after, ")")))
}
