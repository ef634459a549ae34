package analyze_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"hangdump/analyze"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// stateOf gives what watch would do: "hung" may be ended, "stalled" is reported, "moving" is left alone.
func stateOf(s *snapshot.Snapshot) (state, doubt string) {
	switch p := analyze.Run(s).Progress(); {
	case p.Hung:
		return "hung", p.Doubt
	case p.Stalled:
		return "stalled", p.Doubt
	default:
		return "moving", ""
	}
}

// at puts a rank at other stacks, written as for placed, and keeps its waits.
func (r rank) at(stacks ...string) rank {
	r.Threads = in(stacks...).placed().Threads
	return r
}

// hit adds a breakpoint's hit, after which the rank rested for some seconds.
func (r rank) hit(call string, rest time.Duration) rank {
	r.Progress = append(r.Progress, snapshot.Measure{Test: snapshot.ReturnBreakpoint, Outcome: snapshot.Checked, TID: 1, Call: call, Count: 1, Last: samples - 1})
	if rest > 0 {
		r.Progress = append(r.Progress, snapshot.Measure{Test: snapshot.AtRest, Outcome: snapshot.Checked, TID: 1, Window: rest * time.Second, Last: samples - 1})
	}
	return r
}

func (r rank) asleep() rank {
	for i := range r.Threads[0].Samples {
		r.Threads[0].Samples[i].CPU, r.Threads[0].Samples[i].State = 0, snapshot.Sleeping
	}
	return r
}

func (r rank) blockedOn(kind snapshot.BlockKind) rank {
	r.Threads[0].Block = &snapshot.Block{Kind: kind}
	return r
}

func (r rank) handling(signal string) rank {
	for _, sample := range r.Threads[0].Samples {
		for _, f := range sample.Stack.Frames {
			f.Signal = f.Raw == "__restore_rt"
		}
	}
	r.Facts = factsOf("handled-signal=" + signal)
	return r
}

// Each healthy job stands beside the hang that looks most like it.
func TestHungOnlyOnProof(t *testing.T) {
	const (
		checked, doubtful = snapshot.Checked, snapshot.Doubtful
		inRecv            = " MPI_Recv@libmpi.so step@app:20 main@app:7"
		inFinalize        = " ompi_attr_delete_all@libmpi.so MPI_Finalize@libmpi.so main@app:7"
	)
	recv := func(peer int) rank { return calling("MPI_Recv", from(peer, 1)) }
	send := func(peer int) rank { return calling("MPI_Send", to(peer, 1)) }
	all := func(call string) rank { return calling(call, on(world)) }
	test := func(loop snapshot.Outcome) rank {
		return calling("MPI_Test", from(0, 1)).measured(snapshot.PollLoop, loop, 0)
	}
	probe := func(loop snapshot.Outcome) rank {
		return calling("MPI_Iprobe", from(anyRank, 2)).measured(snapshot.PollLoop, loop, 0)
	}
	onSlingshot := func(r rank) rank {
		r.Program = &snapshot.Program{Libraries: []*snapshot.Module{{Path: "/usr/lib/libcxi.so.1"}}}
		return r
	}
	late, suspended, cut := recv(0), recv(0), in("nanosleep")
	late.Progress[0].Window = time.Second
	suspended.Times[samples-1] = suspended.Times[samples-1].Add(10 * time.Second)
	suspended.Progress[0].Window = 14 * time.Second
	for _, sample := range cut.Threads[0].Samples {
		sample.Stack.End = snapshot.EndNoRule
	}
	unread := sleeping().at("std::thread::_M_run@app start_thread@libc.so.6")
	afterInit := func(r rank) rank {
		r.Threads[0].Samples[0].Stack = stackOf("MPI_Init main:2")
		return r.hit("MPI_Init", 3)
	}

	for _, c := range []struct {
		name, state, verdict, doubt string
		ranks                       []rank
	}{
		{"a cycle", "hung", "deadlock certain 0-1", "", []rank{recv(1), recv(0)}},
		{"a mismatch", "hung", "collective-mismatch likely 0", "", []rank{all("MPI_Barrier"), all("MPI_Allreduce"), all("MPI_Allreduce")}},
		{"a lost collective", "hung", "stuck-in-call possible", "", []rank{all("MPI_Allreduce"), all("MPI_Allreduce")}},
		{"a straggler", "stalled", "straggler possible 1", "outside MPI", []rank{recv(1), sleeping()}},

		{"a callback", "stalled", "straggler possible 1", "application's code", []rank{calling("MPI_Finalize"), in("save@app:3" + inFinalize).placed()}},
		{"a callback that waits in MPI", "stalled", "stuck-in-call possible", "application's code", []rank{in("MPI_Recv@libmpi.so save@app:3" + inFinalize).placed()}},
		{"a callback in a library of its own", "stalled", "stuck-in-call possible", "application's code", []rank{in("save@libmine.so" + inFinalize).placed()}},
		{"a reduction now and then", "stalled", "deadlock possible 0-1", "application's code", []rank{recv(1), recv(0).at("opal_progress@libmpi.so"+inRecv, "add@app:3"+inRecv)}},
		{"a handler on top of a receive", "stalled", "straggler possible 1", "application's code", []rank{recv(1), recv(0).at("save@app:3 __restore_rt" + inRecv).handling("")}},
		{"a checkpoint in a handler", "stalled", "straggler possible 1", "outside MPI", []rank{recv(1), in("save:3 __restore_rt solve:9 main:1").handling("")}},
		{"a fault's handler", "stalled", "crash likely 1", "outside MPI", []rank{recv(1), in("save:3 __restore_rt solve:9 main:1").handling("SIGSEGV")}},

		{"a poller with no way out", "hung", "deadlock likely 0-1", "", []rank{recv(1), test(checked)}},
		{"a poller with a clock", "stalled", "deadlock possible 0-1", "leave by itself", []rank{recv(1), test(doubtful)}},
		{"a fan-in", "hung", "fan-in likely 0", "", []rank{probe(checked), send(0), send(0)}},
		{"a server that will go on to the other tag", "stalled", "fan-in possible 0", "leave by itself", []rank{probe(doubtful), send(0), send(0)}},
		{"a poller whose code was not read", "stalled", "deadlock likely 0-1", "not read", []rank{recv(1), calling("MPI_Test", from(0, 1))}},

		{"a timer", "stalled", "deadlock possible 0-1", "timer", []rank{recv(1), recv(0).measured(snapshot.Timers, checked, 1)}},
		{"a timer of a mere victim", "stalled", "deadlock certain 0-1", "timer", []rank{recv(1), recv(0), recv(0).measured(snapshot.Timers, checked, 1)}},
		{"a timer beside a mismatch", "stalled", "collective-mismatch likely 0", "timer", []rank{
			all("MPI_Barrier").measured(snapshot.Timers, checked, 1), all("MPI_Allreduce"), all("MPI_Allreduce"),
		}},
		{"a timer of a fan-in's sender", "stalled", "fan-in possible 0", "timer", []rank{probe(checked), send(0), send(0).measured(snapshot.Timers, checked, 1)}},
		{"a heartbeat beside a dead mount", "stalled", "io-stall likely 1", "thread", []rank{recv(1), sleeping().blockedOn(snapshot.OnFile).forGood().beside(sleeping())}},
		{"a child at work", "stalled", "deadlock possible 0-1", "child", []rank{recv(1), recv(0).measured(snapshot.Children, checked, 1)}},
		{"an idle child", "stalled", "deadlock likely 0-1", "child", []rank{recv(1), recv(0).measured(snapshot.Children, checked, 0)}},
		{"a thread that reads a pipe", "stalled", "deadlock possible 0-1", "thread", []rank{recv(1), recv(0).beside(sleeping().blockedOn(snapshot.OnPipe).forGood())}},
		{"a library's writer", "stalled", "stuck-in-call possible", "thread", []rank{recv(1), recv(0).beside(in("memcpy H5Dwrite start_thread"))}},
		{"a thread whose stack is cut", "stalled", "deadlock certain 0-1", "whose it is", []rank{recv(1), recv(0).beside(cut)}},
		{"a lambda without lines", "stalled", "stuck-in-call possible", "thread", []rank{recv(1), recv(0).beside(unread)}},
		{"a thread named like a helper", "stalled", "stuck-in-call possible", "thread", []rank{recv(1), recv(0).beside(in("async_thread@app:3 start_thread@libc.so.6").placed())}},
		{"a timer of Python's", "stalled", "deadlock possible 0-1", "thread", []rank{
			recv(1), recv(0).beside(sleeping().at("wait@/lib/python3.12/threading.py:3 run@/lib/python3.12/threading.py:9").asleep()),
		}},
		{"a helper", "hung", "deadlock certain 0-1", "", []rank{recv(1), recv(0).beside(in("progress_engine@libpmix.so.2 start_thread@libc.so.6").placed())}},
		{"functions named like a launcher's", "stalled", "straggler possible 1", "outside MPI", []rank{recv(1), in("HYD_step:3 srun:2 main:1")}},

		{"a transfer over RDMA", "moving", "progressing possible", "", []rank{send(1).measured(snapshot.RDMAPackets, checked, 4000), recv(0).measured(snapshot.RDMAPackets, checked, 4000)}},
		{"keep-alive packets", "hung", "stuck-in-call possible", "", []rank{send(1), recv(0).measured(snapshot.RDMAPackets, checked, 4)}},
		{"a port without a counter", "stalled", "stuck-in-call possible", "traffic", []rank{send(1), recv(0).measured(snapshot.RDMAPackets, doubtful, 0)}},
		{"a cycle beside others' packets", "stalled", "deadlock likely 0-1", "data moves", []rank{recv(1), recv(0).measured(snapshot.RDMAPackets, checked, 4000)}},
		{"a transfer over Slingshot", "stalled", "stuck-in-call possible", "cannot be seen", []rank{onSlingshot(send(1)), onSlingshot(recv(0))}},
		{"a cycle over Slingshot", "hung", "deadlock certain 0-1", "", []rank{onSlingshot(recv(1)), onSlingshot(recv(0))}},
		{"a copy inside MPI", "stalled", "stuck-in-call possible", "copying", []rank{send(1), recv(0).at("process_vm_readv@libc.so.6" + inRecv)}},

		{"ranks ahead of a sparse exchange", "stalled", "straggler possible 3", "outside MPI", []rank{all("MPI_Alltoallv"), all("MPI_Barrier"), all("MPI_Barrier"), computing()}},
		{"ranks that have finished beside a scan", "stalled", "straggler possible 2", "outside MPI", []rank{calling("MPI_Finalize"), all("MPI_Scan"), computing()}},
		{"a silent pipe", "stalled", "io-stall likely 1", "outside MPI", []rank{recv(1), sleeping().blockedOn(snapshot.OnPipe).forGood()}},
		{"a pipe that flows", "stalled", "io-stall possible 1", "flowing", []rank{recv(1), sleeping().blockedOn(snapshot.OnPipe).measured(snapshot.WakeUps, checked, 9)}},
		{"a pause before MPI_Init", "stalled", "startup possible 1", "outside MPI", []rank{calling("MPI_Init"), sleeping().measured(snapshot.WakeUps, doubtful, 0)}},
		{"an endless sleep before MPI_Init", "stalled", "startup likely 1", "outside MPI", []rank{calling("MPI_Init"), sleeping().forGood()}},

		{"a spin on a window", "stalled", "straggler possible 1", "make progress", []rank{all("MPI_Barrier"), calling("MPI_Win_flush").hit("MPI_Win_flush", 0)}},
		{"a spin on a flag that a slow rank will set", "stalled", "straggler possible 2", "make progress", []rank{
			all("MPI_Barrier"), calling("MPI_Win_flush").hit("MPI_Win_flush", 0), computing(),
		}},
		{"a quick exchange without breakpoints", "moving", "progressing possible", "", []rank{recv(1).refused().traffic(), recv(0).refused().traffic()}},
		{"windows in use on all ranks", "moving", "progressing likely", "", []rank{calling("MPI_Win_flush").hit("MPI_Win_flush", 0), calling("MPI_Win_flush").hit("MPI_Win_flush", 0)}},
		{"a cycle beside heartbeats", "stalled", "deadlock certain 0-1", "make progress", []rank{recv(1), recv(0), recv(3).moved(), recv(2).moved()}},
		{"unread waits beside heartbeats", "stalled", "progressing possible", "make progress", []rank{calling("MPI_Wait"), calling("MPI_Wait"), recv(3).moved(), recv(2).moved()}},
		{"a cycle just after MPI_Init", "moving", "deadlock certain 0-1", "", []rank{afterInit(recv(1)), afterInit(recv(0))}},
		{"a cycle after some steps", "moving", "deadlock certain 0-1", "", []rank{recv(1).hit("MPI_Barrier", 2), recv(0).hit("MPI_Barrier", 1)}},
		{"a slow step after a quick one", "moving", "progressing likely", "", []rank{recv(1).hit("MPI_Recv", 1), computing().hit("MPI_Send", 1)}},

		{"a wait for unread requests", "stalled", "stuck-in-call possible", "I/O", []rank{recv(1), calling("MPI_Wait")}},
		{"a collective write", "stalled", "stuck-in-call possible", "I/O", []rank{calling("MPI_File_write_all"), calling("MPI_File_write_all")}},
		{"a communicator that was not read", "stalled", "stuck-in-call possible", "another program", []rank{calling("MPI_Recv"), calling("MPI_Recv")}},
		{"a breakpoint armed too late", "stalled", "deadlock certain 0-1", "watched", []rank{recv(1), late}},
		{"breakpoints refused", "stalled", "deadlock likely 0-1", "watched", []rank{recv(1), recv(0).refused()}},
		{"sockets that cannot be read", "stalled", "deadlock certain 0-1", "traffic", []rank{recv(1), recv(0).measured(snapshot.TCPBytes, snapshot.Refused, 0)}},
		{"a suspension", "stalled", "deadlock certain 0-1", "suspended", []rank{recv(1), suspended}},
	} {
		s := jobOf(c.ranks...)
		state, doubt := stateOf(s)
		if got := verdictOf(s); got != c.verdict || state != c.state || !strings.Contains(doubt, c.doubt) {
			t.Errorf("%s: got %s, %s (%s); want %s, %s (%s)", c.name, got, state, doubt, c.verdict, c.state, c.doubt)
		}
	}
}

func TestWhatWasNotSeenIsNoProof(t *testing.T) {
	cycle := func() *snapshot.Snapshot {
		return jobOf(calling("MPI_Recv", from(1, 1)), calling("MPI_Recv", from(0, 1)))
	}
	partial, busy := cycle(), cycle()
	partial.Worlds[0] = snapshot.World{Size: 3}
	busy.Job.Facts = []snapshot.Fact{{Name: snapshot.JobWorker, Value: "gzip (pid 7)"}}
	for name, s := range map[string]*snapshot.Snapshot{"an unread rank": partial, "work beside the ranks": busy, "nothing": {}} {
		if p := analyze.Run(s).Progress(); p.Hung || p.Doubt == "" {
			t.Errorf("%s: %+v", name, p)
		}
	}
	if (&analyze.Report{}).Progress().Hung {
		t.Error("an empty report licenses a kill")
	}
}

func TestALogsFailureIsHeldAgainstTheLiveRanks(t *testing.T) {
	logged := func(s *snapshot.Snapshot, step string, about ranges.Set) *snapshot.Snapshot {
		s.Worlds[0].Name, s.Worlds[0].Step = "live", "7.1"
		for i := range s.Processes {
			s.Processes[i].World = "live"
		}
		return snapshot.Merge(s, &snapshot.Snapshot{
			Worlds: []snapshot.World{{Name: "log", Step: step}},
			Events: []snapshot.Event{{Kind: snapshot.Fault, World: "log", Signal: "SIGSEGV", About: snapshot.Party{Ranks: about}, Text: "Segmentation fault"}},
		})
	}
	barrier := func() rank { return calling("MPI_Barrier", on(world)) }
	healthy := func() *snapshot.Snapshot { return jobOf(barrier().moved(), barrier().moved()) }
	unread := jobOf(barrier(), gone)
	unread.Worlds[0].Searched = false
	for _, c := range []struct {
		name, want string
		s          *snapshot.Snapshot
	}{
		{"a helper", "progressing likely", logged(healthy(), "", ranges.Set{})},
		{"a rank's helper, under its label", "progressing likely", logged(healthy(), "7.1", ranges.Of(1))},
		{"an earlier step", "progressing likely", logged(healthy(), "7.0", ranges.Of(1))},
		{"a helper, beside a rank that was not read", "crash possible", logged(unread, "", ranges.Set{})},
		{"a rank that is gone", "crash certain 1", logged(jobOf(barrier(), gone), "", ranges.Of(1))},
	} {
		if got := verdictOf(c.s); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestDeadRDMALinks(t *testing.T) {
	port := func(active bool, received, retries uint64) snapshot.Port {
		return snapshot.Port{Device: "mlx5_0", Number: 1, Active: active, InUse: true, Received: received, Retries: retries, Window: 4 * time.Second}
	}
	spare, foreign, quiet := snapshot.Port{Device: "mlx5_0", Number: 2, InUse: true}, port(true, 0, 5), port(true, 0, 0)
	foreign.InUse = false
	for _, c := range []struct {
		name, want, says string
		ports            [3][]snapshot.Port
	}{
		{"retries and nothing received", "unreachable possible 2-3", "mlx5_0:1 of node2 gets no answer", [3][]snapshot.Port{{quiet}, {port(true, 1, 5)}, {quiet}}},
		{"a port that is down", "unreachable possible 2-3", "mlx5_0:1 of node2 is down", [3][]snapshot.Port{{quiet}, {port(false, 0, 0)}, {quiet}}},
		{"and another that tries to reach it", "unreachable likely 2-3", "mlx5_0:1 of node2 is down", [3][]snapshot.Port{{port(true, 0, 5)}, {port(false, 0, 0)}, {quiet}}},
		{"retries on a busy port", "stuck-in-call possible", "", [3][]snapshot.Port{{quiet}, {port(true, 9000, 5)}, {quiet}}},
		{"a spare port on every host", "stuck-in-call possible", "", [3][]snapshot.Port{{quiet, spare}, {quiet, spare}, {quiet, spare}}},
		{"another job's device", "stuck-in-call possible", "", [3][]snapshot.Port{{quiet}, {foreign}, {quiet}}},
	} {
		s := cluster()
		for i := range s.Processes { // each pair's message is posted on both sides
			s.Processes[i].Threads, s.Processes[i].Waits = calling("MPI_Send").Threads, calling("MPI_Send", to(i+3, 1)).Waits
			if i >= 3 {
				s.Processes[i].Threads, s.Processes[i].Waits = calling("MPI_Recv").Threads, calling("MPI_Recv", from(i-3, 1)).Waits
			}
		}
		for i := range s.Hosts {
			s.Hosts[i].Ports = c.ports[i]
		}
		if f := analyze.Run(s).Findings[0]; verdictOf(s) != c.want || !strings.Contains(fmt.Sprint(f), c.says) {
			t.Errorf("%s: got %+v, want %s with %q", c.name, f, c.want, c.says)
		}
	}
}
