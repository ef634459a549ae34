package text

import (
	"strings"
	"unicode/utf8"

	"hangdump/collect/internal/scan"
)

// physical holds the pieces of lines that were broken without regard to their
// content, and so can be mended before they are understood.
type physical struct {
	broken string // by a terminal
	marked bool   // with a backslash, so that it surely goes on
	origin place

	hasTags bool           // the chunk has those of --tag-output
	unended map[int]string // by rank
}

// unwrap takes a line as the file has it, and joins what a terminal has wrapped.
func (in *input) unwrap(raw string) {
	p, whole, at := &in.physical, raw, in.place
	if p.broken != "" {
		quote := p.broken[:len(p.broken)-len(strings.TrimLeft(p.broken, "> "))]
		rest := raw
		if strings.Contains(quote, ">") {
			rest = strings.TrimPrefix(raw, quote[:min(len(quote), strings.LastIndexByte(quote, '>')+2)])
		}
		if p.marked || !in.beginsAnew(raw) {
			whole, at = p.broken+rest, p.origin
		} else {
			in.untag(p.broken, p.broken, p.origin)
		}
		p.broken = ""
	}
	if len(raw) >= 40 && len(whole) < maxLine {
		p.marked = raw[len(raw)-1] == '\\'
		if p.marked || in.survey.wrapped && len(raw) >= in.survey.width && in.reachesEdge(raw) {
			p.broken, p.origin = strings.TrimSuffix(whole, `\`), at
			return
		}
	}
	if len(whole) > maxLine {
		whole = whole[:maxLine/2] + whole[len(whole)-maxLine/2:]
	}
	in.untag(whole, raw, at)
}

func (in *input) reachesEdge(raw string) bool {
	width := in.survey.width
	return utf8.RuneCountInString(raw) == width && utf8.RuneCountInString(strings.TrimRight(raw, " ")) >= width-2
}

// beginsAnew reports whether a line stands by itself, though the one before it
// fills the terminal: it is empty, has a label, or begins a frame or a message.
func (in *input) beginsAnew(raw string) bool {
	l := line{label: unlabelled}
	l.text, _ = unquote(raw)
	counter := in.survey.counter
	in.unlabel(&l)
	in.survey.counter = counter // this is only a look ahead
	if l.text == "" || !l.unlabelled() {
		return true
	}
	if before, _, _, ok := cutAtTag(l.text); ok && before == "" {
		return true
	}
	if r := in.grammar.rule(in.unseen, &l); r != nil && !r.weak {
		return true
	}
	hits := in.grammar.openers.find(l.text[:min(len(l.text), 32)], nil)
	return len(hits) > 0 && hits[0].at == 0 && hits[0].value == openerHead
}

// untag joins the pieces of a rank's line. mpirun puts a tag before each piece
// that it reads from a rank, also in mid-line.
func (in *input) untag(whole, raw string, at place) {
	text, depth := unquote(whole)
	at.depth = depth
	p, from := &in.physical, in.carried
	if text != "" {
		in.carried = &unlabelled
	}
	for p.hasTags {
		before, rank, rest, ok := cutAtTag(text)
		if !ok {
			break
		}
		if from.rank < 0 {
			in.readPieces(before, raw, from, at)
		} else if len(p.unended[from.rank]) < maxLine {
			if p.unended == nil {
				p.unended = map[int]string{}
			}
			p.unended[from.rank] = strings.Clone(p.unended[from.rank] + before)
		}
		text, from = rest, &label{owner: owner{rank: rank}}
	}
	if len(p.unended) > 0 {
		text = p.unended[from.rank] + text
		delete(p.unended, from.rank)
	}
	in.readPieces(text, raw, from, at)
}

// cutAtTag cuts text at Open MPI's first "[1,0]<stderr>:", or
// "[prterun-host-12@1,0]<stdout>: ", and at the time before it.
func cutAtTag(text string) (before string, rank int, rest string, ok bool) {
	end := strings.Index(text, "]<std")
	start := strings.LastIndexByte(text[:max(end, 0)], '[')
	if start < 0 || !hasAnyPrefix(text[end:], "]<stderr>:", "]<stdout>:") {
		return "", 0, "", false
	}
	tag, before, rest := text[start:end], text[:start], text[end+len("]<stderr>:"):]
	if n := start - len("Mon Apr 15 10:20:30 2019"); n >= 0 && before[n+13] == ':' && before[n+16] == ':' {
		before = before[:n]
	}
	if strings.Contains(tag, "@") {
		rest = strings.TrimPrefix(rest, " ")
	}
	rank, _, ok = scan.CutNumber(tag[strings.LastIndexAny(tag, "[,")+1:]) // horovodrun's has only the rank
	return before, rank, rest, ok && isRank(rank)
}
