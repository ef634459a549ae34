package wire

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"errors"
	"hash/crc32"
	"io"
	"slices"
	"strconv"
)

// Ending says how a node's stream ended.
type Ending uint8

// The ways in which a stream ends.
const (
	Cut      Ending = iota // the agent died, or some of its output was lost
	Complete               // every message came
	Failed                 // the agent gave up, and said why
	NoBinary               // the agent could not be started
	NoMemory               // the kernel killed the agent for lack of memory
)

// A Stream is all that one node sent.
type Stream struct {
	Node     string
	Messages [][]byte // those that came whole, in order
	Ending   Ending
	Detail   string // why it is Cut or Failed
}

// A Listener is told of each node once when it is first heard, and once when its stream ends.
type Listener interface {
	Heard(node string)
	Ended(Stream)
}

// A stream is a Stream that is being put together.
type stream struct {
	Stream
	open           bool
	message, chunk int // the record that is expected next
	partial        []byte
}

// Read passes on the streams of the given nodes until in ends. All else is noise.
func Read(in io.Reader, nodes []string, listener Listener) {
	streams := make(map[string]*stream, len(nodes))
	for _, node := range nodes {
		streams[node] = nil
	}
	lines := bufio.NewReaderSize(in, 64<<10)
	for {
		// A line that overfills the buffer comes in pieces, which fail their checksums.
		line, err := lines.ReadSlice('\n')
		if record := lastRecord(line); record != nil {
			node, rest, _ := bytes.Cut(record[len(Marker):], []byte(" "))
			s, known := streams[string(node)]
			if known && s == nil {
				s = &stream{Stream: Stream{Node: string(node)}, open: true}
				streams[s.Node] = s
				listener.Heard(s.Node)
			}
			if known && s.open && s.take(record, rest) {
				listener.Ended(s.Stream)
				*s = stream{}
			}
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			break
		}
	}
	for _, node := range nodes {
		if s := streams[node]; s != nil && s.open {
			s.Detail, s.open = "the agent's output was cut short", false
			listener.Ended(s.Stream)
		}
	}
}

// lastRecord returns the line from its last marker on, or nil. It searches
// forwards, which is many times faster than bytes.LastIndex.
func lastRecord(line []byte) (record []byte) {
	for {
		at := bytes.Index(line, []byte(Marker))
		if at < 0 {
			return bytes.TrimRight(record, "\r\n")
		}
		record, line = line[at:], line[at+1:]
	}
}

// take adds a record, of which rest follows the node's name. It reports whether the stream has ended.
func (s *stream) take(record, rest []byte) bool {
	fields := bytes.SplitN(rest, []byte(" "), 6)
	kind := string(fields[0])
	switch {
	case kind == Absent:
		s.Ending = NoBinary
		return true
	case kind == Exited && len(fields) == 2 && string(fields[1]) == OutOfMemory:
		s.Ending = NoMemory
		return true
	case kind == Exited && len(fields) == 2:
		s.Detail = "the agent's output was cut short"
		if status, err := strconv.Atoi(string(fields[1])); err == nil && status != 0 {
			s.Detail = "the agent died with exit status " + strconv.Itoa(status)
		}
		return true
	case len(fields) != 5:
		return false
	}

	sum, err1 := strconv.ParseUint(string(fields[4]), 16, 32)
	message, err2 := strconv.Atoi(string(fields[1]))
	chunk, err3 := strconv.Atoi(string(fields[2]))
	var room [maxLine]byte
	payload, err4 := base64.RawStdEncoding.AppendDecode(room[:0], fields[3])
	if errors.Join(err1, err2, err3, err4) != nil || uint32(sum) != crc32.ChecksumIEEE(record[:len(record)-len(fields[4])-1]) {
		return false
	}
	if kind == end {
		s.finish(message, string(payload))
		return true
	}

	// A lost line costs only the message that it belongs to.
	if chunk == 0 && message >= s.message {
		s.message, s.chunk, s.partial = message, 0, s.partial[:0]
	}
	if message != s.message || chunk != s.chunk || len(s.partial) > maxMessage {
		return false
	}
	s.partial, s.chunk = append(s.partial, payload...), chunk+1
	if kind == last {
		s.Messages = append(s.Messages, slices.Clone(s.partial))
		s.message, s.chunk = message+1, 0
	}
	return false
}

func (s *stream) finish(sent int, failure string) {
	switch {
	case failure != "":
		s.Ending, s.Detail = Failed, failure
	case sent != len(s.Messages):
		s.Detail = "some of the agent's output was lost"
	default:
		s.Ending = Complete
	}
}
