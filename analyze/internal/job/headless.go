package job

import (
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// Headless reports whether a dump lacks the frames that would show whether the process is in MPI.
// Its place is known, but it is neither a waiter nor outside.
func (m *Member) Headless() bool {
	if m.live || len(m.Facts) == 0 || m.Signal != "" && m.Path.Handler >= 0 || m.Path.Communicates() {
		return false
	}
	return (m.Path.Own == 0 || m.Path.Within == known.Library) && snapshot.Lookup(m.Facts, snapshot.LacksInnermost) != ""
}
