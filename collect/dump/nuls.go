package dump

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

const (
	// maxNULs bounds a run of NULs that has to be read. The holes of a sparse file need not be.
	maxNULs = 1 << 30
	// minNULs is the shortest run that is dropped here. Text in UTF-16 has shorter ones.
	minNULs = 512
)

var errNULs = fmt.Errorf("it holds more than %d GiB of NUL bytes in a row; if text follows, remove them with tr -d '\\0'", maxNULs>>30)

// withoutNULs passes quickly over long runs of NULs. A log has them where it was
// truncated while the job wrote on, and after a crash of its file system.
type withoutNULs struct {
	io.Reader
	file    *os.File // if it is set, Reader reads it without a buffer
	limit   int64
	dropped bool
}

// skippingNULs returns content, which is all of a source, without its long runs of NULs.
func (r *reader) skippingNULs(ctx context.Context, from source, content io.Reader) *withoutNULs {
	if from.file != nil && from.nesting == 0 {
		if _, err := from.file.Seek(0, io.SeekStart); err == nil {
			return &withoutNULs{Reader: metered{from.file, ctx.Err, nil}, file: from.file, limit: r.limits.nuls}
		}
	}
	return &withoutNULs{Reader: content, limit: r.limits.nuls}
}

func (w *withoutNULs) Read(p []byte) (int, error) {
	for run := int64(0); run <= w.limit; {
		n, err := w.Reader.Read(p)
		// Dropping an odd number of bytes would shift the rest of a text in UTF-16.
		if n < minNULs || n%2 != 0 || p[0] != 0 || !bytes.Equal(p[:n-1], p[1:n]) {
			return n, err
		}
		w.dropped = true
		if err == nil && w.file != nil {
			err = skipHole(w.file)
		}
		if err != nil {
			return 0, err
		}
		run += int64(n)
	}
	return 0, errNULs
}

// skipHole moves on to a file's next data, where the file system knows its holes.
func skipHole(file *os.File) error {
	at, err := file.Seek(0, io.SeekCurrent)
	if err != nil || at%2 != 0 {
		return err
	}
	if _, err := file.Seek(at, unix.SEEK_DATA); errors.Is(err, unix.ENXIO) {
		return io.EOF
	}
	return nil
}
