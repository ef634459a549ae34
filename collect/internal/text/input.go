package text

import (
	"strings"
	"unicode/utf8"

	"hangdump/collect/internal/rankname"
	"hangdump/collect/snapshot"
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

	place    place
	current  line
	gapped   bool
	physical physical
	carried  *label // that a mailer has parted from its text
	survey   survey
	quiet    string // the latest line in which the chunker found no opener
	hits     []hit

	writers   map[label]*writer
	ordered   []*writer
	anonymous *writer // of the lines without a label
	stranger  *writer // stands for a writer that has written nothing of use yet
	last      *writer // whose line was taken last

	message message
	notice  notice // of a signal, whose trace may come without its label
	waiters waiters
	recent  recentLines
	tree    tree
	sources map[frame]string           // the locations in gfortran's traces
	fences  map[string][]snapshot.Fact // what each host has said of its fence

	runs      runs
	first     *record // held back, since a file's name tells the rank only of a lone process
	processes int
	threads   int // of the last process
}

func newInput(r *Reader, name string) *input {
	in := &input{Reader: r, name: name, owner: nobody, blank: true, carried: &unlabelled}
	if rank, confidence := rankname.OfFile(name, 0); confidence == rankname.Certain {
		in.owner.rank = rank
	}
	in.runs.current, in.current.label = &run{}, unlabelled
	in.anonymous, in.stranger = newWriter(in, unlabelled), newWriter(in, unlabelled)
	in.last = in.anonymous
	in.ordered = append(in.ordered, in.anonymous)
	return in
}

func (in *input) chunk(c chunk) {
	if in.blank {
		in.head, in.blank = c.text, strings.TrimSpace(c.text) == ""
		in.measure()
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
			in.mend(raw)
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

// pieces takes a line, and the lines of other writers that are glued to it.
func (in *input) pieces(text, raw string, from *label, at place) {
	for l := &in.current; text != ""; {
		in.begin(text, raw, from, at)
		if in.unlabel(l); strings.HasPrefix(l.text, "#") && in.repeatFrame(l, headOf(l.text)) {
			return
		}
		if text, from = in.part(l); l.text != "" {
			in.take(l)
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

// take gives a line to the rule or the message that it begins or continues.
func (in *input) take(l *line) {
	w := in.peek(&l.label)
	rule := in.grammar.rule(w, l)
	if rule != nil && !rule.weak {
		in.start(rule, l)
		return
	}
	if in.takeMessage(l) {
		return
	}
	held := w
	if l.unlabelled() {
		held = in.last // the rest of a wrapped line has no label
	}
	switch {
	case held.extend(l):
	case rule != nil:
		in.start(rule, l)
	default:
		if held != w {
			held.park()
		}
		w.release()
		in.recent.note(l)
		in.prose(w, l)
	}
}

func (in *input) start(r *rule, l *line) {
	in.closeMessage()
	w := in.writer(&l.label)
	in.turnTo(w)
	w.held, w.rule = *l, r
	if r.joins == nil {
		w.release()
	}
}

// turnTo ends the held line of w, whose next line has come.
func (in *input) turnTo(w *writer) {
	if in.last != w {
		in.last.park()
	}
	w.release()
	in.last = w
}

// peek returns the writer of a label, without making one for mere chatter.
func (in *input) peek(from *label) *writer {
	if from.unlabelled() {
		return in.anonymous
	}
	if in.last.key.rank == from.rank && from.rank >= 0 {
		return in.last
	}
	if len(in.writers) == 0 {
		return in.stranger
	}
	if w := in.writers[from.key()]; w != nil {
		return w
	}
	return in.stranger
}

func (in *input) writer(from *label) *writer {
	w := in.peek(from)
	if w == in.stranger {
		w = newWriter(in, *from)
		if in.writers == nil {
			in.writers = map[label]*writer{}
		}
		in.writers[w.key] = w
		in.ordered = append(in.ordered, w)
	} else if from.host != "" && w.label.host == "" || from.pid != 0 && w.label.pid == 0 {
		w.label.owner = w.label.or(from.clone())
	}
	return w
}

// settle ends all that is being read.
func (in *input) settle() {
	for _, w := range in.ordered {
		w.release()
	}
	for _, w := range in.ordered {
		in.waiters.settle(w)
		w.endProcess()
	}
	in.tree.close(in)
}

func (in *input) close() {
	if p := in.physical; p.broken != "" {
		in.untag(p.broken, p.broken, p.origin)
	}
	in.closeMessage()
	in.settle()
	in.closeRuns()
}
