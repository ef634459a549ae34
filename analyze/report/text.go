package report

import (
	"bufio"
	"fmt"
	"math"
	"strings"

	"github.com/fatih/color"

	"hangdump/analyze"
)

const (
	screenColumns = 80
	screenLines   = 24
	// unlimited is room that nothing fills, and that can still be added to.
	unlimited = math.MaxInt / 2
	// sentenceRoom is what a set of ranks or hosts may take of a sentence.
	sentenceRoom = 32
	hostsRoom    = 24 // of a headline
)

// A terminal writes a report as text.
type terminal struct {
	*bufio.Writer
	report  *analyze.Report
	options Options
}

func renderText(w *bufio.Writer, r *analyze.Report, options Options) error {
	t := terminal{w, r, options}
	switch {
	case options.Rank != nil:
		return t.rank(*options.Rank)
	case options.Tree:
		t.tree()
	case options.Full:
		t.full()
	default:
		t.screen()
	}
	return nil
}

func (t terminal) lines(lines ...string) {
	for _, line := range lines {
		fmt.Fprintln(t, strings.TrimRight(line, " "))
	}
}

func (t terminal) paint(text string, attributes ...color.Attribute) string {
	if !t.options.Color || len(attributes) == 0 || text == "" {
		return text
	}
	style := color.New(attributes...)
	style.EnableColor()
	return style.Sprint(text)
}

// paintStep makes the user's own places stand out.
func (t terminal) paintStep(s step) string {
	if s.own() {
		return join(" ", s.name, t.paint(s.at, color.FgCyan)) + s.mark()
	}
	return join(" ", s.name, t.paint(s.at, color.Faint)) + s.mark()
}

// A paragraph is a sentence with a label such as "Next:", before it is wrapped.
type paragraph struct {
	indent, label, text string
	style               []color.Attribute // of the label
}

// lay wraps a paragraph. If it takes more than limit lines its middle is cut,
// since a quoted line or a remedy often ends in what matters.
func (t terminal) lay(p paragraph, limit int) (lines []string, cut bool) {
	indent := p.indent + "  "
	lines = wrap(p.indent+join(" ", p.label, p.text), indent, screenColumns)
	if cut = len(lines) > limit; cut {
		end := tail(p.text, screenColumns-len(indent+ellipsis+" "))
		if _, words, found := strings.Cut(end, " "); found && len(words) > len(end)/2 {
			end = words
		}
		lines = append(lines[:limit-1], indent+ellipsis+" "+end)
	}
	if p.label != "" {
		lines[0] = strings.Replace(lines[0], p.label, t.paint(p.label, p.style...), 1)
	}
	return lines, cut
}

func (t terminal) header() []string {
	line := join(": ", after("Job ", shorten(t.report.Job, 20)), scope(t.report))
	if t.options.Saved == "" {
		return wrap(line, "", screenColumns)
	}
	// The path is there to be copied, so it stays in one piece.
	saved := "saved to " + t.options.Saved
	if cells(line+", "+saved) <= screenColumns {
		return []string{line + ", " + saved}
	}
	return append(wrap(line+",", "", screenColumns), saved)
}

func headline(f analyze.Finding) string {
	return fmt.Sprintf("%s (%s)", f.Summary, join(", ", string(f.Confidence), after("world ", shorten(f.World, 2*worldColumn))))
}

func (t terminal) headline(f analyze.Finding, limit int) []string {
	style := []color.Attribute{color.Bold}
	switch {
	case f.Kind == analyze.Progressing:
		style = append(style, color.FgGreen)
	case f.Confidence != analyze.Possible:
		style = append(style, color.FgRed)
	}
	// The suspects' hosts are named here, unless the first lines do that.
	text, said := headline(f), f.Summary+strings.Join(f.Evidence[:min(2, len(f.Evidence))], " ")
	if t.report.Nodes != 1 && !strings.Contains(said, f.Hosts) {
		text += ", on " + shorten(f.Hosts, hostsRoom)
	}
	lines, _ := t.lay(paragraph{text: text}, limit)
	for i, line := range lines {
		lines[i] = t.paint(line, style...)
	}
	return lines
}

func evidence(f analyze.Finding) []paragraph { return labelled("  ", "", f.Evidence) }

func labelled(indent, label string, texts []string, style ...color.Attribute) []paragraph {
	var all []paragraph
	for _, text := range texts {
		all = append(all, paragraph{indent, label, text, style})
	}
	return all
}

func nextSteps(f analyze.Finding) []paragraph { return labelled("  ", "Next:", f.Next, color.Bold) }

func (t terminal) missing(room int) []paragraph {
	var texts []string
	for _, m := range t.report.Missing {
		texts = append(texts, missingText(m, room))
	}
	return labelled("", "Missing:", texts, color.FgYellow)
}

func (t terminal) warnings() []paragraph {
	return labelled("", "Warning:", t.report.Warnings, color.FgYellow)
}
