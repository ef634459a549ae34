// Package waitfor builds the AND/OR wait-for graph of a world, in time linear
// in its ranks and waits, and follows the waits to their roots.
//
// Whatever was not read counts as able to go on, so a gap in the reading can
// hide a deadlock but cannot make one up.
package waitfor

import (
	"iter"
	"slices"
	"sync"

	"hangdump/analyze/internal/job"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// A Graph has a node for each member, in their order, then one for the ranks
// that are gone, one for those that were not read, and the hubs. A hub stands
// between the many ranks in a collective, or in a receive from any source, and
// the many that they wait for.
type Graph struct {
	Senders job.Group // the members that have a send among their waits, awaited or not

	world *job.World
	nodes []node
	edges []edge

	matches    map[*snapshot.Wait]Answer
	blindSends map[int]bool              // members with a send whose peer was not read
	transits   map[*job.Member][]Transit // by receiver
	oneHost    func() bool
	hubs       map[hubKey]int
	hubComms   map[int]*snapshot.Comm
	comms      map[*snapshot.Comm]*snapshot.Comm
	commsByID  map[string]*snapshot.Comm
	locks      map[*snapshot.Comm][]Epoch // by window

	waiters  []int32 // the edges' sources, by target
	firstOf  []int32 // where each node's begin in waiters
	released []bool

	lastCauses  ranges.Set
	lastVictims []Victim
}

type node struct {
	first, end int32 // its edges
	any        bool  // one of its edges is enough
	opaque     bool  // it waits for something that is not in the graph
	dead       bool  // it will never communicate again
}

type edge struct {
	to   int32
	wait *snapshot.Wait // nil from a hub
}

type hubKey struct {
	comm *snapshot.Comm
	call string // "" for a receive from any source
}

func (g *Graph) gone() int   { return len(g.world.Members) }
func (g *Graph) unread() int { return len(g.world.Members) + 1 }

func (g *Graph) out(n int) []edge { return g.edges[g.nodes[n].first:g.nodes[n].end] }
func (g *Graph) in(n int) []int32 { return g.waiters[g.firstOf[n]:g.firstOf[n+1]] }

// member returns the member that a node stands for, or nil.
func (g *Graph) member(n int) *job.Member {
	if n < len(g.world.Members) {
		return g.world.Members[n]
	}
	return nil
}

// New builds the graph of a world.
func New(w *job.World) *Graph {
	g := &Graph{
		world: w, nodes: snapshot.MakeRows[node](len(w.Members) + 2), edges: snapshot.MakeRows[edge](len(w.Members))[:0],
		matches: map[*snapshot.Wait]Answer{}, blindSends: map[int]bool{},
		hubs: map[hubKey]int{}, hubComms: map[int]*snapshot.Comm{},
		comms: map[*snapshot.Comm]*snapshot.Comm{}, commsByID: map[string]*snapshot.Comm{},
	}
	g.nodes[g.gone()].dead = true
	g.oneHost = sync.OnceValue(func() bool { return len(w.Members.Hosts()) == 1 && w.Unread.IsZero() })
	g.match()
	g.findTransits()
	var hubs []hubKey
	for _, m := range w.Members {
		g.addMember(m, &hubs)
	}
	for _, key := range hubs {
		g.addHub(key)
	}
	g.reverse()
	g.release()
	return g
}

// Awaits yields what the member's call waits for.
func Awaits(m *job.Member) iter.Seq[*snapshot.Wait] {
	return func(yield func(*snapshot.Wait) bool) {
		for i := range m.Waits {
			w := &m.Waits[i]
			if w.Background || w.TID != m.TID && w.TID != 0 || !Current(m, w) {
				continue
			}
			// A message inside a collective is a layer's or the library's, not the program's.
			// Only the leaders of a new intercommunicator's groups are told whom to talk to.
			if m.Kind().IsCollective() && w.Direction != snapshot.Collective && w.Call != "MPI_Intercomm_create" {
				continue
			}
			// A poller may take turns among several calls.
			if (w.Call == m.Operation().Name || m.State == job.Polling && known.KindOf(w.Call) == known.Poll) && !yield(w) {
				return
			}
		}
	}
}

// First returns the first thing that the member's call waits for, or nil.
func First(m *job.Member) *snapshot.Wait {
	for w := range Awaits(m) {
		return w
	}
	return nil
}

func (g *Graph) addMember(m *job.Member, hubs *[]hubKey) {
	if !m.Waiter() {
		for w := range Awaits(m) {
			g.addComm(w.Comm)
		}
		return
	}
	n := node{first: int32(len(g.edges)), dead: m.Kind() == known.Finalize}
	// Which half of a Sendrecv is pending may not be known.
	n.any = m.State == job.Polling || m.Kind() == known.SendReceive
	for w := range Awaits(m) {
		g.addComm(w.Comm)
		n.any = n.any || w.Any
		if blockers, anyOne := g.blockers(m, w); len(blockers) > 0 {
			for _, peer := range blockers {
				g.edges = append(g.edges, edge{int32(peer.Index), w})
			}
			n.any, n.opaque = n.any || anyOne, n.opaque || w.Partial
			continue
		}
		to, ok := g.target(m, w, hubs)
		if ok && !g.world.Ambiguous {
			g.edges = append(g.edges, edge{int32(to), w})
		}
		n.opaque = n.opaque || !ok || w.Partial
	}
	n.end = int32(len(g.edges))
	n.opaque = !n.dead && (n.opaque || n.first == n.end)
	g.nodes[m.Index] = n
}

// target returns the node that one wait leads to.
func (g *Graph) target(m *job.Member, w *snapshot.Wait, hubs *[]hubKey) (int, bool) {
	switch {
	case w.Direction == snapshot.Collective:
		// Who has begun a non-blocking collective cannot be seen, and a group's
		// creation involves only some of its communicator.
		if !m.Kind().IsCollective() || m.Has(known.OfSubgroup) {
			return 0, false
		}
		return g.hub(w.Comm, w.Call, hubs)
	case w.Direction == snapshot.DirectionUnknown, w.Direction == snapshot.Window, !w.Peer.Known(), g.OnItsWay(m, w):
		return 0, false
	case w.Peer.Wildcard:
		if g.Matched(w) != No || len(g.blindSends) > 0 {
			return 0, false
		}
		return g.hub(w.Comm, "", hubs)
	}
	peer := g.Peer(w)
	if peer == nil {
		return g.absent(int(w.Peer.Value))
	}
	// A peer that is in MPI completes a matched message, and may hold a match
	// among requests that were not read.
	if peer.Waiting() && (g.Matched(w) != No || Receives(w) && g.blindSends[peer.Index] || partial(peer)) {
		return 0, false
	}
	return peer.Index, true
}

func partial(m *job.Member) bool {
	w := First(m)
	return w != nil && w.Partial
}

func (g *Graph) absent(rank int) (int, bool) {
	if g.world.Gone.Contains(rank) {
		return g.gone(), true
	}
	return g.unread(), rank >= 0
}

// Canonical returns one pointer for all the descriptions of an awaited communicator.
func (g *Graph) Canonical(c *snapshot.Comm) *snapshot.Comm { return g.comms[c] }

func (g *Graph) addComm(c *snapshot.Comm) {
	if c == nil || g.comms[c] != nil {
		return
	}
	id := c.Name
	if !IsWorld(c) {
		id = commID(c)
	}
	if g.commsByID[id] == nil {
		g.commsByID[id] = c
	}
	g.comms[c] = g.commsByID[id]
}

func (g *Graph) hub(c *snapshot.Comm, call string, hubs *[]hubKey) (int, bool) {
	if g.MembersOf(c).IsZero() {
		return 0, false
	}
	key := hubKey{g.Canonical(c), call}
	n, ok := g.hubs[key]
	if !ok {
		n = len(g.nodes)
		g.nodes, g.hubs[key], g.hubComms[n], *hubs = append(g.nodes, node{}), n, key.comm, append(*hubs, key)
	}
	return n, true
}

// addHub leads from a collective to the members that have not entered it. Of
// those that are missing from one that may be left early, any may be past it
// already, so one that can go on is taken to be enough. So it is in PyTorch, where a
// rank may have begun any collective without waiting for it.
func (g *Graph) addHub(key hubKey) {
	op := known.Named(key.call)
	n := node{first: int32(len(g.edges)), any: key.call == "" || op.Library == snapshot.C10d || op.Traits().Has(known.MayLeaveEarly)}
	members := g.MembersOf(key.comm)
	for rank := range members.Minus(g.world.Gone).Minus(g.world.Unread).All() {
		m := g.world.Rank(rank)
		if m == nil {
			n.opaque = true
			break
		}
		if key.call == "" || !entered(m, key) {
			g.edges = append(g.edges, edge{to: int32(m.Index)})
		}
	}
	if !members.Intersect(g.world.Gone).IsZero() {
		g.edges = append(g.edges, edge{to: int32(g.gone())})
	}
	if !members.Intersect(g.world.Unread).IsZero() {
		g.edges = append(g.edges, edge{to: int32(g.unread())})
	}
	n.end = int32(len(g.edges))
	g.nodes[g.hubs[key]] = n
}

func entered(m *job.Member, key hubKey) bool {
	if m.Operation().Name != key.call || m.State != job.Blocked {
		return false
	}
	w := First(m)
	return w == nil || SameComm(w.Comm, key.comm) != No
}

// reverse lists the waiters of each node.
func (g *Graph) reverse() {
	g.firstOf = make([]int32, len(g.nodes)+1)
	for _, e := range g.edges {
		g.firstOf[e.to+1]++
	}
	for n := range g.nodes {
		g.firstOf[n+1] += g.firstOf[n]
	}
	g.waiters = make([]int32, len(g.edges))
	next := slices.Clone(g.firstOf)
	for n := range g.nodes {
		for _, e := range g.out(n) {
			g.waiters[next[e.to]] = int32(n)
			next[e.to]++
		}
	}
}

// release finds the nodes that could go on if every rank that does not wait did.
func (g *Graph) release() {
	g.released = make([]bool, len(g.nodes))
	need := make([]int32, len(g.nodes))
	queue := make([]int32, 0, len(g.nodes))
	for i, n := range g.nodes {
		need[i] = n.end - n.first
		if n.any {
			need[i] = min(need[i], 1)
		}
		m := g.member(i)
		if !n.dead && (need[i] == 0 || n.any && n.opaque || m != nil && m.Busy) {
			g.released[i], queue = true, append(queue, int32(i))
		}
	}
	for i := 0; i < len(queue); i++ {
		for _, waiter := range g.in(int(queue[i])) {
			need[waiter]--
			if need[waiter] == 0 && !g.released[waiter] && !g.nodes[waiter].dead {
				g.released[waiter], queue = true, append(queue, waiter)
			}
		}
	}
}

// Stuck reports whether the member's waits can never be over.
func (g *Graph) Stuck(m *job.Member) bool { return !g.released[m.Index] && !g.nodes[m.Index].dead }

// Opaque reports whether the member waits for something that is not known, or
// for a message that is matched and should arrive.
func (g *Graph) Opaque(m *job.Member) bool { return g.nodes[m.Index].opaque }

// Awaited reports whether a wait that was read leads to the member.
func (g *Graph) Awaited(m *job.Member) bool { return len(g.in(m.Index)) > 0 }

// Needed reports whether some rank cannot do without the member, as opposed
// to having it among several that could release it.
func (g *Graph) Needed(m *job.Member) bool { return g.needed(m.Index) }

func (g *Graph) needed(n int) bool {
	return slices.ContainsFunc(g.in(n), func(from int32) bool {
		waiter := g.nodes[from]
		return !waiter.any || !waiter.opaque && (waiter.end-waiter.first == 1 || !g.released[from])
	})
}

// AwaitedGone returns the ranks that have left and that a rank cannot do without.
func (g *Graph) AwaitedGone() ranges.Set { return g.awaitedAmong(g.gone(), g.world.Gone) }

// AwaitedUnread returns the ranks that were not read and that a wait leads to.
func (g *Graph) AwaitedUnread() ranges.Set { return g.awaitedAmong(g.unread(), g.world.Unread) }

func (g *Graph) awaitedAmong(n int, among ranges.Set) ranges.Set {
	if n == g.gone() && !g.needed(n) {
		return ranges.Set{}
	}
	var sets []ranges.Set
	var ranks []int
	for _, from := range slices.Compact(slices.Clone(g.in(n))) {
		if comm := g.hubComms[int(from)]; comm != nil {
			sets = append(sets, g.MembersOf(comm).Intersect(among))
			continue
		}
		for _, e := range g.out(int(from)) {
			if int(e.to) == n {
				ranks = append(ranks, int(e.wait.Peer.Value))
			}
		}
	}
	return ranges.Union(append(sets, ranges.Of(ranks...))...)
}
