// Package job turns a snapshot's samples into what the rules reason about:
// worlds of members, each with a state, a call path and a class.
package job

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// A World is one MPI world, or one run of a log.
type World struct {
	snapshot.World
	Snapshot *snapshot.Snapshot
	Paths    *Paths
	Events   []snapshot.Event

	// All holds every process, and Classes groups them.
	All     Group
	Classes []*Class
	// Members are those whose waits are judged: no launchers, none that has
	// ended, and no traces from a log beside live ranks.
	Members Group
	Ended   Group // the live processes that exited while they were sampled
	Live    bool
	Watched time.Duration // the span of the samples that are judged

	// Gone ranks have provably left. Unread ranks may well exist.
	Gone, Unread ranges.Set
	Silent       []string // hosts that did not answer
	// Ambiguous says that several members claim one rank.
	Ambiguous bool
	// SeveralPrograms says that its ranks run different executables.
	SeveralPrograms bool

	bySender map[int][]Unreceived

	// ProcessGroups and Meetings are those of a training job whose recorder was read.
	ProcessGroups []*ProcessGroup
	Meetings      []*Meeting

	Variables []Variable // none, unless values were read
}

// Worlds returns the worlds that have a process or an event, in the snapshot's order.
func Worlds(s *snapshot.Snapshot) []*World {
	paths := &Paths{}
	var worlds []*World
	byName := map[string]*World{}
	named := func(name string) *World {
		if byName[name] == nil {
			byName[name] = &World{World: snapshot.World{Name: name}, Snapshot: s, Paths: paths}
			worlds = append(worlds, byName[name])
		}
		return byName[name]
	}
	for _, w := range s.Worlds {
		named(w.Name).World = w
	}
	for _, all := range Split(paths.members(s.Processes), func(m *Member) string { return m.World }) {
		named(all[0].World).All = all
	}
	for _, event := range s.Events {
		if !event.Kind.OfOwnLog() {
			w := named(event.World)
			w.Events = append(w.Events, event)
		}
	}
	joinLogs(worlds)
	worlds = slices.DeleteFunc(worlds, func(w *World) bool { return len(w.All) == 0 && len(w.Events) == 0 })
	if len(worlds) == 0 {
		worlds = []*World{{Snapshot: s, Paths: paths}}
	}
	for _, w := range worlds {
		w.settle()
	}
	return worlds
}

// joinLogs gives a live world what a log that was read by itself tells of the same
// run, so that a failure in the log is held against the ranks that still live.
func joinLogs(worlds []*World) {
	live := slices.DeleteFunc(slices.Clone(worlds), func(w *World) bool { return !w.All.Any((*Member).Live) })
	for _, run := range worlds {
		if len(live) == 0 || slices.Contains(live, run) {
			continue
		}
		// A log names its step only in some of the scheduler's messages, and a batch script's not at all.
		same := slices.IndexFunc(live, func(w *World) bool { return w.Step == run.Step })
		if same < 0 && strings.Contains(run.Step, ".") && !strings.HasSuffix(run.Step, ".batch") {
			continue
		}
		to := live[len(live)-1]
		if same >= 0 {
			to = live[same]
		}
		to.Events, to.All = append(to.Events, run.Events...), slices.Concat(to.All, run.All)
		run.Events, run.All = nil, nil
	}
}

// members judges the processes.
func (ps *Paths) members(processes []snapshot.Process) Group {
	members, all := snapshot.MakeRows[Member](len(processes)), snapshot.MakeRows[*Member](len(processes))
	counted := inParts(len(members), func(first, end int) (counted bool) {
		own := &Paths{shared: ps}
		for i := first; i < end; i++ {
			members[i], all[i] = own.member(&processes[i]), &members[i]
			counted = counted || members[i].weight > 1
		}
		return counted
	})
	if slices.Contains(counted, true) {
		for _, m := range all {
			m.weighed = true
		}
	}
	return all
}

func (w *World) settle() {
	// Those without a rank come last, as the largest unsigned number.
	byRank := func(a, b *Member) int { return cmp.Compare(uint(a.Rank), uint(b.Rank)) }
	if !slices.IsSortedFunc(w.All, byRank) {
		slices.SortStableFunc(w.All, byRank)
	}
	w.forgetEarlyMovement()
	w.Classes = classify(w.All)
	w.Live = w.All.Any((*Member).Live)
	w.Members = w.All.Where(func(m *Member) bool { return m.Live() == w.Live && m.judged })
	for i, m := range w.Members {
		m.Index = i
		if i == 0 || m.Host != w.Members[i-1].Host {
			w.Watched = max(w.Watched, m.Watched())
		}
		w.Ambiguous = w.Ambiguous || i > 0 && m.Rank != snapshot.NoRank && m.Rank == w.Members[i-1].Rank
	}

	w.completeSends()
	w.SeveralPrograms = w.Members.runsSeveralPrograms()
	if len(w.Members) < len(w.All) {
		w.Ended = w.All.Where(func(m *Member) bool { return m.ended() && !m.bystander() && len(m.Times) > 1 })
	}
	w.Variables = w.joinValues()
	w.ProcessGroups = w.joinRecordings()
	w.Meetings = w.findMeetings()
	w.discountTraffic()

	absent := ranges.Between(0, w.Size-1).Minus(w.Members.Ranks())
	searched := w.Searched && w.Live
	var unread []ranges.Set
	for _, missing := range w.Snapshot.Missing {
		if missing.World != "" && missing.World != w.Name || missing.Kind == snapshot.InputUnreadable || missing.Kind == snapshot.ProcessGone {
			continue
		}
		if missing.Kind == snapshot.HostSilent {
			w.Silent = append(w.Silent, missing.Hosts...)
		}
		unread = append(unread, missing.Ranks)
		searched = searched && !missing.Ranks.IsZero()
	}
	if searched {
		w.Gone = absent.Minus(ranges.Union(unread...))
	}
	w.Unread = absent.Minus(w.Gone)
}

// Rank returns the member with that rank, or nil.
func (w *World) Rank(rank int) *Member {
	if rank >= 0 && rank < len(w.Members) && w.Members[rank].Rank == rank {
		return w.Members[rank]
	}
	i, ok := w.find(rank)
	if !ok || rank < 0 {
		return nil
	}
	return w.Members[i]
}

// Among returns the members whose ranks are in the set.
func (w *World) Among(ranks ranges.Set) Group {
	var found Group
	for span := range ranks.Spans() {
		first, _ := w.find(span.First)
		if end, _ := w.find(span.Last + 1); first < end {
			found = found.with(w.Members[first:end], 0)
		}
	}
	return found
}

// find returns where the first member with that rank is, or would be.
func (w *World) find(rank int) (int, bool) {
	return slices.BinarySearchFunc(w.Members, rank, func(m *Member, rank int) int { return cmp.Compare(uint(m.Rank), uint(rank)) })
}
