package text

import (
	"strconv"

	"hangdump/collect/snapshot"
)

// vllm reads what vLLM's engine says when its workers do not answer.
func vllm() format {
	timeout := func(key, form string) pattern {
		return pattern{kind: snapshot.WaitTimeout, key: key, form: form, then: inLibrary(snapshot.VLLM, "")}
	}
	return format{patterns: []pattern{
		{
			kind: snapshot.Stall, key: "block found in", open: true, then: stallsIn(snapshot.VLLM),
			form: `No available (shared memory broadcast)? block found in \d+ second`,
		},
		timeout("RPC call to", `RPC call to \w+ timed out`),
		timeout("Engine iteration timed out", ""),
		{key: "Application startup complete", then: resumes(snapshot.VLLM)},
		{key: "init engine (profile", then: resumes(snapshot.VLLM)},
		{key: "Avg generation throughput", form: `Avg generation throughput: ([1-9]|0\.[1-9])`, then: resumes(snapshot.VLLM)},
	}}
}

// vllmPrefix follows the level of a line: "10-27 13:45:16 [core.py:710]".
var vllmPrefix = lazily(`^\d\d-\d\d \d\d:\d\d:\d\d \[?[\w/.]+\.py:\d+\]`)

// stallsIn is the then of a library's warning that it still waits.
func stallsIn(library snapshot.Library) func(*stream, *match, *event) {
	return func(st *stream, _ *match, e *event) {
		e.Operation.Library = library
		st.in.stalled(e)
	}
}

// resumes is the then of a line which shows that a library's waits have ended. A healthy job
// prints it too, so it is an event only after a stall.
func resumes(library snapshot.Library) func(*stream, *match, *event) {
	return func(st *stream, _ *match, e *event) {
		if s := findState[stalls](st.in.states); s != nil && s.open[library] {
			s.open[library] = false
			e.Kind, e.Operation.Library = snapshot.Resumed, library
			e.setFact(snapshot.EventReport, s.episode())
		}
	}
}

// stalls knows the libraries that have told of a stall since they last got on.
type stalls struct {
	open     map[snapshot.Library]bool
	episodes int
}

// episode keeps a line that comes again after the job got on from being taken for a repeat.
func (s *stalls) episode() string { return strconv.Itoa(s.episodes) }

// stalled notes the stall that the event tells of.
func (in *input) stalled(e *event) {
	s := stateOf[stalls](&in.states)
	if s.open == nil {
		s.open = map[snapshot.Library]bool{}
	}
	if !s.open[e.Operation.Library] {
		s.open[e.Operation.Library] = true
		s.episodes++
	}
	e.setFact(snapshot.EventReport, s.episode())
}
