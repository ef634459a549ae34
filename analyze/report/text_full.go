package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/fatih/color"

	"hangdump/analyze"
	"hangdump/collect/ranges"
)

// full writes all that the report holds.
func (t terminal) full() {
	r := t.report
	t.lines(t.header()...)
	for _, finding := range r.Findings {
		t.lines("")
		t.lines(t.headline(finding, unlimited)...)
		t.paragraphs(evidence(finding)...)
		t.paragraphs(nextSteps(finding)...)
	}
	noun := unit(r)
	for _, class := range r.Classes {
		t.lines("")
		t.title(classTitle(class, noun), blamed(r, class))
		if len(class.Members) > 0 {
			member := class.Members[0]
			if name := cmp.Or(namedRanks(ranges.Of(member.Rank), unlimited), numbered("pid ", member.PID)); name != "" && class.Count > 1 {
				t.lines("  The threads of " + name + ", as an example:")
			}
			t.threads(member)
		}
	}
	if len(r.Waits) > 0 {
		t.lines("", t.paint("Waits", color.Bold))
	}
	for _, wait := range r.Waits {
		t.paragraphs(paragraph{indent: "  ", text: join(": ", who(wait.Ranks, wait.World, "", wholeRanks), waitText(wait, wholeRanks))})
	}
	t.tableOf(r.Groups, unlimited).write()
	t.unreceived()
	t.values()
	t.log()
	t.notes()
}

// log writes the snapshot's log lines. They are not wrapped, so that they can be searched.
func (t terminal) log() {
	if len(t.report.Log) > 0 {
		t.lines("", t.paint("Log lines in the snapshot", color.Bold))
	}
	for _, line := range t.report.Log {
		t.lines("  " + join(": ", line.File+numbered(":", line.Number), line.Text))
	}
}

// wholeRanks is the room for a set of ranks where little should be left out.
// The JSON report has the sets that are longer still.
const wholeRanks = 4 * screenColumns

func classTitle(class analyze.Class, unit string) string {
	members := who(class.Ranks, class.World, class.Hosts, wholeRanks)
	if class.Ranks.IsZero() && len(class.PIDs) > 0 {
		members = join(" on ", membersOf(class.Ranks, class.PIDs, wholeRanks), members)
	}
	return join(": ", join(" of ", count(class.Count, unit), class.Program)+", "+doing(class.State, class.Call), members)
}

// doing writes "blocked in MPI_Send".
func doing(state analyze.State, call string) string {
	if state == analyze.StateUnknown && call != "" {
		return "in " + call
	}
	return join(" in ", stateWords(state), call)
}

// stateWords spells out the states whose names do not fit into a sentence.
func stateWords(state analyze.State) string {
	switch state {
	case analyze.StateIO:
		return "waiting for I/O"
	case analyze.StateGPU:
		return "waiting for the GPU"
	case analyze.StateUnknown:
		return "state unknown"
	}
	return string(state)
}

func (t terminal) paragraphs(all ...paragraph) {
	for _, p := range all {
		lines, _ := t.lay(p, unlimited)
		t.lines(lines...)
	}
}

func (t terminal) title(text string, suspect bool) {
	style := []color.Attribute{color.Bold}
	if suspect {
		style = append(style, color.FgRed)
	}
	for _, line := range wrap(text, "  ", screenColumns) {
		t.lines(t.paint(line, style...))
	}
}

// verdict writes the header and the answer, above a view that is not the default.
func (t terminal) verdict() {
	t.lines(append(t.header(), "")...)
	t.lines(t.headline(t.report.Findings[0], unlimited)...)
}

// notes writes what is missing, and the warnings.
func (t terminal) notes() {
	if all := slices.Concat(t.missing(wholeRanks), t.warnings()); len(all) > 0 {
		t.lines("")
		t.paragraphs(all...)
	}
}

// stack writes every frame, with whole names and paths, however wide.
func (t terminal) stack(frames []analyze.Frame) {
	if len(frames) == 0 {
		t.lines("    " + noStack)
	}
	for i, frame := range frames {
		s := stepOf(frame)
		if frame.Path != "" && frame.Line > 0 && s.at != "" {
			s.at = fmt.Sprintf("%s:%d", frame.Path, frame.Line)
		}
		line := fmt.Sprintf("    #%-2d %s", i, t.paintStep(s))
		if frame.Inlined {
			line += " (inlined)"
		}
		t.lines(line)
	}
}
