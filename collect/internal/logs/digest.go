package logs

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strconv"

	"hangdump/collect/internal/errorline"
	"hangdump/collect/internal/rankname"
	"hangdump/collect/internal/text"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// A Digest sums up the ends of many logs, and keeps once what several ranks print.
// The zero value is ready.
type Digest struct {
	groups   map[groupKey]*errorGroup
	skipped  map[skipReason][]string // files
	calls    []snapshot.Event
	numbered []numberedLog
	names    []string // of all inputs that have a bare number
}

// A numberedLog has a bare number in its name, and is summed up both ways until it is clear whether that is a rank.
type numberedLog struct{ asRanks, asNobodys summary }

type groupKey struct {
	shape   uint64
	hasRank bool
}

// An errorGroup is the errors of one shape. That of the lowest rank stands for them.
type errorGroup struct {
	loggedError
	file  string
	ranks []int
	total int
}

// An Input is a file that the package text has read for a user.
type Input struct {
	Name   string
	Tail   text.Tail
	Found  bool // in a folder or an archive, and not named by the user
	Parsed bool // it holds a stack or a known message
}

// Add takes in the end of an input, and reports whether that is of use as a log.
func (d *Digest) Add(in Input) bool {
	if in.Found && !isLogName(in.Name) {
		return false
	}
	if in.Found && isLink(in.Name) {
		d.skip(in.Name, skipLink)
		return false
	}
	rank, confidence := rankname.OfFile(in.Name, 0)
	s := in.summarize(rank)
	if len(s.errors) > 0 && rank != snapshot.NoRank && confidence < rankname.Likely {
		d.numbered = append(d.numbered, numberedLog{s, in.summarize(snapshot.NoRank)})
	} else {
		d.add(s)
	}
	if rank != snapshot.NoRank && confidence < rankname.Likely {
		d.names = append(d.names, in.Name)
	}
	return isRankLog(in.Name) || len(s.errors) > 0 || len(s.calls) > 0
}

func (in Input) summarize(rank int) summary {
	s := summarize(in.Name, in.Tail, rank)
	s.skipped = "" // the caller has judged the whole file
	if in.Parsed || !isLogName(in.Name) {
		// The lines of no rank are a debugger's or a launcher's.
		s.errors = slices.DeleteFunc(s.errors, func(e loggedError) bool { return e.rank == snapshot.NoRank })
	}
	return s
}

// Settle decides which bare numbers in the inputs' names are ranks: those of a series of
// files, and those of a log beside a job that is known to have such a rank. It must follow the last Add.
func (d *Digest) Settle(known ranges.Set) {
	inSeries := map[string]bool{}
	for i, rank := range rankname.OfSiblings(d.names) {
		inSeries[d.names[i]] = rank != snapshot.NoRank
	}
	for _, log := range d.numbered {
		if file := log.asRanks.file; inSeries[file] || isLogName(file) && known.Contains(rankOfLog(file, 0)) {
			d.add(log.asRanks)
		} else {
			d.add(log.asNobodys)
		}
	}
	d.numbered = nil
}

// SkipIrregular reports whether a path is a rank's log that must not be opened,
// being a pipe or a device. It notes that, if so.
func (d *Digest) SkipIrregular(path string) bool {
	if !isRankLog(path) {
		return false
	}
	info, err := os.Stat(path)
	if err != nil || skipByType(info.Mode()) == "" {
		return false
	}
	d.skip(path, skipIrregular)
	return true
}

// HasCalls reports whether a log lists NCCL's calls, which can be judged without any stack.
func (d *Digest) HasCalls() bool { return len(d.calls) > 0 }

func (d *Digest) skip(file string, reason skipReason) { d.add(summary{file: file, skipped: reason}) }

func (d *Digest) add(s summary) {
	if d.groups == nil {
		d.groups, d.skipped = map[groupKey]*errorGroup{}, map[skipReason][]string{}
	}
	if s.skipped != "" {
		d.skipped[s.skipped] = append(d.skipped[s.skipped], s.file)
	}
	d.calls = append(d.calls, s.calls...)
	for _, e := range s.errors {
		key := groupKey{e.shape, e.rank != snapshot.NoRank}
		g := d.groups[key]
		if g == nil {
			g = &errorGroup{loggedError: e, file: s.file}
			d.groups[key] = g
		} else if e.rank < g.rank {
			g.loggedError, g.file = e, s.file
		}
		g.ranks, g.total = append(g.ranks, e.rank), g.total+e.count
	}
}

// Events returns up to limit errors, the rarest and latest first,
// twice as many of NCCL's calls, and the skipped files.
func (d *Digest) Events(world string, limit int) []snapshot.Event {
	groups := slices.SortedFunc(maps.Values(d.groups), func(a, b *errorGroup) int {
		return cmp.Or(len(a.ranks)-len(b.ranks), a.age-b.age, a.rank-b.rank, cmp.Compare(a.file, b.file), a.line-b.line,
			cmp.Compare(a.text, b.text))
	})
	var events []snapshot.Event
	for _, g := range groups[:min(len(groups), limit)] {
		events = append(events, g.event())
	}
	events = append(events, d.calls[:min(len(d.calls), 2*limit)]...)
	for _, reason := range slices.Sorted(maps.Keys(d.skipped)) {
		files := slices.Compact(slices.Sorted(slices.Values(d.skipped[reason])))
		events = append(events, snapshot.Event{Kind: snapshot.LogSkipped, Text: string(reason), File: files[0], Count: len(files)})
	}
	for i := range events {
		events[i].World = world
	}
	return events
}

func (g *errorGroup) event() snapshot.Event {
	e := snapshot.Event{
		Kind: snapshot.LoggedError, Reporter: snapshot.Party{Ranks: ranges.Of(g.ranks...)}, Text: g.text, File: g.file, Line: g.line,
		Facts: []snapshot.Fact{{Name: snapshot.EventAge, Value: strconv.Itoa(g.age)}},
	}
	if g.severity == errorline.Hinted {
		e.Facts = append(e.Facts, snapshot.Fact{Name: snapshot.EventHint, Value: "1"})
	}
	if g.rank == snapshot.NoRank {
		e.Count = g.total
	}
	return e
}
