package verdict

import (
	"cmp"
	"fmt"
	"slices"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/waitfor"
	"hangdump/analyze/internal/words"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// mismatchOf makes one finding of alike misses, and spells out the first.
func (s *Scene) mismatchOf(alike []*miss) finding {
	first := alike[0]
	f := finding{Conclusion: Conclusion{Kind: MessageMismatch, Operation: first.Member.Operation()}, Claim: first.claim}
	var receivers job.Group
	var suspects, explained []int
	knots := map[*waitfor.Cycle]bool{}
	for _, m := range alike {
		receivers, suspects = append(receivers, m.Member), append(suspects, m.Member.Rank, m.sender())
		explained = append(explained, m.message.At.Rank)
		if peer, named := m.Wait.Peer.Exact(); named {
			explained = append(explained, peer)
		}
		if m.cycle != nil && !knots[m.cycle] {
			knots[m.cycle] = true
			for _, member := range m.cycle.Knot {
				explained = append(explained, member.Rank)
			}
		}
	}
	f.blame(s.Among(ranges.Of(suspects...)))
	f.Suspects, f.explains = ranges.Of(suspects...), ranges.Of(explained...)
	if first.Wait.Peer.Wildcard {
		f.explains = ranges.Union(f.explains, s.Graph.MembersOf(first.Wait.Comm))
	}
	f.Summary = fmt.Sprintf("Rank %d's message does not match rank %d's receive: the %s differs", first.sender(), first.Member.Rank,
		[...]string{inTag: "tag", inComm: "communicator", inSource: "source", inNumbering: "communicator", inDestination: "destination"}[first.difference])

	s.sayMiss(&f, first)
	if len(receivers) > 1 {
		f.Say("The same holds for %s.", words.Who(receivers[1:]))
	}
	s.adviseMiss(&f, first)
	if victims := s.Graph.Victims(f.Suspects); len(victims) > 0 {
		s.sayVictims(&f, nil)
	}
	return f
}

func (s *Scene) sayMiss(f *finding, m *miss) {
	wantedOn, liesOn := "", ""
	if !waitfor.IsWorld(m.message.Comm) || !waitfor.IsWorld(m.Wait.Comm) {
		wantedOn, liesOn = " on "+words.CommName(m.Wait.Comm), " on "+words.CommName(m.message.Comm)
	}
	if m.message.At != m.Member {
		liesOn += fmt.Sprintf(" at rank %d", m.message.At.Rank)
	}
	f.Say("Rank %d waits for %s %s%s. %s unreceived%s.", m.Member.Rank, cmp.Or(words.Tag(m.Wait), "a message"), words.Peer(m.Wait), wantedOn,
		words.Sentence(words.Lying(m.message.Message)), liesOn)
	f.Say("Rank %d %s in %s%s.", m.Member.Rank, listenVerb(m.Member), words.Begun(m.Wait), words.Site(m.Member.Path))

	sent := "sent it"
	if size, ok := m.message.Bytes.Exact(); ok {
		sent = "sent " + words.Number(size) + words.Plural(size, " byte", " bytes")
	}
	switch sender := s.Rank(m.sender()); {
	case sender == nil, sender == m.Member:
	case s.standsAtSend(m):
		f.Say("Rank %d %s, and still %s in %s%s.", sender.Rank, sent, listenVerb(sender), words.Operation(sender), words.At(sender.Path))
	case sender.Waiting():
		f.Say("Rank %d %s, and has gone on to %s%s.", sender.Rank, sent, words.Operation(sender), words.At(sender.Path))
	}
}

// standsAtSend reports whether the message's sender is still in the call that sent it.
func (s *Scene) standsAtSend(m *miss) bool {
	sender := s.Rank(m.sender())
	if sender == nil || !m.message.Holds {
		return sender != nil && m.Member.Kind().IsCollective() && sender.Call() == m.Member.Call()
	}
	for w := range waitfor.Awaits(sender) {
		if w.Direction == snapshot.Send && s.Graph.Peer(w) == m.message.At && w.Tag.Value == m.message.Tag.Value {
			return true
		}
	}
	return false
}

func (s *Scene) adviseMiss(f *finding, m *miss) {
	send := fmt.Sprintf("rank %d's send", m.sender())
	if sender := s.Rank(m.sender()); s.standsAtSend(m) {
		send += words.At(sender.Path)
	} else if sender != nil && words.Spot(sender.Path.OwnFrame()) != "" {
		send += " before " + words.Spot(sender.Path.OwnFrame())
		otherTag := func(p snapshot.Passage) bool { return p.Tag.Known() && p.Tag.Value != m.message.Tag.Value }
		if calls := words.OneOf(slices.DeleteFunc(sender.Made(known.Send), otherTag)); calls != "" {
			send += ", such as " + calls
		}
	}
	what := [...]string{inTag: "tags", inComm: "communicators", inSource: "peers", inNumbering: "communicators", inDestination: "peers"}[m.difference]
	f.Advise("The %s differ: compare the receive%s with %s.", what, words.At(m.Member.Path), send)

	awaited, named := m.Wait.Peer.Exact()
	if argument, ok := m.difference.argument(); ok {
		f.SayLastSet(argument, job.Group{m.Member})
	}
	switch {
	case m.difference == inSource && f.sayRace(m.Member, m.Wait):
	case (m.difference == inSource || m.difference == inNumbering) && f.Basis == progress.Lead && named:
		f.Say("That message may also be for a later receive; then rank %d has skipped its send.", awaited)
		f.Advise("If the receive is right, look for the missing send of rank %d.", awaited)
	case m.cycle != nil && m.difference <= inComm:
		f.Advise("If that message is meant for a later receive, the order is wrong: these ranks wait for one another.")
	case f.Link == progress.Guessed:
		f.Say("What its sender waits for was not read, so the awaited message may yet be sent.")
	}
}

// sayRace tells of an earlier receive from any rank, which leaves open whether the awaited message was sent.
func (f *finding) sayRace(m *job.Member, w *snapshot.Wait) bool {
	peer, named := w.Peer.Exact()
	wildcards := m.Wildcards()
	if !named || len(wildcards) == 0 {
		return false
	}
	f.Basis = progress.Lead
	f.Lead(2, "An earlier receive from any rank, %s, may have taken the message of rank %d.", words.Passage(wildcards[len(wildcards)-1]), peer)
	f.Advise("To rule out a race, name the source in the earlier receive too, or give the two different tags.")
	return true
}

// strayed finds the send that a victim's first and only receive was meant for, though nothing has come of it.
// A message leaves no trace once its communicator is freed.
func strayed(v *waitfor.Victim) (send snapshot.Passage, found bool) {
	if v.For == nil || v.For.Way().To == nil || v.Member.Way().To == nil || v.For.Way().To.Start != v.Member.Way().To.Start {
		return send, false
	}
	receives := slices.DeleteFunc(v.Member.Made(known.Receive, known.SendReceive), func(p snapshot.Passage) bool {
		return slices.ContainsFunc(v.Wait.Details().Origins, func(s snapshot.Start) bool { return s.Frame.Offset == p.Frame.Offset })
	})
	repeats := slices.ContainsFunc(v.Wait.Details().Loops, func(l snapshot.Loop) bool { return l.Offset == v.Member.Way().To.Offset })
	sends := v.For.Made(known.Send)
	if len(sends) != 1 || len(receives) > 0 || repeats || len(v.For.Skipped(known.Send)) > 0 {
		return send, false
	}
	return sends[0], sends[0].Sure && sends[0].Tag.Known() && sends[0].Tag.Value == v.Wait.Tag.Value
}

// judgeSilence says of ranks that have left whether they sent what the victims
// wait for. It returns the step to take, or "" unless all victims wait in receives.
func (s *Scene) judgeSilence(f *finding, victims []waitfor.Victim, leavers string) string {
	var sure, unsure *waitfor.Victim
	for i := range victims {
		switch v := &victims[i]; {
		case v.Distance > 1:
		case !waitfor.Receives(v.Wait):
			return ""
		case s.Graph.NeverCame(v.Member, v.Wait):
			sure = cmp.Or(sure, v)
		default:
			unsure = cmp.Or(unsure, v)
		}
	}
	v := cmp.Or(sure, unsure)
	if v == nil {
		return ""
	}
	sender := leavers
	if peer, named := v.Wait.Peer.Exact(); named {
		sender = words.Ranks(ranges.Of(peer))
	}
	missing := fmt.Sprintf("the missing send: a branch in which %s does not send what %s%s is for", sender, v.Wait.Call, words.At(v.Member.Path))
	if f.sayRace(v.Member, v.Wait) {
		return missing
	}
	if send, ok := strayed(v); ok {
		f.Basis = progress.Lead
		f.Say("Rank %d has called %s with that tag, so its message probably went elsewhere.", v.For.Rank, words.Passage(send))
		return "a wrong destination or communicator in " + words.Passage(send)
	}
	if sure != nil {
		f.Say("%s never sent it: no such message lies unreceived at rank %d.", sender, v.Member.Rank)
		return missing
	}
	f.Basis = progress.Lead
	f.Say("Rank %d's unreceived messages were not read. Either %s never sent this one, or it was sent with another tag, communicator or destination.",
		v.Member.Rank, sender)
	return missing + ", or a send that differs from it"
}
