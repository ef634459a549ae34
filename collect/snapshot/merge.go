package snapshot

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Merge joins the snapshots of different hosts, files or moments, and leaves
// them as they are. A live process that is in several, by host, pid and start
// time, becomes one process with all its samples in the order of time. What two
// parts say alike is kept once.
func Merge(parts ...*Snapshot) *Snapshot {
	parts = slices.DeleteFunc(slices.Clone(parts), func(part *Snapshot) bool { return part == nil })
	if len(parts) == 1 {
		return new(*parts[0])
	}
	s := &Snapshot{}
	worlds, hosts, jobHosts := map[string]int{}, map[string]int{}, map[string]bool{}
	events, missing, warnings := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, part := range parts {
		s.Job.ID, s.Job.Name = cmp.Or(s.Job.ID, part.Job.ID), cmp.Or(s.Job.Name, part.Job.Name)
		if t := part.Job.Time; !t.IsZero() && (s.Job.Time.IsZero() || t.Before(s.Job.Time)) {
			s.Job.Time = t
		}
		s.Job.Facts = mergeFacts(s.Job.Facts, part.Job.Facts)
		s.Job.Hosts = appendNew(s.Job.Hosts, part.Job.Hosts, jobHosts)
		for _, w := range part.Worlds {
			to := named(&s.Worlds, worlds, w.Name)
			*to = World{
				Name: w.Name, Step: cmp.Or(to.Step, w.Step), Size: max(to.Size, w.Size),
				Searched: to.Searched || w.Searched, Spawned: to.Spawned || w.Spawned,
			}
		}
		for _, h := range part.Hosts {
			to := named(&s.Hosts, hosts, h.Name)
			*to = mergeHosts(*to, h)
		}
		s.Events = appendNew(s.Events, part.Events, events)
		s.Missing = appendNew(s.Missing, part.Missing, missing)
		s.Warnings = appendNew(s.Warnings, part.Warnings, warnings)
		s.Values = append(s.Values, part.Values...)
	}
	s.Processes = mergeProcesses(parts)
	return s
}

// named returns the list's entry for name, which it adds if there is none.
func named[T any](list *[]T, index map[string]int, name string) *T {
	i, ok := index[name]
	if !ok {
		i, index[name] = len(*list), len(*list)
		*list = append(*list, *new(T))
	}
	return &(*list)[i]
}

// appendNew adds the elements that no earlier part had.
func appendNew[T any](list, more []T, seen map[string]bool) []T {
	keys := mapped(more, func(element T) string { return fmt.Sprint(element) })
	for i, key := range keys {
		if !seen[key] {
			list = append(list, more[i])
		}
	}
	for _, key := range keys {
		seen[key] = true
	}
	return list
}

// mergeFacts lets the later values of a name replace the earlier ones.
func mergeFacts(earlier, later []Fact) []Fact {
	if len(earlier) == 0 {
		return later
	}
	replaced := map[FactName]bool{}
	for _, fact := range later {
		replaced[fact.Name] = true
	}
	kept := slices.DeleteFunc(slices.Clone(earlier), func(fact Fact) bool { return replaced[fact.Name] })
	return append(kept, later...)
}

// A merger joins the sightings of each process, and interns what they point to.
type merger struct {
	shared   Interner
	stacks   map[*Stack]*Stack
	programs map[*Program]*Program
	comms    map[*Comm]*Comm
	details  map[*WaitDetail]*WaitDetail
	routes   map[*Route]*Route
	threads  slab[Thread]
	samples  slab[Sample]
	times    []time.Time // of the last process, which the next mostly shares
	scratch  []time.Time
}

func mergeProcesses(parts []*Snapshot) []Process {
	type identity struct {
		host  string
		pid   int
		start uint64
	}
	// Only on a host that is in several parts can a process be seen twice.
	total, partOf, recurs := 0, map[string]int{}, map[string]bool{}
	for n, part := range parts {
		total += len(part.Processes)
		for i := range part.Processes {
			if host := part.Processes[i].Host; i == 0 || host != part.Processes[i-1].Host {
				if first, ok := partOf[host]; !ok {
					partOf[host] = n
				} else if first != n {
					recurs[host] = true
				}
			}
		}
	}
	index, again := map[identity]int{}, map[int][]*Process{}
	firsts := make([]*Process, 0, total)
	for _, part := range parts {
		for i := range part.Processes {
			p := &part.Processes[i]
			if p.Origin == Live && p.PID != 0 && recurs[p.Host] {
				id := identity{p.Host, p.PID, p.Start}
				if at, ok := index[id]; ok {
					again[at] = append(again[at], p)
					continue
				}
				index[id] = len(firsts)
			}
			firsts = append(firsts, p)
		}
	}
	if total == 0 {
		return nil
	}
	m, merged := new(merger), new(slab[Process]).take(len(firsts))
	for i, p := range firsts {
		if again[i] == nil && m.sharesAll(p) {
			merged[i] = *p
		} else {
			merged[i] = m.process(append([]*Process{p}, again[i]...))
		}
	}
	return merged
}

// sharesAll reports whether a process can be taken over as it is.
func (m *merger) sharesAll(p *Process) bool {
	for i := range p.Threads {
		var last *Stack
		for _, sample := range p.Threads[i].Samples {
			if sample.Stack != last && m.stack(sample.Stack) != sample.Stack {
				return false
			}
			last = sample.Stack
		}
	}
	for i := range p.Waits {
		if w := &p.Waits[i]; m.comm(w.Comm) != w.Comm || m.detail(w.Detail) != w.Detail {
			return false
		}
	}
	return m.program(p.Program) == p.Program
}

// earliest returns the first of all equal values that were met, by way of their interned twin.
func earliest[T any](met *map[*T]*T, value *T, twin func() *T) *T {
	if value == nil {
		return nil
	}
	return intern(met, value, func() *T { return intern(met, twin(), func() *T { return value }) })
}

func (m *merger) stack(s *Stack) *Stack {
	return earliest(&m.stacks, s, func() *Stack { return m.shared.Stack(s.Frames, s.End) })
}

func (m *merger) program(p *Program) *Program {
	return earliest(&m.programs, p, func() *Program { return m.shared.Program(*p) })
}

func (m *merger) comm(c *Comm) *Comm {
	return earliest(&m.comms, c, func() *Comm { return m.shared.Comm(*c) })
}

func (m *merger) detail(d *WaitDetail) *WaitDetail {
	return earliest(&m.details, d, func() *WaitDetail { return m.shared.WaitDetail(*d) })
}

// inOrder sorts sightings by time, with those that have no sample last, and
// drops any that is there twice.
func inOrder(sightings []*Process) []*Process {
	slices.SortStableFunc(sightings, func(a, b *Process) int {
		if len(a.Times) == 0 || len(b.Times) == 0 {
			return cmp.Compare(len(b.Times), len(a.Times))
		}
		return a.Times[0].Compare(b.Times[0])
	})
	return slices.CompactFunc(sightings, func(a, b *Process) bool {
		return len(a.Times) > 0 && slices.EqualFunc(a.Times, b.Times, time.Time.Equal)
	})
}

func (m *merger) process(sightings []*Process) Process {
	sightings = inOrder(sightings)
	first := sightings[0]
	p := Process{World: first.World, Rank: first.Rank, Host: first.Host, PID: first.PID, Start: first.Start, Origin: first.Origin}
	m.scratch = m.scratch[:0]
	for _, seen := range sightings {
		if p.Rank == NoRank && seen.Rank != NoRank && len(seen.Times) > 0 { // it has joined its job meanwhile
			p.World, p.Rank = seen.World, seen.Rank
		}
		p.Signal, p.Count = cmp.Or(seen.Signal, p.Signal), cmp.Or(seen.Count, p.Count)
		p.Tracer, p.Program = cmp.Or(seen.Tracer, p.Tracer), cmp.Or(seen.Program, p.Program)
		if len(seen.Times) > 0 || len(seen.Connections) > 0 {
			p.Connections = seen.Connections
		}
		p.Facts = mergeFacts(p.Facts, seen.Facts)
		for _, measure := range seen.Progress {
			measure.Last = max(len(m.scratch)+min(measure.Last, len(seen.Times)-1), 0)
			p.Progress = append(p.Progress, measure)
		}
		p.Waits = m.waits(p.Waits, seen.Waits, len(m.scratch))
		if seen.Route != nil {
			p.Route = earliest(&m.routes, seen.Route, func() *Route { return m.shared.Route(*seen.Route) })
		}
		if seen.Queues != nil {
			p.Queues = seen.Queues.shifted(len(m.scratch))
		}
		if seen.Recording != nil {
			p.Recording = seen.Recording.after(p.Recording, len(m.scratch))
		}
		m.scratch = append(m.scratch, seen.Times...)
	}
	if !slices.EqualFunc(m.scratch, m.times, time.Time.Equal) {
		m.times = slices.Clip(append([]time.Time(nil), m.scratch...))
	}
	p.Times = m.times
	p.Program = m.program(p.Program)
	p.Threads = m.join(sightings, len(p.Times))
	return p
}

// join lines up each thread's samples with the process's times.
func (m *merger) join(sightings []*Process, times int) []Thread {
	threads := m.threads.take(len(sightings[0].Threads))[:0]
	var byID map[int]int // needed only once threads have come or gone
	offset := 0
	for n, seen := range sightings {
		for i, from := range seen.Threads {
			at, known := i, n > 0 && i < len(threads) && threads[i].TID == from.TID
			if n > 0 && !known {
				if byID == nil {
					byID = map[int]int{}
					for j, t := range threads {
						byID[t.TID] = j
					}
				}
				if at, known = byID[from.TID]; !known {
					byID[from.TID] = len(threads)
				}
			}
			if !known {
				at = len(threads)
				threads = append(threads, Thread{TID: from.TID, Samples: m.absent(max(times, len(from.Samples)))})
			}
			to := &threads[at]
			to.Name, to.Block = cmp.Or(from.Name, to.Name), from.Block
			for j, sample := range from.Samples[:min(len(from.Samples), max(len(to.Samples)-offset, 0))] {
				sample.Stack = m.stack(sample.Stack)
				to.Samples[offset+j] = sample
			}
		}
		offset += len(seen.Times)
	}
	return threads
}

func (m *merger) absent(n int) []Sample {
	samples := m.samples.take(n)
	for i := range samples {
		samples[i].State = Absent
	}
	return samples
}

// waits adds the waits of samples that begin at offset. A wait that was seen
// before is counted again; two alike requests of one call stay two.
func (m *merger) waits(earlier, later []Wait, offset int) []Wait {
	bare := func(w Wait) Wait { w.Seen, w.Last = 0, 0; return w }
	var unmatched map[Wait][]int
	for i := 0; i < len(earlier) && len(later) > 0; i++ {
		if unmatched == nil {
			unmatched = map[Wait][]int{}
		}
		unmatched[bare(earlier[i])] = append(unmatched[bare(earlier[i])], i)
	}
	for _, w := range later {
		w.Comm, w.Detail, w.Last = m.comm(w.Comm), m.detail(w.Detail), w.Last+offset
		if same := unmatched[bare(w)]; len(same) > 0 {
			w.Seen += earlier[same[0]].Seen
			earlier[same[0]], unmatched[bare(w)] = w, same[1:]
		} else {
			earlier = append(earlier, w)
		}
	}
	return earlier
}
