package explain

import (
	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/verdict"
	"hangdump/analyze/internal/waitfor"
	"hangdump/analyze/internal/words"
	"hangdump/symbolize/known"
)

// notePackage gives advice in the terms of the library that the application called.
// Advice on MPI's calls is of no use to somebody who has not made them.
func notePackage(s scene, f verdict.Verdict, t *words.Text) {
	switch f.Kind {
	case verdict.CollectiveMismatch, verdict.Deadlock, verdict.EarlyExit, verdict.StuckInCall:
	default:
		return
	}
	var called *known.Package
	var through job.Group
	functions := map[string]bool{}
	classes := job.LargestFirst(s.Waiters.ByClass())
	for _, class := range classes[:min(len(classes), words.MaxListed)] {
		d := class[0].Path.Detour()
		functions[d.Function] = true
		if d.Called != nil && d.Called.Rule != "" && (called == nil || called == d.Called) {
			called, through = d.Called, append(through, class[0])
		}
	}
	// An event is waited for outside MPI, and its finding has advice of its own.
	if called == nil || f.Kind == verdict.Deadlock && f.Cycle == nil {
		return
	}
	// Ranks that agree on their place in the library, and in MPI, show no mistake.
	if f.Kind == verdict.StuckInCall && len(classes) < 2 {
		return
	}
	if len(through) == len(classes) {
		t.Settle(words.OwnCalls)
	}
	if len(functions) == 1 && len(through) > 1 && called.Aftermath != "" {
		t.Urge("%s. Look before %s.", called.Aftermath, words.List(words.Spots(through)))
	} else {
		t.Urge("%s%s.", called.Rule, words.StartAt(through))
	}
	if called == known.Coarrays {
		t.Say("An image's number is its rank plus one.")
	}
}

// noteInside names the peer that a collective still needs, where the stacks leave that open.
func noteInside(s scene, f verdict.Verdict, t *words.Text) {
	notInside := func(m *job.Member) bool {
		return !m.Kind().IsCollective() && m.Kind() != known.Finalize && waitfor.NonBlocking(m) == nil
	}
	if f.Kind != verdict.StuckInCall && f.Kind != verdict.EarlyExit || s.Waiters.Any(notInside) {
		return
	}
	inside := s.Waiters.Where(func(m *job.Member) bool { return !waitfor.First(m).Details().From.IsZero() })
	var pairs []string
	for _, m := range inside[:min(len(inside), words.MaxListed)] {
		pairs = append(pairs, words.Who(job.Group{m})+" from "+words.Ranks(waitfor.First(m).Detail.From))
	}
	if len(pairs) > 0 && len(inside) == len(pairs) {
		t.Say("Inside the collective, messages are still awaited by %s.", words.List(pairs))
	}
}
