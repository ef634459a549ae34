package analyze

import (
	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/words"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// An Unreceived is alike messages that have arrived at each of some ranks, and that no receive has taken.
// Where a queue is too long to be read whole, the rest is a row without a tag, or the counts are lower bounds.
type Unreceived struct {
	World string     `json:"world,omitempty"`
	Ranks ranges.Set `json:"ranks"`
	Peer  *int       `json:"peer,omitempty"` // the sender
	// PeerOffset stands in for Peer as it does in a Wait.
	PeerOffset *int   `json:"peer_offset,omitempty"`
	Tag        *int   `json:"tag,omitempty"`
	Comm       string `json:"comm,omitempty"`
	Bytes      *int   `json:"bytes,omitempty"` // of each message
	Count      int    `json:"count"`           // at each rank
	AtLeast    bool   `json:"at_least,omitempty"`
}

// addUnreceived lists a world's unreceived messages, alike ones once.
func (r *Report) addUnreceived(w judged) {
	const neighbours = 64 // the most that a stencil has
	type likeness struct {
		peer, tag, bytes  snapshot.Arg
		comm              string
		count             int
		relative, atLeast bool
	}
	var keys []likeness
	ranks := map[likeness]*ranges.Builder{}
	for _, m := range w.Members.Where(func(m *job.Member) bool { return len(m.Held().Unreceived) > 0 }) {
		// The snapshot also tells synchronous messages from others.
		var own []likeness
		counts := map[likeness]int{}
		for _, u := range m.Queues.Unreceived {
			key := likeness{peer: u.Peer, tag: u.Tag, bytes: u.Bytes, comm: words.CommName(u.Comm), atLeast: m.Queues.Cut}
			key.relative = len(w.Members) > manyRanks && u.Peer.Known() && len(m.Queues.Unreceived) <= neighbours &&
				len(w.UnreceivedBySender()[int(u.Peer.Value)]) <= neighbours
			if key.relative {
				key.peer.Value -= int64(m.Rank)
			}
			if counts[key] == 0 {
				own = append(own, key)
			}
			counts[key] += u.Count
		}
		for _, key := range own {
			if key.count = counts[key]; ranks[key] == nil {
				keys, ranks[key] = append(keys, key), &ranges.Builder{}
			}
			ranks[key].Add(m.Rank)
		}
	}
	for _, key := range keys {
		u := Unreceived{
			World: w.name, Ranks: ranks[key].Set(), Peer: exact(key.peer), Tag: exact(key.tag), Comm: key.comm,
			Bytes: exact(key.bytes), Count: key.count, AtLeast: key.atLeast,
		}
		if key.relative {
			u.Peer, u.PeerOffset = nil, u.Peer
		}
		r.Unreceived = append(r.Unreceived, u)
	}
}
