package snapshot

import "hangdump/collect/snapshot/internal/pb"

// The cursors of each table of columns, for writing and reading alike.

type processColumns struct {
	world, rank, host, pid, start, origin, program, schedule, detail, threads, waits, measures, route *column
}

func (cs *columns) processes(t *pb.Processes) processColumns {
	return processColumns{
		cs.of(&t.World), cs.of(&t.Rank), cs.of(&t.Host), cs.of(&t.Pid), cs.of(&t.Start), cs.of(&t.Origin),
		cs.of(&t.Program), cs.of(&t.Schedule), cs.of(&t.Detail), cs.of(&t.Threads), cs.of(&t.Waits), cs.of(&t.Measures), cs.of(&t.Route),
	}
}

type threadColumns struct {
	tid, name, block, samples, firstCPU, usedCPU, stack, state *column
}

func (cs *columns) threads(t *pb.Threads) threadColumns {
	return threadColumns{
		cs.of(&t.Tid), cs.of(&t.Name), cs.of(&t.Block), cs.of(&t.Samples),
		cs.of(&t.FirstCpu), cs.of(&t.UsedCpu), cs.of(&t.Stack), cs.of(&t.State),
	}
}

type waitColumns struct {
	tid, call, direction, flags, comm, seen, last, detail *column
	peer, root, tag, count                                argColumns
}

func (cs *columns) waits(t *pb.Waits) waitColumns {
	return waitColumns{
		cs.of(&t.Tid), cs.of(&t.Call), cs.of(&t.Direction), cs.of(&t.Flags), cs.of(&t.Comm), cs.of(&t.Seen), cs.of(&t.Last), cs.of(&t.Detail),
		cs.args(&t.Peer), cs.args(&t.Root), cs.args(&t.Tag), cs.args(&t.Count),
	}
}

// The bits of a wait's flags.
const (
	flagAny = 1 << iota
	flagPartial
	flagBackground
	flagListed
)

type argColumns struct{ form, value *column }

func (cs *columns) args(field **pb.Args) argColumns {
	t := present(field)
	return argColumns{cs.of(&t.Form), cs.of(&t.Value)}
}

func (c argColumns) put(a Arg) {
	c.form.put(a.form())
	c.value.putDelta(a.Value)
}

func (c argColumns) get() Arg { return argOf(c.form.get(), c.value.getDelta()) }

func (a Arg) form() int { return int(a.Source)<<1 | bit(a.Wildcard, 1) }

func argOf(form int, value int64) Arg {
	return Arg{Value: value, Source: Source(form >> 1), Wildcard: form&1 != 0}
}

type measureColumns struct{ test, outcome, tid, call, window, count, last *column }

func (cs *columns) measures(t *pb.Measures) measureColumns {
	return measureColumns{cs.of(&t.Test), cs.of(&t.Outcome), cs.of(&t.Tid), cs.of(&t.Call), cs.of(&t.Window), cs.of(&t.Count), cs.of(&t.Last)}
}

// present returns the message in field, and puts an empty one there if it has none.
func present[T any](field **T) *T {
	if *field == nil {
		*field = new(T)
	}
	return *field
}

func bit(set bool, value int) int {
	if set {
		return value
	}
	return 0
}

// mapped returns f of each element, and nil for none.
func mapped[From, To any](from []From, f func(From) To) []To {
	if len(from) == 0 {
		return nil
	}
	to := make([]To, len(from))
	for i, element := range from {
		to[i] = f(element)
	}
	return to
}
