package dump

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"hangdump/collect/internal/logs"
	"hangdump/collect/internal/text"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// maxLoggedErrors bounds the distinct lines that are kept of the ranks' logs.
const maxLoggedErrors = 1024

// addText reads a dump or a log, and notes the errors at its end.
func (r *reader) addText(ctx context.Context, from source, content io.Reader) error {
	nuls := r.skippingNULs(ctx, from, content)
	head, content := peek(nuls)
	if text.IsSTAT(head) {
		return r.text.AddSTAT(text.Source{Name: from.name, Content: content})
	}
	tail, err := r.text.Add(text.Source{Name: from.name, Content: content})
	if nuls.dropped && errors.Is(err, text.ErrEmpty) {
		err = fmt.Errorf("%w but for NUL bytes", err)
	}
	input := logs.Input{Name: from.name, Tail: tail, Found: from.found, Parsed: err == nil}
	isLog := r.digest.Add(input)
	isLog = r.endings.Add(input) || isLog
	if isLog && (errors.Is(err, text.ErrUnrecognised) || errors.Is(err, text.ErrEmpty)) {
		r.logs = append(r.logs, failure{from.name, err})
		return nil
	}
	return err
}

// skipsLog reports whether a rank's log is a pipe or a device, and notes it if so.
func (r *reader) skipsLog(path string) bool {
	if !r.digest.SkipIrregular(path) {
		return false
	}
	r.logs = append(r.logs, failure{path, errors.New("it is not a regular file")})
	return true
}

// peek returns the beginning of src, and a reader of all of it.
func peek(src io.Reader) (head []byte, all io.Reader) {
	buffered := bufio.NewReader(src)
	head, err := buffered.Peek(buffered.Size())
	if err != nil { // which Peek does not keep for the reader
		return head, io.MultiReader(bytes.NewReader(head), failing{err})
	}
	return head, buffered
}

// A failing reader has nothing but its error left.
type failing struct{ err error }

func (f failing) Read([]byte) (int, error) { return 0, f.err }

// endingEvents returns how the ranks' output ends, and whether that is worth a report by itself.
func (r *reader) endingEvents(read *snapshot.Snapshot) ([]snapshot.Event, bool) {
	world := ""
	if len(read.Worlds) > 1 && r.endings.OneInput() {
		world = read.Worlds[len(read.Worlds)-1].Name
	}
	return r.endings.Events(world)
}

// knownRanks returns the ranks that a job is seen to have.
func knownRanks(s *snapshot.Snapshot) ranges.Set {
	highest := snapshot.NoRank
	for i := range s.Processes {
		highest = max(highest, s.Processes[i].Rank)
	}
	for _, w := range s.Worlds {
		highest = max(highest, w.Size-1)
	}
	for i := range s.Events {
		if ranks := s.Events[i].About.Ranks; !ranks.IsZero() {
			highest = max(highest, ranks.Min())
		}
	}
	return ranges.Between(0, highest)
}
