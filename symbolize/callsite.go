package symbolize

import (
	"cmp"
	"debug/dwarf"
	"slices"
)

// A CallSite is what the compiler recorded of a call's arguments, as DWARF
// expressions that hold in the caller's frame until the call returns.
type CallSite struct {
	Values    map[int][]byte // by the DWARF number of the argument's register
	FrameBase []byte
}

// The forerunners of DWARF 5's entries, which GCC writes for version 4.
const (
	tagGNUCallSite          dwarf.Tag  = 0x4109
	tagGNUCallSiteParameter dwarf.Tag  = 0x410a
	attrGNUCallSiteValue    dwarf.Attr = 0x2111
)

// CallSite returns the record of the call before a return address. Compilers
// write one only for optimised code, and leave out what they have lost track of.
func (b *Binary) CallSite(ret uint64) (site CallSite) {
	d := b.dwarf()
	if d == nil {
		return site
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	defer survive()
	// Of several claims to the code, only one is true, and nothing shows which.
	if claims := d.claims(ret - 1); len(claims) == 1 {
		if u := d.unitAt(claims[0]); u != nil {
			return u.callSite(ret)
		}
	}
	return site
}

// claims returns the sorted offsets of the units that say that they hold an address.
func (d *debugInfo) claims(addr uint64) (offsets []uint64) {
	for _, index := range []func() spans[uint64]{d.listed, d.unlisted} {
		for claim := range index().covering(addr) {
			offsets = append(offsets, claim.value)
		}
		if len(offsets) > 0 {
			break
		}
	}
	slices.Sort(offsets)
	return offsets
}

func (u *unit) callSite(ret uint64) (site CallSite) {
	const opReg0, opReg31 = 0x50, 0x6f
	chain := u.chain(ret - 1)
	if len(chain) == 0 {
		return site
	}
	site = CallSite{Values: map[int][]byte{}, FrameBase: u.expression(&chain[0], dwarf.AttrFrameBase)}
	found := false
	u.walk(chain[0].pos, func(e *entry, depth int) bool {
		switch e.tag {
		case dwarf.TagCallSiteParameter, tagGNUCallSiteParameter:
			value := append(u.expression(e, dwarf.AttrCallValue), u.expression(e, attrGNUCallSiteValue)...)
			if at := u.expression(e, dwarf.AttrLocation); found && len(value) > 0 && len(at) == 1 && at[0] >= opReg0 && at[0] <= opReg31 {
				site.Values[int(at[0]-opReg0)] = value
			}
			return true
		case dwarf.TagCallSite, tagGNUCallSite:
			if !found {
				pc, _ := u.attribute(e, dwarf.AttrCallReturnPC)
				addr, _ := u.address(cmp.Or(pc, e.low))
				found = addr == ret
				return true
			}
		}
		return !found && (depth > 0 || e.pos == chain[0].pos)
	})
	return site
}

// attribute returns any attribute of an entry, and the bytes that it is stored in.
func (u *unit) attribute(e *entry, attr dwarf.Attr) (value, []byte) {
	c := cursor{data: u.data, pos: e.pos}
	c.uleb()
	for _, f := range e.fields {
		start := c.pos
		if v := u.decode(&c, f.value); f.attr == attr && !c.short {
			return v, u.data[start:c.pos]
		}
	}
	return value{}, nil
}

func (u *unit) expression(e *entry, attr dwarf.Attr) []byte {
	v, stored := u.attribute(e, attr)
	if v.form != formExprloc {
		return nil
	}
	c := cursor{data: stored}
	return slices.Clone(c.bytes(c.uleb()))
}
