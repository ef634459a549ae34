package known

import (
	"slices"

	"hangdump/collect/snapshot"
)

// notBarriers are the entries into OpenMP's run time that do not wait for the
// whole team. The barriers cannot be listed: a stripped libgomp leaves them no name.
var notBarriers = patterns{
	"omp_*", "GOMP_critical*", "GOMP_atomic*", "GOMP_ordered*", "GOMP_doacross*", "GOMP_task*", "GOMP_target*", "gomp_mutex_*",
	"__kmpc_critical*", "__kmpc_atomic*", "__kmpc_ordered*", "__kmpc_doacross*", "__kmpc_set_*", "__kmpc_omp_task*", "__kmp_acquire_*",
}

// IsBarrier reports whether frames in OpenMP's run time, which end with their
// caller's, wait for the rest of the team.
func IsBarrier(frames []*snapshot.Frame) bool {
	return !slices.ContainsFunc(frames, func(f *snapshot.Frame) bool {
		return notBarriers.match(undecorated(symbol(f))) || notBarriers.match(undecorated(f.Callee))
	})
}

var exclusions = patterns{"GOMP_critical_start", "GOMP_critical_name_start", "__kmpc_critical*", "omp_set_lock*", "omp_set_nest_lock*"}

// IsExclusion reports whether such frames wait to enter a critical section, or for one of OpenMP's locks.
func IsExclusion(frames []*snapshot.Frame) bool {
	return slices.ContainsFunc(frames, func(f *snapshot.Frame) bool {
		return exclusions.match(undecorated(symbol(f))) || exclusions.match(undecorated(f.Callee))
	})
}
