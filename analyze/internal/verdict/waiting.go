package verdict

import (
	"slices"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/words"
	"hangdump/symbolize/known"
)

// sayWaiting describes the largest classes of some waiting ranks, and makes
// the largest's operation the finding's if it has none.
func (f *finding) sayWaiting(g job.Group) {
	classes := job.LargestFirst(g.ByClass())
	for i, class := range classes {
		if i == words.MaxListed-1 && len(classes) > words.MaxListed {
			f.Say("%s in %d other places.", words.WhoDoes(slices.Concat(classes[i:]...), "waits", "wait"), len(classes)-i)
			break
		}
		m := class[0]
		if op := m.Operation(); op.Name != "" && f.Operation.Name == "" {
			f.Operation = op
		}
		verb := words.WhoDoes(class, "waits", "wait")
		if m.State == job.Polling {
			verb = words.WhoDoes(class, "polls", "poll")
		}
		algorithm := known.Algorithm(m.Path.Frames[:m.Path.Caller])
		if algorithm != "" {
			algorithm = " (" + algorithm + ")"
		}
		f.Say("%s in %s%s%s.", verb, words.Doing(class), words.Site(m.Path), algorithm)
	}
}

// sayVictims describes who waits for the suspects. Where the waits do not
// tell, the given ranks are taken to.
func (s *Scene) sayVictims(f *finding, presumed job.Group) {
	victims := s.Graph.Victims(f.Suspects)
	direct, behind := job.Group{}, make(job.Group, 0, len(victims))
	for _, v := range victims {
		if v.Distance == 1 {
			direct = append(direct, v.Member)
		} else {
			behind = append(behind, v.Member)
		}
	}
	if len(direct) == 0 {
		direct = presumed
	}
	f.sayWaiting(direct)
	if len(behind) > 0 {
		f.Say("%s only for other waiting ranks, so %s.", words.WhoDoes(behind, "waits", "wait"),
			words.Plural(behind.Count(), "it is a victim", "they are victims"))
	}
}
