package agent

import (
	"fmt"

	"hangdump/collect/internal/unwind"
)

// newSampler returns the back end that a request names. No other ever stands in
// for it: a debugger interrupts the calls of every thread.
func newSampler(name string, unwinder *unwind.Unwinder) (sampler, error) {
	if name == "" || name == "native" {
		return newNative(unwinder)
	}
	for _, t := range tools {
		if t.name == name {
			return findTool(t)
		}
	}
	return nil, fmt.Errorf("there is no back end %q", name)
}
