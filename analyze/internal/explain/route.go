package explain

import (
	"cmp"
	"slices"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/verdict"
	"hangdump/analyze/internal/waitfor"
	"hangdump/analyze/internal/words"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// noteRoute says what a suspect did otherwise than a rank that waits for it, before it came to its call.
func noteRoute(s scene, f verdict.Verdict, t *words.Text) {
	if f.Kind != verdict.EarlyExit && f.Kind != verdict.CollectiveMismatch || len(f.Culprits) == 0 {
		return
	}
	suspect, other := s.opposed(f)
	if other == nil || suspect.Way().To == nil {
		return
	}
	if own, theirs, ok := firstDifference(suspect, other); ok {
		t.Lead(1, "Earlier, rank %d called %s where rank %d called %s.", suspect.Rank, words.Passage(own), other.Rank, words.Passage(theirs))
		return
	}
	if skipped := skippedFor(suspect, other); len(skipped) > 0 {
		alike := f.Culprits.Where(func(m *job.Member) bool { return m.Way() == suspect.Way() })
		t.Lead(2, "%s skipped %s, by the condition at %s.", words.WhoDoes(alike, "has", "have"), words.Passage(skipped[0]), words.Spot(skipped[0].Guard))
	}
}

// opposed returns a suspect and a rank that waits for it. Where all are suspects, those are two that stand apart.
func (s scene) opposed(f verdict.Verdict) (suspect, other *job.Member) {
	suspect = f.Culprits[0]
	if victims := s.Graph.Victims(f.Suspects); len(victims) > 0 && victims[0].Distance == 1 {
		return cmp.Or(victims[0].For, suspect), victims[0].Member
	}
	if i := slices.IndexFunc(f.Culprits, func(m *job.Member) bool { return m.Kind() == known.Finalize }); i >= 0 {
		suspect = f.Culprits[i]
	}
	for _, m := range s.Waiters {
		if m.Way() != suspect.Way() && (m.Kind().IsCollective() || waitfor.NonBlocking(m) != nil) {
			return suspect, m
		}
	}
	return suspect, nil
}

// firstDifference finds the first collectives in which two ranks in one function differ, if one has left its own behind.
func firstDifference(a, b *job.Member) (ofA, ofB snapshot.Passage, found bool) {
	if b.Way().To == nil || a.Way().Cut || b.Way().Cut {
		return ofA, ofB, false
	}
	as, bs := collectivesIn(a, b.Way().To.Start), collectivesIn(b, b.Way().To.Start)
	for i := range min(len(as), len(bs)) {
		switch ofA, ofB = as[i], bs[i]; {
		case !ofA.Sure || !ofB.Sure:
			if ofA.Frame != ofB.Frame {
				return ofA, ofB, false
			}
		case ofA.Call != ofB.Call:
			stillIn := func(m *job.Member, all []snapshot.Passage) bool { return i == len(all)-1 && m.Kind() != known.Finalize }
			return ofA, ofB, !stillIn(a, as) || !stillIn(b, bs)
		}
	}
	return ofA, ofB, false
}

// collectivesIn returns those that a member may have made in one function, and the one that it stands in.
func collectivesIn(m *job.Member, function uint64) []snapshot.Passage {
	all := m.Made(known.Collective)
	if m.Kind().IsCollective() && m.Path.Detour().Function == "" {
		all = append(all, snapshot.Passage{Call: m.Call(), Frame: m.Way().To, Sure: true})
	}
	return slices.DeleteFunc(all, func(p snapshot.Passage) bool { return p.Frame.Start != function })
}

// skippedFor returns the skipped calls of a suspect that would have answered another rank's wait.
func skippedFor(suspect, other *job.Member) []snapshot.Passage {
	var answers []snapshot.Passage
	switch w := waitfor.First(other); {
	case w != nil && waitfor.Receives(w):
		answers = suspect.Skipped(known.Send, known.SendReceive)
	case w != nil && w.Direction == snapshot.Send:
		answers = suspect.Skipped(known.Receive, known.SendReceive)
	default:
		awaited := cmp.Or(waitfor.Origin(waitfor.NonBlocking(other)), other.Call())
		answers = slices.DeleteFunc(suspect.Skipped(known.Collective), func(p snapshot.Passage) bool { return p.Call != awaited })
	}
	// What lies in the other rank's own branch is for its role, unless nothing else would answer.
	theirs := slices.DeleteFunc(slices.Clone(suspect.Way().Passages), func(p snapshot.Passage) bool { return p.Guard == nil || !standsIn(other, p) })
	answers = slices.DeleteFunc(answers, func(p snapshot.Passage) bool {
		return slices.ContainsFunc(theirs, func(own snapshot.Passage) bool { return own.Guard == p.Guard })
	})
	if len(answers) > 0 {
		return answers
	}
	return slices.DeleteFunc(theirs, func(p snapshot.Passage) bool {
		kind := known.KindOf(known.Blocking(p.Call))
		return kind == known.Send || kind == known.Receive
	})
}

// standsIn reports whether a member is inside a call, or waits for the request that it began.
func standsIn(m *job.Member, p snapshot.Passage) bool {
	isCall := func(f *snapshot.Frame) bool { return f.Line == p.Frame.Line && f.File == p.Frame.File }
	return slices.ContainsFunc(m.Path.Frames, isCall) ||
		slices.ContainsFunc(waitfor.First(m).Details().Origins, func(s snapshot.Start) bool { return isCall(s.Frame) })
}
