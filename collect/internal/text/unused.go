package text

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"hangdump/collect/internal/scan"
	"hangdump/collect/internal/secrets"
	"hangdump/collect/snapshot"
)

// unusedFrames counts the lines that look like frames and are in no stack of the
// snapshot. Any of them may be the culprit's, so none is dropped in silence.
type unusedFrames struct {
	count int
	first struct {
		text, file string
		place
	}
}

func (u *unusedFrames) add(lines int, text, file string, at place) {
	const maxText = 120
	if u.count == 0 || at.clock < u.first.clock {
		u.first.text, u.first.file, u.first.place = secrets.Quote(text, maxText), file, at
	}
	u.count += lines
}

func (u *unusedFrames) warning() string {
	first := fmt.Sprintf(`"%s" (%s:%d)`, u.first.text, filepath.Base(u.first.file), u.first.row)
	if u.count == 1 {
		return "1 line looks like a frame and was not used: " + first + "."
	}
	return fmt.Sprintf("%d lines look like frames and were not used. The first is %s.", u.count, first)
}

// leaveUnused counts one line.
func (in *input) leaveUnused(l *line) { in.unused.add(1, l.text, in.name, l.place) }

// A shownFrames is the frames of some stacks, by what a reader would know them.
type shownFrames map[shownFrame]bool

type shownFrame struct {
	function string
	line     int
}

func (s shownFrames) add(threads []snapshot.Thread) shownFrames {
	for _, t := range threads {
		for _, f := range t.Samples[0].Stack.Frames {
			s[shownFrame{f.Function, f.Line}], s[shownFrame{f.Function, 0}] = true, true
		}
	}
	return s
}

func (s shownFrames) has(f *snapshot.Frame) bool { return s[shownFrame{f.Function, f.Line}] }

// leaveOut counts the frames of a process's threads, but for those that are shown anyway.
func (r *Reader) leaveOut(p *record, threads []snapshot.Thread, shown shownFrames) {
	for _, t := range threads {
		lost := slices.DeleteFunc(slices.Clone(t.Samples[0].Stack.Frames), shown.has)
		if p.downwards {
			slices.Reverse(lost)
		}
		if len(lost) > 0 {
			r.unused.add(len(lost)*max(p.count, 1), describe(lost[0]), p.file, p.place)
		}
	}
}

// leaveOutRepeat counts what only the print of a process shows that gives way to another.
// Two handlers of one signal show the same calls, whatever they name them.
func (r *Reader) leaveOutRepeat(dropped, kept *record) {
	if dropped.style == kept.style || !dropped.repeat && !kept.repeat {
		r.leaveOut(dropped, dropped.threads, shownFrames{}.add(kept.threads))
	}
}

// describe stands in for a frame's line, which is not kept.
func describe(f *snapshot.Frame) string {
	name := cmp.Or(f.Function, fmt.Sprintf("%#x", f.Offset))
	switch {
	case f.Line > 0:
		return fmt.Sprintf("%s at %s:%d", name, f.File, f.Line)
	case f.Module != nil:
		return name + " from " + f.Module.Path
	}
	return name
}

// A frameRun is the latest lines of one writer that may be the frames of an unknown format.
type frameRun struct {
	first  line
	length int
	row    int // of the last
}

// noteUnread counts a line that no rule reads, if it looks like a frame. A place or an
// address also stands in a program's messages, so these take several lines in a row.
func (in *input) noteUnread(l *line) {
	const shortest = 3
	switch likeness(l.text) {
	case noFrame:
	case surelyFrame:
		in.leaveUnused(l)
	case maybeFrame:
		run := stateOf[frameRun](&in.states)
		if run.length == 0 || l.row > run.row+2 || l.key() != run.first.key() {
			*run = frameRun{first: *l}
		}
		// A program that prints one message over and over has no stack.
		if run.length > 0 && run.length < shortest && snapshot.Shape(l.text) == snapshot.Shape(run.first.text) {
			return
		}
		run.length, run.row = run.length+1, l.row
		if run.length == shortest {
			in.unused.add(shortest, run.first.text, in.name, run.first.place)
		} else if run.length > shortest {
			in.leaveUnused(l)
		}
	}
}

type frameLikeness uint8

const (
	noFrame frameLikeness = iota
	maybeFrame
	surelyFrame
)

// likeness says how much a line looks like a frame. It sees all of a program's output.
func likeness(text string) frameLikeness {
	hasAddress := strings.IndexByte(text, 'x') >= 0 && strings.Contains(text, "0x") // zeros are too common to search for
	if !hasAddress && text[0] != '#' && !endsInPlace(text) {
		return noFrame
	}
	switch {
	case strings.HasPrefix(text, "frame #"), isLocal(text), isSourceEcho(text): // PyTorch's watchdog thread; gdb's variables
		return noFrame
	case isNumbered(text) && (hasAddress || endsInPlace(text) || strings.Contains(text, "()")):
		return surelyFrame
	case hasAddress && strings.Contains(text, "+0x") && strings.Contains(text, "[0x"):
		return surelyFrame
	case endsInPlace(text), hasAddress && containsAny(text, " in ", "+0x", "+ 0x") && !isAttachChatter(text):
		return maybeFrame
	}
	return noFrame
}

func isAttachChatter(text string) bool { return text[0] != '0' && isChatter(text) }

// endsInPlace reports whether text ends in "solve.c:12" or "(solve.c:12)".
func endsInPlace(text string) bool {
	end := len(text)
	if text[end-1] == ')' || text[end-1] == ']' {
		end--
	}
	colon := end - 1
	for colon >= 0 && scan.IsDigit(text[colon]) {
		colon--
	}
	if colon < 0 || colon == end-1 || text[colon] != ':' {
		return false
	}
	dot := strings.LastIndexByte(text[:colon], '.')
	return dot > 0 && colon-dot <= len(".java") && scan.IsLetter(text[dot+1])
}

// dropLeftovers removes the outer ends of traces that nothing ties to a process of their
// own: they are as likely the rest of a trace that is shown.
func (r *run) dropLeftovers(reader *Reader) {
	isDoubtful := func(p *record) bool { return p.fragment && p.rank < 0 && p.pid == 0 && p.count == 0 && !p.reachesMPI() }
	if !slices.ContainsFunc(r.records, isDoubtful) {
		return
	}
	shown, seen := shownFrames{}, map[*snapshot.Stack]bool{}
	for _, p := range r.records {
		if stack := p.threads[0].Samples[0].Stack; !isDoubtful(p) && !seen[stack] {
			seen[stack] = true
			shown.add(p.threads)
		}
	}
	r.records = slices.DeleteFunc(r.records, func(p *record) bool {
		if !isDoubtful(p) || len(shown) == 0 {
			return false
		}
		// A debugger's stack was put there on purpose, if it shows anything new.
		isNew := func(f *snapshot.Frame) bool { return !shown.has(f) }
		if p.style == gdbStyle && slices.ContainsFunc(p.threads[0].Samples[0].Stack.Frames, isNew) {
			return false
		}
		p.count = p.copies()
		reader.leaveOut(p, p.threads, nil)
		return true
	})
}

func (p *record) reachesMPI() bool {
	return slices.ContainsFunc(p.threads[0].Samples[0].Stack.Frames, func(f *snapshot.Frame) bool {
		inLibrary := f.Module != nil && strings.Contains(f.Module.Path, "libmpi")
		return f.Signal || inLibrary || containsAny("_"+strings.ToLower(f.Raw), "_mpi", "_pmpi", "mpi_", "opal_")
	})
}
