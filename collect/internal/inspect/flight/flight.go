// Package flight reads PyTorch's Flight Recorder, and NCCL's own counts, from a process's memory.
// It takes no lock and the process runs on, so a layout is used only if what it finds passes checks.
package flight

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"hangdump/collect/internal/inspect/mem"
	"hangdump/collect/internal/recorder"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// Instances names the static pointers to the recorders. Only a full symbol table has them.
var Instances = map[snapshot.Library][]string{
	snapshot.Gloo: {"_ZZN4c10d14FlightRecorderIN3c105EventEE3getEvE8instance"},
	snapshot.NCCL: {
		"_ZZN4c10d14FlightRecorderIN3c104cuda9CUDAEventEE3getEvE8instance",
		"_ZZN4c10d14FlightRecorderIN2at4cuda9CUDAEventEE3getEvE8instance", // up to torch 2.10 at least
		"_ZZN4c10d14FlightRecorder3getEvE8instance",                       // before torch 2.8
	},
}

// Why a recorder was not read.
var (
	ErrOff    = errors.New("the recorder is off")
	ErrLayout = errors.New("the recorder has an unknown layout")
	// ErrUnreadable says that it lies in memory which the process has mapped only just now, or which a core lacks.
	ErrUnreadable = errors.New("the recorder's memory cannot be read")
)

// A layout says which fields a release has added.
type layout struct {
	ring   int  // where the recorder's vector of entries is: after a mutex, whose size differs between CPUs
	epoch  bool // torch 2.10
	thread bool // torch 2.8
}

var layouts = []layout{
	{48, true, true}, {48, false, true}, {48, false, false},
	{56, true, true}, {56, false, true}, {56, false, false},
}

// The recorder's fields, from its ring on.
const (
	capacityAt, nextAt, totalAt, epochAt = 24, 32, 40, 48
	headerSize                           = 56 + 112 + 2*mapSize
)

func (l layout) statusAt() int {
	if l.epoch {
		return l.ring + epochAt + 8 + 56 // and a hash table of the epochs
	}
	return l.ring + epochAt
}

// An entry's fields, from the local id of its group on. Its own id and epoch come before that.
const (
	descriptionAt, groupAt, collectiveAt, p2pAt, titleAt = 8, 40, 72, 80, 96
	tracebackAt, createdAt, isP2PAt, completedAt         = 128, 160, 176, 216
	dimensionsAt, typesAt, extentsAt, threadAt           = 224, 272, 368, 448
)

func (l layout) bodyAt() int {
	if l.epoch {
		return 16
	}
	return 8
}

func (l layout) retiredAt() int {
	if l.thread {
		return threadAt + 8 + stringSize
	}
	return threadAt
}

func (l layout) entrySize() int { return l.bodyAt() + l.retiredAt() + 8 }

// mostEntries bounds how many of the latest entries are read, of a ring that was made larger than the usual 2,000.
const mostEntries = 4096

// A Place is an instruction in a Python function.
type Place struct {
	Code   uint64
	Offset int
}

// Read returns the recorder at an address. Name turns the places of a pending call, innermost first, into a stack.
func Read(r *mem.Reader, address uint64, library snapshot.Library, name func([]Place) *snapshot.Stack) (*recorder.Trace, error) {
	const tries = 3
	var steps []uint64
	cause := ErrLayout
	for range tries {
		header := object{r.UpTo(address, headerSize), address, r}
		if len(header.Block) == 0 {
			return nil, ErrUnreadable
		} else if header.Block[0] == 0 {
			return nil, ErrOff
		}
		for _, l := range layouts {
			if !l.fits(header) {
				continue
			}
			slots, readable := l.slots(header)
			if !readable {
				cause = ErrUnreadable
			}
			t := &recorder.Trace{Library: library, Source: snapshot.Structure}
			if readable && l.readEntries(header, slots, t, name) {
				l.readGroups(header, t)
				return t, nil
			}
			steps = append(steps, l.steps(header))
		}
	}
	if len(slices.Compact(steps)) > 1 { // it changes too fast to be read, which is all that matters
		return &recorder.Trace{Library: library, Steps: steps[0]}, nil
	}
	return nil, cause
}

func (l layout) fits(header object) bool {
	size, capacity := header.Word(l.ring+8)-header.Word(l.ring), header.Word(l.ring+capacityAt)
	return header.flag(0) && size%uint64(l.entrySize()) == 0 && size/uint64(l.entrySize()) <= capacity &&
		header.Word(l.ring+nextAt) <= capacity && header.isMap(l.statusAt()) && header.isMap(l.statusAt()+mapSize)
}

// steps counts each call as begun and ended.
func (l layout) steps(header object) uint64 {
	return l.epochOf(header)<<48 + 2*header.Word(l.ring+totalAt)
}

func (l layout) epochOf(header object) uint64 {
	if l.epoch {
		return header.Word(l.ring + epochAt)
	}
	return 0
}

// slots returns the latest entries of the ring.
func (l layout) slots(header object) (slots []object, ok bool) {
	size, start := uint64(l.entrySize()), header.Word(l.ring)
	count := (header.Word(l.ring+8) - start) / size
	next := min(header.Word(l.ring+nextAt), count)
	newer := min(next, mostEntries)
	older := min(count-next, mostEntries-newer)
	for _, part := range [][2]uint64{{count - older, older}, {next - newer, newer}} {
		run := objectAt(header.r, start+part[0]*size, int(part[1]*size))
		for at := uint64(0); at < uint64(len(run.Block)); at += size {
			slots = append(slots, object{run.Block[at : at+size], run.address + at, run.r})
		}
	}
	return slots, uint64(len(slots)) == newer+older
}

func (l layout) readEntries(header object, slots []object, t *recorder.Trace, name func([]Place) *snapshot.Stack) bool {
	total, broken := header.Word(l.ring+totalAt), 0
	bodies, groups := make(map[uint64]object, len(slots)), map[uint64][2]string{}
	t.Steps = l.steps(header)
	for _, slot := range slots {
		body := object{slot.Block[l.bodyAt():], slot.address + uint64(l.bodyAt()), slot.r}
		if !l.isEntry(body) {
			broken++
			continue
		}
		e := l.entry(body)
		if e.ID = slot.Word(0); e.ID >= total || l.epoch && slot.Word(8) != l.epochOf(header) {
			continue
		}
		if _, known := groups[e.Local]; !known {
			groups[e.Local] = [2]string{body.text(groupAt), body.text(descriptionAt)}
		}
		e.Group, e.Description = groups[e.Local][0], groups[e.Local][1]
		if !e.Retired {
			t.Steps--
		}
		t.Entries, bodies[e.ID] = append(t.Entries, e), body
	}
	slices.SortFunc(t.Entries, func(a, b recorder.Entry) int { return cmp.Compare(a.ID, b.ID) })
	t.Fill = func(e *recorder.Entry) { fill(e, bodies[e.ID], name) }

	// One entry may be half written. The others must be the latest, without a gap.
	n := uint64(len(t.Entries))
	if n == 0 {
		return total == 0 && broken <= 1
	}
	return broken <= 1 && len(bodies) == len(t.Entries) && t.Entries[0].ID == total-n
}

func (l layout) isEntry(body object) bool {
	created := time.Unix(0, int64(body.Word(createdAt))).Year()
	return body.isString(descriptionAt) && body.isString(groupAt) && body.isString(titleAt) && body.Word(titleAt+8) > 0 &&
		(!l.thread || body.isString(threadAt+8)) && created >= 2000 && created < 2200 &&
		body.Block[isP2PAt] <= 1 && body.Block[completedAt] <= 1 && body.Block[l.retiredAt()] <= 1
}

// entry needs no further read. The title that closes a batch is short enough for that.
func (l layout) entry(body object) recorder.Entry {
	title, _ := body.shortString(titleAt)
	return recorder.Entry{
		Local: body.Word(0), Collective: int64(body.Word(collectiveAt)), P2P: int64(body.Word(p2pAt)), Title: title,
		IsP2P: body.flag(isP2PAt), Completed: body.flag(completedAt), Retired: body.flag(l.retiredAt()),
		Time: time.Unix(0, int64(body.Word(createdAt))).UTC().Truncate(time.Microsecond),
	}
}

func fill(e *recorder.Entry, body object, name func([]Place) *snapshot.Stack) {
	const mostTensors, framesAt, frameSize, mostFrames = 1 << 14, 8, 16, 1024
	e.Title = body.text(titleAt)
	extents := body.numbers(extentsAt)
	for _, dimensions := range body.numbers(dimensionsAt) {
		if dimensions < 0 || dimensions > int64(len(extents)) {
			e.Shapes = nil
			break
		}
		e.Shapes, extents = append(e.Shapes, extents[:dimensions]), extents[dimensions:]
	}
	if types := body.vector(typesAt, mostTensors); len(types) > 0 {
		e.DataType = typeName(int(types[0]))
	}
	if e.Retired {
		return
	}
	var places []Place
	frames := objectAt(body.r, body.Word(tracebackAt), framesAt+16).vector(framesAt, mostFrames*frameSize)
	for at := 0; at < len(frames); at += frameSize {
		places = append(places, Place{frames.Word(at), frames.Int(at + 8)})
	}
	e.Stack = name(places)
}

var typeNames = strings.Fields(`Byte Char Short Int Long Half Float Double ComplexHalf ComplexFloat ComplexDouble Bool
	QInt8 QUInt8 QInt32 BFloat16 QUInt4x2 QUInt2x4 Bits1x8 Bits2x4 Bits4x2 Bits8 Bits16
	Float8_e5m2 Float8_e4m3fn Float8_e5m2fnuz Float8_e4m3fnuz UInt16 UInt32 UInt64`)

func typeName(scalarType int) string {
	if scalarType < len(typeNames) {
		return typeNames[scalarType]
	}
	return "type " + strconv.Itoa(scalarType)
}

func (l layout) readGroups(header object, t *recorder.Trace) {
	t.Status = map[uint64]recorder.Status{}
	for pair := range header.tree(l.statusAt(), 16) {
		if status := header.r.Read(pair.Word(8), 24); status != nil {
			t.Status[pair.Word(0)] = recorder.Status{Enqueued: int64(status.Word(0)), Completed: int64(status.Word(16))}
		}
	}
	const ranksAt, mostRanks = 2 * stringSize, 1 << 18
	for pair := range header.tree(l.statusAt()+mapSize, ranksAt+16) {
		g := recorder.Group{Name: pair.text(stringSize), Description: pair.text(0)}
		list := pair.vector(ranksAt, 8*mostRanks)
		for at := 0; at < len(list) && list.Word(at) < ranges.MaxRanks; at += 8 {
			g.Ranks = append(g.Ranks, int(list.Word(at)))
		}
		// Gloo lists its groups before they have names.
		if g.Name != "" && 8*len(g.Ranks) == len(list) {
			t.Groups = append(t.Groups, g)
		}
	}
}
