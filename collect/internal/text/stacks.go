package text

import (
	"slices"
	"strings"

	"hangdump/collect/internal/scan"
	"hangdump/collect/internal/secrets"
	"hangdump/collect/snapshot"
	"hangdump/symbolize"
)

const (
	maxDepth = 2048
	// Code from this address up is placed anew in each process, by whole pages.
	firstMovable = 1 << 30
	pageMask     = 1<<12 - 1
)

// A frame is a call as a dump prints it.
type frame struct {
	name, file, module string
	line               int
	address            uint64
	relative           bool // the address is the module's own
	movable            bool // only its place in a page is kept here
	inlined, signal    bool
	cut                bool // the name may be only a beginning
	verbatim           bool // the name is no symbol
}

// A node is a path of frames. All stacks form one tree of them, so a stack that
// is being read takes one pointer, and a known one allocates nothing.
type node struct {
	frame   frame
	parent  *node
	depth   int
	recent  [4]*node // the children that were looked up last
	samples [2][]snapshot.Sample
}

type edge struct {
	parent *node
	frame  frame
}

// stacks holds each distinct stack once.
type stacks struct {
	root     node
	children map[edge]*node
	names    map[string]string
	interner snapshot.Interner
}

// A path is a stack in the making.
type path struct {
	at *node
	// addresses are those of the movable frames. The first process that has a
	// stack lends it its own.
	addresses      []uint64
	outermostFirst bool
}

func (p *path) depth() int {
	if p.at == nil {
		return 0
	}
	return p.at.depth
}

// push adds a frame. An address is kept only where it tells something that the
// name and the line do not, for it would make equal stacks differ.
func (s *stacks) push(p *path, f frame) {
	if p.at == nil {
		p.at = &s.root
	}
	if p.at.depth >= maxDepth {
		return
	}
	switch {
	case f.line > 0 && !f.cut, f.signal, f.name != "" && isLibrary(f.module):
		f.address, f.relative = 0, false
	case !f.relative && f.address >= firstMovable:
		p.addresses = append(p.addresses, f.address)
		f.address, f.movable = f.address&pageMask, true
	}
	recent := &p.at.recent
	for _, child := range recent {
		if child != nil && child.frame.address == f.address && child.frame == f {
			p.at = child
			return
		}
	}
	p.at = s.child(p.at, f)
	copy(recent[1:], recent[:])
	recent[0] = p.at
}

func (s *stacks) child(parent *node, f frame) *node {
	child := s.children[edge{parent, f}]
	if child == nil {
		f.name, f.file, f.module = s.intern(f.name), s.intern(f.file), s.intern(f.module)
		child = &node{frame: f, parent: parent, depth: parent.depth + 1}
		if s.children == nil {
			s.children = map[edge]*node{}
		}
		s.children[edge{parent, f}] = child
	}
	return child
}

// intern returns a lasting copy of a name, the same one each time.
func (s *stacks) intern(name string) string {
	kept, ok := s.names[name]
	if !ok {
		if s.names == nil {
			s.names = map[string]string{}
		}
		kept = strings.Clone(name)
		s.names[kept] = kept
	}
	return kept
}

func isLibrary(module string) bool { return strings.Contains(module, ".so") }

// samples returns the one sample that all threads with this stack share.
func (s *stacks) samples(p *path) []snapshot.Sample {
	cached := &p.at.samples[0]
	if p.outermostFirst {
		cached = &p.at.samples[1]
	}
	if *cached != nil {
		return *cached
	}
	frames, addresses := make([]*snapshot.Frame, p.at.depth), p.addresses
	for n := p.at; n.parent != nil; n = n.parent {
		f := n.frame
		if last := len(addresses) - 1; f.movable {
			f.address, addresses = addresses[last], addresses[:last]
		}
		i := n.depth - 1
		if p.outermostFirst {
			i = len(frames) - n.depth
		}
		frames[i] = s.interner.Frame(f.model())
	}
	if !p.outermostFirst && isUpsideDown(frames) {
		slices.Reverse(frames)
	}
	end := snapshot.EndUnknown
	if len(frames) == maxDepth {
		end = snapshot.EndTooDeep
	}
	*cached = []snapshot.Sample{{Stack: s.interner.Stack(frames, end)}}
	return *cached
}

func (f frame) model() snapshot.Frame {
	f.name, f.file, f.module = maskedName(f.name), maskedName(f.file), maskedName(f.module)
	m := snapshot.Frame{
		Raw: f.name, Function: f.name, File: f.file, Line: f.line,
		Offset: f.address, Absolute: f.address != 0 && !f.relative,
		Inlined: f.inlined, Signal: f.signal || f.name == "__restore_rt" || f.name == "_sigtramp",
	}
	switch {
	case f.cut:
		m.Function, m.Cut = symbolize.DemangleCut(f.name)
	case !f.verbatim:
		m.Function = symbolize.Demangle(shortName(strings.TrimPrefix(f.name, "."))) // the dot is ppc64's
	}
	if f.module != "" {
		m.Module = &snapshot.Module{Path: f.module}
	}
	return m
}

// maskedName masks a name that is no symbol or path. A line of the program's own
// output can pass for a frame where it stands amid a trace.
func maskedName(name string) string {
	if scan.Span(name, isHostly) == len(name) { // as nearly all are
		return name
	}
	if strings.ContainsAny(name, ` ="@`) || strings.Contains(name, "://") {
		return secrets.Mask(name)
	}
	return name
}
