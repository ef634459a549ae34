package verdict

import (
	"fmt"
	"maps"
	"slices"

	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/words"
	"hangdump/collect/snapshot"
)

// A trace holds the last collectives, in their order, of each process in communicators of one size.
// NCCL's opCount cannot align them: each process counts its own launches, sends and receives among them.
type trace map[string][]collective

// compare says who has made another call last than the rest, and reports whether there is any.
func (t trace) compare(f *finding) bool {
	last := map[collective][]string{}
	var calls []collective
	for _, process := range slices.Sorted(maps.Keys(t)) {
		call := t[process][len(t[process])-1]
		if last[call] = append(last[call], process); len(last[call]) == 1 {
			calls = append(calls, call)
		}
	}
	if disagreement(calls...) == noAspect {
		return false
	}
	slices.SortStableFunc(calls, func(a, b collective) int { return len(last[a]) - len(last[b]) })
	var sides []string
	for _, c := range calls {
		sides = append(sides, fmt.Sprintf("%s of %d elements of type %d in %s", c.operation.Name, c.size.in.value,
			c.size.dataType.value, processWords(last[c])))
	}
	f.Lead(0, "In NCCL's log, the last collective is %s.", words.List(sides))

	few, most := calls[0], calls[len(calls)-1]
	isPast := func(call, now collective) bool { return slices.Contains(t[last[now][0]], call) }
	switch {
	case isPast(few, most):
		f.Lead(1, "The others have made that call too, so %s may only be behind.", processWords(last[few]))
	case isPast(most, few) && len(last[few]) == len(last[most]):
		f.Lead(1, "The others have made that call too, so %s may only be behind.", processWords(last[most]))
	default:
		f.Urge("If these share a communicator, make them agree on the order and the sizes of its calls.")
		if f.Kind != Straggler {
			f.Kind, f.Basis, f.Summary = CollectiveMismatch, progress.Lead, "Ranks have made different calls of NCCL last"
		}
	}
	return true
}

func processWords(processes []string) string {
	if len(processes) == 1 {
		return processes[0]
	}
	return words.Number(len(processes)) + " processes"
}

// compareLoggedCalls compares the calls that NCCL's own debug log lists. The log
// does not say who shares a communicator, so what it shows is only possible.
func (s *Scene) compareLoggedCalls(f *finding) {
	if f.Kind != StuckInCall && f.Kind != Unknown && f.Kind != Straggler {
		return
	}
	traces := map[int]trace{}
	for _, e := range s.OwnLog(snapshot.NCCLCall) {
		size, process := e.Operation.GroupSize, words.Party(e.Reporter)
		if traces[size] == nil {
			traces[size] = trace{}
		}
		traces[size][process] = append(traces[size][process], loggedCollective(e.Operation))
	}
	for _, size := range slices.Backward(slices.Sorted(maps.Keys(traces))) {
		// More processes than members are several communicators.
		if t := traces[size]; len(t) <= size && t.compare(f) {
			return
		}
	}
}
