package report

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"hangdump/collect/ranges"
)

// Reports keep to ASCII for their own marks: cluster shells often run in the C locale.
const ellipsis = "..."

func runeCells(c rune) int {
	if c < unicode.MaxASCII {
		return 1
	}
	if kind := width.LookupRune(c).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

// cells returns the number of columns that text takes on a terminal, at most.
func cells(text string) int {
	n := 0
	for _, c := range text {
		n += runeCells(c)
	}
	return n
}

func pad(text string, room int) string { return text + strings.Repeat(" ", max(0, room-cells(text))) }

// head returns as much of the beginning of text as fits.
func head(text string, room int) string {
	for i, c := range text {
		if room -= runeCells(c); room < 0 {
			return text[:i]
		}
	}
	return text
}

// tail returns as much of the end of text as fits.
func tail(text string, room int) string {
	over := cells(text) - room
	for i, c := range text {
		if over <= 0 {
			return text[i:]
		}
		over -= runeCells(c)
	}
	return ""
}

// shorten cuts the middle out of a text that does not fit.
func shorten(text string, room int) string {
	if cells(text) <= room {
		return text
	}
	room = max(0, room-len(ellipsis))
	return head(text, room/2) + ellipsis + tail(text, room-room/2)
}

// shortName fits a function's name. It gives up parameters and template
// arguments first, then the outer scopes, and the name proper last.
func shortName(name string, room int) string {
	for _, brackets := range []string{"()", "<>"} {
		if cells(name) > room {
			name = emptyBrackets(name, brackets[0], brackets[1])
		}
	}
	for cells(name) > room {
		_, inner, scoped := strings.Cut(strings.TrimPrefix(name, ellipsis+"::"), "::")
		if !scoped {
			return shorten(strings.TrimPrefix(name, ellipsis+"::"), room)
		}
		name = ellipsis + "::" + inner
	}
	return name
}

// emptyBrackets removes what stands between brackets that pair. Those that do
// not, as in operator<<, leave the name as it is.
func emptyBrackets(name string, opening, closing byte) string {
	var kept []byte
	depth := 0
	for _, c := range []byte(name) {
		if c == closing && depth > 0 {
			depth--
		}
		if depth == 0 {
			kept = append(kept, c)
		}
		if c == opening {
			depth++
		}
	}
	if depth > 0 {
		return name
	}
	return string(kept)
}

// shortRanks fits a set of ranks. If the plain form is too long, what repeats at one
// distance is written as "0,2,...,1022" or "0-3,8-11,...,56-59", which needs no legend.
// What still does not fit ends in "...".
func shortRanks(set ranges.Set, room int) string {
	if plain := set.String(); len(plain) <= room {
		return plain
	}
	var parts []string
	for spans, used := slices.Collect(set.Spans()), 0; len(spans) > 0 && used <= room+1; {
		part, n := stride(spans)
		parts, spans, used = append(parts, part), spans[n:], used+len(part)+1
	}
	text := strings.Join(parts, ",")
	if len(text) <= room {
		return text
	}
	end := strings.LastIndex(text[:max(0, room-len(ellipsis))], ",")
	if end < 0 {
		return fmt.Sprint(set.Min(), ",", ellipsis)
	}
	return strings.TrimSuffix(text[:end], ","+ellipsis) + "," + ellipsis
}

// stride spells the first n spans: those that repeat at one distance, or else the first alone.
func stride(spans []ranges.Span) (text string, n int) {
	spell := func(span ranges.Span) string { return ranges.Between(span.First, span.Last).String() }
	first, step := spans[0], 0
	if len(spans) > 1 {
		step = spans[1].First - first.First
	}
	for n < len(spans) && spans[n] == (ranges.Span{First: first.First + n*step, Last: first.Last + n*step}) {
		n++
	}
	if n < 5 {
		return spell(first), 1
	}
	return strings.Join([]string{spell(first), spell(spans[1]), ellipsis, spell(spans[n-1])}, ","), n
}

// wrap breaks text into lines that fit, at blanks where it can. All but the first begin with indent.
func wrap(text, indent string, room int) []string {
	var lines []string
	for len(head(text, room)) < len(text) {
		line := head(text, room+1)
		// A command in backquotes is there to be copied, so it moves to the next line whole.
		if start := strings.LastIndex(line, "`"); strings.Count(line, "`")%2 == 1 {
			command, _, closed := strings.Cut(text[start+1:], "`")
			if closed && strings.Contains(line[len(indent):max(start, len(indent))], " ") && cells(indent+command)+3 <= room {
				line = line[:start]
			}
		}
		// A break that wastes half the line is no better than one inside a word.
		if blank := strings.LastIndex(line, " "); blank > len(indent) && (blank > room/2 || fitsAlone(text[blank+1:], room-len(indent))) {
			line = line[:blank]
		} else {
			line = head(text, room)
		}
		lines = append(lines, strings.TrimRight(line, " "))
		text = indent + strings.TrimLeft(text[len(line):], " ")
	}
	if strings.TrimSpace(text) == "" && len(lines) > 0 {
		return lines
	}
	return append(lines, text)
}

// fitsAlone reports whether the first word of text fits on a line.
func fitsAlone(text string, room int) bool {
	word, _, _ := strings.Cut(text, " ")
	return cells(word) <= room
}
