package snapshot

import (
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"hangdump/collect/ranges"
	"hangdump/collect/snapshot/internal/pb"
)

// An allowance makes the slices for a table's rows. A row takes a byte or more
// in each column, so a count cannot ask for much more memory than the file has bytes.
type allowance[T any] struct {
	slab[T]
	counted, bytes, limit int
	what                  string
}

// count books n rows, and reports whether the file can hold them.
func (a *allowance[T]) count(d *decoder, n int) bool {
	if n < 0 || n > a.bytes-a.counted {
		d.fail("it counts more " + a.what + " than it holds")
		return false
	}
	a.counted += n
	d.bounded(a.counted, a.limit, a.what)
	return d.fault == nil
}

func (a *allowance[T]) grant(d *decoder, n int) []T {
	if !a.count(d, n) {
		return nil
	}
	return a.take(n)
}

func (d *decoder) getProcesses() []Process {
	table := present(&d.file.Processes)
	c := d.processes(table)
	schedules := mapped(d.file.Schedules, func(s *pb.Schedule) []time.Time { return mapped(s.Times, moment) })
	details := mapped(d.file.Details, d.detail)
	all := allowance[Process]{bytes: len(table.Rank), limit: ranges.MaxRanks, what: "processes"}
	threads := allowance[Thread]{bytes: len(d.file.Threads.GetTid()), limit: maxThreads, what: "threads"}
	waits := allowance[Wait]{bytes: len(d.file.Waits.GetTid()), limit: maxWaits, what: "waits"}
	measures := allowance[Measure]{bytes: len(d.file.Measures.GetTid()), limit: maxWaits, what: "measures"}

	// One allocation each, where the usual byte a row makes the size known.
	threads.reserve(min(len(d.file.Threads.GetSamples()), maxThreads))
	waits.reserve(min(len(d.file.Waits.GetFlags()), maxWaits))
	measures.reserve(min(len(d.file.Measures.GetOutcome()), maxWaits))

	processes := all.grant(d, int(table.Rows))
	for i := 0; i < len(processes) && d.fault == nil; i++ {
		p := &processes[i]
		if detail := row(d, details, c.detail.get()); detail != nil {
			*p = *detail
		}
		p.World = d.textAt(c.world.get())
		p.Rank = max(d.bounded(int(c.rank.getDelta()), ranges.MaxRanks-1, "as a rank's number"), NoRank)
		p.Host = d.textAt(int(c.host.getDelta()))
		p.PID = int(c.pid.getDelta())
		p.Start = uint64(c.start.getDelta())
		p.Origin = Origin(c.origin.get())
		p.Program = row(d, d.programs, int(c.program.getDelta()))
		p.Times = row(d, schedules, int(c.schedule.getDelta()))
		p.Threads = threads.grant(d, c.threads.get())
		p.Waits = waits.grant(d, c.waits.get())
		p.Progress = measures.grant(d, c.measures.get())
		if len(d.routes) > 0 {
			p.Route = row(d, d.routes, c.route.get())
		}
	}
	return processes
}

func (d *decoder) getThreads(processes []Process) {
	table := present(&d.file.Threads)
	c := d.threads(table)
	samples := allowance[Sample]{bytes: len(table.State), limit: maxSamples, what: "samples"}
	threadsEach := max(len(table.Samples)/max(len(processes), 1), 1)
	samples.reserve(min(len(table.State)/threadsEach, maxSamples)) // for the main threads, at least
	var last []Sample
	eachThread(processes, func(t *Thread, baseID int) {
		t.TID = baseID + c.tid.get()
		t.Name = d.textAt(c.name.get())
		t.Block = row(d, d.blocks, c.block.get())
		n := c.samples.get()
		if n == 0 {
			return
		}
		// Idle helpers are two thirds of all threads, and their samples are alike.
		cpu := uint32(c.firstCPU.getDelta())
		if n == len(last) && cpu == last[0].CPU && repeat(c.stack, c.state, c.usedCPU) {
			samples.count(d, n)
			t.Samples = last
			return
		}
		mark(c.stack, c.state, c.usedCPU)
		t.Samples = samples.grant(d, n)
		for i := range t.Samples {
			if i > 0 {
				cpu += uint32(c.usedCPU.get())
			}
			t.Samples[i] = Sample{Stack: row(d, d.stacks, c.stack.get()), CPU: cpu, State: State(c.state.get())}
		}
		last = t.Samples
	})
}

func (d *decoder) getWaits(processes []Process) {
	c := d.waits(present(&d.file.Waits))
	for i := range processes {
		p := &processes[i]
		for j := range p.Waits {
			flags := c.flags.get()
			p.Waits[j] = Wait{
				TID: p.PID + c.tid.get(), Call: d.textAt(c.call.get()), Direction: Direction(c.direction.get()),
				Any: flags&flagAny != 0, Partial: flags&flagPartial != 0, Background: flags&flagBackground != 0, Listed: flags&flagListed != 0,
				Peer: c.peer.get(), Root: c.root.get(), Tag: c.tag.get(), Count: c.count.get(),
				Comm: row(d, d.comms, int(c.comm.getDelta())), Seen: c.seen.get(), Last: c.last.get(),
			}
			if len(d.details) > 0 {
				p.Waits[j].Detail = row(d, d.details, int(c.detail.getDelta()))
			}
		}
	}
}

func (d *decoder) getMeasures(processes []Process) {
	c := d.measures(present(&d.file.Measures))
	for i := range processes {
		p := &processes[i]
		for j := range p.Progress {
			tid := c.tid.get()
			p.Progress[j] = Measure{
				Test: Test(d.textAt(c.test.get())), Outcome: Outcome(c.outcome.get()),
				TID:  bit(tid != 0, p.PID+int(protowire.DecodeZigZag(uint64(tid-1)))),
				Call: d.textAt(c.call.get()), Window: time.Duration(c.window.getDelta()) * time.Millisecond, Count: uint64(c.count.get()),
				Last: c.last.get(),
			}
		}
	}
}
