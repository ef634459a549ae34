package verdict

import (
	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/words"
	"hangdump/symbolize/known"
)

// failingCall finds processes that a dump has caught on the error path of an MPI call. That takes
// microseconds, so the call most likely fails over and over, in a loop that does not look at its result.
func failingCall(s *Scene) []finding {
	if s.Live {
		return nil
	}
	for _, alike := range job.Split(s.Members, func(m *job.Member) *job.Path { return m.Path }) {
		p := alike[0].Path
		frame := known.ErrorPathIn(p.Frames[:p.Caller])
		if frame == nil || p.OwnFrame() == nil || isFatal(alike[0].Signal) {
			continue
		}
		call := words.Operation(alike[0])
		f := newFinding(StuckInCall, progress.Lead, progress.SymptomLasts)
		f.Summary, f.Operation = call+" fails with an error in "+words.Who(alike), alike[0].Operation()
		f.blame(alike)
		f.Say("%s in %s%s, on its error path (%s): the call does not wait, it fails.",
			words.WhoThere(alike, "is", "are"), call, words.At(p), frame.Function)
		f.sayWaiting(s.Waiters.Where(func(m *job.Member) bool { return m.Path != p }))
		f.Advise("Check the code that %s returns%s, and print it with MPI_Error_string; a loop that ignores it never ends.", call, words.At(p))
		return []finding{f}
	}
	return nil
}
