package text

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"

	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

const barrier = "#0  0x00007f0000002000 in PMPI_Barrier () from /lib/libmpi.so.1\n#1  0x0000000000400920 in main () at a.c:6\n"

func readAll(t *testing.T, text string) *snapshot.Snapshot {
	t.Helper()
	r := NewReader()
	if _, err := r.Add(Source{Name: "log", Content: strings.NewReader(text)}); err != nil {
		t.Fatal(err)
	}
	return r.Snapshot()
}

func TestEveryPatternCompiles(t *testing.T) {
	for _, p := range allFormats().patterns {
		if p.compiled().MatchString("") {
			t.Errorf("the pattern of %q fits any line", p.key)
		}
	}
}

func TestRanksFromFileNames(t *testing.T) {
	for names, want := range map[string]string{
		"stack.17.txt":                         "",
		"ticket-566.txt":                       "",
		"stack.17.txt stack.243.txt":           "17,243",
		"report-566.txt report-570.txt":        "",
		"hang-3.txt notes-4.txt":               "",
		"stack(1).txt stack(2).txt":            "",
		"ocean.0566 ocean.0570":                "566,570",
		"bt.pe17.txt":                          "17",
		"bt_rank3.log bt_rank4.log":            "3-4",
		"out/1/rank.05/stderr":                 "5",
		"0.txt 1.txt 2.txt":                    "0-2",
		"bt-node12-7.txt bt-node13-8.txt":      "7-8",
		"pstack.28117.txt pstack.28118.txt":    "",
		"slurm-77.out":                         "",
		"node17.txt":                           "",
		"dump-2024-01-02.txt":                  "",
		"monday/stack.1.txt later/stack.1.txt": "",
		"bt.step.0.txt bt.step.1.txt":          "",
		"bt.iter.1.txt":                        "",
		"bt.pe0.txt bt.pe1.txt":                "0-1",
		"rank0-3.txt":                          "",
	} {
		r := NewReader()
		for name := range strings.FieldsSeq(names) {
			if _, err := r.Add(Source{Name: name, Content: strings.NewReader(barrier)}); err != nil {
				t.Fatal(err)
			}
		}
		var ranks []int
		count := 0
		for _, p := range r.Snapshot().Processes {
			ranks, count = append(ranks, p.Rank), count+max(p.Count, 1)
		}
		if got := ranges.Of(ranks...).String(); got != want || count != len(strings.Fields(names)) {
			t.Errorf("%s: %d processes with the ranks %q, want %q", names, count, got, want)
		}
	}
}

func TestAHeadingSpeaksOfAHangInWholeWords(t *testing.T) {
	for heading, want := range map[string]int{
		"and this is where rank 3 hangs every time": 3,
		"the halo exchange with rank 3 is now done": snapshot.NoRank,
	} {
		if got := readAll(t, heading+"\n"+barrier).Processes[0].Rank; got != want {
			t.Errorf("%q gives rank %d, want %d", heading, got, want)
		}
	}
}

func TestANameGivesNoRankToSeveralProcesses(t *testing.T) {
	r := NewReader()
	if _, err := r.Add(Source{Name: "stack.17.txt", Content: strings.NewReader(barrier + barrier)}); err != nil {
		t.Fatal(err)
	}
	if ps := r.Snapshot().Processes; len(ps) != 1 || ps[0].Rank != snapshot.NoRank || ps[0].Count != 2 {
		t.Errorf("got %+v, want two processes without a rank", ps)
	}
}

func TestReadThreadsPutsTheMainThreadFirst(t *testing.T) {
	text := "Thread 2 (Thread 0x7f01 (LWP 11) \"io\"):\n" + barrier + "Thread 1 (Thread 0x7f02 (LWP 10) \"app\"):\n" + barrier
	threads, err := ReadThreads(strings.NewReader(text), 10)
	if err != nil || len(threads) != 2 || threads[0].TID != 10 || threads[1].Name != "io" {
		t.Errorf("got %+v, %v", threads, err)
	}
	if threads, err = ReadThreads(strings.NewReader(barrier), 10); err != nil || threads[0].TID != 10 {
		t.Errorf("without a header: got %+v, %v", threads, err)
	}
	if _, err = ReadThreads(strings.NewReader("ptrace: Operation not permitted.\n"), 10); err == nil {
		t.Error("no error for output without a stack")
	}
}

func TestCaps(t *testing.T) {
	var deep strings.Builder
	for i := range 3 * maxDepth {
		fmt.Fprintf(&deep, "#%d 0x400900 in recurse (n=%d) at a.c:3\n", i, i)
	}
	if stack := readAll(t, deep.String()).Processes[0].Threads[0].Samples[0].Stack; len(stack.Frames) != maxDepth || stack.End != snapshot.EndTooDeep {
		t.Errorf("a deep stack has %d frames and ends with %q", len(stack.Frames), stack.End)
	}

	long := "#0  0x400900 in show (s=\"" + strings.Repeat("x", 3*chunkSize) + "\") at a.c:3\n"
	if f := readAll(t, long).Processes[0].Threads[0].Samples[0].Stack.Frames[0]; f.Function != "show" || f.Line != 3 {
		t.Errorf("a very long frame gives %+v", f)
	}

	if s := readAll(t, "[0-15999999] (16000000 processes)\nmain() at a.c:3\n"); len(s.Processes) != 1 || s.Processes[0].Count != 16_000_000 || len(s.Warnings) != 1 {
		t.Errorf("a huge set of ranks gives %d processes and the warnings %q", len(s.Processes), s.Warnings)
	}
}

func TestManyEventsKeepTheirRanks(t *testing.T) {
	var log strings.Builder
	for rank := range 5000 {
		fmt.Fprintf(&log, "srun: error: n%d: task %d: Terminated\n", rank/4, rank)
	}
	events := readAll(t, log.String()).Events
	var sets []ranges.Set
	for _, e := range events {
		sets = append(sets, e.About.Ranks)
	}
	if got := ranges.Union(sets...).String(); len(events) > quotedEvents || got != "0-4999" {
		t.Errorf("%d events about the ranks %s", len(events), got)
	}
}

// A line of a writer that stays silent afterwards must not keep its chunk alive.
func TestMemoryFollowsRanksAndNotSize(t *testing.T) {
	filler := strings.Repeat("step 12: residual = 1.5e-3\n", 10_000)
	var parts []io.Reader
	for rank := range 200 {
		lines := fmt.Sprintf("n%d: rank %[1]d:\nn%[1]d: #0  0x400900 in solve ()\n%[1]d: forrtl: error (78): killed\n%[1]d: #0 0x400900 in f\n", rank)
		parts = append(parts, strings.NewReader(lines), strings.NewReader(filler))
	}
	r := NewReader()
	in := newInput(r, "log")
	if err := r.chunker.each(io.MultiReader(parts...), &r.grammar.openers, in.chunk); err != nil {
		t.Fatal(err)
	}
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	if read := uint64(200 * len(filler)); stats.HeapAlloc > read/4 {
		t.Errorf("%d bytes are held after reading %d", stats.HeapAlloc, read)
	}
	in.close()
	if !slices.ContainsFunc(r.Snapshot().Processes, func(p snapshot.Process) bool { return p.Host == "n199" }) {
		t.Error("the last host's stack was not read")
	}
}

func TestShortNames(t *testing.T) {
	for name, want := range map[string]string{
		"std::vector<int, std::allocator<int> >::push_back(int const&)": "std::vector::push_back",
		"void a::B<(anonymous namespace)::C>::run<3>(int) const":        "a::B::run",
		"(anonymous namespace)::step":                                   "(anonymous namespace)::step",
		"operator new(unsigned long)":                                   "operator new",
		"bool operator< <int>(A<int>, A<int>)":                          "operator<",
		"A::operator<<(int)":                                            "A::operator<<",
		"name[abi:cxx11](int)":                                          "name",
		"look_at_grid":                                                  "look_at_grid",
	} {
		if got := shortName(name); got != want {
			t.Errorf("%s gives %s, want %s", name, got, want)
		}
	}
}

// A message is read only once the next line has met its rule, and may then end the run that this line was of.
func TestANewRunAmidAPassage(t *testing.T) {
	cancelled := func(step int) string {
		return fmt.Sprintf("slurmstepd: error: *** STEP %d.0 ON n1 CANCELLED AT 2026-01-05T10:00:01 ***\n", step)
	}
	for _, passage := range [][2]string{
		{"Traceback (most recent call last):\n  File \"a.py\", line 3, in <module>\n", "KeyError: 7\n"},
		{"  exitcode  : 1 (pid: 70)\n", "  traceback : none\n"},
		{"Not all ranks joining collective, sequence number: 7\n", "missing ranks: {1}\n"},
		{"#0-0 (1f) MISMATCH\n", "  3 ranks have launched up to operation 4\n"},
		{"Stalled ranks:\n", "3: [a]\n"},
	} {
		if s := readAll(t, cancelled(1)+passage[0]+cancelled(2)+passage[1]); len(s.Worlds) != 2 {
			t.Errorf("%q gives %d runs, want 2", passage, len(s.Worlds))
		}
	}
}
