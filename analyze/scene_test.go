package analyze_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// The tests of this package build snapshots by hand, to reach states that a
// real job passes through too seldom to be caught in. fixtures/ has real jobs.

// stackOf reads "MPI_Recv solve:12 main:3", innermost first.
func stackOf(text string) *snapshot.Stack {
	stack := &snapshot.Stack{End: snapshot.EndOutermost}
	for word := range strings.FieldsSeq(text) {
		name, line, _ := strings.Cut(word, ":")
		frame := &snapshot.Frame{Raw: name, Function: name}
		if frame.Line, _ = strconv.Atoi(line); frame.Line > 0 {
			frame.File = "/src/app.c"
		}
		stack.Frames = append(stack.Frames, frame)
	}
	return stack
}

// A rank is a live process under construction.
type rank struct{ snapshot.Process }

const samples = 5

// in returns a rank that spins at these stacks in turn, and whose breakpoint was never hit.
func in(stacks ...string) rank {
	p := snapshot.Process{Origin: snapshot.Live, Threads: []snapshot.Thread{{TID: 1}}}
	for i := range samples {
		p.Times = append(p.Times, time.Unix(int64(i), 0))
		p.Threads[0].Samples = append(p.Threads[0].Samples, snapshot.Sample{Stack: stackOf(stacks[i%len(stacks)]), CPU: uint32(100 * i), State: snapshot.Running})
	}
	p.Progress = []snapshot.Measure{
		{Test: snapshot.ReturnBreakpoint, Outcome: snapshot.Checked, TID: 1, Window: 4 * time.Second, Last: samples - 1},
		{Test: snapshot.EntryBreakpoint, Outcome: snapshot.Checked, TID: 1, Call: "MPI_Recv", Last: samples - 1},
	}
	return rank{p}
}

func sleeping() rank {
	r := in("nanosleep nap:50 main:5")
	for i := range samples {
		r.Threads[0].Samples[i].CPU, r.Threads[0].Samples[i].State = 0, snapshot.Sleeping
	}
	return r
}

func computing() rank { return in("solve:60 main:6", "solve:61 main:6") }

const anyRank = -1

func value(n int) snapshot.Arg {
	return snapshot.Arg{Value: int64(n), Source: snapshot.Dataflow, Wildcard: n == anyRank}
}

var world = &snapshot.Comm{Name: "MPI_COMM_WORLD"}

func comm(context int, members ...int) *snapshot.Comm {
	return &snapshot.Comm{Context: value(context), Members: ranges.Of(members...)}
}

func from(peer, tag int) snapshot.Wait {
	return snapshot.Wait{Direction: snapshot.Receive, Peer: value(peer), Tag: value(tag), Count: value(1), Comm: world}
}

func to(peer, tag int) snapshot.Wait {
	w := from(peer, tag)
	w.Direction = snapshot.Send
	return w
}

func on(c *snapshot.Comm) snapshot.Wait {
	return snapshot.Wait{Direction: snapshot.Collective, Comm: c}
}

func with(w snapshot.Wait, change func(*snapshot.Wait)) snapshot.Wait {
	change(&w)
	return w
}

// calling returns a rank in a call whose waits were read.
func calling(call string, waits ...snapshot.Wait) rank {
	r := in(call + " step:20 main:7")
	for _, w := range waits {
		w.TID, w.Call, w.Seen, w.Last = 1, call, samples, samples-1
		w.Any = call == "MPI_Waitany"
		r.Waits = append(r.Waits, w)
	}
	return r
}

func (r rank) moved() rank {
	r.Progress[0].Count = 1
	return r
}

func (r rank) refused() rank {
	r.Progress = []snapshot.Measure{{Test: snapshot.ReturnBreakpoint, Outcome: snapshot.Refused, Last: samples - 1}}
	return r
}

func (r rank) traffic() rank {
	r.Progress = append(r.Progress, snapshot.Measure{Test: snapshot.TCPBytes, Outcome: snapshot.Checked, Count: 9, Last: samples - 1})
	return r
}

func (r rank) measured(test snapshot.Test, outcome snapshot.Outcome, count uint64) rank {
	r.Progress = append(r.Progress, snapshot.Measure{Test: test, Outcome: outcome, Count: count, TID: 1, Window: 4 * time.Second, Last: samples - 1})
	return r
}

// forGood makes a rank's sleep one that no clock will end.
func (r rank) forGood() rank { return r.measured(snapshot.WakeUps, snapshot.Checked, 0) }

// working puts the rank outside MPI in two of its samples.
func (r rank) working() rank {
	r.Threads[0].Samples[1].Stack, r.Threads[0].Samples[3].Stack = stackOf("solve:60 step:21 main:7"), stackOf("solve:61 step:21 main:7")
	return r
}

func (r rank) beside(other rank) rank {
	other.Threads[0].TID = 2
	for _, m := range other.Progress {
		if m.Test == snapshot.WakeUps {
			m.TID, r.Progress = 2, slices.Clip(r.Progress)
			r.Progress = append(r.Progress, m)
		}
	}
	r.Threads = append(r.Threads, other.Threads[0])
	return r
}

// gone stands for a rank that has no process.
var gone rank

func jobOf(ranks ...rank) *snapshot.Snapshot {
	s := &snapshot.Snapshot{Worlds: []snapshot.World{{Size: len(ranks), Searched: true}}}
	for i, r := range ranks {
		if r.Threads != nil {
			r.Rank, r.Host, r.PID = i, fmt.Sprint("node", i/2+1), 100+i
			s.Processes = append(s.Processes, r.Process)
		}
	}
	return s
}

// holding gives a rank a queue that was read whole, with these messages in it.
func (r rank) holding(messages ...snapshot.Wait) rank {
	r.Queues = &snapshot.Queues{Senders: snapshot.EverySender, Last: samples - 1}
	for _, m := range messages {
		r.Queues.Unreceived = append(r.Queues.Unreceived, snapshot.Message{Envelope: m.Envelope(), Count: 1})
	}
	return r
}
