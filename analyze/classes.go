package analyze

import (
	"cmp"
	"slices"
	"strings"

	"hangdump/analyze/internal/job"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// addClasses lists a world's classes, and returns where each is in the report.
func (r *Report) addClasses(w judged) map[*job.Class]int {
	// blamed holds the first finding that suspects a member of each class.
	blamed, shown := map[*job.Class]int{}, map[*job.Class]*job.Member{}
	for i, f := range slices.Backward(w.findings) {
		for _, class := range f.Culprits.ByClass() {
			blamed[class[0].Class], shown[class[0].Class] = len(w.findings)-i, class[0]
		}
	}
	counts := map[*job.Class]int{}
	for _, class := range w.Classes {
		counts[class] = class.Members.Count()
	}
	// A dump of the recorder says nothing of where its rank stands.
	classes := slices.DeleteFunc(slices.Clone(w.Classes), func(c *job.Class) bool {
		return !slices.ContainsFunc(c.Members, func(m *job.Member) bool { return !m.OnlyRecorded() })
	})
	slices.SortStableFunc(classes, func(a, b *job.Class) int {
		return cmp.Or(cmp.Compare(blamed[b], blamed[a]), cmp.Compare(counts[a], counts[b]))
	})

	index := map[*job.Class]int{}
	for _, c := range classes {
		m := cmp.Or(shown[c], c.Sample)
		class := Class{
			World: w.name, Count: counts[c], Ranks: c.Members.Ranks(), Hosts: ranges.FoldHosts(c.Members.Hosts()),
			State: State(c.State.String()), Suspect: blamed[c] > 0,
			Frames: r.views.frames(m.Path), Threads: r.views.otherThreads(m),
			Members: append(make([]*snapshot.Process, 0, len(c.Members)), m.Process),
		}
		if w.SeveralPrograms && len(job.Split(c.Members, (*job.Member).ProgramName)) == 1 {
			class.Program = m.ProgramName()
		}
		class.Call, class.Operation, class.Library = namesOf(m.Operation())
		class.Library = cmp.Or(backEnd(m, w.Paths), class.Library)
		if call := m.Path.Beneath; call != nil {
			class.Call, class.Operation, class.Library = namesOf(call.Operation)
		}
		for _, member := range c.Members {
			if member != m {
				class.Members = append(class.Members, member.Process)
			}
			if member.Rank == snapshot.NoRank && member.PID != 0 {
				class.PIDs = append(class.PIDs, member.PID)
			}
		}
		index[c], r.Classes = len(r.Classes), append(r.Classes, class)
	}
	return index
}

// backEnd returns "gloo" if that is seen at work for the member's operation of PyTorch, and else "".
func backEnd(m *job.Member, paths *job.Paths) string {
	if m.Operation().Library == snapshot.C10d && slices.ContainsFunc(m.Threads(paths), func(t job.Thread) bool { return known.GlooWorks(t.Path.Frames) }) {
		return strings.ToLower(string(snapshot.Gloo))
	}
	return ""
}

// namesOf gives an operation's fields of the report.
func namesOf(op known.Operation) (call, operation, library string) {
	if op.Library == snapshot.MPI {
		call = op.Name
	}
	return call, op.Name, strings.ToLower(string(op.Library))
}
