package report

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"hangdump/analyze"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// A rankMap is what the page's script draws and selects from: a column for each
// property of a process, host after host. Small numbers keep it small.
type rankMap struct {
	Hosts    []string `json:"hosts"`
	Sizes    []int    `json:"sizes"`    // the processes of each host
	Steps    []int    `json:"steps"`    // a rank less the one before; ranks are -1 where unknown
	Portrait []int    `json:"portrait"` // in the gallery
	Node     []int    `json:"node"`     // in the wait-for graph, or -1
	// Suspects lists processes by their place in the columns, if they are few enough to mark.
	Suspects []int    `json:"suspects"`
	Gallery  *gallery `json:"gallery"`

	Placed bool `json:"-"` // some process has a rank or a host, so there is a map to draw
}

const (
	maxMarked   = 256
	maxUnseen   = 1 << 17 // ranks of one missing part or finding that get a cell each
	maxHostRoom = 255
)

type cell struct {
	world          string
	rank, portrait int
}

// tiles holds the cells of each host.
type tiles map[string][]cell

func mapRanks(r *analyze.Report, g *gallery) *rankMap {
	verdict := r.Findings[0]
	few := verdict.Suspects.Len() <= maxMarked
	// The gallery may fill up, so those whom a reader will look at come first.
	for i, class := range r.Classes {
		for n, p := range class.Members {
			if n == 0 || few && class.Suspect && verdict.Suspects.Contains(p.Rank) {
				g.of(i, p)
			}
		}
	}
	byHost, sole := tiles{}, soleSuspect(r)
	for i, class := range r.Classes {
		for _, p := range class.Members {
			host := p.Host
			// In a log, a process's host often stands only in the launcher's message.
			if host == "" && p == sole {
				host = verdict.Hosts
			}
			byHost[host] = append(byHost[host], cell{class.World, p.Rank, g.of(i, p)})
		}
	}
	byHost.addUnseen(r, g)

	m := &rankMap{Hosts: []string{}, Sizes: []int{}, Steps: []int{}, Portrait: []int{}, Node: []int{}, Suspects: []int{}, Gallery: g}
	previous := 0
	for _, host := range slices.SortedFunc(maps.Keys(byHost), compareHosts) {
		all := byHost[host]
		slices.SortStableFunc(all, func(a, b cell) int { return cmp.Or(cmp.Compare(a.world, b.world), cmp.Compare(a.rank, b.rank)) })
		m.Hosts, m.Sizes = append(m.Hosts, shorten(printable(host), maxHostRoom)), append(m.Sizes, len(all))
		for _, c := range all {
			node := -1
			// The graph and the suspects are of the verdict's world alone.
			if c.world == verdict.World {
				node = slices.IndexFunc(r.Graph.Nodes, func(n analyze.Node) bool {
					return n.Ranks.Contains(c.rank) || n.Ranks.IsZero() && n.Class == g.Portraits[c.portrait].Class
				})
				if few && verdict.Suspects.Contains(c.rank) {
					m.Suspects = append(m.Suspects, len(m.Steps))
				}
			}
			m.Steps, m.Portrait, m.Node = append(m.Steps, c.rank-previous), append(m.Portrait, c.portrait), append(m.Node, node)
			m.Placed = m.Placed || host != "" || c.rank != snapshot.NoRank
			previous = c.rank
		}
	}
	return m
}

// soleSuspect returns the process that the verdict blames, or nil unless there is just one.
func soleSuspect(r *analyze.Report) *snapshot.Process {
	verdict := r.Findings[0]
	// The verdict's suspects are in the first class, and begin it.
	if len(r.Classes) == 0 || !r.Classes[0].Suspect || r.Classes[0].World != verdict.World || len(r.Classes[0].Members) == 0 {
		return nil
	}
	class := r.Classes[0]
	alone := class.Count == 1 && len(r.Findings) == 1 && (len(r.Classes) == 1 || !r.Classes[1].Suspect)
	if p := class.Members[0]; verdict.Suspects.Equal(ranges.Of(p.Rank)) && (alone || !verdict.Suspects.IsZero()) {
		return p
	}
	return nil
}

// addUnseen gives cells to the ranks and hosts that the report names, and of which it has no process.
func (t tiles) addUnseen(r *analyze.Report, g *gallery) {
	byWorld := map[string][]ranges.Set{}
	for _, class := range r.Classes {
		byWorld[class.World] = append(byWorld[class.World], class.Ranks)
	}
	add := func(world string, ranks ranges.Set, hosts, note string) {
		unseen := g.noted(portrait{Class: noClass, World: world}, note)
		placed := ranges.Union(byWorld[world]...)
		ranks, byWorld[world] = ranks.Minus(placed), []ranges.Set{placed, ranks}
		// Which rank lies on which of several hosts is not known, so they share a tile.
		if n := ranks.Len(); n > 0 && n <= maxUnseen {
			for rank := range ranks.All() {
				t[hosts] = append(t[hosts], cell{world, rank, unseen})
			}
			return
		}
		if len(t[hosts]) > 0 {
			return
		}
		names, err := ranges.ExpandHosts(hosts)
		if err != nil {
			names = []string{hosts}
		}
		for _, host := range names {
			if len(t[host]) == 0 {
				t[host] = []cell{{world, snapshot.NoRank, unseen}}
			}
		}
	}
	for _, m := range r.Missing {
		add(m.World, m.Ranks, m.Hosts, "could not be read")
	}
	for _, f := range r.Findings {
		add(f.World, f.Suspects, f.Hosts, fate(f.Kind))
	}
	// The dumps of a recorder tell of ranks, and have no stacks.
	for _, group := range r.Groups {
		for _, p := range group.Positions {
			add(group.World, p.Ranks, "", noKnownStack)
		}
	}
}

const noKnownStack = "no known stack"

// fate says what a verdict of this kind knows of a suspect that has no stack.
func fate(kind analyze.Kind) string {
	known := map[analyze.Kind]string{
		analyze.Crash: "failed", analyze.EarlyExit: "has exited", analyze.Startup: "never joined", analyze.Unreachable: "does not answer",
	}
	return join("; ", known[kind], noKnownStack)
}

// compareHosts puts node9 before node10.
func compareHosts(a, b string) int {
	stem := func(name string) string {
		if i := strings.IndexAny(name, "0123456789"); i >= 0 {
			return name[:i]
		}
		return name
	}
	return cmp.Or(cmp.Compare(stem(a), stem(b)), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}
