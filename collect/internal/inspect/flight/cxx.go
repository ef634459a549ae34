package flight

import (
	"iter"
	"unicode/utf8"

	"hangdump/collect/internal/inspect/mem"
)

// An object is a copy of a C++ object, as libstdc++ lays it out since GCC 5.
type object struct {
	mem.Block
	address uint64
	r       *mem.Reader
}

func objectAt(r *mem.Reader, address uint64, size int) object {
	return object{r.Read(address, size), address, r}
}

// The sizes of a std::string and a std::map.
const stringSize, mapSize = 32, 48

// isString reports whether a std::string lies at an offset. A short one points into itself.
func (o object) isString(offset int) bool {
	const longest = 1 << 10
	_, short := o.shortString(offset)
	length, capacity := o.Word(offset+8), o.Word(offset+16)
	return short || mem.IsAddress(o.Word(offset)) && length <= longest && length <= capacity && capacity <= 2*longest
}

// shortString returns a std::string that needs no further read.
func (o object) shortString(offset int) (string, bool) {
	const dataAt, longest = 16, 15
	length := o.Word(offset + 8)
	if o.Word(offset) != o.address+uint64(offset+dataAt) || length > longest || offset+stringSize > len(o.Block) {
		return "", false
	}
	return string(o.Block[offset+dataAt:][:length]), true
}

func (o object) text(offset int) string {
	text, short := o.shortString(offset)
	if !short && o.isString(offset) {
		text = string(o.r.Read(o.Word(offset), int(o.Word(offset+8))))
	}
	if !utf8.ValidString(text) {
		return ""
	}
	return text
}

func (o object) flag(offset int) bool { return offset < len(o.Block) && o.Block[offset] == 1 }

// vector returns the content of a std::vector, or nil if it has more bytes than most.
func (o object) vector(offset, most int) mem.Block {
	if size := o.Word(offset+8) - o.Word(offset); size <= uint64(most) {
		return o.r.Read(o.Word(offset), int(size))
	}
	return nil
}

// numbers returns the content of a c10::SmallVector<int64_t>.
func (o object) numbers(offset int) []int64 {
	const most = 1 << 14
	count := o.Uint(offset + 8)
	if count > most || count > o.Uint(offset+12) {
		return nil
	}
	data := o.r.Read(o.Word(offset), 8*int(count))
	all := make([]int64, len(data)/8)
	for i := range all {
		all[i] = int64(data.Word(8 * i))
	}
	return all
}

// tree yields the pairs of a std::map, each of so many bytes, in no order.
func (o object) tree(offset, size int) iter.Seq[object] {
	const rootAt, countAt, leftAt, rightAt, pairAt, most = 16, 40, 16, 24, 32, 4096
	return func(yield func(object) bool) {
		pending := []uint64{o.Word(offset + rootAt)}
		for left := min(o.Word(offset+countAt), most); left > 0 && len(pending) > 0; pending = pending[1:] {
			node := o.r.Read(pending[0], pairAt+size)
			if node == nil {
				continue
			}
			if left--; !yield(object{node[pairAt:], pending[0] + pairAt, o.r}) {
				return
			}
			pending = append(pending, node.Word(leftAt), node.Word(rightAt))
		}
	}
}

// isMap reports whether a std::map lies at an offset: it is empty, or its root names it as its parent.
func (o object) isMap(offset int) bool {
	header := o.address + uint64(offset) + 8
	if root := o.Word(offset + 16); root != 0 {
		return o.r.Word(root+8) == header
	}
	return o.Word(offset+24) == header && o.Word(offset+32) == header
}
