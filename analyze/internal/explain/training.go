package explain

import (
	"slices"
	"strings"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/verdict"
	"hangdump/analyze/internal/words"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// noteTraining gives the usual reasons for which the ranks of a PyTorch job get out of step, the likeliest first.
func noteTraining(s scene, f verdict.Verdict, t *words.Text) {
	if f.Kind != verdict.CollectiveMismatch && f.Kind != verdict.StuckInCall {
		return
	}
	var sides []*job.Member
	for _, class := range s.Waiters.ByClass() {
		if class[0].InTorch() && class[0].Kind().IsCollective() || class[0].InStep() {
			sides = append(sides, class[0])
		}
	}
	if len(sides) < 2 && (len(sides) == 0 || f.Kind != verdict.CollectiveMismatch) {
		return
	}
	inBackward := (*job.Member).InStep
	chore, alone := choreOf(f.Culprits, sides)
	switch {
	case chore != nil:
		t.Advise("%s makes a collective, so every rank must call it%s: test for rank 0 only around the writing itself.", chore.Function, alone)
	case slices.ContainsFunc(sides, inBackward) && slices.ContainsFunc(sides, func(m *job.Member) bool { return !inBackward(m) }):
		t.Advise("Some are still in DDP's backward pass, as with uneven inputs: give every rank the same number of batches " +
			"(DistributedSampler, drop_last=True), or run the loop within torch.distributed.algorithms.Join.")
	default:
		t.Advise("Look for a save or a log call that hides a collective and that only some ranks make, " +
			"and for uneven inputs, which need drop_last=True or Join.")
	}
	t.Advise("An exception that one rank catches and swallows also makes it skip a collective: look for an except around the step.")
}

// chores are what a program is tempted to leave to one rank.
var chores = []string{"save", "log", "checkpoint", "ckpt", "state_dict", "metric", "metrics", "report", "eval", "evaluate", "validate"}

// choreOf returns the outermost function of such a name that only the suspects are in, and who they are.
func choreOf(suspects job.Group, sides []*job.Member) (chore *snapshot.Frame, who string) {
	if len(suspects) == 0 {
		return nil, ""
	}
	for _, f := range slices.Backward(suspects[0].Path.Frames) {
		isChore := func(word string) bool { return strings.Contains("_"+f.Function+"_", "_"+word+"_") }
		shared := slices.ContainsFunc(sides, func(m *job.Member) bool {
			return m.Class != suspects[0].Class && slices.ContainsFunc(m.Path.Frames, func(other *snapshot.Frame) bool { return other.Function == f.Function })
		})
		if known.IsPython(f) && !shared && slices.ContainsFunc(chores, isChore) {
			return f, ", and not only " + words.Who(suspects[0].Class.Members)
		}
	}
	return nil, ""
}
