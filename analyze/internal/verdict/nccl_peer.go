package verdict

import (
	"maps"
	"slices"

	"hangdump/analyze/internal/events"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/words"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// silentPeer finds the host to which NCCL's transfers over InfiniBand fail from several others, or
// the one whose transfers fail to several. Between two hosts, either end may be at fault.
func silentPeer(s *Scene) []finding {
	// The watchdog's status line, which has no operation, follows such an error too, and comes before PyTorch's copy of it.
	history := s.Log.Where(func(e *snapshot.Event) bool {
		return e.Kind != snapshot.WorkCount && (e.Kind != snapshot.NCCLTimeout || e.Operation.Name != "")
	}).UntilEnd()
	lines := history.Of(snapshot.TransportError).Where(func(e *snapshot.Event) bool {
		return e.Operation.Library == snapshot.NCCL && len(e.About.Hosts) == 1
	})
	if len(lines) == 0 {
		return nil
	}
	// A host may have two names here, its own and its address, so each end is counted by itself.
	peersOf, reportersOf := map[string][]string{}, map[string][]string{}
	for _, e := range lines {
		from, to := ranges.FoldHosts(e.Reporter.Hosts), e.About.Hosts[0]
		if from == "" { // that copy, which does not give the host
			continue
		}
		if !slices.Contains(peersOf[from], to) {
			peersOf[from], reportersOf[to] = append(peersOf[from], to), append(reportersOf[to], from)
		}
	}
	f := newFinding(Unreachable, progress.Lead, progress.Happened)
	f.Summary = "NCCL's transfers over InfiniBand got no answer, and the log does not show which end is at fault"
	peer, reporter := mostConnected(reportersOf), mostConnected(peersOf)
	switch {
	case peer != "":
		f.Hosts, f.Summary = []string{peer}, "NCCL's transfers to "+peer+" got no answer"
		f.Say("%s ran out of retries on it, and need not be at fault.", ranges.FoldHosts(reportersOf[peer]))
		lines = lines.Where(func(e *snapshot.Event) bool { return events.HasHost(e.About.Hosts, peer) })
	case reporter != "" && len(peersOf) == 1:
		f.Say("Only %s tells of it, for several peers, so its own link may be down.", reporter)
	}
	f.Quote(lines.First())
	f.Say("A link that is down causes this, and so does a rank that has ended at the other end.")
	where := "both hosts"
	if len(f.Hosts) > 0 {
		where = peer
	}
	f.AdviseOn(words.ExcludeHost, "See whether a rank ended first on %s; if none did, "+
		"have its adapter checked (ibstat), and run again without it.", where)
	return []finding{f}
}

// mostConnected returns the host that has more hosts at the other end than any other has, and at least two.
func mostConnected(ends map[string][]string) string {
	hosts := slices.SortedFunc(maps.Keys(ends), func(a, b string) int { return len(ends[b]) - len(ends[a]) })
	if len(hosts) == 0 {
		return ""
	}
	if n := len(ends[hosts[0]]); n < 2 || len(hosts) > 1 && len(ends[hosts[1]]) == n {
		return ""
	}
	return hosts[0]
}
