package text

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	chunkSize = 256 << 10
	// chunksAhead lets the parser go on while the garbage collector has the other core.
	chunksAhead = 16
	// maxLine bounds a line. A longer one keeps its two ends, where a frame has
	// its name and its location.
	maxLine = 32 << 10
)

// A chunk is a run of whole lines, with what can be told of each by itself. All
// else depends on the lines before it, and so cannot be shared between cores.
type chunk struct {
	text    string
	lines   []extent
	heads   []frameHead // of the numbered lines
	hasTags bool        // those of --tag-output
}

// An extent is one line of a chunk.
type extent struct {
	length   int32 // without the line feed
	numbered bool  // as a frame is, maybe after a label of srun's
	quiet    bool  // it surely holds nothing that opens a message
}

// A chunker cuts inputs into chunks. Its buffers are reused from input to input,
// since a folder may hold very many.
type chunker struct {
	raw     *bufio.Reader
	decoded []byte
	lines   []extent
	heads   []frameHead
	hits    []hit
}

// each hands use the chunks of src in order. Reading, unpacking, decoding and
// splitting run on a second core meanwhile, and are over when it returns.
func (b *chunker) each(src io.Reader, openers *keywords, use func(chunk)) (err error) {
	chunks, stop := make(chan chunk, chunksAhead), make(chan struct{})
	var reading sync.WaitGroup
	defer reading.Wait() // also after a panic in use, since the next input needs the buffers
	defer close(stop)
	reading.Go(func() {
		defer close(chunks)
		defer func() {
			if cause := recover(); cause != nil { // in a decompressor
				err = fmt.Errorf("damaged data: %v", cause)
			}
		}()
		err = b.cut(src, func(text string) bool {
			select {
			case chunks <- b.split(scrub(text), openers):
				return true
			case <-stop:
				return false
			}
		})
	})
	for c := range chunks {
		use(c)
	}
	return err
}

// split finds the lines of a text, and looks at each.
func (b *chunker) split(text string, openers *keywords) chunk {
	b.lines, b.heads = b.lines[:0], b.heads[:0]
	for rest := text; rest != ""; {
		line := rest
		if end := strings.IndexByte(rest, '\n'); end >= 0 {
			line, rest = rest[:end], rest[end+1:]
		} else {
			rest = ""
		}
		frame := afterRank(line)
		e := extent{length: int32(len(line)), numbered: isNumbered(frame)}
		if e.numbered { // nothing looks for messages in a frame
			if last := len(b.lines) - 1; last >= 0 && b.lines[last].numbered {
				b.heads[len(b.heads)-1].whole = true
			}
			b.heads = append(b.heads, headOf(frame))
		} else {
			b.hits = openers.find(line, b.hits[:0])
			e.quiet = len(b.hits) == 0
		}
		b.lines = append(b.lines, e)
	}
	return chunk{text, slices.Clone(b.lines), slices.Clone(b.heads), strings.Contains(text, "]<std")}
}

// cut yields the decoded text of src in pieces that end with a line.
func (b *chunker) cut(src io.Reader, yield func(text string) bool) error {
	if b.raw == nil {
		b.raw, b.decoded = bufio.NewReaderSize(nil, 64<<10), make([]byte, chunkSize)
	}
	b.raw.Reset(src)
	decoded := transform.NewReader(b.raw, unicode.BOMOverride(transform.Nop))
	buf, held := b.decoded, 0
	for {
		n, err := decoded.Read(buf[held:])
		held += len(dropNULs(buf[held : held+n]))
		if err != nil {
			yield(string(buf[:held]))
			if errors.Is(err, io.EOF) {
				return nil
			}
			return err
		}
		if held < len(buf) {
			continue
		}
		end := bytes.LastIndexByte(buf, '\n')
		if end < 0 {
			end = bytes.LastIndexByte(buf[:held-1], '\r')
		}
		if end < 0 {
			held = maxLine/2 + copy(buf[maxLine/2:], buf[held-maxLine/2:])
			continue
		}
		if !yield(string(buf[:end+1])) {
			return nil
		}
		held = copy(buf, buf[end+1:])
	}
}

// dropNULs closes the holes that a network file system leaves in a shared log.
func dropNULs(b []byte) []byte {
	first := bytes.IndexByte(b, 0)
	if first < 0 {
		return b
	}
	kept := b[:first]
	for _, c := range b[first:] {
		if c != 0 {
			kept = append(kept, c)
		}
	}
	return kept
}
