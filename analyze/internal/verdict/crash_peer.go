package verdict

import (
	"cmp"
	"slices"
	"strings"

	"hangdump/analyze/internal/events"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/words"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// lostPeer reports whether a failure only says that another rank has gone, or is how a rank ends that has said so.
func lostPeer(l events.Log, e *snapshot.Event) bool {
	before, after := l.Around(e)
	if isPlainAbort(e) {
		return slices.ContainsFunc(before, func(earlier *snapshot.Event) bool { return mayEndReporter(earlier, e) && isTied(earlier, e) })
	}
	isRunTimeError := e.Kind == snapshot.Fault && e.Signal == ""
	if e.Kind != snapshot.FatalMPI && e.Kind != snapshot.Assertion && !isRunTimeError { // UCX ends a process as an assertion does
		return false
	}
	text := e.Text
	for _, near := range slices.Concat(before[max(0, len(before)-2):], after[:min(len(after), 2*words.MaxListed)]) {
		if (near.Kind == snapshot.Detail || near.Kind == snapshot.TransportError) && events.Agree(near.Reporter, e.Reporter) && !isRunTimeError {
			text += " " + near.Text
		}
	}
	return events.TellsOfLostPeer(text)
}

// isPlainAbort reports whether an event tells of an abort, and nothing of its reason.
func isPlainAbort(e *snapshot.Event) bool {
	text := strings.ToLower(e.Text)
	saysSo := strings.Contains(text, "abort") || strings.Contains(text, "abrt") || strings.Contains(text, "terminate called")
	return e.Kind == snapshot.AbortCalled || e.Signal == "SIGABRT" && (e.Kind == snapshot.RankDied || e.Kind == snapshot.Fault && saysSo)
}

// mayEndReporter reports whether an abort or an exit can be that of a process which has told of a lost peer.
func mayEndReporter(report, end *snapshot.Event) bool {
	if !events.Agree(report.Reporter, end.About) || !events.TellsOfLostPeer(report.Text) {
		return false
	}
	peer, named := events.PeerIn(report.Text)
	return !named || !isPeer(peer, end.About)
}

// isTied reports whether it is that process. A launcher may tell of a rank's end only after the
// rank's neighbours have noticed it, so sharing a host is not enough.
func isTied(report, end *snapshot.Event) bool {
	by, about := report.Reporter, end.About
	switch {
	case by.PID != 0 && by.PID == about.PID, about.Ranks.Len() > 0 && about.Ranks.Minus(by.Ranks).IsZero():
		return true
	case strings.Contains(strings.ToLower(report.Text), "retry"): // the peer is across the network, and its loss is fatal
		return len(by.Hosts) > 0 || end.Kind != snapshot.RankExited
	}
	return end.Kind != snapshot.RankExited && (events.IsOwnReport(report) || events.IsOwnReport(end))
}

// doubtEnd makes a mere lead of an abort or an exit that may be a reporter's.
func (f *finding) doubtEnd(before events.Log, cause *snapshot.Event) {
	mayHaveReported := func(e *snapshot.Event) bool {
		return mayEndReporter(e, cause) && (isPlainAbort(cause) || cause.Kind == snapshot.RankExited && isTied(e, cause))
	}
	if !slices.ContainsFunc(before, mayHaveReported) {
		return
	}
	f.Basis = progress.Lead
	if peer, ok := lossIn(before).common(); ok {
		f.Summary += ", after " + peer.String() + " did not answer"
		f.Advise("%s, and see whether a rank died there first, or the node or its link failed.", findPeer(peer))
	}
	f.Say("A peer was lost before that, so this process may only have given up on it.")
}

func isPeer(peer events.Peer, p snapshot.Party) bool {
	party := peer.Party()
	return !party.Ranks.Intersect(p.Ranks).IsZero() || len(party.Hosts) > 0 && events.HasHost(p.Hosts, party.Hosts[0])
}

// A loss is the lines in which ranks tell of lost peers.
type loss struct {
	lines  events.Log
	byPeer map[events.Peer]events.Log
	peers  []events.Peer // the most often named first
}

func lossIn(history events.Log) loss {
	l := loss{byPeer: map[events.Peer]events.Log{}}
	var latest *snapshot.Event
	tellers := map[string]bool{}
	for _, e := range history.Of(snapshot.TransportError, snapshot.PeerLost, snapshot.Assertion, snapshot.FatalMPI, snapshot.Detail) {
		peer, named := events.PeerIn(e.Text)
		// The peer's name may have a line of its own.
		switch writer := words.Party(e.Reporter); {
		case events.TellsOfLostPeer(e.Text):
			latest, tellers[writer] = e, true
		case !named || latest == nil || !tellers[writer] && writer != "":
			continue
		}
		if l.lines = append(l.lines, e); named {
			if l.byPeer[peer] == nil {
				l.peers = append(l.peers, peer)
			}
			l.byPeer[peer] = append(l.byPeer[peer], e)
		}
	}
	slices.SortStableFunc(l.peers, func(a, b events.Peer) int { return len(l.byPeer[b]) - len(l.byPeer[a]) })
	return l
}

// common returns the peer that most lines name. Those who lose a peer end too, and are then lost to others.
func (l loss) common() (peer events.Peer, ok bool) {
	if len(l.peers) == 0 {
		return peer, false
	}
	peer, named := l.peers[0], 0
	for _, other := range l.peers {
		if other.Kind == peer.Kind {
			named += len(l.byPeer[other])
		}
	}
	return peer, 2*len(l.byPeer[peer]) > named
}

// reporters returns those who have written the lines, by rank or else by host.
func (l loss) reporters() (p snapshot.Party) {
	for _, e := range l.lines {
		p.Ranks = ranges.Union(p.Ranks, e.Reporter.Ranks)
		p.Hosts = append(p.Hosts, e.Reporter.Hosts...)
	}
	if slices.Sort(p.Hosts); !p.Ranks.IsZero() {
		p.Hosts = nil
	}
	p.Hosts = slices.Compact(p.Hosts)
	return p
}

// sayLoss leads a finding to the peer that the reporters have in common, and reports whether there is one.
func (f *finding) sayLoss(l loss) bool {
	peer, isCommon := l.common()
	reporters := l.reporters()
	if isCommon {
		f.Summary, f.Basis = words.Sentence(peer.String()+" is gone or does not answer"), progress.Lead
		f.Quote(l.byPeer[peer].First())
		// A host's ranks can lose one of their own, but a rank that reports is alive.
		if party := peer.Party(); party.Ranks.Intersect(reporters.Ranks).IsZero() {
			f.Suspects, f.Hosts = party.Ranks, party.Hosts
		}
	}
	if who := words.Party(reporters); who != "" {
		n := max(reporters.Ranks.Len(), len(reporters.Hosts))
		f.Say("%s only %s the loss, and need not be at fault.", who, words.Plural(n, "reports", "report"))
	}
	switch {
	case !isCommon && len(l.peers) > 1:
		var names []string
		for _, peer := range l.peers {
			names = append(names, peer.String())
		}
		f.Say("The lines name different peers: %s.", words.List(names))
	case !isCommon:
	case len(l.byPeer[peer]) > 1:
		f.Say("%s lines name %s as the peer.", words.Number(len(l.byPeer[peer])), peer)
		fallthrough
	default:
		f.Advise("%s, and see whether a rank died there first, or the node or its link failed.", findPeer(peer))
	}
	return isCommon
}

func findPeer(peer events.Peer) string {
	switch peer.Kind {
	case events.ByLID:
		return "Find the node that has " + peer.String() + " (`smpquery nodedesc " + peer.Name + "`)"
	case events.ByGID:
		return "Find the node that has " + peer.String() + " (`show_gids` on each)"
	case events.ByAddress:
		return "Find the node that has " + peer.Name + " (`getent hosts " + peer.Name + "`)"
	case events.ByRank:
		return "Look at the output and the node of " + peer.String()
	default:
		return "Look at " + peer.Name
	}
}

// blamePeer turns a crash into its peer's, since the process that has failed only reports that.
func (f *finding) blamePeer(history events.Log, failed snapshot.Party) {
	f.Suspects, f.Hosts, f.Culprits, f.Basis = ranges.Set{}, nil, nil, progress.Pattern
	f.Summary = words.Sentence(cmp.Or(words.Party(failed), "a process") + " lost a peer, which may have died first")
	if !f.sayLoss(lossIn(history)) {
		f.Advise("Look for the rank or node that went first: in the launcher's last lines, in `sacct`, and in the nodes' kernel logs.")
	}
}

// peerLost speaks when a transport names a peer that does not answer, and no rank is seen to fail.
func peerLost(s *Scene) []finding {
	if s.Live || len(s.Log) == 0 {
		return nil
	}
	l := lossIn(s.Log.UntilEnd())
	f := newFinding(Unreachable, progress.Lead, progress.Happened)
	f.Quote(l.lines.First())
	if !f.sayLoss(l) {
		return nil
	}
	f.sayWaiting(s.Waiters)
	return []finding{f}
}
