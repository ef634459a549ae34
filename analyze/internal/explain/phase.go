package explain

import (
	"hangdump/analyze/internal/verdict"
	"hangdump/analyze/internal/words"
)

// notePhase shows ranks that their class would hide.
func notePhase(s scene, f verdict.Verdict, t *words.Text) {
	odd := s.Oddity()
	switch {
	case odd == nil, f.Kind == verdict.Progressing:
	case f.Suspects.Contains(odd.Few[0].Rank):
		t.Lead(1, "%s", words.Oddity(odd))
	default:
		t.Say("%s", words.Oddity(odd))
	}
}
