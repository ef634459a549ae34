package snapshot

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"
	"google.golang.org/protobuf/proto"

	"hangdump/collect/snapshot/internal/pb"
)

// Magic begins every snapshot file. As in PNG, the high bit and the line ends
// make a file that was passed on as text fail at once.
const Magic = "\x89hangdump\r\n\x1a\n"

const version = 1

// zstdSlack is the room past a frame's content that zstd's fast path wants.
const zstdSlack = 16

// The limits on what Decode accepts.
const (
	maxUnpacked  = 1<<31 - 1 // bytes; protobuf's own limit
	maxTableRows = 1 << 23   // strings, frames, stacks and the like, together
	maxTableSize = 1 << 28   // bytes of those
	maxThreads   = 1 << 26
	maxSamples   = 1 << 28
	maxWaits     = 1 << 26 // and as many measures
)

// The reasons for which Decode refuses a file.
var (
	ErrNotSnapshot = errors.New("not a hangdump snapshot")
	ErrDamaged     = errors.New("the snapshot is damaged")
	ErrNewer       = errors.New("the snapshot is from a newer hangdump")
	ErrTooLarge    = errors.New("the snapshot is past hangdump's limits")
)

// Setting these up costs more than a node's snapshot does, so they are kept.
// Their EncodeAll and DecodeAll are safe for concurrent use.
var (
	packer = sync.OnceValues(func() (*zstd.Encoder, error) {
		return zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(true), zstd.WithZeroFrames(true), zstd.WithLowerEncoderMem(true))
	})
	unpacker = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxUnpacked))
	})
)

// Encode writes s as a snapshot file. Times are kept to the microsecond, and
// the windows of measures to the millisecond.
func Encode(w io.Writer, s *Snapshot) error {
	message, err := proto.Marshal(encode(s))
	if err != nil {
		return fmt.Errorf("encoding the snapshot: %w", err)
	}
	return pack(w, message)
}

func pack(w io.Writer, message []byte) error {
	packer, err := packer()
	if err != nil {
		return fmt.Errorf("encoding the snapshot: %w", err)
	}
	_, err = w.Write(packer.EncodeAll(message, append([]byte(Magic), version)))
	return err
}

// Decode reads a snapshot file of this release or of any earlier one.
func Decode(r io.Reader) (*Snapshot, error) { return read(r, nil) }

// A Decoder reads many files of one job, and lets them share equal stacks,
// programs and communicators, which spares Merge a copy of every sample. The
// zero value is ready, and it is safe for concurrent use.
type Decoder struct {
	mutex  sync.Mutex
	shared Interner
}

// Decode is like the function Decode.
func (d *Decoder) Decode(r io.Reader) (*Snapshot, error) { return read(r, d) }

// share replaces the rows of one file's tables by the shared ones.
func (d *Decoder) share(file *decoder) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	frames := make(map[*Frame]*Frame, len(file.frames))
	for _, frame := range file.frames {
		frames[frame] = d.shared.Frame(*frame)
	}
	for i, stack := range file.stacks {
		for j, frame := range stack.Frames {
			stack.Frames[j] = frames[frame]
		}
		file.stacks[i] = d.shared.Stack(stack.Frames, stack.End)
	}
	for i, program := range file.programs {
		file.programs[i] = d.shared.Program(*program)
	}
	for i, comm := range file.comms {
		file.comms[i] = d.shared.Comm(*comm)
	}
	for i, route := range file.routes {
		file.routes[i] = d.shared.Route(*route)
	}
	for i, detail := range file.details {
		file.details[i] = d.shared.WaitDetail(*detail)
	}
}

func read(r io.Reader, shared *Decoder) (*Snapshot, error) {
	message, err := unpack(r)
	if err != nil {
		return nil, err
	}
	var file pb.Snapshot
	if err := parse(message, &file); err != nil {
		return nil, err
	}
	return decode(&file, shared)
}

func unpack(r io.Reader) ([]byte, error) {
	head, err := io.ReadAll(io.LimitReader(r, int64(len(Magic)+1)))
	switch {
	case err != nil:
		return nil, err
	case !bytes.HasPrefix(head, []byte(Magic)):
		return nil, ErrNotSnapshot
	case len(head) == len(Magic):
		return nil, damaged(io.ErrUnexpectedEOF)
	case head[len(Magic)] > version:
		return nil, fmt.Errorf("%w (format %d, and this one reads up to %d); open it with that release or a later one", ErrNewer, head[len(Magic)], version)
	case head[len(Magic)] != version:
		return nil, damaged(errors.New("no such format version"))
	}
	packed, err := io.ReadAll(io.LimitReader(r, maxUnpacked))
	if err != nil {
		return nil, err
	}
	var frame zstd.Header
	if err := frame.Decode(packed); err != nil {
		return nil, damaged(err)
	}
	if !frame.HasCheckSum {
		return nil, damaged(errors.New("it has no checksum"))
	}
	if frame.FrameContentSize > maxUnpacked {
		return nil, tooLarge("bytes unpacked", maxUnpacked)
	}
	unpacker, err := unpacker()
	if err != nil {
		return nil, fmt.Errorf("decoding the snapshot: %w", err)
	}
	room := new(slab[byte]).take(int(frame.FrameContentSize) + zstdSlack)
	message, err := unpacker.DecodeAll(packed, room[:0])
	if errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return nil, tooLarge("bytes unpacked", maxUnpacked)
	} else if err != nil {
		return nil, damaged(err)
	}
	return message, nil
}

func damaged(cause error) error {
	return fmt.Errorf("%w (%w); copy it again from where it was made, as a binary file", ErrDamaged, cause)
}

func tooLarge(what string, limit int) error {
	return fmt.Errorf("%w (more than %d %s); collect one step of the job, or fewer samples", ErrTooLarge, limit, what)
}
