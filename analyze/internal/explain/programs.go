package explain

import (
	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/verdict"
	"hangdump/analyze/internal/words"
)

// notePrograms says which ranks run what, in a job of several programs.
func notePrograms(s scene, _ verdict.Verdict, t *words.Text) {
	if !s.SeveralPrograms {
		return
	}
	var programs []string
	for _, alike := range job.Split(s.Members, (*job.Member).ProgramName) {
		if name := alike[0].ProgramName(); name != "" {
			programs = append(programs, name+" ("+words.Who(alike)+")")
		}
	}
	t.Lead(2, "The job runs %s programs: %s.", words.Number(len(programs)), words.List(programs))
}
