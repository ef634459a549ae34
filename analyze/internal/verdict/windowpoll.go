package verdict

import (
	"slices"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/words"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// waitsForEvent reports whether a member waits for a coarray's event in every sample.
// The run time polls a window for that, and so seems to compute or to get on.
func (s *Scene) waitsForEvent(m *job.Member) bool {
	isEventWait := func(f *snapshot.Frame) bool { return known.Statement(f.Function) == "EVENT WAIT" }
	if m.Path.Within != known.Library || !m.Live() || !slices.ContainsFunc(m.Path.Frames, isEventWait) {
		return false
	}
	return !slices.ContainsFunc(m.Samples[min(m.From, len(m.Samples)):], func(sample snapshot.Sample) bool {
		return sample.Stack != nil && !slices.ContainsFunc(sample.Stack.Frames, isEventWait)
	})
}

// windowPollers finds ranks that poll a window while no other gets on. Such a rank
// is a victim: it waits for whoever is to write the value, which may be any other.
func windowPollers(s *Scene) []finding {
	if !s.Live || s.Movers.Any(func(m *job.Member) bool { return !m.OnlyOneSided && !s.waitsForEvent(m) }) {
		return nil
	}
	isPoller := func(m *job.Member) bool { return m.Moved || s.waitsForEvent(m) }
	pollers := s.Members.Where(isPoller)
	if len(pollers) == 0 {
		return nil
	}
	writers := s.Outside.Where(func(m *job.Member) bool { return !isPoller(m) })
	waiters := s.Waiters.Where(func(m *job.Member) bool { return !isPoller(m) })
	onEvents := len(pollers.Where(s.waitsForEvent)) == len(pollers)

	f := newFinding(Straggler, progress.Lead, progress.SuspectsBusy)
	if onEvents {
		f.Say("%s in EVENT WAIT%s.", words.WhoDoes(pollers, "waits", "wait"), words.At(pollers[0].Path))
	} else {
		f.Say("%s making one-sided calls%s, as a loop does that waits for a flag in a window.",
			words.WhoDoes(pollers, "keeps", "keep"), words.Inside(pollers[0].Path))
	}
	switch {
	case len(writers) > 0 && (onEvents || len(s.Still) > 0):
		f.blame(writers)
		f.Summary = words.Sentence(words.WhoDoes(writers, "holds", "hold") + " the others up")
		f.Say("%s outside MPI and %s, and may be the one to write.", words.WhoThere(writers, "is", "are"), words.Activity(writers))
		f.Advise("See why %s not come back to MPI%s.", words.WhoDoes(writers, "does", "do"), words.StartAt(writers))
	case onEvents && s.Unread.IsZero():
		f.Kind, f.Premise, f.Summary = Deadlock, progress.SymptomLasts, "No image is left to post the event"
		f.blame(pollers)
		f.Advise("Some image must reach the EVENT POST for the EVENT WAIT%s, as often as that waits, before it waits itself.", words.At(pollers[0].Path))
	default:
		return nil
	}
	f.sayWaiting(waiters)
	return []finding{f}
}
