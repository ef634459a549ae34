package verdict

import (
	"slices"
	"strings"

	"hangdump/analyze/internal/events"
	"hangdump/analyze/internal/words"
	"hangdump/collect/snapshot"
)

// lostPeerWords are how MPI libraries and their transports say that the other side has gone, or does not answer.
var lostPeerWords = []string{
	"process failed", "process failure", "proc_failed", "proc_aborted", "connection reset", "connection closed",
	"connection refused", "socket closed", "communication error with rank", "by peer", "by remote peer", "broken pipe",
	"connection timed out", "no route to host", "is unreachable", "host is down", "endpoint is not connected", // TCP, and libfabric's errors
	"retry count exceeded", "retry counter exceeded", "retry exceeded", "retry_exc", "endpoint timeout", // verbs and UCX
	"ptlte_not_found", "undeliverable", // Slingshot
}

// lostPeer reports whether a fatal error only says that another rank has gone.
func lostPeer(l events.Log, e *snapshot.Event) bool {
	if e.Kind != snapshot.FatalMPI && e.Kind != snapshot.Assertion { // UCX ends a process as an assertion does
		return false
	}
	before, after := l.Around(e)
	text := e.Text
	for _, near := range slices.Concat(before[max(0, len(before)-2):], after[:min(len(after), 2*words.MaxListed)]) {
		if (near.Kind == snapshot.Detail || near.Kind == snapshot.TransportError) && events.Agree(near.Reporter, e.Reporter) {
			text += near.Text
		}
	}
	text = strings.ToLower(text)
	return slices.ContainsFunc(lostPeerWords, func(words string) bool { return strings.Contains(text, words) })
}
