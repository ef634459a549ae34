package analyze

import (
	"fmt"
	"slices"
	"strings"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/waitfor"
	"hangdump/analyze/internal/words"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// The bounds that keep the picture readable.
const (
	maxRing     = 8 // nodes of a cycle; a longer one has its middle merged
	maxDistance = 4 // ranks further from the cause are merged at this one
	maxNodes    = 64
)

// A drawing merges the ranks of the verdict's wait-for graph into a few nodes.
type drawing struct {
	Graph
	classes map[*job.Class]int
	nodeOf  []int            // by member, plus one
	ranks   []ranges.Builder // by node
	nodes   map[nodeKey]int
	linked  [maxNodes + 2][maxNodes + 2]bool // by nodes plus one; the unseen may come on top
}

type nodeKey struct {
	class    *job.Class
	distance int
	onRing   int          // its place there, plus one
	meeting  *job.Meeting // the recorded call that its ranks wait in
}

func draw(w judged, classes map[*job.Class]int) Graph {
	f := w.findings[0]
	// A culprit without a rank may be any of the suspects, and would be drawn as waiting for itself.
	if f.Suspects.IsZero() || f.Culprits.Any(func(m *job.Member) bool { return m.Rank == snapshot.NoRank }) {
		return Graph{}
	}
	if len(classes) < len(w.Classes) { // ranks that left only a dump of their recorder have none
		return Graph{}
	}
	d := &drawing{classes: classes, nodeOf: make([]int, len(w.Members)), nodes: map[nodeKey]int{}}
	for i, step := range f.Cycle {
		place, class := i, step.Member.Class
		if len(f.Cycle) > maxRing && i >= maxRing-2 && i < len(f.Cycle)-1 {
			place, class = maxRing-2, f.Cycle[maxRing-2].Member.Class
		}
		d.add(step.Member, nodeKey{class: class, onRing: place + 1})
	}
	for i, step := range f.Cycle {
		if from, to := d.nodeOf[step.Member.Index], d.nodeOf[f.Cycle[(i+1)%len(f.Cycle)].Member.Index]; from != to || len(f.Cycle) == 1 {
			d.link(from, to, step.Wait.Call, step.Wait)
		}
	}
	seen := w.Among(f.Suspects)
	for _, m := range seen {
		if d.nodeOf[m.Index] == 0 {
			d.add(m, nodeKey{class: m.Class})
		}
	}
	unseen := 0
	if absent := f.Suspects.Minus(seen.Ranks()); !absent.IsZero() {
		d.Nodes, d.ranks = append(d.Nodes, Node{Class: -1, Ranks: absent}), append(d.ranks, ranges.Builder{})
		unseen = len(d.Nodes)
	}
	causes := len(d.Nodes)

	for _, v := range w.Graph.Victims(f.Suspects) {
		to := unseen
		if v.For != nil {
			to = d.nodeOf[v.For.Index]
		}
		d.link(d.add(v.Member, nodeKey{class: v.Member.Class, distance: min(v.Distance, maxDistance)}), to, v.Wait.Call, v.Wait)
	}
	d.followMeetings(w.Meetings, f.Suspects, unseen)
	// Where the waits do not lead to the suspects, the verdict presumes them.
	for i, m := range w.Members {
		if d.nodeOf[i] == 0 && m.Waiter() && (w.Graph.Opaque(m) || waitfor.First(m) == nil) {
			from := d.add(m, nodeKey{class: m.Class, distance: 1})
			for to := 1; to <= causes; to++ {
				if wait := waitfor.First(m); wait != nil && w.Graph.Peer(wait) != nil && d.nodeOf[w.Graph.Peer(wait).Index] == to {
					d.link(from, to, m.Operation().Name, wait)
				} else if wait == nil || !wait.Peer.Known() {
					d.link(from, to, strings.TrimSpace(m.Operation().Name+" (presumed)"), nil)
				}
			}
		}
	}
	for i := range d.ranks {
		d.Nodes[i].Ranks = ranges.Union(d.Nodes[i].Ranks, d.ranks[i].Set())
	}
	return d.Graph
}

// followMeetings draws the recorded calls that lack a suspect, then those that lack a rank of these, and so on.
func (d *drawing) followMeetings(meetings []*job.Meeting, suspects ranges.Set, unseen int) {
	for distance, left := 1, slices.Clone(meetings); distance <= maxNodes && len(left) > 0; distance++ {
		before, drawn := len(left), len(d.Nodes)
		left = slices.DeleteFunc(left, func(meeting *job.Meeting) bool {
			lacked := d.nodesOf(slices.Concat(meeting.Absent, meeting.Queued), drawn)
			if unseen > 0 && !meeting.Group.Unread.Intersect(suspects).IsZero() {
				lacked = append(lacked, unseen)
			}
			if len(lacked) > 0 {
				d.addMeeting(meeting, lacked, distance)
			}
			return len(lacked) > 0
		})
		if len(left) == before {
			return
		}
	}
}

// nodesOf returns the nodes that hold some of the members, among the first so many.
func (d *drawing) nodesOf(members job.Group, first int) (nodes []int) {
	for _, m := range members {
		if n := d.nodeOf[m.Index]; n > 0 && n <= first && !slices.Contains(nodes, n) {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

func (d *drawing) addMeeting(meeting *job.Meeting, lacked []int, distance int) {
	label := strings.TrimSuffix(words.Recorded(meeting.Group, meeting.Call), " of the default group")
	if meeting.Guessed {
		label = meeting.Call.Operation + " (presumed)"
	}
	for _, m := range meeting.Waiting {
		if d.nodeOf[m.Index] == 0 {
			d.add(m, nodeKey{class: m.Class, distance: min(distance, maxDistance), meeting: meeting})
		}
	}
	for _, from := range d.nodesOf(meeting.Waiting, len(d.Nodes)) {
		for _, to := range lacked {
			d.link(from, to, label, nil)
		}
	}
}

// add puts a member into its node, and returns the node's index plus one. That
// is 0 once the picture is full.
func (d *drawing) add(m *job.Member, key nodeKey) int {
	n, ok := d.nodes[key]
	if !ok {
		if len(d.Nodes) >= maxNodes {
			return 0
		}
		d.Nodes = append(d.Nodes, Node{Class: d.classes[key.class], Distance: key.distance, OnCycle: key.onRing > 0})
		n, d.nodes[key], d.ranks = len(d.Nodes), len(d.Nodes), append(d.ranks, ranges.Builder{})
	}
	d.nodeOf[m.Index] = n
	d.ranks[n-1].Add(m.Rank)
	return n
}

// link adds an edge, labelled by the first wait that takes it.
func (d *drawing) link(from, to int, label string, w *snapshot.Wait) {
	if d.linked[from][to] || from == 0 || to == 0 {
		return
	}
	edge := Edge{From: from - 1, To: to - 1, Label: label}
	if w != nil {
		edge.Any = w.Any || w.Peer.Wildcard
		if tag, ok := w.Tag.Exact(); ok {
			edge.Label += fmt.Sprintf(" tag %d", tag)
		}
	}
	d.linked[from][to], d.Edges = true, append(d.Edges, edge)
}
