package verdict

import (
	"slices"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/waitfor"
	"hangdump/analyze/internal/words"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// fanIn finds senders that wait on one receiver, which polls or receives something else.
func fanIn(s *Scene) []finding {
	senders := map[*job.Member]job.Group{}
	var receivers job.Group
	for _, m := range s.Graph.Senders.Where((*job.Member).Waiter) {
		for w := range waitfor.Awaits(m) {
			to := s.Graph.Peer(w)
			if w.Direction != snapshot.Send || to == nil || to == m || !listens(to) {
				continue
			}
			if from := senders[to]; len(from) == 0 {
				receivers = append(receivers, to)
			} else if from[len(from)-1] == m {
				continue
			}
			senders[to] = append(senders[to], m)
		}
	}
	slices.SortFunc(receivers, func(a, b *job.Member) int { return a.Index - b.Index })
	receivers = receivers.Where(func(m *job.Member) bool { return s.gathers(m, senders[m]) })

	var findings []finding
	for _, alike := range receivers.ByClass() { // a job may have many alike servers
		f := s.fanInTo(alike, senders[alike[0]])
		if len(alike) > 1 {
			f.Say("The same holds for %s.", words.Who(alike[1:]))
		}
		findings = append(findings, f)
	}
	if len(findings) > 0 {
		return findings
	}
	return s.guessFanIn(s.Waiters.Where(func(m *job.Member) bool { return m.Kind() == known.Send && !peerKnown(m) }))
}

func peerKnown(m *job.Member) bool {
	w := waitfor.First(m)
	return w != nil && w.Peer.Known()
}

// listens reports whether the member waits for messages, and for nothing else.
func listens(m *job.Member) bool {
	if !m.Waiter() || m.Busy {
		return false
	}
	receives := m.Kind() == known.Receive || m.Kind() == known.Probe || m.Kind() == known.Poll
	for w := range waitfor.Awaits(m) {
		receives = waitfor.Receives(w)
		if !receives {
			break
		}
	}
	return receives
}

// gathers reports whether the senders' waits end at the receiver. One that
// names another rank is that rank's victim, unless it is one of the senders.
func (s *Scene) gathers(receiver *job.Member, senders job.Group) bool {
	if len(senders) < 2 && (receiver.State != job.Polling || receiver.Path.Call != "MPI_Iprobe") {
		return false
	}
	ranks := senders.Ranks()
	for w := range waitfor.Awaits(receiver) {
		if peer, named := w.Peer.Exact(); named && !ranks.Contains(peer) {
			return false
		}
	}
	return true
}

func (s *Scene) fanInTo(receivers, senders job.Group) finding {
	receiver := receivers[0]
	f := newFinding(FanIn, progress.Pattern, progress.RanksWait)
	f.Summary, f.Ranks = "Fan-in to "+words.Who(receivers), s.Waiters
	f.blame(receivers)
	f.sayWaiting(senders)
	f.Say("%s in %s%s, and takes none of their messages.", words.WhoThere(receivers[:1], listenVerb(receiver), ""), words.Doing(receivers[:1]), words.At(receiver.Path))

	// One send that the receiver would take outweighs all that are queued behind it.
	var send *snapshot.Wait
	sender := senders[0]
	for _, m := range senders {
		for w := range waitfor.Awaits(m) {
			if w.Direction == snapshot.Send && s.Graph.Peer(w) == receiver && (send == nil || s.Graph.Matched(w) > s.Graph.Matched(send)) {
				sender, send = m, w
			}
		}
	}
	sites := words.Compare(senders, receivers)
	switch miss := nearMiss(sender, send, receiver); {
	case send != nil && s.Graph.Matched(send) == waitfor.Yes:
		f.Basis, f.Transport = progress.Lead, true
		f.Say("Tag and communicator match, so the messages should arrive: the transport may be at fault, rather than the program.")
		f.Advise("Stagger the sends, or try another transport or its settings for many peers; if either cures it, tell your administrators.")
	case miss != "" && s.Graph.Matched(send) == waitfor.No:
		f.Advise("The %s differ; %s.", miss, sites)
	default:
		if receiver.State != job.Polling { // it may be taking one of them, or waiting for another rank
			f.Basis = progress.Lead
		}
		f.Advise("See whether tag and communicator agree; %s.", sites)
		f.Advise("If they do, suspect the transport: stagger the sends, or try another one.")
	}
	// A rank that is still at work, or was not read, may yet send what the receiver wants first.
	if (len(s.Outside) > 0 || !s.Unread.IsZero()) && !s.Graph.Stuck(receiver) && (send == nil || s.Graph.Matched(send) != waitfor.Yes) {
		f.Basis, f.Link = progress.Lead, progress.Guessed
		if receiver.State != job.Polling {
			f.Link = progress.Alternative
		}
	}
	return f
}

func listenVerb(m *job.Member) string {
	if m.State == job.Polling {
		return "polls"
	}
	return "waits"
}

// guessFanIn goes by the stacks alone: many in a send, few that listen.
func (s *Scene) guessFanIn(senders job.Group) []finding {
	if len(senders) == 0 {
		return nil
	}
	receivers := s.Waiters.Where(func(m *job.Member) bool { return m.State == job.Polling && listens(m) })
	polling := len(receivers) > 0
	if !polling {
		receivers = s.Waiters.Where(listens)
	}
	// One stack may stand for many in a dump, but one send beside one receive is no pattern.
	if len(receivers) == 0 || senders.Count() < receivers.Count() || !polling && senders.Count() <= receivers.Count() {
		return nil
	}
	f := s.fanInTo(receivers, senders)
	f.Link = max(f.Link, progress.Guessed)
	if len(receivers) > 1 {
		f.Say("Whom they send to is not known; any of %s may be the receiver.", words.Who(receivers))
	}
	if len(receivers) > 1 || !polling {
		f.Basis = progress.Lead
	}
	return []finding{f}
}

// nearMiss names the one thing that keeps a send from one of the receiver's
// receives, in the plural, or returns "".
func nearMiss(sender *job.Member, send *snapshot.Wait, receiver *job.Member) string {
	if send == nil || send.Direction != snapshot.Send {
		return ""
	}
	for i := range receiver.Waits {
		receive := &receiver.Waits[i]
		if !waitfor.Receives(receive) || !waitfor.Current(receiver, receive) {
			continue
		}
		to, _ := send.Peer.Exact()
		peer := waitfor.SamePeer(sender.Rank, receive) != waitfor.No && to == receiver.Rank
		tag, comm := waitfor.SameTag(send, receive), waitfor.SameComm(send.Comm, receive.Comm)
		switch {
		case peer && tag == waitfor.No && comm != waitfor.No:
			return "tags"
		case peer && tag != waitfor.No && comm == waitfor.No:
			return "communicators"
		case !peer && tag == waitfor.Yes && comm == waitfor.Yes:
			return "peers"
		}
	}
	return ""
}
