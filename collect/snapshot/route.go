package snapshot

import (
	"fmt"
	"slices"

	"hangdump/collect/snapshot/internal/pb"
)

// A Route is how a rank has come to its MPI call, as far as the code of the functions that it is in and their
// variables show. It begins at their entries. Ranks share it, so it must not be changed.
type Route struct {
	To       *Frame    // the application's frame of that call
	Passages []Passage // those that were made are in the order of the code
	Cut      bool      // the earliest of those are left out
	Settings []Setting
}

// A Passage is an earlier call that communicates, or a call that was skipped.
type Passage struct {
	Call  string // in its C spelling; "" for a function of the application
	Frame *Frame
	// Guard is the condition by which it was skipped. Without one it may have been made, and was if it is Sure.
	Guard *Frame
	Sure  bool

	Tag       Arg // of a send
	AnySource bool
}

// A Setting is a line that may have last set an argument of the call, or of the one that began its request.
type Setting struct {
	Argument MatchedBy
	Call     string // the MPI call that did so, or "" for an assignment
	Frame    *Frame
}

// MatchedBy names one of the arguments by which calls are matched.
type MatchedBy uint8

// The arguments. Their numbers are part of the file format.
const (
	ByComm MatchedBy = iota
	ByRoot
	BySource
	ByTag
)

// Route returns the one route that equals r.
func (in *Interner) Route(r Route) *Route {
	key := fmt.Append(nil, r.Cut)
	share := func(f **Frame) {
		if *f != nil {
			*f = in.Frame(**f)
		}
		key = fmt.Appendf(key, " %p", *f)
	}
	r.Passages, r.Settings = slices.Clone(r.Passages), slices.Clone(r.Settings)
	share(&r.To)
	for i := range r.Passages {
		p := &r.Passages[i]
		key = fmt.Appendf(key, " %q %v %v %v", p.Call, p.Sure, p.Tag, p.AnySource)
		share(&p.Frame)
		share(&p.Guard)
	}
	for i := range r.Settings {
		s := &r.Settings[i]
		key = fmt.Appendf(key, " %d %q", s.Argument, s.Call)
		share(&s.Frame)
	}
	return intern(&in.routes, string(key), func() *Route { return new(r) })
}

func (e *encoder) route(r *Route) *pb.Route {
	return &pb.Route{
		To: e.frames.ref(r.To), Cut: r.Cut,
		Passages: mapped(r.Passages, func(p Passage) *pb.Passage {
			return &pb.Passage{
				Call: e.text(p.Call), Frame: e.frames.ref(p.Frame), Guard: e.frames.ref(p.Guard),
				Sure: p.Sure, Tag: optionalArg(p.Tag), AnySource: p.AnySource,
			}
		}),
		Settings: mapped(r.Settings, func(s Setting) *pb.Setting {
			return &pb.Setting{Argument: uint32(s.Argument), Call: e.text(s.Call), Frame: e.frames.ref(s.Frame)}
		}),
	}
}

func (d *decoder) route(from *pb.Route) *Route {
	frame := func(ref uint32) *Frame { return rows(d, d.frames, []uint32{ref})[0] }
	return &Route{
		To: frame(from.To), Cut: from.Cut,
		Passages: mapped(from.Passages, func(p *pb.Passage) Passage {
			return Passage{
				Call: d.text(p.Call), Frame: frame(p.Frame), Guard: row(d, d.frames, int(p.Guard)), Sure: p.Sure,
				Tag: decodeArg(p.Tag), AnySource: p.AnySource,
			}
		}),
		Settings: mapped(from.Settings, func(s *pb.Setting) Setting { return Setting{MatchedBy(s.Argument), d.text(s.Call), frame(s.Frame)} }),
	}
}
