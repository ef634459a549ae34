package verdict

import (
	"cmp"
	"slices"
	"strings"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/words"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// crashInStacks finds processes that are on their way down: in MPI_Abort, in
// abort, or in the handler of a fault.
func crashInStacks(s *Scene) []finding {
	all := s.Log
	if len(all.Of(snapshot.Watchdog, snapshot.NCCLTimeout, snapshot.WaitTimeout, snapshot.CallsDiffer)) > 0 {
		return nil // which end a job by these very means
	}
	ended := len(all.Of(snapshot.TimeLimit, snapshot.Cancelled, snapshot.TaskFailed, snapshot.Terminated)) > 0
	dying := s.Members.Where(func(m *job.Member) bool { return isAborting(m) || !ended && isDying(m) })
	if len(dying) == 0 {
		return nil
	}
	f := newFinding(Crash, progress.Pattern, progress.Happened)
	// Of several, one that faulted is the cause of one that gave up.
	if faulted := dying.Where(func(m *job.Member) bool { return m.Path.Handler >= 0 || isFatal(m.Signal) }); len(faulted) > 0 {
		dying = faulted
	}
	f.blame(dying)
	switch m := dying[0]; {
	case isFatal(m.Signal):
		f.Summary = words.Sentence(words.Who(dying) + " died of " + string(m.Signal))
	case m.Path.Handler >= 0 && m.Signal == "":
		f.Summary = words.Sentence(words.WhoDoes(dying, "is", "are") + " in a signal handler, as after a fault")
		if signal := m.HandledSignal(); signal != "" && len(dying.ByClass()) == 1 && m.InHandler() {
			f.Summary = words.Sentence(words.WhoDoes(dying, "is", "are") + " stuck in the handler of " + string(signal))
		}
		// A thread that sleeps in the kernel cannot fault, and a moment proves no stay.
		if known.SleepIn(m.Path.Frames[m.Path.Handler+1:]) != known.NoSleep || m.Live() && len(m.Times) < 2 || len(s.Movers) > 0 {
			f.Basis, f.Premise = progress.Lead, progress.SymptomLasts
		}
	case isAborting(m):
		f.Summary = words.Sentence(words.Who(dying) + " called MPI_Abort")
	default:
		f.Summary = words.Sentence(words.Who(dying) + " called abort")
	}
	f.sayFailedAt(dying)
	if m := dying[0]; m.Path.Handler > 0 && known.SleepIn(m.Path.Frames[:m.Path.Handler]) == known.SleepLock {
		f.Say("The handler waits for a lock, which the interrupted code may hold, so the process never ends.")
	}
	f.QuoteSome(all.UntilEnd().Of(snapshot.TransportError, snapshot.Detail))
	f.sayWaiting(s.Waiters.Where(func(m *job.Member) bool { return !isDying(m) }))
	f.AdviseOn(words.FindError, "Look for the last message of %s, also in its own log file%s.", words.Who(dying), startAtFailure(dying))
	return []finding{f}
}

func isFatal(signal snapshot.Signal) bool {
	return slices.Contains([]snapshot.Signal{"SIGSEGV", "SIGBUS", "SIGFPE", "SIGILL", "SIGABRT", "SIGSYS"}, signal)
}

// isAborting reports whether the program has called MPI_Abort, and not because
// a timer or a signal from outside told it to.
func isAborting(m *job.Member) bool {
	if m.Path.Call != "MPI_Abort" {
		return false
	}
	inHandler := m.Path.Handler >= m.Path.Caller
	return !inHandler || (m.Signal == "" || isFatal(m.Signal)) && !known.IsTimerHandler(m.Path.Frames[:m.Path.Handler])
}

func isDying(m *job.Member) bool {
	switch p := m.Path; {
	case isAborting(m), isFatal(m.Signal):
		return true
	case m.Signal != "" || m.Moved || !m.Steady:
		return false
	case p.Handler >= 0 && m.HandledSignal() != "":
		return isFatal(m.HandledSignal())
	case p.Handler >= 0 && m.Live(): // a fault would have left its mark, and been named
		return known.IsAbort(p.Frames[p.Handler:]) && !known.IsTimerHandler(p.Frames)
	case p.Handler >= 0:
		return !known.IsTimerHandler(p.Frames[:p.Handler])
	default:
		return p.Aborts && !known.IsTimerHandler(p.Frames)
	}
}

// sayFailedAt says where the processes were when they failed.
func (f *finding) sayFailedAt(g job.Group) {
	for i, class := range job.LargestFirst(g.ByClass()) {
		if i == words.MaxListed {
			break
		}
		p := class[0].Path
		where := failedIn(p)
		if p.InMPI {
			where = " inside " + cmp.Or(p.Call, "MPI") + strings.Replace(where, " in ", ", called from ", 1)
		}
		topic := words.NoTopic
		if class[0].InHandler() {
			topic = words.Interrupted
		}
		if where != "" {
			f.SayOn(topic, "%s%s.", words.WhoThere(class, "failed", "failed"), where)
		}
	}
}

// publicName gives a call's C spelling, or the name as it is.
func publicName(name string) string {
	if call, ok := known.Call(name); ok {
		return call
	}
	return name
}

// failingFrame returns the application's innermost frame that has a name, or nil,
// and whether nameless ones lie inside it. A handler's frames do not count.
func failingFrame(p *job.Path) (f *snapshot.Frame, below bool) {
	for i := max(p.Own, p.Handler+1); i < len(p.Frames); i++ {
		if p.Owners[i] == known.Application && p.Frames[i].Function != "" {
			return p.Frames[i], below
		}
		below = below || p.Owners[i] == known.Application
	}
	return nil, below
}

// failedIn gives " in solve (solver.f90:88)", or what there is of it. Nameless
// frames inside one with a line are a run-time library's that is linked in.
func failedIn(p *job.Path) string {
	switch f, below := failingFrame(p); {
	case f == nil:
		return ""
	case f.Line > 0:
		return " in " + f.Function + " (" + words.Spot(f) + ")"
	case below:
		return " below " + f.Function
	default:
		return " in " + f.Function
	}
}

// startAtFailure is startAt for the place where the first of a group failed.
func startAtFailure(g job.Group) string {
	if len(g) > 0 {
		if f, _ := failingFrame(g[0].Path); f != nil {
			return "; start at " + words.Spot(f)
		}
	}
	return words.StartAt(g)
}
