// Package wire carries agents' messages over a standard output that many
// agents share with whatever else a launcher or a login script prints.
//
// srun keeps lines of up to 1024 bytes whole and mixes longer ones, so each
// line is short and says all about itself:
//
//	@hangdump NODE KIND MESSAGE CHUNK BASE64 CRC32
//
// The shell around an agent adds lines that have only a node and a signal:
//
//	@hangdump NODE here
package wire

import (
	"encoding/base64"
	"fmt"
	"hash/crc32"
	"io"
)

// Marker begins a record. It may stand anywhere in a line.
const Marker = "@hangdump "

// What the shell around an agent says.
const (
	Here   = "here"   // the node runs commands
	Absent = "absent" // it does not have the binary
	Exited = "exited" // the agent is gone; its exit status follows
	// OutOfMemory stands in the place of that status if the kernel killed the agent for lack of memory.
	OutOfMemory = "oom"
)

// The kinds of record that an agent writes.
const (
	more = "more" // a chunk of a message
	last = "last" // a message's last chunk
	end  = "end"  // no message follows; the payload is the agent's error, if any
)

const (
	maxLine = 999
	// overhead is the most that a record takes beside its node's name and its payload.
	overhead = len(Marker) + len(" more 4294967295 4294967295  ffffffff\n")
	// maxMessage is far above a node's share of any job.
	maxMessage = 256 << 20
)

// A Writer is an agent's end of the protocol.
type Writer struct {
	out      io.Writer
	node     string
	messages int
	line     []byte
}

// NewWriter returns a Writer for a node whose name has at most 255 bytes and no blank.
func NewWriter(out io.Writer, node string) *Writer { return &Writer{out: out, node: node} }

// Send writes one message.
func (w *Writer) Send(message []byte) error {
	chunk, room := 0, w.room()
	for ; len(message) > room; chunk++ {
		if err := w.record(more, chunk, message[:room]); err != nil {
			return err
		}
		message = message[room:]
	}
	err := w.record(last, chunk, message)
	w.messages++
	return err
}

// End says that no message follows, and with a failure why.
func (w *Writer) End(failure error) error {
	var text []byte
	if failure != nil {
		text = []byte(failure.Error())
	}
	return w.record(end, 0, text[:min(len(text), w.room())])
}

func (w *Writer) room() int {
	return base64.RawStdEncoding.DecodedLen(maxLine - overhead - len(w.node))
}

// record makes one write for a line, so that no other writer can cut into it.
func (w *Writer) record(kind string, chunk int, payload []byte) error {
	w.line = fmt.Appendf(w.line[:0], "%s%s %s %d %d ", Marker, w.node, kind, w.messages, chunk)
	w.line = base64.RawStdEncoding.AppendEncode(w.line, payload)
	w.line = fmt.Appendf(w.line, " %08x\n", crc32.ChecksumIEEE(w.line))
	_, err := w.out.Write(w.line)
	return err
}
