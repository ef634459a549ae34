package discover

import (
	"debug/elf"
	"path/filepath"
	"slices"
	"strings"

	"hangdump/collect/internal/environ"
	"hangdump/collect/internal/inspect/mem"
	"hangdump/collect/internal/procfs"
	"hangdump/collect/internal/unwind"
)

// currentEnvironment returns the variables that a process has now, or "". The kernel
// shows only those that it began with, which setproctitle overwrites once it has
// copied them, and which lack what a worker has set for itself.
func currentEnvironment(dir procfs.Dir, pid int, s procfs.Stat) environ.Variables {
	maps, err := dir.Maps(s.Layout)
	if err != nil {
		return ""
	}
	// The executable comes first, since it may hold the only live copy of the C library's variable.
	executable := dir.Link("exe")
	address := environAddress(dir.Path("exe"), maps.Files, func(path string) bool { return path == executable })
	for _, m := range maps.Code() {
		if name := filepath.Base(m.Path); address == 0 && (strings.HasPrefix(name, "libc.") || strings.HasPrefix(name, "libc-")) {
			address = environAddress(dir.Path("root")+m.Path, maps.Files, func(path string) bool { return path == m.Path })
		}
	}

	const longest = 256 // enough for those that tell a rank
	memory := mem.NewReader(procfs.Memory(pid))
	var variables []byte
	for entry := memory.Word(address); memory.Word(entry) != 0; entry += 8 {
		text := memory.UpTo(memory.Word(entry), longest)
		if end := slices.Index(text, 0); end >= 0 {
			variables = append(variables, text[:end+1]...)
		}
	}
	if len(variables) == 0 {
		return ""
	}
	return environ.Parse(variables)
}

// environAddress returns where a mapped file has put the variable environ, or 0.
func environAddress(path string, mappings []unwind.Mapping, isFile func(path string) bool) uint64 {
	first := slices.IndexFunc(mappings, func(m unwind.Mapping) bool { return m.Offset == 0 && isFile(m.Path) })
	if first < 0 {
		return 0
	}
	file, err := procfs.OpenRegular(path, mappings[first].Inode)
	if err != nil {
		return 0
	}
	defer file.Close()
	binary, err := elf.NewFile(file)
	if err != nil {
		return 0
	}
	symbols, _ := binary.DynamicSymbols()
	symbol := slices.IndexFunc(symbols, func(s elf.Symbol) bool {
		return (s.Name == "environ" || s.Name == "__environ") && s.Section != elf.SHN_UNDEF
	})
	load := slices.IndexFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_LOAD })
	if symbol < 0 || load < 0 {
		return 0
	}
	return mappings[first].Start - (binary.Progs[load].Vaddr - binary.Progs[load].Off) + symbols[symbol].Value
}
