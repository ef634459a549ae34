package waitfor

import (
	"hangdump/analyze/internal/job"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// A Victim is a rank that waits for a cause, directly or through other ranks.
type Victim struct {
	Step
	// For is the rank that it waits for on its shortest way to the cause, or
	// nil if that rank was not seen.
	For      *job.Member
	Distance int // 1 if it waits for the cause itself
}

// Victims returns the ranks whose waits lead to the given ones, nearest first.
// The result is kept, since the verdict and its picture ask for the same.
func (g *Graph) Victims(causes ranges.Set) []Victim {
	if !causes.Equal(g.lastCauses) {
		g.lastCauses, g.lastVictims = causes, g.findVictims(causes)
	}
	return g.lastVictims
}

func (g *Graph) findVictims(causes ranges.Set) []Victim {
	type visit struct {
		node     int32
		member   *job.Member // the node's own, or that which a hub was reached from
		distance int
	}
	seen := make([]bool, len(g.nodes))
	var queue []visit
	for _, m := range g.world.Among(causes) {
		seen[m.Index], queue = true, append(queue, visit{int32(m.Index), m, 0})
	}
	if !causes.Intersect(g.world.Gone).IsZero() {
		queue = append(queue, visit{node: int32(g.gone())})
	}
	if !causes.Intersect(g.world.Unread).IsZero() {
		queue = append(queue, visit{node: int32(g.unread())})
	}
	var victims []Victim
	var reach func(at visit)
	reach = func(at visit) {
		for _, from := range g.in(int(at.node)) {
			if seen[from] {
				continue
			}
			seen[from] = true
			m := g.member(int(from))
			if m == nil { // a hub adds no distance, and only members lead to one
				reach(visit{from, at.member, at.distance})
				continue
			}
			if victims == nil {
				victims = snapshot.MakeRows[Victim](len(g.world.Members))[:0]
			}
			victims = append(victims, Victim{Step{m, g.waitBetween(from, at.node)}, at.member, at.distance + 1})
		}
	}
	for _, cause := range queue {
		reach(cause)
	}
	for i := 0; i < len(victims); i++ {
		reach(visit{int32(victims[i].Member.Index), victims[i].Member, victims[i].Distance})
	}
	return victims
}
