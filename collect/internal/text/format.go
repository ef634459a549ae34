package text

import (
	"strings"
	"sync"
)

// formats lists what can be read. Of the rules, and of the patterns, the first
// that fits a line takes it.
func formats() []format {
	return []format{
		tangles(),
		failedCollectives(),
		ras(),
		gdb(),
		euStack(),
		lldb(),
		forrtl(),
		gfortran(),
		xl(),
		nag(),
		julia(),
		glibc(),
		ucx(),
		mpich(),
		atp(),
		padb(),
		ddt(),
		petsc(),
		tracebacks(),
		frTrace(),
		python(),
		torchrun(),
		c10d(),
		nccl(),
		horovod(),
		jax(),
		vllm(),
		openMPI(),
		pmix(),
		slurm(),
		launchers(),
		transports(),
		hangWarnings(),
	}
}

// A format is all that one program prints.
type format struct {
	rules    []rule    // for the lines of its stacks
	patterns []pattern // for its messages
	// leads begin a message that may be wrapped before a pattern's key comes.
	leads []string
	// heads are leads that begin a new line even where they stand in mid-line.
	heads []string

	// These report whether the "n:" or "[n]" before rest is the format's own number, and no rank's label.
	ownsNumber, ownsBracket numberTest
}

type numberTest func(in *input, l *line, n int, rest string) bool

// A rule reads one sort of line.
type rule struct {
	first string // the bytes that such a line can begin with; "" is any
	// starts reports whether a line, or its wrapped beginning, is of this sort.
	// It sees most lines of a log, so it must be quick to say no.
	starts func(st *stream, l *line) bool
	// joins says whether next is the wrapped rest of held. It may be nil.
	joins func(st *stream, held, next *line) joint
	// resumes reports whether the rest of held can still come after another stream's line. It may be nil.
	resumes func(st *stream, held *line) bool
	// read takes the whole line.
	read func(st *stream, l *line)
	// weak says that the rest of a wrapped line can look like such a line.
	weak bool
	// inner says that such a line can only follow one that has set its input's hasPassage.
	// Most logs have none, and need not pay for the rule.
	inner bool
}

// A joint says how the parts of a wrapped line fit together.
type joint uint8

const (
	apart joint = iota
	tight
	spaced
)

const (
	digits  = "0123456789"
	letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
)

// beginning is the starts of a rule for lines that begin with a literal.
func beginning(literals ...string) func(*stream, *line) bool {
	return func(_ *stream, l *line) bool { return hasAnyPrefix(l.text, literals...) }
}

// until is the joins of a rule whose lines may be wrapped anywhere before they
// are whole, and which reads them without regard to blanks.
func until(whole func(text string) bool) func(*stream, *line, *line) joint {
	return func(_ *stream, held, _ *line) joint {
		if held.parts < 6 && !whole(held.text) {
			return spaced
		}
		return apart
	}
}

func endingIn(end string) func(string) bool {
	return func(text string) bool { return strings.HasSuffix(text, end) }
}

// A grammar is the formats, indexed for speed.
type grammar struct {
	rules, outerRules [256][]*rule // by a line's first byte
	patterns          []*pattern
	// openers finds what may begin a message in a line as it was written, and
	// keys finds the patterns that may fit a squeezed one.
	openers, keys keywords

	ownsNumber, ownsBracket numberTests
}

type numberTests []numberTest

func (tests numberTests) any(in *input, l *line, n int, rest string) bool {
	for _, test := range tests {
		if test(in, l, n, rest) {
			return true
		}
	}
	return false
}

// The values of a grammar's openers.
const (
	openerKey = iota
	openerLead
	openerHead
)

var allFormats = sync.OnceValue(func() *grammar { return newGrammar(formats()...) })

func newGrammar(formats ...format) *grammar {
	g := &grammar{}
	for _, f := range formats {
		for i := range f.rules {
			for c := range g.rules {
				if r := &f.rules[i]; r.first == "" || strings.IndexByte(r.first, byte(c)) >= 0 {
					g.rules[c] = append(g.rules[c], r)
					if !r.inner {
						g.outerRules[c] = append(g.outerRules[c], r)
					}
				}
			}
		}
		if f.ownsNumber != nil {
			g.ownsNumber = append(g.ownsNumber, f.ownsNumber)
		}
		if f.ownsBracket != nil {
			g.ownsBracket = append(g.ownsBracket, f.ownsBracket)
		}
		for _, head := range f.heads {
			g.openers.add(head, openerHead)
		}
		for _, lead := range f.leads {
			g.openers.add(lead, openerLead)
		}
		for i, p := range f.patterns {
			g.openers.add(p.key, openerKey)
			g.keys.add(squeeze(p.key), len(g.patterns))
			f.patterns[i].compiled = sync.OnceValue(f.patterns[i].compile)
			g.patterns = append(g.patterns, &f.patterns[i])
		}
	}
	return g
}

func (g *grammar) rule(st *stream, l *line) *rule {
	rules := &g.outerRules
	if st.in.hasPassage {
		rules = &g.rules
	}
	for _, r := range rules[l.text[0]] {
		if r.starts(st, l) {
			return r
		}
	}
	return nil
}
