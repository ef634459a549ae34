package text

import (
	"strings"
	"unicode/utf8"

	"hangdump/collect/internal/scan"
	"hangdump/collect/snapshot"
)

// A survey holds what only several lines together can tell. It is worked out
// from the head of the input.
type survey struct {
	numbersSeen bool
	notRanks    map[int]bool
	counts      bool // the first labels count lines
	counter     counter
	oneNumber   bool // all labels are one number, and nothing speaks of Slurm

	// width is that of the terminal that the text may have been copied from, or 0.
	// wrapped says that it surely was.
	width   int
	wrapped bool
}

var (
	// ctest labels a test's output with the test's number, launcher and all.
	// padb labels its frames with their depth.
	foreignLabel = lazily(`(?m)^[> \t]*(?:Start +(\d+): |(\d+): (?:Test command:|Test timeout|mpirun |mpiexec |prterun |srun: |Primary job ))`)
	numberLabel  = lazily("(?m)^(?:<pre>|[>` \t])*" + `(?:\[(\d+)\] |(\d+):)`)
)

// A counter follows labels for as long as each is greater than the last.
type counter struct {
	least, depth int
	broken       bool
}

func (c *counter) next(n, depth int) bool {
	c.broken = c.broken || n < c.least && depth == c.depth // a quotation begins again
	c.least, c.depth = n+1, depth
	return !c.broken
}

// labelsRank reports whether a bare number before a line is a rank's.
func (in *input) labelsRank(n int) bool {
	s := &in.survey
	if !s.numbersSeen {
		s.numbersSeen = true
		s.countLabels(in.head)
	}
	if s.counts && s.counter.next(n, in.current.depth) {
		return false
	}
	return len(s.notRanks) == 0 || !s.notRanks[n]
}

// labelsAreRanks reports whether labelsRank has nothing left to find out, and will always say yes.
func (s *survey) labelsAreRanks() bool {
	return s.numbersSeen && (!s.counts || s.counter.broken) && len(s.notRanks) == 0
}

func (s *survey) countLabels(head string) {
	s.notRanks = map[int]bool{}
	if containsAny(head, "Test ", "mpirun ", "mpiexec ", "prterun ", ": srun: ", "Start ", "Primary job ") {
		for _, m := range foreignLabel().FindAllStringSubmatch(head, 100) {
			s.notRanks[scan.Atoi(m[1]+m[2])] = true
		}
	}
	// A rank that prints a trace repeats its label. A counter never does.
	labels := numberLabel().FindAllStringSubmatch(head[:min(len(head), 16<<10)], 3)
	s.counts = len(labels) > 2
	for i := 1; i < len(labels); i++ {
		s.counts = s.counts && scan.Atoi(labels[i][1]+labels[i][2]) == scan.Atoi(labels[i-1][1]+labels[i-1][2])+1
	}
	s.counts = s.counts && !takeTurns(head)

	s.counts = s.counts && !areRanksInOrder(head)
	if len(labels) > 0 && !containsAny(head, "srun", "slurm") {
		own, others := 0, 0
		for text := range strings.Lines(head[:min(len(head), 16<<10)]) {
			if n, rest, ok := scan.CutNumber(strings.TrimLeft(text, "> \t")); ok && strings.HasPrefix(rest, ":") {
				if n == scan.Atoi(labels[0][2]) {
					own++
				} else {
					others++
				}
			}
		}
		s.oneNumber = own > 0 && others == 0 && scan.Atoi(labels[0][2]) > 0 // ctest counts from 1
	}
}

// takeTurns reports whether the first labels only seem to count lines, since ranks print in turn:
// the third line is like one before it, and the first label comes again.
func takeTurns(head string) bool {
	lines := strings.SplitN(head[numberLabel().FindStringIndex(head)[0]:], "\n", 4)
	if len(lines) < 4 || snapshot.Shape(lines[0]) != snapshot.Shape(lines[2]) && snapshot.Shape(lines[1]) != snapshot.Shape(lines[2]) {
		return false
	}
	return strings.Contains(lines[3], "\n"+numberLabel().FindString(lines[0]))
}

// fills reports whether a line of this width may go on in mid-word.
func (in *input) fills(width int) bool { return width == in.survey.width && width > 0 }

// measure looks for a terminal's width. A terminal leaves many lines of one width,
// none above it and few just below; a mailer leaves all widths.
func (in *input) measure() {
	s, head := &in.survey, in.head
	var count [400]int
	longest := 0
	for text := range strings.Lines(head) {
		n := utf8.RuneCountInString(strings.TrimRight(text, " \n"))
		longest = max(longest, n)
		if n >= len(count) {
			return
		}
		count[n]++
	}
	if longest < 60 {
		return
	}
	near := count[longest-2] + count[longest-3] + count[longest-4] + count[longest-5]
	isUsual := longest%20 == 0 || longest == 132
	if count[longest] < 2 || (count[longest] == 2 || count[longest] <= near) && !isUsual {
		return
	}
	s.width = longest

	// The longest line of a dump recurs with each rank, so it takes different
	// lines to be sure. Of these a terminal cuts some in mid-word.
	shapes, before := map[uint64]bool{}, ""
	for text := range strings.Lines(head) {
		text = strings.TrimSuffix(text, "\n")
		if before != "" && text != "" && !isBlank(text[0]) && !isBlank(before[len(before)-1]) && !in.beginsAnew(text) {
			shapes[snapshot.Shape(before)] = true
		}
		before = ""
		isFull := len(text) >= longest && utf8.RuneCountInString(text) == longest
		isTooLongForMail := len(strings.TrimLeft(text, "> |")) >= 80-scan.Span(text, isBlank)
		if isFull && isTooLongForMail {
			before = text
		}
	}
	s.wrapped = len(shapes) >= 2 && count[longest] > near
}
