// Package text reads debuggers' dumps and job logs.
//
// One layer undoes damage for all formats: chunks.go and scrub.go clean bytes on
// a core of their own, physical.go joins what a terminal has broken, quote.go and
// label.go take off what mailers and launchers put before a line, part.go parts
// lines that were glued, and input.go joins those that were wrapped.
// A format is then a few rules for the lines of its stacks, and a few patterns
// for its messages; format.go lists them. What it must remember is its own (state.go).
//
// Reading also keeps the end of each input (tail.go), in which the package logs looks for errors.
//
// Lines are substrings of large chunks, so whatever outlives its line is cloned.
package text

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"hangdump/collect/snapshot"
)

// The reasons for which an input gives nothing.
var (
	ErrEmpty        = errors.New("is empty")
	errBinary       = errors.New("is binary, not text")
	ErrUnrecognised = errors.New("holds no stack trace and no known message of a launcher or MPI library")
)

// A Reader gathers any number of inputs into one snapshot.
type Reader struct {
	grammar *grammar
	stacks  stacks
	chunker chunker

	runs     []*run // in the order in which they began
	numbered []numberedFile
	clock    int      // counts lines over all inputs, to order what they hold
	expanded int      // processes made from sets of ranks
	hosts    int      // made from lists of hosts
	warnings []string // each once
	unused   unusedFrames
	size     int // of the world, where the inputs give one; -1 if they disagree
}

// NewReader returns a Reader that has read nothing.
func NewReader() *Reader {
	return &Reader{grammar: allFormats()}
}

// A Source is one input.
type Source struct {
	Name    string // is quoted in events, and may give a rank
	Content io.Reader
	// Cut says that Content begins in mid-file. Its first line is dropped, and events have no line number.
	Cut bool
}

// Add reads one input, and returns its end. What was read before an error is kept.
func (r *Reader) Add(src Source) (Tail, error) {
	in := newInput(r, src.Name)
	in.cut, in.tail.cut = src.Cut, src.Cut
	err := r.read(in, src.Content)
	return in.tail, err
}

func (r *Reader) read(in *input, src io.Reader) error {
	unused := r.unused.count
	err := r.chunker.each(src, &r.grammar.openers, in.chunk)
	in.close()
	switch {
	case err != nil || in.found:
		return err
	case in.blank:
		return ErrEmpty
	case isBinary(in.head):
		return errBinary
	case r.unused.count > unused:
		return fmt.Errorf("%w (%d of its lines look like frames, of a form that is not read)", ErrUnrecognised, r.unused.count-unused)
	}
	return ErrUnrecognised
}

func (r *Reader) warn(warning string) {
	if !slices.Contains(r.warnings, warning) {
		r.warnings = append(r.warnings, warning)
	}
}

// GaveNothing reports whether err says that an input was read whole, and held
// nothing of use.
func GaveNothing(err error) bool {
	return errors.Is(err, ErrEmpty) || errors.Is(err, errBinary) || errors.Is(err, ErrUnrecognised)
}

// ReadThreads reads what a debugger printed for one process. The thread whose
// id is pid comes first. It fails if there is no stack.
func ReadThreads(src io.Reader, pid int) ([]snapshot.Thread, error) {
	r := NewReader()
	if _, err := r.Add(Source{Content: src}); err != nil && !GaveNothing(err) {
		return nil, err
	}
	var threads []snapshot.Thread
	for _, p := range r.Snapshot().Processes {
		threads = append(threads, p.Threads...)
	}
	if len(threads) == 0 {
		return nil, errors.New("it printed no stack")
	}
	if len(threads) == 1 && threads[0].TID == 0 {
		threads[0].TID = pid // pstack prints no header for a lone thread
	}
	moveFirst(threads, slices.IndexFunc(threads, func(t snapshot.Thread) bool { return t.TID == pid }))
	return threads, nil
}

// isBinary reports whether text holds more control characters than a log does.
func isBinary(text string) bool {
	odd := 0
	for _, c := range text {
		if c < ' ' && !strings.ContainsRune("\t\n\f\b", c) {
			odd++
		}
	}
	return odd > utf8.RuneCountInString(text)/32
}
