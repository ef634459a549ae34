package explain

import (
	"slices"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/verdict"
	"hangdump/analyze/internal/words"
)

// notePython suggests py-spy where a stack shows the interpreter in the place of the program.
func notePython(s scene, f verdict.Verdict, t *words.Text) {
	if f.Kind != verdict.Crash && slices.ContainsFunc(s.Classes, func(c *job.Class) bool { return c.Sample.Path.Interpreted && !c.Sample.Path.Launcher }) {
		t.Advise("To see the Python lines, install py-spy on the nodes (pip install py-spy) and run `hangdump collect`.")
	}
}
