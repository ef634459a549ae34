package symbolize

import (
	"cmp"
	"debug/elf"
	"slices"
	"sync"

	"github.com/go-delve/delve/pkg/dwarf/godwarf"
)

// debugInfo is the DWARF of one file, read one unit at a time. debug/dwarf
// wants whole sections in memory and decodes every unit's abbreviations before
// it answers, which for a large program is gigabytes and seconds; and it cannot
// follow dwz. So only its line table reader is used. A nil debugInfo is empty.
type debugInfo struct {
	info, abbrev, aranges, line, str, lineStr, strOffsets, addr, ranges, rngLists, loc, locLists *section

	machine     elf.Machine
	supplement  func() *debugInfo
	lineStrings func() []byte
	starts      func() []uint64      // the offset of every unit
	listed      func() spans[uint64] // unit offsets by address, from .debug_aranges
	unlisted    func() spans[uint64] // the same for the units that it leaves out
	addresses   func() *godwarf.DebugAddrSection
	definitions func() *definitions

	mu    sync.Mutex // guards units and all in them, and those of the supplement
	units map[uint64]*unit
}

func (b *Binary) readDebugInfo() *debugInfo {
	o := b.object
	if o.section(".debug_info") == nil {
		if b.isRuntime() {
			return nil
		}
		o = b.separate()
	}
	d := newDebugInfo(o)
	if d != nil {
		d.supplement = lazy(func() *debugInfo { return newDebugInfo(b.cache.findSupplement(o)) })
	}
	return d
}

func newDebugInfo(o *object) *debugInfo {
	if o == nil {
		return nil
	}
	d := &debugInfo{
		info: o.section(".debug_info"), abbrev: o.section(".debug_abbrev"), aranges: o.section(".debug_aranges"),
		line: o.section(".debug_line"), str: o.section(".debug_str"), lineStr: o.section(".debug_line_str"),
		strOffsets: o.section(".debug_str_offsets"), addr: o.section(".debug_addr"),
		ranges: o.section(".debug_ranges"), rngLists: o.section(".debug_rnglists"),
		loc: o.section(".debug_loc"), locLists: o.section(".debug_loclists"),
		machine:    o.elf.Machine,
		supplement: func() *debugInfo { return nil },
		units:      map[uint64]*unit{},
	}
	d.lineStrings = lazy(d.lineStr.all)
	d.starts = lazy(d.readStarts)
	d.listed = lazy(d.readAranges)
	d.unlisted = lazy(d.indexUnlisted)
	d.addresses = lazy(func() *godwarf.DebugAddrSection { return godwarf.ParseAddr(d.addr.all()) })
	d.definitions = lazy(d.indexDefinitions)
	return d
}

// frames returns what the DWARF says of addr, innermost first, or nothing.
func (d *debugInfo) frames(addr uint64) []Frame {
	if d == nil {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	defer survive()
	for _, index := range []func() spans[uint64]{d.listed, d.unlisted} {
		// Each unit that compiled an inline function may claim the one copy that was kept.
		claims := slices.SortedFunc(index().covering(addr), func(a, b span[uint64]) int { return cmp.Compare(a.value, b.value) })
		for _, claim := range claims {
			if frames := d.unitAt(claim.value).frames(addr); frames != nil {
				return frames
			}
		}
	}
	return nil
}

// unitAt returns the unit that starts at offset, or nil.
func (d *debugInfo) unitAt(offset uint64) *unit {
	u, ok := d.units[offset]
	if !ok {
		u = d.newUnit(offset, d.info.record(offset))
		d.units[offset] = u
	}
	return u
}

// unitAround returns the unit that holds the entry at offset, or nil.
func (d *debugInfo) unitAround(offset uint64) *unit {
	if d == nil {
		return nil
	}
	i, _ := slices.BinarySearch(d.starts(), offset)
	if i == 0 {
		return nil
	}
	return d.unitAt(d.starts()[i-1])
}

func (d *debugInfo) readStarts() (starts []uint64) {
	for offset := uint64(0); ; {
		c := cursor{data: d.info.read(offset, 12)}
		length, _ := c.length()
		next := offset + uint64(c.pos) + length
		if c.short || length == 0 || next <= offset {
			return starts
		}
		starts, offset = append(starts, offset), next
	}
}

func (d *debugInfo) readAranges() (index spans[uint64]) {
	for all := (cursor{data: d.aranges.all()}); all.more(); {
		begin := all.pos
		length, offsetSize := all.length()
		prefix := all.pos - begin
		c := cursor{data: all.bytes(length)}
		c.uint(2) // version
		unit := c.uint(offsetSize)
		if c.uint(1) != addrSize || c.uint(1) != 0 {
			continue
		}
		c.bytes(uint64(-(prefix + c.pos) & (2*addrSize - 1)))
		for c.more() {
			start := c.uint(addrSize)
			index.add(start, start+c.uint(addrSize), unit)
		}
	}
	index.sort()
	return index
}

// indexUnlisted reads the first entry of each unit that .debug_aranges lacks,
// as it does all that LLVM compiled.
func (d *debugInfo) indexUnlisted() (index spans[uint64]) {
	const firstEntry = 4 << 10
	listed := map[uint64]bool{}
	for _, s := range d.listed() {
		listed[s.value] = true
	}
	for _, offset := range d.starts() {
		if listed[offset] {
			continue
		}
		if u := d.newUnit(offset, d.info.read(offset, firstEntry)); u != nil {
			u.eachRange(&u.root, func(start, end uint64) { index.add(start, end, offset) })
		}
	}
	index.sort()
	return index
}
