package job

import (
	"slices"
	"time"

	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// A job may come to hang while it is watched, so a rank is judged by its latest
// samples once its rest has outlasted its movement.
const (
	// longRest is enough for one rank, if it is also half of the time watched.
	longRest = 2500 * time.Millisecond
	// shortRest is enough where all ranks wait, since then nobody works.
	shortRest = 200 * time.Millisecond
)

// forgetEarlyMovement judges the ranks that have come to rest by their samples since.
func (w *World) forgetEarlyMovement() {
	resting := w.All.Where((*Member).Resting)
	if len(resting) == 0 {
		return
	}
	allWait := !w.All.Any(func(m *Member) bool { return m.judged && (!m.Waiting() || m.Moved && m.rest() < shortRest) })
	for _, m := range resting {
		if !allWait && m.rest() < max(longRest, m.Watched()/2) {
			continue
		}
		// Equal stacks do not show that a rank stayed in one call.
		if later := w.Paths.memberSince(m.Process, m.restedAt, false); later.Proven || !later.Waiting() {
			later.weighed = m.weighed
			*m = later
		}
	}
}

// Resting reports whether the member moved, but not in its latest samples.
func (m *Member) Resting() bool { return m.Moved && m.restedAt < len(m.Times)-1 }

func (m *Member) rest() time.Duration {
	if !m.Resting() {
		return 0
	}
	return m.Times[len(m.Times)-1].Sub(m.Times[m.restedAt])
}

// lastHit returns the index of the first sample after the last hit of a breakpoint.
func (m *Member) lastHit() (index int) {
	for i := range m.Progress {
		hit := &m.Progress[i]
		if !isMovement(hit) || hit.Last >= len(m.Times) {
			continue
		}
		after := hit.Last
		rest := slices.IndexFunc(m.Progress, func(other snapshot.Measure) bool {
			return other.Test == snapshot.AtRest && other.TID == hit.TID && other.Last == hit.Last
		})
		if rest >= 0 {
			after = nearest(m.Times[:hit.Last+1], m.Times[hit.Last].Add(-m.Progress[rest].Window))
		}
		index = max(index, after)
	}
	return index
}

func nearest(times []time.Time, to time.Time) (index int) {
	for i, t := range times {
		if t.Sub(to).Abs() < times[index].Sub(to).Abs() {
			index = i
		}
	}
	return index
}

// afterInit returns the index of the first sample after MPI_Init, or 0 if no
// sample shows that the thread has left that call.
func (ps *Paths) afterInit(t *Thread) int {
	if t.Steady || len(t.Samples) == 0 || t.Path.Kind == known.Init {
		return 0
	}
	for i, sample := range slices.Backward(t.Samples[:len(t.Samples)-1]) {
		if ps.Of(sample.Stack).Kind == known.Init {
			return i + 1
		}
	}
	return 0
}
