package recorder

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	pickle "github.com/kisielk/og-rek"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// HeadSize is how much of a file IsDump needs.
const HeadSize = 4096

// Bounds on what is read of a dump. One of 2,000 entries has a few megabytes.
const (
	largestDump    = 128 << 20
	mostEntries    = 1 << 20
	mostGroups     = 4096
	mostTensors    = 1 << 14
	mostDimensions = 64
	mostFrames     = 1024
)

const pickleMark = 0x80

var (
	jsonDump   = regexp.MustCompile(`^\s*\{\s*"(?s:.*)("(collective_seq_id|pg_status)"\s*:|"pg_config"\s*:\s*\{)`)
	pickleKeys = regexp.MustCompile(`pg_config|pg_status|profiling_name`)
)

// IsDump reports whether a file begins as a dump of the Flight Recorder does.
func IsDump(head []byte) bool {
	if len(head) > 0 && head[0] == pickleMark {
		return pickleKeys.Match(head)
	}
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), head) // the head may end within a character
	return jsonDump.Match(text)
}

// decode takes a pickle as data only: the library builds no object and calls nothing.
func decode(content io.Reader) (v value, err error) {
	limited := &io.LimitedReader{R: content, N: largestDump}
	buffered := bufio.NewReader(limited)
	if first, _ := buffered.Peek(1); len(first) == 1 && first[0] == pickleMark {
		v.data, err = pickle.NewDecoder(buffered).Decode()
	} else {
		decoder := json.NewDecoder(transform.NewReader(buffered, unicode.BOMOverride(transform.Nop)))
		decoder.UseNumber()
		err = decoder.Decode(&v.data)
	}
	switch {
	case err == nil:
		return v, nil
	case limited.N == 0:
		return v, fmt.Errorf("this dump of the Flight Recorder is larger than %d MiB; lower TORCH_FR_BUFFER_SIZE", largestDump>>20)
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return v, errors.New("this dump of the Flight Recorder is cut short; the rank may have been killed while it wrote it")
	}
	return v, fmt.Errorf("this dump of the Flight Recorder is damaged (%w); copy it again, as a binary file", err)
}

// traceOf reads a decoded dump. Its stacks are interned in shared.
func traceOf(dump value, shared *snapshot.Interner) (*Trace, error) {
	t := &Trace{Library: snapshot.Gloo, Source: snapshot.Printed, Status: map[uint64]Status{}}
	for name, config := range dump.field("pg_config").fields() {
		g := Group{Name: name, Description: config.field("desc").text(), Ranks: ranksIn(config.field("ranks"))}
		if t.Groups = append(t.Groups, g); name != "" {
			t.Library = snapshot.NCCL
		}
	}
	for id, status := range dump.field("pg_status").fields() {
		if local, err := strconv.ParseUint(id, 10, 64); err == nil {
			t.Status[local] = Status{status.field("last_enqueued_collective").count(), status.field("last_completed_collective").count()}
		}
	}
	entries, locals := dump.field("entries").list(mostEntries), map[uint64]bool{}
	for i, v := range entries {
		e, ok := entryOf(v)
		if !ok || i > 0 && libraryOf(e.Title) != libraryOf(t.Entries[0].Title) {
			return nil, fmt.Errorf("entry %d of this dump of the Flight Recorder lacks its group, number or operation; "+
				"those of torch 2.4 and later are read", i)
		}
		e.ID, locals[e.Local] = uint64(i), true
		t.Entries = append(t.Entries, e)
	}
	switch {
	case len(t.Entries)+len(t.Status)+len(t.Groups) == 0:
		return nil, errors.New("this dump of the Flight Recorder is empty; run the job with TORCH_FR_BUFFER_SIZE=2000")
	case dump.field("entries").data == nil && len(t.Status) > 0:
		return nil, errors.New("this dump of the Flight Recorder has no entries; dump it with includeCollectives=True")
	case max(len(locals), len(t.Status), len(t.Groups)) > mostGroups:
		return nil, fmt.Errorf("this dump of the Flight Recorder has more than %d groups", mostGroups)
	case len(t.Entries) > 0:
		t.Library = libraryOf(t.Entries[0].Title)
	}
	t.Fill = func(e *Entry) { fill(e, entries[e.ID], shared) }
	return t, nil
}

func libraryOf(title string) snapshot.Library {
	name, _, _ := strings.Cut(title, ":")
	if name == "gloo" {
		return snapshot.Gloo
	}
	return snapshot.Library(strings.ToUpper(name))
}

// ranksIn reads a list of ranks, which is written as a string.
func ranksIn(v value) (ranks []int) {
	isBad := func(rank int) bool { return rank < 0 || rank >= ranges.MaxRanks }
	if json.Unmarshal([]byte(v.text()), &ranks) != nil || slices.ContainsFunc(ranks, isBad) {
		return nil
	}
	return ranks
}

// title matches "gloo:all_reduce" and "nccl:send 0->1".
var title = regexp.MustCompile(`^[a-z]+:[\w ()<>.:-]+$`)

func entryOf(v value) (e Entry, ok bool) {
	group := v.field("process_group").list(2)
	sequence, numbered := v.field("collective_seq_id").number()
	if len(group) < 2 || !numbered {
		return e, false
	}
	e = Entry{
		Local: uint64(v.field("pg_id").count()), Group: group[0].text(), Description: group[1].text(),
		Collective: sequence, P2P: v.field("p2p_seq_id").count(), Title: v.field("profiling_name").text(),
		IsP2P: v.field("is_p2p").flag(), Completed: v.field("state").text() == "completed", Retired: v.field("retired").flag(),
	}
	if created := v.field("time_created_ns").count(); created > 0 {
		e.Time = time.Unix(0, created).UTC().Truncate(time.Microsecond)
	}
	return e, title.MatchString(e.Title)
}

// shapesIn returns none unless all are numbers.
func shapesIn(v value) (shapes [][]int64) {
	for _, tensor := range v.list(mostTensors) {
		var shape []int64
		for _, extent := range tensor.list(mostDimensions) {
			n, ok := extent.number()
			if !ok {
				return nil
			}
			shape = append(shape, n)
		}
		shapes = append(shapes, shape)
	}
	return shapes
}

func fill(e *Entry, v value, shared *snapshot.Interner) {
	e.Shapes = shapesIn(v.field("input_sizes"))
	for _, dataType := range v.field("input_dtypes").list(1) {
		e.DataType = dataType.text()
	}
	var frames []*snapshot.Frame
	python := &snapshot.Module{Path: known.PythonModule}
	for _, f := range v.field("frames").list(mostFrames) {
		// With TORCH_FR_CPP_STACK, torch's own native frames are among them.
		if name, file := f.field("name").text(), f.field("filename").text(); !isNative(file) {
			frames = append(frames, &snapshot.Frame{Raw: name, Function: name, File: file, Line: int(f.field("line").count()), Module: python})
		}
	}
	if len(frames) > 0 {
		e.Stack = shared.Stack(frames, snapshot.EndOutermost)
	}
}

var isNative = regexp.MustCompile(`^(\?\?)?$|\.(c|cc|cpp|cu|h|hpp|S|so[.0-9]*)$`).MatchString
