package verdict

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"hangdump/analyze/internal/job"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// A log is some of a world's events, in order.
type log []*snapshot.Event

func (s *Scene) log() log {
	l := make(log, len(s.Events))
	for i := range l {
		l[i] = &s.Events[i]
	}
	return l
}

func (l log) where(keep func(*snapshot.Event) bool) log {
	return slices.DeleteFunc(slices.Clone(l), func(e *snapshot.Event) bool { return !keep(e) })
}

func (l log) of(kinds ...snapshot.EventKind) log {
	return l.where(func(e *snapshot.Event) bool { return slices.Contains(kinds, e.Kind) })
}

func (l log) first() *snapshot.Event {
	if len(l) == 0 {
		return nil
	}
	return l[0]
}

// around returns the events before one, and those after it.
func (l log) around(e *snapshot.Event) (before, after log) {
	i := slices.Index(l, e)
	return l[:i], l[i+1:]
}

// An ending says how far the end of the job had come, at some line of one file.
type ending struct {
	timedOut, cancelled bool
	signalled           log // the ranks that were told to end
	fellOver            bool
}

// untilEnd returns the events that the job's being ended does not explain. The
// order of lines means something only within one file.
func (l log) untilEnd() log {
	endings := map[string]*ending{}
	return l.where(func(e *snapshot.Event) bool {
		if endings[e.File] == nil {
			endings[e.File] = &ending{}
		}
		return !endings[e.File].explains(e)
	})
}

func (n *ending) explains(e *snapshot.Event) bool {
	switch e.Kind {
	case snapshot.TimeLimit, snapshot.Watchdog, snapshot.NCCLTimeout:
		n.timedOut = true
		return true
	case snapshot.Cancelled:
		n.cancelled = true
		return true
	case snapshot.Terminated:
		n.signalled = append(n.signalled, e)
		return true
	case snapshot.OutOfMemory, snapshot.NodeFailure: // Slurm tells of these last
		return n.timedOut
	}
	if n.timedOut || n.cancelled {
		return true
	}
	if len(n.signalled) == 0 {
		return false
	}
	// A launcher ends the others first, and then says which rank made it do so.
	switch {
	case e.Kind == snapshot.RankDied && e.Signal != "SIGKILL":
		return n.fellOver
	case e.Kind == snapshot.RankDied:
		return e.About.Ranks.Len() != 1
	case e.Kind == snapshot.RankExited:
		return slices.ContainsFunc(n.signalled, func(told *snapshot.Event) bool {
			return told.About.Ranks.IsZero() || !told.About.Ranks.Intersect(e.About.Ranks).IsZero()
		})
	}
	n.fellOver = n.fellOver || e.Kind == snapshot.Fault
	return true
}

func fact(e *snapshot.Event, name snapshot.FactName) string { return snapshot.Lookup(e.Facts, name) }

func nameless(p snapshot.Party) bool { return p.Ranks.IsZero() && len(p.Hosts) == 0 && p.PID == 0 }

// sameHost compares names of which one may lack its domain.
func sameHost(a, b string) bool {
	if len(a) < len(b) {
		a, b = b, a
	}
	return strings.HasPrefix(a, b) && (len(a) == len(b) || a[len(b)] == '.')
}

func hasHost(hosts []string, host string) bool {
	return slices.ContainsFunc(hosts, func(h string) bool { return sameHost(h, host) })
}

// agree reports whether two parties can be the same: nothing known of them differs.
func agree(a, b snapshot.Party) bool {
	return (a.Ranks.IsZero() || b.Ranks.IsZero() || !a.Ranks.Intersect(b.Ranks).IsZero()) &&
		(a.PID == 0 || b.PID == 0 || a.PID == b.PID) &&
		(len(a.Hosts) == 0 || len(b.Hosts) == 0 || hasHost(a.Hosts, b.Hosts[0]))
}

func partyOf(m *job.Member) snapshot.Party {
	p := snapshot.Party{Ranks: ranges.Of(m.Rank), PID: m.PID}
	if m.Host != "" {
		p.Hosts = []string{m.Host}
	}
	return p
}

// partyWords gives "rank 3 on node2", or what there is of it, or "".
func partyWords(p snapshot.Party) string {
	var words []string
	if !p.Ranks.IsZero() {
		words = append(words, rankWords(p.Ranks))
	} else if p.PID != 0 {
		words = append(words, fmt.Sprint("process ", p.PID))
	}
	if len(p.Hosts) > 0 {
		words = append(words, ranges.FoldHosts(p.Hosts))
	}
	return strings.Join(words, " on ")
}

// quote adds lines of the log to the evidence, each once.
func (f *Finding) quote(lines ...*snapshot.Event) {
	for _, e := range lines {
		if e == nil || slices.ContainsFunc(f.Evidence, func(said string) bool { return strings.Contains(said, `"`+e.Text+`"`) }) {
			continue
		}
		place := path.Base(e.File)
		if e.Line > 0 {
			place += fmt.Sprint(":", e.Line)
		}
		if by := partyWords(e.Reporter); by != "" {
			f.say(`%s %s "%s" (%s).`, by, plural(max(e.Reporter.Ranks.Len(), 1), "logs", "log"), e.Text, place)
		} else {
			f.say(`The log says "%s" (%s).`, e.Text, place)
		}
	}
}

// quoteSome quotes the first few lines that differ in more than their numbers.
func (f *Finding) quoteSome(l log) {
	var shapes []uint64
	for _, e := range l {
		shape := snapshot.Shape(e.Text)
		if len(shapes) < maxListed && !slices.Contains(shapes, shape) {
			shapes = append(shapes, shape)
			f.quote(e)
		}
	}
}

// noteLog adds what a log says beside any verdict: how the job was ended, and
// the errors that prove nothing by themselves.
func noteLog(s *Scene, f *Finding) {
	all := s.log()
	if len(all) == 0 {
		return
	}
	if f.Kind == Unknown && len(s.Members) == 0 {
		s.sayEnd(f, all)
	}
	if f.Kind == Unknown {
		f.quoteSome(all.untilEnd().of(snapshot.Detail))
	}
	if f.Kind != Crash && f.Kind != Startup {
		f.quoteSome(all.of(snapshot.TransportError, snapshot.PeerLost, snapshot.ExchangeFailed, snapshot.FenceTimeout, snapshot.FenceWait))
		if len(all.untilEnd().of(snapshot.TransportError)) > 0 {
			f.advise("Show the transport's errors to the site: they may be the cause, but no rank is seen to die of them.")
		}
	}
	for _, kind := range []snapshot.EventKind{snapshot.NCCLTimeout, snapshot.Watchdog, snapshot.TimeLimit, snapshot.Cancelled, snapshot.Terminated} {
		f.quote(all.of(kind).first())
	}
	late := all.where(isFailure).first()
	switch {
	case late == nil || f.Kind == Crash || f.Kind == Startup:
	case slices.Contains(all.untilEnd(), late):
		f.quote(late)
		f.say("That failure does not fit the ranks that run now, so it is taken for an earlier run's.")
	default:
		f.quote(late)
		f.say("That failure came after the job was told to end, so it is taken for a consequence.")
	}
}

// sayEnd makes the end of the job the headline, where nothing else is known.
func (s *Scene) sayEnd(f *Finding, all log) {
	switch {
	case len(all.of(snapshot.TimeLimit)) > 0:
		f.Summary = "The job ran into its time limit, and nothing shows why"
		f.advise("It may only need more time: compare its last output with the time of its end.")
	case len(all.of(snapshot.Watchdog)) > 0:
		f.Summary = "A watchdog ended the job, and nothing shows why"
	case len(all.of(snapshot.Cancelled, snapshot.Terminated)) > 0:
		f.Summary = "The job was ended from outside, and nothing shows why"
	}
}
