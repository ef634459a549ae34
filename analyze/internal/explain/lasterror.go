package explain

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"hangdump/analyze/internal/events"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/verdict"
	"hangdump/analyze/internal/words"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// staleAge is the number of lines after which a rank is taken to have got over an error.
const staleAge = 100

// loggedErrors has the most telling first.
func (s scene) loggedErrors() events.Log {
	errors := s.OwnLog(snapshot.LoggedError)
	slices.SortStableFunc(errors, func(a, b *snapshot.Event) int {
		return cmp.Or(strings.Compare(events.Fact(a, snapshot.EventHint), events.Fact(b, snapshot.EventHint)), events.Age(a)-events.Age(b))
	})
	return errors
}

func placeOf(e *snapshot.Event) string {
	if e.Line == 0 {
		return "near the end of " + path.Base(e.File)
	}
	return fmt.Sprintf("%s:%d", path.Base(e.File), e.Line)
}

// beginning returns as much of a line as every quotation of it keeps.
func beginning(line string) string { return line[:min(len(line), 160)] }

// noteLastError quotes the last error that only the suspects print.
func noteLastError(s scene, f verdict.Verdict, t *words.Text) {
	all := s.loggedErrors()
	if len(all) == 0 || f.Kind == verdict.Progressing || t.Advises(words.OwnError) {
		return
	}
	printers := map[uint64][]ranges.Set{}
	for _, e := range all {
		shape := snapshot.Shape(e.Text)
		printers[shape] = append(printers[shape], e.Reporter.Ranks)
	}
	ranksOf := map[uint64]ranges.Set{}
	for shape, sets := range printers {
		ranksOf[shape] = ranges.Union(sets...)
	}
	by := func(e *snapshot.Event) ranges.Set { return ranksOf[snapshot.Shape(e.Text)] }
	fresh := all.Where(func(e *snapshot.Event) bool { return events.Age(e) <= staleAge })
	// What has a reader of its own is quoted by the rules that know its meaning.
	first := func(keep func(*snapshot.Event) bool) *snapshot.Event {
		candidates := fresh.Where(keep)
		for _, e := range candidates[:min(len(candidates), 64)] {
			if !slices.ContainsFunc(s.Events, func(event snapshot.Event) bool {
				read := event.Text != "" && (event.Kind != snapshot.Detail || f.Kind == verdict.Crash)
				return read && (strings.Contains(event.Text, beginning(e.Text)) || strings.Contains(e.Text, beginning(event.Text)))
			}) {
				return e
			}
		}
		return nil
	}
	ranked := func(e *snapshot.Event) bool { return !e.Reporter.Ranks.IsZero() }
	logs := func(e *snapshot.Event) string { return words.Ranks(by(e)) + words.Plural(by(e).Len(), " logs", " log") }

	if e := first(func(e *snapshot.Event) bool { return ranked(e) && by(e).Minus(f.Suspects).IsZero() }); e != nil {
		// A crash that a log proves has its fatal line first.
		index := 0
		if f.Kind == verdict.Crash && f.Confidence == progress.Certain {
			index = 1
		}
		t.Lead(index, `%s "%s" (%s), %s last error.`, logs(e), e.Text, placeOf(e), words.Plural(by(e).Len(), "its", "their"))
		t.Settle(words.FindError)
		if f.Kind == verdict.Crash && len(t.Next) > 0 || f.Kind == verdict.Stopped {
			return
		}
		t.Urge("Start with that error, in %s: no other rank was seen to print it.", e.File)
		return
	}
	if f.Kind == verdict.Crash || f.Kind == verdict.Startup {
		return // a launcher has much to say of these
	}
	everyone := max(s.Size, s.Members.Count())
	stated := func(e *snapshot.Event) bool { return events.Fact(e, snapshot.EventHint) == "" }
	index := 1
	if f.Kind == verdict.Deadlock { // not between the steps of its cycle
		index = len(t.Evidence)
	}
	// Rank 0 prints much that the others keep to themselves, so this is only a lead.
	if e := first(func(e *snapshot.Event) bool {
		return f.Suspects.IsZero() && ranked(e) && stated(e) && events.Age(e) <= staleAge/10 && 2*by(e).Len() <= everyone
	}); e != nil {
		t.Lead(index, `Only %s "%s" (%s), which may be a lead.`, logs(e), e.Text, placeOf(e))
	} else if e := first(func(e *snapshot.Event) bool {
		// A line that is there several times may be from every rank.
		return by(e).IsZero() && stated(e) && events.Age(e) <= staleAge/10 && e.Count < 2
	}); e != nil {
		t.Lead(index, `The log has "%s" (%s), but does not say from which rank.`, e.Text, placeOf(e))
	}
}

// SkippedLogs returns one warning for each reason for which logs were not read.
func SkippedLogs(s *snapshot.Snapshot) []string {
	var reasons []string
	files, counts := map[string]string{}, map[string]int{}
	seen := map[[2]string]bool{} // several nodes may see one file
	for i := range s.Events {
		e := &s.Events[i]
		if e.Kind != snapshot.LogSkipped || seen[[2]string{e.File, e.Text}] {
			continue
		}
		if seen[[2]string{e.File, e.Text}] = true; files[e.Text] == "" {
			reasons, files[e.Text] = append(reasons, e.Text), e.File
		}
		counts[e.Text] += max(e.Count, 1)
	}
	var warnings []string
	for _, reason := range reasons {
		verb := " was "
		if counts[reason] > 1 {
			verb = " and " + words.Number(counts[reason]-1) + " more were "
		}
		warnings = append(warnings, files[reason]+verb+reason+".")
	}
	return warnings
}
