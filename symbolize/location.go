package symbolize

import (
	"debug/dwarf"
	"encoding/binary"
	"slices"

	"github.com/go-delve/delve/pkg/dwarf/loclist"
	"github.com/go-delve/delve/pkg/dwarf/op"
)

// A Location is where an object's bytes are at one address of the code. It is nil if they are nowhere.
type Location []Piece

// A Piece is the next bytes of an object.
type Piece struct {
	Size     uint64 // 0 if it is the whole object
	Kind     PieceKind
	Register int     // of InRegister
	Bytes    []byte  // of Constant
	Program  Program // of InMemory, where it gives the address, and of Computed
}

// PieceKind says where a piece is.
type PieceKind uint8

// The kinds of piece.
const (
	Absent PieceKind = iota // optimised out, or described in a way that is not understood
	InMemory
	InRegister
	Computed
	Constant
)

// A Program is a DWARF expression that delve's package op can run, and that ends.
type Program struct {
	Code      []byte
	Registers []int // that it reads
	UsesBase  bool  // it reads the frame base
	Loads     bool  // it reads memory
}

// AtEntry is added to a register's number to stand for the value that it had when the function was entered.
const AtEntry = 128

// Operators that op lacks, with the forerunners that GCC writes for DWARF 4.
const (
	opAddrx         op.Opcode = 0xa1
	opEntryValue    op.Opcode = 0xa3
	opConstType     op.Opcode = 0xa4
	opRegvalType    op.Opcode = 0xa5
	opGNUEntryValue op.Opcode = 0xf3
	opGNUConstType  op.Opcode = 0xf4
	opGNURegvalType op.Opcode = 0xf5
)

// location returns what an attribute says of addr, and whether it is a list by address.
func (n node) location(attr dwarf.Attr, addr uint64) (_ Location, listed bool) {
	switch v := n.own(attr); v.form {
	case 0:
		return nil, false
	case formLoclistx:
		table := (node{n.unit, n.root}).own(dwarf.AttrLoclistsBase).n
		offset := table + n.d.locLists.uint(table+v.n*uint64(n.offsetSize), n.offsetSize)
		return n.parseLocation(n.listedAt(offset, addr)), true
	case formSecOffset, formData4, formData8:
		return n.parseLocation(n.listedAt(v.n, addr)), true
	}
	return n.parseLocation(n.block(attr)), false
}

// listedAt returns the expression for addr in the location list at an offset, or nil.
func (u *unit) listedAt(offset, addr uint64) []byte {
	const longest = 4 << 20
	lists := u.d.loc
	if u.version >= 5 {
		lists = u.d.locLists
	}
	for size := uint64(1 << 10); size <= longest; size *= 16 {
		data := lists.read(offset, size)
		found, ended := u.search(data, addr)
		// An expression that lies at the very end may have been cut.
		if whole := uint64(len(data)) < size; whole || ended && (found == nil || cap(found) > len(found)) {
			return found
		}
	}
	return nil
}

// search gives loclist the beginning of one list, and reports whether that was enough.
func (u *unit) search(list []byte, addr uint64) (expression []byte, ended bool) {
	defer survive()
	base, _ := u.address(u.root.low)
	var found *loclist.Entry
	var err error
	if u.version < 5 {
		found, err = loclist.NewDwarf2Reader(slices.Clip(list), addrSize).Find(0, 0, base, addr, nil)
	} else {
		header := []byte{0, 0, 0, 0, 5, 0, addrSize, 0} // stands in for the section's
		table := u.d.addresses().GetSubsection(u.root.addrBase.n)
		found, err = loclist.NewDwarf5Reader(slices.Clip(append(header, list...))).Find(len(header), 0, base, addr, table)
	}
	if err != nil || found == nil {
		return nil, err == nil
	}
	return found.Instr, true
}

// constantValue returns the location of a variable that the compiler has replaced by its value.
// Named constants are left out: they cannot differ.
func (n node) constantValue() Location {
	if t := n.typeOf(); !t.exists() || t.tag == dwarf.TagConstType {
		return nil
	}
	if number, ok := n.constant(dwarf.AttrConstValue); ok {
		return Location{{Kind: Constant, Bytes: binary.LittleEndian.AppendUint64(nil, number)}}
	}
	if data := n.block(dwarf.AttrConstValue); len(data) > 0 {
		return Location{{Kind: Constant, Bytes: slices.Clone(data)}}
	}
	return nil
}

// An operator is one step of an expression, as op can run it.
type operator struct {
	code     op.Opcode
	bytes    []byte
	register int    // that it names, or -1
	number   uint64 // a piece's size, or an address
	data     []byte // an implicit value
	typed    bool   // its result is no integer, so nothing may be computed from it
	changed  bool   // its length differs from that in the file, which breaks any jump
}

// parseLocation cuts an expression into pieces. op's own are not used, since they give an absent piece as zero.
func (u *unit) parseLocation(expression []byte) (l Location) {
	const longest = 1 << 10
	if len(expression) > longest {
		return nil
	}
	var steps []operator
	for c := (cursor{data: expression}); c.more(); {
		next, ok := u.operator(&c)
		if !ok {
			return l // the pieces so far stand
		}
		if next.code != op.DW_OP_piece {
			steps = append(steps, next)
			continue
		}
		if next.number == 0 || next.number > maxOffset {
			return l
		}
		piece := pieceOf(steps)
		piece.Size = next.number
		l, steps = append(l, piece), nil
	}
	if piece := pieceOf(steps); l == nil && piece.Kind != Absent {
		return Location{piece}
	}
	return l
}

func pieceOf(steps []operator) Piece {
	if len(steps) == 0 {
		return Piece{}
	}
	kind, last := InMemory, steps[len(steps)-1]
	switch {
	case len(steps) == 1 && namesRegister(last.code):
		return Piece{Kind: InRegister, Register: last.register}
	case len(steps) == 1 && last.code == op.DW_OP_implicit_value:
		return Piece{Kind: Constant, Bytes: slices.Clone(last.data)}
	case last.code == op.DW_OP_stack_value:
		kind, steps = Computed, steps[:len(steps)-1]
	}
	var p Program
	jumps, changed := false, false
	for _, s := range steps {
		ends := namesRegister(s.code) || s.code == op.DW_OP_implicit_value || s.code == op.DW_OP_stack_value
		if ends || s.typed && len(steps) > 1 {
			return Piece{}
		}
		p.Code = append(p.Code, s.bytes...)
		if s.register >= 0 {
			p.Registers = append(p.Registers, s.register)
		}
		p.UsesBase = p.UsesBase || s.code == op.DW_OP_fbreg
		p.Loads = p.Loads || s.code == op.DW_OP_deref || s.code == op.DW_OP_deref_size
		jumps, changed = jumps || s.code == op.DW_OP_bra || s.code == op.DW_OP_skip, changed || s.changed
	}
	if jumps && changed {
		return Piece{}
	}
	return Piece{Kind: kind, Program: p}
}

func namesRegister(code op.Opcode) bool {
	return code == op.DW_OP_regx || op.DW_OP_reg0 <= code && code <= op.DW_OP_reg31
}

// operator decodes the next one, and reports whether it is understood.
func (u *unit) operator(c *cursor) (o operator, ok bool) {
	start := c.pos
	o = operator{code: op.Opcode(c.uint(1)), register: -1}
	register := func() int { return int(min(c.uleb(), 2*AtEntry)) }
	switch code := o.code; {
	case op.DW_OP_lit0 <= code && code <= op.DW_OP_lit31:
	case op.DW_OP_reg0 <= code && code <= op.DW_OP_reg31:
		o.register = int(code - op.DW_OP_reg0)
	case op.DW_OP_breg0 <= code && code <= op.DW_OP_breg31:
		o.register = int(code - op.DW_OP_breg0)
		c.sleb()
	case code == op.DW_OP_regx:
		o.register = register()
	case code == op.DW_OP_bregx:
		o.register = register()
		c.sleb()
	case code == op.DW_OP_addr:
		o.number = c.uint(addrSize)
		return addressOperator(o.number, false), !c.short && o.number != 0
	case code == opAddrx:
		o.number = u.indexedAddress(c.uleb())
		return addressOperator(o.number, true), !c.short && o.number != 0
	case code == opEntryValue || code == opGNUEntryValue:
		return u.entryValue(c.bytes(c.uleb()))
	case code == opRegvalType || code == opGNURegvalType:
		o = registerOperator(register(), true)
		c.uleb()
		return o, !c.short && o.register < AtEntry
	case code == opConstType || code == opGNUConstType:
		c.uleb()
		size := int(c.uint(1))
		o.bytes, o.typed = binary.LittleEndian.AppendUint64([]byte{byte(op.DW_OP_const8u)}, c.uint(size)), true
		return o, !c.short && size <= 8
	case code == op.DW_OP_implicit_value:
		o.data = c.bytes(c.uleb())
	case code == op.DW_OP_piece:
		o.number = c.uleb()
	case code == op.DW_OP_bra || code == op.DW_OP_skip:
		if int16(c.uint(2)) < 0 {
			return o, false
		}
	case !skipOperand(code, c):
		return o, false
	}
	o.bytes = c.data[start:c.pos]
	return o, !c.short && o.register < AtEntry
}

// skipOperand passes over the operand of an operator that op runs as it stands, and reports whether this is one.
func skipOperand(code op.Opcode, c *cursor) bool {
	switch code {
	case op.DW_OP_const1u, op.DW_OP_const1s, op.DW_OP_pick, op.DW_OP_deref_size:
		c.uint(1)
	case op.DW_OP_const2u, op.DW_OP_const2s:
		c.uint(2)
	case op.DW_OP_const4u, op.DW_OP_const4s:
		c.uint(4)
	case op.DW_OP_const8u, op.DW_OP_const8s:
		c.uint(8)
	case op.DW_OP_constu, op.DW_OP_consts, op.DW_OP_plus_uconst, op.DW_OP_fbreg:
		c.uleb()
	case op.DW_OP_deref, op.DW_OP_dup, op.DW_OP_drop, op.DW_OP_over, op.DW_OP_swap, op.DW_OP_rot,
		op.DW_OP_abs, op.DW_OP_and, op.DW_OP_div, op.DW_OP_minus, op.DW_OP_mul, op.DW_OP_neg, op.DW_OP_not,
		op.DW_OP_or, op.DW_OP_plus, op.DW_OP_shl, op.DW_OP_shr, op.DW_OP_shra, op.DW_OP_xor,
		op.DW_OP_eq, op.DW_OP_ge, op.DW_OP_gt, op.DW_OP_le, op.DW_OP_lt, op.DW_OP_ne,
		op.DW_OP_call_frame_cfa, op.DW_OP_stack_value:
	default:
		return false
	}
	return true
}

func addressOperator(addr uint64, changed bool) operator {
	code := binary.LittleEndian.AppendUint64([]byte{byte(op.DW_OP_addr)}, addr)
	return operator{code: op.DW_OP_addr, bytes: code, register: -1, number: addr, changed: changed}
}

func registerOperator(register int, typed bool) operator {
	code := append(binary.AppendUvarint([]byte{byte(op.DW_OP_bregx)}, uint64(register)), 0)
	return operator{code: op.DW_OP_bregx, bytes: code, register: register, typed: typed, changed: true}
}

// entryValue takes the one form that compilers write: a register alone.
func (u *unit) entryValue(expression []byte) (operator, bool) {
	c := cursor{data: expression}
	inner, ok := u.operator(&c)
	if !ok || c.more() || inner.register < 0 || inner.register >= AtEntry || !namesRegister(inner.code) && !inner.typed {
		return inner, false
	}
	return registerOperator(AtEntry+inner.register, inner.typed), true
}

// Passed returns how to compute what the call before a return address has put in a
// register, in the caller's frame. It gives none that reads memory, which may have changed.
func (b *Binary) Passed(ret uint64, register int) (Program, bool) {
	// No unit's table of addresses is at hand, and an empty one refuses such an operator.
	l := (&unit{d: new(debugInfo)}).parseLocation(b.CallSite(ret).Values[register])
	if len(l) != 1 || l[0].Kind != InMemory || l[0].Size != 0 || l[0].Program.Loads {
		return Program{}, false
	}
	return l[0].Program, true
}
