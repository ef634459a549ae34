package text

import (
	"slices"
	"strings"

	"hangdump/collect/snapshot"
)

// isStartup reports whether a function of this name can lie outside main. A nameless one can.
func isStartup(name string) bool {
	return name == "" || name == "main" || strings.Contains(name, "start") || strings.Contains(name, "Start")
}

// endsAtRoot reports whether the trace has reached its outermost frames, so that next is another's.
func (t *trace) endsAtRoot(next *numbered) bool {
	last := t.at.frame.name
	return (last == "main" || last == "_start") && !isStartup(next.name)
}

// countsDown reports whether the frames' numbers fall, as where graphical debuggers and
// gdb4hpc print the outermost first. A lone "#1" before a "#0" is rather a stack's rest.
func (st *stream) countsDown(next *numbered, l *line) bool {
	t := &st.trace
	if next.number != t.number-1 {
		return false
	}
	isAnnounced := l.ranks != "" || next.addressLast
	return t.outermostFirst || t.depth() == 1 && (isAnnounced || !t.broken && t.number > 1)
}

// cutLastAddress takes Linaro DDT's " (at 0x401c52)" off the end of a frame.
func cutLastAddress(text string) (rest string, address uint64, ok bool) {
	const mark = " (at 0x"
	if !strings.HasSuffix(text, ")") {
		return text, 0, false
	}
	at := strings.LastIndex(text, mark)
	if at < 0 {
		return text, 0, false
	}
	if address, rest = cutHex(text[at+len(mark):]); rest != ")" {
		return text, 0, false
	}
	return text[:at], address, true
}

// isUpsideDown reports whether frames that were taken for innermost first are the other way
// round, whatever their numbers say: nothing calls _start, and MPI does not call main.
func isUpsideDown(frames []*snapshot.Frame) bool {
	first, last := frames[0].Raw, frames[len(frames)-1].Raw
	if last != "" && isStartup(last) {
		return false
	}
	if first == "_start" || strings.HasPrefix(first, "__libc_start") {
		return slices.ContainsFunc(frames, func(f *snapshot.Frame) bool { return !isStartup(f.Raw) })
	}
	return (first == "main" || first == "MAIN__") && !slices.ContainsFunc(frames, isSignalFrame) &&
		slices.ContainsFunc(frames, func(f *snapshot.Frame) bool { return hasAnyPrefix(f.Raw, "MPI_", "PMPI_") })
}

func isSignalFrame(f *snapshot.Frame) bool { return f.Signal }
