package exefit

import (
	"debug/elf"
	"slices"
	"strings"

	"hangdump/collect/internal/unwind"
	"hangdump/collect/snapshot"
	"hangdump/symbolize"
)

// An executable is the file that stands for the main program.
type executable struct {
	*symbolize.Binary
	cpu      *unwind.CPU // nil if its code cannot be read
	code     []*elf.Prog
	searches map[string]search
	symbols  []string // sorted; read when first needed
	interner snapshot.Interner
}

func newExecutable(b *symbolize.Binary) *executable {
	x := &executable{Binary: b, cpu: unwind.CPUOf(b.ELF().Machine), searches: map[string]search{}}
	for _, p := range b.ELF().Progs {
		if p.Type != elf.PT_LOAD || p.Flags&elf.PF_X == 0 {
			continue
		}
		// Damaged headers must not promise more than there is to search.
		if n, _ := p.ReadAt(make([]byte, 1), int64(p.Filesz-1)); n == 1 {
			x.code = append(x.code, p)
		}
	}
	return x
}

func (x *executable) isCode(addr uint64) bool {
	return slices.ContainsFunc(x.code, func(p *elf.Prog) bool { return addr-p.Vaddr <= p.Filesz })
}

// isSignalFrame finds the C library's signal frame in a static executable.
func (x *executable) isSignalFrame(addr uint64) bool {
	fde := x.UnwindEntry(addr)
	return fde != nil && strings.Contains(fde.CIE.Augmentation, "S")
}

func (x *executable) hasSymbols() bool {
	_, ok := x.Lookup("_start")
	return ok && x.ELF().SectionByType(elf.SHT_SYMTAB) != nil
}

// startingWith returns the function symbols that begin with prefix.
func (x *executable) startingWith(prefix string) []string {
	if x.symbols == nil {
		x.symbols = []string{}
		for fn := range x.Functions() {
			x.symbols = append(x.symbols, fn.Name)
		}
		slices.Sort(x.symbols)
	}
	first, _ := slices.BinarySearch(x.symbols, prefix)
	end := first
	for end < len(x.symbols) && strings.HasPrefix(x.symbols[end], prefix) {
		end++
	}
	return x.symbols[first:end]
}
