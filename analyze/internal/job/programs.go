package job

import (
	"path"

	"hangdump/collect/snapshot"
)

// ProgramName returns the base name of a rank's executable, or "".
func (m *Member) ProgramName() string {
	if m.Program == nil || m.Program.Executable == nil || m.Rank == snapshot.NoRank || m.Origin == snapshot.Text {
		return ""
	}
	return path.Base(m.Program.Executable.Path)
}

// runsSeveralPrograms reports whether the ranks run more than one executable.
func (g Group) runsSeveralPrograms() bool {
	if len(g) == 0 || g[0].ProgramName() == "" {
		return false
	}
	first, name := g[0].Program, g[0].ProgramName()
	return g.Any(func(m *Member) bool { return m.Program != first && m.ProgramName() != "" && m.ProgramName() != name })
}

// LastSeen returns where a process was in the last sample that has its stack.
func (m *Member) LastSeen(ps *Paths) *Path {
	for i := len(m.Samples) - 1; i >= 0; i-- {
		if m.Samples[i].Stack != nil {
			return ps.Of(m.Samples[i].Stack)
		}
	}
	return ps.Of(nil)
}
