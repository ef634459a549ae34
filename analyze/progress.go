package analyze

import (
	"cmp"

	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/words"
)

// Progress is the judge's word on a whole job. The zero value licenses nothing.
type Progress struct {
	// Hung says that every thread of the application provably waited for the whole
	// time, and that nothing can release it. Only such a job may be ended.
	Hung bool
	// Stalled says that some ranks got nowhere in that time, whatever the others did.
	Stalled bool
	// Doubt says why a job that is not Hung may be healthy.
	Doubt string
}

// Progress judges all live worlds together.
func (r *Report) Progress() Progress {
	var p Progress
	live, hung := 0, 0
	for _, w := range r.worlds {
		if !w.Live {
			continue
		}
		live++
		p.Stalled = p.Stalled || w.Stalled()
		switch state, doubt := w.State(); state {
		case progress.Hung:
			hung++
		case progress.Moving:
			p.Doubt = "other ranks still make progress, or data moves"
		case progress.Unsure:
			p.Doubt = cmp.Or(p.Doubt, words.Doubt(doubt))
		}
	}
	if live == 0 {
		p.Doubt = "no rank was seen running"
	}
	p.Hung = live > 0 && hung == live
	return p
}
