package verdict

import (
	"cmp"
	"slices"

	"hangdump/analyze/internal/events"
	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/words"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// startupInLog finds a start that the log shows to have failed: a prolog, the
// first fence of the launcher's address exchange, or MPI_Init.
func startupInLog(s *Scene) []finding {
	history := s.Log.UntilEnd()
	sign := history.Where(func(e *snapshot.Event) bool { return s.failsStart(history, e) }).First()
	if sign == nil || !s.isStartupsFault(history, sign) {
		return nil
	}
	f := newFinding(Startup, progress.Pattern, progress.Happened)
	f.Summary = "The job failed to start"
	absent, lines := neverJoined(history, sign)
	if s.Live {
		if len(s.Movers) > 0 || !s.bearsOut(absent) && !s.Members.Any(isStarting) {
			return nil
		}
		absent = s.placeAbsent(&f, absent)
	}
	f.Suspects, f.Hosts = absent.Ranks, absent.Hosts
	if sign.Kind == snapshot.LaunchFailed || events.IsOwnReport(sign) {
		f.Basis = progress.Proof
	}
	switch {
	case !events.Nameless(absent):
		f.Summary = words.Sentence(words.Party(absent) + " never joined the job's start")
	case events.IsOwnReport(sign):
		f.Summary = "MPI_Init failed, and the log does not say whose fault that is"
	case sign.Kind != snapshot.LaunchFailed:
		f.Summary = "The launcher's address exchange failed"
	}

	f.Quote(sign)
	f.QuoteSome(lines)
	f.Quote(history.Of(snapshot.FenceTimeout).First())
	f.QuoteSome(history.Of(snapshot.Detail))
	f.QuoteSome(history.Of(snapshot.ExchangeFailed))
	if before, _ := history.Around(sign); events.IsOwnReport(sign) {
		f.QuoteSome(before.Of(snapshot.TransportError))
	}
	if reporters := reporters(history, absent); !events.Nameless(reporters) {
		f.Say("%s only %s the failure, and need not be at fault.", words.Party(reporters), words.Plural(max(reporters.Ranks.Len(), len(reporters.Hosts)), "reports", "report"))
	}
	if s.Live || !events.IsOwnReport(sign) {
		f.sayWaiting(s.Waiters)
	}

	switch hosts := ranges.FoldHosts(absent.Hosts); {
	case sign.Kind == snapshot.LaunchFailed && hosts != "":
		f.AdviseOn(words.ExcludeHost, "Run again with --exclude=%s, and show your administrators the failed launch there.", hosts)
	case sign.Kind == snapshot.LaunchFailed:
		f.Advise("Fix what the launcher complains about; no rank got to do any work.")
	case hosts != "":
		f.AdviseOn(words.ExcludeHost, "See why the ranks on %s ended or did not reach MPI_Init; meanwhile, run again with --exclude=%[1]s.", hosts)
	default:
		f.Advise("Compare the hosts' name resolution and network interfaces, and check that the launcher's PMI (srun --mpi) suits this MPI.")
		f.Advise("Run on each half of the hosts in turn, to find one that breaks the start.")
	}
	return []finding{f}
}

func isStarting(m *job.Member) bool { return m.Path.Kind == known.Init }

// failsStart reports whether an event tells of a failure before MPI_Init returned.
func (s *Scene) failsStart(history events.Log, e *snapshot.Event) bool {
	switch e.Kind {
	case snapshot.LaunchFailed:
		return true
	case snapshot.FenceTimeout, snapshot.FenceWait, snapshot.ExchangeFailed:
		// A later fence is MPI_Finalize's, or a new communicator's.
		fence := cmp.Or(history.Of(snapshot.FenceTimeout, snapshot.FenceWait).First(), e)
		return cmp.Or(events.Fact(fence, snapshot.EventSequence), "0") == "0"
	case snapshot.FatalMPI, snapshot.Fault, snapshot.Assertion:
		if call := events.Fact(e, snapshot.EventCall); call != "" {
			return known.KindOf(publicName(call)) == known.Init
		}
		return e == history.Where(events.IsOwnReport).First() &&
			s.All.Any(func(m *job.Member) bool { return isStarting(m) && isTraceOf(m, e, e.About) })
	}
	return false
}

// isStartupsFault tells a failed start from the errors that the exchange logs
// when a rank or a node dies, be it later on.
func (s *Scene) isStartupsFault(history events.Log, sign *snapshot.Event) bool {
	before, _ := history.Around(sign)
	isCrash := func(e *snapshot.Event) bool {
		return events.IsLaunchersReport(e) || events.IsOwnReport(e) && !s.failsStart(history, e)
	}
	if slices.ContainsFunc(before, isCrash) {
		return false
	}
	if sign.Kind != snapshot.ExchangeFailed || len(history.Of(snapshot.FenceTimeout)) > 0 {
		return true
	}
	pastStart := s.Waiters.Any(func(m *job.Member) bool { return m.Call() != "" && !isStarting(m) })
	return !pastStart && len(history.Of(snapshot.NodeFailure, snapshot.OutOfMemory)) == 0
}

// neverJoined returns who is missing from the start, and the lines that say so.
func neverJoined(l events.Log, sign *snapshot.Event) (absent snapshot.Party, lines events.Log) {
	awaited, waits := awaitedHosts(l)
	// Ranks that end after the exchange has failed have only given up on it.
	early := l
	if failed := l.Where(func(e *snapshot.Event) bool {
		return e.Kind == snapshot.FenceTimeout || events.IsOwnReport(e) || e == sign && e.Kind != snapshot.LaunchFailed
	}).First(); failed != nil {
		early, _ = l.Around(failed)
	}
	for _, e := range early.Of(snapshot.LaunchFailed, snapshot.RankExited) {
		if len(awaited) == 0 || events.Agree(snapshot.Party{Hosts: awaited}, e.About) {
			absent.Ranks, absent.Hosts = ranges.Union(absent.Ranks, e.About.Ranks), append(absent.Hosts, e.About.Hosts...)
			lines = append(lines, e)
		}
	}
	if len(absent.Hosts) == 0 {
		absent.Hosts = awaited
	}
	return absent, append(lines, waits...)
}

// awaitedHosts returns the hosts that a fence lacks: those whose own ranks have
// not joined, else those that the others wait for. In a ring a host also waits
// for all behind the one that is missing, and in a tree only for its children,
// so a host that is known to have joined is none of them.
func awaitedHosts(l events.Log) (hosts []string, lines events.Log) {
	var joined, late []string
	waits := l.Of(snapshot.FenceWait)
	for _, e := range waits {
		if events.Fact(e, snapshot.EventLocal) == "0" {
			late = append(late, e.Reporter.Hosts...)
		} else {
			joined = append(joined, e.Reporter.Hosts...)
		}
	}
	lines = waits.Where(func(e *snapshot.Event) bool { return len(e.About.Hosts) > 0 })
	if len(late) > 0 {
		return late, lines
	}
	votes, most := map[string]int{}, 0
	for _, e := range lines {
		for _, host := range e.About.Hosts {
			if !slices.Contains(joined, host) {
				votes[host]++
				most = max(most, votes[host])
			}
		}
	}
	for host, n := range votes {
		if n == most {
			hosts = append(hosts, host)
		}
	}
	slices.Sort(hosts)
	return hosts, lines
}

// reporters returns those that tell of the failed start and are not missing from it.
func reporters(l events.Log, absent snapshot.Party) (p snapshot.Party) {
	for _, e := range l.Of(snapshot.FenceTimeout, snapshot.FenceWait, snapshot.ExchangeFailed, snapshot.FatalMPI) {
		p.Ranks = ranges.Union(p.Ranks, e.Reporter.Ranks.Minus(absent.Ranks))
		for _, host := range e.Reporter.Hosts {
			if !events.HasHost(absent.Hosts, host) && !slices.Contains(p.Hosts, host) {
				p.Hosts = append(p.Hosts, host)
			}
		}
	}
	if len(p.Hosts) > 0 {
		p.Ranks = ranges.Set{} // a node's daemon writes under its first rank's label
	}
	return p
}

// placeAbsent adds what the live ranks show to what the log says is missing.
func (s *Scene) placeAbsent(f *finding, absent snapshot.Party) snapshot.Party {
	f.Culprits = s.Outside.Where(func(m *job.Member) bool { return events.HasHost(absent.Hosts, m.Host) })
	absent.Ranks = ranges.Union(absent.Ranks.Minus(s.Members.Ranks()), s.Gone, f.Culprits.Ranks())
	return absent
}
