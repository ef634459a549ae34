package verdict

import (
	"cmp"
	"slices"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/waitfor"
	"hangdump/analyze/internal/words"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// mismatch finds members of one communicator that disagree on a collective.
func mismatch(s *Scene) []finding {
	inCollectives := s.Waiters.Where(func(m *job.Member) bool {
		return (m.Kind().IsCollective() || isNonBlocking(m) && s.commOf(m) != nil) && !m.Busy
	})
	pools := job.Split(inCollectives, s.commOf)
	// Those whose communicator was not read may be on the only one that was.
	if len(pools) == 2 && (s.commOf(pools[0][0]) == nil || s.commOf(pools[1][0]) == nil) {
		pools = []job.Group{inCollectives}
	}
	var findings []finding
	for _, pool := range pools {
		if f, ok := s.mismatchIn(pool); ok && len(findings) < 2*words.MaxListed {
			findings = append(findings, f)
		}
	}
	if len(findings) == 0 {
		return s.mixedUpDuplicates(pools)
	}
	return findings
}

func (s *Scene) commOf(m *job.Member) *snapshot.Comm {
	if w := waitfor.First(m); w != nil {
		return s.Graph.Canonical(w.Comm)
	}
	return nil
}

// twins reports whether two communicators have the same members.
func (s *Scene) twins(a, b *snapshot.Comm) bool {
	members := s.Graph.MembersOf(a)
	return !members.IsZero() && members.Equal(s.Graph.MembersOf(b))
}

// stuckInCollectives reports whether all of a communicator's members are in collectives that none can leave.
func (s *Scene) stuckInCollectives(comm *snapshot.Comm) bool {
	members := s.Among(s.Graph.MembersOf(comm))
	return len(members) == s.Graph.MembersOf(comm).Len() &&
		!members.Any(func(m *job.Member) bool { return !m.Kind().IsCollective() || !s.Graph.Stuck(m) })
}

// mismatchIn compares the ranks that are in collectives on one communicator.
func (s *Scene) mismatchIn(pool job.Group) (finding, bool) {
	if pool.Any(isNonBlocking) {
		return s.mismatchOfBegun(pool)
	}
	differs, sides := sidesOf(pool)
	if differs == noAspect {
		return finding{}, false
	}
	comm := s.commOf(pool[0])
	if pool.Any(func(m *job.Member) bool { return s.commOf(m) == nil }) {
		comm = nil
	}
	mayBeAhead := pool.Any(func(m *job.Member) bool { return m.Has(known.MayLeaveEarly) })
	inTorch := pool[0].InTorch() // where a rank may have begun any collective without waiting for it
	partial := comm != nil && (mayBeAhead || inTorch) && s.Graph.MembersOf(comm).Len() != len(pool)
	switch {
	case comm == nil && differs != whichOperation:
		return finding{}, false
	case partial && (differs != whichRoot || !s.stuckInCollectives(comm)):
		return finding{}, false // one side may only be ahead, and a third rank holds all up
	case differs == whichOperation && inTorch:
		// With Gloo, a whole group that waits can only be out of step. A GPU works on while its host waits.
		return s.differentOperations(sides, comm, pool.Any(progress.MovesDataUnseen)), true
	case differs == whichOperation:
		return s.differentOperations(sides, comm, mayBeAhead), true
	}

	name := pool[0].Operation().Name
	// In a series of such calls, those that are done with one wait in the next.
	serial := partial || mayBeAhead && (s.Sign != progress.NoSign || len(pool.ByClass()) > 1)
	if differs == whichRoot {
		f := s.blameMinority(sides, "root of "+name, comm)
		if serial {
			f.Basis = progress.Lead
			f.Say("These may be two calls in a row, of which some ranks have rightly left the first.")
		}
		f.SayLastSet(snapshot.ByRoot, sides...)
		f.adviseOneRoot(pool)
		return f, true
	}
	if differs == whatBytes {
		return s.differentBytes(sides, comm, serial), true
	}
	f := s.blameMinority(sides, "count of "+name, comm)
	var counts []string
	for _, side := range sides {
		counts = append(counts, words.WhoDoes(side, "gives ", "give ")+words.Number(int(collectiveOf(side[0]).size.in.value)))
	}
	f.Lead(0, "%s.", words.List(counts))
	if !pool[0].Has(known.EqualCounts) || serial {
		f.Basis = progress.Lead
		f.Say("Different counts are legal if the datatypes make up for them, or if these are two calls in a row.")
	}
	f.AdviseOn(words.OwnCalls, "All must give the same amount of data; see how the count is computed%s.", words.StartAt(pool))
	return f, true
}

func (s *Scene) differentBytes(sides []job.Group, comm *snapshot.Comm, serial bool) finding {
	f := s.blameMinority(sides, "size of "+sides[0][0].Call(), comm)
	var sizes []string
	for _, side := range sides {
		w := waitfor.First(side[0])
		size := words.WhoDoes(side, "gives ", "give ") + words.Bytes(w.Detail.Bytes.Value)
		if w.Detail.DataType != "" {
			size += " (" + words.Number(int(w.Count.Value)) + " " + w.Detail.DataType + ")"
		}
		sizes = append(sizes, size)
	}
	f.Lead(0, "%s.", words.List(sizes))
	if serial {
		f.Basis = progress.Lead
		f.Say("Different sizes are legal if these are two calls in a row.")
	}
	f.AdviseOn(words.OwnCalls, "All must give the same amount of data; see how the count and the type are chosen%s.", words.StartAt(slices.Concat(sides...)))
	return f
}

func (s *Scene) differentOperations(sides []job.Group, comm *snapshot.Comm, mayBeAhead bool) finding {
	f := s.orderOfCollectives(sides, comm)
	switch {
	case comm == nil:
		f.Link, f.Basis = progress.Guessed, progress.Lead
		f.Say("Their %s are not known; on different ones, different collectives are legal.", words.CommKind(sides[0][0])+"s")
		if len(s.Outside) > 0 || s.Waiters.Any(isFinalizing) {
			f.Link = progress.Alternative
		}
	case mayBeAhead:
		f.Basis = progress.Lead
		f.Say("A rank may leave such a collective before the others, so one side may only be ahead of the other.")
	}
	return f
}

// mixedUpDuplicates finds ranks in one collective, but on different duplicates
// of a communicator, where each waits for the others.
func (s *Scene) mixedUpDuplicates(pools []job.Group) []finding {
	type use struct{ call, members string }
	var uses []use
	sides := map[use][]job.Group{}
	for _, pool := range pools {
		if members := s.Graph.MembersOf(s.commOf(pool[0])); !members.IsZero() && (s.Graph.Stuck(pool[0]) || isNonBlocking(pool[0])) {
			u := use{cmp.Or(collectiveName(pool[0]), "a non-blocking collective"), members.String()}
			sides[u] = append(sides[u], pool)
			if len(sides[u]) == 2 {
				uses = append(uses, u)
			}
		}
	}
	var findings []finding
	for _, u := range uses[:min(len(uses), words.MaxListed)] {
		first, all := sides[u][0][0], slices.Concat(sides[u]...)
		if isNonBlocking(first) && len(all) < s.Graph.MembersOf(s.commOf(first)).Len() {
			continue // both may be begun, and held up by a third rank
		}
		f := s.blameMinority(sides[u], words.CommKind(first)+" of "+u.call, nil)
		if mayLeaveEarly(first) || isNonBlocking(first) {
			f.Basis = progress.Lead
		}
		f.Inescapable = false
		f.Say("The %ss have the same members, and each side waits for the other.", words.CommKind(first))
		f.SayLastSet(snapshot.ByComm, all)
		f.AdviseOn(words.OwnCalls, "Pass the same %s on every rank, or use them in the same order%s.", words.CommKind(first), words.StartAt(all))
		findings = append(findings, f)
	}
	return findings
}

// blameMinority blames the smaller sides.
func (s *Scene) blameMinority(sides []job.Group, about string, comm *snapshot.Comm) finding {
	sides = job.LargestFirst(sides)
	f := newFinding(CollectiveMismatch, progress.Pattern, progress.CallsConflict)
	f.Operation, f.Summary, f.Ranks = sides[0][0].Operation(), "Ranks disagree on the "+about, slices.Concat(sides...)
	f.Inescapable = true // only one thread at a time may make a communicator's collectives
	tie := sides[0].Count() == sides[1].Count()
	if !tie {
		f.blame(minority(sides))
		f.Summary = words.Sentence(words.WhoDoes(f.Culprits, "differs", "differ") + " from the rest in the " + about)
	} else if s.Live {
		f.blame(slices.Concat(sides...))
	}
	if about == "collective" && !tie {
		f.Summary = words.Sentence(words.WhoDoes(f.Culprits, "is", "are") + " in another collective than the rest")
	}
	for _, side := range sides[1:min(len(sides), words.MaxListed)] {
		f.sayWaiting(side)
	}
	f.sayWaiting(sides[0])
	if comm != nil {
		f.Say("All of these are on %s.", words.Comm(comm))
	}
	if tie {
		f.SayOn(words.Tie, "Neither side is the majority, so either may be the wrong one.")
	}
	return f
}

// minority returns all sides but the largest.
func minority(sides []job.Group) job.Group {
	return slices.Concat(job.LargestFirst(sides)[1:]...)
}

func (f *finding) adviseOneRoot(callers job.Group) {
	f.AdviseOn(words.OwnCalls, "All must name the same root; see how it is computed%s.", words.StartAt(callers))
}
