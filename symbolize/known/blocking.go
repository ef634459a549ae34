package known

import "strings"

// Blocking returns the blocking MPI call that does what a non-blocking or persistent one begins.
// Any other call is returned as it is.
func Blocking(call string) string {
	twin := strings.TrimSuffix(call, "_init")
	if rest, ok := strings.CutPrefix(call, "MPI_I"); ok && rest != "" && KindOf(call) == Begin {
		twin = inC(rest)
	}
	if kind := KindOf(twin); kind.Blocks() && kind != Init {
		return twin
	}
	return call
}
