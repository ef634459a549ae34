// Package core reads the cores that Linux and gcore write, on any system, with
// the unwinder and the readers that live ranks get. docs/cores.md says how to use it.
package core

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"hangdump/collect/internal/environ"
	"hangdump/collect/internal/inspect"
	"hangdump/collect/internal/inspect/values"
	"hangdump/collect/internal/unwind"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
	"hangdump/symbolize"
	"hangdump/symbolize/known"
)

// A Reader gathers the cores of a job, which share the work on their binaries.
type Reader struct {
	exe                 string
	exeFits, exeDiffers bool

	binaries  symbolize.Cache
	opened    map[string]opened
	unwinders map[*unwind.CPU]*unwind.Unwinder
	inspector inspect.Inspector
	interner  snapshot.Interner

	processes []snapshot.Process
	worlds    []snapshot.World
	values    values.Tables
	remarks   []*remark
}

// A remark is said once of all the cores of a world for which it holds.
type remark struct {
	world, text string
	partial     bool // something could not be read
	cores       []string
	ranks       []int
}

// NewReader returns a reader that tries exe, unless that is "", for each core's program.
func NewReader(exe string) *Reader {
	return &Reader{exe: exe, opened: map[string]opened{}, unwinders: map[*unwind.CPU]*unwind.Unwinder{}}
}

// Exe reports whether exe was the program of any core, and whether any had another.
func (r *Reader) Exe() (fits, differs bool) { return r.exeFits, r.exeDiffers }

// Close closes the binaries, which were only read.
func (r *Reader) Close() {
	_ = r.binaries.Close()
	for _, u := range r.unwinders {
		_ = u.Close()
	}
}

// Add reads one core. Binaries that are not where they were are looked for beside name.
func (r *Reader) Add(name string, data *io.SectionReader) error {
	f, err := parse(data)
	if err != nil {
		return err
	}
	s := space{f, r.findLoads(f, filepath.Dir(name))}
	env, hasEnv := f.environment()
	p := snapshot.Process{Rank: snapshot.NoRank, PID: f.pid, Origin: snapshot.Core, Program: program(s, env)}
	size := r.identify(&p, env)
	note := func(partial bool, text string) { r.remark(name, &p, partial, text) }

	switch {
	case f.isCut():
		note(true, "cut short, so stacks may end early and the rank be unknown; write cores with room on the disk and `ulimit -c unlimited`")
	case len(f.files) == 0:
		note(true, "no list of mapped files, so frames have no names; cores have one since Linux 3.7 and gdb 7.6")
	case !hasEnv:
		note(true, "no stack memory, so the rank is unknown; leave bit 0 of /proc/PID/coredump_filter set")
	}
	for _, l := range r.readThreads(name, &p, s, size) {
		remedy := "put the one that ran beside the core"
		switch {
		case l.flaw == unchecked:
			note(false, l.Path+" "+string(l.flaw))
			continue
		case l.holds(f.aux(auxEntry)):
			remedy = "give the one that ran to --exe"
		}
		note(true, fmt.Sprintf("stacks lack names or end early, since %s %s; %s", l.Path, l.flaw, remedy))
	}

	var outside string
	p.Signal, outside = f.fatalSignal(p.Threads[0].Samples[0].Stack)
	if outside != "" {
		note(false, outside)
	}
	// A thread that failed stays first.
	if i := slices.IndexFunc(p.Threads, func(t snapshot.Thread) bool { return t.TID == p.PID }); i >= 0 {
		p.Threads[i].Name = f.name
		if p.Signal == "" || p.Signal == "SIGQUIT" || p.Signal == "SIGXCPU" {
			p.Threads[0], p.Threads[i] = p.Threads[i], p.Threads[0]
		}
	}
	r.processes = append(r.processes, p)
	return nil
}

// identify gives p its rank, and returns the size of its world or 0.
func (r *Reader) identify(p *snapshot.Process, env environ.Variables) int {
	id := environ.Identify(env)
	// HOSTNAME would be the host from which the job was submitted.
	p.Host = cmp.Or(env.Get("PMIX_HOSTNAME"), id.Node)
	if exe := p.Program.Executable; id.Scheme == nil || exe != nil && known.IsLauncher(exe.Path) {
		return 0
	}
	p.World, p.Rank = cmp.Or(id.World, id.Apart(id.FullStep())), id.Rank
	i := slices.IndexFunc(r.worlds, func(w snapshot.World) bool { return w.Name == p.World })
	if i < 0 {
		i, r.worlds = len(r.worlds), append(r.worlds, snapshot.World{Name: p.World})
	}
	w := &r.worlds[i]
	w.Size, w.Spawned = max(w.Size, id.Size), id.Spawned
	if id.Step != "" {
		w.Step = id.FullStep()
	}
	return id.Size
}

func program(s space, env environ.Variables) *snapshot.Program {
	p := snapshot.Program{Environment: env.Tuning()}
	for _, l := range s.loads {
		if l.holds(s.aux(auxEntry)) {
			p.Executable = &l.Module
		} else if l.progs != nil {
			p.Libraries = append(p.Libraries, &l.Module)
		}
	}
	slices.SortFunc(p.Libraries, func(a, b *snapshot.Module) int { return cmp.Compare(a.Path, b.Path) })
	return &p
}

// readThreads gives p its stacks, waits and facts, and returns the loads with a flaw that they pass through.
func (r *Reader) readThreads(name string, p *snapshot.Process, s space, size int) (flawed []*load) {
	u := r.unwinders[s.cpu]
	if u == nil {
		u = unwind.New(s.cpu)
		r.unwinders[s.cpu] = u
	}
	sample := inspect.Process{Binaries: u.Process(s.file, r.mappings(s), openMapping), Memory: s, Rank: p.Rank, Size: size}
	sample.Values = true
	if exe := p.Program.Executable; exe != nil {
		sample.Executable = exe.Path
	}
	for _, t := range s.threads {
		trace := sample.Binaries.Unwind(t.regs, nil)
		for _, frame := range trace.Frames {
			if l := s.loadAt(frame.PC); l != nil && l.flaw != "" && !slices.Contains(flawed, l) {
				flawed = append(flawed, l)
			}
		}
		if trace.End == snapshot.EndMemory && s.isCut() {
			trace.End = snapshot.EndCut
		}
		sample.Threads = append(sample.Threads, inspect.Thread{TID: t.tid, Trace: trace})
	}

	found := r.inspector.Read(sample)
	for i, t := range s.threads {
		p.Threads = append(p.Threads, snapshot.Thread{TID: t.tid, Samples: []snapshot.Sample{{Stack: found.Stacks[i]}}})
		found.Show(&p.Threads[i])
	}
	p.Facts = append(p.Facts, found.ProcessFacts...)
	if torch := found.Torch; p.Rank == snapshot.NoRank && torch != nil && torch.Size > 0 {
		p.Rank = torch.Rank
	}
	for _, text := range found.Warnings {
		r.remark(name, p, false, text)
	}
	p.Waits, p.Queues, p.Route, p.Program.Facts = found.Waits, found.Queues, found.Route, found.Facts
	p.Recording = found.Recording
	var series values.Series
	series.Add(found.Values)
	r.values.Add(p, &series)
	p.Program = r.interner.Program(*p.Program)
	return flawed
}

func (r *Reader) remark(core string, p *snapshot.Process, partial bool, text string) {
	i := slices.IndexFunc(r.remarks, func(m *remark) bool { return m.world == p.World && m.text == text })
	if i < 0 {
		i, r.remarks = len(r.remarks), append(r.remarks, &remark{world: p.World, text: text, partial: partial})
	}
	m := r.remarks[i]
	m.cores = append(m.cores, core)
	if p.Rank != snapshot.NoRank {
		m.ranks = append(m.ranks, p.Rank)
	}
}

// Snapshot returns what the cores hold, or nil if none was read.
func (r *Reader) Snapshot() *snapshot.Snapshot {
	if len(r.processes) == 0 {
		return nil
	}
	s := &snapshot.Snapshot{Worlds: r.worlds, Processes: r.processes, Values: r.values.Result(time.Time{})}
	for _, m := range r.remarks {
		text := m.cores[0] + ": " + m.text
		if len(m.cores) > 1 {
			text = fmt.Sprintf("%s and %d more: %s", m.cores[0], len(m.cores)-1, m.text)
		}
		if m.partial {
			s.Missing = append(s.Missing, snapshot.Missing{Kind: snapshot.InputUnreadable, World: m.world, Ranks: ranges.Of(m.ranks...), Reason: text})
		} else {
			s.Warnings = append(s.Warnings, text)
		}
	}
	return s
}
