package explain

import (
	"cmp"
	"slices"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/verdict"
	"hangdump/analyze/internal/words"
	"hangdump/symbolize/known"
)

// noteHandler shows a suspect that stays in a signal handler with the frame that was interrupted.
func noteHandler(s scene, f verdict.Verdict, t *words.Text) {
	stuck := f.Culprits.Where((*job.Member).InHandler)
	if len(stuck) == 0 {
		return
	}
	class := job.LargestFirst(stuck.ByClass())[0]
	m, p := class[0], class[0].Path
	handler := "a signal handler"
	if signal := m.HandledSignal(); signal != "" {
		handler = "the handler of " + string(signal)
	}
	named := func(i int) string {
		name := cmp.Or(p.Frames[i].Function, words.Spot(p.Frames[i]), "an unknown function")
		if p.Frames[i].Line > 0 && p.Frames[i].Function != "" && p.Owners[i] == known.Application {
			name += " (" + words.Spot(p.Frames[i]) + ")"
		}
		return name
	}
	first := p.Handler + 1
	interrupted := named(first)
	if own := slices.Index(p.Owners[first:], known.Application); own > 0 {
		if own > 1 {
			interrupted += " inside " + named(first+own-1)
		}
		interrupted += ", called from " + named(first+own)
	}
	t.Settle(words.Interrupted)
	t.Lead(0, "%s in %s, which interrupted %s.", words.WhoThere(class, "is", "are"), handler, interrupted)
	if s.Live && known.SleepIn(p.Frames[:p.Handler]) == known.SleepLock {
		t.Advise("A handler must not take locks, as malloc and printf do; without it the process would have ended, and the job too.")
	}
}
