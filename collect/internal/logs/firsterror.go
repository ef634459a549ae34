package logs

import (
	"slices"
	"strings"

	"hangdump/collect/internal/errorline"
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

// writer returns the rank that the error names as its own, or NoRank.
func (e *firstError) writer() int {
	rank, _ := writerOf(e.text)
	return max(rank, rankInBox(e.text))
}

// notOwnErrors begin the lines of a Python traceback.
var notOwnErrors = []string{"raise ", `File "`}

// isOwnError reports whether a line tells of an error, and is not the source or the frame of one.
func isOwnError(l text.Line) bool {
	severity, _ := errorline.Judge(l.Text)
	isAnothers := func(start string) bool { return strings.HasPrefix(l.Text, start) }
	return (severity >= errorline.Stated || errorline.IsStop(l.Text)) && !l.IsFrame() && !slices.ContainsFunc(notOwnErrors, isAnothers)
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
		first := trouble[0]
		found = &firstError{text: lines[first].Text, line: lines[first].Number, end: end, grade: snapshot.Doubted}
		if !isRoutine(first) && !errorline.BlamesAnother(found.text) {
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
