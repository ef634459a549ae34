package text

import (
	"bytes"
	"cmp"
	"hash/fnv"
	"io"
	"slices"
	"strings"

	"hangdump/collect/snapshot"
)

// The bounds on last words.
const (
	tailSize    = 32 << 10 // bytes of a log's end that are looked at
	mostCounted = 8 << 20  // bytes before them that are read only to number the lines
	perWriter   = 8        // distinct errors of one rank in one log
	longestWord = 240      // bytes of a quoted line
)

// The reasons for which a log is skipped, as the end of a sentence.
const (
	skipBinary    = "passed over: binary"
	SkipIrregular = "passed over: not a regular file"
	SkipLink      = "passed over: a link to elsewhere"
	SkipDead      = "passed over: the file system does not answer"
	SkipMany      = "searched only in part: too many files"
	skipHuge      = "cut: too large, so only the end was read"
)

// A Tail is what the end of one log says.
type Tail struct {
	file    string
	skipped string
	errors  []loggedError
	calls   []snapshot.Event
}

type loggedError struct {
	rank      int
	text      string
	shape     uint64
	line, age int
	repeated  bool
	severity  severity
}

// Skipped returns the tail of a file that was not read.
func Skipped(file, reason string) Tail { return Tail{file: file, skipped: reason} }

// Quiet returns the tail without the news that it was skipped, for a file that may be no log at all.
func (t Tail) Quiet() Tail {
	t.skipped = ""
	return t
}

// Signed returns the tail without the lines of no known rank.
func (t Tail) Signed() Tail {
	t.errors = slices.DeleteFunc(t.errors, func(e loggedError) bool { return e.rank == snapshot.NoRank })
	return t
}

// Tells reports whether any line is an error or a call of NCCL.
func (t Tail) Tells() bool { return len(t.errors) > 0 || len(t.calls) > 0 }

// TailOf reads the end of a log. Its lines are the rank's, which may be NoRank,
// unless they name another.
func TailOf(file string, src io.ReaderAt, size int64, rank int) (Tail, error) {
	start := max(0, size-tailSize)
	data, err := io.ReadAll(io.NewSectionReader(src, start, tailSize))
	if err != nil {
		return Tail{}, err
	}
	tail := parseTail(file, data, start > 0, rank)
	switch {
	case start > mostCounted:
		tail.skipped = cmp.Or(tail.skipped, skipHuge)
	case len(tail.errors) > 0:
		var head Keeper
		if _, err := io.Copy(&head, io.NewSectionReader(src, 0, start)); err != nil {
			return Tail{}, err
		}
		tail.number(head.lines)
		return tail, nil
	}
	for i := range tail.errors {
		tail.errors[i].line = 0
	}
	return tail, nil
}

func (t Tail) number(linesBefore int) {
	for i := range t.errors {
		t.errors[i].line += linesBefore
	}
}

// A Keeper is a writer that keeps the end of a stream.
type Keeper struct {
	end   []byte
	size  int64
	lines int
}

func (k *Keeper) Write(p []byte) (int, error) {
	k.size += int64(len(p))
	k.lines += bytes.Count(p, []byte{'\n'})
	if len(k.end) > 2*tailSize {
		k.end = k.end[:copy(k.end, k.end[len(k.end)-tailSize:])]
	}
	k.end = append(k.end, p[max(0, len(p)-tailSize):]...)
	return len(p), nil
}

// Tail returns what the stream's end says. The file's name may give its rank.
func (k *Keeper) Tail(file string) Tail {
	data := k.end[max(0, len(k.end)-tailSize):]
	tail := parseTail(file, data, k.size > tailSize, RankOfLog(file, 0))
	tail.number(k.lines - bytes.Count(data, []byte{'\n'}))
	return tail.Quiet() // whoever read the whole stream has judged it
}

func parseTail(file string, data []byte, cut bool, rank int) Tail {
	// A writer's crash can leave a hole of zeros in a log of text.
	content := string(bytes.Trim(data, "\x00"))
	if isBinary(strings.Map(dropTerminalCodes, content)) {
		return Skipped(file, skipBinary)
	}
	content = scrub(strings.ToValidUTF8(content, "?"))
	in := newInput(&Reader{}, file) // only to take labels off
	in.head = content

	var found []loggedError
	written, headings := map[int]int{}, map[int]int{}
	row, broken := 0, ""
	var own ownWords
	for raw := range strings.Lines(content) {
		if row++; cut && row == 1 { // half a label would name another rank
			continue
		}
		if raw, broken = broken+raw, ""; len(raw) < 4*longestWord && strings.HasSuffix(raw, "\\\n") { // as a terminal breaks a line
			broken = strings.TrimSuffix(raw, "\\\n")
			continue
		}
		l := line{text: strings.TrimSuffix(raw[:min(len(raw), 4*longestWord)], "\n"), label: unlabelled}
		if own.include(l.text) {
			continue
		}
		in.unlabel(&l)
		if !strings.ContainsFunc(l.text, func(c rune) bool { return c < 128 && isWord(byte(c)) }) {
			continue
		}
		// In a rank's own file, a number before a line is a step's.
		writer := rank
		if writer == snapshot.NoRank {
			writer = l.rank
		}
		if i, ok := headings[writer]; ok {
			found[i].text += " " + l.text
			delete(headings, writer)
			continue
		}
		if severity, heading := judgeLine(l.text); severity != harmless && !isFrame(l.text) {
			if heading {
				headings[writer] = len(found)
			}
			found = append(found, loggedError{rank: writer, text: l.text, line: row, age: written[writer] + 1, severity: severity})
		}
		written[writer]++
	}

	tail := Tail{file: file, calls: tracedCalls(file, content)}
	type writing struct {
		rank  int
		shape uint64
	}
	kept, counts := map[writing]int{}, map[int]int{}
	for _, e := range slices.Backward(found) {
		e.age, e.text = written[e.rank]-e.age, quoted(e.text, longestWord)
		if e.rank == snapshot.NoRank {
			e.rank = signedBy(e.text)
		}
		hash := fnv.New64a()
		_, _ = io.WriteString(hash, shapeOf(e.text))
		e.shape = hash.Sum64()
		if i, ok := kept[writing{e.rank, e.shape}]; ok {
			tail.errors[i].repeated = true
		} else if counts[e.rank]++; counts[e.rank] <= perWriter {
			kept[writing{e.rank, e.shape}] = len(tail.errors)
			tail.errors = append(tail.errors, e)
		}
	}
	return tail
}

// ownWords follows what hangdump itself wrote into a job's log, as watch does.
// Its notices and reports speak of errors, and are no evidence of any.
type ownWords struct{ noticed, inFinding bool }

// include reports whether the log's next line is such. A report follows a notice,
// and each of its findings is a headline with indented lines below.
func (o *ownWords) include(line string) bool {
	notice := strings.HasPrefix(line, "hangdump: ")
	o.noticed = o.noticed || notice
	o.inFinding = o.noticed && hasAnySuffix(line, "(certain)", "(likely)", "(possible)") || o.inFinding && strings.HasPrefix(line, "  ")
	return notice || o.inFinding
}

func dropTerminalCodes(c rune) rune {
	if c == '\r' || c == '\x1b' {
		return -1
	}
	return c
}

// isFrame keeps a function named abort from being a rank's last words.
func isFrame(text string) bool {
	return isNumbered(text) || containsAny(text, "+0x", "[0x", " at 0x", ")...") || strings.HasSuffix(text, "Unknown")
}

// rankWords come before the number of a rank.
var rankWords = []string{"rank", "task", "pe", "pet", "proc"}

// signedBy returns the rank of a line that begins with it, or with its severity
// and then it: "ERROR on rank 4: ...". Later in a line, a rank is as likely a peer.
func signedBy(text string) int {
	tokens := appendTokens(nil, text)
	for i, t := range tokens[:max(len(tokens)-1, 0)] {
		if number := tokens[i+1]; slices.Contains(rankWords, t.lower) && all(number.text, isDigit) && len(number.text) < 8 {
			return atoi(number.text)
		}
		if !slices.Contains([]string{"error", "fatal", "on", "in", "mpi"}, t.lower) && !isDigit(t.text[0]) {
			break
		}
	}
	return snapshot.NoRank
}
