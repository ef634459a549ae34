package explain

import (
	"slices"
	"strings"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/verdict"
	"hangdump/analyze/internal/words"
)

// noteTests says what the stillness rests on, where that is less than usual.
func noteTests(s scene, f verdict.Verdict, t *words.Text) {
	if f.Kind == verdict.Stopped || f.Kind == verdict.Crash || !s.Live {
		return
	}
	if s.Members.Any(func(m *job.Member) bool { return m.Refused }) {
		signs := "stacks, shared memory and TCP bytes alone"
		if len(s.ProcessGroups) > 0 {
			signs = "stacks and the counts of collectives"
		}
		t.Say("The kernel refused breakpoints, so progress was judged by %s (see `hangdump doctor`).", signs)
	} else if s.Watched == 0 && len(s.Waiters) > 0 {
		t.Say("One sample cannot show whether the ranks get anywhere.")
	}
}

// compareLooks says who moved between two snapshots of the job.
func compareLooks(s scene, _ verdict.Verdict, t *words.Text) {
	var moved, stayed job.Group
	for _, m := range s.Members {
		if m.Look == 0 {
			continue
		}
		if earlier, differs := m.Earlier(s.Paths); differs || m.AdvancedSince(m.Look) {
			moved = append(moved, m)
		} else if earlier != nil {
			stayed = append(stayed, m)
		}
	}
	both := slices.Concat(moved, stayed)
	if len(both) == 0 {
		return
	}
	var parts []string
	if len(moved) > 0 {
		parts = append(parts, words.Who(moved)+" moved")
	}
	if len(stayed) > 0 {
		parts = append(parts, words.WhoDoes(stayed, "is in the same place", "are in the same place"))
	}
	m := both[0]
	t.Say("Compared with %s earlier, %s.", words.Span(m.Times[len(m.Times)-1].Sub(m.Times[m.Look-1])), strings.Join(parts, ", and "))
}

// noteDoubt says what keeps a finding from being more than possible.
func noteDoubt(_ scene, f verdict.Verdict, t *words.Text) {
	if f.Doubt.Member != nil && f.Kind != verdict.Straggler { // which says of itself that it may only be slow
		t.Say("The job may yet be healthy: %s.", words.Doubt(f.Doubt))
	}
}
