package known

import (
	"slices"
	"strings"

	"hangdump/collect/snapshot"
)

// timerWords are in the names of handlers that a timer, a watchdog, a sampling
// profiler or a request to save or to end sets off. None of these is a fault.
var timerWords = []string{
	"alarm", "alrm", "timer", "timeout", "time_out", "watchdog", "watch_dog", "deadline", "walltime",
	"sigterm", "sigint", "sigusr", "term_handler", "sigprof", "prof_handler", "profiler", "sampl",
	"sigrt", "checkpoint", "ckpt", "chkpt",
}

// IsTimerHandler reports whether the frames of a signal handler are those of a
// timer, a watchdog or their like.
func IsTimerHandler(frames []*snapshot.Frame) bool {
	return slices.ContainsFunc(frames, func(f *snapshot.Frame) bool {
		name := strings.ToLower(symbol(f))
		return OwnerOf(f) == Profiler || slices.ContainsFunc(timerWords, func(word string) bool { return strings.Contains(name, word) })
	})
}

var aborts = patterns{"abort", "__GI_abort", "__assert_fail*", "__GI___assert_fail"}

// IsAbort reports whether one of the frames is the C library's abort.
func IsAbort(frames []*snapshot.Frame) bool {
	return slices.ContainsFunc(frames, func(f *snapshot.Frame) bool { return aborts.match(undecorated(symbol(f))) })
}
