package objects

import (
	"slices"

	"hangdump/collect/internal/inspect/mem"
)

// An endpointTable describes MPICH's array of UCX endpoints, by world rank.
// It starts with a header, whose last field is its length.
type endpointTable struct {
	pointer  uint64 // the variable that holds its address
	lengthAt int
	stride   int
}

// maxTableHeader covers a handle, a count of references, and the length.
const maxTableHeader = 12

func (m *mpich) rankOfEndpoint(endpoint uint64) (int, bool) {
	worker := m.Word(endpoint)
	if !mem.IsAddress(worker) {
		return 0, false
	}
	t := m.build.endpoints.get(func() *endpointTable { return m.findEndpoints(worker) })
	if t == nil {
		return 0, false
	}
	table := m.Word(m.bias + t.pointer)
	if m.Read(table, maxTableHeader).Int(t.lengthAt) != m.world.size {
		return 0, false
	}
	if m.endpoints == nil {
		m.endpoints = t.entries(m.Reader, table, m.world.size)
	}
	rank := slices.Index(m.endpoints, endpoint)
	return rank, rank >= 0
}

// entries returns the first n endpoints of the table at an address.
func (t endpointTable) entries(memory *mem.Reader, table uint64, n int) []uint64 {
	first := table + uint64(t.lengthAt+4+7)&^7
	var whole mem.Block
	if t.stride < mem.ReadCost {
		whole = memory.Read(first, n*t.stride)
	}
	words := make([]uint64, n)
	for i := range words {
		if whole != nil {
			words[i] = whole.Word(i * t.stride)
		} else {
			words[i] = memory.Word(first + uint64(i*t.stride))
		}
	}
	return words
}

// findEndpoints looks for a table of the world's length, and for the one layout
// in which it holds different endpoints of the same worker.
func (m *mpich) findEndpoints(worker uint64) (found *endpointTable) {
	const maxData = 8 << 20
	search := m.Fresh()
	for _, span := range m.build.binary.Data() {
		variables := search.UpTo(m.bias+span.Start, int(min(span.End-span.Start, maxData)))
		for offset, table := range variables.Pointers() {
			if table-m.bias < span.End {
				continue // it is on the heap, unlike what nearly all of these point to
			}
			for _, t := range m.tableLayouts(search, table, worker) {
				t.pointer = span.Start + uint64(offset)
				if found != nil && (found.stride != t.stride || search.Word(m.bias+found.pointer) != table) {
					return nil
				}
				found = &t
			}
		}
	}
	return found
}

// tableLayouts returns the ways in which memory can be read as a table of a worker's endpoints.
// An entry has one for each pair of channels, and then a few other fields.
func (m *mpich) tableLayouts(search *mem.Reader, table, worker uint64) (layouts []endpointTable) {
	const maxChannels, maxOtherFields, enough = 64, 16, 32
	header := search.Read(table, maxTableHeader)
	for lengthAt := 0; lengthAt < len(header); lengthAt += 4 {
		if header.Int(lengthAt) != m.world.size {
			continue
		}
		for channels := 1; channels <= maxChannels; channels *= 2 {
			for other := 0; other <= maxOtherFields; other += 8 {
				t := endpointTable{lengthAt: lengthAt, stride: 8*channels*channels + other}
				first := t.entries(search, table, min(m.world.size, enough))
				isForeign := func(endpoint uint64) bool { return search.Word(endpoint) != worker }
				allDiffer := len(slices.Compact(slices.Sorted(slices.Values(first)))) == len(first)
				if allDiffer && !slices.ContainsFunc(first, isForeign) {
					layouts = append(layouts, t)
				}
			}
		}
	}
	return layouts
}
