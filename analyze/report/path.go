package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"hangdump/analyze"
)

const noStack = "(no stack)"

// A step is one call of a path as reports show it.
type step struct {
	name  string
	at    string // "client.cpp:212", or "ocean+0x1a2b" without a line
	frame analyze.Frame
	// unfolded marks a frame that is shown only to tell two classes apart.
	unfolded bool
}

func stepOf(frame analyze.Frame) step {
	s := step{name: frame.Function, frame: frame}
	if frame.Cut {
		s.name = strings.TrimSuffix(s.name, "…") + ellipsis
	}
	switch {
	case frame.File != "" && frame.Line > 0:
		s.at = frame.File + ":" + strconv.Itoa(frame.Line)
	case frame.Absolute && frame.Function != "": // an address of one run says nothing beside a name
		s.at = cmp.Or(frame.File, frame.Module)
	case frame.Absolute:
		s.at = join(" ", frame.Module, frame.Offset)
	case frame.Offset != "":
		s.at = join("+", frame.Module, frame.Offset)
	default:
		s.at = cmp.Or(frame.File, frame.Module)
	}
	switch {
	case frame.Role == analyze.RoleSignal:
		s.name, s.at = "<signal handler called>", ""
	case s.name == "":
		s.name, s.at = cmp.Or(s.at, "??"), ""
	}
	return s
}

func (s step) String() string { return join(" ", s.name, s.at) + s.mark() }

// mark returns what follows a step whose frame may be wrong.
func (s step) mark() string {
	if s.frame.Guessed {
		return " (guessed)"
	}
	return ""
}

func (s step) same(other step) bool { return s.name == other.name && s.at == other.at }

func (s step) own() bool { return s.frame.Role == analyze.RoleApplication }

// fit shortens the name before the place, and never loses the line number.
func (s step) fit(room int) step {
	room -= len(s.mark())
	if s.at == "" {
		s.name = shortName(s.name, room)
		return s
	}
	s.at = shorten(s.at, max(room/2, room-cells(s.name)-1))
	s.name = shortName(s.name, room-cells(s.at)-1)
	return s
}

// wholePath returns a step for every frame, innermost first.
func wholePath(frames []analyze.Frame) []step {
	path := make([]step, len(frames))
	for i, frame := range frames {
		path[i] = stepOf(frame)
	}
	return path
}

// foldedPath returns the steps that a user knows, innermost first: the MPI call
// or else the system call that the thread is in, the calls into libraries, and
// the application's own frames. It is never empty.
func foldedPath(frames []analyze.Frame, call string) []step { return foldAround(frames, call, -1) }

// callers returns the frames outside the MPI call.
func callers(frames []analyze.Frame) []analyze.Frame {
	for i, frame := range slices.Backward(frames) {
		if frame.Role == analyze.RoleMPI {
			return frames[i+1:]
		}
	}
	return frames
}

// foldAround folds all but the caller at the index keep.
func foldAround(frames []analyze.Frame, call string, keep int) []step {
	var path []step
	inside := frames[:len(frames)-len(callers(frames))]
	switch {
	case len(frames) == 0 && call == "":
		return []step{{name: noStack}}
	case call != "":
		path = append(path, step{name: call, frame: analyze.Frame{Role: analyze.RoleMPI}})
	case len(inside) > 0:
		path = append(path, calleeStep(inside))
	}
	frames = frames[len(inside):]

	familiar := func(frame analyze.Frame) bool {
		return frame.Role == analyze.RoleApplication || frame.Role == analyze.RoleLibrary || frame.Role == analyze.RoleSignal
	}
	switch first := slices.IndexFunc(frames, familiar); {
	case first < 0:
		// With nothing of the user's to show, folding would hide all there is.
		return append(path, wholePath(frames)...)
	case first > 0 && len(path) == 0 && frames[first].Role != analyze.RoleLibrary:
		path = append(path, calleeStep(frames[:first]))
	}
	guessed := false // a frame that is folded away hands its mark to the next one that is shown
	for i, frame := range frames {
		frame.Guessed = frame.Guessed || guessed
		guessed = frame.Guessed && i != keep && !familiar(frame)
		switch s := stepOf(frame); {
		case i == keep:
			s.unfolded = true
			path = append(path, s)
		case frame.Role == analyze.RoleLibrary:
			path = append(path, calleeStep([]analyze.Frame{frame}))
		case familiar(frame):
			path = append(path, s)
		}
	}
	return path
}

// classPaths returns the classes' folded paths. Where two would look the same,
// since they part inside a library, each keeps the frame at which they do.
func classPaths(classes []analyze.Class) [][]step {
	const compared = 32 // of the classes that look the same, to bound the work
	paths, alike := make([][]step, len(classes)), map[string][]int{}
	for i, class := range classes {
		paths[i] = foldedPath(class.Frames, class.Call)
		if key := fmt.Sprint(class.World, paths[i]); len(class.Frames) > len(callers(class.Frames)) && len(alike[key]) < compared {
			alike[key] = append(alike[key], i)
		}
	}
	for _, group := range alike {
		outward := make([][]step, len(group))
		for n, i := range group {
			outward[n] = wholePath(callers(classes[i].Frames))
			slices.Reverse(outward[n])
		}
		for n, i := range group {
			if at := telling(outward[n], outward); at >= 0 {
				paths[i] = foldAround(classes[i].Frames, classes[i].Call, len(outward[n])-1-at)
			}
		}
	}
	return paths
}

// calleeStep stands for frames of someone else's code, by the outermost that has a name.
func calleeStep(frames []analyze.Frame) step {
	for _, frame := range slices.Backward(frames) {
		if frame.Function != "" {
			s := stepOf(frame)
			s.at = ""
			return s
		}
	}
	return stepOf(frames[len(frames)-1])
}

// firstOwn returns the index of the innermost step of the application, or else 0.
func firstOwn(path []step) int { return max(0, slices.IndexFunc(path, step.own)) }

// telling returns the index of the step that tells path from the most alike of the others, or -1.
func telling(path []step, others [][]step) int {
	index := -1
	for _, other := range others {
		n := 0
		for n < min(len(path), len(other)) && path[n].same(other[n]) {
			n++
		}
		if n < len(path) {
			index = max(index, n)
		}
	}
	return index
}

// fitPath lays a path out on lines of the given width. The first step, the
// user's innermost and the telling one are always there, on three lines if need
// be; the others are added, from the inside out, while all fit on limit lines.
func fitPath(path []step, tell, room, limit int, paint func(step) string) []string {
	own := firstOwn(path)
	kept := map[int]bool{0: true, own: true, tell: true}
	lay := func() (lines []string) {
		used := 0
		for i, s := range path {
			if !kept[i] {
				continue
			}
			link := "< "
			if i == 0 {
				link = ""
			} else if i > own && !kept[i-1] {
				link = "< " + ellipsis + " < "
			}
			// An address is only worth its room in the user's code.
			if s.frame.Line == 0 && !s.unfolded && (!s.own() || i != own && i != tell) {
				s.at = ""
			}
			s = s.fit(room - len(link))
			if need := len(link) + cells(s.String()); i > 0 && used+1+need <= room {
				lines[len(lines)-1] += " " + link + paint(s)
				used += 1 + need
			} else {
				lines, used = append(lines, link+paint(s)), need
			}
		}
		return lines
	}
	limit = max(limit, len(lay()))
	// Of several libraries, the one that the user called comes first.
	for n := range path {
		i := n
		if n <= own {
			i = own - n
		}
		if !kept[i] {
			if kept[i] = true; len(lay()) > limit {
				delete(kept, i)
				break
			}
		}
	}
	return lay()
}
