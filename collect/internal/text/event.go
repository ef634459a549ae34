package text

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"hangdump/collect/internal/scan"
	"hangdump/collect/internal/secrets"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

const (
	maxQuote = 400
	// Of one kind in one run, so many events are quoted. Later ones add only their
	// ranks to an event that is like them, and so many unlike ones are kept.
	quotedEvents   = 64
	distinctEvents = 1024
)

// An event is a snapshot's event in the making.
type event struct {
	snapshot.Event
	clock int
	// The ranks of the events that were folded into it.
	moreAbout, moreReporters rankPile
}

// A rankPile gathers a set from very many small ones.
type rankPile []ranges.Set

func (p *rankPile) add(s ranges.Set) {
	if !s.IsZero() {
		*p = append(*p, s)
	}
	if len(*p) > 4096 {
		*p = rankPile{ranges.Union(*p...)}
	}
}

func (e *event) model(world string) snapshot.Event {
	e.World = world
	e.About.Ranks = ranges.Union(append(e.moreAbout, e.About.Ranks)...)
	e.Reporter.Ranks = ranges.Union(append(e.moreReporters, e.Reporter.Ranks)...)
	return e.Event
}

func (e *event) setFact(name snapshot.FactName, value string) {
	if value != "" {
		e.Facts = append(e.Facts, snapshot.Fact{Name: name, Value: value})
	}
}

func (o owner) party() snapshot.Party {
	p := snapshot.Party{Ranks: ranges.Of(o.rank), PID: o.pid}
	if o.host != "" {
		p.Hosts = []string{strings.Clone(o.host)}
	}
	return p
}

func ownerOf(p snapshot.Party) owner {
	o := owner{rank: p.Ranks.Min(), pid: p.PID}
	if len(p.Hosts) > 0 {
		o.host = p.Hosts[0]
	}
	return o
}

// masksPart reports whether a field that was matched in a squeezed line has run into a secret.
func masksPart(line, field string) bool {
	masked := secrets.Mask(line)
	return masked != line && !strings.Contains(squeeze(masked), field)
}

func (in *input) newEvent(kind snapshot.EventKind, l *line, by owner) *event {
	e := &event{clock: l.clock}
	e.Kind, e.Text, e.File, e.Reporter = kind, secrets.Quote(l.text, maxQuote), in.name, by.or(in.owner).party()
	if !in.cut {
		e.Line = l.row
	}
	return e
}

// report turns a message into an event.
func (in *input) report(l *line, m *match, withoutID bool) {
	e := in.newEvent(m.kind, l, l.owner)
	if strings.HasPrefix(l.text, "slurmstepd") && m.kind != snapshot.LaunchFailed {
		e.Reporter.Ranks = ranges.Set{} // a node's daemon writes under its first rank's label
	}
	if by := m.field("by"); by != "" {
		e.Reporter.Hosts = []string{by}
	}
	e.About.Ranks, _ = ranges.Parse(strings.TrimRight(m.field("rank"), ",-")) // a damaged list names nobody
	if hosts := strings.TrimRight(m.field("host"), ".,"); in.hosts < maxExpanded || !strings.Contains(hosts, "[") {
		e.About.Hosts, _ = ranges.ExpandHosts(hosts)
		in.hosts += max(len(e.About.Hosts)-1, 0)
	}
	e.About.PID = scan.Atoi(m.field("pid"))
	if m.own {
		e.About = ownerOf(e.About).or(ownerOf(e.Reporter)).party()
		e.Reporter = e.About
	}
	e.Signal = cmp.Or(signalOf(m.field("signal")), m.signal)
	e.Kind = kindBySignal(e.Kind, e.Signal)
	if call := m.field("call"); call != "" && !masksPart(l.text, call) {
		e.setFact(snapshot.EventCall, call)
	}
	e.setFact(snapshot.EventStatus, m.field("status"))
	e.setFact(snapshot.EventSequence, m.field("sequence"))

	if l.doubtful && m.own && m.field("rank") == "" {
		e.setFact(snapshot.EventDoubt, "label")
	}
	if withoutID && beginsFailure(e) {
		in.setAside()
	}
	st := in.stream(&l.label)
	in.switchTo(st)
	if m.then != nil {
		m.then(st, m, e)
	}
	if m.traced {
		st.announce(ownerOf(e.About), e.Signal, l.row)
		in.notice = st.notice
	}
	if beginsFailure(e) || e.Kind == snapshot.RankExited || e.Kind == snapshot.Terminated || e.Kind == snapshot.TaskFailed {
		in.quoteRecentErrors(e, l.row)
	}
	if e.Kind == snapshot.TimeLimit || e.Kind == snapshot.Cancelled || e.Kind == snapshot.TaskFailed {
		in.runs.current.ended = true
	}
	in.logEvent(e)
}

func (in *input) logEvent(e *event) {
	if e.Kind != "" {
		if in.found = true; endsOutput(e) {
			in.tail.Output.end()
		}
		in.runs.current.log(in.Reader, e)
	}
}

// beginsFailure reports whether an event can be the first of a run's failure,
// and is not one of those that trail the end of every run.
func beginsFailure(e *event) bool {
	switch e.Kind {
	case snapshot.Fault, snapshot.FatalMPI, snapshot.AbortCalled, snapshot.Assertion, snapshot.LaunchFailed,
		snapshot.ExchangeFailed, snapshot.FenceTimeout, snapshot.NCCLTimeout:
		return true
	case snapshot.RankDied:
		return e.Signal != "SIGKILL"
	}
	return false
}

// events holds the events of a run in bounded memory.
type events struct {
	list   []*event
	counts map[snapshot.EventKind]int
	seen   map[string]bool
	alike  map[string]*event
}

func (es *events) log(r *Reader, e *event) {
	if es.counts == nil {
		es.counts, es.seen, es.alike = map[snapshot.EventKind]int{}, map[string]bool{}, map[string]*event{}
	}
	likeness := string(e.Kind) + " " + string(e.Signal)
	if e.Operation.Library != "" {
		likeness += fmt.Sprint(" ", e.Operation)
	}
	for _, fact := range e.Facts {
		likeness += " " + fact.Value
	}
	if es.counts[e.Kind] < quotedEvents {
		key := fmt.Sprint(likeness, e.Reporter, e.About, squeeze(e.Text))
		if es.seen[key] {
			return // a line that is quoted twice, or repeated
		}
		es.seen[key] = true
	} else if like := es.alike[likeness]; like != nil {
		like.moreAbout.add(e.model("").About.Ranks)
		like.moreReporters.add(e.Reporter.Ranks)
		return
	} else if es.counts[e.Kind] >= distinctEvents {
		r.warn(fmt.Sprintf("Only the first %d different lines of the kind %q were kept.", distinctEvents, e.Kind))
		return
	}
	es.counts[e.Kind]++
	es.alike[likeness] = e
	es.list = append(es.list, e)
}

// recent returns the latest of the last few events that has this kind and reporter.
func (es *events) recent(kind snapshot.EventKind, by snapshot.Party) *event {
	for _, e := range slices.Backward(es.list[max(0, len(es.list)-64):]) {
		if e.Kind == kind && (by.PID == e.Reporter.PID || by.PID == 0) && (by.Ranks.IsZero() || by.Ranks.Equal(e.Reporter.Ranks)) {
			return e
		}
	}
	return nil
}
