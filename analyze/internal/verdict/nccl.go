package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"hangdump/analyze/internal/events"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/words"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// A work is an NCCL operation, and the ranks whose watchdog gave up on it first.
type work struct {
	operationID
	collective
	ranks ranges.Set
}

// Ranks of one group count their operations alike.
type operationID struct {
	group    string
	sequence int
}

// ncclTimeouts compares what the ranks' watchdogs gave up on. All of them are
// reporters, so it blames none.
func ncclTimeouts(s *Scene) []finding {
	timeouts := s.Log.Of(snapshot.NCCLTimeout)
	if len(timeouts) == 0 || s.Live && (len(s.Movers) > 0 || len(s.Waiters) == 0) {
		return nil
	}
	f := newFinding(StuckInCall, progress.Lead, progress.Happened)
	f.Summary = "NCCL operations timed out, and nothing shows a culprit"
	works := firstWorks(timeouts)
	for _, w := range works[:min(len(works), words.MaxListed)] {
		f.Say("%s timed out in %s.", cmp.Or(words.Party(snapshot.Party{Ranks: w.ranks}), "a rank"), w)
	}
	for i, a := range works {
		for _, b := range works[i+1 : min(len(works), i+words.MaxListed)] {
			about := map[aspect]string{whichOperation: "kind", whatSize: "size"}[disagreement(a.collective, b.collective)]
			if about != "" && a.operationID == b.operationID && a.sequence >= 0 && f.Kind == StuckInCall {
				f.Kind, f.Summary = CollectiveMismatch, "Ranks disagree on the "+about+" of NCCL operation "+strconv.Itoa(a.sequence)
				f.Advise("Every rank of a group must make the same calls with the same sizes; TORCH_DISTRIBUTED_DEBUG=DETAIL names the first that differs.")
			}
		}
	}
	if n := len(works); n > 1 && works[0].group == works[n-1].group && works[0].sequence < works[n-1].sequence && !works[0].ranks.IsZero() {
		f.Say("If these are one group, %s %s behind, by %d operations.", words.Ranks(works[0].ranks), words.Plural(works[0].ranks.Len(), "is", "are"), works[n-1].sequence-works[0].sequence)
	}
	var sets []ranges.Set
	for _, e := range timeouts {
		sets = append(sets, e.Reporter.Ranks)
	}
	reporters, highest := ranges.Union(sets...), -1
	for span := range reporters.Spans() {
		highest = span.Last
	}
	if silent := ranges.Between(0, highest).Minus(reporters); !silent.IsZero() {
		f.Say("%s printed no timeout here, and may be late.", words.Ranks(silent))
	}
	f.sayWaiting(s.Waiters)
	f.Advise("Get every rank's stack before the watchdog fires: `hangdump collect --job ID`, or py-spy on the ranks that print nothing.")
	return []finding{f}
}

func (w work) String() string {
	text := cmp.Or(w.operation.Name, "operation")
	if w.sequence >= 0 {
		text += " number " + strconv.Itoa(w.sequence)
	}
	if w.group != "" {
		text += " of group " + w.group
	}
	if w.size.in.read {
		text += fmt.Sprintf(", with %d elements in and %d out", w.size.in.value, w.size.out.value)
	}
	return text
}

// firstWorks returns each rank's earliest operation that timed out, in their order.
func firstWorks(timeouts events.Log) []work {
	var works []work
	grouped := timeouts.Where(func(e *snapshot.Event) bool { return e.Operation.Group != "" })
	described := timeouts.Where(func(e *snapshot.Event) bool { return e.Operation.Name != "" })
	for _, e := range slices.Concat(described, grouped) {
		w := work{operationID{sequence: -1}, loggedCollective(e.Operation), e.Reporter.Ranks}
		if n, ok := e.Operation.Sequence.Exact(); ok {
			w.sequence = n
		}
		// The group is named on another line than the operation.
		for _, other := range grouped {
			if other.Operation.Sequence == e.Operation.Sequence && events.Agree(other.Reporter, e.Reporter) {
				w.group = other.Operation.Group
			}
		}
		works = append(works, w)
	}
	// Where only one group is named, the lines that name none are taken to be of it.
	if len(grouped) > 0 {
		only := grouped[0].Operation.Group
		if !slices.ContainsFunc(works, func(w work) bool { return w.group != "" && w.group != only }) {
			for i := range works {
				works[i].group = only
			}
		}
	}
	slices.SortStableFunc(works, func(a, b work) int { return cmp.Or(cmp.Compare(a.group, b.group), a.sequence-b.sequence) })

	var first []work
	seen := map[string]ranges.Set{}
	for _, w := range works {
		named := !w.ranks.IsZero()
		w.ranks = w.ranks.Minus(seen[w.group])
		seen[w.group] = ranges.Union(seen[w.group], w.ranks)
		i := slices.IndexFunc(first, func(old work) bool {
			return old.operationID == w.operationID && (w.operation.Name == "" || old.collective == w.collective)
		})
		if i >= 0 {
			first[i].ranks = ranges.Union(first[i].ranks, w.ranks)
		} else if !named || !w.ranks.IsZero() {
			first = append(first, w)
		}
	}
	return first
}
