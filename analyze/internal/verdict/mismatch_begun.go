package verdict

import (
	"cmp"
	"fmt"
	"slices"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/waitfor"
	"hangdump/analyze/internal/words"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

func isNonBlocking(m *job.Member) bool { return waitfor.NonBlocking(m) != nil }

func mayLeaveEarly(m *job.Member) bool { return waitfor.TraitsOf(m).Has(known.MayLeaveEarly) }

// collectiveName is "" for a non-blocking collective whose call was not found.
func collectiveName(m *job.Member) string {
	if w := waitfor.NonBlocking(m); w != nil {
		return waitfor.Origin(w)
	}
	return m.Operation().Name
}

func sequenceOf(m *job.Member) int64 { return waitfor.First(m).Details().Sequence.Value }

// mismatchOfBegun compares the collectives on a communicator where some are non-blocking.
// Those match by the order in which they were begun, wherever they are waited for.
func (s *Scene) mismatchOfBegun(pool job.Group) (finding, bool) {
	waiting := pool.Where(isNonBlocking)
	comm := s.commOf(waiting[0])
	members := s.Among(s.Graph.MembersOf(comm))
	finished := members.Where(isFinalizing)
	whole := len(pool)+len(finished) == s.Graph.MembersOf(comm).Len()

	for _, alike := range job.Split(waiting, sequenceOf) {
		sides := job.Split(alike.Where(func(m *job.Member) bool { return collectiveName(m) != "" }), collectiveName)
		if numbered := sequenceOf(alike[0]) > 0; len(sides) > 1 && (numbered || whole) {
			f := s.orderOfCollectives(sides, comm)
			if f.Basis = progress.Lead; numbered {
				f.Basis = progress.Pattern
				f.Say("Each is non-blocking collective number %d there, so MPI pairs them up.", sequenceOf(alike[0]))
			}
			return f, true
		}
	}
	if blocking := pool.Where(func(m *job.Member) bool { return !isNonBlocking(m) }); len(blocking) > 0 {
		awaited := waitfor.First(waiting[0])
		shown := !blocking.Any(func(m *job.Member) bool { return waitfor.HasBegun(m, awaited) != waitfor.No || mayLeaveEarly(m) })
		if !shown && !whole {
			return finding{}, false
		}
		f := s.orderOfCollectives(append(job.Split(blocking, collectiveName), waiting), comm)
		if !shown {
			f.Basis = progress.Lead
		}
		f.Say("A blocking collective never matches a non-blocking one.")
		s.sayBegun(&f, pool, comm)
		return f, true
	}
	if !whole {
		return finding{}, false
	}
	return s.outOfStep(waiting, finished, comm)
}

// outOfStep explains a communicator whose members all wait for non-blocking collectives or
// have finished. A lost message would look the same, so these are only leads.
func (s *Scene) outOfStep(waiting, finished job.Group, comm *snapshot.Comm) (f finding, found bool) {
	first := waitfor.First(waiting[0])
	past := finished.Where(func(m *job.Member) bool {
		return waitfor.HasBegun(m, first) == waitfor.Yes &&
			waiting.Any(func(other *job.Member) bool { return waitfor.Inside(waitfor.First(other)).Contains(m.Rank) })
	})
	// A rank may rightly have begun more than it waits for, so the awaited one counts if that is known.
	stepOf := sequenceOf
	if waiting.Any(func(m *job.Member) bool { return sequenceOf(m) == 0 }) {
		stepOf = func(m *job.Member) int64 { return waitfor.First(m).Details().Begun.Value }
	}
	sides := job.Split(waiting.Where(func(m *job.Member) bool { return stepOf(m) > 0 }), stepOf)
	switch {
	case len(sides) > 1:
		f = s.blameMinority(sides, "number of collectives", comm)
		if largest := job.LargestFirst(sides)[0]; len(sides) == 2 && len(f.Culprits) < len(largest) {
			way := "ahead of"
			if stepOf(f.Culprits[0]) < stepOf(largest[0]) {
				way = "behind"
			}
			f.Summary = words.Sentence(words.WhoDoes(f.Culprits, "is ", "are ") + way + " the rest in the collectives")
		}
		f.AdviseOn(words.OwnCalls, "Look for an earlier collective that only some ranks made, or made with other arguments%s.", words.StartAt(waiting))
	case len(past) > 0:
		f = s.blameMinority([]job.Group{waiting, finished}, "collective", comm)
		f.Summary = "Ranks disagree on a non-blocking collective"
		f.Say("%s begun it too, and finished without the message that is awaited.", words.WhoDoes(past, "has", "have"))
		f.AdviseOn(words.OwnCalls, "Every rank must begin the same collectives in the same order, with the same root%s.", words.StartAt(waiting))
	case len(finished) == 0 && waitfor.TraitsOf(waiting[0]).Has(known.Rooted) && !waiting.Any(func(m *job.Member) bool { return !s.Graph.Stuck(m) }):
		f = newFinding(CollectiveMismatch, progress.Lead, progress.CallsConflict)
		f.Summary, f.Ranks = "Ranks disagree on the root of "+collectiveName(waiting[0]), waiting
		f.blame(waiting)
		f.sayWaiting(waiting)
		f.Say("Inside it they wait for one another's messages, which cannot be if all name one root.")
		f.SayLastSet(snapshot.ByRoot, waiting)
		f.adviseOneRoot(waiting)
	default:
		return f, false
	}
	f.Basis = progress.Lead
	s.sayBegun(&f, slices.Concat(waiting, finished), comm)
	return f, true
}

func (s *Scene) orderOfCollectives(sides []job.Group, comm *snapshot.Comm) finding {
	f := s.blameMinority(sides, "collective", comm)
	f.AdviseOn(words.OwnCalls, "Every rank must call a %s's collectives in the same order; %s.",
		words.CommKind(sides[0][0]), words.Compare(minority(sides), job.LargestFirst(sides)[0]))
	return f
}

// sayBegun tells the counts of non-blocking collectives, if they differ.
func (s *Scene) sayBegun(f *finding, g job.Group, comm *snapshot.Comm) {
	count := func(m *job.Member) int {
		if n, ok := waitfor.Begun(m, comm); ok {
			return n
		}
		return -1
	}
	sides := job.Split(g.Where(func(m *job.Member) bool { return count(m) >= 0 }), count)
	if len(sides) < 2 {
		return
	}
	slices.SortStableFunc(sides, func(a, b job.Group) int { return cmp.Compare(len(a), len(b)) })
	var counts []string
	for _, side := range sides {
		counts = append(counts, fmt.Sprint(words.WhoDoes(side, "has", "have"), " begun ", words.Number(count(side[0]))))
	}
	f.Say("Of the non-blocking collectives there, %s.", words.List(counts))
}
