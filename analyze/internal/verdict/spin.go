package verdict

import (
	"slices"
	"time"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/words"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// spin finds threads that burn CPU in one place, in processes that make no MPI call.
func spin(s *Scene) []finding {
	if !s.Live || len(s.Members) > 1 && s.Members.Any(func(m *job.Member) bool { return m.Rank != snapshot.NoRank }) ||
		s.Members.Any(func(m *job.Member) bool { return m.Call() != "" }) {
		return nil
	}
	f := newFinding(Spin, progress.Pattern, progress.SuspectsBusy)
	var culprits job.Group
	for _, m := range s.Members {
		var burning []job.Thread
		var ticks uint32
		_, late := m.Team(s.Paths)
		for _, t := range m.Threads(s.Paths) {
			// These burn CPU only as their way to wait.
			if t.State == job.OnGPU || t.OnPythonsLock() || t.Path.Within == known.Communication || t.Path.Helper || t.Path.Within == known.OpenMP && (t.Idle || len(late) > 0) {
				continue
			}
			// On a crowded host a spinning thread gets little CPU, but it never sleeps.
			slept := slices.ContainsFunc(t.Samples[min(m.From, len(t.Samples)):], func(sample snapshot.Sample) bool { return sample.State != snapshot.Running })
			if t.Steady && t.Ticks > 0 && !slept {
				burning, ticks = append(burning, t), ticks+t.Ticks
			}
		}
		if len(burning) == 0 || m.Watched() == 0 {
			continue
		}
		culprits = append(culprits, m)
		if len(culprits) > words.MaxListed {
			continue
		}
		var names, places []string
		for _, t := range burning {
			names = append(names, words.Thread(t))
			if place := words.Inside(t.Path); place != "" && !slices.Contains(places, place[1:]) {
				places = append(places, place[1:])
			}
		}
		percent := 100 * time.Duration(ticks) * snapshot.Tick / m.Watched()
		f.Say("%s %d%% CPU in %s for %s: %s.", words.WhoThere(job.Group{m}, "used", ""), int(percent), words.Plural(len(burning), "one thread", words.Number(len(burning))+" threads"), words.Span(m.Watched()), words.List(names))
		if len(places) > 0 {
			f.Say("%s stayed %s.", words.Plural(len(burning), "It", "They"), words.List(places))
		}
	}
	if len(culprits) == 0 {
		return nil
	}
	f.blame(culprits)
	f.Summary = words.Sentence(words.WhoDoes(culprits, "spins", "spin") + " in one place")
	if s.Rate(f.Claim).Confidence == progress.Possible {
		f.Say("A long computation in one function looks the same.")
	}
	f.Advise("See what should end that loop; if another thread should, check the atomics and barriers, and try another compiler or less optimisation.")
	return []finding{f}
}
