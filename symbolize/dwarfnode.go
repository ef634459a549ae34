package symbolize

import (
	"cmp"
	"debug/dwarf"
	"iter"
)

// A node is an entry with its unit, which a reference may have left. The zero node has no attributes.
type node struct {
	*unit
	entry
}

func (u *unit) nodeAt(pos int) node {
	if u == nil {
		return node{}
	}
	if e, ok := u.entryAt(pos); ok {
		return node{u, e}
	}
	return node{}
}

func (n node) exists() bool { return n.unit != nil }

// own returns an attribute of the entry itself.
func (n node) own(attr dwarf.Attr) value {
	if !n.exists() {
		return value{}
	}
	v, _ := n.attribute(&n.entry, attr)
	return v
}

func (n node) flag(attr dwarf.Attr) bool {
	v := n.own(attr)
	return v.form == formFlagPresent || v.form == formFlag && v.n != 0
}

// constant returns an attribute that is a plain number.
func (n node) constant(attr dwarf.Attr) (uint64, bool) {
	switch v := n.own(attr); v.form {
	case formData1, formData2, formData4, formData8, formSdata, formUdata, formImplicitConst:
		return v.n, true
	}
	return 0, false
}

// block returns an attribute that is an expression or other bytes, which the caller must not change.
func (n node) block(attr dwarf.Attr) []byte {
	v, stored := n.attribute(&n.entry, attr)
	c := cursor{data: stored}
	switch v.form {
	case formBlock1:
		return c.bytes(c.uint(1))
	case formBlock2:
		return c.bytes(c.uint(2))
	case formBlock4:
		return c.bytes(c.uint(4))
	case formBlock, formExprloc:
		return c.bytes(c.uleb())
	}
	return nil
}

func (n node) referent(v value) node {
	if !n.exists() {
		return node{}
	}
	u, pos := n.follow(v)
	return u.nodeAt(pos)
}

// holder returns the entry that has an attribute: this one, or one that it completes.
func (n node) holder(attr dwarf.Attr) node {
	for range maxHops {
		if !n.exists() || n.own(attr).form != 0 {
			return n
		}
		n = n.referent(cmp.Or(n.origin, n.specification))
	}
	return node{}
}

func (n node) label() string {
	if n = n.holder(dwarf.AttrName); !n.exists() {
		return ""
	}
	return n.text(n.name)
}

func (n node) typeOf() node {
	n = n.holder(dwarf.AttrType)
	return n.referent(n.own(dwarf.AttrType))
}

// inside yields the entries directly below n.
func (n node) inside() iter.Seq[node] {
	return func(yield func(node) bool) {
		if !n.exists() || !n.children {
			return
		}
		var e entry
		c := cursor{data: n.data, pos: n.pos}
		n.next(&c, &e)
		for depth := 1; depth > 0 && n.next(&c, &e); {
			if e.abbrev == nil {
				depth--
				continue
			}
			if depth == 1 && !yield(node{n.unit, e}) {
				return
			}
			if to, pos := n.follow(e.sibling); to == n.unit && pos >= c.pos {
				c.pos = pos
			} else if e.children {
				depth++
			}
		}
	}
}

// isFortran goes by the language codes of Fortran 77 to 2023.
func (u *unit) isFortran() bool {
	switch language, _ := (node{u, u.root}).constant(dwarf.AttrLanguage); language {
	case 0x07, 0x08, 0x0e, 0x22, 0x23, 0x2d, 0x39:
		return true
	}
	return false
}
