package objects

import (
	"slices"
	"strings"

	"hangdump/collect/internal/inspect/mem"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

const maxDegree = 1 << 12

// readRanks reads an array of a communicator's ranks, as world ranks.
func readRanks(memory *mem.Reader, c *Comm, addr uint64, n int) (ranges.Set, bool) {
	if n < 0 || n > maxDegree {
		return ranges.Set{}, false
	}
	var ranks []int
	for entry := range slices.Chunk(memory.Read(addr, 4*n), 4) {
		if rank, ok := c.WorldRank(entry.Int(0)); ok {
			ranks = append(ranks, rank)
		}
	}
	return ranges.Of(ranks...), len(ranks) == n
}

// A graphLayout says where a distributed graph has its arrays, and their lengths.
type graphLayout struct{ in, inDegree, out, outDegree int }

const graphSize = 64

func (at graphLayout) read(memory *mem.Reader, c *Comm, graph mem.Block) *snapshot.Neighbours {
	sources, hasSources := readRanks(memory, c, graph.Word(at.in), graph.Int(at.inDegree))
	destinations, hasDestinations := readRanks(memory, c, graph.Word(at.out), graph.Int(at.outDegree))
	if len(graph) < graphSize || !hasSources || !hasDestinations {
		return nil
	}
	return &snapshot.Neighbours{Sources: sources, Destinations: destinations}
}

func (o *openMPI) Neighbours(c *Comm) *snapshot.Neighbours {
	const class = "mca_topo_base_comm_dist_graph_2_2_0_t"
	var addr uint64
	for _, p := range o.UpTo(addressOf(o.comms, c), openMPICommSize).Pointers() {
		if module := o.class(o.Word(p)); strings.HasPrefix(module.name, "mca_topo_") {
			addr, _ = o.firstOf(o.UpTo(p, int(min(module.size, mem.PageSize))), class)
			break
		}
	}
	if o.class(o.Word(addr)).size != graphSize {
		return nil
	}
	return graphLayout{in: 16, out: 32, inDegree: 48, outDegree: 52}.read(o.Reader, c, o.object(addr, class, graphSize))
}

// Neighbours looks among the communicator's attributes, of which the topology is one.
func (m *mpich) Neighbours(c *Comm) *snapshot.Neighbours {
	const attributeKind, nextAt, valueAt, maxAttributes, distributedGraph = 10, 16, 40, 16, 3
	for _, addr := range m.Read(addressOf(m.comms, c), m.commPool.size).Pointers() {
		for range maxAttributes {
			attribute := m.Read(addr, valueAt+8)
			if attribute.Uint(0)>>30 < direct || kindOf(attribute.Uint(0)) != attributeKind {
				break
			}
			if graph := m.Read(attribute.Word(valueAt), graphSize); graph.Int(0) == distributedGraph {
				return graphLayout{inDegree: 8, in: 16, outDegree: 32, out: 40}.read(m.Reader, c, graph)
			}
			addr = attribute.Word(nextAt)
		}
	}
	return nil
}
