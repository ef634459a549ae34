package explain

import (
	"slices"
	"strings"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/verdict"
	"hangdump/analyze/internal/waitfor"
	"hangdump/analyze/internal/words"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// telling returns some waits that a verdict rests on: its cycle's, else those that end at its suspects.
func (s scene) telling(f verdict.Verdict) (steps []waitfor.Step) {
	const most = 64
	add := func(m *job.Member) {
		for w := range waitfor.Awaits(m) {
			if len(steps) < most {
				steps = append(steps, waitfor.Step{Member: m, Wait: w})
			}
		}
	}
	for _, step := range f.Cycle[:min(len(f.Cycle), most)] {
		add(step.Member)
	}
	if len(steps) > 0 || f.Suspects.IsZero() {
		return steps
	}
	for _, v := range s.Graph.Victims(f.Suspects) {
		if v.Distance > 1 || len(steps) == most {
			break
		}
		add(v.Member)
	}
	return steps
}

// noteMessages says what became of the other side of the waits.
func noteMessages(s scene, f verdict.Verdict, t *words.Text) {
	if !slices.Contains([]verdict.Kind{verdict.Deadlock, verdict.EarlyExit, verdict.FanIn, verdict.Straggler}, f.Kind) {
		return
	}
	steps := s.telling(f)
	// A rank at work starts its requests when it gets there.
	if f.Kind != verdict.Straggler && s.sayUnstarted(steps, t) || s.sayOtherMessages(steps, t) {
		return
	}
	// Between receives alone, the order is the whole story.
	inCollective := func(step waitfor.Step) bool { return step.Wait.Direction == snapshot.Collective }
	for _, step := range steps {
		switch peer := s.Graph.Peer(step.Wait); {
		case peer == nil || peer == step.Member:
		case f.Kind == verdict.Deadlock && s.Graph.NeverCame(step.Member, step.Wait):
			t.Say("Rank %d never sent what rank %d waits for: no such message lies unreceived.", peer.Rank, step.Member.Rank)
			if slices.ContainsFunc(f.Cycle, inCollective) {
				t.Advise("Look for the missing send: rank %d has come to %s%s without it.", peer.Rank, words.Operation(peer), words.At(peer.Path))
			}
			return
		case f.Kind == verdict.EarlyExit && step.Wait.Direction == snapshot.Send:
			t.Urge("Look for the missing receive: rank %d has none for %s%s.", peer.Rank, words.Wait(step.Wait), words.At(step.Member.Path))
			return
		}
	}
}

func (s scene) sayUnstarted(steps []waitfor.Step, t *words.Text) bool {
	for _, step := range steps {
		owner, request := s.Graph.Unstarted(step.Member, step.Wait)
		if owner == nil {
			continue
		}
		side, kind := "receive", known.Receive
		if request.Direction == snapshot.Send {
			side, kind = "send", known.Send
		}
		makers := slices.DeleteFunc(owner.Made(kind), func(p snapshot.Passage) bool { return !strings.HasSuffix(p.Call, "_init") })
		if maker := words.OneOf(makers); maker != "" {
			t.Lead(1, "Rank %d makes such a request with %s.", owner.Rank, maker)
		}
		w := &snapshot.Wait{Direction: request.Direction, Peer: request.Peer, Tag: request.Tag}
		t.Lead(1, "Rank %d has a persistent %s %s with %s that would match, and it is not started.", owner.Rank, side, words.Peer(w), words.Tag(w))
		t.Urge("Call MPI_Start on that request each time: waiting for one that is not started returns at once.")
		return true
	}
	return false
}

// sayOtherMessages names a message from an awaited rank that its receiver has passed over.
func (s scene) sayOtherMessages(steps []waitfor.Step, t *words.Text) bool {
	for _, step := range steps {
		if !waitfor.Receives(step.Wait) {
			continue
		}
		for i, message := range step.Member.Held().Unreceived {
			like := waitfor.Compare(step.Wait.Envelope(), message.Envelope)
			if like.Source != waitfor.Yes || like.Matches() != waitfor.No {
				continue
			}
			on := ""
			if like.Comm == waitfor.No {
				on = " on " + words.CommName(message.Comm)
			}
			t.Say("%s unreceived%s at rank %d, which waits for a different one.", words.Sentence(words.Lying(&step.Member.Queues.Unreceived[i])), on, step.Member.Rank)
			return true
		}
	}
	return false
}
