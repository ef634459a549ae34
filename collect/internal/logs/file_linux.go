package logs

import (
	"bytes"
	"cmp"
	"io"
	"io/fs"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"hangdump/collect/internal/procfs"
	"hangdump/collect/internal/text"
)

// maxCounted bounds the bytes before a log's end that are read only to number its lines.
const maxCounted = 8 << 20

// A logFile is a file that may be a log.
type logFile struct {
	name, path string    // to show, and to open
	rank       int       // or NoRank, if several write to it
	since      time.Time // it is of no interest unless it has changed since
	follow     bool      // path is a descriptor's link, or was named outright
	isLog      bool      // it is meant to be a log, so the report tells if it is skipped
}

// read sums up the file's end. A parser, if there is one, gets its last limit bytes.
func (f logFile) read(limit int, parser *text.Reader) (summary, error) {
	file, info, err := f.open()
	if err != nil {
		return summary{}, err
	}
	s := summary{file: f.name, skipped: skipByType(info.Mode())}
	if file != nil {
		defer file.Close()
		s, err = f.summarize(file, info.Size(), int64(max(limit, text.TailSize)), parser)
	}
	if !f.isLog {
		s.skipped = ""
	}
	return s, err
}

// open returns no file if there is nothing to read. It opens only what is known to
// be regular: opening a pipe or a device can block, or change what the job reads.
func (f logFile) open() (*os.File, fs.FileInfo, error) {
	flags := unix.O_PATH | unix.O_CLOEXEC
	if !f.follow {
		flags |= unix.O_NOFOLLOW
	}
	fd, err := unix.Open(f.path, flags, 0)
	if err != nil {
		return nil, nil, &fs.PathError{Op: "open", Path: f.name, Err: err}
	}
	handle := os.NewFile(uintptr(fd), f.name)
	defer handle.Close()
	info, err := handle.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 || info.ModTime().Before(f.since) {
		return nil, info, err
	}
	file, err := procfs.OpenRegular("/proc/self/fd/"+strconv.Itoa(fd), 0)
	if err != nil {
		return nil, nil, &fs.PathError{Op: "read", Path: f.name, Err: err}
	}
	return file, info, nil
}

func (f logFile) summarize(file io.ReaderAt, size, limit int64, parser *text.Reader) (summary, error) {
	src, cut := lastBytes(file, size, limit)
	var tail text.Tail
	var err error
	if parser == nil {
		tail, err = text.ReadTail(src, cut)
	} else {
		tail, err = parser.Add(text.Source{Name: f.name, Content: src, Cut: cut})
	}
	if err != nil && !text.GaveNothing(err) {
		return summary{}, err
	}

	s := summarize(f.name, tail, f.rank)
	switch {
	case size > maxCounted+text.TailSize:
		s.skipped = cmp.Or(s.skipped, skipHuge)
		for i := range s.errors {
			s.errors[i].line = 0
		}
	case cut && len(s.errors) > 0:
		return f.summarize(file, size, size, nil) // to number the lines
	}
	return s, nil
}

// lastBytes returns about so many bytes at a file's end, and whether that leaves some out.
// The file's first bytes come before them, since they may name its encoding. They
// join the line that is cut, which readers drop.
func lastBytes(file io.ReaderAt, size, limit int64) (src io.Reader, cut bool) {
	var head [2]byte             // UTF-16's byte order mark
	start := (size - limit) &^ 1 // not in the middle of its units
	if start <= int64(len(head)) {
		return io.NewSectionReader(file, 0, size), false
	}
	_, _ = file.ReadAt(head[:], 0) // a failure shows when the rest is read
	for i := range head {
		head[i] = max(head[i], ' ') // no line may end here
	}
	return io.MultiReader(bytes.NewReader(head[:]), io.NewSectionReader(file, start, size-start)), true
}
