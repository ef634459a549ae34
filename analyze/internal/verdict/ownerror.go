package verdict

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"hangdump/analyze/internal/events"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/words"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// The numbers of lines after which a job is taken to have got over an error.
const (
	lastWordsAge  = 10
	fatalWordsAge = 100
)

// isLastWords reports whether an error is one that its writer did not get over, as far as the log shows.
func isLastWords(e *snapshot.Event) bool {
	switch events.GradeOf(e) {
	case snapshot.Fatal:
		return events.Age(e) <= fatalWordsAge
	case snapshot.Declared:
		return events.Age(e) <= lastWordsAge
	default:
		return false
	}
}

// isWitness reports whether an error only says that its writer has lost another, or has waited too long for one.
func isWitness(e *snapshot.Event) bool {
	text := strings.ToLower(e.Text)
	return events.TellsOfLostPeer(text) || strings.Contains(text, "timed out") || strings.Contains(text, "timeout")
}

// OwnErrors returns the errors of the program's own that may bear on its end, the likeliest cause first.
func (s *Scene) OwnErrors() events.Log {
	if s.Live {
		return nil
	}
	all := s.OwnLog(snapshot.FirstError).Where(func(e *snapshot.Event) bool {
		return events.GradeOf(e) == snapshot.Fatal || events.Age(e) <= lastWordsAge
	})
	weakness := func(e *snapshot.Event) int {
		switch {
		case !isLastWords(e):
			return 2
		case isWitness(e):
			return 1
		}
		return 0
	}
	// Only within one file does the order of lines mean anything. Else the rarest error is the likeliest cause.
	oneFile := !slices.ContainsFunc(all, func(e *snapshot.Event) bool { return e.File != all[0].File })
	slices.SortStableFunc(all, func(a, b *snapshot.Event) int {
		if oneFile {
			return cmp.Or(weakness(a)-weakness(b), a.Line-b.Line)
		}
		return cmp.Or(weakness(a)-weakness(b), a.Reporter.Ranks.Len()-b.Reporter.Ranks.Len())
	})
	return all
}

// ownError leads with an error of the program's own, after which its writer printed little or nothing.
// Programs log errors and go on, or finish well, so this is never more than a lead.
func ownError(s *Scene) []finding {
	// Beside stacks that wait, only a fatal error says more than they do.
	if e := s.OwnErrors().First(); e == nil || len(s.Members) > 0 && (events.GradeOf(e) != snapshot.Fatal || isWitness(e)) {
		return nil
	}
	return s.leadWithOwnError()
}

// followsLoss reports whether an error can be how its writer tells of a peer that a transport has lost.
func (s *Scene) followsLoss(e *snapshot.Event) bool {
	return slices.ContainsFunc(lossIn(s.Log).lines, func(loss *snapshot.Event) bool {
		isEarlier := loss.File == e.File && loss.Line <= e.Line
		return events.TellsOfLostPeer(e.Text) || isEarlier && events.Agree(loss.Reporter, e.Reporter)
	})
}

func (s *Scene) leadWithOwnError() []finding {
	all := s.OwnErrors()
	e := all.First()
	if e == nil || !isLastWords(e) || s.followsLoss(e) {
		return nil
	}
	witness := isWitness(e)
	f := newFinding(Crash, progress.Lead, progress.Happened)
	writers, what := e.Reporter.Ranks, "an error"
	if events.GradeOf(e) == snapshot.Fatal {
		what = "a fatal error"
	}
	f.Quote(e)
	switch {
	case witness:
		f.Kind, f.Summary = Unknown, words.Sentence(cmp.Or(words.Party(e.Reporter), "a process")+" got no answer, and nothing shows why")
		f.Advise("Look at what it waited for: the one that reports a timeout or a lost connection need not be at fault.")
	case writers.IsZero():
		f.Summary = "The program logged " + what + " of its own"
		f.Say("The log does not say which rank wrote that; `srun --label` would.")
	case writers.Len() > 1 && s.loggingRanks().Minus(writers).IsZero():
		f.Summary = "Every rank that was seen logged " + what
	default:
		f.Summary, f.Suspects = words.Sentence(words.Ranks(writers)+" logged "+what), writers
	}
	f.QuoteSome(all[1:min(len(all), 3)].Where(isLastWords))
	f.QuoteSome(s.Log.UntilEnd().Of(snapshot.TransportError))
	f.sayWaiting(s.witnesses(s.Log))
	if witness {
		return []finding{f}
	}
	f.AdviseOn(words.OwnError, "Start with that error, at line %d of %s.", e.Line, path.Base(e.File))
	if len(s.Log.Of(snapshot.TimeLimit)) > 0 || len(s.witnesses(s.Log)) > 0 {
		f.Say("A rank that stops without MPI_Abort leaves the others waiting until the job is ended.")
		f.Advise("Have the program call MPI_Abort after such an error, so that the job ends at once.")
	} else if events.GradeOf(e) != snapshot.Fatal {
		f.Say("The job printed little after that error, but it does not say that the program gave up.")
	}
	return []finding{f}
}

// loggingRanks returns the ranks of which the logs hold any line.
func (s *Scene) loggingRanks() ranges.Set {
	sets := []ranges.Set{s.Members.Ranks()}
	for _, e := range s.OwnLog(snapshot.LastLine) {
		sets = append(sets, e.Reporter.Ranks)
	}
	return ranges.Union(sets...)
}
