package verdict

import (
	"fmt"
	"maps"
	"slices"

	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/words"
	"hangdump/collect/snapshot"
)

// A trace holds the last calls of the processes in communicators of one size.
type trace struct {
	calls map[int]map[string]collective // by number, and then by process
	last  map[string]int
}

func (t *trace) sayDisagreement(f *finding) bool {
	for _, sequence := range slices.Sorted(maps.Keys(t.calls)) {
		if disagreement(slices.Collect(maps.Values(t.calls[sequence]))...) == noAspect {
			continue
		}
		sides := map[string][]string{}
		for _, process := range slices.Sorted(maps.Keys(t.calls[sequence])) {
			c := t.calls[sequence][process]
			call := fmt.Sprintf("%s of %d elements of type %d", c.operation.Name, c.size.in.value, c.size.dataType.value)
			sides[call] = append(sides[call], process)
		}
		calls := slices.Sorted(maps.Keys(sides))
		slices.SortStableFunc(calls, func(a, b string) int { return len(sides[a]) - len(sides[b]) })
		for i, call := range calls {
			calls[i] = call + " in " + processWords(sides[call])
		}
		f.Lead(0, "In NCCL's log, the call with opCount %x is %s.", sequence, words.List(calls))
		f.Urge("If these share a communicator, make them agree on the order and the sizes of its calls.")
		if f.Kind != Straggler {
			f.Kind, f.Basis, f.Summary = CollectiveMismatch, progress.Lead, fmt.Sprintf("Ranks disagree on NCCL's call with opCount %x", sequence)
		}
		return true
	}
	return false
}

func (t *trace) sayLag(f *finding) bool {
	numbers := slices.Collect(maps.Values(t.last))
	least, most := slices.Min(numbers), slices.Max(numbers)
	if least < most {
		behind := slices.DeleteFunc(slices.Sorted(maps.Keys(t.last)), func(process string) bool { return t.last[process] != least })
		f.Lead(1, "In NCCL's log, %s got only to opCount %x, and others to %x.", processWords(behind), least, most)
	}
	return least < most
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
	traces := map[int]*trace{}
	for _, e := range s.OwnLog(snapshot.NCCLCall) {
		op := e.Operation
		size, sequence := op.GroupSize, int(op.Sequence.Value)
		if traces[size] == nil {
			traces[size] = &trace{map[int]map[string]collective{}, map[string]int{}}
		}
		t, process := traces[size], words.Party(e.Reporter)
		if t.calls[sequence] == nil {
			t.calls[sequence] = map[string]collective{}
		}
		t.calls[sequence][process] = loggedCollective(op)
		t.last[process] = max(t.last[process], sequence)
	}
	for _, size := range slices.Backward(slices.Sorted(maps.Keys(traces))) {
		// More processes than members are several communicators.
		if t := traces[size]; len(t.last) <= size && (t.sayDisagreement(f) || t.sayLag(f)) {
			return
		}
	}
}
