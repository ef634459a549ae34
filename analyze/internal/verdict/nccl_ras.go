package verdict

import (
	"cmp"
	"slices"

	"hangdump/analyze/internal/events"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/words"
	"hangdump/collect/snapshot"
)

// rasReports returns the names of the RAS reports, in their order.
func (s *Scene) rasReports() (reports []string) {
	for _, e := range s.Log.Where(events.IsRAS) {
		if report := events.Fact(e, snapshot.EventReport); !slices.Contains(reports, report) {
			reports = append(reports, report)
		}
	}
	return reports
}

// lastRAS leaves out the lines of all RAS reports but the last.
func (s *Scene) lastRAS(lines events.Log) events.Log {
	reports := s.rasReports()
	return lines.Where(func(e *snapshot.Event) bool {
		report := events.Fact(e, snapshot.EventReport)
		return report == "" || report == reports[len(reports)-1]
	})
}

// A tally is the different counts of one type of collective in one communicator, the lowest first.
type tally events.Log

func (t tally) most() int64 { return t[len(t)-1].Operation.Enqueued.Value }

func (t tally) behind() events.Log { return events.Log(t[:len(t)-1]) }

func tallies(counts events.Log) (all []tally) {
	for _, e := range counts.Where(func(e *snapshot.Event) bool { return e.Operation.Name != "" }) {
		if i := slices.IndexFunc(all, func(t tally) bool { return sameWait(t[0].Operation, e.Operation) }); i >= 0 {
			all[i] = append(all[i], e)
		} else {
			all = append(all, tally{e})
		}
	}
	for _, t := range all {
		slices.SortStableFunc(t, func(a, b *snapshot.Event) int {
			return cmp.Compare(a.Operation.Enqueued.Value, b.Operation.Enqueued.Value)
		})
	}
	return slices.DeleteFunc(all, func(t tally) bool { return len(t) < 2 })
}

// rasLaggards finds the ranks that have launched fewer collectives than the rest of their communicator.
func rasLaggards(s *Scene) []finding {
	counts, reports := s.Log.Where(events.IsRAS), s.rasReports()
	last := tallies(s.lastRAS(counts))
	if len(last) == 0 {
		return nil
	}
	f := newFinding(Straggler, progress.Lead, progress.Happened)
	// A healthy job's counts differ at most instants.
	repeated := false
	if n := len(reports); n > 1 {
		before := tallies(counts.Where(func(e *snapshot.Event) bool { return events.Fact(e, snapshot.EventReport) == reports[n-2] }))
		last = slices.DeleteFunc(last, func(t tally) bool {
			i := slices.IndexFunc(before, func(old tally) bool { return sameWait(old[0].Operation, t[0].Operation) })
			repeated = repeated || i >= 0 && before[i].most() == t.most()
			return i >= 0 && before[i].most() != t.most()
		})
		if len(last) == 0 {
			return nil
		}
	}

	// A rank that is ahead in one count waits there, and is behind in another only for that reason.
	var ahead, behind events.Log
	for _, t := range last {
		ahead, behind = append(ahead, t[len(t)-1]), append(behind, t.behind()...)
	}
	late := behind.Subjects().Minus(ahead.Subjects())
	root := last[max(0, slices.IndexFunc(last, func(t tally) bool { return !t.behind().Subjects().Intersect(late).IsZero() }))]
	op := root[0].Operation
	f.Operation = loggedOperation(op)
	listed := root.behind().Where(func(e *snapshot.Event) bool { return len(e.About.Hosts) > 0 || !e.About.Ranks.IsZero() })
	f.Summary = "Most ranks of a communicator have launched fewer collectives than a few others"
	other := slices.IndexFunc(last, func(t tally) bool {
		return t[0].Operation.Group == op.Group && t[0].Operation.Name != op.Name && isOpposite(t, root)
	})
	switch {
	case other >= 0:
		f.Kind, f.Summary = CollectiveMismatch, "Some ranks have launched "+op.Name+", and the others "+last[other][0].Operation.Name
		if few := slices.MinFunc(root, func(a, b *snapshot.Event) int { return a.Count - b.Count }); root[0].Count != root[len(root)-1].Count {
			f.Suspects, f.Hosts = few.About.Ranks, few.About.Hosts
		}
	case late.IsZero() && !behind.Subjects().IsZero():
		f.Kind, f.Summary = CollectiveMismatch, "Ranks wait for each other in different communicators"
	case len(listed) > 0:
		f.Suspects = late.Intersect(listed.Subjects())
		for _, e := range listed {
			if e.About.Ranks.Minus(late).IsZero() {
				f.Hosts = append(f.Hosts, e.About.Hosts...)
			}
		}
		who := cmp.Or(words.Party(snapshot.Party{Ranks: f.Suspects, Hosts: f.Hosts}), "some ranks")
		if f.Suspects.IsZero() && len(listed) == 1 {
			who = words.Party(listed[0].About)
		}
		f.Summary = words.Sentence(who + " stayed behind in NCCL's " + op.Name)
	}
	f.Say("In communicator %s, %s.", op.Group, root)
	if i := slices.IndexFunc(last, func(t tally) bool { return t[0] != root[0] }); i >= 0 {
		next := last[max(i, other)]
		f.Say("In communicator %s, %s.", next[0].Operation.Group, next)
	}
	f.QuoteSome(listed.Where(hasText))
	if repeated {
		f.Say("The report before it has the same counts.")
		if len(last) == 1 && len(listed) > 0 {
			f.Basis = progress.Pattern
		}
	} else {
		f.Say("The counts of a healthy job also differ for a moment.")
		f.Advise("If you have a later report, give hangdump both: counts that stay the same show a hang.")
	}
	if f.Kind == Straggler {
		f.adviseOnLate(snapshot.NCCL)
	} else {
		s.adviseSameCalls(&f)
	}
	return []finding{f}
}

// isOpposite reports whether those that are behind in one count are the ones that are ahead in the other.
func isOpposite(a, b tally) bool {
	same := func(x, y *snapshot.Event) bool { return x.Count == y.Count && x.About.Ranks.Equal(y.About.Ranks) }
	canTell := a[0].Count != a[1].Count || !a[0].About.Ranks.IsZero()
	return canTell && len(a) == 2 && len(b) == 2 && same(a[0], b[1]) && same(a[1], b[0])
}

func (t tally) String() string {
	var levels []string
	for _, e := range t {
		who := words.Number(e.Count) + words.Plural(e.Count, " rank has", " ranks have")
		if e.About.Ranks.Len() == e.Count {
			who = ranksDo(e.About.Ranks, "has", "have")
		}
		levels = append(levels, who+" launched "+words.Number(int(e.Operation.Enqueued.Value)))
	}
	return words.List(levels) + " of " + t[0].Operation.Name
}
