package python

import (
	"math"
	"slices"
	"strings"

	"hangdump/collect/internal/unwind"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// A Native is a thread as the kernel and the unwinder see it.
type Native struct {
	TID   int
	Trace unwind.Trace
	Stack *snapshot.Stack
}

// Among returns the index of the thread among a process's, of which the first is the main one, or -1.
// Its id is lacking in an old Python, and is another in a container. But its frames
// point into its native stack, and the C library keeps its handle just above that.
func (t Thread) Among(natives []Native) int {
	if i := slices.IndexFunc(natives, func(n Native) bool { return n.TID == t.nativeID }); i >= 0 {
		return i
	}
	if t.main && len(natives) > 0 {
		return 0
	}
	above := t.Frames[len(t.Frames)-1].anchor
	if above == 0 {
		above = t.handle
	}
	const reach = 8 << 20
	nearest, distance := -1, uint64(reach)
	for i, n := range natives {
		if len(n.Trace.Frames) > 0 && above-n.Trace.Frames[0].CFA < distance {
			nearest, distance = i, above-n.Trace.Frames[0].CFA
		}
	}
	return nearest
}

// Merge returns a native stack with the thread's frames in the place of the interpreter's.
// The two were read at different moments. If they do not fit, the thread has moved
// on, and its Python frames stand alone.
func (t Thread) Merge(n Native, shared *snapshot.Interner) *snapshot.Stack {
	module := shared.Module(snapshot.Module{Path: known.PythonModule})
	var calls []loopCall
	for i, f := range t.Frames {
		if i == 0 || t.Frames[i-1].entry {
			calls = append(calls, loopCall{})
		}
		call := &calls[len(calls)-1]
		call.anchor = f.anchor
		call.frames = append(call.frames, shared.Frame(snapshot.Frame{Raw: f.Function, Function: f.Function, File: f.File, Line: f.Line, Module: module}))
	}
	frames, fits := interleave(n, calls)
	if !fits {
		frames = nil
		for _, call := range calls {
			frames = append(frames, call.frames...)
		}
	}
	if len(t.Frames) == mostFrames {
		return shared.Stack(frames, snapshot.EndTooDeep)
	}
	return shared.Stack(frames, snapshot.EndOutermost)
}

// A loopCall is one call of the interpreter's loop, with the Python frames that it runs.
type loopCall struct {
	frames []*snapshot.Frame
	anchor uint64
}

func interleave(n Native, calls []loopCall) (frames []*snapshot.Frame, fits bool) {
	physical := 0
	for _, f := range n.Stack.Frames {
		interprets := known.OwnerOf(f) == known.Interpreter
		if !interprets {
			frames = append(frames, f)
		}
		if f.Inlined || physical >= len(n.Trace.Frames) {
			continue
		}
		// A frame whose end is not known may reach anywhere.
		end := n.Trace.Frames[physical].CFA
		physical++
		if end == 0 {
			end = math.MaxUint64
		}
		holdsNext := len(calls) > 0 && calls[0].anchor != 0 && calls[0].anchor < end && end != math.MaxUint64
		switch {
		case holdsNext && !interprets:
			return nil, false
		case holdsNext, known.IsEvaluator(f) && len(calls) > 0 && (calls[0].anchor == 0 || end == math.MaxUint64):
			frames, calls = append(frames, calls[0].frames...), calls[1:]
		case known.IsEvaluator(f):
			return nil, false
		}
	}
	if len(calls) > 0 && n.Stack.End == snapshot.EndOutermost {
		return nil, false
	}
	for _, call := range calls { // the native stack was cut short
		frames = append(frames, call.frames...)
	}
	return frames, true
}

// Awaits says which of the interpreter's own locks a native stack sleeps on, or "".
// Its functions may have no names, but it uses a condition variable only for the
// GIL, and semaphores only for the locks that a program's threads take.
func Awaits(stack *snapshot.Stack) snapshot.BlockKind {
	i := slices.IndexFunc(stack.Frames, func(f *snapshot.Frame) bool { return known.OwnerOf(f) != known.System })
	if i < 1 || known.OwnerOf(stack.Frames[i]) != known.Interpreter {
		return ""
	}
	calls := func(part string) bool {
		return strings.Contains(stack.Frames[i-1].Raw, part) || strings.Contains(stack.Frames[i].Callee, part)
	}
	switch {
	case calls("pthread_cond_timedwait"):
		return snapshot.OnGIL
	case calls("sem_wait"), calls("sem_timedwait"), calls("sem_clockwait"):
		return snapshot.OnPythonLock
	}
	return ""
}
