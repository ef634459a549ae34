package job

import (
	"slices"

	"hangdump/symbolize/known"
)

// Team returns a process's OpenMP threads that stand at a barrier, and those
// that have not arrived. Without both, it returns neither.
func (m *Member) Team(ps *Paths) (arrived, late []Thread) {
	if !m.Threaded {
		return nil, nil
	}
	for _, t := range m.Threads(ps) {
		switch {
		case t.Idle:
		case t.AtBarrier():
			arrived = append(arrived, t)
		case t.Path.InTeam():
			late = append(late, t)
		}
	}
	if len(arrived) == 0 || len(late) == 0 {
		return nil, nil
	}
	// One that waits to enter a critical section is held up by the one inside.
	queued := func(t Thread) bool { return t.Path.Within == known.OpenMP }
	first := slices.DeleteFunc(slices.Clone(late), queued)
	return arrived, append(first, slices.DeleteFunc(late, func(t Thread) bool { return !queued(t) })...)
}
