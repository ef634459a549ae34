package unwind

import "slices"

// A floatSet is the layout of the kernel's NT_PRFPREG register set.
type floatSet struct {
	first, count int  // in DWARF numbers
	offset, size int  // of the first register, and of each, in bytes
	widened      bool // a register holds a float32 as a float64
}

// Floats holds the floating-point registers of a thread.
type Floats struct {
	set  floatSet
	data []byte
}

// Floats reads the kernel's NT_PRFPREG register set, as ptrace and cores have it. It returns nil if that is too short.
func (c *CPU) Floats(set []byte) *Floats {
	end := c.floats.offset + c.floats.count*c.floats.size
	if len(set) < end {
		return nil
	}
	return &Floats{c.floats, slices.Clone(set[c.floats.offset:end])}
}

// Get returns the bytes of a register that holds an object of some size, or nil if they are not known.
func (f *Floats) Get(n int, objectSize uint64) []byte {
	if f == nil || n < f.set.first || n >= f.set.first+f.set.count || f.set.widened && objectSize != wordSize {
		return nil
	}
	return f.data[(n-f.set.first)*f.set.size:][:f.set.size]
}
