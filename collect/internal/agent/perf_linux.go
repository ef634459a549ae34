package agent

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"hangdump/collect/internal/inspect/mem"
	"hangdump/collect/internal/procfs"
)

const (
	// perfPeriod is the CPU time after which the kernel tries to take the sample.
	perfPeriod = 20 * time.Microsecond
	// A ring must hold one record, and a record has less than 64 KiB.
	ringBytes      = 64 << 10
	perfStackBytes = ringBytes - 1<<10
	// mostRings bounds the locked memory that the agent takes. The kernel may allow less.
	mostRings = 256
)

var errNoRing = errors.New("no locked memory is left for a ring")

// perf takes the registers and stack of running threads without stopping them:
// the kernel copies both in a timer interrupt, which no system call notices.
// It is safe for concurrent use.
type perf struct {
	userOnly atomic.Bool // samples are allowed only while a thread is outside the kernel
	rings    atomic.Int32
}

// A perfEvent is the request for one sample of one thread.
type perfEvent struct {
	perf *perf
	fd   int
	ring []byte // a page of control, then the records
}

// open asks for a sample. It fails with errNoRing if it may work once other events are closed.
func (p *perf) open(tid int) (*perfEvent, error) {
	e := &perfEvent{perf: p, fd: -1}
	if err := e.start(tid); err != nil {
		e.close()
		return nil, err
	}
	return e, nil
}

func (e *perfEvent) start(tid int) (err error) {
	if e.perf.rings.Add(1) > mostRings {
		return errNoRing
	}
	attr := unix.PerfEventAttr{
		Type:              unix.PERF_TYPE_SOFTWARE,
		Config:            unix.PERF_COUNT_SW_CPU_CLOCK,
		Size:              uint32(unsafe.Sizeof(unix.PerfEventAttr{})),
		Sample:            uint64(perfPeriod),
		Sample_type:       unix.PERF_SAMPLE_REGS_USER | unix.PERF_SAMPLE_STACK_USER,
		Sample_stack_user: perfStackBytes,
		Bits:              unix.PerfBitDisabled | unix.PerfBitExcludeHv,
	}
	for n := range thisCPU.perfRegisters {
		attr.Sample_regs_user |= 1 << n
	}
	if !e.perf.userOnly.Load() {
		e.fd, err = unix.PerfEventOpen(&attr, tid, -1, -1, unix.PERF_FLAG_FD_CLOEXEC)
	}
	if e.fd < 0 && !procfs.IsGone(err) {
		e.perf.userOnly.Store(true)
		attr.Bits |= unix.PerfBitExcludeKernel
		e.fd, err = unix.PerfEventOpen(&attr, tid, -1, -1, unix.PERF_FLAG_FD_CLOEXEC)
	}
	if err != nil {
		return fmt.Errorf("perf_event_open: %w", err)
	}
	size := procfs.PageSize + max(ringBytes, procfs.PageSize)
	if e.ring, err = unix.Mmap(e.fd, 0, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED); err != nil {
		return errNoRing
	}
	return unix.IoctlSetInt(e.fd, unix.PERF_EVENT_IOC_REFRESH, 1) // it turns itself off after one sample
}

func (e *perfEvent) close() {
	_ = unix.Munmap(e.ring) // fails if there is none
	if e.fd >= 0 {
		unix.Close(e.fd)
	}
	e.perf.rings.Add(-1)
}

// ranFor returns the CPU time that the thread has had since the event was opened.
func (e *perfEvent) ranFor() time.Duration {
	var count [8]byte
	_, _ = unix.Read(e.fd, count[:]) // zero on failure
	return time.Duration(binary.NativeEndian.Uint64(count[:]))
}

// sample returns the sample, or nil if there is none yet.
func (e *perfEvent) sample() *stackCopy {
	control := (*unix.PerfEventMmapPage)(unsafe.Pointer(&e.ring[0]))
	records := e.ring[procfs.PageSize:]
	records = records[:min(atomic.LoadUint64(&control.Data_head), uint64(len(records)))]
	const headerSize = 8
	for len(records) >= headerSize {
		kind, size := binary.NativeEndian.Uint32(records), int(binary.NativeEndian.Uint16(records[6:]))
		if size < headerSize || size > len(records) {
			break
		}
		if kind == unix.PERF_RECORD_SAMPLE {
			return parseSample(records[headerSize:size])
		}
		records = records[size:]
	}
	return nil
}

// parseSample reads the ABI, the registers, the room for the stack, the stack, and how much of the room it fills.
func parseSample(record mem.Block) *stackCopy {
	if record.Word(0) == unix.PERF_SAMPLE_REGS_ABI_NONE {
		return nil
	}
	var r registers
	at := 8
	for _, n := range slices.Sorted(maps.Keys(thisCPU.perfRegisters)) {
		r[thisCPU.perfRegisters[n]] = record.Word(at)
		at += 8
	}
	room := int(record.Word(at))
	at += 8
	filled := min(int(record.Word(at+room)), room)
	if filled < 0 || at+filled > len(record) {
		return nil
	}
	c := &stackCopy{regs: r.dwarf()}
	sp, _ := c.regs.Get(thisCPU.unwind.SP)
	c.sampled = procfs.Span{Start: sp, End: sp + uint64(filled)}
	c.pieces = []piece{{sp, slices.Clone(record[at : at+filled])}}
	return c
}
