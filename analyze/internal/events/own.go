package events

import (
	"strconv"

	"hangdump/collect/snapshot"
)

// Age returns the number of lines that were printed since an error in a rank's own log.
func Age(e *snapshot.Event) int {
	n, _ := strconv.Atoi(Fact(e, snapshot.EventAge))
	return n
}

// GradeOf returns that of a FirstError.
func GradeOf(e *snapshot.Event) snapshot.Grade { return snapshot.Grade(Fact(e, snapshot.EventGrade)) }
