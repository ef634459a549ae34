package text

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"hangdump/collect/internal/scan"
	"hangdump/collect/snapshot"
)

// A pattern is one message of a launcher or a library.
type pattern struct {
	kind snapshot.EventKind // "" if the message is no event
	key  string             // a literal that it always holds
	// form is a regular expression with the fields of the table below; "" is the
	// key. Blanks count neither here nor in the line, so wrapping does not matter.
	form string
	// end closes the message, if that comes after what form needs.
	end string
	// open says that the message ends in free text.
	open bool

	own    bool // it is about its writer
	traced bool // a trace of whom it is about follows
	signal snapshot.Signal
	// then can change the event, or drop it by clearing its kind.
	then func(st *stream, m *match, e *event)

	compiled func() *regexp.Regexp
}

// fields are the parts of a form that fill in an event.
var fields = []string{
	"{host}", `(?P<host>[A-Za-z][\w.-]*?)`, // whom it is about
	"{hosts}", `(?P<host>[A-Za-z][\w.,\[\]-]*?)`,
	"{rank}", `(?P<rank>\d+)`,
	"{ranks}", `(?P<rank>\d[\d,-]*)`,
	"{pid}", `(?P<pid>\d+)`,
	"{by}", `(?P<by>[A-Za-z][\w.-]*?)`, // the host that reports
	"{signal}", `(?P<signal>SIG[A-Z]+\d?|\d+|` + signalWords + `)`,
	"{call}", `(?P<call>\w+)`,
	"{status}", `(?P<status>-?\d+)`,
	"{sequence}", `(?P<sequence>\d+)`,
}

func (p *pattern) compile() *regexp.Regexp {
	form := cmp.Or(p.form, regexp.QuoteMeta(p.key))
	return regexp.MustCompile(squeeze(strings.NewReplacer(fields...).Replace(form)))
}

// A match is a pattern that fits a squeezed message.
type match struct {
	*pattern
	text string
	at   []int
}

func (m *match) field(name string) string {
	for i, n := range m.compiled().SubexpNames() {
		if n == name && m.at[2*i] >= 0 {
			return strings.Clone(m.text[m.at[2*i]:m.at[2*i+1]])
		}
	}
	return ""
}

func (m *match) ended() bool { return strings.Contains(m.text[m.at[1]:], squeeze(m.end)) }

// match returns the first pattern that fits.
func (g *grammar) match(squeezed string) *match {
	var room [8]hit
	hits := g.keys.find(squeezed, room[:0])
	slices.SortFunc(hits, func(a, b hit) int { return a.value - b.value })
	for _, h := range slices.CompactFunc(hits, func(a, b hit) bool { return a.value == b.value }) {
		p := g.patterns[h.value]
		if at := p.compiled().FindStringSubmatchIndex(squeezed); at != nil {
			return &match{p, squeezed, at}
		}
	}
	return nil
}

const (
	maxMessage      = 2048
	maxMessageParts = 8
)

// A message is a line that is an event, or that may become one with the next.
type message struct {
	line
	open     bool
	squeezed string
	lead     string // its first keyword
	match    *match
	shortest string // the text, should the pattern's end never come
}

// matchMessage reports whether the line is a message, or the rest of one.
func (in *input) matchMessage(l *line) bool {
	m := &in.message
	if !m.open && len(in.hits) == 0 {
		return false
	}
	var alone *match
	text, squeezed := "", ""
	follows := m.open && m.parts < maxMessageParts && (l.unlabelled() || l.key() == m.key())
	if len(in.hits) > 0 || follows {
		text = l.text
		if len(text) > maxMessage && len(in.hits) > 0 {
			text = text[max(0, in.hits[0].at-maxMessage/8):]
		}
		text = text[:min(len(text), maxMessage)]
		squeezed = squeeze(text)
	}
	if len(in.hits) > 0 {
		alone = in.grammar.match(squeezed)
	}
	leads := len(in.hits) > 0 && in.hits[0].at == 0 && in.hits[0].value != openerKey
	// A message has its lead once.
	follows = follows && !slices.ContainsFunc(in.hits, func(h hit) bool {
		return h.value == openerHead || h.value == openerLead && h.word == m.lead && (h.at == 0 || !scan.IsWord(l.text[h.at-1]))
	})
	if follows && in.continueMessage(l, squeezed, alone, leads) {
		return m.match != nil
	}
	in.closeMessage()
	if len(in.hits) > 0 {
		*m = message{line: *l, open: true, squeezed: squeezed, match: alone, shortest: text, lead: in.hits[0].word}
		m.text = text
	}
	return alone != nil
}

// continueMessage joins a line to the open message if it may be its rest. A
// message that fits no pattern yet takes lines on trial.
func (in *input) continueMessage(l *line, squeezed string, alone *match, leads bool) bool {
	m, fitsAlone := &in.message, alone != nil
	fills := l.unlabelled() && !l.gapped && in.fills(m.width())
	switch {
	case m.match == nil:
		if leads && !fitsAlone || len(m.text) < 16 && !strings.HasSuffix(m.text, ":") {
			return false
		}
	case fitsAlone && !m.match.ended():
	case fitsAlone || leads:
		return false
	case fills || !m.match.ended():
	case !m.match.open || !l.unlabelled() || !wrapsInto(&m.line, l):
		return false
	}
	joined := in.grammar.match(m.squeezed + squeezed)
	if joined == nil && (fitsAlone || m.match != nil) {
		return false
	}
	if fitsAlone { // then it is the rest only if its pattern now begins in the open message, and did not fit before
		beginsEarlier := joined.pattern == alone.pattern && joined.at[0] < len(m.squeezed)
		fitBefore := m.match != nil && m.match.pattern == alone.pattern
		if !beginsEarlier || fitBefore {
			return false
		}
	}
	how := spaced
	if fills && l.indent == 0 || strings.HasSuffix(m.text, "/") {
		how = tight
	}
	m.join(l, how)
	if m.match == nil || fills {
		m.shortest = m.text
	}
	m.squeezed, m.match = m.squeezed+squeezed, joined
	return true
}

// wrapsInto reports whether a mailer can have moved next's first word down.
func wrapsInto(held, next *line) bool {
	first, _ := cutField(next.text)
	width := held.width()
	return width <= 80 && width+len(first) >= 70 && !next.gapped && next.depth == held.depth &&
		!hasAnySuffix(held.text, ".", "!", "***") && (held.depth > 0 || first[0] >= 'a' && first[0] <= 'z')
}

// closeMessage turns the open message into an event.
func (in *input) closeMessage() {
	m := &in.message
	if !m.open {
		return
	}
	m.open = false
	if m.match == nil || !m.match.ended() {
		m.text = m.shortest
	}
	id := m.step
	if id == "" {
		id = idIn(squeeze(m.text))
	}
	if id != "" {
		in.enter(strings.Clone(id))
	}
	if m.match != nil {
		in.report(&m.line, m.match, id == "")
	}
}
