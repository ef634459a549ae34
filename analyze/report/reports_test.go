package report

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"strings"
	"testing"

	"hangdump/analyze"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// The reports here are made up, so that their size and their strings can be
// chosen. The tests in fixtures render those of real jobs.

func own(function, file string, line int) analyze.Frame {
	return analyze.Frame{Function: function, File: path.Base(file), Path: "/build/" + file, Line: line, Module: "ocean", Role: analyze.RoleApplication}
}

func other(role analyze.Role, module, function string) analyze.Frame {
	return analyze.Frame{Function: function, Module: module, Offset: "0x1a2b", Role: role}
}

var startFrame = other(analyze.RoleSystem, "libc.so.6", "__libc_start_main")

// newClass puts each perHost ranks on a host, with one thread each.
func newClass(set ranges.Set, perHost int, state analyze.State, call string, callers ...analyze.Frame) analyze.Class {
	c := analyze.Class{Count: set.Len(), Ranks: set, State: state, Call: call}
	if call != "" {
		c.Frames = []analyze.Frame{other(analyze.RoleMPI, "libopen-pal.so.40", "opal_progress"), other(analyze.RoleMPI, "libmpi.so.40", "P"+call)}
	}
	c.Frames = append(append(c.Frames, callers...), startFrame)
	stack := new(snapshot.Stack)
	for _, f := range c.Frames {
		stack.Frames = append(stack.Frames, &snapshot.Frame{Raw: f.Function, Function: f.Function, File: f.Path, Line: f.Line, Module: &snapshot.Module{Path: f.Module}})
	}
	var hosts []string
	for rank := range set.All() {
		hosts = append(hosts, fmt.Sprintf("node%d", rank/perHost+1))
		c.Members = append(c.Members, &snapshot.Process{
			Rank: rank, Host: hosts[len(hosts)-1], PID: 1000 + rank,
			Threads: []snapshot.Thread{{TID: 1000 + rank, Name: "ocean", Samples: []snapshot.Sample{{Stack: stack, State: snapshot.Running}}}},
		})
	}
	c.Hosts = ranges.FoldHosts(hosts)
	return c
}

func newReport(verdict analyze.Finding, classes ...analyze.Class) *analyze.Report {
	hosts := map[string]bool{}
	for i, class := range classes {
		classes[i].Suspect = !class.Ranks.Intersect(verdict.Suspects).IsZero()
		for _, p := range class.Members {
			hosts[p.Host] = true
		}
	}
	return &analyze.Report{
		Version: 1, Processes: totalCount(classes), Nodes: len(hosts), Samples: 5, Seconds: 1,
		Findings: []analyze.Finding{verdict}, Classes: classes,
		Waits: []analyze.Wait{}, Missing: []analyze.Missing{}, Warnings: []string{},
	}
}

func every(first, last, step int) ranges.Set {
	var all []int
	for rank := first; rank <= last; rank += step {
		all = append(all, rank)
	}
	return ranges.Of(all...)
}

// fanIn has the last rank poll, every eighth send to it, and the rest wait for those.
func fanIn(size, perHost int) *analyze.Report {
	server, senders := ranges.Of(size-1), every(0, size-2, 8)
	rest := ranges.Between(0, size-2).Minus(senders)
	r := newReport(analyze.Finding{
		Kind: analyze.FanIn, Confidence: analyze.Likely, Summary: "Fan-in to rank " + server.String(), Suspects: server,
		Hosts: fmt.Sprint("node", (size-1)/perHost+1),
		Evidence: []string{
			fmt.Sprintf("%s ranks are blocked in MPI_Send to rank %v, tag 1.", number(senders.Len()), server),
			fmt.Sprintf("Rank %v spins in MPI_Iprobe(any source, tag 2) and receives nothing.", server),
		},
		Next: []string{"The tags differ; compare client.cpp:212 with server.cpp:4."},
	},
		newClass(server, perHost, analyze.StatePolling, "MPI_Iprobe", own("io::Server::listen", "src/server.cpp", 4), own("main", "src/main.cpp", 31)),
		newClass(senders, perHost, analyze.StateBlocked, "MPI_Send", own("io::Client::enrol", "src/client.cpp", 212), own("ocean::init", "ocean.f90", 88), own("main", "src/main.cpp", 35)),
		newClass(rest, perHost, analyze.StateBlocked, "MPI_Barrier", own("ocean::init", "ocean.f90", 91), own("main", "src/main.cpp", 35)),
	)
	r.Waits = []analyze.Wait{
		{Ranks: senders, Call: "MPI_Send", Direction: "send", Peer: new(size - 1), Tag: new(1), Comm: "MPI_COMM_WORLD"},
		{Ranks: server, Call: "MPI_Iprobe", Direction: "probe", AnySource: true, Tag: new(2), Comm: "MPI_COMM_WORLD"},
	}
	r.Graph = analyze.Graph{
		Nodes: []analyze.Node{{Class: 0, Ranks: server}, {Class: 1, Ranks: senders, Distance: 1}, {Class: 2, Ranks: rest, Distance: 2}},
		Edges: []analyze.Edge{{From: 1, To: 0, Label: "MPI_Send tag 1"}, {From: 2, To: 1, Label: "MPI_Barrier"}},
	}
	return r
}

// deadlock has a ring of ranks, and five more that wait for rank 1.
func deadlock(ring int) *analyze.Report {
	cycle, rest := ranges.Between(0, ring-1), ranges.Between(ring, ring+4)
	r := newReport(analyze.Finding{
		Kind: analyze.Deadlock, Confidence: analyze.Certain, Summary: "Deadlock among ranks " + cycle.String(), Suspects: cycle,
		Evidence: []string{"Each waits in MPI_Recv for the next."}, Next: []string{"Use MPI_Sendrecv at halo.c:40."},
	},
		newClass(cycle, 4, analyze.StateBlocked, "MPI_Recv", own("exchange", "halo.c", 40), own("main", "main.c", 12)),
		newClass(rest, 4, analyze.StateBlocked, "MPI_Bcast", own("main", "main.c", 14)),
	)
	for i := range ring {
		r.Graph.Nodes = append(r.Graph.Nodes, analyze.Node{Ranks: ranges.Of(i), OnCycle: true})
		r.Graph.Edges = append(r.Graph.Edges, analyze.Edge{From: i, To: (i + 1) % ring, Label: "MPI_Recv tag 7"})
	}
	r.Graph.Nodes = append(r.Graph.Nodes, analyze.Node{Class: 1, Ranks: rest, Distance: 1})
	r.Graph.Edges = append(r.Graph.Edges, analyze.Edge{From: ring, To: 1 % ring, Label: "MPI_Bcast"})
	return r
}

// filled has n classes and n of everything else, with text in every string.
func filled(n, size int, text string) *analyze.Report {
	var classes []analyze.Class
	for i := range n {
		frame := own(text, text, i+1)
		frame.File, frame.Module, frame.BuildID = text, text, text
		c := newClass(every(i, size-1, n), 128, analyze.StateBlocked, text, frame, own("main", "main.c", 3))
		c.World, c.Hosts = text, text
		c.Threads = []analyze.Thread{{Name: text, Count: 1, State: analyze.StateSleeping, Frames: []analyze.Frame{frame}}}
		p := c.Members[0]
		p.Host, p.Signal, p.Threads[0].Name = text, snapshot.Signal(text), text
		p.Program = &snapshot.Program{Executable: &snapshot.Module{Path: text}}
		p.Threads[0].Block = &snapshot.Block{Kind: snapshot.BlockKind(text), Syscall: text, Path: text, OwnerName: text}
		p.Waits = []snapshot.Wait{{Call: text, Comm: &snapshot.Comm{Name: text}}}
		p.Progress = []snapshot.Measure{{Test: snapshot.Test(text), Call: text}}
		p.Connections = []snapshot.Connection{{Local: text, Remote: text, State: text}}
		classes = append(classes, c)
	}
	finding := analyze.Finding{
		Kind: analyze.Straggler, Confidence: analyze.Likely, World: text, Summary: text, Call: text, Hosts: text, Suspects: ranges.Of(0),
		Evidence: []string{text}, Next: []string{text},
	}
	r := newReport(finding, classes...)
	r.Job, r.Tests = text, []snapshot.Test{snapshot.Test(text)}
	for i := range n {
		r.Findings = append(r.Findings, finding)
		r.Findings[0].Evidence, r.Findings[0].Next = append(r.Findings[0].Evidence, text), append(r.Findings[0].Next, text)
		r.Waits = append(r.Waits, analyze.Wait{World: text, Ranks: ranges.Of(i), Call: text, Comm: text})
		r.Missing = append(r.Missing, analyze.Missing{World: text, Ranks: ranges.Of(size + i), Hosts: text, Reason: text})
		r.Groups = append(r.Groups, analyze.Group{
			World: text, Library: text, Name: text, Description: text, Members: ranges.Of(i),
			Positions: []analyze.Position{{Ranks: ranges.Of(i), Operation: text, DataType: text, File: text, Line: 1}},
		})
		r.Warnings = append(r.Warnings, text)
		r.Log = append(r.Log, analyze.LogLine{File: text, Number: i, Text: text})
	}
	r.Graph = analyze.Graph{
		Nodes: []analyze.Node{{Ranks: ranges.Of(0)}, {Class: -1, Ranks: ranges.Of(size), Distance: 1}},
		Edges: []analyze.Edge{{From: 1, To: 0, Label: text, Any: true}},
	}
	return r
}

// hostile is markup, quotes, the other formats' syntax and control characters.
const hostile = "</script><img src=x onerror=\"document.title='owned'\">&amp;\\N;{{.}}\x1b[2J\x07\r\n\x00\x7f\u009b\u202e\u2028\xff\\"

func render(t testing.TB, format string, r *analyze.Report, options Options) string {
	t.Helper()
	f, err := Lookup(format)
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	if err := f.Write(&text, r, options); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func save(t testing.TB, name, text string) string {
	t.Helper()
	file := path.Join(t.TempDir(), name)
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func need(t testing.TB, program string) string {
	t.Helper()
	found, err := exec.LookPath(program)
	if err != nil {
		t.Skipf("needs %s", program)
	}
	return found
}

func run(t *testing.T, program string, args ...string) (stdout, stderr string) {
	t.Helper()
	var complaints strings.Builder
	cmd := exec.CommandContext(t.Context(), need(t, program), args...)
	cmd.Stderr = &complaints
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, &complaints)
	}
	return string(output), complaints.String()
}

func wantAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%.4000s", part, text)
		}
	}
}

func wantNone(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q in:\n%.4000s", part, text)
		}
	}
}
