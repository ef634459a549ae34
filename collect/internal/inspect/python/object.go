package python

import (
	"encoding/binary"
	"iter"
	"math"
	"unicode/utf8"

	"hangdump/collect/internal/inspect/mem"
)

// An Object is a Python object in another process. Every method checks its type, and
// the zero Object, which stands for one that is not there, has none.
type Object struct {
	in      *interpreter
	address uint64
}

// These offsets are the same in all releases that are read.
const (
	typeAt, sizeAt                        = 8, 16 // of any object
	typeNameAt, basicSizeAt               = 24, 32
	typeFlagsAt, dictOffsetAt             = 168, 288
	dictKeysAt, dictValuesAt, bytesDataAt = 32, 40, 32
)

// Bounds on what a process's memory can make the reader do.
const (
	longestText  = 4 << 10
	largestTable = 1 << 20
	mostEntries  = 4 << 10
)

func (o Object) word(offset int) uint64 { return o.in.r.Word(o.address + uint64(offset)) }

func (o Object) field(offset int) Object { return Object{o.in, o.word(offset)} }

// TypeName returns the name of the object's type, or "".
func (o Object) TypeName() string {
	if o.in == nil || !mem.IsAddress(o.address) {
		return ""
	}
	return o.in.nameOfType(o.word(typeAt))
}

func (in *interpreter) nameOfType(address uint64) string {
	name, ok := in.typeNames[address]
	if !ok {
		name = in.r.Text(in.r.Word(address + typeNameAt))
		in.typeNames[address] = name
	}
	return name
}

// Text returns a string's value, or "".
func (o Object) Text() string {
	if o.TypeName() != "str" {
		return ""
	}
	const stateAt, compact, ascii = 32, 0x20, 0x40
	header := o.in.r.Read(o.address, stateAt+4)
	length, state := header.Word(sizeAt), header.Uint(stateAt)
	width := int(state >> 2 & 7)
	if state&compact == 0 || length > longestText || width != 1 && width != 2 && width != 4 {
		return ""
	}
	dataAt := map[bool]uint64{true: 40, false: 56}[state&ascii != 0]
	if o.in.minor < 12 {
		dataAt = map[bool]uint64{true: 48, false: 72}[state&ascii != 0]
	}
	var text []rune
	for data := o.in.r.Read(o.address+dataAt, int(length)*width); len(data) >= width; data = data[width:] {
		var code [4]byte
		copy(code[:], data[:width])
		text = append(text, rune(binary.LittleEndian.Uint32(code[:])))
	}
	return string(text)
}

func (o Object) bytes() []byte {
	if o.TypeName() != "bytes" || o.word(sizeAt) > largestTable {
		return nil
	}
	return o.in.r.Read(o.address+bytesDataAt, int(o.word(sizeAt)))
}

// Int returns the value of an int or a bool, if it is below 2 to the 60th.
func (o Object) Int() (int64, bool) {
	if name := o.TypeName(); name != "int" && name != "bool" {
		return 0, false
	}
	// The size counts digits of 30 bits, and holds the sign.
	size := int64(o.word(sizeAt))
	digits, negative := max(size, -size), size < 0
	if o.in.minor >= 12 {
		digits, negative = size>>3, size&3 == 2
	}
	if digits < 0 || digits > 2 {
		return 0, false
	}
	data := o.in.r.Read(o.address+sizeAt+8, 4*int(digits))
	n := int64(data.Uint(0)) | int64(data.Uint(4))<<30
	if negative {
		n = -n
	}
	return n, len(data) == 4*int(digits)
}

// Float returns the value of a float.
func (o Object) Float() (float64, bool) {
	if name := o.TypeName(); name != "float" && name != "numpy.float64" {
		return 0, false
	}
	data := o.in.r.Read(o.address+sizeAt, 8)
	return math.Float64frombits(data.Word(0)), data != nil
}

func (o Object) tuple() []Object {
	if o.TypeName() != "tuple" || o.word(sizeAt) > mostEntries {
		return nil
	}
	return o.in.objects(o.address+uint64(o.in.tupleItems), int(o.word(sizeAt)))
}

// objects reads an array of references. From 3.14 on their lowest bits are tags,
// and two of them mark a number that is no object.
func (in *interpreter) objects(address uint64, n int) []Object {
	data := in.r.Read(address, 8*n)
	all := make([]Object, len(data)/8)
	for i := range all {
		if reference := data.Word(8 * i); reference&3 != 3 {
			all[i] = Object{in, reference &^ 3}
		}
	}
	return all
}

// Items yields the entries of a dict whose keys are strings.
func (o Object) Items() iter.Seq2[string, Object] { return named(o.pairs()) }

func named(pairs iter.Seq2[Object, Object]) iter.Seq2[string, Object] {
	return func(yield func(string, Object) bool) {
		for key, value := range pairs {
			if name := key.Text(); name != "" && !yield(name, value) {
				return
			}
		}
	}
}

// pairs yields the keys and values of a dict.
func (o Object) pairs() iter.Seq2[Object, Object] {
	if o.TypeName() != "dict" {
		return func(func(Object, Object) bool) {}
	}
	values := o.word(dictValuesAt)
	if values != 0 && o.in.minor >= 13 {
		values += 8
	}
	return o.in.entries(o.word(dictKeysAt), values)
}

// entries yields those of a dict's keys object. Instances of one class share their
// keys, and then each has its values in an array of its own.
func (in *interpreter) entries(keys, values uint64) iter.Seq2[Object, Object] {
	header := in.r.Read(keys, 40)
	var first, count uint64
	words := 3 // a hash, a key and a value
	switch slots := header.Word(8); {
	case header == nil:
	case in.minor >= 11:
		first, count = 32+1<<(header[9]&63), header.Word(24)
		if header[10] != 0 { // all keys are strings, which know their hashes
			words = 2
		}
	case slots <= math.MaxUint8:
		first, count = 40+slots, header.Word(32)
	case slots <= math.MaxUint16:
		first, count = 40+2*slots, header.Word(32)
	}
	return func(yield func(Object, Object) bool) {
		table := in.objects(keys+first, words*int(min(count, mostEntries)))
		for i := range len(table) / words {
			key, value := table[(i+1)*words-2], table[(i+1)*words-1]
			if values != 0 {
				value = Object{in, in.r.Word(values + 8*uint64(i))}
			}
			if value.address != 0 && !yield(key, value) {
				return
			}
		}
	}
}

// Item returns a dict's value for a key.
func (o Object) Item(key string) Object { return findKey(o.pairs(), key) }

// findKey reads only the keys of the right length, since a dict may have thousands.
func findKey(pairs iter.Seq2[Object, Object], name string) Object {
	length := uint64(utf8.RuneCountInString(name))
	for key, value := range pairs {
		if key.in != nil && key.word(sizeAt) == length && key.Text() == name {
			return value
		}
	}
	return Object{}
}

func find(entries iter.Seq2[string, Object], key string) Object {
	for name, value := range entries {
		if name == key {
			return value
		}
	}
	return Object{}
}

// Attribute returns an attribute that an instance or a module holds itself.
func (o Object) Attribute(name string) Object {
	if o.TypeName() == "" {
		return Object{}
	}
	const inlineValues, managedDict = 1 << 2, 1 << 4
	const dictAt, valuesAt = -24, -32 // before the object, if the interpreter manages its attributes
	class := o.field(typeAt)
	flags := class.word(typeFlagsAt)
	if o.in.minor < 11 || flags&managedDict == 0 {
		if offset := int64(class.word(dictOffsetAt)); offset > 0 {
			return o.field(int(offset)).Item(name)
		}
		return Object{}
	}
	var values uint64
	switch dict := o.word(dictAt); {
	case o.in.minor == 12 && dict&1 != 0:
		values = dict + 1
	case dict != 0:
		return Object{o.in, dict}.Item(name)
	case o.in.minor == 11:
		values = o.word(valuesAt)
	case flags&inlineValues != 0:
		values = o.address + class.word(basicSizeAt) + 8
	}
	if values == 0 {
		return Object{}
	}
	return findKey(o.in.entries(class.word(o.in.cachedKeys), values), name)
}

// IsNone reports whether the object is None.
func (o Object) IsNone() bool { return o.TypeName() == "NoneType" }

// length returns that of a dict, or 0.
func (o Object) length() int {
	const largest = 1 << 24
	if o.TypeName() != "dict" || o.word(sizeAt) > largest {
		return 0
	}
	return int(o.word(sizeAt))
}

// valueOf returns a dict's value for a key that is this very object.
func (o Object) valueOf(key Object) Object {
	for other, value := range o.pairs() {
		if other.address == key.address {
			return value
		}
	}
	return Object{}
}

// element returns one of a tuple or a list.
func (o Object) element(i int) Object {
	const listItemsAt = 24
	name := o.TypeName()
	switch {
	case name != "tuple" && name != "list" || i < 0 || uint64(i) >= o.word(sizeAt):
		return Object{}
	case name == "list":
		return o.field(listItemsAt).field(8 * i)
	}
	return o.field(o.in.tupleItems + 8*i)
}

func (o Object) moduleDict() Object {
	const dictAt = 16
	if o.TypeName() != "module" {
		return Object{}
	}
	return o.field(dictAt)
}
