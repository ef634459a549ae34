package text

import (
	"strings"

	"hangdump/collect/internal/errorline"
	"hangdump/collect/snapshot"
)

// recentLines are the latest lines that no format reads. A program that gives up
// mostly says why just before.
type recentLines struct {
	lines [4]struct {
		text string
		owner
		place
	}
	next int
}

func (r *recentLines) note(l *line) {
	slot := &r.lines[r.next%len(r.lines)]
	slot.text, slot.owner, slot.place = l.text, l.owner, l.place
	r.next++
}

func (r *recentLines) latest() string { return r.lines[(r.next+len(r.lines)-1)%len(r.lines)].text }

// beginningWith returns a recent line by the writer of another, that begins with a prefix.
func (r *recentLines) beginningWith(prefix string, by *line) (line, bool) {
	for _, l := range r.lines {
		if strings.HasPrefix(l.text, prefix) && l.rank == by.rank {
			return line{text: l.text, place: l.place}, true
		}
	}
	return line{}, false
}

// quoteRecentErrors logs the recent errors that can be by the process whose failure is at this row.
func (in *input) quoteRecentErrors(failure *event, row int) {
	const maxDistance = 12 // rows
	who := ownerOf(failure.About)
	for _, l := range in.recent.lines {
		isNear := l.text != "" && l.row < row && row-l.row <= maxDistance
		isAnothers := l.rank >= 0 && who.rank >= 0 && l.rank != who.rank
		if isNear && !isAnothers && explainsFailure(l.text[:min(len(l.text), maxQuote)]) {
			in.logEvent(in.newEvent(snapshot.Detail, &line{text: l.text, place: l.place}, l.owner))
		}
	}
	in.recent = recentLines{}
}

// boilerplate marks the errors that come with any failure: gfortran's "Error termination.
// Backtrace:", Open MPI's "MPI_ERRORS_ARE_FATAL", and those of Slurm.
var boilerplate = []string{"backtrace", "mpi_errors_are_fatal", "srun: ", "slurmstepd"}

func explainsFailure(line string) bool {
	severity, _ := errorline.Judge(line)
	return severity == errorline.Declared && !containsAny(strings.ToLower(line), boilerplate...)
}
