package logs

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"hangdump/collect/internal/rankname"
	"hangdump/collect/internal/secrets"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// maxGroups bounds the distinct first errors, and the distinct last lines.
const maxGroups = 64

// Endings sum up how the ranks' output ends, in the logs that a user names: their first
// errors, and their last lines. They are all that tells of a job that has left no stack.
// The zero value is ready.
type Endings struct {
	all    []keptEnding
	inputs int
	// beforeEnd is the output without a rank that stands above a launcher's or a scheduler's last word.
	beforeEnd *ending
}

type keptEnding struct {
	*ending
	// ofJob says that its input is surely a job's. Else only a series of files can show that.
	ofJob         bool
	showsLastLine bool
}

// Add takes in an input, and reports whether it is a job's log with something to tell.
func (es *Endings) Add(in Input) bool {
	output := in.Tail.Output
	if output == nil || in.Tail.IsBinary() || in.Found && (!isLogName(in.Name) && !in.Parsed && !isJobsOutput(in.Name) || isLink(in.Name)) {
		return false
	}
	if output.Traced() && !output.Ended() { // the text around a debugger's stacks is the user's own
		return false
	}
	es.inputs++
	endings := endingsOf(in)
	ranked := areRanks(endings)
	ofJob := ranked || in.Parsed || slices.ContainsFunc(endings, (*ending).hasRankGivenUp) || isOfJob(in)
	tells := false
	for _, e := range endings {
		if output.Late() {
			e.error = nil
		}
		isOwnFile := e.file != "" || e.rank != snapshot.NoRank && e.rank == rankOfLog(in.Name, 0)
		showsLastLine := !output.Traced() && (isOwnFile || e.rank != snapshot.NoRank && (ranked || ofJob && e.lines > 1))
		if e.rank == snapshot.NoRank && output.Ended() && !output.Late() && !output.Traced() {
			es.beforeEnd = e
		}
		if e.error != nil || showsLastLine {
			es.all = append(es.all, keptEnding{e, ofJob, showsLastLine})
			tells = tells || ofJob && (e.rank != snapshot.NoRank && showsLastLine || e.error != nil && e.error.grade != snapshot.Doubted)
		}
	}
	return tells
}

// isJobsOutput reports whether a file is named as PBS and Grid Engine name a job's output: "ocean.o4711".
func isJobsOutput(name string) bool {
	for end := len(name); end > 2; end-- {
		if c := name[end-1]; c < '0' || c > '9' {
			return end < len(name) && (c == 'o' || c == 'e') && name[end-2] == '.'
		}
	}
	return false
}

// OneInput reports whether all endings are from one input, and so of the last run in it.
func (es *Endings) OneInput() bool { return es.inputs == 1 }

// rankFiles gives ranks to the files that form a series.
func (es *Endings) rankFiles() {
	var names []string
	index := map[string]int{}
	for _, e := range es.all {
		if _, ok := index[e.file]; e.file != "" && !ok {
			index[e.file], names = len(names), append(names, e.file)
		}
	}
	ranks := rankname.OfSiblings(names)
	for i := range es.all {
		if e := &es.all[i]; e.file != "" {
			e.rank = ranks[index[e.file]]
			if e.rank == snapshot.NoRank && e.error != nil {
				e.rank, e.showsLastLine = e.error.writer(), false
			}
			e.ofJob = e.ofJob || e.rank != snapshot.NoRank && isLogName(e.file)
		}
	}
}

// Events returns the first errors, and the last lines. Tells says that they are worth a report by themselves.
func (es *Endings) Events(world string) (events []snapshot.Event, tells bool) {
	es.rankFiles()
	var errors, lasts []*ending
	latest := map[int]int{}
	for _, e := range es.all {
		if !e.ofJob {
			continue
		}
		if e.error != nil {
			errors = append(errors, e.ending)
			tells = tells || e.error.grade != snapshot.Doubted || e.error.age == 0 && e.rank != snapshot.NoRank
		}
		if !e.showsLastLine || e.rank == snapshot.NoRank {
			continue
		}
		// Nothing orders the lines of a rank's two files, such as its output and its errors.
		if i, ok := latest[e.rank]; !ok {
			latest[e.rank], lasts = len(lasts), append(lasts, e.ending)
		} else if lasts[i].input == e.input && lasts[i].last.Number < e.last.Number {
			lasts[i] = e.ending
		}
	}
	if tells = tells || len(lasts) > 0; len(lasts) == 0 && es.beforeEnd != nil {
		lasts = []*ending{es.beforeEnd}
	}
	events = append(errorEvents(errors), lastLineEvents(lasts)...)
	for i := range events {
		events[i].World = world
	}
	return events, tells
}

// groupBy parts endings by a key, the largest group first.
func groupBy[K comparable](all []*ending, keyOf func(*ending) K) [][]*ending {
	groups := map[K][]*ending{}
	for _, e := range all {
		key := keyOf(e)
		groups[key] = append(groups[key], e)
	}
	return slices.SortedFunc(maps.Values(groups), largestFirst)
}

func largestFirst(a, b []*ending) int {
	return cmp.Or(len(b)-len(a), a[0].rank-b[0].rank, cmp.Compare(a[0].input, b[0].input), a[0].last.Number-b[0].last.Number)
}

func reporters(group []*ending) snapshot.Party {
	ranks := make([]int, len(group))
	for i, e := range group {
		ranks[i] = e.rank
	}
	return snapshot.Party{Ranks: ranges.Of(ranks...)}
}

func errorEvents(all []*ending) (events []snapshot.Event) {
	groups := groupBy(all, func(e *ending) uint64 { return snapshot.Shape(e.error.text) })
	for _, group := range groups[max(0, len(groups)-maxGroups):] { // the rarest
		first := slices.MinFunc(group, func(a, b *ending) int { return cmp.Or(cmp.Compare(a.input, b.input), a.error.line-b.error.line) })
		age := slices.MinFunc(group, func(a, b *ending) int { return a.error.age - b.error.age }).error.age
		facts := []snapshot.Fact{
			{Name: snapshot.EventAge, Value: strconv.Itoa(age)}, {Name: snapshot.EventGrade, Value: string(first.error.grade)},
		}
		events = append(events, snapshot.Event{
			Kind: snapshot.FirstError, Reporter: reporters(group), Text: secrets.Quote(first.error.text, maxErrorLength),
			File: first.input, Line: first.error.line, Facts: facts,
		})
	}
	return events
}

// lastLineEvents groups the ranks by their last lines. Lines that differ only in their numbers
// are one group, unless the numbers part them into a few, as those of a step do.
func lastLineEvents(all []*ending) (events []snapshot.Event) {
	const fewVariants = 4
	var groups [][]*ending
	for _, alike := range groupBy(all, func(e *ending) uint64 { return snapshot.Shape(e.last.Text) }) {
		variants := groupBy(alike, func(e *ending) string { return e.last.Text })
		if len(variants) > fewVariants || len(variants[0]) == 1 {
			variants = [][]*ending{alike}
		}
		groups = append(groups, variants...)
	}
	slices.SortFunc(groups, largestFirst)
	for i, group := range groups {
		if i == maxGroups {
			return append(events, snapshot.Event{Kind: snapshot.LastLine, Reporter: reporters(slices.Concat(groups[i:]...))})
		}
		first := group[0]
		e := snapshot.Event{
			Kind: snapshot.LastLine, Reporter: reporters(group), Text: secrets.Quote(first.last.Text, maxErrorLength),
			File: first.input, Line: first.last.Number,
		}
		if slices.ContainsFunc(group, func(other *ending) bool { return other.last.Text != first.last.Text }) {
			e.Facts = []snapshot.Fact{{Name: snapshot.EventVaries, Value: "1"}}
		}
		events = append(events, e)
	}
	return events
}
