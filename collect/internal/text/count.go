package text

import (
	"slices"
	"strings"

	"hangdump/collect/internal/scan"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// Scripts that print each distinct stack once put the number of its processes above it.
// Counts in a sentence, as in "4 processes are in:", are left to headingCount.
var countForms = lazily(`(?i)` + strings.Join([]string{
	`\b(?:count|occurrences|instances|multiplicity)\b *[:= ] *(?P<plain>\d[\d,]*)(?:$|[^\w.])`, // Count: 637
	`\b(?:n|np|nprocs|nranks|ntasks|size|members|(?:(?:number|no\.?) of |(?:num|total)[_ ]?)(?:mpi )?(?:ranks|tasks|procs|processes))` +
		` *[:=] *(\d[\d,]*)(?:$|[^\w.])`, // Number of ranks: 637
	`\b(\d[\d,]*) ?(?:x\b|×|times\b|occurrences?\b|instances?\b|cop(?:y|ies)\b)`, // 637x
	`(?:\bx|×) ?(\d[\d,]*)(?:$|[^\w.])`,                                          // x637
	`\b(?:processes|procs) *[:=] *(?P<listed>\d+)(?:$|[^\w,.-]|, *[a-z])`,        // Processes: 637
}, "|"))

// countHeadings is what an input's headings have shown.
type countHeadings struct {
	listRanks bool           // so that a lone number is a list of one
	shapes    map[uint64]int // the number of lines of each shape in the input's head
}

// recurs reports whether a line stands above several stacks, and so is not the size of the job.
func (c *countHeadings) recurs(text, head string) bool {
	if c.shapes == nil {
		c.shapes = map[uint64]int{}
		for line := range strings.Lines(head) {
			line, _ = unquote(strings.TrimSuffix(line, "\n"))
			c.shapes[singularShape(line)]++
		}
	}
	return c.shapes[singularShape(text)] > 1
}

func singularShape(text string) uint64 { return snapshot.Shape(strings.ReplaceAll(text, "s", "")) }

// cutCount takes a count of processes out of a heading.
func (in *input) cutCount(text string) (count int, rest string) {
	if !mayHoldCount(text) {
		return 0, text
	}
	m := countForms().FindStringSubmatchIndex(text)
	if m == nil {
		return 0, text
	}
	group := len(m)/2 - 1
	for m[2*group] < 0 {
		group--
	}
	count = scan.Atoi(strings.ReplaceAll(text[m[2*group]:m[2*group+1]], ",", ""))
	rest = text[:m[0]] + " " + text[m[1]:]
	seen, form := stateOf[countHeadings](&in.states), countForms().SubexpNames()[group]
	// A program's own output has counts too: "iteration count: 12".
	isOfStack := !scan.Any(rest, scan.IsLetter) || speaksOfGroup(scan.AppendTokens(nil, rest, scan.Runs))
	switch {
	case count == 0, !isRank(count), !isOfStack, form == "listed" && seen.listRanks:
		return 0, text
	case form != "plain" && !seen.recurs(text, in.head):
		return 0, rest
	}
	return count, rest
}

// mayHoldCount spares the slow expression the heading that a large dump has for each rank.
func mayHoldCount(text string) bool {
	if strings.ContainsAny(text, "xX×") || containsAny(text, "ount", "OUNT", "time", "nce", "cop") {
		return true
	}
	text = strings.Trim(text, "=-*# ")
	at := strings.IndexAny(text, ":=")
	return at > 0 && scan.Any(text[at:], scan.IsDigit)
}

func speaksOfGroup(words []scan.Token) bool {
	return slices.ContainsFunc(words, func(t scan.Token) bool {
		return isRankWord(t.Lower) || t.Is("stack", "stacks", "trace", "traces", "backtrace", "traceback", "group", "class", "seen")
	})
}

// listedAbove returns the ranks that the line above a count lists, if they are so many.
func (in *input) listedAbove(text string, count int) owner {
	h, _ := in.readHeading(text)
	if set, _ := ranges.Parse(h.ranks); set.Len() == count || h.rank >= 0 && count == 1 { // a damaged set names nobody
		return h.owner
	}
	return nobody
}
