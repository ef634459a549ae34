package verdict

import (
	"cmp"
	"slices"
	"strings"

	"hangdump/analyze/internal/events"
	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/words"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// failedToJoin finds a start that timed out, where no line names who was missing.
func failedToJoin(s *Scene) []finding {
	waits := slices.Concat(s.Log.Of(snapshot.WaitTimeout, snapshot.NCCLTimeout), s.openStalls())
	first := waits.First()
	if first == nil || !isJoining(first.Operation) {
		return nil
	}
	op := first.Operation
	lines := waits.Where(func(e *snapshot.Event) bool { return isJoining(e.Operation) })
	f := newFinding(Startup, progress.Pattern, progress.Happened)
	f.Summary, f.Operation = "The job did not get through "+op.Name, loggedOperation(op)
	if first.Kind == snapshot.Stall {
		f.Basis = progress.Lead
	}
	// A rank that has joined says so again and again, so the count tells whether the log has all of them.
	joined, counted := lines.Reporters(), lines.Where(func(e *snapshot.Event) bool { return e.Count > 0 })
	if n := len(counted); n > 0 {
		last := counted[n-1]
		f.Say("Only %s of %s had joined.", words.Number(last.Count), words.Number(last.Operation.GroupSize))
		if absent := ranges.Between(0, last.Operation.GroupSize-1).Minus(joined); joined.Len() == last.Count && !absent.IsZero() {
			s.blameRanks(&f, absent)
			f.Summary = words.Sentence(words.Ranks(absent) + " never joined " + op.Name)
		}
	}
	f.Quote(first)
	isNCCLs := func(e *snapshot.Event) bool { return e.Operation.Library == snapshot.NCCL }
	if loopback := s.Log.Of(snapshot.Detail).Where(isNCCLs).First(); loopback != nil {
		f.Quote(loopback)
		f.Say("That is the loopback interface, which no other host can reach.")
	}
	if !joined.IsZero() {
		f.Say("%s for the others, and need not be at fault.", ranksDo(joined, "only waits", "only wait"))
	}
	s.sayAround(&f)
	f.adviseOnJoining(op)
	return []finding{f}
}

// gaveUpApart compares the tracebacks of ranks that timed out. NCCL's watchdog gives numbers and groups, which say more.
func gaveUpApart(s *Scene) []finding {
	if len(s.Log.Of(snapshot.WaitTimeout)) == 0 || len(s.Log.Of(snapshot.NCCLTimeout)) > 0 {
		return nil
	}
	waiters := s.Waiters.Where(func(m *job.Member) bool { return m.Kind().IsCollective() || m.InStep() })
	sides := job.LargestFirst(job.Split(waiters, func(m *job.Member) string {
		if m.InStep() {
			return "step"
		}
		return m.Operation().Name
	}))
	// Those that could rightly go on from one collective wait in the next, so a silent rank explains both.
	mayBeAhead := waiters.Any(func(m *job.Member) bool { return m.Has(known.MayLeaveEarly) })
	if len(sides) < 2 || mayBeAhead && !s.silent().IsZero() {
		return nil
	}
	f := s.blameMinority(sides, "collective", nil)
	f.Basis, f.Premise, f.Hosts = progress.Lead, progress.Happened, s.hostsOf(f.Suspects)
	f.Say("The log does not name their groups; in different ones, different collectives are legal.")
	s.saySilent(&f)
	f.Advise("Every rank of a group must make the same collectives in the same order; %s.", words.Compare(minority(sides), sides[0]))
	return []finding{f}
}

// silent returns the ranks that exist and have not said that they wait. It is empty if some line has no rank.
func (s *Scene) silent() ranges.Set {
	waits := s.Log.Where(tellsOfWait)
	told := waits.Where(func(e *snapshot.Event) bool { return !e.Reporter.Ranks.IsZero() })
	// Lines of a rank's own abort come without a label, and repeat what it has said.
	aborts := len(told.Of(snapshot.NCCLTimeout)) > 0
	isNew := func(e *snapshot.Event) bool {
		return e.Reporter.Ranks.IsZero() && e.Kind != snapshot.PeerLost && !aborts
	}
	isFolded := func(e *snapshot.Event) bool { return strings.Contains(e.Text, " across cluster]") } // Ray prints alike lines once
	if len(told)+len(s.pendingAtSignal()) == 0 || slices.ContainsFunc(waits, isNew) || slices.ContainsFunc(waits, isFolded) ||
		s.Waiters.Any(func(m *job.Member) bool { return m.Rank < 0 }) {
		return ranges.Set{}
	}
	raisers := s.Log.Of(snapshot.WorkCount).Where(events.GivesUp).Subjects()
	all, _ := s.loggedWorld()
	return all.Minus(ranges.Union(told.Reporters(), s.pendingAtSignal().Reporters(), raisers, s.Waiters.Ranks()))
}

// pendingAtSignal returns the lines of the ranks that had work pending when the watchdog's dump signal came.
func (s *Scene) pendingAtSignal() events.Log {
	return s.Log.Of(snapshot.WorkCount).Where(func(e *snapshot.Event) bool {
		return events.GivesUp(e) && e.Operation.Enqueued.Value > e.Operation.Completed.Value
	})
}

func (s *Scene) saySilent(f *finding) {
	if silent := s.silent(); !silent.IsZero() && !s.usesSubgroups() {
		f.Say("%s printed no timeout here, and may be late.", words.Ranks(silent))
	}
}

// silentRanks finds the few ranks that said nothing while all others timed out in one place.
func silentRanks(s *Scene) []finding {
	timeouts := slices.Concat(s.Log.Of(snapshot.WaitTimeout, snapshot.NCCLTimeout), s.pendingAtSignal())
	silent, works := s.silent(), firstWorks(s.Log.Of(snapshot.NCCLTimeout))
	if len(timeouts) == 0 || silent.IsZero() || s.usesSubgroups() || len(works) > 1 {
		return nil
	}
	all, isStated := s.loggedWorld()
	waiting := all.Minus(silent)
	if len(works) == 1 && works[0].group != "" && works[0].group != "0" {
		// Another group, such as DeepSpeed's copy of the world, is known to hold only the ranks up to its last reporter.
		for span := range waiting.Spans() {
			all = ranges.Between(0, span.Last)
		}
		if silent = silent.Intersect(all); silent.IsZero() {
			return nil
		}
	}
	// Another node's ranks may be in another log, and a paste may leave any out.
	ended := silent.Intersect(s.Log.Of(snapshot.CleanedUp).Subjects())
	isWhole := isStated || len(s.Log.Where(isTorchrunsFailure)) > 0
	switch {
	case !ended.IsZero() && ended.Len() <= waiting.Len():
		silent = ended
	case isWhole && (silent.Len() < waiting.Len() || all.Len() == 2):
	case 3*silent.Len() > waiting.Len():
		return nil
	}
	if len(works) == 1 && works[0].operation.Name != "" && !works[0].operation.Kind().IsCollective() {
		return nil // a send or a receive waits for one rank only
	}

	f := newFinding(Straggler, progress.Lead, progress.Happened)
	s.blameRanks(&f, silent)
	f.Summary = words.Sentence(words.Ranks(silent) + " printed no timeout, and may have held the others up")
	if len(works) == 1 {
		f.Operation = works[0].operation
		f.Say("%s timed out in %s.", words.Ranks(works[0].ranks), works[0])
	} else {
		f.Say("%s gave up waiting.", words.Ranks(waiting))
	}
	if !ended.IsZero() {
		f.Say("%s still running when torchrun ended the job.", ranksDo(ended, "was", "were"))
	}
	s.sayAround(&f)
	f.Quote(timeouts.First())
	f.Say("A rank that came late to another call is silent too, and so is one whose lines are not in this log.")
	f.adviseOnLate(timeouts[0].Operation.Library)
	return []finding{f}
}

// peerLeft speaks when ranks lost a peer, and none timed out or failed before.
func peerLeft(s *Scene) []finding {
	lost := s.Log.UntilEnd().Where(events.IsLostPeer)
	if len(lost) == 0 || len(s.Log.Of(snapshot.WaitTimeout, snapshot.NCCLTimeout)) > 0 {
		return nil
	}
	f := newFinding(Crash, progress.Lead, progress.Happened)
	f.Summary = words.Sentence(cmp.Or(words.Party(snapshot.Party{Ranks: lost.Reporters()}), "a rank") +
		" lost a peer, which ended first")
	// torchrun lists no rank that has ended with status 0.
	gone := s.silent().Minus(s.Log.Where(events.IsTorchruns).Subjects())
	if gone.Len() == 1 && len(s.Log.Where(isTorchrunsFailure)) > 0 && lost.Reporters().Len() > 0 {
		f.Kind = EarlyExit
		s.blameRanks(&f, gone)
		f.Summary = words.Sentence(words.Ranks(gone) + " seems to have left while the others still needed it")
		f.Say("It printed no error, and torchrun lists no failure of it.")
		f.Advise("See why it ends early: fewer batches than the others have (drop_last=True or Join), a break, or a sys.exit.")
	}
	f.Quote(lost.First())
	s.sayAround(&f)
	f.Advise("Look for the rank that went first in every node's log; " +
		"one that is killed for lack of memory shows only in the kernel's log and in `sacct`.")
	return []finding{f}
}
