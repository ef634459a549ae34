package symbolize

import (
	"bytes"
	"debug/elf"
	"io"
	"math"
	"strings"
	"sync"
)

// A section is a part of a file that is read piece by piece. It is not mapped:
// a page fault on a hung file system would halt the Go runtime, where a read
// halts one goroutine. A nil section is empty.
type section struct {
	plain *io.SectionReader

	mu       sync.Mutex
	packed   io.Reader // a compressed section is inflated as far as it is read
	inflated bytes.Buffer
}

// maxInflation bounds a compressed section by the size of its file, so that a
// damaged one cannot take all memory.
const maxInflation = 100

// part returns a range of the file, cut to what the file holds.
func (o *object) part(offset, size uint64) *section {
	if offset > uint64(o.size) {
		return nil
	}
	return &section{plain: io.NewSectionReader(o.data, int64(offset), int64(min(size, uint64(o.size)-offset)))}
}

func (o *object) section(name string) *section {
	s := o.elf.Section(name)
	if rest, ok := strings.CutPrefix(name, ".debug"); ok && s == nil {
		s = o.elf.Section(".zdebug" + rest)
	}
	return o.contents(s)
}

func (o *object) contents(s *elf.Section) *section {
	switch {
	case s == nil || s.Type == elf.SHT_NOBITS:
		return nil
	case s.Flags&elf.SHF_COMPRESSED != 0 || strings.HasPrefix(s.Name, ".zdebug"):
		return &section{packed: io.LimitReader(s.Open(), o.size*maxInflation)}
	}
	return o.part(s.Offset, s.FileSize)
}

// read returns up to n bytes from offset, which the caller must not change.
func (s *section) read(offset, n uint64) []byte {
	if s == nil || offset > math.MaxInt64/2 {
		return nil
	}
	n = min(n, math.MaxInt64/2)
	if s.plain == nil {
		return s.inflate(offset, offset+n)
	}
	size := uint64(s.plain.Size())
	if offset >= size {
		return nil
	}
	data := make([]byte, min(n, size-offset))
	got, _ := s.plain.ReadAt(data, int64(offset)) // a short read is a short section
	return data[:got]
}

func (s *section) inflate(from, to uint64) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	if have := uint64(s.inflated.Len()); have < to {
		_, _ = io.CopyN(&s.inflated, s.packed, int64(to-have)) // damage ends the section early
	}
	data := s.inflated.Bytes()
	return data[min(from, uint64(len(data))):min(to, uint64(len(data)))]
}

func (s *section) all() []byte { return s.read(0, math.MaxUint64) }

// decode runs parse on data of unknown length at offset, again with more of it
// for as long as parse runs out.
func (s *section) decode(offset uint64, parse func(*cursor)) {
	for n := uint64(512); ; n *= 16 {
		c := cursor{data: s.read(offset, n)}
		if parse(&c); !c.short || uint64(len(c.data)) < n {
			return
		}
	}
}

// text returns the NUL-terminated string at offset.
func (s *section) text(offset uint64) (text string) {
	s.decode(offset, func(c *cursor) { text = string(c.cstring()) })
	return text
}

// uint returns the number of size bytes at offset.
func (s *section) uint(offset uint64, size int) uint64 {
	c := cursor{data: s.read(offset, uint64(size))}
	return c.uint(size)
}

// record returns the length-prefixed DWARF record at offset, with its prefix.
func (s *section) record(offset uint64) []byte {
	c := cursor{data: s.read(offset, 12)}
	length, _ := c.length()
	if c.short {
		return nil
	}
	return s.read(offset, uint64(c.pos)+length)
}

// A cursor decodes little-endian data. Past the end it gives zeros, and sets short.
type cursor struct {
	data  []byte
	pos   int
	short bool
}

func (c *cursor) more() bool { return c.pos < len(c.data) }

func (c *cursor) bytes(n uint64) []byte {
	if n > uint64(len(c.data)-c.pos) {
		c.pos, c.short = len(c.data), true
		return nil
	}
	c.pos += int(n)
	return c.data[c.pos-int(n) : c.pos]
}

func (c *cursor) uint(size int) (v uint64) {
	for i, b := range c.bytes(uint64(size)) {
		v |= uint64(b) << (8 * i)
	}
	return v
}

func (c *cursor) uleb() (v uint64) {
	for shift := 0; c.more(); shift += 7 {
		b := c.data[c.pos]
		c.pos++
		v |= uint64(b&0x7f) << shift
		if b < 0x80 {
			return v
		}
	}
	c.short = true
	return 0
}

// sleb returns a signed number's two's complement.
func (c *cursor) sleb() uint64 {
	start := c.pos
	v := c.uleb()
	if bits := 7 * (c.pos - start); !c.short && bits < 64 && c.data[c.pos-1]&0x40 != 0 {
		v |= math.MaxUint64 << bits
	}
	return v
}

func (c *cursor) cstring() []byte {
	n := bytes.IndexByte(c.data[c.pos:], 0)
	if n < 0 {
		return c.bytes(math.MaxUint64)
	}
	return c.bytes(uint64(n) + 1)[:n]
}

// length reads the start of a DWARF record, which also sets the size of its offsets.
func (c *cursor) length() (length uint64, offsetSize int) {
	if length = c.uint(4); length != math.MaxUint32 {
		return length, 4
	}
	return c.uint(8), 8
}
