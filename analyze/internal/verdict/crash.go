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
)

// crash finds the rank or node that failed first, by the log or else by the stacks.
func crash(s *Scene) []finding {
	history := s.Log.UntilEnd()
	cause := firstFailure(history)
	if cause == nil || tellsNoCause(cause) && !s.leftBeforeTimeouts(cause) {
		return crashInStacks(s)
	}
	failed := whoFailed(history, cause)
	if s.Live && !s.bearsOut(failed) {
		return crashInStacks(s)
	}
	// A rank that calls MPI_Abort is only seen to exit by the launcher.
	if events.IsSilentEnd(cause) && len(s.All.Where(isAborting)) > 0 {
		findings := crashInStacks(s)
		for i := range findings {
			findings[i].Quote(cause)
		}
		if len(findings) > 0 {
			return findings
		}
	}

	if lostPeer(history, cause) {
		if findings := s.leadWithOwnError(); len(findings) > 0 && findings[0].Kind == Crash {
			findings[0].Quote(cause)
			return findings
		}
	}
	f := newFinding(Crash, progress.Proof, progress.Happened)
	f.Suspects, f.Hosts = failed.Ranks, failed.Hosts
	f.Summary = words.Sentence(cmp.Or(words.Party(failed), nobodyWords(cause)) + " " + fate(cause, failed))
	f.Culprits = s.All.Where(func(m *job.Member) bool { return isTraceOf(m, cause, failed) })
	before, after := history.Around(cause)
	details := after.Of(snapshot.Detail).Where(func(e *snapshot.Event) bool { return events.Agree(e.About, cause.About) })

	f.Quote(cause)
	f.sayFailedAt(f.Culprits)
	f.QuoteSome(details)
	errors := before.Of(snapshot.TransportError, snapshot.Detail, snapshot.ExchangeFailed, snapshot.PeerLost)
	f.QuoteSome(errors[max(0, len(errors)-2*words.MaxListed):])
	f.Quote(after.Where(func(e *snapshot.Event) bool { return names(e, cause) }).First())
	if others := failedBesides(after, failed, cause); !others.IsZero() {
		f.Say("%s failed in the same way, further down in the log.", words.Ranks(others))
	}
	f.sayWaiting(s.witnesses(history).Where(func(m *job.Member) bool { return !isTraceOf(m, cause, failed) }))

	switch {
	case lostPeer(history, cause):
		f.blamePeer(history, failed)
	case events.IsSilentEnd(cause) && len(s.Log.Of(snapshot.Terminated)) > 0 && !slices.Contains(beforeTermination(s.Log), cause):
		f.Basis = progress.Lead
		fallthrough
	default:
		f.doubtEnd(before, cause)
		f.adviseAfter(cause, len(errors.Of(snapshot.TransportError)) > 0)
	}
	inferred := !failed.Ranks.Equal(cause.About.Ranks) && !events.IsLaunchersReport(cause) && !slices.ContainsFunc(after, func(e *snapshot.Event) bool {
		return e.About.PID != 0 && e.About.PID == cause.About.PID && e.About.Ranks.Equal(failed.Ranks)
	})
	if events.IsSilentEnd(cause) || inferred || spansFiles(s.Log, cause) {
		f.Basis = min(f.Basis, progress.Pattern)
	}
	if events.IsSilentEnd(cause) && failed.Ranks.Len() > 1 {
		f.Basis = progress.Lead
		f.Say("Several ranks ended alike, so they may all have followed one that is not shown.")
	}
	if s.Live && !s.showsLoss(failed) {
		f.Basis = progress.Lead
		f.Say("No rank is known to be gone: some could not be read, and that line may be another program's or an earlier run's.")
	}
	if doubt := events.Fact(cause, snapshot.EventDoubt); doubt == snapshot.DoubtLocalRank {
		f.doubtLocalRank()
	} else if doubt != "" {
		f.Basis = progress.Lead
		f.Say("The failure is certain, its rank is not: ctest labels lines with its test's number as srun does with the rank.")
	}
	return []finding{f}
}

// witnesses returns the waiters whose stack shows a wait, not a failure of their own.
func (s *Scene) witnesses(history events.Log) job.Group {
	var sets []ranges.Set
	for _, e := range history.Where(events.IsOwnReport) {
		sets = append(sets, e.About.Ranks)
	}
	failed := ranges.Union(sets...)
	return s.Waiters.Where(func(m *job.Member) bool { return !isFatal(m.Signal) && !failed.Contains(m.Rank) })
}

// firstFailure returns the event that the others follow from, or nil.
func firstFailure(l events.Log) *snapshot.Event {
	told := l.Where(func(e *snapshot.Event) bool {
		return (events.IsLaunchersReport(e) || events.IsOwnReport(e)) && !lostPeer(l, e)
	}).First()
	// The launcher lists the bystanders together, so the odd one out went first.
	silent := l.Where(events.IsSilentEnd)
	gone := cmp.Or(silent.Where(func(e *snapshot.Event) bool { return e.About.Ranks.Len() == 1 && e.Kind != snapshot.PeerLost }).First(), silent.First())
	if lost := cmp.Or(l.Where(events.IsOwnReport).First(), l.Where(events.IsLaunchersReport).First()); told == nil && lost != nil {
		gone = silent.Where(func(e *snapshot.Event) bool {
			return e.Kind == snapshot.RankDied && !events.Agree(e.About, lost.About) && e.About.Ranks.Len() == 1
		}).First()
		if before, _ := l.Around(lost); gone == nil {
			gone = before.Where(events.IsSilentEnd).First()
		}
		return cmp.Or(gone, lost)
	}
	if told == nil || gone != nil && events.IsOwnReport(told) && slices.Index(l, gone) < slices.Index(l, told) && !events.Agree(gone.About, told.About) {
		return gone
	}
	return told
}

// names reports whether a later line can say whose failure the cause was.
func names(e, cause *snapshot.Event) bool {
	if events.Nameless(e.About) || !events.Agree(e.About, cause.About) {
		return false
	}
	if !events.IsOwnReport(cause) {
		return e.Kind == cause.Kind && e.Signal == cause.Signal
	}
	switch e.Kind {
	case snapshot.RankDied:
		return e.Signal == cause.Signal || cause.Signal == "" && e.Signal == "SIGABRT" || e.Signal == "SIGABRT" && e.About.PID != 0 && e.About.PID == cause.About.PID
	case snapshot.RankExited:
		return e.About.Ranks.Len() == 1
	}
	return false
}

// whoFailed completes what the cause says of its process with what the launcher does.
func whoFailed(l events.Log, cause *snapshot.Event) snapshot.Party {
	failed := cause.About
	_, after := l.Around(cause)
	// A launcher's word on a signal is worth more than its word on an exit.
	naming := after.Where(func(e *snapshot.Event) bool { return names(e, cause) })
	for _, e := range slices.Concat(naming.Where(events.IsLaunchersReport), naming) {
		if !events.Agree(e.About, failed) {
			continue
		}
		if failed.Ranks.IsZero() {
			failed.Ranks = e.About.Ranks
		}
		if len(failed.Hosts) == 0 {
			failed.Hosts = e.About.Hosts
		}
	}
	return failed
}

// failedBesides returns the other ranks that failed as the first did.
func failedBesides(l events.Log, first snapshot.Party, cause *snapshot.Event) ranges.Set {
	var sets []ranges.Set
	for _, e := range l.Of(cause.Kind) {
		if e.Signal == cause.Signal && !events.IsSilentEnd(e) {
			sets = append(sets, e.About.Ranks)
		}
	}
	return ranges.Union(sets...).Minus(first.Ranks)
}

func beforeTermination(l events.Log) events.Log {
	before, _ := l.Around(l.Of(snapshot.Terminated).First())
	return before
}

// spansFiles reports whether another file tells of a failure or an end, so that
// nothing says which came first.
func spansFiles(l events.Log, cause *snapshot.Event) bool {
	return slices.ContainsFunc(l, func(e *snapshot.Event) bool {
		return e.File != cause.File && (events.IsOwnReport(e) || e.Kind == snapshot.TimeLimit || e.Kind == snapshot.Cancelled)
	})
}

// bearsOut reports whether the live ranks fit a failure in the log. A job's log
// also holds the failures of the runs before the one that is looked at.
func (s *Scene) bearsOut(failed snapshot.Party) bool {
	lacking := ranges.Union(s.Gone, s.Unread, s.Members.Where(isDying).Ranks())
	if failed.Ranks.IsZero() {
		return len(s.Movers) == 0 && (!lacking.IsZero() || len(s.Silent) > 0)
	}
	if s.Size == 0 {
		lacking = ranges.Union(lacking, failed.Ranks.Minus(s.Members.Ranks()))
	}
	return !failed.Ranks.Intersect(lacking).IsZero()
}

// showsLoss reports whether a failure that the live ranks bear out also shows among them.
func (s *Scene) showsLoss(failed snapshot.Party) bool {
	return !failed.Ranks.IsZero() || !s.Gone.IsZero() || len(s.Silent) > 0 || s.Members.Any(isDying)
}

// isTraceOf reports whether a stack is that of the process that failed.
func isTraceOf(m *job.Member, cause *snapshot.Event, failed snapshot.Party) bool {
	p := events.PartyOf(m)
	switch {
	case !events.Agree(p, failed) || m.Signal != "" && !isFatal(m.Signal):
		return false
	case failed.Ranks.Contains(m.Rank) || m.PID != 0 && m.PID == failed.PID:
		return true
	}
	return !m.Live() && events.IsOwnReport(cause) && (m.Signal == cause.Signal || cause.Kind == snapshot.Assertion && m.Signal == "SIGABRT")
}

func nobodyWords(cause *snapshot.Event) string {
	if cause.Kind == snapshot.NodeFailure {
		return "a node"
	}
	return "a process"
}

// fate says what became of those that failed.
func fate(e *snapshot.Event, failed snapshot.Party) string {
	switch call := events.Fact(e, snapshot.EventCall); {
	case e.Kind == snapshot.OutOfMemory:
		return "ran out of memory"
	case e.Kind == snapshot.NodeFailure:
		return "failed"
	case e.Kind == snapshot.AbortCalled:
		return "called MPI_Abort"
	case e.Kind == snapshot.Assertion:
		return "failed an assertion"
	case e.Kind == snapshot.FatalMPI && call != "":
		return "hit a fatal error in " + publicName(call)
	case e.Kind == snapshot.FatalMPI:
		return "hit a fatal MPI error"
	case e.Signal != "":
		return "died of " + string(e.Signal)
	case e.Kind == snapshot.Fault:
		return "stopped on a run-time error"
	case events.Fact(e, snapshot.EventStatus) != "":
		return "exited with status " + events.Fact(e, snapshot.EventStatus)
	}
	return words.Plural(max(failed.Ranks.Len(), 1), "is", "are") + " gone"
}

func (f *finding) adviseAfter(cause *snapshot.Event, transport bool) {
	switch {
	case cause.Kind == snapshot.NodeFailure:
		f.Advise("Run again without that node (--exclude), and tell your administrators; the program need not be at fault.")
	case cause.Kind == snapshot.OutOfMemory:
		f.Advise("Ask for more memory or put fewer ranks on a node; `sacct -o JobID,MaxRSS,ReqMem` shows what was used.")
	case transport:
		f.Advise("The transport reported errors first: show them to your administrators, and try other nodes or another transport.")
	case cause.Signal == "SIGKILL":
		f.Advise("SIGKILL mostly comes from the kernel when memory runs out: check the node's kernel log and the job's memory use.")
	case events.IsSilentEnd(cause), cause.Kind == snapshot.AbortCalled:
		f.Advise("Look for the program's own last message, also in that rank's own log file%s.", startAtFailure(f.Culprits))
	case cause.Kind == snapshot.FatalMPI:
		f.Advise("If the error names an argument, check that call; if it names the network, try other nodes or another transport.")
	case events.IsTorchruns(cause):
		f.Advise("Run again with PYTHONFAULTHANDLER=1, which prints where in the Python program a rank dies.")
	case cause.Signal == "SIGSEGV" || cause.Signal == "SIGBUS":
		f.Advise("Run again with -g and bounds checks (-fcheck=bounds, -check bounds or -fsanitize=address)%s.", startAtFailure(f.Culprits))
	default:
		f.Advise("Fix that failure first, since all else follows from it%s.", startAtFailure(f.Culprits))
	}
}
