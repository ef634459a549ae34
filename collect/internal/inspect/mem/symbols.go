package mem

import "hangdump/collect/internal/unwind"

// Symbols finds variables in some of a process's modules. The executable must come
// first, as for the dynamic linker: it may hold the only live copy of a library's variable.
type Symbols []*unwind.Module

// Address returns where the process has a variable or function, or 0.
func (s Symbols) Address(name string) uint64 {
	for _, m := range s {
		if symbol, ok := m.Binary.Lookup(name); ok {
			return m.Bias + symbol.Start
		}
	}
	return 0
}
