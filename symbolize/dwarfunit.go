package symbolize

import "debug/dwarf"

const addrSize = 8

// A form says how an attribute is stored (DWARF 5, section 7.5.6).
type form uint16

const (
	formAddr          form = 0x01
	formBlock2        form = 0x03
	formBlock4        form = 0x04
	formData2         form = 0x05
	formData4         form = 0x06
	formData8         form = 0x07
	formString        form = 0x08
	formBlock         form = 0x09
	formBlock1        form = 0x0a
	formData1         form = 0x0b
	formFlag          form = 0x0c
	formSdata         form = 0x0d
	formStrp          form = 0x0e
	formUdata         form = 0x0f
	formRefAddr       form = 0x10
	formRef1          form = 0x11
	formRef2          form = 0x12
	formRef4          form = 0x13
	formRef8          form = 0x14
	formRefUdata      form = 0x15
	formIndirect      form = 0x16
	formSecOffset     form = 0x17
	formExprloc       form = 0x18
	formFlagPresent   form = 0x19
	formStrx          form = 0x1a
	formAddrx         form = 0x1b
	formRefSup4       form = 0x1c
	formStrpSup       form = 0x1d
	formData16        form = 0x1e
	formLineStrp      form = 0x1f
	formRefSig8       form = 0x20
	formImplicitConst form = 0x21
	formLoclistx      form = 0x22
	formRnglistx      form = 0x23
	formRefSup8       form = 0x24
	formStrx1         form = 0x25
	formStrx2         form = 0x26
	formStrx3         form = 0x27
	formStrx4         form = 0x28
	formAddrx1        form = 0x29
	formAddrx2        form = 0x2a
	formAddrx3        form = 0x2b
	formAddrx4        form = 0x2c
	formGNURefAlt     form = 0x1f20
	formGNUStrpAlt    form = 0x1f21

	attrMIPSLinkageName dwarf.Attr = 0x2007
)

// A unit is one compiled file's DWARF. A nil unit is empty.
type unit struct {
	d          *debugInfo
	offset     uint64 // in .debug_info
	data       []byte // from its header on
	version    uint64
	offsetSize int
	abbrevs    map[uint64]*abbrev
	root       entry

	scopes *scopeIndex
	lines  *lineTable
	// For variables:
	members map[int][]member // by the position of their structure
	locals  map[int]Variable // by position, without their locations
	globals *unitGlobals
}

type abbrev struct {
	tag      dwarf.Tag
	children bool
	fields   []field
}

type field struct {
	attr dwarf.Attr
	value
}

// A value is an attribute as it is stored; its form is 0 if it is absent.
type value struct {
	form form
	n    uint64 // for formString, its position in the unit
}

// An entry holds the attributes that locate and name code.
type entry struct {
	*abbrev // nil for the entry that ends a list of children
	pos     int

	name, linkageName, origin, specification value
	low, high, ranges, callFile, callLine    value
	sibling                                  value
	// Of a unit's first entry.
	dir, lines, addrBase, strOffsetsBase, rngListsBase value
}

func (d *debugInfo) newUnit(offset uint64, data []byte) *unit {
	const typeUnit, skeletonUnit = 2, 4
	u := &unit{d: d, offset: offset, data: data}
	c := cursor{data: data}
	_, u.offsetSize = c.length()
	var kind, size, abbrevs uint64
	if u.version = c.uint(2); u.version >= 5 {
		kind, size, abbrevs = c.uint(1), c.uint(1), c.uint(u.offsetSize)
	} else {
		abbrevs, size = c.uint(u.offsetSize), c.uint(1)
	}
	if kind == skeletonUnit {
		c.uint(8) // the ID of its .dwo file
	}
	if u.version < 2 || u.version > 5 || size != addrSize || kind == typeUnit {
		return nil
	}
	u.abbrevs = d.readAbbrevs(abbrevs)
	if !u.next(&c, &u.root) || u.root.abbrev == nil {
		return nil
	}
	return u
}

func (d *debugInfo) readAbbrevs(offset uint64) (table map[uint64]*abbrev) {
	d.abbrev.decode(offset, func(c *cursor) {
		table = map[uint64]*abbrev{}
		for code := c.uleb(); code != 0; code = c.uleb() {
			a := &abbrev{tag: dwarf.Tag(c.uleb()), children: c.uint(1) != 0}
			for {
				f := field{dwarf.Attr(c.uleb()), value{form: form(c.uleb())}}
				if f.form == 0 {
					break
				}
				if f.form == formImplicitConst {
					f.n = c.sleb()
				}
				a.fields = append(a.fields, f)
			}
			table[code] = a
		}
	})
	return table
}

// next decodes the entry at c, and reports whether there was a sound one.
func (u *unit) next(c *cursor, e *entry) bool {
	*e = entry{pos: c.pos}
	code := c.uleb()
	if code == 0 {
		return !c.short
	}
	if e.abbrev = u.abbrevs[code]; e.abbrev == nil {
		return false
	}
	for _, f := range e.fields {
		v := u.decode(c, f.value)
		switch f.attr {
		case dwarf.AttrName:
			e.name = v
		case dwarf.AttrLinkageName, attrMIPSLinkageName:
			e.linkageName = v
		case dwarf.AttrAbstractOrigin:
			e.origin = v
		case dwarf.AttrSpecification:
			e.specification = v
		case dwarf.AttrSibling:
			e.sibling = v
		case dwarf.AttrLowpc:
			e.low = v
		case dwarf.AttrHighpc:
			e.high = v
		case dwarf.AttrRanges:
			e.ranges = v
		case dwarf.AttrCallFile:
			e.callFile = v
		case dwarf.AttrCallLine:
			e.callLine = v
		case dwarf.AttrCompDir:
			e.dir = v
		case dwarf.AttrStmtList:
			e.lines = v
		case dwarf.AttrAddrBase:
			e.addrBase = v
		case dwarf.AttrStrOffsetsBase:
			e.strOffsetsBase = v
		case dwarf.AttrRnglistsBase:
			e.rngListsBase = v
		}
	}
	return !c.short
}

func (u *unit) decode(c *cursor, v value) value {
	if v.form == formIndirect {
		v.form = form(c.uleb())
	}
	switch v.form {
	case formFlagPresent, formImplicitConst:
	case formData1, formFlag, formRef1, formStrx1, formAddrx1:
		v.n = c.uint(1)
	case formData2, formRef2, formStrx2, formAddrx2:
		v.n = c.uint(2)
	case formStrx3, formAddrx3:
		v.n = c.uint(3)
	case formData4, formRef4, formRefSup4, formStrx4, formAddrx4:
		v.n = c.uint(4)
	case formAddr, formData8, formRef8, formRefSig8, formRefSup8:
		v.n = c.uint(8)
	case formRefAddr:
		if u.version == 2 {
			v.n = c.uint(addrSize)
			break
		}
		fallthrough
	case formStrp, formLineStrp, formSecOffset, formStrpSup, formGNURefAlt, formGNUStrpAlt:
		v.n = c.uint(u.offsetSize)
	case formSdata:
		v.n = c.sleb()
	case formUdata, formRefUdata, formStrx, formAddrx, formLoclistx, formRnglistx:
		v.n = c.uleb()
	case formString:
		v.n = uint64(c.pos)
		c.cstring()
	case formData16:
		c.bytes(16)
	case formBlock1:
		c.bytes(c.uint(1))
	case formBlock2:
		c.bytes(c.uint(2))
	case formBlock4:
		c.bytes(c.uint(4))
	case formBlock, formExprloc:
		c.bytes(c.uleb())
	default: // its size is unknown, so nothing after it can be read
		c.short = true
	}
	return v
}

// text returns the string that v stands for, or "".
func (u *unit) text(v value) string {
	switch v.form {
	case formString:
		c := cursor{data: u.data, pos: int(v.n)}
		return string(c.cstring())
	case formStrp:
		return u.d.str.text(v.n)
	case formLineStrp:
		return u.d.lineStr.text(v.n)
	case formStrx, formStrx1, formStrx2, formStrx3, formStrx4:
		return u.d.str.text(u.d.strOffsets.uint(u.root.strOffsetsBase.n+v.n*uint64(u.offsetSize), u.offsetSize))
	case formStrpSup, formGNUStrpAlt:
		if sup := u.d.supplement(); sup != nil {
			return sup.str.text(v.n)
		}
	}
	return ""
}

// follow returns the unit and position of the entry that v refers to, or nil.
func (u *unit) follow(v value) (*unit, int) {
	to, pos := u, v.n
	switch v.form {
	case formRef1, formRef2, formRef4, formRef8, formRefUdata:
	case formRefAddr, formGNURefAlt, formRefSup4, formRefSup8:
		d := u.d
		if v.form != formRefAddr {
			d = d.supplement()
		}
		if to = d.unitAround(v.n); to == nil {
			return nil, 0
		}
		pos -= to.offset
	default:
		return nil, 0
	}
	if pos >= uint64(len(to.data)) {
		return nil, 0
	}
	return to, int(pos)
}

func (u *unit) entryAt(pos int) (e entry, ok bool) {
	ok = u.next(&cursor{data: u.data, pos: pos}, &e)
	return e, ok && e.abbrev != nil
}
