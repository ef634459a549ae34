package dump

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"

	"github.com/klauspost/compress/zstd"
	"github.com/mholt/archives"

	"hangdump/collect/internal/core"
	"hangdump/collect/internal/recorder"
	"hangdump/collect/snapshot"
)

// The limits on unpacking, against files that unpack without end.
const (
	maxNesting  = 4        // archives and compressions within one another
	maxUnpacked = 16 << 30 // bytes from one file, over all that it holds
	maxMembers  = 1 << 21  // files in one file
	// maxBuffered bounds a core, zip or 7z archive that is no file of its own. These
	// are not read in order, so it has to be held in memory.
	maxBuffered = 128 << 20
	// maxWindow bounds the memory that a zstd file may ask for. It is twice what
	// zstd --long and --ultra -22 use, and what zstd -d accepts.
	maxWindow = 256 << 20
)

var (
	errNested   = fmt.Errorf("it is packed more than %d times over; unpack it first", maxNesting)
	errTooLarge = errors.New("it unpacks to more than is read of one file; unpack it first")

	errLongWindow = fmt.Errorf("it is packed with a window of more than %d MiB; unpack it first, with zstd -d --long=31", maxWindow>>20)
)

// A source is a file, or something inside one. Nothing is ever unpacked to disk,
// so the paths in an archive are only names.
type source struct {
	name    string
	found   bool     // in a folder or an archive, not named by the user
	file    *os.File // the regular file that it is, or lies in; nil for a stream
	nesting int
	left    *budget
}

// A budget is what may still be unpacked from one file.
type budget struct{ bytes, members, nuls int64 }

// metered ends a stream when the context ends or the budget is spent.
type metered struct {
	io.Reader
	done func() error
	left *budget
}

func (m metered) Read(p []byte) (int, error) {
	if err := m.done(); err != nil {
		return 0, err
	}
	n, err := m.Reader.Read(p)
	if m.left != nil {
		if m.left.bytes -= int64(n); m.left.bytes < 0 {
			return n, errTooLarge
		}
	}
	return n, err
}

func (r *reader) stream(ctx context.Context, from source, src io.Reader) {
	defer func() {
		if cause := recover(); cause != nil { // in an unpacker
			r.fail(from, fmt.Errorf("damaged data: %v", cause))
		}
	}()
	err := r.unpack(ctx, from, src)
	if errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		err = errLongWindow
	}
	r.fail(from, err)
}

func identify(ctx context.Context, content *bufio.Reader) (archives.Format, io.Reader, error) {
	// Identify would look inside several times, each time with a window of any size.
	if head, _ := content.Peek(zstd.HeaderMaxSize); new(zstd.Header).Decode(head) == nil {
		return archives.Zstd{DecoderOptions: []zstd.DOption{zstd.WithDecoderMaxWindow(maxWindow)}}, content, nil
	}
	// Given a name, Identify takes stack.target.txt for a tar file.
	return archives.Identify(ctx, "", content)
}

func (r *reader) unpack(ctx context.Context, from source, src io.Reader) error {
	peeked := bufio.NewReader(metered{src, ctx.Err, from.left})
	if head, _ := peeked.Peek(len(snapshot.Magic) - len("\r\n\x1a\n")); string(head) == snapshot.Magic[:len(head)] && len(head) > 1 {
		s, err := snapshot.Decode(peeked)
		if err == nil {
			r.snapshots = append(r.snapshots, s)
		}
		return err
	}
	if head, _ := peeked.Peek(core.HeadSize); core.Is(head) {
		return r.core(from, src, peeked)
	}
	if head, _ := peeked.Peek(recorder.HeadSize); recorder.IsDump(head) {
		return r.recorders.Add(from.name, peeked)
	}
	format, content, err := identify(ctx, peeked)
	if errors.Is(err, archives.NoMatch) {
		return r.addText(ctx, from, content)
	} else if err != nil {
		return err
	}

	if from.nesting++; from.nesting > maxNesting {
		return errNested
	}
	if from.left == nil {
		from.left = new(r.limits)
	}
	switch format := format.(type) {
	case archives.Zip, archives.SevenZip:
		if content, err = seekable(src, content); err != nil {
			return err
		}
		return r.extract(ctx, from, format.(archives.Extractor), content)
	case archives.CompressedArchive:
		return r.decompress(ctx, from, format.Compression, content)
	case archives.Extractor:
		return r.extract(ctx, from, format, content)
	case archives.Decompressor:
		return r.decompress(ctx, from, format, content)
	}
	return fmt.Errorf("%s files cannot be unpacked", format.Extension())
}

func (r *reader) decompress(ctx context.Context, from source, format archives.Decompressor, content io.Reader) error {
	plain, err := format.OpenReader(content)
	if err != nil {
		return err
	}
	defer plain.Close()
	return r.unpack(ctx, from, plain)
}

func (r *reader) extract(ctx context.Context, from source, format archives.Extractor, content io.Reader) error {
	return format.Extract(ctx, content, func(ctx context.Context, file archives.FileInfo) error {
		if from.left.members--; from.left.members < 0 || from.left.bytes < 0 {
			return errTooLarge
		}
		if !file.Mode().IsRegular() {
			return nil
		}
		member := from
		member.name, member.found = from.name+path.Join("/", file.NameInArchive), true
		src, err := file.Open()
		if err != nil {
			r.fail(member, err)
			return nil
		}
		defer src.Close()
		r.stream(ctx, member, src)
		return nil
	})
}

// seekable returns content, all of which src holds, in a form that can seek.
func seekable(src, content io.Reader) (*io.SectionReader, error) {
	if file, ok := src.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return io.NewSectionReader(file, 0, info.Size()), nil
		}
	}
	data, err := io.ReadAll(io.LimitReader(content, maxBuffered+1))
	if len(data) > maxBuffered {
		return nil, errTooLarge
	}
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), err
}
