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
)

// raised finds the rank whose Python program ended with an exception before anything else went wrong.
func raised(s *Scene) []finding {
	history := s.Log.UntilEnd()
	exceptions := history.Of(snapshot.Exception)
	cause := cmp.Or(exceptions.Where(func(e *snapshot.Event) bool { return !mayBeEcho(e) }).First(), exceptions.First())
	if cause == nil || hasDeeperCause(history, cause) || mayBeEcho(cause) && slices.ContainsFunc(s.Log, events.GivesUp) {
		return nil
	}
	failed := cause.About
	_, after := history.Around(cause)
	exit := after.Where(func(e *snapshot.Event) bool {
		return events.IsFailure(e) && !events.Nameless(e.About) && events.Agree(e.About, failed)
	}).First()
	f := newFinding(Crash, progress.Pattern, progress.Happened)
	if exit != nil && exit.About.Ranks.Len() == 1 {
		if failed.Ranks.Equal(exit.About.Ranks) && !spansFiles(s.Log, cause) {
			f.Basis = progress.Proof
		}
		failed = exit.About
	}
	// Stacks that were taken of the same rank in a wait show that it went on.
	wentOn := exit == nil && events.Fact(cause, snapshot.EventDoubt) == snapshot.DoubtCaught &&
		s.Waiters.Any(func(m *job.Member) bool { return m.Path.InMPI && failed.Ranks.Contains(m.Rank) })
	if wentOn || s.Live && !s.bearsOut(failed) {
		return nil
	}

	exception := events.Fact(cause, snapshot.EventException)
	f.Suspects, f.Hosts = failed.Ranks, failed.Hosts
	f.Summary = words.Sentence(cmp.Or(words.Party(failed), "a process") + " failed with " + exception)
	f.Culprits = s.All.Where(func(m *job.Member) bool {
		isNameless := cause.About.Ranks.IsZero() && m.Rank < 0 && m.Signal == "" && !m.Waiting()
		return !m.Live() && (cause.About.Ranks.Contains(m.Rank) || isNameless)
	})
	f.Quote(cause)
	f.sayFailedAt(f.Culprits)
	alike := exceptions.Where(func(e *snapshot.Event) bool { return events.Fact(e, snapshot.EventException) == exception })
	if others := alike.Subjects().Minus(failed.Ranks); !others.IsZero() {
		f.Say("%s failed with %s too, further down in the log.", words.Ranks(others), exception)
	}
	f.sayWaiting(s.Waiters.Where(func(m *job.Member) bool { return !exceptions.Subjects().Contains(m.Rank) }))
	if victims := s.Log.Where(tellsOfWait).Reporters().Minus(failed.Ranks); !victims.IsZero() {
		f.Say("%s only lost %s or timed out.", words.Ranks(victims), words.Plural(victims.Len(), "its peer", "their peer"))
	}
	if first := s.Log.Where(isTorchrunsFailure).First(); first != nil && !events.Agree(first.About, failed) &&
		first.About.Ranks.Intersect(alike.Subjects()).IsZero() {
		f.Say("What torchrun calls the root cause, %s, is only the first exit that it noticed.", words.Party(first.About))
	}
	if events.Fact(cause, snapshot.EventDoubt) == snapshot.DoubtLocalRank {
		f.doubtLocalRank()
	}
	if events.Fact(cause, snapshot.EventDoubt) == snapshot.DoubtCaught && exit == nil {
		f.Basis = progress.Lead
		f.Say("No launcher tells of its exit, so the program may have caught that exception and gone on.")
	}
	if mayBeEcho(cause) {
		f.Basis, f.Suspects, f.Hosts = progress.Lead, ranges.Set{}, nil
		f.Say("That is an error of communication, so its cause may lie in another rank.")
		f.Advise("Look for an earlier error in the other ranks' logs, and run again with NCCL_DEBUG=WARN.")
	} else {
		f.Advise("Fix that exception first, because the other ranks' errors follow from it%s.", startAtFailure(f.Culprits))
	}
	return []finding{f}
}

// echoWords mark the exceptions of libraries that wait for other processes, and ownFaultWords
// those of them that are about the caller all the same.
var (
	echoWords     = []string{"torch.distributed.dist", "nccl error", "gloo/", "enginedeaderror", "by signal: terminated"}
	ownFaultWords = []string{"out of memory", "invalid usage", "invalid argument", "already in use", "must be", "not support",
		"no backend"}
)

// mayBeEcho reports whether an exception may only pass on another rank's failure.
func mayBeEcho(e *snapshot.Event) bool {
	text := strings.ToLower(e.Text)
	contains := func(part string) bool { return strings.Contains(text, part) }
	if slices.ContainsFunc(ownFaultWords, contains) {
		return false
	}
	return events.TellsOfLostPeer(text) || events.Fact(e, snapshot.EventDoubt) == snapshot.DoubtCommunication ||
		slices.ContainsFunc(echoWords, contains)
}

// hasDeeperCause reports whether the log shows a failure from which the exception may follow.
func hasDeeperCause(history events.Log, exception *snapshot.Event) bool {
	before, after := history.Around(exception)
	return slices.ContainsFunc(before, func(e *snapshot.Event) bool { return events.IsFailure(e) && !tellsNoCause(e) }) ||
		slices.ContainsFunc(after, func(e *snapshot.Event) bool {
			isKilled := e.Kind == snapshot.RankDied && e.Signal != "SIGABRT" && !events.Agree(e.About, exception.About)
			return e.Kind == snapshot.OutOfMemory || e.Kind == snapshot.NodeFailure || isKilled && mayBeEcho(exception)
		})
}

func (f *finding) doubtLocalRank() {
	f.Basis = min(f.Basis, progress.Pattern)
	f.Say("That number is the one that multiprocessing.spawn gave the process, so it counts within its node.")
}

func isTorchrunsFailure(e *snapshot.Event) bool { return events.IsTorchruns(e) && events.IsFailure(e) }

// tellsNoCause reports whether torchrun tells of an exit that a rank's timeout gives as well as its own
// failure: Python exits with 1 after any exception, and PyTorch's watchdog aborts.
func tellsNoCause(e *snapshot.Event) bool {
	return events.IsTorchruns(e) && (e.Signal == "SIGABRT" || events.Fact(e, snapshot.EventStatus) == "1")
}

// leftBeforeTimeouts reports whether other ranks timed out only after this exit, which is then no timeout's.
func (s *Scene) leftBeforeTimeouts(exit *snapshot.Event) bool {
	_, after := s.Log.Around(exit)
	later := after.Where(func(e *snapshot.Event) bool { return e.File == exit.File && tellsOfWait(e) }).Reporters()
	isOthers := s.Log.Where(tellsOfWait).Reporters().Intersect(exit.About.Ranks).IsZero()
	return exit.Signal == "" && !exit.About.Ranks.IsZero() && !later.IsZero() && isOthers
}

// firstExit speaks where there is little more than torchrun's last lines.
func firstExit(s *Scene) []finding {
	first := s.Log.Where(isTorchrunsFailure).First()
	cleaned := s.Log.Of(snapshot.CleanedUp)
	unexplained := s.Log.UntilEnd().Of(snapshot.CleanedUp, snapshot.RankExited, snapshot.RankDied)
	if s.Live || first == nil && len(cleaned) == 0 || len(unexplained) == 0 {
		return nil
	}
	f := newFinding(Unknown, progress.Lead, progress.Happened)
	f.Summary = "torchrun ended its ranks, and the log does not say why"
	if first != nil {
		f.Kind = Crash
		f.Summary = words.Sentence(cmp.Or(words.Party(first.About), "a rank") + " " + fate(first, first.About) +
			" first, and the log does not say why")
		f.Quote(first)
		f.Say("What torchrun calls the root cause is only the first exit that it noticed. " +
			"A rank that gives up waiting for another ends in the same way.")
	}
	f.QuoteSome(s.Log.UntilEnd().Of(snapshot.Detail))
	if len(cleaned) > 0 {
		f.Say("The SIGTERMs are torchrun's own: it ends the other ranks after one has exited.")
	}
	f.Advise("Give hangdump the whole log, of every node: the cause is in the lines above torchrun's.")
	f.Advise("If the ranks printed nothing, put torch.distributed.elastic.multiprocessing.errors.record on the main " +
		"function, and run with PYTHONFAULTHANDLER=1.")
	return []finding{f}
}

// loneTraceback speaks of a traceback that nothing ties to the job: a script beside it prints the same.
func loneTraceback(s *Scene) []finding {
	hasPlace := func(e *snapshot.Event) bool { return events.Fact(e, snapshot.EventPlace) != "" }
	e := s.Log.UntilEnd().Of(snapshot.Detail).Where(hasPlace).First()
	if e == nil || len(s.Members) > 0 {
		return nil
	}
	f := newFinding(Crash, progress.Lead, progress.Happened)
	f.Summary = "A Python program failed with " + events.Fact(e, snapshot.EventException)
	f.Quote(e)
	f.Say("The log does not say which rank that was, or whether it was one.")
	f.Advise("Fix that exception first; start at %s.", events.Fact(e, snapshot.EventPlace))
	return []finding{f}
}
