package agent

import (
	"io"
	"slices"

	"golang.org/x/sys/unix"

	"hangdump/collect/internal/procfs"
	"hangdump/collect/internal/unwind"
)

const (
	// stackWindow is how much of a stack is copied on first sight. Fortran keeps
	// arrays of any size there, so what lies beyond is learned page by page.
	stackWindow  = 64 << 10
	redZone      = 512  // below the stack pointer, where a leaf function may save registers
	mostFarPages = 2048 // two for each frame of the deepest stack that is followed
)

// A stackCopy is a thread's registers and stack, as of one moment.
type stackCopy struct {
	regs   unwind.Regs
	pieces []piece // where they overlap, the first counts
	// asleep is where the thread slept, if it was read that way. Then regs has only two registers.
	asleep procfs.Syscall
	// sampled is what perf copied, if it did. The rest was read after the thread had run on.
	sampled procfs.Span
}

type piece struct {
	start uint64
	data  []byte
}

// copyStack copies the top of the stack, and the far pages that earlier walks needed.
func copyStack(tid int, space *procfs.Maps, regs unwind.Regs, far []uint64) (*stackCopy, error) {
	sp, _ := regs.Get(thisCPU.unwind.SP)
	top := procfs.Span{Start: (sp - redZone) &^ (procfs.PageSize - 1), End: sp&^(procfs.PageSize-1) + stackWindow}
	if stack, ok := space.PrivateAt(sp); ok { // else it has grown since the maps were read
		top = procfs.Span{Start: max(top.Start, stack.Start), End: min(top.End, stack.End)}
	} else {
		top.Start = sp &^ (procfs.PageSize - 1)
	}
	c := &stackCopy{regs: regs}
	if err := c.add(tid, top); len(c.pieces) == 0 {
		return nil, err
	}
	c.addFarPages(tid, far, top)
	return c, nil
}

// addFarPages copies the pages that earlier walks needed, but for those within a span.
func (c *stackCopy) addFarPages(tid int, far []uint64, have procfs.Span) {
	for _, page := range far {
		if page < have.Start || page+procfs.PageSize > have.End {
			_ = c.add(tid, procfs.Span{Start: page, End: page + procfs.PageSize}) // it may have been unmapped
		}
	}
}

func (c *stackCopy) isSampled() bool { return c.sampled.Start != 0 }

func (c *stackCopy) add(tid int, s procfs.Span) error {
	data := make([]byte, s.End-s.Start)
	n, err := procfs.Memory(tid).ReadAt(data, int64(s.Start))
	if n > 0 {
		c.pieces = append(c.pieces, piece{s.Start, data[:n]})
	}
	return err
}

// over returns the copy laid over other memory, which supplies what it lacks.
func (c *stackCopy) over(rest io.ReaderAt) *overlay { return &overlay{copied: c, rest: rest} }

// instant returns only what was copied together with the registers.
func (c *stackCopy) instant() *overlay {
	if c.isSampled() {
		return (&stackCopy{pieces: c.pieces[:1]}).over(nil)
	}
	return c.over(nil)
}

type overlay struct {
	copied *stackCopy
	rest   io.ReaderAt // nil if there is none
	missed []uint64    // the pages that were read from rest
}

func (o *overlay) ReadAt(p []byte, address int64) (n int, err error) {
	for n < len(p) {
		at := uint64(address) + uint64(n)
		if sp := o.copied.sampled.Start; at < sp && sp-at <= redZone {
			return n, unix.EFAULT // perf does not copy it, and the thread has overwritten it since
		}
		if i := slices.IndexFunc(o.copied.pieces, func(c piece) bool { return at-c.start < uint64(len(c.data)) }); i >= 0 {
			n += copy(p[n:], o.copied.pieces[i].data[at-o.copied.pieces[i].start:])
			continue
		}
		if o.rest == nil {
			return n, unix.EFAULT
		}
		page := at &^ (procfs.PageSize - 1)
		got, err := o.rest.ReadAt(p[n:n+min(len(p)-n, int(page+procfs.PageSize-at))], int64(at))
		n += got
		if err != nil {
			return n, err
		}
		if len(o.missed) < mostFarPages && !slices.Contains(o.missed, page) {
			o.missed = append(o.missed, page)
		}
	}
	return n, nil
}
