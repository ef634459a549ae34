package job

import (
	"slices"

	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

var noRoute = &snapshot.Route{}

// Way returns the route to the call that the member stands in now. It is never nil.
func (m *Member) Way() *snapshot.Route {
	if m.Route == nil {
		return noRoute
	}
	to := m.Route.To
	if !slices.ContainsFunc(m.Path.Frames, func(f *snapshot.Frame) bool { return f.Offset == to.Offset && f.Line == to.Line }) {
		return noRoute
	}
	return m.Route
}

func (m *Member) passages(skipped bool, kinds []known.Kind) (found []snapshot.Passage) {
	for _, p := range m.Way().Passages {
		if (p.Guard != nil) == skipped && slices.Contains(kinds, known.KindOf(known.Blocking(p.Call))) {
			found = append(found, p)
		}
	}
	return found
}

// Made returns the calls of some kinds that the member may have made on its way, blocking or not.
func (m *Member) Made(kinds ...known.Kind) []snapshot.Passage { return m.passages(false, kinds) }

// Skipped returns those that it has skipped. The application's own functions count as Local.
func (m *Member) Skipped(kinds ...known.Kind) []snapshot.Passage { return m.passages(true, kinds) }

// Wildcards returns its earlier receives from any rank.
func (m *Member) Wildcards() []snapshot.Passage {
	return slices.DeleteFunc(m.Made(known.Receive, known.SendReceive), func(p snapshot.Passage) bool { return !p.AnySource })
}
