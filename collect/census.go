package collect

import (
	"context"
	"encoding/json"
	"slices"

	"hangdump/collect/internal/discover"
	"hangdump/collect/internal/launch"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// A rank that was not found may have left, or may live where the search did not
// look. A census asks every node about such ranks, and only its answer says "left".
type census struct {
	worlds map[string]discover.WorldCensus // joined over the nodes
	// complete says that every node answered, and that none has a task of unknown rank.
	complete bool
}

func (t *Target) takeCensus(ctx context.Context) census {
	c := census{worlds: map[string]discover.WorldCensus{}, complete: true}
	err := t.fleet.Run(ctx, launch.Task{Args: order{Census: &t.selection}.args(ctx)}, func(result launch.Result) {
		var node discover.Census
		answered := result.Status == launch.Answered && len(result.Messages) > 0 && json.Unmarshal(result.Messages[0], &node) == nil
		c.complete = c.complete && answered && !node.Unplaced
		for _, w := range node.Worlds {
			sum := c.worlds[w.Name]
			c.worlds[w.Name] = discover.WorldCensus{
				Name: w.Name, Size: max(sum.Size, w.Size), Started: sum.Started + w.Started, Tasks: sum.Tasks || w.Tasks,
				Alive: ranges.Union(sum.Alive, w.Alive), Strays: ranges.Union(sum.Strays, w.Strays),
			}
		}
	})
	c.complete = c.complete && err == nil
	return c
}

// provesLeft reports whether the launcher has started these ranks on nodes that were
// searched, and nothing is there any more that could be one of them.
func (c census) provesLeft(world snapshot.World, absent ranges.Set) bool {
	w := c.worlds[world.Name]
	return c.complete && (w.Tasks || w.Started == world.Size) && w.Alive.Intersect(absent).IsZero()
}

// followStrays adds to the target the worlds that are partly in the job, and partly
// started around the scheduler. It reports whether there are new ones.
func (t *Target) followStrays(c census) (more bool) {
	for name, w := range c.worlds {
		if !w.Strays.IsZero() && !w.Alive.Minus(w.Strays).IsZero() && !slices.Contains(t.selection.Worlds, name) {
			t.selection.Worlds, more = append(t.selection.Worlds, name), true
		}
	}
	return more
}

// absentRanks returns each world's ranks that were neither read nor said to be unreadable, if it has any.
func absentRanks(s *snapshot.Snapshot) map[string]ranges.Set {
	seen := map[string][]int{}
	for i := range s.Processes {
		if p := &s.Processes[i]; p.Rank != snapshot.NoRank {
			seen[p.World] = append(seen[p.World], p.Rank)
		}
	}
	absent := map[string]ranges.Set{}
	for _, w := range s.Worlds {
		ranks := ranges.Between(0, w.Size-1).Minus(ranges.Of(seen[w.Name]...))
		for _, m := range s.Missing {
			if m.World == w.Name {
				ranks = ranks.Minus(m.Ranks)
			}
		}
		if !ranks.IsZero() {
			absent[w.Name] = ranks
		}
	}
	return absent
}

// accountFor says of the ranks that a job's nodes did not report whether they have left, or are unread.
func (t *Target) accountFor(s *snapshot.Snapshot, absent map[string]ranges.Set, c census) {
	for i, w := range s.Worlds {
		ranks, lacks := absent[w.Name]
		s.Worlds[i].Searched = !t.job.Loose && (!lacks || c.provesLeft(w, ranks))
		if !lacks || s.Worlds[i].Searched {
			continue
		}
		reason := "not found: they may have ended, run outside the job's nodes, or hide their rank; try collect --name EXE --hosts LIST"
		if ranks.Minus(c.worlds[w.Name].Alive).IsZero() {
			reason = "they have processes, but it is unclear which one is the rank; try again, or use collect --pid on their node"
		}
		s.Missing = append(s.Missing, snapshot.Missing{Kind: snapshot.ProcessGone, World: w.Name, Ranks: ranks, Reason: reason})
	}
}
