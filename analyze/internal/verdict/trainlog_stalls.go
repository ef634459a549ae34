package verdict

import (
	"cmp"
	"slices"

	"hangdump/analyze/internal/events"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/words"
	"hangdump/collect/snapshot"
)

// gaveUp speaks when ranks timed out, and nothing shows whom they waited for.
func gaveUp(s *Scene) []finding {
	timeouts := s.Log.Of(snapshot.WaitTimeout)
	if len(timeouts) == 0 {
		return nil
	}
	first := timeouts.First()
	f := newFinding(StuckInCall, progress.Lead, progress.Happened)
	f.Summary = words.Sentence(cmp.Or(words.Party(snapshot.Party{Ranks: timeouts.Reporters()}), "a process") +
		" gave up waiting, and nothing shows a culprit")
	if first.Operation.Library == snapshot.VLLM {
		f.Summary = "vLLM's engine gave up waiting for its workers, and nothing shows a culprit"
	}
	s.sayAround(&f)
	f.Quote(s.openStalls().First(), first)
	f.QuoteSome(s.Log.UntilEnd().Of(snapshot.Detail))
	s.saySilent(&f)
	if f.Operation.Library == "" {
		f.Operation = loggedOperation(first.Operation)
	}
	f.adviseOnStall(first.Operation.Library)
	return []finding{f}
}

// stalled speaks of warnings that name nobody.
func stalled(s *Scene) []finding {
	open := s.openStalls()
	f := newFinding(StuckInCall, progress.Lead, progress.Happened)
	if len(open) == 0 {
		return s.noStall()
	}
	last := open[len(open)-1]
	library := last.Operation.Library
	f.Summary = cmp.Or(map[snapshot.Library]string{
		snapshot.VLLM: "vLLM's engine waits for its workers", snapshot.JAX: "XLA's threads wait for each other",
	}[library], "Ranks wait in "+string(library)) + ", and nothing shows a culprit"
	f.Operation = loggedOperation(last.Operation)
	f.Quote(open.First())
	if len(open) > 1 {
		f.Say("The log has %s such warnings, and no sign that the wait ended.", words.Number(len(open)))
	}
	f.QuoteSome(s.Log.UntilEnd().Of(snapshot.Detail))
	f.Say("A long compilation causes the same warning.")
	s.sayAround(&f)
	f.adviseOnStall(library)
	return []finding{f}
}

// noStall speaks of a log whose library shows that the ranks went on, or are in step.
func (s *Scene) noStall() []finding {
	if len(s.Members) > 0 || len(s.Log.Where(events.IsFailure)) > 0 {
		return nil
	}
	f := newFinding(Unknown, progress.Lead, progress.Happened)
	switch resumed := s.Log.Of(snapshot.Resumed); {
	case len(resumed) > 0:
		f.Summary = "The log tells of a wait, which has ended"
		f.Quote(s.Log.Of(snapshot.Stall).First(), resumed[len(resumed)-1])
	case slices.ContainsFunc(s.Log, events.IsRAS):
		f.Summary = "NCCL's RAS shows no rank that stays behind"
		f.Say("It counts the collectives that were launched, so ranks that all wait in the same one look like this too.")
	default:
		return nil
	}
	f.Advise(adviseStacks)
	return []finding{f}
}

func (f *finding) adviseOnStall(library snapshot.Library) {
	switch library {
	case snapshot.VLLM:
		f.Advise("Get the workers' stacks while it hangs: `hangdump collect --pid PID`, with the pids of the engine's workers.")
		f.Advise("If it is still starting, --enforce-eager tells whether it only compiles.")
	case snapshot.JAX, snapshot.Horovod:
		f.Advise(adviseStacks)
		f.Advise("Every process must run the same computations in the same order: look for a branch on the process's index.")
	default:
		f.Advise(adviseStacks)
		f.Advise("TORCH_DISTRIBUTED_DEBUG=DETAIL checks each collective, and names the ranks that differ or do not come.")
	}
}
