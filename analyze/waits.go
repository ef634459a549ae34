package analyze

import (
	"path"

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
	snapshot.Window: "window",
}

// addWaits lists what a world's ranks wait for, alike waits once.
func (r *Report) addWaits(w judged) {
	type likeness struct {
		call                   string
		direction              snapshot.Direction
		peer, root, tag, count snapshot.Arg
		relative               bool
		comm                   *snapshot.Comm
		detail                 *snapshot.WaitDetail
	}
	// Where a value came from makes no difference here.
	plain := func(a snapshot.Arg) snapshot.Arg { a.Source = min(a.Source, 1); return a }
	popular, shown := popularPeers(w), details{large: len(w.Members) > manyRanks}
	var keys []likeness
	var ranks []ranges.Builder
	index, last := map[likeness]int{}, -1
	for _, m := range w.Members {
		for wait := range waitfor.Awaits(m) {
			key := likeness{wait.Call, wait.Direction, plain(wait.Peer), plain(wait.Root), plain(wait.Tag), plain(wait.Count), false, w.Graph.Canonical(wait.Comm), shown.of(wait)}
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
		wait.AddDetail(key.detail)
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

// details gives one pointer to those that a report shows alike.
type details struct {
	large  bool // the peers inside a collective would give a row for every rank
	shown  map[*snapshot.WaitDetail]*snapshot.WaitDetail
	shared snapshot.Interner
}

func (ds *details) of(w *snapshot.Wait) *snapshot.WaitDetail {
	shown, ok := ds.shown[w.Detail]
	if ok {
		return shown
	}
	d := w.Details()
	part := snapshot.WaitDetail{Origins: d.Origins, Bytes: d.Bytes, DataType: d.DataType, Sequence: d.Sequence}
	part.Bytes.Source = min(part.Bytes.Source, 1)
	if !ds.large {
		part.From, part.Group = waitfor.Inside(w), d.Group
	}
	if ds.shown == nil {
		ds.shown = map[*snapshot.WaitDetail]*snapshot.WaitDetail{}
	}
	ds.shown[w.Detail] = ds.shared.WaitDetail(part)
	return ds.shown[w.Detail]
}

// AddDetail fills in what only some waits have.
func (w *Wait) AddDetail(d *snapshot.WaitDetail) {
	w.Bytes, w.DataType, w.Sequence, w.Group = exact(d.Bytes), d.DataType, exact(d.Sequence), d.Group
	w.Awaited = ranges.Union(d.From, d.To)
	for _, start := range d.Origins {
		origin := Origin{Call: start.Call, Line: start.Frame.Line}
		if start.Frame.File != "" {
			origin.File = path.Base(start.Frame.File)
		}
		w.BegunBy = append(w.BegunBy, origin)
	}
}
