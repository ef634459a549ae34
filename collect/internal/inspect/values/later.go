package values

import (
	"bytes"

	"hangdump/collect/internal/inspect/mem"
)

const (
	blockSize = 1 << 10
	maxBlocks = 1024
)

// laterMemory reads globals and the heap while the process runs on. It reads
// each block twice, since a number that is being written may come out torn.
type laterMemory struct {
	from   *mem.Reader
	blocks map[uint64][2]mem.Block
}

func newLaterMemory(from *mem.Reader) *laterMemory {
	return &laterMemory{from: from, blocks: map[uint64][2]mem.Block{}}
}

func (m *laterMemory) fetch(addr uint64, size int) fetched {
	start, offset := addr&^(blockSize-1), int(addr%blockSize)
	length := blockSize
	if offset+size > blockSize { // it is not aligned
		start, offset, length = addr, 0, size
	}
	twice, ok := m.blocks[start]
	if !ok && len(m.blocks) < maxBlocks {
		twice = [2]mem.Block{m.from.Read(start, length), m.from.Read(start, length)}
		m.blocks[start] = twice
	}
	if min(len(twice[0]), len(twice[1])) < offset+size {
		return fetched{}
	}
	first, second := twice[0][offset:offset+size], twice[1][offset:offset+size]
	if !bytes.Equal(first, second) {
		return fetched{late: true, changing: true}
	}
	return fetched{data: first, late: true}
}
