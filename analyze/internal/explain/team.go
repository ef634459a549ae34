package explain

import (
	"hangdump/analyze/internal/verdict"
	"hangdump/analyze/internal/words"
)

// noteTeam points from an OpenMP barrier to the thread that has not arrived.
func noteTeam(s scene, f verdict.Verdict, t *words.Text) {
	suspects := f.Culprits
	if f.Kind == verdict.Unknown {
		suspects = s.Outside
	}
	if f.Kind == verdict.Crash || f.Kind == verdict.Stopped {
		return
	}
	for i, class := range suspects.ByClass() {
		if i == words.MaxListed {
			break
		}
		arrived, late := class[0].Team(s.Paths)
		if len(late) == 0 {
			continue
		}
		var names []string
		for _, thread := range late {
			names = append(names, words.Thread(thread))
		}
		t.Say("In %s, an OpenMP team waits at a barrier%s; %s not arrived.", words.Who(class[:1]), words.At(arrived[0].Path), words.List(names)+words.Plural(len(late), " has", " have"))
		if f.Kind == verdict.Unknown {
			t.Say("%s %s.", words.Sentence(names[0]), words.ThreadActivity(late[0], 1))
		}
	}
}
