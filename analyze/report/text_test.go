package report

import (
	"io"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"hangdump/analyze"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

func wantText(t *testing.T, got, want string) {
	t.Helper()
	if want = strings.TrimPrefix(want, "\n"); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestScreen(t *testing.T) {
	wantText(t, render(t, "text", fanIn(1921, 16), Options{Saved: "job.hangdump"}), `
1,921 ranks on 121 nodes, 5 samples in 1.0 s, saved to job.hangdump

Fan-in to rank 1920 (likely), on node121
  240 ranks are blocked in MPI_Send to rank 1920, tag 1.
  Rank 1920 spins in MPI_Iprobe(any source, tag 2) and receives nothing.
  Next: The tags differ; compare client.cpp:212 with server.cpp:4.

RANKS         COUNT  STATE    WHERE
1920              1  polling  MPI_Iprobe < io::Server::listen server.cpp:4
                              < main main.cpp:31
0,8,...,1912    240  blocked  MPI_Send < io::Client::enrol client.cpp:212
                              < ocean::init ocean.f90:88 < main main.cpp:35
1-7,9-15,...  1,680  blocked  MPI_Barrier < ocean::init ocean.f90:91
                              < main main.cpp:35
`)
}

func TestGuessedFrameIsMarked(t *testing.T) {
	r := fanIn(1921, 16)
	frames := r.Classes[0].Frames
	frames[len(frames)-2].Guessed = true
	if got := render(t, "text", r, Options{}); !strings.Contains(got, "main.cpp:31 (guessed)") {
		t.Errorf("no mark in:\n%s", got)
	}
}

func TestScreenAlwaysFits(t *testing.T) {
	words := []string{" ", "word ", "std::vector<int>::", "海洋", "(", "`", "\x1b", strings.Repeat("x", 90)}
	rapid.Check(t, func(rt *rapid.T) {
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(words), 0, 40).Draw(rt, "text"), "")
		r := filled(rapid.IntRange(1, 40).Draw(rt, "n"), rapid.IntRange(40, 400).Draw(rt, "size"), text)
		screen := render(t, "text", r, Options{Saved: "job.hangdump"})
		lines := strings.Split(strings.TrimSuffix(screen, "\n"), "\n")
		for _, line := range lines {
			if cells(line) > screenColumns {
				rt.Fatalf("too wide: %q", line)
			}
		}
		if len(lines) > screenLines || !strings.Contains(screen, "(likely") || !strings.Contains(screen, "Next:") || !strings.Contains(screen, " blocked ") {
			rt.Fatalf("%d lines, or no verdict, next step or class:\n%s", len(lines), screen)
		}
	})
}

func TestScreenSaysWhatItLeftOut(t *testing.T) {
	r := filled(100, 1000, "name")
	r.Classes = append(r.Classes, newClass(ranges.Between(2000, 2999), 128, analyze.StateBlocked, "MPI_Barrier"))
	r.Processes += 1000
	screen := render(t, "text", r, Options{})
	rows := strings.Count(screen, " blocked ")
	wantAll(t, strings.Join(strings.Fields(screen), " "), "2000-2999 1,000 blocked MPI_Barrier", "see --full",
		"Left out: "+count(101-rows, "class")+" of "+count(1000-10*(rows-1), "rank"),
		count(100-strings.Count(screen, "Missing:"), "missing part"), count(100-strings.Count(screen, "Warning:"), "warning"))

	full := render(t, "text", r, Options{Full: true})
	if n := strings.Count(full, "Warning:"); n != 100 {
		t.Errorf("--full has %d of 100 warnings", n)
	}
	wantAll(t, full, "/build/name:100", "opal_progress")
	wantNone(t, full, "Left out")
}

func TestWhere(t *testing.T) {
	system := func(name string) analyze.Frame { return other(analyze.RoleSystem, "libc.so.6", name) }
	solve := own("solve", "solve.c", 9)
	for want, c := range map[string]analyze.Class{
		"sleep < solve solve.c:9": {Frames: []analyze.Frame{system("clock_nanosleep"), system("sleep"), solve, startFrame}},
		"solve solve.c:9":         {Frames: []analyze.Frame{solve, startFrame}},
		"H5Fclose < solve solve.c:9": {Frames: []analyze.Frame{
			system("write"), other(analyze.RoleInternal, "libhdf5.so", "H5FD_write"), other(analyze.RoleLibrary, "libhdf5.so", "H5Fclose"), solve,
		}},
		"MPI_Recv < solve solve.c:9": {Call: "MPI_Recv", Frames: []analyze.Frame{
			system("poll"), other(analyze.RoleMPI, "libmpi.so", "PMPI_Recv"), other(analyze.RoleInternal, "libdarshan.so", "MPI_Recv"), solve,
		}},
		"opal_progress < ocean+0x1a2b": {Frames: []analyze.Frame{
			other(analyze.RoleMPI, "libmpi.so", "opal_progress"), other(analyze.RoleMPI, "libmpi.so", ""), other(analyze.RoleApplication, "ocean", ""),
		}},
		"xios::CCl...":             {Frames: []analyze.Frame{{Function: "xios::CCl…", Cut: true, Role: analyze.RoleApplication}}},
		"poll < __libc_start_main": {Frames: []analyze.Frame{system("poll"), startFrame}},
		noStack:                    {},
	} {
		path := foldedPath(c.Frames, c.Call)
		if got := strings.Join(fitPath(path, 0, 60, 1, step.String), "\n"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestOwnLineSurvivesLongNames(t *testing.T) {
	library := other(analyze.RoleLibrary, "libpetsc.so", strings.Repeat("VecScatter", 8))
	name := "xios::transport::CBuffer<std::vector<double, std::allocator<double> >, 3>::flushToServer"
	r := newReport(analyze.Finding{}, newClass(every(0, 99998, 2), 128, analyze.StateBlocked, "MPI_Waitall", library, own(name, "buffer.cpp", 1234)))
	wantAll(t, render(t, "text", r, Options{}), "0,2,...,99998", "MPI_Waitall", "CBuffer<>::flushToServer buffer.cpp:1234")
}

func TestRowsShowWhereClassesDiffer(t *testing.T) {
	var classes []analyze.Class
	for rank := range 2 {
		frames := []analyze.Frame{own("exchange", "halo.c", 40)}
		for range 10 {
			frames = append(frames, own("wrapper", "wrap.c", 1))
		}
		classes = append(classes, newClass(ranges.Of(rank), 1, analyze.StateBlocked, "MPI_Recv", append(frames, own("main", "main.c", 70+rank))...))
	}
	wantAll(t, render(t, "text", newReport(analyze.Finding{}, classes...), Options{}), "... < main main.c:70", "... < main main.c:71")
}

func TestClassesThatFoldAlikeStayApart(t *testing.T) {
	class := func(rank int, state analyze.State, inner string) analyze.Class {
		return newClass(ranges.Of(rank), 1, state, "MPI_Wait", other(analyze.RoleInternal, "libhypre.so", "finish"),
			other(analyze.RoleInternal, "libhypre.so", inner), other(analyze.RoleLibrary, "libhypre.so", "setup"), own("main", "main.c", 3))
	}
	r := newReport(analyze.Finding{}, class(0, analyze.StateBlocked, "coarsen"), class(1, analyze.StateBlocked, "smooth"), class(2, analyze.StateStopped, "smooth"))
	for _, format := range []string{"text", "html", "dot"} {
		wantAll(t, render(t, format, r, Options{}), "coarsen", "smooth")
	}
	tree := render(t, "text", r, Options{Tree: true})
	wantAll(t, tree, "1-2        2  `- smooth", "1          1     |- (blocked)", "2          1     `- (stopped)")
	wantNone(t, tree, "finish")
}

func TestWrap(t *testing.T) {
	for text, want := range map[string]string{
		"one two three four five six":       "one two three four|  five six",
		"then run `scancel -s CONT` again":  "then run|  `scancel -s CONT`|  again",
		"in /scratch/a/very/long/path/name": "in /scratch/a/very/l|  ong/path/name",
		"海洋海洋海洋海洋海洋海洋":                      "海洋海洋海洋海洋海洋|  海洋",
	} {
		if got := strings.Join(wrap(text, "  ", 20), "|"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestShortRanks(t *testing.T) {
	for want, set := range map[string]ranges.Set{
		"0,2,4,6":            every(0, 6, 2),
		"1,3,...,1023":       every(1, 1023, 2),
		"0,4,...,96,200-300": ranges.Union(every(0, 96, 4), ranges.Between(200, 300)),
		"0-1,8-9,...,96-97":  ranges.Union(every(0, 96, 8), every(1, 97, 8)),
		"1,4,9,16,25,36,...": ranges.Of(1, 4, 9, 16, 25, 36, 49, 64, 81),
		"10000000,...":       ranges.Union(ranges.Between(10000000, 10000005), ranges.Of(10000009)),
		"1000-1001,...":      ranges.Union(every(1000, 9000, 1000), every(1001, 9001, 1000)),
		"0,3,...,30,100,...": ranges.Union(every(0, 30, 3), every(100, 130, 3), every(200, 230, 3)),
	} {
		if got := shortRanks(set, ranksColumn); got != want {
			t.Errorf("%v: got %q, want %q", set, got, want)
		}
	}
}

func TestColourChangesNoText(t *testing.T) {
	codes := regexp.MustCompile("\x1b\\[[0-9;]*m")
	for _, options := range []Options{{}, {Tree: true}, {Full: true}, {Rank: new(0)}} {
		plain := render(t, "text", filled(30, 300, "name"), options)
		options.Color = true
		coloured := render(t, "text", filled(30, 300, "name"), options)
		if coloured == plain {
			t.Errorf("%+v: no colour", options)
		}
		wantText(t, regexp.MustCompile(" +\n").ReplaceAllString(codes.ReplaceAllString(coloured, ""), "\n"), plain)
	}
}

func TestTree(t *testing.T) {
	wantText(t, render(t, "text", fanIn(17, 4), Options{Tree: true}), `
17 ranks on 5 nodes, 5 samples in 1.0 s

Fan-in to rank 16 (likely), on node5

RANKS     COUNT  CALLS, OUTERMOST FIRST
16            1  main main.cpp:31
                 io::Server::listen server.cpp:4
                 MPI_Iprobe (polling)
0-15         16  main main.cpp:35
0,8           2  |- ocean::init ocean.f90:88
                 |  io::Client::enrol client.cpp:212
                 |  MPI_Send (blocked)
1-7,9-15     14  `+"`"+`- ocean::init ocean.f90:91
                    MPI_Barrier (blocked)
`)
	wantAll(t, render(t, "text", fanIn(17, 4), Options{Tree: true, Full: true}), "0-16         17  __libc_start_main", "opal_progress")
}

func TestRank(t *testing.T) {
	r := fanIn(17, 4)
	p := r.Classes[1].Members[1]
	read := func(n int64) snapshot.Arg { return snapshot.Arg{Value: n, Source: snapshot.Dataflow} }
	p.Waits = []snapshot.Wait{
		{Call: "MPI_Send", Direction: snapshot.Send, Peer: read(16), Tag: read(0), Comm: &snapshot.Comm{Name: "io", Members: ranges.Of(8, 16)}},
		{Call: "MPI_Irecv", Direction: snapshot.Receive, Background: true, Peer: snapshot.Arg{Source: snapshot.Structure, Wildcard: true}},
	}
	p.Progress = []snapshot.Measure{{Test: snapshot.ReturnBreakpoint, Outcome: snapshot.Refused}}
	p.Threads = append(p.Threads, snapshot.Thread{
		TID: 77, Name: "writer", Block: &snapshot.Block{Kind: snapshot.OnPipe, Syscall: "write", Path: "/run/fifo"},
		Samples: []snapshot.Sample{{State: snapshot.Sleeping, Stack: &snapshot.Stack{Frames: []*snapshot.Frame{{Function: "drain"}}, End: snapshot.EndNoRule}}},
	})
	wantAll(t, render(t, "text", r, Options{Rank: new(8)}), "rank 8 on node3, pid 1008: blocked in MPI_Send", "In the same place: rank 0",
		"Waits: MPI_Send to rank 16, tag 0, on io of ranks 8,16", "Posted: MPI_Irecv from any rank", "refused to show whether its call returned",
		"#0  opal_progress", "io::Client::enrol /build/src/client.cpp:212", "tid 77: writer", "/run/fifo", "#0  drain\n    The stack is incomplete: no unwind information.")

	r.Missing = []analyze.Missing{{Ranks: ranges.Of(17), Reason: "node9 is silent"}}
	for rank, want := range map[int]string{17: "rank 17 was not read: node9 is silent", 18: "there is no rank 18: the report has ranks 0-16"} {
		if err := Formats()[0].Write(io.Discard, r, Options{Rank: &rank}); err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
