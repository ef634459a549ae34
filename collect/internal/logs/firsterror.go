package logs

import (
	"slices"
	"strings"

	"hangdump/collect/internal/errorline"
	"hangdump/collect/internal/scan"
	"hangdump/collect/internal/text"
	"hangdump/collect/snapshot"
)

// A firstError is the error with which a writer's last trouble began.
type firstError struct {
	text  string
	line  int
	end   int // the line of the trouble's last error
	age   int // the different lines that its writer has printed since then
	grade snapshot.Grade
}

func isRule(line string) bool { return !scan.Any(line, scan.IsWord) && len(line) > 2 }

func isFramed(line string) bool { return len(line) > 3 && isRule(line[:3]) && line[0] == line[2] }

// foldBoxes makes one line of an error's banner and the message below it, and drops the rules between lines.
func foldBoxes(lines []text.Line) []text.Line {
	const mostInBox = 4
	var folded []text.Line
	for i := 0; i < len(lines); i++ {
		l := lines[i]
		if !scan.Any(l.Text, scan.IsWord) {
			continue
		}
		inBox := isFramed(l.Text) || i > 0 && isRule(lines[i-1].Text) && lines[i-1].Number == l.Number-1
		if inBox || len(l.Text) < 24 || strings.HasSuffix(l.Text, ":") {
			if severity, isBanner := errorline.Judge(l.Text); severity >= errorline.Stated {
				isBanner = isBanner && !strings.Contains(l.Text, "exception") || strings.HasSuffix(l.Text, ":")
				below := lines[i+1:]
				if isBanner && len(below) > 0 && isRule(below[0].Text) {
					below, i = below[1:], i+1
				}
				n := slices.IndexFunc(below[:min(len(below), mostInBox+1)], func(l text.Line) bool { return isRule(l.Text) })
				if n < 0 || !inBox {
					if n = 0; isBanner {
						n = min(len(below), 1)
					}
				}
				for _, part := range below[:n] {
					l.Text += " " + part.Text
				}
				i += n
			}
		}
		folded = append(folded, l)
	}
	return folded
}

// notOwnErrors begin the lines of a Python traceback, and a field in one of Open MPI's help boxes.
var notOwnErrors = []string{"raise ", `File "`, "Error:   "}

// isOwnError reports whether a line tells of an error, and is not the source or the frame of one.
func isOwnError(l text.Line) bool {
	severity, _ := errorline.Judge(l.Text)
	isAnothers := func(start string) bool { return strings.HasPrefix(l.Text, start) }
	return severity >= errorline.Stated && !l.IsFrame() && !slices.ContainsFunc(notOwnErrors, isAnothers)
}

// troublesIn returns the indexes of the errors among one writer's lines. Those that follow
// one another closely are one trouble, as where each caller passes an error on.
func troublesIn(lines []text.Line) (troubles [][]int) {
	const maxGap = 3
	for i, l := range lines {
		if !isOwnError(l) {
			continue
		}
		if n := len(troubles) - 1; n >= 0 && i-troubles[n][len(troubles[n])-1] <= maxGap {
			troubles[n] = append(troubles[n], i)
		} else {
			troubles = append(troubles, []int{i})
		}
	}
	return troubles
}

// findFirstError returns the beginning of a writer's first fatal trouble, or else of its last, or nil.
func findFirstError(lines []text.Line) *firstError {
	troubles := troublesIn(lines)
	if len(troubles) == 0 {
		return nil
	}
	// An error after which the writer has gone on again and again is routine.
	const routine = 3
	survived := map[uint64]int{}
	for _, trouble := range troubles {
		for j, i := range trouble {
			if j+1 == len(trouble) || trouble[j+1] > i+1 {
				survived[snapshot.Shape(lines[i].Text)]++
			}
		}
	}
	isRoutine := func(i int) bool { return survived[snapshot.Shape(lines[i].Text)] >= routine }
	var found *firstError
	for _, trouble := range troubles {
		end := trouble[len(trouble)-1]
		if rare := slices.DeleteFunc(slices.Clone(trouble), isRoutine); len(rare) > 0 {
			trouble = rare
		}
		first := trouble[max(0, slices.IndexFunc(trouble, func(i int) bool { return !errorline.PassesOn(lines[i].Text) }))]
		found = &firstError{text: lines[first].Text, line: lines[first].Number, end: end, grade: snapshot.Doubted}
		if !isRoutine(first) {
			found.grade = gradeOf(lines[first:min(len(lines), end+3)])
		}
		if found.grade == snapshot.Fatal {
			break
		}
	}
	since := map[string]bool{} // unlabelled ranks print one line many times
	for _, l := range lines[found.end+1:] {
		since[l.Text] = true
	}
	found.age, found.end = len(since), lines[found.end].Number
	return found
}

// gradeOf judges a trouble by its lines, and the next few.
func gradeOf(lines []text.Line) snapshot.Grade {
	anySays := func(says func(string) bool) bool {
		return slices.ContainsFunc(lines, func(l text.Line) bool { return says(l.Text) })
	}
	isDeclared := func(line string) bool {
		severity, _ := errorline.Judge(line)
		return severity == errorline.Declared
	}
	switch {
	case anySays(errorline.GivesUp):
		return snapshot.Fatal
	case anySays(errorline.GoesOn), !anySays(isDeclared):
		return snapshot.Doubted
	}
	return snapshot.Declared
}
