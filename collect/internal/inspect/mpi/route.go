package mpi

import (
	"cmp"
	"slices"
	"strings"

	"hangdump/collect/internal/inspect/mpi/flow"
	"hangdump/collect/internal/inspect/mpi/signature"
	"hangdump/collect/internal/unwind"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// Limits on what a route adds to a snapshot.
const (
	maxPassages      = 12 // of one function, made and skipped each
	maxSetters       = 2
	maxLeavingFrames = 4
)

// route returns how a thread has come to its MPI call, within the application's innermost function.
// A rank in MPI_Finalize may have turned off further out, so it gets some more functions.
func (r *Reader) route(t *Thread, name string) *snapshot.Route {
	if t.flow == nil {
		t.flow, _ = r.entries(t)
	}
	frames, wanted := t.Trace.Frames, 1
	if known.KindOf(name) == known.Finalize {
		wanted = maxLeavingFrames
	}
	var route *snapshot.Route
	for i := r.outermostCaller(frames); i < len(frames) && wanted > 0; i++ {
		f := r.file(frames[i].Module)
		if f == nil || frames[i].Exact || frames[i].Signal || !f.isApplication() {
			continue
		}
		wanted--
		switch part := f.routeIn(t, i); {
		case route == nil && part == nil:
			return nil
		case route == nil:
			route = part
		case part != nil:
			route = &snapshot.Route{To: route.To, Passages: slices.Concat(part.Passages, route.Passages), Cut: route.Cut || part.Cut}
		}
	}
	return route
}

// outermostCaller returns the index of the outermost frame that calls MPI, or one past the last.
func (r *Reader) outermostCaller(frames []unwind.Frame) int {
	for i, frame := range slices.Backward(frames) {
		if f := r.file(frame.Module); f != nil && !frame.Exact && f.callsMPI(frame.PC-frame.Module.Bias) {
			return i
		}
	}
	return len(frames)
}

// routeIn returns nil for a frame that has no line, or whose code is not understood.
func (f *file) routeIn(t *Thread, index int) *snapshot.Route {
	frame := t.Trace.Frames[index]
	site := callSite{f, t, frame.Module, frame.PC - frame.Module.Bias}
	if f.places.Get(site.ret, func() *snapshot.Frame { return site.place(site.ret) }) == nil {
		return nil
	}
	calls := t.flow.Calls(index)
	if len(calls) == 0 {
		return nil
	}
	way := calls[len(calls)-1].Route(f.roleAt)
	if way == nil {
		return nil
	}
	return f.routes.Get(way, func() *snapshot.Route {
		route := &snapshot.Route{To: site.place(site.ret), Settings: site.settings(way)}
		route.Passages, route.Cut = site.passages(way)
		return route
	})
}

// A callSite is the call in progress of one of a thread's frames.
type callSite struct {
	*file
	thread *Thread
	module *unwind.Module
	ret    uint64
}

// place returns the application's line of the instruction before an address, or nil.
func (s callSite) place(next uint64) *snapshot.Frame {
	trace := unwind.Trace{Frames: []unwind.Frame{{Module: s.module, PC: s.module.Bias + next}}}
	for _, f := range s.thread.Process.Stack(trace).Frames {
		if f.Line > 0 && known.OwnerOf(f) == known.Application {
			return f
		}
	}
	return nil
}

// passages returns the latest calls that communicate, and the first skipped ones, the application's own among them.
func (s callSite) passages(way *flow.Route) (passages []snapshot.Passage, cut bool) {
	var made, skipped []flow.Passage
	for _, p := range way.Passages() {
		callee := s.Callee(p.Return)
		name, isMPI := known.Call(callee)
		switch {
		case isMPI && !signature.Communicates(name):
		case isMPI && p.Guard == 0:
			made = append(made, p)
		case isMPI, p.Guard != 0 && callee != "" && known.OwnerOf(&snapshot.Frame{Raw: callee}) == known.Application && s.defines(callee):
			skipped = append(skipped, p)
		}
	}
	for _, p := range slices.Concat(made[max(len(made)-maxPassages, 0):], skipped[:min(len(skipped), maxPassages)]) {
		passage := snapshot.Passage{Frame: s.place(p.Return)}
		passage.Call, _ = known.Call(s.Callee(p.Return))
		if p.Guard != 0 {
			passage.Guard = s.place(p.Guard)
		} else {
			passage.Sure = way.MustHaveMade(p.Return)
			passage.Tag, passage.AnySource = s.envelope(way, p.Return, passage.Call)
		}
		if passage.Frame != nil && (p.Guard == 0 || passage.Guard != nil) {
			passages = append(passages, passage)
		}
	}
	return passages, len(made) > maxPassages
}

func (s callSite) defines(function string) bool {
	_, ok := s.Lookup(function)
	return ok
}

// envelope returns what the code fixes of an earlier send or receive.
func (s callSite) envelope(way *flow.Route, ret uint64, call string) (tag snapshot.Arg, anySource bool) {
	parameters, _ := signature.Of(known.Blocking(call))
	constant := func(p signature.Parameter) (int32, bool) {
		if index, _ := parameters.Position(p); index >= 0 {
			return way.Constant(ret, index, s.passesReferences(ret))
		}
		return 0, false
	}
	if n, ok := constant(signature.SendTag); ok {
		tag = snapshot.Arg{Value: int64(n), Source: snapshot.Dataflow}
	}
	source, ok := constant(signature.Source)
	return tag, ok && s.thread.library != nil && int(source) == s.thread.library.AnySource()
}

// passesReferences reports whether the call before a return address is of a Fortran binding.
func (f *file) passesReferences(ret uint64) bool {
	callee := f.Callee(ret)
	name, _ := known.Call(callee)
	return strings.TrimSuffix(strings.TrimPrefix(callee, "P"), "_c") != name
}

// settings returns where the arguments were last set by which the call in progress is matched.
func (s callSite) settings(way *flow.Route) (settings []snapshot.Setting) {
	call := s.ret
	name, _ := known.Call(s.Callee(call))
	if kind := known.KindOf(name); kind == known.Wait || kind == known.Poll {
		call, name = s.beginner(way, call, name)
	}
	parameters, _ := signature.Of(known.Blocking(name))
	for _, row := range [...]struct {
		argument  snapshot.MatchedBy
		parameter signature.Parameter
	}{
		{snapshot.ByComm, signature.Comm}, {snapshot.ByRoot, signature.Root},
		{snapshot.BySource, signature.Source}, {snapshot.ByTag, signature.ReceiveTag},
	} {
		index, pointer := parameters.Position(row.parameter)
		if index < 0 {
			continue
		}
		var found []snapshot.Setting
		for _, setter := range way.Setters(call, index, pointer || s.passesReferences(call)) {
			setting := snapshot.Setting{Argument: row.argument, Frame: s.place(setter.Next)}
			if setter.IsCall {
				setting.Call, _ = known.Call(s.Callee(setter.Next))
			}
			found = append(found, setting)
		}
		if len(found) <= maxSetters && !slices.ContainsFunc(found, func(s snapshot.Setting) bool { return s.Frame == nil }) {
			slices.SortFunc(found, func(a, b snapshot.Setting) int { return cmp.Compare(a.Frame.Line, b.Frame.Line) })
			settings = append(settings, found...)
		}
	}
	return settings
}

// beginner returns the one call that has begun the request of an MPI_Wait or MPI_Test, and otherwise that call itself.
func (s callSite) beginner(way *flow.Route, ret uint64, name string) (uint64, string) {
	if name != "MPI_Wait" && name != "MPI_Test" {
		return ret, name
	}
	if setters := way.Setters(ret, 0, true); len(setters) == 1 && setters[0].IsCall {
		ret = setters[0].Next
		name, _ = known.Call(s.Callee(ret))
	}
	return ret, name
}
