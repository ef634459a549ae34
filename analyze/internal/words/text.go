package words

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"hangdump/collect/snapshot"
)

// A Text is a finding's evidence and next steps, each with the most telling first.
type Text struct {
	Evidence, Next []Remark
	quoted         []string
}

// A Remark is one or two whole sentences.
type Remark struct {
	Text  string
	Topic Topic
	// Remainder is what is still worth saying once the topic is settled. It may be empty.
	Remainder string
}

// A Topic marks a remark that a later one can make needless.
type Topic uint8

// The topics.
const (
	NoTopic     Topic = iota
	FindError         // look for the suspect's last message
	ExcludeHost       // run again without a host
	Interrupted       // where a signal caught a rank
	OwnCalls          // how to mend the MPI calls, which takes them for the mistake and for the user's own
	OwnError          // start with the program's own error, on which the verdict rests
	Tie               // either side may be the wrong one
)

// Remarkf returns a remark without a topic.
func Remarkf(format string, args ...any) Remark {
	return Remark{Text: Sentence(fmt.Sprintf(format, args...))}
}

// Say adds evidence.
func (t *Text) Say(format string, args ...any) { t.SayOn(NoTopic, format, args...) }

// SayOn adds evidence on a topic.
func (t *Text) SayOn(topic Topic, format string, args ...any) {
	t.Evidence = append(t.Evidence, Remark{Text: Remarkf(format, args...).Text, Topic: topic})
}

// Lead puts evidence at that index, or last.
func (t *Text) Lead(index int, format string, args ...any) {
	t.Evidence = slices.Insert(t.Evidence, min(index, len(t.Evidence)), Remarkf(format, args...))
}

// Advise adds a next step.
func (t *Text) Advise(format string, args ...any) { t.AdviseOn(NoTopic, format, args...) }

// AdviseOn adds a next step on a topic.
func (t *Text) AdviseOn(topic Topic, format string, args ...any) {
	t.Next = append(t.Next, Remark{Text: Remarkf(format, args...).Text, Topic: topic})
}

// Urge adds the step to take first.
func (t *Text) Urge(format string, args ...any) {
	t.Next = slices.Insert(t.Next, 0, Remarkf(format, args...))
}

// Advises reports whether some next step is on a topic.
func (t *Text) Advises(topic Topic) bool {
	return slices.ContainsFunc(t.Next, func(r Remark) bool { return r.Topic == topic })
}

// Holds reports whether the evidence has a line of a log already.
func (t *Text) Holds(line string) bool {
	return slices.ContainsFunc(t.Evidence, func(r Remark) bool { return strings.Contains(r.Text, line) }) ||
		slices.ContainsFunc(t.quoted, func(quoted string) bool { return strings.Contains(line, quoted) })
}

// Settle cuts the remarks on a topic down to their remainders.
func (t *Text) Settle(topic Topic) {
	settle := func(remarks []Remark) []Remark {
		var kept []Remark
		for _, r := range remarks {
			if r.Topic == topic {
				r = Remark{Text: r.Remainder}
			}
			if r.Text != "" {
				kept = append(kept, r)
			}
		}
		return kept
	}
	t.Evidence, t.Next = settle(t.Evidence), settle(t.Next)
}

// Quote adds lines of a log to the evidence, each once. It passes over a nil.
func (t *Text) Quote(lines ...*snapshot.Event) {
	for _, e := range lines {
		if e == nil || slices.Contains(t.quoted, e.Text) {
			continue
		}
		t.quoted = append(t.quoted, e.Text)
		place := path.Base(e.File)
		if e.Line > 0 {
			place += fmt.Sprint(":", e.Line)
		}
		if by := Party(e.Reporter); by != "" {
			t.Say(`%s %s "%s" (%s).`, by, Plural(max(e.Reporter.Ranks.Len(), 1), "logs", "log"), e.Text, place)
		} else {
			t.Say(`The log says "%s" (%s).`, e.Text, place)
		}
	}
}

// QuoteSome quotes the first few lines that differ in more than their numbers.
func (t *Text) QuoteSome(lines []*snapshot.Event) {
	var shapes []uint64
	for _, e := range lines {
		shape := snapshot.Shape(e.Text)
		if len(shapes) < MaxListed && !slices.Contains(shapes, shape) {
			shapes = append(shapes, shape)
			t.Quote(e)
		}
	}
}

// Sentences returns the remarks' text. It is never nil, so that JSON gives a list.
func Sentences(remarks []Remark) []string {
	all := make([]string, len(remarks))
	for i, r := range remarks {
		all[i] = r.Text
	}
	return all
}
