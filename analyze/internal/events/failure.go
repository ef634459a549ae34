package events

import (
	"slices"

	"hangdump/collect/snapshot"
)

// IsFailure reports whether an event says that a process or a node failed.
func IsFailure(e *snapshot.Event) bool {
	return IsOwnReport(e) || IsLaunchersReport(e) || e.Kind == snapshot.RankExited
}

// IsOwnReport reports whether a process tells of its own failure.
func IsOwnReport(e *snapshot.Event) bool {
	return slices.Contains([]snapshot.EventKind{snapshot.Fault, snapshot.FatalMPI, snapshot.AbortCalled, snapshot.Assertion}, e.Kind)
}

// IsLaunchersReport reports whether the launcher tells of a failure that it cannot have caused.
func IsLaunchersReport(e *snapshot.Event) bool {
	return e.Kind == snapshot.OutOfMemory || e.Kind == snapshot.NodeFailure || e.Kind == snapshot.RankDied && e.Signal != "SIGKILL"
}

// IsSilentEnd reports whether a rank is gone without a reason. Bystanders end so too.
func IsSilentEnd(e *snapshot.Event) bool {
	return e.Kind == snapshot.RankExited || e.Kind == snapshot.RankDied && e.Signal == "SIGKILL" ||
		e.Kind == snapshot.PeerLost && !e.About.Ranks.IsZero()
}
