package text

import (
	"strings"

	"hangdump/collect/internal/scan"
)

// A frameHead is the "#3  0x00007f12 in " of a line that holds one frame.
type frameHead struct {
	length  int // 0 for any other line
	number  int
	address uint64
	whole   bool // another frame follows, so no terminal has broken it
}

// headOf reads the head of a line that begins with "#".
func headOf(text string) frameHead {
	number, rest, _ := scan.CutNumber(text[1:])
	address, rest, addressed := cutAddress(skipBlanks(rest))
	rest, ok := strings.CutPrefix(rest, " in ")
	if !addressed || !ok || strings.IndexByte(rest, '#') >= 0 {
		return frameHead{}
	}
	return frameHead{length: len(text) - len(rest), number: number, address: address}
}

// afterRank returns a line without the "  6: " that srun may have put before it.
func afterRank(text string) string {
	if _, rest, ok := scan.CutNumber(skipBlanks(text)); ok && strings.HasPrefix(rest, ": ") {
		return rest[len(": "):]
	}
	return text
}

// repeatUndamaged is repeatFrame for a line that unwrap would leave as it is, and from which
// unlabel would take no more than a rank. It spares it the way through them. What they take
// off a line's end is no letter or digit.
func (in *input) repeatUndamaged(raw string, head frameHead) bool {
	p := &in.physical
	if p.broken != "" || p.hasTags || in.survey.wrapped || in.carried != &unlabelled || len(raw) > maxLine || !scan.IsWord(raw[len(raw)-1]) {
		return false
	}
	l := &in.current
	in.begin(raw, raw, &unlabelled, in.place)
	if raw[0] != '#' {
		if !in.survey.labelsAreRanks() {
			return false
		}
		rest, _ := in.cutNumberLabel(skipBlanks(raw), l)
		l.text = rest[len(" "):]
	}
	return in.repeatFrame(l, head)
}

// repeatFrame reads a whole frame of gdb's that has followed this stack before,
// and reports whether the line is one. Nearly all lines of a large dump are, and
// comparing their two ends takes a fraction of the time that parsing does.
func (in *input) repeatFrame(l *line, head frameHead) bool {
	if head.length == 0 || in.message.open || len(l.raw) == in.survey.width && !head.whole {
		return false
	}
	st := in.peek(&l.label)
	if st != in.unseen {
		in.switchTo(st)
	} else if head.number > 0 {
		return false
	}
	if st.isBrowsing() || st.inEuStack() {
		return false
	}
	parent := st.trace.at
	if parent == nil || head.number == 0 {
		parent = &in.stacks.root
	}
	for _, known := range parent.recent {
		if known == nil {
			break
		}
		if arguments, ok := known.frame.printedAs(l.text[head.length:]); ok {
			if st == in.unseen {
				st = in.stream(&l.label)
				in.switchTo(st)
			}
			f := &known.frame
			st.pushNumbered(&numbered{
				frame:  frame{name: f.name, file: f.file, line: f.line, module: f.module, address: head.address},
				number: head.number, arguments: arguments,
			}, l)
			in.gapped = false
			return true
		}
	}
	return false
}

// printedAs reports whether text is "f (...) at f.c:12" or "f (...) from lib.so"
// for this frame, and returns all from the parenthesis on.
func (f *frame) printedAs(text string) (arguments string, ok bool) {
	name := f.name
	if name == "" {
		name = "??"
	}
	if text, ok = strings.CutPrefix(text, name); !ok || !strings.HasPrefix(text, " (") {
		return "", false
	}
	if f.line > 0 {
		colon := strings.LastIndexByte(text, ':')
		line, after, _ := scan.CutNumber(text[colon+1:])
		before, ok := strings.CutSuffix(text[:max(colon, 0)], f.file)
		return text[1:], ok && line == f.line && after == "" && f.module == "" && strings.HasSuffix(before, ") at ")
	}
	before, ok := strings.CutSuffix(text, f.module)
	return text[1:], ok && f.file == "" && strings.HasSuffix(before, ") from ") && isLibrary(f.module)
}
