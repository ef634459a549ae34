package text

// states holds what formats remember from line to line: of one stream, or of a whole input.
// A format declares a type in its own file, and gets its value from stateOf. Nothing else
// knows the type, and a stream that shows no such lines has no such value.
type states []any

// findState returns the state of this type, or nil if none was made.
func findState[T any](all states) *T {
	for _, state := range all {
		if found, ok := state.(*T); ok {
			return found
		}
	}
	return nil
}

// stateOf returns the state of this type, which starts as the zero value.
func stateOf[T any](all *states) *T {
	state := findState[T](*all)
	if state == nil {
		state = new(T)
		*all = append(*all, state)
	}
	return state
}

// A processState is a stream's state that must be told when the process that is being read ends.
type processState interface{ endProcess(st *stream) }

// A runState is an input's state that must hand over what it holds when a run or the input ends.
type runState interface{ endRun(in *input) }
