package symbolize

import (
	"debug/dwarf"
	"debug/elf"
	"slices"
	"strings"

	"hangdump/symbolize/known"
)

// A Layout says where an object's numbers lie. delve's godwarf cannot make one: it
// needs all of a file's DWARF in memory, and reads every type that a pointer leads to.
type Layout struct {
	Size     uint64
	Scalars  []Scalar
	Pointers []Pointer
}

func (l *Layout) isEmpty() bool { return len(l.Scalars) == 0 && len(l.Pointers) == 0 }

// A Scalar is one number, logical or enumeration.
type Scalar struct {
	Name     string // as the source would spell it: "grid.nx", "this->dt", "state%step"
	Offset   uint64
	Size     int // in bytes, at most 16
	Encoding Encoding
	// A bit field has Bits bits, above the Shift lowest.
	Shift, Bits int
	Enumerators map[uint64]string // by value, cut to Size bytes; nil for any other type
}

// Encoding says what a scalar's bytes mean.
type Encoding uint8

// The encodings.
const (
	Signed Encoding = iota + 1
	Unsigned
	Boolean
	Float    // IEEE 754, of 4, 8 or 16 bytes
	Extended // the x87's 10 bytes
)

// A Pointer leads to another object.
type Pointer struct {
	Offset uint64
	// Reference says that the source treats the object as the variable itself:
	// it is reached by `this`, a reference or a dummy argument.
	Reference bool
	Target    Layout
}

// Bounds on one variable.
const (
	maxScalars    = 256 // in one object
	maxPointers   = 32  // likewise
	maxReferences = 2   // in a row
	maxOffset     = 1 << 40
)

// A member is a part of a structure, or one of its bases.
type member struct {
	name        string // "" for a base or a nameless structure
	of          node
	offset      uint64
	shift, bits int
}

// A flattener lists the scalars of one variable.
type flattener struct {
	fortran bool
	machine elf.Machine
	steps   *int
}

// A place is how an object was reached.
type place struct {
	name       string
	dot        string // what joins a member to the name
	offset     uint64
	depth      int
	references int // how many more may be followed; none, once a pointer was
}

func layoutOf(variable node, name string, steps *int) (l Layout) {
	f := flattener{fortran: variable.isFortran(), machine: variable.d.machine, steps: steps}
	f.object(&l, variable.typeOf(), place{name: name, dot: f.dot("."), references: maxReferences + 1})
	return l
}

func (f flattener) dot(inC string) string {
	if f.fortran {
		return "%"
	}
	return inC
}

func (f flattener) object(l *Layout, of node, at place) {
	t, _ := underlying(of)
	if l.Size, _ = t.constant(dwarf.AttrByteSize); l.Size == 0 {
		l.Size = addrSize // LLVM gives pointers no size
	}
	f.add(l, of, at)
}

// underlying looks through typedefs and qualifiers. It returns the zero node for text and handles.
func underlying(t node) (_ node, isByte bool) {
	for hops := 0; hops < maxNesting && t.exists(); hops++ {
		name := t.text(t.name)
		if known.IsOpaqueType(name) {
			break
		}
		switch t.tag {
		case dwarf.TagTypedef, dwarf.TagConstType, dwarf.TagVolatileType, dwarf.TagRestrictType, dwarf.TagAtomicType:
			isByte = isByte || name == "int8_t" || name == "uint8_t"
			t = t.typeOf()
		default:
			return t, isByte
		}
	}
	return node{}, false
}

func (f flattener) add(l *Layout, of node, at place) {
	if *f.steps--; *f.steps < 0 || at.depth > maxNesting || at.offset > maxOffset || len(l.Scalars) >= maxScalars {
		return
	}
	at.depth++
	t, isByte := underlying(of)
	if !t.exists() {
		return
	}
	switch t.tag {
	case dwarf.TagBaseType, dwarf.TagEnumerationType:
		l.Scalars = append(l.Scalars, f.scalars(t, isByte, at)...)
	case dwarf.TagReferenceType, dwarf.TagRvalueReferenceType:
		f.point(l, t.typeOf(), at, true)
	case dwarf.TagPointerType:
		f.pointer(l, t.typeOf(), at)
	case dwarf.TagStructType, dwarf.TagClassType:
		f.structure(l, t, at)
	}
}

// pointer follows one to a structure. In C, a pointer to a number may be an array, which is never read.
func (f flattener) pointer(l *Layout, to node, at place) {
	target, _ := underlying(to)
	if target.exists() && (f.fortran || target.tag == dwarf.TagStructType || target.tag == dwarf.TagClassType) {
		at.dot = f.dot("->")
		f.point(l, to, at, at.name == "this")
	}
}

func (f flattener) point(l *Layout, to node, at place, reference bool) {
	if at.references == 0 || len(l.Pointers) >= maxPointers {
		return
	}
	p := Pointer{Offset: at.offset, Reference: reference}
	at.offset = 0
	at.references--
	if !reference {
		at.references = 0
	}
	if f.object(&p.Target, to, at); !p.Target.isEmpty() {
		l.Pointers = append(l.Pointers, p)
	}
}

func (f flattener) structure(l *Layout, t node, at place) {
	name := t.text(t.name)
	size, _ := t.constant(dwarf.AttrByteSize)
	switch template := cutTemplateArguments(name); {
	case template == "atomic" && t.isStandard():
		f.add(l, t.firstParameter(), at)
		return
	case (template == "unique_ptr" && size == addrSize || template == "shared_ptr") && t.isStandard():
		if at.dot != "->" {
			f.pointer(l, t.firstParameter(), at)
		}
		return
	case f.fortran && strings.HasPrefix(name, "__class_"): // gfortran's wrapper of a polymorphic object
		if all := t.fields(); len(all) > 0 && all[0].name == "_data" {
			f.point(l, all[0].of.typeOf(), at, true)
		}
		return
	case name != "" && isReserved(template):
		return
	}
	for _, m := range t.fields() {
		part := at
		part.offset += m.offset
		if m.name != "" {
			part.name, part.dot = at.name+at.dot+m.name, f.dot(".")
		}
		before := len(l.Scalars)
		f.add(l, m.of, part)
		if m.bits > 0 && len(l.Scalars) > before {
			s := &l.Scalars[before]
			s.Shift, s.Bits, s.Size = m.shift, m.bits, (m.shift+m.bits+7)/8
		}
	}
}

func (n node) isStandard() bool { return strings.HasPrefix(n.qualifier(n.pos, "", maxHops), "std::") }

func (n node) firstParameter() node {
	for child := range n.inside() {
		if child.tag == dwarf.TagTemplateTypeParameter {
			return child.typeOf()
		}
	}
	return node{}
}

// fields returns a structure's members, and then its bases, whose names they hide.
func (n node) fields() []member {
	if all, ok := n.members[n.pos]; ok {
		return all
	}
	var own, bases []member
	for child := range n.inside() {
		if child.tag != dwarf.TagMember && child.tag != dwarf.TagInheritance {
			continue
		}
		switch m, ok := child.member(); {
		case !ok:
		case child.tag == dwarf.TagMember:
			own = append(own, m)
		default:
			bases = append(bases, m)
		}
	}
	if n.members == nil {
		n.members = map[int][]member{}
	}
	n.members[n.pos] = slices.Concat(own, bases)
	return n.members[n.pos]
}

// member passes over static members and virtual bases, which have no fixed offset.
func (n node) member() (m member, ok bool) {
	m = member{name: n.text(n.name), of: n.typeOf()}
	if m.name != "" && isReserved(m.name) || n.flag(dwarf.AttrArtificial) {
		return m, false
	}
	m.offset, ok = n.constant(dwarf.AttrDataMemberLoc)
	bits, isField := n.constant(dwarf.AttrBitSize)
	if !isField {
		return m, ok && m.offset < maxOffset
	}
	first, ok := n.constant(dwarf.AttrDataBitOffset)
	if !ok { // before DWARF 5, bits are counted from the top of the storage unit
		size, _ := n.constant(dwarf.AttrByteSize)
		fromTop, counted := n.constant(dwarf.AttrBitOffset)
		first, ok = 8*(m.offset+size)-fromTop-bits, counted && size > 0
	}
	m.offset, m.shift, m.bits = first/8, int(first%8), int(bits)
	return m, ok && bits > 0 && bits <= 56 && m.offset < maxOffset
}

// The encodings of base types (DWARF 5, section 7.8).
const (
	encodingBoolean = iota + 2
	encodingComplex
	encodingFloat
	encodingSigned
	encodingSignedChar
	encodingUnsigned
	encodingUnsignedChar
)

// scalars returns what a base type or an enumeration holds: nothing for a character, two for a complex number.
func (f flattener) scalars(t node, isByte bool, at place) []Scalar {
	size, _ := t.constant(dwarf.AttrByteSize)
	s := Scalar{Name: at.name, Offset: at.offset, Size: int(size)}
	encoding, _ := t.constant(dwarf.AttrEncoding)
	if t.tag == dwarf.TagEnumerationType {
		base, _ := underlying(t.typeOf())
		if encoding, _ = base.constant(dwarf.AttrEncoding); encoding == 0 {
			encoding = encodingSigned
		}
		s.Enumerators, isByte = t.enumerators(size), true
	}
	whole := size == 1 || size == 2 || size == 4 || size == 8
	switch {
	case encoding == encodingBoolean && whole:
		s.Encoding = Boolean
	case encoding == encodingSigned && whole, encoding == encodingSignedChar && isByte && whole:
		s.Encoding = Signed
	case encoding == encodingUnsigned && whole, encoding == encodingUnsignedChar && isByte && whole:
		s.Encoding = Unsigned
	case encoding == encodingFloat:
		s.Encoding = floatEncoding(t.text(t.name), size, f.machine)
	case encoding == encodingComplex && (size == 8 || size == 16):
		s.Encoding, s.Size = Float, s.Size/2
		re, im := s, s
		re.Name, im.Name, im.Offset = s.Name+f.dot(".")+"re", s.Name+f.dot(".")+"im", s.Offset+size/2
		return []Scalar{re, im}
	}
	if s.Encoding == 0 {
		return nil
	}
	return []Scalar{s}
}

// floatEncoding returns 0 for a format that is not known. Only its name tells those of 16 bytes apart.
func floatEncoding(name string, size uint64, machine elf.Machine) Encoding {
	switch {
	case size == 4 || size == 8:
		return Float
	case size != 16:
		return 0
	case machine == elf.EM_AARCH64:
		return Float
	case machine != elf.EM_X86_64:
		return 0
	case name == "long double" || name == "real(kind=10)":
		return Extended
	case name == "__float128" || name == "_Float128" || name == "real(kind=16)":
		return Float
	}
	return 0
}

func (n node) enumerators(size uint64) map[uint64]string {
	const most = 1024
	names := map[uint64]string{}
	for child := range n.inside() {
		number, ok := child.constant(dwarf.AttrConstValue)
		if size < 8 {
			number &= 1<<(8*size) - 1
		}
		if name := n.text(child.name); ok && names[number] == "" && !isReserved(name) {
			names[number] = name
		}
		if len(names) == most {
			break
		}
	}
	return names
}
