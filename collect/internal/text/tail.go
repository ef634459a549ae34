package text

import (
	"io"
	"iter"
	"strings"
	"sync"
)

// TailSize is the number of bytes at an input's end that a Tail holds.
const TailSize = 32 << 10

// maxTailLine bounds a line of a Tail.
const maxTailLine = 960

// A Tail is the decoded end of an input.
type Tail struct {
	// Output is nil unless a Reader has read the input.
	Output *Output

	text     string
	lineEnds int  // of the whole input, with those in text
	cut      bool // text begins in mid-line
}

// A Line is a line of a Tail, without its labels.
type Line struct {
	Text   string
	Raw    string // with its labels and indent
	Rank   int    // as a label gives it, or NoRank
	Number int    // counted from where reading began
}

// chunkers lend their buffers to ReadTail, which a node calls for thousands of small files.
var chunkers = sync.Pool{New: func() any { return new(chunker) }}

// ReadTail decodes an input and keeps only its end. Cut says that src begins in mid-file.
func ReadTail(src io.Reader, cut bool) (Tail, error) {
	b := chunkers.Get().(*chunker)
	defer chunkers.Put(b)
	tail := Tail{cut: cut}
	err := b.cut(src, func(text string) bool {
		tail.add(scrub(text))
		return true
	})
	return tail, err
}

func (t *Tail) add(text string) {
	t.lineEnds += strings.Count(text, "\n")
	if len(text) <= TailSize {
		text = t.text + text
	}
	start := max(0, len(text)-TailSize)
	t.text, t.cut = text[start:], t.cut || start > 0
}

// IsBinary reports whether the input ends in something else than text.
func (t Tail) IsBinary() bool { return isBinary(t.text) }

// Lines yields the whole lines, with those joined that a terminal has broken with a backslash.
func (t Tail) Lines() iter.Seq[Line] {
	return func(yield func(Line) bool) {
		in := newInput(NewReader(), "")
		in.head = t.text
		rows := strings.Split(strings.TrimSuffix(t.text, "\n"), "\n")
		before, broken := t.lineEnds-strings.Count(t.text, "\n"), ""
		for i, raw := range rows {
			if i == 0 && t.cut { // half a label would name another rank
				continue
			}
			raw, broken = broken+raw, ""
			if start, ok := strings.CutSuffix(raw, `\`); ok && len(raw) < maxTailLine && i+1 < len(rows) {
				broken = start
				continue
			}
			raw = raw[:min(len(raw), maxTailLine)]
			l := line{text: raw, label: unlabelled}
			in.unlabel(&l)
			if !yield(Line{Text: l.text, Raw: raw, Rank: l.rank, Number: before + i + 1}) {
				return
			}
		}
	}
}

// IsFrame reports whether the line looks like a frame of any format's stack.
func (l Line) IsFrame() bool {
	return isNumbered(l.Text) || containsAny(l.Text, "+0x", "[0x", " at 0x", ")...") || strings.HasSuffix(l.Text, "Unknown")
}
