package text

import (
	"strings"
	"unicode/utf8"

	"hangdump/collect/internal/rankname"
)

// A line is one line of text, or several that were one before they were wrapped.
type line struct {
	text string // without prefixes, indent and trailing blanks
	label
	indent int
	place

	// The last physical line, and how many were joined to the first.
	raw    string
	parts  int
	gapped bool // a blank line lies before it
}

// A place says where a line stood.
type place struct {
	row   int // in its input
	clock int // in all inputs
	depth int // of quoting
}

// endsInBlank reports whether a mailer left the blank at which it wrapped.
func (l *line) endsInBlank() bool {
	return strings.HasSuffix(l.raw, " ") && !strings.HasSuffix(l.raw, "  ")
}

func (l *line) width() int { return utf8.RuneCountInString(strings.TrimRight(l.raw, " ")) }

func (l *line) join(next *line, how joint) {
	if how == spaced {
		l.text += " "
	}
	l.text += next.text
	l.raw = next.raw
	l.parts++
}

// An input is the state of reading one file.
type input struct {
	*Reader
	name  string
	owner owner  // as the name gives it
	cut   bool   // it begins in mid-file
	head  string // the first chunk
	tail  Tail
	blank bool // so far
	found bool // a stack or an event
	// hasPassage says that a format has begun several lines of its own, which inner rules read.
	hasPassage bool

	place    place
	current  line
	gapped   bool
	physical physical
	carried  *label // that a mailer has parted from its text
	survey   survey
	quiet    string // the latest line in which the chunker found no opener
	hits     []hit

	streams    streams
	ordered    []*stream
	anonymous  *stream // of the lines without a label
	unseen     *stream // stands for any stream that has shown nothing of use yet
	last       *stream // whose line was taken last
	streamRoom slab[stream]
	recordRoom slab[record]
	spare      *line // for the next stream that holds one

	message message
	notice  notice // of a signal, whose trace may come without its label
	recent  recentLines
	states  states

	runs      runs
	first     *record // held back, since a file's name tells the rank only of a lone process
	latest    *record
	processes int
	threads   int // of the last process
}

func newInput(r *Reader, name string) *input {
	in := &input{Reader: r, name: name, owner: nobody, blank: true, carried: &unlabelled}
	if rank, confidence := rankname.OfFile(name, 0); confidence == rankname.Certain {
		in.owner.rank = rank
	}
	in.tail.Output = &Output{}
	in.runs.current, in.current.label = &run{}, unlabelled
	in.anonymous, in.unseen = newStream(in, unlabelled), newStream(in, unlabelled)
	in.last = in.anonymous
	in.ordered = append(in.ordered, in.anonymous)
	return in
}

func (in *input) chunk(c chunk) {
	if in.blank {
		in.head, in.blank = c.text, strings.TrimSpace(c.text) == ""
		in.measure()
		in.noteSize()
	}
	in.tail.add(c.text)
	in.physical.hasTags = in.physical.hasTags || c.hasTags
	start := 0
	for _, e := range c.lines {
		raw := c.text[start : start+int(e.length)]
		start += len(raw) + 1
		var head frameHead
		if e.numbered {
			head, c.heads = c.heads[0], c.heads[1:]
		} else if e.quiet {
			in.quiet = trimBlanks(raw)
		}
		in.clock++
		in.place.row++
		in.place.clock = in.clock
		if in.cut && in.place.row == 1 { // half a label would name another rank
			continue
		}
		if head.length == 0 || !in.repeatUndamaged(raw, head) {
			in.unwrap(raw)
		}
	}
}

// begin makes text the current line.
func (in *input) begin(text, raw string, from *label, at place) {
	l := &in.current
	l.text, l.indent, l.place, l.raw, l.gapped = text, 0, at, raw, in.gapped
	if !from.unlabelled() || !l.unlabelled() || l.step != "" {
		l.label = *from
	}
}

// readPieces takes a line, and the lines of other writers that are glued to it.
func (in *input) readPieces(text, raw string, from *label, at place) {
	for l := &in.current; text != ""; {
		in.begin(text, raw, from, at)
		in.unlabel(l)
		if strings.HasPrefix(l.text, "#") && in.repeatFrame(l, headOf(l.text)) {
			return
		}
		text, from = in.splitGlued(l)
		if l.text != "" {
			in.dispatch(l)
			in.gapped = false
			if text == "" {
				return
			}
		} else if text == "" && l.pid != 0 {
			in.carried = new(l.label)
		}
	}
	in.gapped = true
}

// dispatch gives a line to the rule or the message that it begins or continues.
func (in *input) dispatch(l *line) {
	st := in.peek(&l.label)
	rule := in.grammar.rule(st, l)
	if rule != nil && !rule.weak {
		in.start(rule, l)
		return
	}
	if in.matchMessage(l) {
		return
	}
	held := st
	if l.unlabelled() {
		held = in.last // the rest of a wrapped line has no label
	}
	switch {
	case held.extend(l):
	case rule != nil:
		in.start(rule, l)
	default:
		if held != st {
			held.suspend()
		}
		st.readHeld()
		in.recent.note(l)
		in.noteUnread(l)
		in.tail.Output.note(l)
		in.prose(st, l)
	}
}

func (in *input) start(r *rule, l *line) {
	in.closeMessage()
	st := in.stream(&l.label)
	in.switchTo(st)
	st.hold(l, r)
	if r.joins == nil {
		st.readHeld()
	}
}

// switchTo ends the held line of st, whose next line has come.
func (in *input) switchTo(st *stream) {
	if in.last != st {
		in.last.suspend()
	}
	st.readHeld()
	in.last = st
}

// peek returns the stream of a label, without making one for mere chatter.
func (in *input) peek(from *label) *stream {
	if from.unlabelled() {
		return in.anonymous
	}
	if st := in.streams.get(from); st != nil {
		return st
	}
	return in.unseen
}

func (in *input) stream(from *label) *stream {
	st := in.peek(from)
	if st == in.unseen {
		st = newStream(in, *from)
		in.streams.add(st)
		in.ordered = append(in.ordered, st)
	} else if from.host != "" && st.label.host == "" || from.pid != 0 && st.label.pid == 0 {
		st.label.owner = st.label.or(from.clone())
	}
	return st
}

// flush ends all that is being read.
func (in *input) flush() {
	for _, st := range in.ordered {
		st.readHeld()
	}
	for _, state := range in.states {
		if state, ok := state.(runState); ok {
			state.endRun(in)
		}
	}
	in.settleTracebacks()
	in.noteWorldSize()
	for _, st := range in.ordered {
		st.endProcess()
	}
}

func (in *input) close() {
	if p := in.physical; p.broken != "" {
		in.untag(p.broken, p.broken, p.origin)
	}
	in.closeMessage()
	in.flush()
	in.closeRuns()
}
