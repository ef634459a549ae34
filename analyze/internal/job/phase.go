package job

import (
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// An Oddity is a few ranks that wait in another phase of a call than the rest of their class.
type Oddity struct {
	Few, Rest    Group
	Phase, Usual known.Phase
}

// FindOddity returns the first such ranks among some waiters, or nil.
func (w *World) FindOddity(waiters Group) *Oddity {
	for _, class := range LargestFirst(waiters.ByClass()) {
		if len(class) < 3 || class[0].Call() == "" {
			continue
		}
		phases := byPhase(class)
		if len(phases) < 2 {
			continue
		}
		rest, few := phases[0], phases[len(phases)-1]
		if 3*rest.Count() >= 2*class.Count() && !few.Any(func(m *Member) bool { return !w.keepsPhase(m) }) {
			return &Oddity{few, rest, few[0].Phase(), rest[0].Phase()}
		}
	}
	return nil
}

// byPhase parts those members whose phase is known, the most first. It returns nil if all agree.
func byPhase(class Group) []Group {
	type stand struct {
		path  *Path
		block *snapshot.Block
	}
	standOf := func(m *Member) stand { return stand{m.Path, m.Block} }
	trails := map[stand]string{}
	distinct := map[string]bool{}
	for _, m := range Firsts(class, standOf) {
		if trail := m.Phase().Trail; trail != "" {
			trails[standOf(m)], distinct[trail] = trail, true
		}
	}
	if len(distinct) < 2 {
		return nil
	}
	placed := class.Where(func(m *Member) bool { return trails[standOf(m)] != "" })
	return LargestFirst(Split(placed, func(m *Member) string { return trails[standOf(m)] }))
}

// keepsPhase reports whether no judged sample shows the member in another phase.
func (w *World) keepsPhase(m *Member) bool {
	for _, sample := range m.Samples[min(m.From, len(m.Samples)):] {
		if other := m.phaseOn(w.Paths.Of(sample.Stack)); other.Trail != "" && other != m.Phase() {
			return false
		}
	}
	return true
}

// Phase returns the phase of the member's MPI call.
func (m *Member) Phase() known.Phase { return m.phaseOn(m.Path) }

func (m *Member) phaseOn(p *Path) known.Phase {
	if p.Call == "" {
		return known.Phase{}
	}
	inside := p.Frames[:min(p.Caller, len(p.Frames))]
	onMutex := m.Block != nil && m.Block.Kind == snapshot.OnMutex || !m.Live() && known.SleepsOnMutex(inside)
	switch {
	case onMutex && m.Busy: // threads in MPI take turns by its mutex
		return known.Phase{}
	case onMutex:
		return known.MutexPhase(p.Call, inside)
	}
	return known.PhaseOf(p.Call, inside)
}
