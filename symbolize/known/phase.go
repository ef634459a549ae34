package known

import (
	"slices"
	"strings"

	"hangdump/collect/snapshot"
)

// A Phase is the part of its work in which an MPI call waits. The zero value is unknown.
type Phase struct {
	Trail    string // equal for equal phases
	Function string // the innermost that belongs to it; "" if it waits in the call itself
	OnMutex  bool
}

// loopWords are in the names of functions that a wait goes in and out of.
var loopWords = []string{
	"progress", "poll", "test", "check", "yield", "sleep", "event", "timer", "clock", "lock", "atomic", "thread_", "sync_wait",
	"condition", "completion", "complete",
}

// transferWords are in the names of the steps of a collective, which differ between ranks by their roles.
var transferWords = []string{"send", "recv", "wait", "request", "sched", "mpic_"}

// PhaseOf finds the phase by the frames inside a call, which are innermost first. It ends
// at the progress engine or the C library: what lies beyond changes from moment to moment.
func PhaseOf(call string, frames []*snapshot.Frame) Phase {
	kind := KindOf(call)
	p := Phase{Trail: call}
	for _, f := range slices.Backward(frames) {
		name := undecorated(symbol(f))
		has := func(word string) bool { return strings.Contains(strings.ToLower(name), word) }
		if _, public := callIn(f); public || name == "" && OwnerOf(f) != System || settling[name] == call {
			continue
		}
		if operation, _, ok := collectiveIn(name, f.Cut); ok {
			if inC(operation) != call {
				p.Trail, p.Function = p.Trail+" "+operation, f.Function
			}
			return p
		}
		isStep := kind != Init && kind != Finalize && slices.ContainsFunc(transferWords, has)
		if OwnerOf(f) == System || isStep || slices.ContainsFunc(loopWords, has) {
			return p
		}
		p.Trail, p.Function = p.Trail+" "+name, f.Function
	}
	return Phase{} // it was caught at work, and so anywhere
}

// MutexPhase is the phase of a call that sleeps on a mutex.
func MutexPhase(call string, frames []*snapshot.Frame) Phase {
	p := Phase{OnMutex: true}
	if i := slices.IndexFunc(frames, func(f *snapshot.Frame) bool { return OwnerOf(f) != System && symbol(f) != "" }); i >= 0 {
		p.Function = frames[i].Function
	}
	p.Trail = call + " mutex " + p.Function
	return p
}

// SleepsOnMutex tells a thread that has been put to sleep from one that is only taking a free mutex.
func SleepsOnMutex(frames []*snapshot.Frame) bool {
	for _, f := range frames {
		if OwnerOf(f) != System {
			break
		}
		if name := symbol(f); strings.Contains(name, "lll_lock_wait") || strings.Contains(name, "L_lock_") {
			return true
		}
	}
	return false
}
