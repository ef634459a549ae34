package collect

import (
	"bytes"
	"crypto/sha1"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"hangdump/collect/internal/launch"
	"hangdump/collect/internal/wire"
	"hangdump/collect/snapshot"
)

// agentOutput is what the agents of a job print: five samples of three threads a rank,
// of which the first prompt are sent each by itself.
func agentOutput(t testing.TB, nodes, ranksEach, prompt int) (hosts []string, output []byte) {
	var shared snapshot.Interner
	stack := func(depth int) *snapshot.Stack {
		var frames []*snapshot.Frame
		for i := range depth {
			name := fmt.Sprint("function_", depth, "_", i)
			frames = append(frames, &snapshot.Frame{Raw: name, Function: name, File: "/src/model.f90", Line: i + 1, Module: &snapshot.Module{Path: "/bin/model"}})
		}
		return shared.Stack(frames, snapshot.EndOutermost)
	}
	helpers, spinning := []*snapshot.Stack{stack(6), stack(7)}, stack(20)
	var places []*snapshot.Stack // that a rank which spins in MPI is caught at
	for i := range 32 {
		places = append(places, shared.Stack(append([]*snapshot.Frame{{Function: "progress", Offset: uint64(i)}}, spinning.Frames...), snapshot.EndOutermost))
	}
	program, world := &snapshot.Program{Folder: "/scratch/run"}, &snapshot.Comm{Name: "MPI_COMM_WORLD"}
	for i := range 60 {
		program.Libraries = append(program.Libraries, &snapshot.Module{Path: fmt.Sprint("/usr/lib/lib", i, ".so"), BuildID: fmt.Sprintf("%x", sha1.Sum([]byte{byte(i)}))})
	}

	random := rand.New(rand.NewPCG(1, 2))
	var out bytes.Buffer
	for node := range nodes {
		host := fmt.Sprint("node", node)
		hosts = append(hosts, host)
		parts := &sender{out: wire.NewWriter(&out, host), prompt: prompt}
		for sample := range 5 {
			part := &snapshot.Snapshot{Hosts: []snapshot.Host{{Name: host}}, Worlds: []snapshot.World{{Name: "1.0", Size: nodes * ranksEach}}}
			times := []time.Time{time.Unix(1e9, int64(sample)*250e6)}
			for i := range ranksEach {
				p := snapshot.Process{World: "1.0", Rank: node*ranksEach + i, Host: host, PID: 1000 + 3*i, Start: 7, Origin: snapshot.Live, Times: times, Program: program}
				for j, stack := range append([]*snapshot.Stack{places[random.IntN(len(places))]}, helpers...) {
					p.Threads = append(p.Threads, snapshot.Thread{TID: p.PID + j, Samples: []snapshot.Sample{{Stack: stack, CPU: uint32(25 * sample), State: snapshot.Running}}})
				}
				p.Waits = []snapshot.Wait{{TID: p.PID, Call: "MPI_Recv", Peer: snapshot.Arg{Value: int64(p.Rank + 1), Source: snapshot.Dataflow}, Comm: world, Seen: 1}}
				part.Processes = append(part.Processes, p)
			}
			if err := parts.emit(part); err != nil {
				t.Fatal(err)
			}
		}
		_ = parts.out.End(parts.flush())
	}
	return hosts, out.Bytes()
}

type toGatherer struct{ *gatherer }

func (toGatherer) Heard(string) {}

func (g toGatherer) Ended(s wire.Stream) {
	result := launch.Result{Host: s.Node, Messages: s.Messages}
	if s.Ending != wire.Complete {
		result.Status = launch.Failed
	}
	g.add(result)
}

func gather(hosts []string, output []byte) (*snapshot.Snapshot, bool) {
	g := newGatherer()
	wire.Read(bytes.NewReader(output), hosts, toGatherer{g})
	return g.finish()
}

func TestGatherJoinsSamplesInTheOrderOfHosts(t *testing.T) {
	s, whole := gather(agentOutput(t, 12, 4, 1))
	if !whole || len(s.Processes) != 48 || len(s.Hosts) != 12 {
		t.Fatalf("whole %v, %d processes, %d hosts", whole, len(s.Processes), len(s.Hosts))
	}
	for i, p := range s.Processes {
		if p.Rank != i || len(p.Times) != 5 || p.Threads[1].Samples[4].Stack != s.Processes[0].Threads[1].Samples[0].Stack {
			t.Errorf("process %d is rank %d with %d samples, or has a stack of its own", i, p.Rank, len(p.Times))
		}
	}
}

func TestGatherListsAHostThatSendsRubbish(t *testing.T) {
	g := newGatherer()
	g.add(launch.Result{Host: "node1", Messages: [][]byte{[]byte("rubbish")}})
	s, whole := g.finish()
	if whole || len(s.Missing) != 1 || s.Missing[0].Kind != snapshot.HostFailed || !slices.Equal(s.Missing[0].Hosts, []string{"node1"}) {
		t.Errorf("whole %v, missing %+v", whole, s.Missing)
	}
}

// BenchmarkGather is the collector's work for 8,192 agents of 128 ranks, from srun's output to one snapshot.
func BenchmarkGather(b *testing.B) {
	hosts, output := agentOutput(b, 8192, 128, 0)
	b.SetBytes(int64(len(output)))
	b.ReportAllocs()
	for b.Loop() {
		if s, _ := gather(hosts, output); len(s.Processes) != 1<<20 {
			b.Fatalf("%d processes", len(s.Processes))
		}
	}
	b.ReportMetric(float64(len(output)/len(hosts)), "B/node")
}

func TestGatherJoinsWhatCameOfAStreamThatWasCut(t *testing.T) {
	hosts, output := agentOutput(t, 1, 4, 5)
	s, whole := gather(hosts, output[:len(output)/2])
	if whole || len(s.Processes) != 4 || len(s.Processes[0].Times) < 2 {
		t.Errorf("whole %v, %+v", whole, s.Processes)
	}
}

func TestPartsAreHeldOnlyForAWhile(t *testing.T) {
	// The first encoding makes the compressor that all later ones share, which must not belong to the bubble.
	if err := snapshot.Encode(&bytes.Buffer{}, &snapshot.Snapshot{}); err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		parts := &sender{out: wire.NewWriter(&out, "node1")}
		want := func(emitted int, after time.Duration, messages int) {
			t.Helper()
			for range emitted {
				if err := parts.emit(&snapshot.Snapshot{}); err != nil {
					t.Fatal(err)
				}
			}
			time.Sleep(after)
			synctest.Wait()
			parts.mutex.Lock() // the timer writes under it
			defer parts.mutex.Unlock()
			if got := strings.Count(out.String(), "\n"); got != messages {
				t.Errorf("%d messages were sent, want %d", got, messages)
			}
		}
		want(5, time.Second, 0)
		want(0, maxHeldFor, 1) // as when the next sample is stuck
		want(maxHeld, 0, 2)
		want(0, time.Hour, 2)
	})
}

func TestLogsCountOnlyForTheirOwnRun(t *testing.T) {
	for _, c := range []struct {
		name, live, logged string
		size               int // two ranks are alive
		counts             bool
	}{
		{"the same step", "7.1", "7.1", 2, true},
		{"an earlier step", "7.1", "7.0", 3, false},
		{"another job in the same file", "7.0", "6.0", 3, false},
		{"another job, and no step", "7.0", "6", 3, false},
		{"no step named, and the first runs", "7.0", "", 2, true},
		{"no step named, and a later one is whole", "7.1", "", 2, false},
		{"no step named, and a rank is gone", "7.batch", "", 3, true},
	} {
		live := &snapshot.Snapshot{
			Worlds:    []snapshot.World{{Name: "w", Step: c.live, Size: c.size}},
			Processes: []snapshot.Process{{World: "w", Rank: 0}, {World: "w", Rank: 1}},
		}
		s := withLogs(live, &snapshot.Snapshot{
			Worlds:    []snapshot.World{{Step: c.logged}},
			Events:    []snapshot.Event{{Text: "Segmentation fault"}},
			Processes: []snapshot.Process{{Rank: 1}, {Rank: 2}},
		})
		processes := 2
		if c.counts {
			processes = c.size // the trace of the rank that is gone, and never that of a live one
		}
		if counts := len(s.Events) == 1 && s.Events[0].World == "w"; counts != c.counts || len(s.Processes) != processes || (len(s.Warnings) == 0) != counts {
			t.Errorf("%s: events %+v, %d processes, warnings %q", c.name, s.Events, len(s.Processes), s.Warnings)
		}
	}
}

func TestAPatternThatMatchesOnlyOnANodeIsNotMissing(t *testing.T) {
	look := Look{Logs: []string{"/local/*.log", "/nowhere/*.log"}}
	live := &snapshot.Snapshot{Events: []snapshot.Event{{Kind: snapshot.LogMatched, File: "/local/*.log"}}}
	s := new(Target).addLogs(t.Context(), look, live, localLogs{&snapshot.Snapshot{}, look.askedLogs()})
	if len(s.Events) > 0 || len(s.Missing) != 1 || !strings.Contains(s.Missing[0].Reason, "/nowhere/") {
		t.Errorf("got the events %+v and the missing %+v", s.Events, s.Missing)
	}
}
