package explain

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/verdict"
	"hangdump/analyze/internal/words"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// maxNamed bounds the variables that a verdict names.
const maxNamed = 3

// noteValues names the few variables that tell something.
func noteValues(s scene, f verdict.Verdict, t *words.Text) {
	if len(s.Variables) == 0 {
		adviseDebugInfo(s, f, t)
		return
	}
	loop := ownLoop(s, f)
	var named []*job.Variable
	var sentences []string
	for _, c := range clues(s, f) {
		if len(named) == maxNamed-min(len(loop.still)+len(loop.moving), 1) {
			break
		}
		if !slices.ContainsFunc(named, c.repeats) {
			named, sentences = append(named, c.Variable), append(sentences, c.sentence())
		}
	}
	if sentence := loop.sentence(named); sentence != "" {
		sentences = append(sentences, sentence)
	}
	// They follow what the rule says of who waits for whom. A name stays as it is, though it begins a sentence.
	after := min(len(f.Text.Evidence), words.MaxListed)
	for i, sentence := range sentences {
		t.Evidence = slices.Insert(t.Evidence, min(after+i, len(t.Evidence)), words.Remark{Text: sentence})
	}
}

func adviseDebugInfo(s scene, f verdict.Verdict, t *words.Text) {
	native := func(m *job.Member) bool { return m.Origin != snapshot.Text && !m.Path.Python && !m.Path.Interpreted }
	bare := false
	for _, class := range s.Classes {
		m := class.Members[0]
		own := m.Path.OwnFrame()
		if !native(m) || own != nil && own.Line > 0 {
			return
		}
		bare = bare || own != nil
	}
	if bare && f.Kind != verdict.Progressing && f.Kind != verdict.Unreachable && f.Kind != verdict.Crash {
		t.Advise("Build with -g to also get source lines and the variables that differ.")
	}
}

// repeats reports whether another variable is this one again, as passed to a function or seen through a pointer.
func (c clue) repeats(other *job.Variable) bool {
	holds := func(row snapshot.ValueRow) bool {
		return slices.ContainsFunc(other.Rows, func(o snapshot.ValueRow) bool {
			return o.Value == row.Value && (o.PID == row.PID && row.PID != 0 || !o.Ranks.Intersect(row.Ranks).IsZero())
		})
	}
	return lastName(c.Name) == lastName(other.Name) && holds(c.sides[0][0])
}

func lastName(name string) string { return name[strings.LastIndexAny(name, ".%>:")+1:] }

// sentence gives "nsteps is 418 on rank 3, and 417 on ranks 0-2,4-5 (integrate, model.c:23)."
func (c clue) sentence() string {
	digits := digitsToTell(slices.Concat(c.sides...))
	var parts []string
	for _, side := range c.sides {
		parts = append(parts, side.text(digits)+" on "+side.who())
	}
	text := words.List(parts)
	if len(parts) == 2 {
		text = parts[0] + ", and " + parts[1]
	}
	return fmt.Sprintf("%s is %s%s.", c.Name, text, declaredAt(c.Variable))
}

func declaredAt(v *job.Variable) string {
	place := ""
	if v.File != "" && v.Line > 0 {
		place = fmt.Sprintf(", %s:%d", path.Base(v.File), v.Line)
	}
	return " (" + cmp.Or(v.Function, "global") + place + ")"
}

func (s side) text(digits int) string {
	low, high := valueText(s.lowest(), digits), valueText(s.highest(), digits)
	if low == high {
		return low
	}
	return low + " to " + high
}

func (s side) who() string {
	switch ranks := s.ranks(); {
	case !ranks.IsZero():
		return words.Ranks(ranks)
	case len(s) == 1:
		return "process " + strconv.Itoa(s[0].PID)
	}
	return words.Number(len(s)) + " processes"
}

func (s side) ranks() ranges.Set {
	sets := make([]ranges.Set, len(s))
	for i, row := range s {
		sets[i] = row.Ranks
	}
	return ranges.Union(sets...)
}

const fewDigits = 6

// digitsToTell returns the fewest digits with which the first value differs from the last.
func digitsToTell(rows []snapshot.ValueRow) int {
	const allDigits = 17
	a, b := rows[0].Value, rows[len(rows)-1].Value
	digits := fewDigits
	for a != b && digits < allDigits && valueText(a, digits) == valueText(b, digits) {
		digits++
	}
	return digits
}

func valueText(v snapshot.Value, digits int) string {
	if v.IsReal() {
		return strconv.FormatFloat(v.Float(), 'g', digits, 64)
	}
	return v.String()
}
