package verdict

import (
	"cmp"
	"slices"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/waitfor"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// A missedBy is the part of its envelope that keeps a message from a receive.
type missedBy uint8

// The differences, the most telling first.
const (
	inTag missedBy = iota
	inComm
	inSource
	inNumbering // communicator and source, as when one number means another rank there
	inDestination
)

// argument returns the one of the receive that differs, if one does.
func (d missedBy) argument() (snapshot.MatchedBy, bool) {
	switch d {
	case inTag:
		return snapshot.ByTag, true
	case inSource:
		return snapshot.BySource, true
	case inDestination:
		return 0, false
	}
	return snapshot.ByComm, true
}

// A miss is a receive that waits, and an unreceived message that it nearly matches.
type miss struct {
	waitfor.Step
	message    job.Unreceived
	difference missedBy

	claim progress.Claim
	cycle *waitfor.Cycle // that the receive is on
}

func (m *miss) sender() int { return int(m.message.Peer.Value) }

// messageMismatch finds receives that can never end, beside messages that differ from them in one thing.
//
// Messages arrive early in every healthy job, so one counts only where the waits have their root.
func messageMismatch(s *Scene) []finding {
	if len(s.UnreceivedBySender()) == 0 || s.Ambiguous {
		return nil
	}
	roots := s.newRoots()
	for _, m := range s.Waiters {
		for w := range waitfor.Awaits(m) {
			if found := s.nearestMessage(m, w); found != nil {
				roots.misses[m] = append(roots.misses[m], found)
			}
		}
	}
	type sort struct {
		class      *job.Class
		difference missedBy
	}
	var sorts [][]*miss
	index := map[sort]int{}
	for _, m := range s.Waiters {
		misses := slices.DeleteFunc(slices.Clone(roots.misses[m]), func(found *miss) bool { return !roots.settle(found) })
		if len(misses) == 0 {
			continue
		}
		best := slices.MinFunc(misses, func(a, b *miss) int { return cmp.Compare(a.difference, b.difference) })
		key := sort{m.Class, best.difference}
		if _, ok := index[key]; !ok {
			index[key], sorts = len(sorts), append(sorts, nil)
		}
		sorts[index[key]] = append(sorts[index[key]], best)
	}
	slices.SortStableFunc(sorts, func(a, b []*miss) int {
		return cmp.Or(cmp.Compare(b[0].claim.Basis, a[0].claim.Basis), cmp.Compare(a[0].difference, b[0].difference))
	})
	const most = 8
	var findings []finding
	for _, alike := range sorts[:min(len(sorts), most)] {
		findings = append(findings, s.mismatchOf(alike))
	}
	return findings
}

// nearestMessage returns the message that differs least from a receive that nothing matches, or nil.
func (s *Scene) nearestMessage(m *job.Member, w *snapshot.Wait) (best *miss) {
	if !waitfor.Receives(w) || s.Graph.Matched(w) != waitfor.No || s.Graph.OnItsWay(m, w) {
		return nil
	}
	if owner, _ := s.Graph.Unstarted(m, w); owner != nil {
		return nil
	}
	consider := func(u job.Unreceived, d missedBy) {
		if best == nil || d < best.difference {
			best = &miss{Step: waitfor.Step{Member: m, Wait: w}, message: u, difference: d}
		}
	}
	const yes, no = waitfor.Yes, waitfor.No
	peer, named := w.Peer.Exact()
	var others ranges.Builder
	for i := range m.Held().Unreceived {
		u := job.Unreceived{At: m, Message: &m.Queues.Unreceived[i]}
		switch like := waitfor.Compare(w.Envelope(), u.Envelope); {
		case like.Matches() == yes:
			return nil // it is about to be received
		case !u.Peer.Known():
		case like == waitfor.Likeness{Source: yes, Tag: no, Comm: yes}:
			consider(u, inTag)
		// One number means other ranks on other communicators, which may turn a peer into the rank itself.
		case like.Tag == yes && like.Comm == no && (like.Source == yes || named && peer == m.Rank):
			consider(u, inComm)
		case like == waitfor.Likeness{Source: no, Tag: yes, Comm: yes}:
			consider(u, inSource)
			others.Add(int(u.Peer.Value))
		case like == waitfor.Likeness{Source: no, Tag: yes, Comm: no} && u.Comm.Members.Equal(w.Comm.Members):
			consider(u, inNumbering)
			others.Add(int(u.Peer.Value))
		}
	}
	// Where several have sent what one has not, that one is at fault.
	if best != nil && best.difference >= inSource && others.Set().Len() > 1 {
		return nil
	}
	if best != nil || !named {
		return best
	}
	const mostCompared = 64
	elsewhere := s.UnreceivedBySender()[peer]
	for _, u := range elsewhere[:min(len(elsewhere), mostCompared)] {
		switch like := waitfor.Compare(w.Envelope(), u.Envelope); {
		case like.Tag != yes, !isFinalizing(u.At) && u.At.Rank != peer: // a later receive may take it
		case like.Comm == no:
			consider(u, inComm)
		case like.Comm == yes:
			consider(u, inDestination)
		}
	}
	return best
}

// roots tells the misses that explain a hang from those that only come with it.
type roots struct {
	*Scene
	misses map[*job.Member][]*miss
	cycles map[*job.Member]*waitfor.Cycle
	// abandoned holds the ranks that have left, and that some rank without a miss waits for.
	abandoned map[int]bool
	allMissed map[*waitfor.Cycle]bool
}

func (s *Scene) newRoots() *roots {
	r := &roots{
		Scene: s, misses: map[*job.Member][]*miss{}, cycles: map[*job.Member]*waitfor.Cycle{}, allMissed: map[*waitfor.Cycle]bool{},
	}
	cycles := s.Graph.Cycles()
	for i := range cycles {
		for _, m := range cycles[i].Knot {
			r.cycles[m] = &cycles[i]
		}
	}
	return r
}

// settle gives a miss its claim, and reports whether it is a cause.
func (r *roots) settle(m *miss) bool {
	otherSource := m.difference == inSource || m.difference == inNumbering
	peer, sure := r.Graph.Peer(m.Wait), !otherSource || m.sourceIsWrong()
	m.claim = progress.Claim{Basis: progress.Pattern, Premise: progress.CallsConflict, Ranks: job.Group{m.Member}}
	if peer != nil {
		m.claim.Ranks = append(m.claim.Ranks, peer)
	}
	switch cycle := r.cycles[m.Member]; {
	case !r.Graph.Stuck(m.Member):
		// The peer's own wait was not read, so it may yet send.
		m.claim.Link, sure = progress.Guessed, false
		all := len(r.Waiters) == len(r.Members) && r.Unread.IsZero()
		if !all || m.difference > inComm || peer != nil && r.Graph.AllMatched(peer) {
			return false
		}
	case cycle != nil && (peer == nil && m.Wait.Peer.Wildcard || r.cycles[peer] == cycle):
		if otherSource && !r.allReceivesMiss(cycle) {
			return false
		}
		m.cycle, m.claim.Premise, m.claim.Ranks = cycle, progress.WaitsFormACycle, cycle.Knot
		sure = (sure || receivesOn(cycle) > 1) && r.basisOf(*cycle) > progress.Lead
	case m.Wait.Peer.Wildcard:
		if r.Waiters.Any(func(other *job.Member) bool {
			return other != m.Member && !isFinalizing(other) && r.misses[other] == nil
		}) {
			return false
		}
	case peer == nil || isFinalizing(peer):
		if r.isAbandoned(int(m.Wait.Peer.Value)) {
			return false
		}
	case m.message.At == m.Member || !m.message.Holds:
		return false // it waits for a rank that is stuck for a reason of its own
	}
	if !sure {
		m.claim.Basis = progress.Lead
	}
	return true
}

// sourceIsWrong tells a wrong source from a loop over senders of which one has skipped
// its send. Such loops go upwards, and would have taken a lower rank's message already.
func (m *miss) sourceIsWrong() bool {
	awaited := int(m.Wait.Peer.Value)
	return m.difference == inSource && (awaited == m.Member.Rank || m.sender() < awaited)
}

func receivesOn(cycle *waitfor.Cycle) (n int) {
	for _, step := range cycle.Steps {
		if waitfor.Receives(step.Wait) {
			if n++; n > 1 {
				break
			}
		}
	}
	return n
}

// allReceivesMiss holds where every rank of a ring listens the wrong way, and not where two wait for each other.
func (r *roots) allReceivesMiss(cycle *waitfor.Cycle) bool {
	all, ok := r.allMissed[cycle]
	if !ok {
		all = !slices.ContainsFunc(cycle.Steps, func(s waitfor.Step) bool { return waitfor.Receives(s.Wait) && r.misses[s.Member] == nil })
		r.allMissed[cycle] = all
	}
	return all
}

// isAbandoned reports whether a rank that has left is missed by one for which it has sent nothing.
// Then it has left early, whatever lies unreceived.
func (r *roots) isAbandoned(rank int) bool {
	if r.abandoned == nil {
		r.abandoned = map[int]bool{}
		for _, v := range r.Graph.Victims(ranges.Union(r.Waiters.Where(isFinalizing).Ranks(), r.Gone)) {
			if v.Distance > 1 || r.misses[v.Member] != nil {
				continue
			}
			if v.Wait.Direction == snapshot.Collective && v.For != nil {
				r.abandoned[v.For.Rank] = true
			} else if r.Graph.NeverCame(v.Member, v.Wait) && !v.Wait.Peer.Wildcard {
				r.abandoned[int(v.Wait.Peer.Value)] = true
			}
		}
	}
	return r.abandoned[rank]
}
