package verdict

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// oldNews is the number of lines after which a rank is taken to have got over an error.
const oldNews = 100

// lead puts a sentence among the evidence at that index, or last.
func (f *Finding) lead(index int, format string, args ...any) {
	f.Evidence = slices.Insert(f.Evidence, min(index, len(f.Evidence)), sentence(fmt.Sprintf(format, args...)))
}

// urge is advise for the step to take first.
func (f *Finding) urge(format string, args ...any) {
	f.Next = slices.Insert(f.Next, 0, sentence(fmt.Sprintf(format, args...)))
}

// ownLog returns the events of a kind from the ends of this world's logs.
func (s *Scene) ownLog(kind snapshot.EventKind) (events log) {
	for i := range s.Snapshot.Events {
		// A log that was read by itself does not say which of several runs it is of.
		if e := &s.Snapshot.Events[i]; e.Kind == kind && (e.World == s.Name || e.World == "" && len(s.Snapshot.Worlds) < 2) {
			events = append(events, e)
		}
	}
	return events
}

// loggedErrors has the most telling first.
func (s *Scene) loggedErrors() log {
	errors := s.ownLog(snapshot.LoggedError)
	slices.SortStableFunc(errors, func(a, b *snapshot.Event) int {
		return cmp.Or(strings.Compare(fact(a, snapshot.EventHint), fact(b, snapshot.EventHint)), age(a)-age(b))
	})
	return errors
}

func age(e *snapshot.Event) int {
	n, _ := strconv.Atoi(fact(e, snapshot.EventAge))
	return n
}

func placeOf(e *snapshot.Event) string {
	if e.Line == 0 {
		return "near the end of " + path.Base(e.File)
	}
	return fmt.Sprintf("%s:%d", path.Base(e.File), e.Line)
}

// noteLastWords quotes the last error that only the suspects print.
func noteLastWords(s *Scene, f *Finding) {
	all := s.loggedErrors()
	if len(all) == 0 || f.Kind == Progressing {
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
	fresh := all.where(func(e *snapshot.Event) bool { return age(e) <= oldNews })
	// What has a reader of its own is quoted by the rules that know its meaning.
	first := func(keep func(*snapshot.Event) bool) *snapshot.Event {
		candidates := fresh.where(keep)
		for _, e := range candidates[:min(len(candidates), 64)] {
			if !slices.ContainsFunc(s.Events, func(known snapshot.Event) bool {
				read := known.Text != "" && (known.Kind != snapshot.Detail || f.Kind == Crash)
				return read && (strings.Contains(known.Text, e.Text) || strings.Contains(e.Text, known.Text))
			}) {
				return e
			}
		}
		return nil
	}
	signed := func(e *snapshot.Event) bool { return !e.Reporter.Ranks.IsZero() }
	logs := func(e *snapshot.Event) string { return rankWords(by(e)) + plural(by(e).Len(), " logs", " log") }

	if e := first(func(e *snapshot.Event) bool { return signed(e) && by(e).Minus(f.Suspects).IsZero() }); e != nil {
		// A crash that a log proves has its fatal line first.
		f.lead(bit(f.Kind == Crash && f.Confidence == Certain), `%s "%s" (%s), %s last error.`, logs(e), e.Text, placeOf(e), plural(by(e).Len(), "its", "their"))
		f.Next = slices.DeleteFunc(f.Next, func(step string) bool { return strings.HasPrefix(step, "Look for the last message") })
		for i, step := range f.Next {
			if _, rest, ok := strings.Cut(step, ", and for a branch"); ok {
				f.Next[i] = "Look for a branch" + rest
			}
		}
		if f.Kind == Crash && len(f.Next) > 0 || f.Kind == Stopped {
			return
		}
		f.urge("Start with that error, in %s: no other rank was seen to print it.", e.File)
		return
	}
	if f.Kind == Crash || f.Kind == Startup {
		return // a launcher has much to say of these
	}
	everyone := max(s.Size, s.Members.Count())
	stated := func(e *snapshot.Event) bool { return fact(e, snapshot.EventHint) == "" }
	index := 1
	if f.Kind == Deadlock { // not between the steps of its cycle
		index = len(f.Evidence)
	}
	// Rank 0 prints much that the others keep to themselves, so this is only a lead.
	if e := first(func(e *snapshot.Event) bool {
		return f.Suspects.IsZero() && signed(e) && stated(e) && age(e) <= oldNews/10 && 2*by(e).Len() <= everyone
	}); e != nil {
		f.lead(index, `Only %s "%s" (%s), which may be a lead.`, logs(e), e.Text, placeOf(e))
	} else if e := first(func(e *snapshot.Event) bool {
		// A line that is there several times may be from every rank.
		return by(e).IsZero() && stated(e) && age(e) <= oldNews/10 && e.Count < 2
	}); e != nil {
		f.lead(index, `The log has "%s" (%s), but does not say from which rank.`, e.Text, placeOf(e))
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
			verb = " and " + number(counts[reason]-1) + " more were "
		}
		warnings = append(warnings, files[reason]+verb+reason+".")
	}
	return warnings
}
