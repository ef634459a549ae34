package core

import (
	"bytes"
	"debug/elf"
	"encoding/binary"

	"hangdump/collect/internal/unwind"
)

// notes are what the kernel or gdb wrote of the process beside its memory. Their
// layout is the same on all three CPUs.
type notes struct {
	pid     int
	name    string
	threads []thread // the one that took the signal first
	signal  int
	sender  int    // the pid that sent the signal; 0 if the kernel did, or it is not known
	auxv    []byte // pairs of a key and a value
	files   []unwind.Mapping
}

type thread struct {
	tid  int
	regs unwind.Regs
}

// The notes that debug/elf has no name for.
const (
	noteAuxv    elf.NType = 6
	noteSiginfo elf.NType = 0x53494749
	noteFile    elf.NType = 0x46494c45
)

// read takes the notes that are whole.
func (n *notes) read(data []byte, cpu *unwind.CPU) {
	const headSize = 12
	padded := func(size uint32) uint64 { return (uint64(size) + 3) &^ 3 }
	for len(data) >= headSize {
		size := le.Uint32(data[4:])
		start := headSize + padded(le.Uint32(data))
		if start+uint64(size) > uint64(len(data)) {
			return
		}
		if cString(data[headSize:start]) == "CORE" {
			n.add(elf.NType(le.Uint32(data[8:])), data[start:start+uint64(size)], cpu)
		}
		data = data[min(start+padded(size), uint64(len(data))):]
	}
}

func (n *notes) add(kind elf.NType, note []byte, cpu *unwind.CPU) {
	number := func(offset int) int { return int(int32(le.Uint32(note[offset:]))) }
	const registersAt = 112
	switch {
	case kind == elf.NT_PRSTATUS && len(note) > registersAt:
		if len(n.threads) == 0 {
			n.signal = int(le.Uint16(note[12:]))
		}
		n.threads = append(n.threads, thread{number(32), cpu.Regs(words(note[registersAt:]))})
	case kind == elf.NT_FPREGSET && len(n.threads) > 0:
		n.threads[len(n.threads)-1].regs.Floats = cpu.Floats(note)
	case kind == elf.NT_PRPSINFO && len(note) >= 56:
		n.pid, n.name = number(24), cString(note[40:56])
	case kind == noteSiginfo && len(note) >= 20 && len(n.threads) <= 1:
		// kill, sigqueue and tgkill have these codes, and name the sender.
		if code := number(8); number(0) == n.signal && (code == 0 || code == -1 || code == -6) {
			n.sender = number(16)
		}
	case kind == noteAuxv:
		n.auxv = bytes.Clone(note)
	case kind == noteFile:
		n.files = mappedFiles(note)
	}
}

func words(data []byte) []uint64 {
	all := make([]uint64, len(data)/8)
	_, _ = binary.Decode(data, le, all) // data has their size
	return all
}

// mappedFiles reads a count and a page size, each mapping's start, end and
// page in its file, and then their paths.
func mappedFiles(note []byte) []unwind.Mapping {
	const headSize, entrySize = 16, 24
	if len(note) < headSize || le.Uint64(note) > uint64(len(note)-headSize)/entrySize {
		return nil
	}
	count, page := le.Uint64(note), le.Uint64(note[8:])
	entries, paths := words(note[headSize:][:count*entrySize]), note[headSize+count*entrySize:]
	var files []unwind.Mapping
	for ; len(entries) > 0; entries = entries[3:] {
		var path []byte
		path, paths, _ = bytes.Cut(paths, []byte{0})
		if entries[0] < entries[1] {
			files = append(files, unwind.Mapping{Start: entries[0], End: entries[1], Offset: entries[2] * page, Path: string(path)})
		}
	}
	return files
}

// The keys of the auxiliary vector.
const (
	auxEntry        = 9
	auxPlatform     = 15
	auxBasePlatform = 24
	auxRandom       = 25
	auxExecName     = 31
	auxVDSO         = 33
)

// aux returns a value of the auxiliary vector, or 0.
func (n *notes) aux(key uint64) uint64 {
	for pairs := n.auxv; len(pairs) >= 16; pairs = pairs[16:] {
		if le.Uint64(pairs) == key {
			return le.Uint64(pairs[8:])
		}
	}
	return 0
}
