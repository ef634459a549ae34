package events

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// lostPeerWords are how MPI libraries and their transports say that the other side has gone, or does not answer.
var lostPeerWords = []string{
	"process failed", "process failure", "proc_failed", "proc_aborted", "connection reset", "connection closed",
	"connection refused", "socket closed", "communication error with rank", "by peer", "by remote peer", "broken pipe",
	"unexpectedly disconnected", "connection to a peer", "connect to a peer", "connect() to", "unable to reach", // Open MPI
	"connection timed out", "no route to host", "unreachable", "host is down", "endpoint is not connected", // TCP, and libfabric's errors
	"retry count", "retry counter exceeded", "retry exceeded", "retry_exc", "endpoint timeout", // verbs and UCX
	"work request flushed", "wr_flush_err",
	"ptlte_not_found", "undeliverable", "dest_unreachable", // Slingshot
	"cq_error:input/output error", // all that libfabric says of a transfer that the other side has not completed
	"unresponsive", "not responding", "peer is gone", "remote end", "peer has closed", "peer closed", "lost connection", "connection lost",
}

// TellsOfLostPeer reports whether a line says that another process is gone or does not answer.
func TellsOfLostPeer(line string) bool {
	line = strings.ToLower(line)
	// A receiver that is "not ready" has answered.
	return !strings.Contains(line, "rnr retry") &&
		slices.ContainsFunc(lostPeerWords, func(words string) bool { return strings.Contains(line, words) })
}

// A Peer is the other side of a connection, as a transport's error names it.
type Peer struct {
	Kind PeerKind
	Name string
}

// PeerKind says by what a peer is named.
type PeerKind string

// The names that transports have for a peer.
const (
	ByRank    PeerKind = "rank"
	ByHost    PeerKind = "host"
	ByAddress PeerKind = "address" // of IP
	ByLID     PeerKind = "LID"     // of an InfiniBand port
	ByGID     PeerKind = "GID"     // of a RoCE port
)

func (p Peer) String() string {
	if p.Kind == ByHost || p.Kind == ByAddress {
		return p.Name
	}
	return string(p.Kind) + " " + p.Name
}

// Party returns the peer's rank or host, where it is named by one.
func (p Peer) Party() (party snapshot.Party) {
	switch p.Kind {
	case ByRank:
		party.Ranks, _ = ranges.Parse(p.Name) // too large a number names nobody
	case ByHost:
		party.Hosts = []string{p.Name}
	default:
	}
	return party
}

type peerForm struct {
	kind PeerKind
	form *regexp.Regexp
}

// peerForms has the most telling first. The first group that matches is the name.
var peerForms = sync.OnceValue(func() []peerForm {
	const towards = `(?:\bto|\bwith|\bpeer|\bremote|\bdest(?:ination)?|\bdst|\btarget|\bfrom)`
	const beforeHost = `(?:\b(?:peer|remote|dest(?:ination)?)[ _]?(?:host(?:name)?|node) ?[:=] ?|\bto: |\bto (?:host|node) )`
	const beforeAddress = `(?:[ _]?(?:addr(?:ess)?|ip|host))?[ =:<\[]+(?:\w+://)?(?:::ffff:)?`
	return []peerForm{
		{ByRank, regexp.MustCompile(`(?i)` + towards + `[ _]?(?:global )?rank[ =:]*(\d+)\b`)},
		{ByHost, regexp.MustCompile(`(?i)` + beforeHost + `([a-z][\w.-]*\w)`)},
		{ByHost, regexp.MustCompile(`\b[Pp]eer ([a-z][a-z-]*\d[\w.-]*)(?: |$)`)},
		{ByAddress, regexp.MustCompile(`(?i)` + towards + beforeAddress + `(\d+\.\d+\.\d+\.\d+)\b`)},
		{ByLID, regexp.MustCompile(`(?i)\b(?:rlid|dlid|(?:remote|dest|peer)[ _]lid)[ =:]+(0x[\da-f]*[1-9a-f][\da-f]*|[1-9]\d*)\b`)},
		{ByGID, regexp.MustCompile(`(?i)\b(?:dgid|(?:remote|dest|peer)[ _]gid)[ =:]+([\da-f.]*:[\da-f:.]*[\da-f])`)},
	}
})

// PeerIn returns the peer that a transport's error names.
func PeerIn(line string) (peer Peer, ok bool) {
	for _, f := range peerForms() {
		if m := f.form.FindStringSubmatch(line); m != nil && m[1] != "unknown" {
			return Peer{f.kind, m[1]}, true
		}
	}
	return Peer{}, false
}
