package events

import (
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// IsTorchruns reports whether torchrun wrote the line.
func IsTorchruns(e *snapshot.Event) bool { return Fact(e, snapshot.EventLauncher) == "torchrun" }

// IsLostPeer reports whether a training job's library says that another rank has gone.
func IsLostPeer(e *snapshot.Event) bool {
	return e.Kind == snapshot.PeerLost && e.Operation.Library != ""
}

// GivesUp reports whether a training job's library ends its rank because of what other ranks do.
func GivesUp(e *snapshot.Event) bool {
	return e.Kind == snapshot.WaitTimeout || e.Kind == snapshot.NCCLTimeout || e.Kind == snapshot.CallsDiffer ||
		e.Kind == snapshot.WorkCount && !IsRAS(e)
}

// IsRAS reports whether a count is from a report of NCCL's RAS, and not a rank's own.
func IsRAS(e *snapshot.Event) bool {
	return e.Kind == snapshot.WorkCount && Fact(e, snapshot.EventReport) != ""
}

// Reporters returns the ranks that wrote the lines.
func (l Log) Reporters() ranges.Set {
	sets := make([]ranges.Set, len(l))
	for i, e := range l {
		sets[i] = e.Reporter.Ranks
	}
	return ranges.Union(sets...)
}

// Subjects returns the ranks that the lines are about.
func (l Log) Subjects() ranges.Set {
	sets := make([]ranges.Set, len(l))
	for i, e := range l {
		sets[i] = e.About.Ranks
	}
	return ranges.Union(sets...)
}

// training is how far a training job had come apart, at some line of one file.
type training struct {
	gaveUp   bool
	cleaning bool // torchrun has begun to end its ranks
	// lost are the ranks that have lost a peer, and namelessLost says that some did whose rank is not known.
	lost         ranges.Set
	namelessLost bool
}

// follows reports whether an event only follows from the earlier ones.
func (t *training) follows(e *snapshot.Event) bool {
	isExit := e.Kind == snapshot.RankExited || e.Kind == snapshot.RankDied && e.Signal == "SIGABRT"
	wasCleaning := t.cleaning
	t.cleaning = t.cleaning || IsTorchruns(e)
	switch {
	case e.Kind == snapshot.OutOfMemory, e.Kind == snapshot.NodeFailure: // no wait causes these
		return false
	case GivesUp(e):
		t.gaveUp = true
	case IsLostPeer(e):
		t.lost, t.namelessLost = ranges.Union(t.lost, e.Reporter.Ranks), t.namelessLost || e.Reporter.Ranks.IsZero()
	case wasCleaning && !IsTorchruns(e) && e.Kind == snapshot.RankExited: // Slurm's task is torchrun itself
		return true
	case isExit && !t.lost.IsZero() && e.About.Ranks.Minus(t.lost).IsZero(), isExit && t.namelessLost:
		return true
	}
	return t.gaveUp
}
