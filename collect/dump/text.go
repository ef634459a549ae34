package dump

import (
	"context"
	"errors"
	"fmt"
	"io"

	"hangdump/collect/internal/logs"
	"hangdump/collect/internal/text"
)

// maxLoggedErrors bounds the distinct lines that are kept of the ranks' logs.
const maxLoggedErrors = 1024

// addText reads a dump or a log, and notes the errors at its end.
func (r *reader) addText(ctx context.Context, from source, content io.Reader) error {
	nuls := r.skippingNULs(ctx, from, content)
	tail, err := r.text.Add(text.Source{Name: from.name, Content: nuls})
	if nuls.dropped && errors.Is(err, text.ErrEmpty) {
		err = fmt.Errorf("%w but for NUL bytes", err)
	}
	isLog := r.digest.Add(logs.Input{Name: from.name, Tail: tail, Found: from.found, Parsed: err == nil})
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
