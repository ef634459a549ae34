package verdict

import (
	"fmt"
	"strings"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/waitfor"
	"hangdump/analyze/internal/words"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// hasShares reports whether a member's collective is told about each peer apart, and still needs some.
func hasShares(m *job.Member) bool {
	if !m.Kind().IsCollective() || m.Busy {
		return false
	}
	return m.Has(known.PerPeer) && !waitfor.Inside(waitfor.First(m)).IsZero()
}

// unevenShares finds pairs of ranks that disagree on what passes between them, in a
// collective that has a count for each rank or a graph of neighbours.
func unevenShares(s *Scene) []finding {
	var findings []finding
	for _, pool := range job.Split(s.Waiters.Where(hasShares), s.commOf) {
		if f, ok := s.unevenIn(pool); ok && len(findings) < words.MaxListed {
			findings = append(findings, f)
		}
	}
	return findings
}

// A quarrel is a rank that waits for a peer inside a collective, and why in vain.
type quarrel struct {
	waiter, peer *job.Member
	reason       string
}

func (s *Scene) unevenIn(pool job.Group) (finding, bool) {
	var open, oneSided []quarrel
	for _, m := range pool {
		w := waitfor.First(m)
		for _, peer := range s.Among(waitfor.Inside(w)).Where((*job.Member).Waiter) {
			if waitfor.Together(peer, w) {
				if reason := difference(m, peer); reason != "" {
					open = append(open, quarrel{m, peer, reason})
				}
			} else if isFinalizing(peer) || peer.Kind().IsCollective() && peer.Call() != m.Call() {
				oneSided = append(oneSided, quarrel{m, peer, expectation(m, peer)})
			}
		}
	}
	f := newFinding(CollectiveMismatch, progress.Pattern, progress.CallsConflict)
	quarrels := open
	if len(open) == 0 {
		if quarrels, f.Basis = oneSided, progress.Lead; !s.arePast(oneSided) {
			return f, false
		}
	}
	var peers, parties []int
	for i, q := range quarrels {
		peers, parties = append(peers, q.peer.Rank), append(parties, q.waiter.Rank, q.peer.Rank)
		if i < words.MaxListed-1 {
			f.Say("%s.", q.reason)
		}
	}
	first := quarrels[0].waiter
	suspects := ranges.Of(peers...)
	if root, ok := waitfor.First(first).Root.Exact(); ok { // the root has a part in every pair
		suspects = ranges.Of(parties...).Minus(ranges.Of(root))
	}
	f.blame(s.Among(suspects))
	f.Ranks, f.Operation = s.Among(ranges.Of(parties...)), first.Operation()
	about, mistake := "counts", "has a count of 0 where the other side has not"
	advice := "Each pair of ranks must agree on the amount that passes between them; see how the counts are computed for the call"
	if strings.HasPrefix(first.Call(), "MPI_Neighbor_") {
		about, mistake = "neighbours", "lacks that edge in its own graph"
		advice = "Every edge must be given at both ends, as a destination and as a source; see how the graph is built for the call"
	}
	f.Summary = words.Sentence(words.WhoDoes(f.Culprits, "disagrees", "disagree") + " on the " + about + " of " + first.Call())
	f.sayWaiting(f.Ranks)
	if len(open) == 0 {
		f.Say("So %s past the call, like others: it %s, or it skipped the call.", words.WhoDoes(s.Among(ranges.Of(peers...)), "is", "are"), mistake)
	}
	f.AdviseOn(words.OwnCalls, "%s%s.", advice, words.At(first.Path))
	return f, true
}

// arePast reports whether the awaited peers are few, and stand where others do that
// nobody waits for. Otherwise they have rather taken another path.
func (s *Scene) arePast(quarrels []quarrel) bool {
	awaited := map[*job.Member]bool{}
	perClass := map[*job.Class]int{}
	for _, q := range quarrels {
		if !awaited[q.peer] {
			awaited[q.peer] = true
			perClass[q.peer.Class]++
		}
	}
	for class, n := range perClass {
		if 2*n > len(class.Members) {
			return false
		}
	}
	return len(quarrels) > 0
}

// difference says on what two ranks in one collective disagree, or is "".
func difference(m, peer *job.Member) string {
	if waitfor.First(m).Root.Value != waitfor.First(peer).Root.Value {
		return ""
	}
	for _, pair := range [...][2]*job.Member{{peer, m}, {m, peer}} {
		from, to := pair[0].Rank, pair[1].Rank
		out, in := waitfor.First(pair[0]).Details(), waitfor.First(pair[1]).Details()
		if out.Neighbours != nil && in.Neighbours != nil {
			switch sends, expects := out.Neighbours.Destinations.Contains(to), in.Neighbours.Sources.Contains(from); {
			case expects && !sends:
				return fmt.Sprintf("rank %d has rank %d as a source, but is not among its destinations", to, from)
			case sends && !expects:
				return fmt.Sprintf("rank %d has rank %d as a destination, but is not among its sources", from, to)
			}
		}
		if sent, ok := sentBy(pair[0], out, to); ok && in.Receives != nil && sent != in.Receives.Of(from) {
			return fmt.Sprintf("rank %d expects %s from rank %d, which sends it %s", to, words.Bytes(in.Receives.Of(from)), from, words.Bytes(sent))
		}
	}
	return ""
}

// sentBy returns the bytes that a member gives to a rank.
func sentBy(m *job.Member, d *snapshot.WaitDetail, to int) (int64, bool) {
	switch {
	case d.Sends != nil:
		return d.Sends.Of(to), true
	case m.Call() == "MPI_Allgatherv" && d.Receives != nil:
		return d.Receives.Of(m.Rank), true
	}
	return 0, false
}

// expectation says what a rank still wants of a peer.
func expectation(m, peer *job.Member) string {
	d := waitfor.First(m).Details()
	receives := d.From.Contains(peer.Rank)
	switch {
	case receives && d.Neighbours != nil:
		return fmt.Sprintf("rank %d has rank %d as a source, and still waits for its message", m.Rank, peer.Rank)
	case receives && d.Receives != nil && m.Call() != "MPI_Allgatherv":
		return fmt.Sprintf("rank %d still expects %s from rank %d", m.Rank, words.Bytes(d.Receives.Of(peer.Rank)), peer.Rank)
	case !receives && d.Sends != nil:
		return fmt.Sprintf("rank %d still has %s for rank %d", m.Rank, words.Bytes(d.Sends.Of(peer.Rank)), peer.Rank)
	}
	return fmt.Sprintf("rank %d still waits for rank %d inside the call", m.Rank, peer.Rank)
}
