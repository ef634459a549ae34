package snapshot

import (
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"hangdump/collect/snapshot/internal/pb"
)

// An encoder fills the file's tables as the snapshot's parts are met.
type encoder struct {
	columns
	file     pb.Snapshot
	shared   Interner
	strings  map[string]uint32
	modules  table[Module, pb.Module]
	frames   table[Frame, pb.Frame]
	stacks   table[Stack, pb.Stack]
	programs table[Program, pb.Program]
	comms    table[Comm, pb.Comm]
	details  table[WaitDetail, pb.WaitDetail]
	routes   table[Route, pb.Route]
	blocks   map[Block]int
}

// A table gives equal values one row, even where the snapshot does not share them.
type table[T, Row any] struct {
	rows      *[]*Row
	canonical func(*T) *T
	row       func(*T) *Row

	refs    map[*T]uint32
	last    *T // neighbours mostly refer to the same
	lastRef uint32
}

func (t *table[T, Row]) ref(value *T) uint32 {
	if value == nil {
		return 0
	}
	if value != t.last {
		t.lastRef = intern(&t.refs, value, func() uint32 {
			return intern(&t.refs, t.canonical(value), func() uint32 {
				*t.rows = append(*t.rows, t.row(value))
				return uint32(len(*t.rows))
			})
		})
		t.last = value
	}
	return t.lastRef
}

func encode(s *Snapshot) *pb.Snapshot {
	e := &encoder{}
	file, shared := &e.file, &e.shared
	e.text("")
	e.modules = table[Module, pb.Module]{rows: &file.Modules, row: e.module, canonical: shared.optionalModule}
	e.frames = table[Frame, pb.Frame]{rows: &file.Frames, row: e.frame, canonical: func(f *Frame) *Frame { return shared.Frame(*f) }}
	e.stacks = table[Stack, pb.Stack]{rows: &file.Stacks, row: e.stack, canonical: func(s *Stack) *Stack { return shared.Stack(s.Frames, s.End) }}
	e.programs = table[Program, pb.Program]{rows: &file.Programs, row: e.program, canonical: func(p *Program) *Program { return shared.Program(*p) }}
	e.comms = table[Comm, pb.Comm]{rows: &file.Comms, row: e.comm, canonical: func(c *Comm) *Comm { return shared.Comm(*c) }}
	e.routes = table[Route, pb.Route]{rows: &file.Routes, row: e.route, canonical: func(r *Route) *Route { return shared.Route(*r) }}
	e.details = table[WaitDetail, pb.WaitDetail]{
		rows: &file.WaitDetails, row: e.waitDetail, canonical: func(d *WaitDetail) *WaitDetail { return shared.WaitDetail(*d) },
	}

	file.Job = &pb.Job{Id: e.text(s.Job.ID), Name: e.text(s.Job.Name), Hosts: e.texts(s.Job.Hosts), Facts: e.facts(s.Job.Facts)}
	if !s.Job.Time.IsZero() {
		file.Job.Time = s.Job.Time.UnixMicro()
	}
	file.Worlds = mapped(s.Worlds, func(w World) *pb.World {
		return &pb.World{Name: e.text(w.Name), Step: e.text(w.Step), Size: uint32(w.Size), Searched: w.Searched, Spawned: w.Spawned}
	})
	file.Hosts = mapped(s.Hosts, e.host)
	e.putProcesses(s.Processes)
	e.putThreads(s.Processes)
	e.putWaits(s.Processes)
	e.putMeasures(s.Processes)
	e.putQueues(s.Processes)
	e.putRecordings(s.Processes)
	file.Events = mapped(s.Events, e.event)
	file.Missing = mapped(s.Missing, func(m Missing) *pb.Missing {
		return &pb.Missing{Kind: e.text(string(m.Kind)), World: e.text(m.World), Ranks: e.text(m.Ranks.String()), Hosts: e.texts(m.Hosts), Reason: e.text(m.Reason)}
	})
	file.Warnings = e.texts(s.Warnings)
	e.putValues(s.Values)
	return file
}

func (e *encoder) text(s string) uint32 {
	return intern(&e.strings, s, func() uint32 {
		e.file.Strings = append(e.file.Strings, []byte(s))
		return uint32(len(e.file.Strings) - 1)
	})
}

func (e *encoder) texts(list []string) []uint32 { return mapped(list, e.text) }

func (e *encoder) facts(facts []Fact) (pairs []uint32) {
	for _, fact := range facts {
		pairs = append(pairs, e.text(string(fact.Name)), e.text(fact.Value))
	}
	return pairs
}

func (e *encoder) module(m *Module) *pb.Module {
	return &pb.Module{Path: e.text(m.Path), BuildId: e.text(m.BuildID)}
}

func (e *encoder) frame(f *Frame) *pb.Frame {
	return &pb.Frame{
		Raw: e.text(f.Raw), Function: e.text(f.Function), File: e.text(f.File), Line: int64(f.Line),
		Module: e.modules.ref(f.Module), Offset: f.Offset, Start: f.Start, Callee: e.text(f.Callee),
		Inlined: f.Inlined, Cut: f.Cut, Signal: f.Signal, Absolute: f.Absolute, Guessed: f.Guessed,
	}
}

func (e *encoder) stack(s *Stack) *pb.Stack {
	return &pb.Stack{Frames: mapped(s.Frames, e.frames.ref), End: e.text(string(s.End))}
}

func (e *encoder) program(p *Program) *pb.Program {
	return &pb.Program{
		Executable: e.modules.ref(p.Executable), Folder: e.text(p.Folder), Libraries: mapped(p.Libraries, e.modules.ref),
		Environment: e.facts(p.Environment), Facts: e.facts(p.Facts),
	}
}

func (e *encoder) comm(c *Comm) *pb.Comm {
	return &pb.Comm{Name: e.text(c.Name), Context: c.Context.Value, ContextForm: uint32(c.Context.form()), Members: e.text(c.Members.String())}
}

func (e *encoder) block(b *Block) int {
	if b == nil {
		return 0
	}
	return intern(&e.blocks, *b, func() int {
		e.file.Blocks = append(e.file.Blocks, &pb.Block{
			Kind: e.text(string(b.Kind)), Syscall: e.text(b.Syscall), Kernel: e.text(b.Kernel), Path: e.text(b.Path),
			Mount: e.text(b.Mount), FileSystem: e.text(b.FileSystem), Owner: int64(b.Owner), OwnerName: e.text(b.OwnerName),
		})
		return len(e.file.Blocks)
	})
}

func (e *encoder) detail(p *Process) int {
	if p.Signal == "" && p.Count == 0 && p.Tracer == 0 && len(p.Connections) == 0 && len(p.Facts) == 0 {
		return 0
	}
	row := &pb.Detail{Signal: e.text(string(p.Signal)), Count: uint32(p.Count), Tracer: int64(p.Tracer), Facts: e.facts(p.Facts)}
	for _, c := range p.Connections {
		row.Connections = append(row.Connections, e.text(c.Local), e.text(c.Remote), e.text(c.State))
	}
	e.file.Details = append(e.file.Details, row)
	return len(e.file.Details)
}

func (e *encoder) event(v Event) *pb.Event {
	party := func(p Party) *pb.Party {
		return &pb.Party{Ranks: e.text(p.Ranks.String()), Hosts: e.texts(p.Hosts), Pid: int64(p.PID)}
	}
	return &pb.Event{
		Kind: e.text(string(v.Kind)), World: e.text(v.World), Reporter: party(v.Reporter), About: party(v.About),
		Text: e.text(v.Text), File: e.text(v.File), Line: int64(v.Line), Signal: e.text(string(v.Signal)), Facts: e.facts(v.Facts),
		Operation: e.operation(v.Operation), Count: int64(v.Count),
	}
}

func (e *encoder) operation(o Operation) *pb.Operation {
	if o == (Operation{}) {
		return nil
	}
	return &pb.Operation{
		Library: e.text(string(o.Library)), Name: e.text(o.Name), Group: e.text(o.Group), GroupSize: int64(o.GroupSize),
		Sequence: encodeArg(o.Sequence), Elements: encodeArg(o.Elements), ElementsOut: encodeArg(o.ElementsOut), DataType: encodeArg(o.DataType),
		Shape: e.text(o.Shape), Subgroup: o.Subgroup, Enqueued: encodeArg(o.Enqueued), Completed: encodeArg(o.Completed),
	}
}

func (e *encoder) putProcesses(processes []Process) {
	e.file.Processes = &pb.Processes{Rows: uint32(len(processes))}
	c := e.processes(e.file.Processes)
	var times []time.Time // of the last schedule; a host's ranks lie together
	for i := range processes {
		p := &processes[i]
		schedule := 0
		if len(p.Times) > 0 {
			if !slices.EqualFunc(p.Times, times, time.Time.Equal) {
				times = p.Times
				e.file.Schedules = append(e.file.Schedules, &pb.Schedule{Times: mapped(times, time.Time.UnixMicro)})
			}
			schedule = len(e.file.Schedules)
		}
		c.world.put(int(e.text(p.World)))
		c.rank.putDelta(int64(p.Rank))
		c.host.putDelta(int64(e.text(p.Host)))
		c.pid.putDelta(int64(p.PID))
		c.start.putDelta(int64(p.Start))
		c.origin.put(int(p.Origin))
		c.program.putDelta(int64(e.programs.ref(p.Program)))
		c.schedule.putDelta(int64(schedule))
		c.detail.put(e.detail(p))
		c.threads.put(len(p.Threads))
		c.waits.put(len(p.Waits))
		c.measures.put(len(p.Progress))
		c.route.put(int(e.routes.ref(p.Route)))
	}
	if len(e.file.Routes) == 0 {
		e.file.Processes.Route = nil
	}
}

func (e *encoder) putThreads(processes []Process) {
	c := e.threads(present(&e.file.Threads))
	eachThread(processes, func(t *Thread, baseID int) {
		c.tid.put(t.TID - baseID)
		c.name.put(int(e.text(t.Name)))
		c.block.put(e.block(t.Block))
		c.samples.put(len(t.Samples))
		for i, sample := range t.Samples {
			if i == 0 {
				c.firstCPU.putDelta(int64(sample.CPU))
			} else {
				c.usedCPU.put(int(sample.CPU) - int(t.Samples[i-1].CPU))
			}
			c.stack.put(int(e.stacks.ref(sample.Stack)))
			c.state.put(int(sample.State))
		}
	})
}

func (e *encoder) putWaits(processes []Process) {
	c := e.waits(present(&e.file.Waits))
	for i := range processes {
		for _, w := range processes[i].Waits {
			c.tid.put(w.TID - processes[i].PID)
			c.call.put(int(e.text(w.Call)))
			c.direction.put(int(w.Direction))
			c.flags.put(bit(w.Any, flagAny) | bit(w.Partial, flagPartial) | bit(w.Background, flagBackground) | bit(w.Listed, flagListed))
			c.peer.put(w.Peer)
			c.root.put(w.Root)
			c.tag.put(w.Tag)
			c.count.put(w.Count)
			c.comm.putDelta(int64(e.comms.ref(w.Comm)))
			c.seen.put(w.Seen)
			c.last.put(w.Last)
			c.detail.putDelta(int64(e.details.ref(w.Detail)))
		}
	}
	if len(e.file.WaitDetails) == 0 {
		e.file.Waits.Detail = nil
	}
}

func (e *encoder) putMeasures(processes []Process) {
	c := e.measures(present(&e.file.Measures))
	for i := range processes {
		for _, m := range processes[i].Progress {
			c.test.put(int(e.text(string(m.Test))))
			c.outcome.put(int(m.Outcome))
			c.tid.put(bit(m.TID != 0, 1+int(protowire.EncodeZigZag(int64(m.TID-processes[i].PID)))))
			c.call.put(int(e.text(m.Call)))
			c.window.putDelta(m.Window.Milliseconds())
			c.count.put(int(m.Count))
			c.last.put(m.Last)
		}
	}
}

func encodeArg(a Arg) *pb.Arg { return &pb.Arg{Form: uint32(a.form()), Value: a.Value} }

// optionalArg leaves out an argument that was not read.
func optionalArg(a Arg) *pb.Arg {
	if !a.Known() {
		return nil
	}
	return encodeArg(a)
}
