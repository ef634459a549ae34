package analyze

import (
	"hangdump/analyze/internal/waitfor"
	"hangdump/analyze/internal/words"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// manyRanks is the size of world above which a list with a row for every rank
// helps nobody: neighbours' waits are then given by their distance.
const manyRanks = 1024

var directions = map[snapshot.Direction]string{
	snapshot.Send: "send", snapshot.Receive: "receive", snapshot.Probe: "probe", snapshot.Collective: "collective",
}

// addWaits lists what a world's ranks wait for, alike waits once.
func (r *Report) addWaits(w judged) {
	type likeness struct {
		call                   string
		direction              snapshot.Direction
		peer, root, tag, count snapshot.Arg
		relative               bool
		comm                   *snapshot.Comm
	}
	// Where a value came from makes no difference here.
	plain := func(a snapshot.Arg) snapshot.Arg { a.Source = min(a.Source, 1); return a }
	popular := popularPeers(w)
	var keys []likeness
	var ranks []ranges.Builder
	index, last := map[likeness]int{}, -1
	for _, m := range w.Members {
		for wait := range waitfor.Awaits(m) {
			key := likeness{wait.Call, wait.Direction, plain(wait.Peer), plain(wait.Root), plain(wait.Tag), plain(wait.Count), false, w.Graph.Canonical(wait.Comm)}
			if peer := w.Graph.Peer(wait); popular != nil && wait.Direction != snapshot.Collective {
				key.count = snapshot.Arg{}
				key.relative = peer != nil && !popular[peer.Index]
				if key.relative {
					key.peer.Value -= int64(m.Rank)
				}
			}
			if last < 0 || keys[last] != key {
				var ok bool
				last, ok = index[key]
				if !ok {
					last, index[key], keys, ranks = len(keys), len(keys), append(keys, key), append(ranks, ranges.Builder{})
				}
			}
			ranks[last].Add(m.Rank)
		}
	}
	for i, key := range keys {
		wait := Wait{
			World: w.name, Ranks: ranks[i].Set(), Call: key.call, Direction: directions[key.direction],
			Peer: exact(key.peer), AnySource: key.peer.Wildcard, Tag: exact(key.tag), AnyTag: key.tag.Wildcard,
			Root: exact(key.root), Count: exact(key.count), Comm: words.CommName(key.comm),
		}
		if key.relative {
			wait.Peer, wait.PeerOffset = nil, wait.Peer
		}
		if key.comm != nil && !waitfor.IsWorld(key.comm) {
			wait.Members = key.comm.Members
		}
		r.Waits = append(r.Waits, wait)
	}
}

// popularPeers marks the members that more ranks wait for than a stencil has
// neighbours. It returns nil for a small world.
func popularPeers(w judged) []bool {
	const neighbours = 64
	if len(w.Members) <= manyRanks {
		return nil
	}
	popular, counts := make([]bool, len(w.Members)), make([]int32, len(w.Members))
	for _, m := range w.Members {
		for wait := range waitfor.Awaits(m) {
			if peer := w.Graph.Peer(wait); peer != nil {
				counts[peer.Index]++
				popular[peer.Index] = counts[peer.Index] > neighbours
			}
		}
	}
	return popular
}

func exact(a snapshot.Arg) *int {
	if value, ok := a.Exact(); ok {
		return &value
	}
	return nil
}
