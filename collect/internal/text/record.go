package text

import (
	"fmt"
	"slices"

	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

const (
	// fewProcesses is the size up to which two hosts hardly ever share a pid.
	fewProcesses = 64
	// maxExpanded bounds the processes that sets of ranks may stand for.
	maxExpanded = 1 << 21
)

// A record is a process as a dump shows it.
type record struct {
	owner
	place
	file    string
	threads []snapshot.Thread
	waits   []snapshot.Wait
	signal  snapshot.Signal
	count   int
	main    int // the main thread's id
	style   style

	repeat    bool // it shows the process before it once more
	fragment  bool // its innermost frames are missing
	downwards bool // its outermost frame was printed first
	ignored   bool // it was printed for a warning
	mainLast  bool // its main thread is listed last
	additive  bool // it shows some threads of its ranks, and other records the rest

	// quoted counts, by depth of quoting, the nameless processes that are alike.
	quoted map[int]int
}

// add takes a process that has been read whole.
func (in *input) add(p *record) {
	if p.file = in.name; len(p.threads) == 0 || p.ignored {
		in.leaveOut(p, p.threads, nil)
		return
	}
	in.threads = len(p.threads)
	if p.mainLast {
		moveFirst(p.threads, len(p.threads)-1)
	} else if p.main != 0 {
		moveFirst(p.threads, slices.IndexFunc(p.threads, func(t snapshot.Thread) bool { return t.TID == p.main }))
	}
	p.owner = p.or(in.owner)
	if p.repeat && p.owner == nobody && in.processes > 0 {
		in.leaveOutRepeat(p, in.latest)
		return
	}
	in.found, in.latest = true, p
	in.processes++
	if in.processes == 1 && p.rank < 0 && p.ranks == "" && p.count == 0 {
		in.first, in.runs.ofFirst = p, in.runs.current
		return
	}
	in.placeFirst()
	in.runs.current.add(in.Reader, p)
}

func (in *input) placeFirst() {
	if in.first != nil {
		in.runs.ofFirst.add(in.Reader, in.first)
		in.first = nil
	}
}

// processes holds each process of a run once, however often it was printed.
type processes struct {
	records  []*record
	byRank   rankTable[record]
	byPID    map[owner]*record
	nameless map[string]*record
}

func (ps *processes) add(r *Reader, p *record) {
	if ps.byPID == nil {
		ps.byPID, ps.nameless = map[owner]*record{}, map[string]*record{}
	}
	if p.ranks != "" {
		ps.addSet(r, p)
		return
	}
	id := owner{host: p.host, pid: p.pid}
	if p.rank >= 0 {
		old := ps.byRank.get(p.rank)
		switch {
		case old == nil && ps.byPID[id] != nil && ps.byPID[id].rank < 0:
			ps.byRank.set(p.rank, ps.byPID[id])
			ps.byPID[id].merge(r, p)
			return
		case old == nil:
			ps.byRank.set(p.rank, p)
			ps.records = append(ps.records, p)
			if p.pid != 0 && len(ps.records) < fewProcesses {
				ps.byPID[id] = p
			}
			return
		case old.pid == 0 || p.pid == 0 || old.pid == p.pid:
			old.merge(r, p)
			return
		}
		p.rank = snapshot.NoRank // two processes claim it
	}
	if p.pid == 0 {
		ps.addNameless(p)
	} else if old := ps.byPID[id]; old != nil && (p.host != "" || len(ps.records) < fewProcesses || p.depth != old.depth) {
		old.merge(r, p)
	} else {
		ps.byPID[id], ps.records = p, append(ps.records, p)
	}
}

func (ps *processes) addSet(r *Reader, p *record) {
	set, err := ranges.Parse(p.ranks)
	p.ranks = ""
	if err == nil && r.expanded+set.Len() > maxExpanded {
		r.warn(fmt.Sprintf("Sets of ranks stand for more than %d processes; those beyond are counted without their ranks.", maxExpanded))
		p.count = set.Len()
	} else if err == nil && !set.IsZero() {
		r.expanded += set.Len()
		p.count, p.threads = 0, slices.Clip(p.threads)
		for rank := range set.All() {
			one := *p
			one.rank = rank
			ps.add(r, &one)
		}
		return
	}
	ps.add(r, p)
}

// addNameless counts a process of which only the stacks are known. A reply
// repeats the dump that it quotes, so each depth of quoting is counted apart.
func (ps *processes) addNameless(p *record) {
	key := fmt.Appendf(nil, "%s %s %t", p.host, p.signal, p.fragment)
	for _, w := range p.waits {
		key = fmt.Append(key, w.Direction, w.Peer, w.Tag)
	}
	for _, t := range p.threads {
		key = fmt.Appendf(key, " %p", t.Samples[0].Stack)
	}
	old := ps.nameless[string(key)]
	if old == nil {
		ps.nameless[string(key)], ps.records = p, append(ps.records, p)
		if p.quoted == nil {
			p.quoted = map[int]int{p.depth: max(p.count, 1)}
		}
		return
	}
	if p.quoted == nil {
		old.quoted[p.depth] += max(p.count, 1)
	}
	for depth, n := range p.quoted {
		old.quoted[depth] += n
	}
}

// merge takes in a second print of the same process, and keeps the fuller stacks.
func (p *record) merge(r *Reader, next *record) {
	p.owner = p.or(next.owner)
	sameStacks := slices.EqualFunc(p.threads, next.threads, func(a, b snapshot.Thread) bool { return a.Samples[0] == b.Samples[0] })
	switch {
	case sameStacks:
	case p.additive && next.additive:
		if len(p.threads) < maxThreads && !slices.ContainsFunc(p.threads, func(t snapshot.Thread) bool { return t.Samples[0] == next.threads[0].Samples[0] }) {
			p.threads = append(slices.Clip(p.threads), next.threads...)
		} else if len(p.threads) == maxThreads {
			r.leaveOut(next, next.threads, nil)
		}
	case p.signal != "" && next.signal != "" && p.signal != next.signal: // the first signal is the one that matters
		r.leaveOutRepeat(next, p)
	default:
		if p.style == gdbStyle && next.style == gdbStyle && p.depth == next.depth && !p.fragment && !next.fragment {
			r.warn("Some processes were dumped more than once, with different stacks. Each is shown with its fullest one.")
		}
		if p.fragment && !next.fragment || next.detail() > p.detail() {
			r.leaveOutRepeat(p, next)
			p.threads, p.fragment, p.file = next.threads, next.fragment, next.file
			p.row, p.clock, p.waits, p.downwards = next.row, next.clock, next.waits, next.downwards
		} else {
			r.leaveOutRepeat(next, p)
		}
	}
	if p.signal == "" {
		p.signal = next.signal
	}
}

// detail measures how much the stacks tell.
func (p *record) detail() (n int) {
	for _, t := range p.threads {
		for _, f := range t.Samples[0].Stack.Frames {
			n += min(len(f.Raw), 1) + min(f.Line, 1)
		}
	}
	return n
}

// copies returns the number of nameless processes that the record stands for, or 0.
func (p *record) copies() (count int) {
	for _, n := range p.quoted {
		count = max(count, n)
	}
	return count
}

var lacksInnermost = []snapshot.Fact{{Name: snapshot.LacksInnermost, Value: "1"}}

func (p *record) model(world string) snapshot.Process {
	var facts []snapshot.Fact
	if p.fragment {
		facts = lacksInnermost
	}
	count := p.copies()
	if count == 1 && p.count == 0 || p.rank >= 0 {
		count = 0
	}
	return snapshot.Process{
		World: world, Rank: p.rank, Host: p.host, PID: p.pid, Origin: snapshot.Text,
		Threads: p.threads, Signal: p.signal, Count: count, Facts: facts, Waits: p.waits,
	}
}
