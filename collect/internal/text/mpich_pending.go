package text

import (
	"slices"
	"strings"

	"hangdump/collect/internal/scan"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// Below "3 pending requests in pool 0", MPICH lists each request by its handle.
// A build with --enable-g=progress adds what the request is for.

const handleLength = 8

// isRequestHandle reports whether a word is one of MPICH's handles for a request.
func isRequestHandle(word string) bool {
	return len(word) == handleLength && scan.All(word, isHex) && (word[0] == 'a' || word[0] == 'e') && word[1] >= 'c'
}

// startsPendingRequest: "ac000001: MPIDIG_do_irecv: source=27, tag=905, count=64"
func startsPendingRequest(_ *stream, l *line) bool {
	return len(l.text) > handleLength && l.text[handleLength] == ':' && isRequestHandle(l.text[:handleLength])
}

// pendingRequests are those of the process whose trace comes next.
type pendingRequests struct{ waits []snapshot.Wait }

func readPendingRequest(st *stream, l *line) {
	const maxRequests = 64 // of one process
	const anySource, anyTag = -2, -1
	origin, arguments, _ := strings.Cut(skipBlanks(l.text[handleLength+1:]), ":")
	w := snapshot.Wait{Seen: 1}
	switch {
	case strings.Contains(origin, "unexp"): // a message that has arrived, for which nobody waits
	case strings.Contains(origin, "recv"):
		w.Direction = snapshot.Receive
	case strings.Contains(origin, "send"):
		w.Direction = snapshot.Send
	}
	for argument := range strings.SplitSeq(arguments, ",") {
		switch name, value, _ := strings.Cut(trimBlanks(argument), "="); name {
		case "source", "src", "dest", "dst", "rank":
			w.Peer = snapshot.ParseArg(value)
			w.Peer.Wildcard = w.Peer.Value == anySource
		case "tag":
			w.Tag = snapshot.ParseArg(value)
			w.Tag.Wildcard = w.Tag.Value == anyTag
		}
	}
	hasPeer := w.Peer.Wildcard || w.Peer.Known() && w.Peer.Value >= 0 && isRank(int(w.Peer.Value))
	if s := stateOf[pendingRequests](&st.states); w.Direction != snapshot.DirectionUnknown && hasPeer && len(s.waits) < maxRequests {
		s.waits = append(s.waits, w)
		e := st.in.newEvent(snapshot.PendingRequest, l, st.label.owner)
		if peer, ok := w.Peer.Exact(); ok {
			e.About.Ranks = ranges.Of(peer)
		}
		st.in.logEvent(e)
	}
}

// endProcess gives the requests to the call of the trace that has followed them.
func (s *pendingRequests) endProcess(st *stream) {
	if len(s.waits) == 0 || st.process == nil || st.trace.depth() == 0 {
		return
	}
	call := known.Locate(st.in.stacks.samples(&st.trace.path)[0].Stack.Frames).Call
	awaits := func(w snapshot.Wait) bool { return canAwait(call, w) }
	// The list does not say which of several the call is there for.
	several := len(slices.DeleteFunc(slices.Clone(s.waits), func(w snapshot.Wait) bool { return !awaits(w) })) > 1
	for _, w := range s.waits {
		w.Call, w.Background, w.Any = call, !awaits(w), several
		st.process.waits = append(st.process.waits, w)
	}
	s.waits = nil
}

func canAwait(call string, w snapshot.Wait) bool {
	switch known.KindOf(call) {
	case known.Wait, known.SendReceive:
		return true
	case known.Receive:
		return w.Direction == snapshot.Receive
	case known.Send:
		return w.Direction == snapshot.Send
	default:
		return false
	}
}
