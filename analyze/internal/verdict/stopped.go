package verdict

import (
	"fmt"
	"slices"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/words"
	"hangdump/collect/snapshot"
)

// stopped finds ranks that a signal, a debugger or a control group holds.
func stopped(s *Scene) []finding {
	held := s.Members.Where(func(m *job.Member) bool { return m.Live() && m.State == job.Stopped })
	if len(held) == 0 {
		return nil
	}
	f := newFinding(Stopped, progress.Proof, progress.Happened)
	f.Summary = words.Sentence(words.WhoDoes(held, "is", "are") + " stopped")
	f.blame(held)
	lastState := func(m *job.Member) snapshot.State { return m.Samples[len(m.Samples)-1].State }
	for _, alike := range job.Split(held, lastState) {
		m := alike[0]
		there := ""
		if m.Host != "" {
			there = " on " + m.Host
		}
		where := words.At(m.Path)
		if m.Call() != "" {
			where = " in " + m.Call() + where
		}
		others := ""
		if len(alike) > 1 {
			others = ", and likewise the others"
		}
		switch lastState(m) {
		case snapshot.Traced:
			debugger := "a debugger"
			if m.Tracer != 0 {
				debugger = fmt.Sprintf("the debugger with pid %d", m.Tracer)
			}
			f.Say("%s held by %s%s.", words.WhoThere(alike, "is", "are"), debugger, where)
			f.Advise("Continue or detach %s%s%s.", debugger, there, others)
		case snapshot.Frozen:
			f.Say("%s frozen by a control group%s.", words.WhoThere(alike, "is", "are"), where)
			f.Advise("Resume the job, or write 0 to cgroup.freeze of process %d's control group%s.", m.PID, there)
		default:
			f.Say("%s stopped by a signal%s.", words.WhoThere(alike, "was", "were"), where)
			f.Advise("Resume %s: run `kill -CONT %d`%s%s.", words.Who(alike[:1]), m.PID, there, others)
		}
	}
	// A tracer such as strace stops a rank at every system call, and lets it go on.
	passing := func(m *job.Member) bool {
		if lastState(m) == snapshot.Traced && (m.Ticks > 0 || len(m.Samples) < 2) {
			return true
		}
		latest := m.Samples[min(m.Look, len(m.Samples)):]
		return slices.ContainsFunc(latest, func(sample snapshot.Sample) bool { return sample.State != lastState(m) })
	}
	if len(held.Where(passing)) == len(held) {
		f.Basis, f.Premise = progress.Lead, progress.SymptomLasts
		f.Say("It was not seen to stay stopped.")
	}
	f.sayWaiting(s.Waiters)
	return []finding{f}
}
