package exefit

import (
	"slices"

	"hangdump/collect/internal/unwind"
	"hangdump/collect/snapshot"
	"hangdump/symbolize"
)

// resolve returns the stack with all that the executable knows of the frames at
// sites, or the stack itself if that is nothing new.
func (x *executable) resolve(v stackView, sites []site) *snapshot.Stack {
	var frames []*snapshot.Frame
	changed := false
	for i := 0; i < len(v.Frames); {
		// A tool that shows inlined calls gives each of them the same address.
		end := i + 1
		for end < len(v.Frames) && sites != nil && sites[i].addr != 0 && sites[end] == sites[i] && v.inlines(end) {
			end++
		}
		old := v.Frames[i:end]
		var named []snapshot.Frame
		switch {
		case sites != nil && sites[i].addr != 0:
			named = x.byAddress(old, sites[i])
		case v.main[i] && old[0].Cut:
			named = x.byPrefix(*old[0])
		}
		if named == nil {
			frames = append(frames, old...)
		}
		for _, f := range named {
			frames, changed = append(frames, &f), true
		}
		i = end
	}
	if !changed {
		return v.Stack
	}
	return x.interner.Stack(frames, v.End)
}

// inlines reports whether the frame before frame i is a call inlined into it,
// and not an earlier round of a recursion.
func (v stackView) inlines(i int) bool {
	inner, outer := v.Frames[i-1], v.Frames[i]
	return inner.Offset == outer.Offset && (inner.Inlined || inner.Raw != outer.Raw)
}

// byAddress returns the frames that replace those at one site, or nil.
func (x *executable) byAddress(old []*snapshot.Frame, s site) []snapshot.Frame {
	last := old[len(old)-1]
	module := &snapshot.Module{Path: x.Path(), BuildID: x.BuildID()}
	if last.Module != nil {
		module.Path = last.Module.Path
	}
	named := unwind.Name(x.Binary, snapshot.Frame{Module: module, Offset: s.addr, Signal: last.Signal || x.isSignalFrame(s.addr)}, s.exact)
	if old[0].Line != 0 {
		return completeNames(old, named)
	}
	if physical := &named[len(named)-1]; physical.Raw == "" {
		physical.Raw, physical.Function, physical.Cut = last.Raw, last.Function, last.Cut
	}
	if len(named) == 1 && named[0].Raw == last.Raw && named[0].Line == 0 && !last.Absolute {
		return nil
	}
	return named
}

// completeNames leaves frames their lines, and gives a cut name the rest of
// the one that it begins. It returns nil if there is none to complete.
func completeNames(old []*snapshot.Frame, named []snapshot.Frame) (frames []snapshot.Frame) {
	changed := false
	for _, f := range old {
		frame := *f
		if i := slices.IndexFunc(named, func(n snapshot.Frame) bool { return f.Cut && isNameOf(f, n.Raw) }); i >= 0 {
			frame.Raw, frame.Function, frame.Cut, changed = named[i].Raw, named[i].Function, false, true
			frame.Module, frame.Offset, frame.Start, frame.Absolute = named[i].Module, named[i].Offset, named[i].Start, false
		}
		frames = append(frames, frame)
	}
	if !changed {
		return nil
	}
	return frames
}

// byPrefix completes a cut name that has no address, if all symbols that it
// begins are one function's overloads and clones.
func (x *executable) byPrefix(f snapshot.Frame) []snapshot.Frame {
	symbols := x.startingWith(f.Raw)
	if len(symbols) == 0 {
		return nil
	}
	name := symbolize.Demangle(symbols[0])
	if slices.ContainsFunc(symbols, func(raw string) bool { return symbolize.Demangle(raw) != name }) {
		return nil
	}
	if symbols[0] == symbols[len(symbols)-1] {
		f.Raw = symbols[0]
	}
	f.Function, f.Cut = name, false
	return []snapshot.Frame{f}
}
