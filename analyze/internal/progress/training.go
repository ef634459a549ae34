package progress

import (
	"slices"

	"hangdump/analyze/internal/job"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// mayTimeOut reports whether a rank's operation of PyTorch may end by its timeout to some purpose: the rank has
// woken already, as one does that catches the error and tries again, or torchrun would then start the job anew.
func (a *Assessment) mayTimeOut(m *job.Member) bool {
	if !m.InTorch() {
		return false
	}
	restarts := ""
	if m.Program != nil {
		restarts = snapshot.Lookup(m.Program.Environment, "TORCHELASTIC_MAX_RESTARTS")
	}
	sleep := m.SleepOf(m.TID)
	return sleep == job.Woken || sleep == job.Unmeasured || restarts != "" && restarts != "0" || m.Operation().Name == "monitored_barrier"
}

// hasBusyHelper reports whether one of PyTorch's threads reduces data, or runs a hook of the application.
func (a *Assessment) hasBusyHelper(m *job.Member) bool {
	return m.InTorch() && slices.ContainsFunc(m.Threads(a.world.Paths), func(t job.Thread) bool {
		if !t.Path.Helper || known.WatchesSockets(t.Path.Frames) { // what that one moves is counted
			return false
		}
		runsHook := t.Path.Python && known.IsHelperThread(slices.DeleteFunc(slices.Clone(t.Path.Frames), known.IsPython))
		return t.Ticks > 0 || !t.Steady || runsHook
	})
}
