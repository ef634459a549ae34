package text

import (
	"encoding/binary"
	"maps"
	"slices"

	"hangdump/collect/snapshot"
)

// The bytes that are kept of each writer's output.
const (
	maxUnlabelledOutput = 128 << 10
	maxRankOutput       = 16 << 10
	minRankOutput       = 128
	maxOutput           = 16 << 20 // of all ranks together, as far as minRankOutput allows
)

// An Output is the last lines that each rank printed before its run failed or was ended, and
// that no format reads. A rank that hangs falls silent, so its lines may lie far from the input's end.
type Output struct {
	before, after map[int]*printed // the run's end, by rank
	waiting       []byte
	queue         []queued
	run           string
	ended         bool
	traced        bool
}

// printed holds the lines of one writer, each as its row, indent, length and text.
type printed struct {
	lines []byte
}

const printedHead = 4 + 1 + 2

// note keeps a line. It sees all of a program's output, so it only copies. The writers' buffers
// are too many for the CPU's caches, so lines wait in one, and their misses then overlap.
func (o *Output) note(l *line) {
	const batch = 256
	if o.traced {
		return
	}
	text := l.text[:min(len(l.text), maxTailLine)]
	o.waiting = binary.LittleEndian.AppendUint32(o.waiting, uint32(l.row))
	o.waiting = binary.LittleEndian.AppendUint16(append(o.waiting, byte(min(l.indent, 255))), uint16(len(text)))
	o.waiting = append(o.waiting, text...)
	if o.queue = append(o.queue, queued{rank: l.rank, end: len(o.waiting)}); len(o.queue) == batch {
		o.deliver()
	}
}

// A queued is a line among the waiting ones.
type queued struct {
	rank, end int
	to        *printed
}

// deliver gives the waiting lines to their writers.
func (o *Output) deliver() {
	if len(o.queue) == 0 {
		return
	}
	writers := &o.before
	if o.ended {
		writers = &o.after
	}
	for i := range o.queue {
		q := &o.queue[i]
		if q.to = (*writers)[q.rank]; q.to == nil {
			if *writers == nil {
				*writers = map[int]*printed{}
			}
			q.to = &printed{}
			(*writers)[q.rank] = q.to
		}
	}
	start, share := 0, min(max(maxOutput/max(len(*writers), 1), minRankOutput), maxRankOutput)
	for _, q := range o.queue {
		p, room := q.to, share
		if q.rank < 0 {
			room = maxUnlabelledOutput
		}
		if isFull := len(p.lines)+q.end-start > cap(p.lines); isFull && len(p.lines) > room+room/2 {
			p.keep(room)
		}
		p.lines, start = append(p.lines, o.waiting[start:q.end]...), q.end
	}
	o.waiting, o.queue = o.waiting[:0], o.queue[:0]
}

func (p *printed) next(at int) int {
	return at + printedHead + int(binary.LittleEndian.Uint16(p.lines[at+5:]))
}

// keep drops the oldest lines, as long as so many bytes stay.
func (p *printed) keep(size int) {
	at := 0
	for len(p.lines)-p.next(at) >= size {
		at = p.next(at)
	}
	p.lines = p.lines[:copy(p.lines, p.lines[at:])]
}

// end says that what follows is a consequence of the run's end, or the next run's.
func (o *Output) end() {
	o.deliver()
	o.ended = true
}

// enter says which run the lines so far are of. Only the last run's are kept.
func (o *Output) enter(id string) {
	if o.run != "" && !sameRun(id, o.run) {
		o.deliver()
		*o = Output{before: o.after}
	}
	if len(id) > len(o.run) {
		o.run = id
	}
}

// Traced reports whether a stack has followed the lines.
func (o *Output) Traced() bool { return o.traced }

// Ended reports whether a message has told of the run's end or failure.
func (o *Output) Ended() bool { return o.ended }

// Late reports whether the lines all stand below that message, as where two files were pasted together.
func (o *Output) Late() bool {
	o.deliver()
	return len(o.before) == 0
}

func (o *Output) writers() map[int]*printed {
	if o.Late() {
		return o.after
	}
	return o.before
}

// Writers returns the ranks that have lines, in order. NoRank stands for the lines without a label.
func (o *Output) Writers() []int { return slices.Sorted(maps.Keys(o.writers())) }

// Lines returns those of one of the Writers.
func (o *Output) Lines(rank int) []Line {
	p := o.writers()[rank]
	if p == nil {
		return nil
	}
	count := 0
	for at := 0; at < len(p.lines); at = p.next(at) {
		count++
	}
	lines, all := make([]Line, 0, count), string(p.lines)
	for at := 0; at < len(all); at = p.next(at) {
		l := Line{Text: all[at+printedHead : p.next(at)], Rank: rank, Number: int(binary.LittleEndian.Uint32(p.lines[at:]))}
		if l.Raw = l.Text; all[at+4] > 1 {
			l.Raw = "  " + l.Text
		}
		lines = append(lines, l)
	}
	return lines
}

// endsOutput reports whether what a job prints after an event no longer tells where it stood.
func endsOutput(e *event) bool {
	switch e.Kind {
	case snapshot.TimeLimit, snapshot.Cancelled, snapshot.TaskFailed, snapshot.Terminated, snapshot.RankExited,
		snapshot.WaitTimeout, snapshot.CallsDiffer, snapshot.CleanedUp:
		return true
	default:
		return beginsFailure(e)
	}
}
