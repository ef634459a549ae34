package collect

import (
	"testing"

	"hangdump/collect/internal/discover"
	"hangdump/collect/internal/launch"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

func TestARankHasLeftOnlyWithProof(t *testing.T) {
	others := ranges.Between(0, 2)
	for name, c := range map[string]struct {
		counted        discover.WorldCensus
		complete, left bool
	}{
		"a task of Slurm's":               {discover.WorldCensus{Alive: others, Tasks: true}, true, true},
		"all were started on these nodes": {discover.WorldCensus{Alive: others, Started: 4}, true, true},
		"one was started elsewhere":       {discover.WorldCensus{Alive: others, Started: 3}, true, false},
		"it still has a process":          {discover.WorldCensus{Alive: ranges.Between(0, 3), Tasks: true}, true, false},
		"a node or a task is unknown":     {discover.WorldCensus{Alive: others, Tasks: true}, false, false},
	} {
		target := Target{job: new(launch.Job)}
		s := &snapshot.Snapshot{
			Worlds:    []snapshot.World{{Name: "w", Size: 4}},
			Processes: []snapshot.Process{{World: "w", Rank: 0}, {World: "w", Rank: 1}, {World: "w", Rank: 2}},
		}
		target.accountFor(s, absentRanks(s), census{map[string]discover.WorldCensus{"w": c.counted}, c.complete})
		unread := len(s.Missing) == 1 && s.Missing[0].Ranks.Equal(ranges.Of(3))
		if s.Worlds[0].Searched != c.left || unread == c.left {
			t.Errorf("%s: worlds %+v, missing %+v", name, s.Worlds, s.Missing)
		}
	}
}
