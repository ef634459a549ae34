package text

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// Tails gathers the tails of many logs, and keeps once what several ranks print.
// The zero value is ready.
type Tails struct {
	groups  map[groupKey]*errorGroup
	skipped map[string][]string // files, by reason
	calls   []snapshot.Event
}

// HasCalls reports whether a log lists NCCL's calls, which can be judged without any stack.
func (w *Tails) HasCalls() bool { return len(w.calls) > 0 }

type groupKey struct {
	shape     uint64
	anonymous bool
}

type errorGroup struct {
	loggedError
	file  string
	ranks []int
}

// Add takes in a log's tail.
func (w *Tails) Add(tail Tail) {
	if w.groups == nil {
		w.groups, w.skipped = map[groupKey]*errorGroup{}, map[string][]string{}
	}
	if tail.skipped != "" {
		w.skipped[tail.skipped] = append(w.skipped[tail.skipped], tail.file)
	}
	w.calls = append(w.calls, tail.calls...)
	for _, e := range tail.errors {
		key := groupKey{e.shape, e.rank == snapshot.NoRank}
		g := w.groups[key]
		if g == nil {
			g = &errorGroup{loggedError: e, file: tail.file}
			w.groups[key] = g
		} else if e.rank < g.rank {
			g.loggedError, g.file = e, tail.file
		}
		g.ranks = append(g.ranks, e.rank)
	}
}

// Events returns at most that many errors, the rarest and latest first,
// twice as many of NCCL's calls, and the skipped files.
func (w *Tails) Events(world string, most int) []snapshot.Event {
	groups := slices.SortedFunc(maps.Values(w.groups), func(a, b *errorGroup) int {
		return cmp.Or(len(a.ranks)-len(b.ranks), a.age-b.age, a.rank-b.rank, cmp.Compare(a.shape, b.shape))
	})
	var events []snapshot.Event
	for _, g := range groups[:min(len(groups), most)] {
		e := snapshot.Event{
			Kind: snapshot.LoggedError, World: world, Reporter: snapshot.Party{Ranks: ranges.Of(g.ranks...)}, Text: g.text, File: g.file, Line: g.line,
			Facts: []snapshot.Fact{{Name: snapshot.EventShape, Value: fmt.Sprintf("%x", g.shape)}, {Name: snapshot.EventAge, Value: itoa(g.age)}},
		}
		if g.severity == hinted {
			e.Facts = append(e.Facts, snapshot.Fact{Name: snapshot.EventHint, Value: "1"})
		}
		if g.rank == snapshot.NoRank && (g.repeated || len(g.ranks) > 1) {
			e.Count = max(len(g.ranks), 2)
		}
		events = append(events, e)
	}
	for _, e := range w.calls[:min(len(w.calls), 2*most)] {
		e.World = world
		events = append(events, e)
	}
	for _, reason := range slices.Sorted(maps.Keys(w.skipped)) {
		files := slices.Compact(slices.Sorted(slices.Values(w.skipped[reason])))
		events = append(events, snapshot.Event{
			Kind: snapshot.LogSkipped, World: world, Text: reason, File: files[0], Count: len(files),
		})
	}
	return events
}
