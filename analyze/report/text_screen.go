package report

import (
	"slices"
	"strings"

	"github.com/fatih/color"

	"hangdump/analyze"
)

// A list is items that compete for the screen, of which the first few are shown.
type list struct {
	noun  string
	total int
	// item returns the lines of one item, in its short or its long form.
	item func(i int, long bool) (lines []string, cut bool)

	shown, long int // the first so many are shown, and the first so many of those at length
}

// A screen is the default report: as much as fits, the most telling first.
type screen struct {
	terminal
	table table
	order []int // the table's rows, in the order in which they get room

	positions groupTable

	evidence, next, findings, classes, groups, missing, warnings list
}

func (t terminal) screen() {
	s := t.newScreen()
	// Every list gets its first item before any gets many.
	s.grow(&s.evidence, &s.next, &s.classes, &s.missing, &s.classes, &s.evidence, &s.warnings, &s.findings)
	s.lengthen(&s.next, 1)
	s.lengthen(&s.evidence, 1)
	for grew := true; grew; {
		grew = s.grow(&s.classes, &s.evidence, &s.next, &s.findings, &s.missing, &s.warnings, &s.groups)
	}
	for _, l := range s.lists() {
		s.lengthen(l, l.shown)
	}
	t.lines(s.layout()...)
}

func (t terminal) newScreen() *screen {
	paragraphs := func(noun string, all []paragraph, short int) list {
		return list{noun: noun, total: len(all), item: func(i int, long bool) ([]string, bool) {
			if long {
				return t.lay(all[i], screenLines/2)
			}
			return t.lay(all[i], short)
		}}
	}
	r := t.report
	var others []string
	for _, finding := range r.Findings[1:] {
		others = append(others, headline(finding))
	}
	s := &screen{
		terminal: t,
		evidence: paragraphs("evidence line", evidence(r.Findings[0]), 3),
		next:     paragraphs("next step", nextSteps(r.Findings[0]), 3),
		findings: paragraphs("finding", labelled("", "Also:", others, color.Bold), 2),
		missing:  paragraphs("missing part", t.missing(sentenceRoom), 2),
		warnings: paragraphs("warning", t.warnings(), 2),
	}

	chosen, largest := foremost(r.Classes, screenLines)
	var rows []analyze.Class
	for row, i := range chosen {
		if rows = append(rows, r.Classes[i]); row != largest {
			s.order = append(s.order, row)
		}
	}
	if len(rows) > 0 {
		s.order = slices.Insert(s.order, min(1, largest), largest)
	}
	s.table = t.table(rows)
	s.classes = list{noun: "class", total: len(r.Classes), item: func(i int, long bool) ([]string, bool) {
		if long {
			return s.table.row(s.order[i], 2), false
		}
		return s.table.row(s.order[i], 1), false
	}}
	s.positions = t.tableOf(tellingGroups(r), groupColumn)
	s.groups = list{noun: "group row", total: len(s.positions.rows), item: func(i int, _ bool) ([]string, bool) {
		return []string{s.positions.row(i, screenColumns)}, false
	}}
	return s
}

func (s *screen) lists() []*list {
	return []*list{&s.missing, &s.evidence, &s.next, &s.warnings, &s.findings, &s.classes, &s.groups}
}

// try adds one to a counter, unless the screen would overflow.
func (s *screen) try(counter *int) bool {
	*counter++
	if len(s.layout()) > screenLines {
		*counter--
		return false
	}
	return true
}

// grow shows one more item of each list that there is room for, and reports whether there was any.
func (s *screen) grow(lists ...*list) (grew bool) {
	for _, l := range lists {
		if l.shown < l.total && s.try(&l.shown) {
			grew = true
		}
	}
	return grew
}

func (s *screen) lengthen(l *list, n int) {
	for l.long < min(n, l.shown) {
		if !s.try(&l.long) {
			return
		}
	}
}

func (s *screen) layout() []string {
	anyCut := false
	items := func(l list) (all [][]string) {
		for i := range l.shown {
			lines, cut := l.item(i, i < l.long)
			all, anyCut = append(all, lines), anyCut || cut
		}
		return all
	}
	section := func(lists ...list) (lines []string) {
		for _, l := range lists {
			lines = append(lines, slices.Concat(items(l)...)...)
		}
		return lines
	}

	lines := append(s.header(), "")
	lines = append(lines, s.headline(s.report.Findings[0], 2)...)
	lines = append(lines, section(s.evidence, s.next, s.findings)...)
	if s.classes.shown > 0 {
		rows := make([][]string, len(s.order))
		for i, row := range items(s.classes) {
			rows[s.order[i]] = row
		}
		lines = append(append(lines, "", s.table.heading()), slices.Concat(rows...)...)
	}
	if s.groups.shown > 0 {
		lines = append(append(lines, "", s.positions.heading()), section(s.groups)...)
	}
	notes := section(s.missing, s.warnings)
	if notes = append(notes, s.leftOut(anyCut)...); len(notes) > 0 {
		lines = append(append(lines, ""), notes...)
	}
	return lines
}

// leftOut says what the screen had no room for.
func (s *screen) leftOut(cut bool) []string {
	var parts []string
	if hidden := s.classes.total - s.classes.shown; hidden > 0 {
		processes := totalCount(s.report.Classes)
		for _, row := range s.order[:s.classes.shown] {
			processes -= s.table.classes[row].Count
		}
		parts = append(parts, count(hidden, "class")+" of "+count(processes, unit(s.report)))
	}
	for _, l := range s.lists() {
		if l != &s.classes && l.shown < l.total {
			parts = append(parts, count(l.total-l.shown, l.noun))
		}
	}
	if cut && len(parts) == 0 {
		parts = append(parts, "parts of long lines")
	}
	if len(parts) == 0 {
		return nil
	}
	lines := wrap("Left out: "+strings.Join(parts, ", ")+"; see --full.", "  ", screenColumns)
	for i, line := range lines {
		lines[i] = s.paint(line, color.Faint)
	}
	return lines
}

func totalCount(classes []analyze.Class) int {
	n := 0
	for _, class := range classes {
		n += class.Count
	}
	return n
}
