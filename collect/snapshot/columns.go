package snapshot

import (
	"bytes"
	"encoding/binary"
)

// A column writes or reads one value a row; snapshot.proto gives the form.
type column struct {
	data     *[]byte // where it writes
	held     []byte  // what it reads
	read     int     // bytes of that
	marked   int
	previous int64
	short    *bool // where reading past the end is noted
}

func (c *column) put(value int) { *c.data = binary.AppendVarint(*c.data, int64(value)) }

func (c *column) putDelta(value int64) {
	*c.data = binary.AppendVarint(*c.data, value-c.previous)
	c.previous = value
}

func (c *column) get() int {
	var value uint64
	for shift := 0; shift < 64 && c.read < len(c.held); shift += 7 {
		b := c.held[c.read]
		c.read++
		if value |= uint64(b&0x7f) << shift; b < 0x80 {
			return int(value>>1) ^ -int(value&1)
		}
	}
	*c.short = true
	return 0
}

func (c *column) getDelta() int64 {
	c.previous += int64(c.get())
	return c.previous
}

// mark begins a run of rows in each column.
func mark(all ...*column) {
	for _, c := range all {
		c.marked = c.read
	}
}

// repeat passes over the next rows of the columns, if in each they are those
// read since its mark once more.
func repeat(all ...*column) bool {
	for _, c := range all {
		if !bytes.HasPrefix(c.held[c.read:], c.held[c.marked:c.read]) {
			return false
		}
	}
	for _, c := range all {
		c.marked, c.read = c.read, 2*c.read-c.marked
	}
	return true
}

// A columns hands out the one cursor of each column of a file.
type columns struct{ short bool }

func (cs *columns) of(data *[]byte) *column {
	return &column{data: data, held: *data, short: &cs.short}
}

// eachThread visits the threads in the order of the file: every process's
// first, then every second, and so on. It passes the id that a thread's own is
// stored relative to.
func eachThread(processes []Process, visit func(thread *Thread, baseID int)) {
	left := MakeRows[*Process](len(processes))
	for i := range processes {
		left[i] = &processes[i]
	}
	for index := 0; len(left) > 0; index++ {
		kept := left[:0]
		for _, p := range left {
			if index >= len(p.Threads) {
				continue
			}
			base := p.PID
			if index > 0 {
				base = p.Threads[index-1].TID
			}
			visit(&p.Threads[index], base)
			kept = append(kept, p)
		}
		left = kept
	}
}
