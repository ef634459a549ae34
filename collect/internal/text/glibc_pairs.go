package text

import "slices"

// Open MPI's handler writes a frame's label and the frame itself apart, so other
// processes get between the two, and a line's label need not be its frame's.
// pendingFrames pairs them up again.
type pendingFrames struct {
	labels []pendingLabel
	bodies []body // whose owner is not yet clear
}

func (in *input) pending() *pendingFrames { return stateOf[pendingFrames](&in.states) }

func (p *pendingFrames) endRun(in *input) {
	for _, st := range in.ordered {
		p.resolve(st)
	}
	*p = pendingFrames{}
}

// A pendingLabel is a process that has written a frame's number and not yet the frame.
type pendingLabel struct {
	*stream
	number int
	place
}

type body struct {
	frame
	address uint64 // at run time
	place
}

// expect notes a frame's number.
func (p *pendingFrames) expect(c pendingLabel) {
	if c.stream != c.in.anonymous {
		p.resolve(c.stream) // its next label shows that it has written its last frame
	}
	if len(p.labels) == maxInterleaved {
		p.resolve(p.labels[0].stream)
	}
	p.labels = append(p.labels, c)
}

// offer gives a frame to the process that waits for one, and reports whether any
// does. A rank's label is the launcher's, and holds. Otherwise the address
// decides, and where it cannot, the frame waits for the next label.
func (p *pendingFrames) offer(from *stream, b body) bool {
	best, tie := -1, false
	for i, c := range p.labels {
		hasRank := from.label.rank >= 0 || c.label.rank >= 0
		if hasRank && c.stream != from && from != from.in.anonymous {
			continue
		}
		switch fit := c.trace.near.fit(b.address); {
		case best < 0 || fit > p.labels[best].trace.near.fit(b.address):
			best, tie = i, false
		case fit == p.labels[best].trace.near.fit(b.address):
			tie = true
		}
	}
	if best < 0 {
		return false
	}
	if !tie {
		p.pair(best, b)
		return true
	}
	intern := from.in.stacks.intern
	b.name, b.module = intern(b.name), intern(b.module)
	p.bodies = append(p.bodies, b)
	for len(p.labels) > 0 && len(p.bodies) >= len(p.labels) {
		p.resolve(p.labels[0].stream)
	}
	return true
}

// resolve ends a process's wait: it takes the frame that fits it best of those
// written since its label, and of equals the first.
func (p *pendingFrames) resolve(st *stream) {
	i := slices.IndexFunc(p.labels, func(c pendingLabel) bool { return c.stream == st })
	if i < 0 {
		return
	}
	best := -1
	for j, b := range p.bodies {
		if b.clock >= p.labels[i].clock && (best < 0 || st.trace.near.fit(b.address) > st.trace.near.fit(p.bodies[best].address)) {
			best = j
		}
	}
	if best < 0 {
		p.labels = slices.Delete(p.labels, i, i+1)
	} else {
		b := p.bodies[best]
		p.bodies = slices.Delete(p.bodies, best, best+1)
		p.pair(i, b)
	}
	if len(p.labels) == 0 {
		for _, b := range p.bodies {
			st.in.unused.add(1, b.module+"("+b.name+")", st.in.name, b.place)
		}
		p.bodies = nil
	}
}

func (p *pendingFrames) pair(i int, b body) {
	c := p.labels[i]
	p.labels = slices.Delete(p.labels, i, i+1)
	c.pushBody(c.number, b)
}

// A codeLocation is where a process's code lies: its last address in the executable,
// and in a library. Libraries lie close together, at a place that differs
// between processes.
type codeLocation [2]uint64

// How well an address fits a process.
const (
	far = iota
	unknown
	near
)

func (v *codeLocation) fit(address uint64) int {
	last := v[region(address)]
	switch {
	case address < firstMovable || last == 0:
		return unknown
	case max(last, address)-min(last, address) < 1<<31:
		return near
	}
	return far
}

func (v *codeLocation) note(address uint64) {
	if address >= firstMovable {
		v[region(address)] = address
	}
}

// region tells the addresses of a movable executable from those of libraries.
func region(address uint64) int {
	if top := address >> 40; top >= 0x55 && top <= 0x65 || top == 0xaa {
		return 0
	}
	return 1
}
