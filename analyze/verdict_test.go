package analyze_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"hangdump/analyze"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

func verdictOf(s *snapshot.Snapshot) string {
	f := analyze.Run(s).Findings[0]
	return strings.TrimSpace(fmt.Sprint(f.Kind, " ", f.Confidence, " ", f.Suspects))
}

func TestVerdicts(t *testing.T) {
	recv := func(peer, tag int) rank { return calling("MPI_Recv", from(peer, tag)) }
	send := func(peer, tag int) rank { return calling("MPI_Send", to(peer, tag)) }
	all := func(call string) rank { return calling(call, on(world)) }
	blind := func(call string) rank { return calling(call) }
	listed := func(w snapshot.Wait) snapshot.Wait { return with(w, func(w *snapshot.Wait) { w.Listed = true }) }
	posted := func(w snapshot.Wait) snapshot.Wait { return with(w, func(w *snapshot.Wait) { w.Background = true }) }
	root := func(n int) snapshot.Wait { return with(on(world), func(w *snapshot.Wait) { w.Root = value(n) }) }
	probe := func(tag int) rank {
		return calling("MPI_Iprobe", with(from(anyRank, tag), func(w *snapshot.Wait) { w.Direction = snapshot.Probe }))
	}
	pair, other := comm(3, 0, 1), comm(4, 0, 1)

	for _, c := range []struct {
		name, want string
		ranks      []rank
	}{
		{"a cycle of receives, and its victim", "deadlock certain 0-1", []rank{recv(1, 1), recv(0, 2), all("MPI_Barrier")}},
		{"a receive from itself", "deadlock certain 0", []rank{recv(0, 1), all("MPI_Barrier")}},
		{"a receive against a collective", "deadlock certain 0,2", []rank{recv(2, 1), all("MPI_Barrier"), all("MPI_Barrier")}},
		{"cycles that meet", "deadlock certain 0-2", []rank{calling("MPI_Waitall", from(1, 1), from(2, 1)), recv(0, 1), recv(0, 1), recv(0, 1)}},
		{"two alike cycles", "deadlock certain 0-3", []rank{recv(1, 1), recv(0, 1), recv(3, 1), recv(2, 1)}},
		{"sends, and no list of requests", "deadlock likely 0-1", []rank{send(1, 1), send(0, 1)}},
		{"sends, and no receive posted", "deadlock certain 0-1", []rank{calling("MPI_Send", listed(to(1, 1))), calling("MPI_Send", listed(to(0, 1)))}},
		{"sends, with a receive posted", "stuck-in-call possible", []rank{calling("MPI_Send", to(1, 1), posted(from(1, 1))), send(0, 1)}},
		{"a cycle that no breakpoint backs", "deadlock likely 0-1", []rank{recv(1, 1).refused(), recv(0, 1).refused()}},
		{"a cycle beside a thread that waits for ever", "deadlock likely 0-1", []rank{recv(1, 1).beside(sleeping().forGood()), recv(0, 1)}},
		{"a cycle that a thread may break when it wakes", "deadlock possible 0-1", []rank{recv(1, 1).beside(sleeping()), recv(0, 1)}},
		{"a cycle that a working thread may break", "stuck-in-call possible", []rank{recv(1, 1).beside(computing()), recv(0, 1)}},
		{"a cycle beside ranks that get on", "deadlock certain 0-1", []rank{recv(1, 1), recv(0, 1), recv(3, 1).moved(), recv(2, 1).moved(), recv(2, 1).moved()}},
		{"a passing cycle", "progressing likely", []rank{recv(1, 1).moved(), recv(0, 1).moved()}},
		{"a passing cycle with breakpoints refused", "progressing possible", []rank{recv(1, 1).refused().traffic(), recv(0, 1).refused().traffic()}},
		{"a long transfer", "progressing possible", []rank{send(1, 1).traffic(), recv(0, 1).traffic(), all("MPI_Barrier")}},
		{"a send whose tag was not read", "stuck-in-call possible", []rank{calling("MPI_Send", with(to(1, 0), func(w *snapshot.Wait) { w.Tag = snapshot.Arg{} })), recv(0, 1)}},
		{"all receive from any", "deadlock certain 0-2", []rank{recv(anyRank, 1), recv(anyRank, 1), recv(anyRank, 1)}},
		{"any source, and one that can send", "straggler possible 2", []rank{recv(anyRank, 1), recv(0, 1), sleeping()}},
		{"any source, and a queue that was not read", "early-exit possible 1", []rank{recv(anyRank, 1), blind("MPI_Finalize")}},
		{"any source, and all have finished", "early-exit likely 1-2", []rank{recv(anyRank, 1).holding(), blind("MPI_Finalize"), blind("MPI_Finalize")}},
		{"a victim with an early message", "early-exit likely 2", []rank{recv(1, 1).holding(from(1, 2)), recv(2, 1).holding(), blind("MPI_Finalize")}},
		{"a wrong tag from a rank that skips a collective", "early-exit likely 1", []rank{recv(1, 1).holding(from(1, 2)), blind("MPI_Finalize"), all("MPI_Barrier")}},
		{"a message that differs in two things", "early-exit likely 1", []rank{recv(1, 1).holding(from(2, 2)), blind("MPI_Finalize"), blind("MPI_Finalize")}},
		{"a message that is about to be received", "early-exit possible 1", []rank{recv(1, 1).holding(from(1, 2), from(1, 1)), blind("MPI_Finalize")}},
		{"a wrong tag from a rank whose wait was not read", "message-mismatch possible 0-1", []rank{recv(1, 1).holding(from(1, 2)), blind("MPI_Wait")}},
		{"Waitany with a way out", "straggler possible 2", []rank{calling("MPI_Waitany", from(1, 1), from(2, 1)), recv(0, 1), sleeping()}},
		{"Waitall with none", "deadlock certain 0-1", []rank{calling("MPI_Waitall", from(1, 1), from(2, 1)), recv(0, 1), sleeping()}},
		{"collectives on two communicators in two orders", "deadlock certain 0-1", []rank{calling("MPI_Barrier", on(pair)), calling("MPI_Allreduce", on(other))}},

		{"a worker that polls now and then", "deadlock possible 0-1", []rank{recv(1, 1), calling("MPI_Iprobe", from(0, 9)).working()}},
		{"a queue behind a message that is being taken", "fan-in possible 0", []rank{recv(2, 1), send(0, 1), send(0, 1)}},
		{"broadcasts in a row", "progressing possible", []rank{calling("MPI_Bcast", root(0)).traffic(), calling("MPI_Bcast", root(0)), calling("MPI_Bcast", root(1))}},
		{"aggregators that still write", "collective-mismatch possible 0", []rank{all("MPI_File_write_all"), all("MPI_Barrier"), all("MPI_Barrier")}},
		{"a slow start with breakpoints refused", "startup possible 1", []rank{blind("MPI_Init").refused(), sleeping()}},

		{"a fan-in on another tag", "fan-in likely 0", []rank{probe(2), send(0, 1), send(0, 1)}},
		{"a fan-in on the same tag", "fan-in possible 0", []rank{probe(1), send(0, 1), send(0, 1)}},
		{"a fan-in by its stacks", "fan-in likely 0", []rank{in("MPI_Iprobe serve:9 main:2", "serve:10 main:2").measured(snapshot.PollLoop, snapshot.Checked, 0), blind("MPI_Send"), blind("MPI_Send")}},
		{"senders queued behind a slow one", "straggler possible 3", []rank{recv(3, 1), send(0, 1), send(0, 1), computing()}},

		{"another collective", "collective-mismatch likely 1", []rank{all("MPI_Allreduce"), all("MPI_Barrier"), all("MPI_Allreduce")}},
		{"another collective by its stack", "collective-mismatch possible 1", []rank{blind("MPI_Allreduce"), blind("MPI_Barrier"), blind("MPI_Allreduce")}},
		{"another root", "collective-mismatch likely 2", []rank{calling("MPI_Bcast", root(0)), calling("MPI_Bcast", root(0)), calling("MPI_Bcast", root(1))}},
		{"ranks ahead of a gather", "straggler possible 3", []rank{calling("MPI_Gather", root(0)), all("MPI_Barrier"), all("MPI_Barrier"), sleeping()}},
		{"two collectives and a straggler, by their stacks", "straggler possible 3", []rank{blind("MPI_Allreduce"), blind("MPI_Allreduce"), blind("MPI_Barrier"), computing()}},
		{"collectives on communicators apart", "stuck-in-call possible", []rank{
			calling("MPI_Barrier", on(pair)), calling("MPI_Barrier", on(pair)), calling("MPI_Allreduce", on(comm(3, 2, 3))), calling("MPI_Allreduce", on(comm(3, 2, 3))),
		}},

		{"a sleeper that nobody waits for is not blamed", "straggler possible 1", []rank{recv(1, 1), computing(), sleeping()}},
		{"most ranks at work", "unknown possible", []rank{all("MPI_Barrier"), computing(), computing()}},
		{"ranks that have finished wait for one at work", "straggler possible 1", []rank{blind("MPI_Finalize"), computing()}},
		{"a rank that is gone", "early-exit likely 1", []rank{all("MPI_Allreduce"), gone, all("MPI_Allreduce")}},
		{"a finished rank that nobody waits for", "deadlock certain 0-1", []rank{recv(1, 1), recv(0, 1), blind("MPI_Finalize")}},
		{"finished beside a broadcast", "early-exit possible 0", []rank{blind("MPI_Finalize"), calling("MPI_Bcast", root(0)), calling("MPI_Bcast", root(0))}},
		{"all in MPI_Finalize", "stuck-in-call possible", []rank{blind("MPI_Finalize"), blind("MPI_Finalize")}},
		{"a rank that never started", "startup likely 1", []rank{blind("MPI_Init"), gone}},
		{"a rank that leaves its call", "progressing possible", []rank{in("MPI_Barrier main:1", "MPI_Barrier main:2"), blind("MPI_Barrier")}},
	} {
		if got := verdictOf(jobOf(c.ranks...)); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestUnreadRanksHaveNotLeft(t *testing.T) {
	for kind, want := range map[snapshot.MissingKind]string{
		snapshot.HostSilent:     "unreachable likely 2-3",
		snapshot.HostFailed:     "stuck-in-call possible",
		snapshot.ProcessRefused: "stuck-in-call possible",
	} {
		s := jobOf(calling("MPI_Barrier", on(world)), calling("MPI_Barrier", on(world)), gone, gone)
		s.Missing = []snapshot.Missing{{Kind: kind, Hosts: []string{"node2"}}}
		if got := verdictOf(s); got != want {
			t.Errorf("%s: got %q, want %q", kind, got, want)
		}
	}
}

func TestAReceiverMayWaitForASilentHost(t *testing.T) {
	s := jobOf(calling("MPI_Recv", from(anyRank, 2)), calling("MPI_Send", to(0, 1)), calling("MPI_Send", to(0, 1)), gone)
	s.Missing = []snapshot.Missing{{Kind: snapshot.HostSilent, Hosts: []string{"node9"}}}
	if got := verdictOf(s); got != "unreachable likely 3" {
		t.Errorf("got %q", got)
	}
}

func TestWorldsAreJudgedApart(t *testing.T) {
	hung, healthy := jobOf(calling("MPI_Recv", from(1, 1)), calling("MPI_Recv", from(0, 1))), jobOf(calling("MPI_Barrier").moved(), calling("MPI_Barrier").moved())
	for name, s := range map[string]*snapshot.Snapshot{"hung": hung, "healthy": healthy} {
		s.Worlds[0].Name = name
		for i := range s.Processes {
			s.Processes[i].World, s.Processes[i].Host = name, name
		}
	}
	var got []string
	for _, f := range analyze.Run(snapshot.Merge(hung, healthy)).Findings {
		got = append(got, f.World+" "+string(f.Kind))
	}
	if want := []string{"hung deadlock", "healthy progressing"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTwoSnapshotsAreCompared(t *testing.T) {
	earlier := jobOf(calling("MPI_Barrier", on(world)).moved(), calling("MPI_Allreduce", on(world)), sleeping())
	later := jobOf(calling("MPI_Allreduce", on(world)), calling("MPI_Allreduce", on(world)), sleeping())
	for _, p := range later.Processes {
		for i := range p.Times {
			p.Times[i] = p.Times[i].Add(10 * time.Minute)
		}
	}
	f := analyze.Run(snapshot.Merge(later, earlier)).Findings[0]
	want := "Compared with 10m0s earlier, rank 0 moved, and ranks 1-2 are in the same place."
	if f.Kind != analyze.Straggler || f.Confidence != analyze.Possible || !slices.Contains(f.Evidence, want) {
		t.Errorf("want the later look's straggler, and %q; got %+v", want, f)
	}
}

func TestOnlyABriefLookIsUndecided(t *testing.T) {
	brief := func(s *snapshot.Snapshot) bool {
		for _, p := range s.Processes {
			for i := range p.Times {
				p.Times[i] = time.UnixMilli(int64(250 * i))
			}
		}
		return analyze.Run(s).Undecided
	}
	slow := func() *snapshot.Snapshot { return jobOf(calling("MPI_Barrier", on(world)), computing()) }
	if !brief(slow()) || analyze.Run(slow()).Undecided {
		t.Error("a straggler should be undecided after 1 s, and not after 4 s")
	}
	if brief(jobOf(calling("MPI_Recv", from(1, 1)), calling("MPI_Recv", from(0, 1)))) {
		t.Error("a proven cycle needs no second look")
	}
}

func TestPollersBetweenProbesAreOneClass(t *testing.T) {
	counted := in("think:30 serve:11 main:2")
	counted.Progress = append(counted.Progress, snapshot.Measure{Test: snapshot.EntryBreakpoint, Call: "MPI_Iprobe", Count: 1, Last: samples - 1})
	r := analyze.Run(jobOf(in("MPI_Iprobe serve:9 main:2", "MPI_Wtime serve:10 main:2"), counted, in("serve:10 main:2").refused(), computing()))
	i := slices.IndexFunc(r.Classes, func(c analyze.Class) bool { return c.State == analyze.StatePolling })
	if len(r.Classes) != 2 || i < 0 || r.Classes[i].Ranks.String() != "0-2" || r.Classes[i].Call != "MPI_Iprobe" {
		t.Errorf("want ranks 0-2 polling, and rank 3 apart; got %+v", r.Classes)
	}
}

// The graph is held against the plainest reading of its rules: release ranks
// until no more can be.
func TestDeadlockAgreesWithBruteForce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(2, 7).Draw(t, "ranks")
		ranks, peers, either, free := make([]rank, n), make([][]int, n), make([]bool, n), make([]bool, n)
		for i := range ranks {
			peers[i] = rapid.SliceOfNDistinct(rapid.IntRange(0, n-1), 0, 2, rapid.ID).Draw(t, "peers")
			var waits []snapshot.Wait
			for _, peer := range peers[i] {
				waits = append(waits, from(peer, 1))
			}
			switch either[i] = rapid.Bool().Draw(t, "any"); {
			case len(waits) == 0:
				ranks[i], free[i] = sleeping(), true
			case either[i]:
				ranks[i] = calling("MPI_Waitany", waits...)
			default:
				ranks[i] = calling("MPI_Waitall", waits...)
			}
		}
		for range n {
			for i := range ranks {
				some, every := slices.ContainsFunc(peers[i], func(p int) bool { return free[p] }), !slices.ContainsFunc(peers[i], func(p int) bool { return !free[p] })
				free[i] = free[i] || every || either[i] && some
			}
		}
		var blamed ranges.Set
		for _, f := range analyze.Run(jobOf(ranks...)).Findings {
			if f.Kind == analyze.Deadlock {
				blamed = ranges.Union(blamed, f.Suspects)
			}
		}
		if blamed.IsZero() == slices.Contains(free, false) || slices.ContainsFunc(slices.Collect(blamed.All()), func(r int) bool { return free[r] }) {
			t.Fatalf("blames %v, where the free ranks are %v", blamed, free)
		}
	})
}

// A snapshot is input like any other: whatever it claims, there is a report.
func TestAnySnapshotGivesAReport(t *testing.T) {
	calls := []string{"MPI_Recv", "MPI_Send", "MPI_Iprobe", "MPI_Waitall", "MPI_Bcast", "MPI_Allreduce", "MPI_Finalize", "MPI_Init", "opal_progress", "read", "pthread_mutex_lock", "work", ""}
	rapid.Check(t, func(t *rapid.T) {
		small := rapid.IntRange(-2, 5)
		draw := func() int { return small.Draw(t, "n") }
		arg := func() snapshot.Arg {
			return snapshot.Arg{Value: int64(draw()), Source: snapshot.Source(min(max(draw(), 0), 1)), Wildcard: draw() == 5}
		}
		s := &snapshot.Snapshot{Worlds: []snapshot.World{{Size: max(draw(), 0), Searched: draw() > 0}}}
		for i := range max(draw(), 0) {
			call := rapid.SampledFrom(calls).Draw(t, "call")
			r := in(call + " main:1")
			r.Rank, r.Origin = []int{i, i, i, max(draw(), -1)}[draw()&3], snapshot.Origin(min(max(draw()+1, 0), 1))
			if draw() == 5 {
				r = r.beside(sleeping())
				r.Threads[0].Samples, r.Times = r.Threads[0].Samples[:max(draw(), 0)], r.Times[:max(draw(), 0)]
				r.Progress[0].Last = draw()
			}
			if draw() == 5 {
				r.Threads[0].Block = &snapshot.Block{Kind: snapshot.OnMutex, Owner: draw()}
				for j := range r.Threads[0].Samples {
					r.Threads[0].Samples[j].CPU, r.Threads[0].Samples[j].State = 0, snapshot.State(draw()+2)
				}
			}
			for range draw() {
				r.Waits = append(r.Waits, snapshot.Wait{
					TID: 1, Call: call, Direction: snapshot.Direction(max(draw(), 0)), Peer: arg(), Tag: arg(), Root: arg(), Count: arg(),
					Comm: []*snapshot.Comm{nil, world, comm(1, 0, 1), comm(2)}[draw()&3], Last: 4, Any: draw() == 5,
				})
			}
			s.Processes = append(s.Processes, r.Process)
		}
		for _, f := range analyze.Run(s).Findings {
			if f.Summary == "" || len(f.Next) == 0 || strings.Contains(fmt.Sprint(f), "%!") {
				t.Fatalf("got %+v", f)
			}
		}
	})
}
