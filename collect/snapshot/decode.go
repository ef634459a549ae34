package snapshot

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"time"

	"hangdump/collect/ranges"
	"hangdump/collect/snapshot/internal/pb"
)

// A decoder checks every reference and count of a file. It notes the first
// fault and goes on with zero values, which keeps the callers straight.
type decoder struct {
	columns
	fault    error
	file     *pb.Snapshot
	strings  []string
	sets     map[uint32]ranges.Set
	modules  []*Module
	frames   []*Frame
	stacks   []*Stack
	programs []*Program
	comms    []*Comm
	details  []*WaitDetail
	routes   []*Route
	blocks   []*Block
}

func decode(file *pb.Snapshot, shared *Decoder) (*Snapshot, error) {
	d := &decoder{file: file}
	d.strings = mapped(file.Strings, func(b []byte) string { return string(b) })
	d.modules = mapped(file.Modules, func(m *pb.Module) *Module { return &Module{Path: d.text(m.Path), BuildID: d.text(m.BuildId)} })
	d.frames = mapped(file.Frames, d.frame)
	d.stacks = mapped(file.Stacks, func(s *pb.Stack) *Stack {
		return &Stack{Frames: rows(d, d.frames, s.Frames), End: End(d.text(s.End))}
	})
	d.programs = mapped(file.Programs, d.program)
	d.comms = mapped(file.Comms, func(c *pb.Comm) *Comm {
		return &Comm{Name: d.text(c.Name), Context: argOf(int(c.ContextForm), c.Context), Members: d.set(c.Members)}
	})
	d.details = mapped(file.WaitDetails, d.waitDetail)
	d.routes = mapped(file.Routes, d.route)
	d.blocks = mapped(file.Blocks, d.block)
	if shared != nil && d.fault == nil {
		shared.share(d)
	}

	job := present(&file.Job)
	s := &Snapshot{
		Job: Job{ID: d.text(job.Id), Name: d.text(job.Name), Hosts: d.texts(job.Hosts), Facts: d.facts(job.Facts)},
		Worlds: mapped(file.Worlds, func(w *pb.World) World {
			size := d.bounded(int(w.Size), ranges.MaxRanks, "ranks")
			return World{Name: d.text(w.Name), Step: d.text(w.Step), Size: size, Searched: w.Searched, Spawned: w.Spawned}
		}),
		Hosts:     mapped(file.Hosts, d.host),
		Processes: d.getProcesses(),
		Events:    mapped(file.Events, d.event),
		Missing: mapped(file.Missing, func(m *pb.Missing) Missing {
			return Missing{Kind: MissingKind(d.text(m.Kind)), World: d.text(m.World), Ranks: d.set(m.Ranks), Hosts: d.texts(m.Hosts), Reason: d.text(m.Reason)}
		}),
		Warnings: d.texts(file.Warnings),
		Values:   d.getValues(),
	}
	if job.Time != 0 {
		s.Job.Time = moment(job.Time)
	}
	if d.fault == nil {
		// The threads are half of the work, and touch nothing that the rest does.
		beside := *d
		var both sync.WaitGroup
		both.Go(func() { beside.getThreads(s.Processes) })
		d.getWaits(s.Processes)
		d.getMeasures(s.Processes)
		d.getQueues(s.Processes)
		d.getRecordings(s.Processes)
		both.Wait()
		d.fault, d.short = cmp.Or(d.fault, beside.fault), d.short || beside.short
	}
	if d.short {
		d.fail("a column is too short")
	}
	if d.fault != nil {
		return nil, d.fault
	}
	return s, nil
}

func moment(microseconds int64) time.Time { return time.UnixMicro(microseconds).UTC() }

func (d *decoder) fail(cause string) {
	if d.fault == nil {
		d.fault = damaged(errors.New(cause))
	}
}

// bounded returns n if it is within the limit.
func (d *decoder) bounded(n, limit int, what string) int {
	if n > limit {
		if d.fault == nil {
			d.fault = tooLarge(what, limit)
		}
		return 0
	}
	return n
}

// row returns the row that ref refers to, or the zero value for none.
func row[T any](d *decoder, table []T, ref int) (none T) {
	if ref < 0 || ref > len(table) {
		d.fail("it refers to a row that it does not hold")
	} else if ref > 0 {
		return table[ref-1]
	}
	return none
}

// rows follows references of which none may be 0.
func rows[T any](d *decoder, table []*T, refs []uint32) []*T {
	if slices.Contains(refs, 0) {
		d.fail("a list has a hole")
	}
	return mapped(refs, func(ref uint32) *T { return row(d, table, int(ref)) })
}

func (d *decoder) textAt(index int) string {
	if index == 0 {
		return ""
	}
	return row(d, d.strings, index+1)
}

func (d *decoder) text(index uint32) string { return d.textAt(int(index)) }

func (d *decoder) texts(indexes []uint32) []string { return mapped(indexes, d.text) }

func (d *decoder) facts(pairs []uint32) (facts []Fact) {
	for ; len(pairs) >= 2; pairs = pairs[2:] {
		facts = append(facts, Fact{FactName(d.text(pairs[0])), d.text(pairs[1])})
	}
	return facts
}

func (d *decoder) set(index uint32) ranges.Set {
	return intern(&d.sets, index, func() ranges.Set {
		set, err := ranges.Parse(d.text(index))
		if err != nil {
			d.fail("a set of ranks cannot be read")
		}
		return set
	})
}

func (d *decoder) frame(f *pb.Frame) *Frame {
	return &Frame{
		Raw: d.text(f.Raw), Function: d.text(f.Function), File: d.text(f.File), Line: int(f.Line),
		Module: row(d, d.modules, int(f.Module)), Offset: f.Offset, Start: f.Start, Callee: d.text(f.Callee),
		Inlined: f.Inlined, Cut: f.Cut, Signal: f.Signal, Absolute: f.Absolute, Guessed: f.Guessed,
	}
}

func (d *decoder) program(p *pb.Program) *Program {
	return &Program{
		Executable: row(d, d.modules, int(p.Executable)), Folder: d.text(p.Folder), Libraries: rows(d, d.modules, p.Libraries),
		Environment: d.facts(p.Environment), Facts: d.facts(p.Facts),
	}
}

func (d *decoder) block(b *pb.Block) *Block {
	return &Block{
		Kind: BlockKind(d.text(b.Kind)), Syscall: d.text(b.Syscall), Kernel: d.text(b.Kernel), Path: d.text(b.Path),
		Mount: d.text(b.Mount), FileSystem: d.text(b.FileSystem), Owner: int(b.Owner), OwnerName: d.text(b.OwnerName),
	}
}

// detail returns a process that has only the details.
func (d *decoder) detail(v *pb.Detail) *Process {
	p := &Process{Signal: Signal(d.text(v.Signal)), Count: d.bounded(int(v.Count), ranges.MaxRanks, "ranks"), Tracer: int(v.Tracer), Facts: d.facts(v.Facts)}
	for c := v.Connections; len(c) >= 3; c = c[3:] {
		p.Connections = append(p.Connections, Connection{Local: d.text(c[0]), Remote: d.text(c[1]), State: d.text(c[2])})
	}
	return p
}

func (d *decoder) event(v *pb.Event) Event {
	party := func(p *pb.Party) Party {
		return Party{Ranks: d.set(p.GetRanks()), Hosts: d.texts(p.GetHosts()), PID: int(p.GetPid())}
	}
	return migrateEvent(Event{
		Kind: EventKind(d.text(v.Kind)), World: d.text(v.World), Reporter: party(v.Reporter), About: party(v.About),
		Text: d.text(v.Text), File: d.text(v.File), Line: int(v.Line), Signal: Signal(d.text(v.Signal)), Facts: d.facts(v.Facts),
		Operation: d.operation(v.Operation), Count: int(v.Count),
	})
}

func (d *decoder) operation(o *pb.Operation) Operation {
	if o == nil {
		return Operation{}
	}
	return Operation{
		Library: Library(d.text(o.Library)), Name: d.text(o.Name), Group: d.text(o.Group), GroupSize: int(o.GroupSize),
		Sequence: decodeArg(o.Sequence), Elements: decodeArg(o.Elements), ElementsOut: decodeArg(o.ElementsOut), DataType: decodeArg(o.DataType),
		Shape: d.text(o.Shape), Subgroup: o.Subgroup, Enqueued: decodeArg(o.Enqueued), Completed: decodeArg(o.Completed),
	}
}

func decodeArg(a *pb.Arg) Arg { return argOf(int(a.GetForm()), a.GetValue()) }
