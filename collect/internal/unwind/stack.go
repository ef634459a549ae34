package unwind

import (
	"strings"

	"hangdump/collect/snapshot"
	"hangdump/symbolize"
)

type frameKey struct {
	codeKey
	path                   string
	exact, signal, guessed bool
}

// Stack names a trace's frames and expands inlined calls. Equal traces give the
// same pointer, also across processes. The first sight of an address may read
// debug information, so no process should be held stopped meanwhile.
func (u *Unwinder) Stack(t Trace) *snapshot.Stack {
	frames := make([]*snapshot.Frame, 0, 2*len(t.Frames))
	for i := range t.Frames {
		frames = append(frames, u.name(&t.Frames[i])...)
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.interner.Stack(frames, t.End)
}

func (u *Unwinder) name(f *Frame) []*snapshot.Frame {
	m := f.Module
	if m == nil {
		return []*snapshot.Frame{{Offset: f.PC, Absolute: true, Guessed: f.Guessed}}
	}
	key := frameKey{codeKey{m.Binary, f.PC - m.Bias}, m.Path, f.Exact, f.Signal, f.Guessed}
	return u.frames.Get(key, func() (frames []*snapshot.Frame) {
		// A signal frame's address was put there by the kernel, and follows no call.
		module := &snapshot.Module{Path: m.Path, BuildID: m.Binary.BuildID()}
		base := snapshot.Frame{Module: module, Offset: key.addr, Signal: f.Signal, Guessed: f.Guessed}
		named := Name(m.Binary, base, f.Exact || f.Signal)
		u.mu.Lock()
		defer u.mu.Unlock()
		for _, frame := range named {
			frames = append(frames, u.interner.Frame(frame))
		}
		return frames
	})
}

// Name returns copies of base that are filled with what b knows of base.Offset:
// one for each inlined call, then one for the function. The offset is a return
// address unless exact is set. Only the first gets a Callee, as it made the call.
func Name(b *symbolize.Binary, base snapshot.Frame, exact bool) (frames []snapshot.Frame) {
	inside := base.Offset
	if !exact {
		inside--
		base.Callee = clip(b.Callee(base.Offset))
	}
	if fn, ok := b.Function(inside); ok {
		base.Start = fn.Start
	}
	for _, f := range b.Frames(inside) {
		base.Raw, base.Function, base.File, base.Line, base.Inlined = clip(f.Raw), clip(f.Name), clip(f.File), f.Line, f.Inlined
		base.Cut = len(f.Raw) > maxName
		frames = append(frames, base)
		base.Callee = ""
	}
	return frames
}

// maxName keeps a generated name of any length from swelling the snapshot.
const maxName = 16 << 10

func clip(name string) string {
	if len(name) <= maxName {
		return name
	}
	return strings.ToValidUTF8(strings.Clone(name[:maxName]), "")
}

// Stack names a trace of the process, as its unwinder does.
func (p *Process) Stack(t Trace) *snapshot.Stack { return p.u.Stack(t) }
