package analyze_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"hangdump/analyze"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// No GPU is at hand, so NCCL's recordings are built here. fixtures/ has Gloo's from real jobs.

// testGroups are the members of the groups that recordingOf knows.
var testGroups = map[string]ranges.Set{"all": ranges.Of(0, 1, 2), "twin": ranges.Of(0, 1, 2), "01": ranges.Of(0, 1), "12": ranges.Of(1, 2), "02": ranges.Of(0, 2)}

// recordingOf reads "all#4:barrier 01#2:all_reduce:8? all:recv<2?". A question mark follows what is pending.
func recordingOf(library snapshot.Library, text string) *snapshot.Recording {
	r := &snapshot.Recording{}
	for word := range strings.FieldsSeq(text) {
		word, pending := strings.CutSuffix(word, "?")
		parts := strings.Split(word, ":")
		name, number, _ := strings.Cut(parts[0], "#")
		group := slices.IndexFunc(r.Groups, func(g snapshot.RecordedGroup) bool { return g.Name == name })
		if group < 0 {
			group, r.Groups = len(r.Groups), append(r.Groups, snapshot.RecordedGroup{Library: library, Name: name, Members: testGroups[name]})
		}
		call := snapshot.RecordedCall{Group: group, Operation: parts[1], Direction: snapshot.Collective, Time: time.Unix(-60, 0)}
		if peer := strings.IndexAny(parts[1], "<>"); peer >= 0 {
			call.Direction = map[byte]snapshot.Direction{'<': snapshot.Receive, '>': snapshot.Send}[parts[1][peer]]
			call.Operation, call.Peer, call.Sequence = parts[1][:peer], snapshot.ParseArg(parts[1][peer+1:]), int64(len(r.Calls))
			r.Groups[group].Begun.Source = snapshot.Printed
		} else {
			r.Groups[group].Begun = snapshot.ParseArg(number)
			call.Sequence = r.Groups[group].Begun.Value
		}
		if len(parts) > 2 {
			call.Elements = snapshot.ParseArg(parts[2])
			call.Shape, call.DataType = []int64{call.Elements.Value}, "Float"
		}
		switch {
		case pending:
		case library == snapshot.Gloo:
			call.State = snapshot.CallOver
		default:
			call.State = snapshot.CallCompleted
		}
		r.Calls = append(r.Calls, call)
	}
	return r
}

const noDump = "none"

func dumpsOf(library snapshot.Library, ranks ...string) *snapshot.Snapshot {
	s := &snapshot.Snapshot{}
	for rank, text := range ranks {
		if text != noDump {
			s.Processes = append(s.Processes, snapshot.Process{Rank: rank, Recording: recordingOf(library, text)})
		}
	}
	return s
}

func TestDumpsOfTheRecorder(t *testing.T) {
	nccl := func(ranks ...string) *snapshot.Snapshot { return dumpsOf(snapshot.NCCL, ranks...) }
	gloo := func(ranks ...string) *snapshot.Snapshot { return dumpsOf(snapshot.Gloo, ranks...) }
	const done, waits = "all#4:all_reduce", "all#4:all_reduce all#5:all_reduce?"
	for _, c := range []struct {
		name, want, says string
		dumps            *snapshot.Snapshot
	}{
		{"behind", "straggler possible 1", "has not begun all_reduce #5", nccl(waits, done, waits)},
		{"never in the group's calls", "straggler possible 1", "has not begun", nccl("all#1:barrier?", "", "all#1:barrier?")},
		{"skipped", "collective-mismatch likely 1", "rank 1 has skipped the all_reduce",
			nccl("all#5:all_reduce? all#6:barrier?", "all#5:barrier?", "all#5:all_reduce? all#6:barrier?")},
		{"extra", "collective-mismatch likely 0", "one call too many", nccl("all#5:broadcast? all#6:barrier?", "all#5:barrier?", "all#5:barrier?")},
		{"another size", "collective-mismatch likely 2", "Float[9] on rank 2", nccl("all#5:all_reduce:8?", "all#5:all_reduce:8?", "all#5:all_reduce:9?")},
		{"a majority that a missing dump could turn", "collective-mismatch possible 0-1", "either may be", nccl("all#5:barrier?", "all#5:reduce?", noDump)},
		{"another group", "collective-mismatch possible 1", "uses another group", nccl("all#1:all_reduce?", "twin#1:all_reduce?", "all#1:all_reduce?")},
		{"a ring of groups", "deadlock possible 0-2", "same order", nccl("01#1:barrier?", "12#1:barrier?", "02#1:barrier?")},
		{"two streams in two orders, and a victim", "deadlock possible 0-1", "", nccl("01#1:barrier? all:recv<1?", "all:send>0? 01#1:barrier?", "02#1:barrier?")},
		{"through two groups", "straggler possible 2", "Rank 0 waits in barrier #1 of group 01, and is a victim", nccl("01#1:barrier?", "12#1:barrier? 01#1:barrier?", "")},
		{"through a pipeline", "straggler possible 2", "has not answered recv from rank 2", nccl("all:recv<1?", "all:recv<2? all:send>0?", "")},
		{"a GPU that stalls", "straggler possible 1", "though other members have",
			nccl(waits, "all#4:all_reduce? all#5:all_reduce?", waits)},
		{"no dump", "straggler possible 1", "left no dump", nccl(waits, noDump, waits)},
		{"after Gloo's timeout", "straggler possible 1", "all_reduce #5", gloo(done+" all#5:all_reduce", done, done+" all#5:all_reduce")},

		{"too few dumps", "stuck-in-call possible", "Nothing was recorded of ranks 1-2", nccl(waits, noDump, noDump)},
		{"all have begun", "stuck-in-call possible", "what was recorded of it agrees", nccl(waits, waits, waits)},
		{"sizes that may differ", "stuck-in-call possible", "", nccl("all#5:all_to_all:8?", "all#5:all_to_all:8?", "all#5:all_to_all:9?")},
		{"a send meets its receive", "stuck-in-call possible", "", nccl("all:send>1?", "all:recv<0?", "")},
		{"numbers that ranks do not share", "stuck-in-call possible", "could not be compared",
			nccl("all#8:all_reduce all#9:barrier?", "all#4:all_reduce all#5:barrier?", "all#8:all_reduce all#9:barrier?")},
		{"a subgroup that a rank is not in", "unknown possible", "no call lacks a member", nccl(done+" 01#7:barrier", done+" 01#7:barrier", done)},
		{"the same with Gloo", "unknown possible", "", gloo(done+" 01#7:barrier", done+" 01#7:barrier", done)},
		{"a broadcast into a larger tensor, which Gloo has completed", "unknown possible", "",
			gloo("all#3:broadcast:8 "+done, "all#3:broadcast:9 "+done, "all#3:broadcast:8 "+done)},
		{"different numbers of sends", "unknown possible", "", nccl("all:send>1", "all:recv<0 all:send>2", "all:recv<1")},
	} {
		f := analyze.Run(c.dumps).Findings[0]
		text := strings.Join(slices.Concat([]string{f.Summary}, f.Evidence, f.Next), "\n")
		if got := verdictOf(c.dumps); got != c.want || !strings.Contains(text, c.says) {
			t.Errorf("%s: got %s, want %s that says %q:\n%s", c.name, got, c.want, c.says, text)
		}
	}
}

// recorded gives a live rank a recording that last changed in some sample. No breakpoint watches it.
func (r rank) recorded(text string, since int) rank {
	r.Progress, r.Recording = nil, recordingOf(snapshot.NCCL, text)
	r.Recording.Since, r.Recording.Last = since, samples-1
	return r
}

// counted gives a live rank NCCL's own count of its collectives.
func (r rank) counted(launches int, since int) rank {
	r = r.recorded("", since)
	r.Recording.Groups = []snapshot.RecordedGroup{{Library: snapshot.NCCL, Name: "4c1d", Begun: value(launches)}}
	return r
}

func TestLiveRecordingsOfNCCL(t *testing.T) {
	onGPU := func() rank { return in("cudaStreamSynchronize step:20 main:7") }
	const done, waits = "all#4:all_reduce", "all#4:all_reduce all#5:all_reduce?"
	waiting, moving := onGPU().recorded(waits, 0), onGPU().recorded(waits, samples-1)
	for _, c := range []struct {
		name, want string
		stalled    bool
		ranks      []rank
	}{
		{"one is behind, and all stacks are the same", "straggler possible 1", true, []rank{waiting, onGPU().recorded(done, 0), waiting}},
		{"one sleeps", "straggler possible 1", true, []rank{waiting, sleeping().recorded(done, 0), waiting}},
		{"one is in another collective", "collective-mismatch likely 1", true, []rank{waiting, onGPU().recorded("all#5:barrier?", 0), waiting}},
		{"one has left", "early-exit likely 1", true, []rank{waiting, gone, waiting}},
		{"traffic does not help a call that lacks a rank", "straggler possible 1", true,
			[]rank{waiting.traffic(), sleeping().recorded(done, 0), waiting.traffic()}},
		{"only NCCL's counts", "straggler possible 1", true, []rank{onGPU().counted(9, 0), onGPU().counted(8, 0), onGPU().counted(9, 0)}},

		{"the counters advance", "progressing likely", false, []rank{moving, onGPU().recorded(done, samples-1), moving}},
		{"so do NCCL's", "progressing likely", false, []rank{onGPU().counted(9, samples-1), onGPU().counted(8, samples-1)}},
		{"a long transfer", "progressing possible", false, []rank{waiting.traffic(), waiting.traffic(), waiting.traffic()}},
		{"a call is begun early, and all compute", "unknown possible", true,
			[]rank{in("solve:60 main:6").recorded(waits, 0), sleeping().recorded(done, 0), sleeping().recorded(done, 0)}},
	} {
		s := jobOf(c.ranks...)
		progress := analyze.Run(s).Progress()
		if got := verdictOf(s); got != c.want || progress.Hung || progress.Stalled != c.stalled {
			t.Errorf("%s: got %s and %+v, want %s", c.name, got, progress, c.want)
		}
	}
}

func TestGroupsInTheReport(t *testing.T) {
	var got []string
	for _, g := range analyze.Run(dumpsOf(snapshot.NCCL, "01#7:barrier all#5:all_reduce:8?", "01#7:barrier all#4:broadcast:2", "all#5:all_reduce:8?")).Groups {
		for _, p := range g.Positions {
			got = append(got, fmt.Sprint(g.Name, " of ", g.Members, ": ", p.Ranks, " ", *p.Sequence, " ", p.Operation, p.Shape, p.Pending, p.Suspect))
		}
	}
	want := []string{"all of 0-2: 1 4 broadcast[2] false true", "all of 0-2: 0,2 5 all_reduce[8] true false", "01 of 0-1: 0-1 7 barrier[] false true"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// A simulation runs a correct program on GPUs: its hosts enqueue all their calls, and each GPU takes them in order.
type simulation struct {
	groups []ranges.Set
	calls  []int // the group of each, in an order that all ranks keep to
	size   int
}

// dumps returns the recorders once nothing moves, if one rank's host stops before a call. It reports whether any rank waits.
func (sim simulation) dumps(stopped, before int, onlyActive bool) (s *snapshot.Snapshot, waits bool) {
	s = &snapshot.Snapshot{}
	blocked, pending := map[int]bool{}, make([]bool, len(sim.calls))
	for i, group := range sim.calls {
		blocked[stopped] = i >= before
		pending[i] = slices.ContainsFunc(slices.Collect(sim.groups[group].All()), func(rank int) bool { return blocked[rank] })
		for rank := range sim.groups[group].All() {
			blocked[rank] = blocked[rank] || pending[i]
		}
	}
	for rank := range sim.size {
		r, rows := &snapshot.Recording{}, map[int]int{}
		for i, group := range sim.calls {
			if !sim.groups[group].Contains(rank) || rank == stopped && i >= before {
				continue
			}
			if _, ok := rows[group]; !ok {
				rows[group], r.Groups = len(r.Groups), append(r.Groups, snapshot.RecordedGroup{Library: snapshot.NCCL, Members: sim.groups[group]})
			}
			row := &r.Groups[rows[group]]
			row.Begun = value(int(row.Begun.Value) + 1)
			call := snapshot.RecordedCall{Group: rows[group], Operation: "all_reduce", Direction: snapshot.Collective, Sequence: row.Begun.Value}
			if !pending[i] {
				call.State = snapshot.CallCompleted
			}
			if waits = waits || pending[i]; pending[i] || !onlyActive {
				row.Name, r.Calls = strconv.Itoa(group), append(r.Calls, call)
			}
		}
		s.Processes = append(s.Processes, snapshot.Process{Rank: rank, Recording: r})
	}
	return s, waits
}

func TestWaitsAcrossGroupsEndAtTheRankThatStopped(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sim := simulation{size: rapid.IntRange(2, 8).Draw(t, "size")}
		anyRank := rapid.IntRange(0, sim.size-1)
		for _, members := range rapid.SliceOfN(rapid.SliceOfNDistinct(anyRank, 2, sim.size, rapid.ID), 1, 6).Draw(t, "groups") {
			sim.groups = append(sim.groups, ranges.Of(members...))
		}
		sim.calls = rapid.SliceOfN(rapid.IntRange(0, len(sim.groups)-1), 1, 30).Draw(t, "calls")
		stopped, onlyActive := anyRank.Draw(t, "stopped"), rapid.Bool().Draw(t, "only active")
		s, waits := sim.dumps(stopped, rapid.IntRange(0, len(sim.calls)).Draw(t, "before"), onlyActive)
		want := "unknown possible"
		if waits {
			want = "straggler possible " + strconv.Itoa(stopped)
		}
		// A counter without a name may happen to fit another group, and then nobody is blamed.
		if got := verdictOf(s); got != want && (!onlyActive || !strings.HasSuffix(got, " possible")) {
			t.Fatalf("got %s, want %s", got, want)
		}
	})
}

func BenchmarkRecordingsOf100000Ranks(b *testing.B) {
	const size, tensor = 100_000, 8
	s, all := &snapshot.Snapshot{}, ranges.Between(0, size-1)
	for rank := range size {
		text := "all#4:all_reduce 01#9:all_gather:8? all#5:all_reduce:8?"
		if rank == size/2 {
			text = "all#4:all_reduce 01#8:all_gather:8"
		}
		r, first := recordingOf(snapshot.NCCL, text), rank/tensor*tensor
		r.Groups[0].Members = all
		r.Groups[1].Name, r.Groups[1].Members = strconv.Itoa(rank/tensor), ranges.Between(first, first+tensor-1)
		s.Processes = append(s.Processes, snapshot.Process{Rank: rank, Recording: r})
	}
	for b.Loop() {
		if got := verdictOf(s); got != "straggler possible 50000" {
			b.Fatal(got)
		}
	}
}
