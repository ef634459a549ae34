package report

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"hangdump/analyze"
	"hangdump/collect/dump"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

func analyzed(t *testing.T, file string) *analyze.Report {
	t.Helper()
	s, err := dump.Read(t.Context(), []string{file}, dump.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return analyze.Run(s)
}

func recorded(t *testing.T, name string) *analyze.Report {
	t.Helper()
	return analyzed(t, "../../fixtures/replay/testdata/recorded/"+name+".hangdump")
}

// deeper puts a frame on top of a member's stack.
func deeper(p *snapshot.Process, function string) {
	sample := &p.Threads[0].Samples[0]
	sample.Stack = &snapshot.Stack{Frames: slices.Insert(slices.Clone(sample.Stack.Frames), 0, &snapshot.Frame{Raw: function, Function: function})}
}

func TestBrowserSearch(t *testing.T) {
	step := steps(t)

	step("each rank has its own stack", func(t *testing.T, b browser) {
		r := fanIn(10, 4)
		members := r.Classes[2].Members // ranks 1-7
		deeper(members[0], "drain_first")
		deeper(members[4], "drain_fifth")
		helper := &snapshot.Stack{Frames: []*snapshot.Frame{{Raw: "write_history", Function: "write_history"}}}
		members[5].Threads = append(members[5].Threads, snapshot.Thread{TID: 1, Name: "writer", Samples: []snapshot.Sample{{Stack: helper}}})
		b.open(r, Options{})
		wantAll(t, b.shown("article summary"), "The whole stack of rank 1:")

		b.search("drain_f", `"drain_f": ranks 1,5 on node1, node2`)
		wantAll(t, b.shown("#own"), "The stack of rank 1 on node1, one of these", "drain_first")
		b.want(`all("#own .found b").map(e => e.textContent)`, "drain_first")
		b.search("write_hist", `"write_hist": rank 6 on node2: blocked in MPI_Barrier (class C)`)
		wantAll(t, b.shown("#own"), "Thread writer", "write_history")
		b.keys(kb.Escape)
		b.clickMap(5, 0.5)
		wantAll(t, b.shown("#own"), "The stack of rank 5 on node2", "drain_fifth", "ocean.f90:91")
		wantNone(t, b.shown("#own"), "drain_first", "write_history")
	})
	step("more stacks than fit", func(t *testing.T, b browser) {
		const size = 4000
		r := fanIn(size, 128)
		for _, p := range r.Classes[2].Members {
			deeper(p, fmt.Sprintf("kernel_%d_%s", p.Rank, strings.Repeat("x", 100)))
		}
		b.open(r, Options{})
		b.search("3998", "rank 3998 on node32: this page has no room for its stack; --full makes one that has all (class C)")
		wantNone(t, b.shown("#selection"), "kernel_")
		b.search("3999", "rank 3999 on node32: polling in MPI_Iprobe (class A)")
		b.keys("x")
		wantAll(t, b.shown("#selection"), "nothing matches", "which may match too")
		b.open(r, Options{Full: true})
		b.search("kernel_3998", `"kernel_3998": rank 3998 on node32: blocked in MPI_Barrier (class C)`)
	})
	step("notation", func(_ *testing.T, b browser) {
		b.open(fanIn(100, 8), Options{})
		for query, want := range map[string]string{
			"node[1-3]":             "24 ranks (0-23) on node1, node2, node3",
			"NODE[2,13],node1":      "20 ranks (0-15,96-99) on node1, node2, node13",
			"0,16,...,32":           "ranks 0,16,32 on node1, node3, node5",
			"0-32:16":               "ranks 0,16,32 on node1, node3, node5",
			"0-1,8-9,...,24-25":     "ranks 0-1,8-9,16-17,24-25 on 4 hosts",
			"ranks 1,4,9,...":       "ranks 1,4,9 on node1, node2",
			"Ranks 0-2 on node1":    "ranks 0-2 on node1",
			"1 and 3":               "ranks 1,3 on node1",
			"class b":               "class B: 13 ranks (0,8,...,96) on 13 hosts",
			"100":                   `"100": nothing matches`,
			"the tags differ":       `"the tags differ": only in the marked text`,
			"node[9999999-9999999]": `"node[9999999-9999999]": nothing matches`,
		} {
			b.search(query, want)
		}
		// Whatever the page writes of a set, it reads.
		for _, set := range []ranges.Set{every(3, 99, 4), ranges.Union(every(0, 99, 10), every(1, 99, 10)), ranges.Of(1, 2, 3, 70)} {
			written := shortRanks(set, 24)
			b.want(fmt.Sprintf(`job.rank.filter(parseRanks(%q)).join(" ")`, written), strings.Trim(fmt.Sprint(slices.Collect(set.All())), "[]"))
		}
	})
	step("Enter goes to the class", func(_ *testing.T, b browser) {
		b.open(scattered(2000), Options{})
		rank := evaluate[int](b, `job.rank[job.class.indexOf(40)]`)
		b.click("#search")
		b.keys(fmt.Sprint(rank) + kb.Enter)
		b.want(`scrollY > 0 && Math.abs(one("article.selected").getBoundingClientRect().top) < innerHeight / 2`, "true")
	})
	step("a log without stacks", func(t *testing.T, b browser) {
		b.open(analyzed(t, save(t, "job.out", "srun: error: gull07: task 43: Out Of Memory\n")), Options{})
		const dead = "rank 43 on gull07: failed; no known stack"
		b.search("43", dead)
		b.search("gull07", dead)
		b.want(`one("#graph")`, "null")
	})
	step("a dead rank that others wait for", func(t *testing.T, b browser) {
		b.open(analyzed(t, save(t, "job.out", "srun: error: gull07: task 2: Segmentation fault\n"+
			"#0  0x00007f10 in PMPI_Barrier () from /usr/lib/libmpi.so.40\n#1  0x00401a2b in main () at sea.c:12\n")), Options{})
		wantAll(t, b.shown("#graph svg"), "rank 2", "failed; no known stack", "MPI_Barrier")
		wantAll(t, b.shown("article > button"), "rank not known")
		b.click(".node.cause")
		b.status("rank 2 on gull07: failed; no known stack")
	})
	step("a dead rank whose stack has only a pid", func(t *testing.T, b browser) {
		log := "[gull07:4711] *** Process received signal ***\n[gull07:4711] Signal: Segmentation fault (11)\n" +
			"[gull07:4711] [ 0] /usr/lib/libmpi.so.40(PMPI_Gather+0x11)[0x7f10]\n[gull07:4711] [ 1] ./sea(main+0x2b)[0x401a2b]\n" +
			"[gull07:4711] *** End of error message ***\n"
		log += strings.ReplaceAll(log, "4711", "4712") +
			"mpirun noticed that process rank 0 with PID 0 on node gull07 exited on signal 11 (Segmentation fault).\n"
		b.open(analyzed(t, save(t, "job.out", log)), Options{})
		b.search("0", "rank 0 on gull07: failed; no known stack")
		b.want(`one("#graph")`, "null") // which would have it wait for itself
	})
	step("a host that failed", func(t *testing.T, b browser) {
		b.open(analyzed(t, save(t, "job.out", "srun: error: Node failure on gull07\n")), Options{})
		b.search("gull07", "gull07: failed; no known stack")
	})
	step("no hosts", func(t *testing.T, b browser) {
		r := fanIn(10, 4)
		r.Findings[0].Hosts = ""
		for _, class := range r.Classes {
			for _, p := range class.Members {
				p.Host = ""
			}
		}
		b.open(r, Options{})
		b.search("enrol", `"enrol": ranks 0,8`)
		wantNone(t, b.shown("#map h2, #selection"), "host")
	})
}

func TestBrowserViews(t *testing.T) {
	step := steps(t)

	step("the largest classes differ in colour", func(_ *testing.T, b browser) {
		var classes []analyze.Class
		for i, first := 0, 0; i < 70; i++ {
			classes = append(classes, newClass(ranges.Between(first, first+i), 128, analyze.StateBlocked, "MPI_Recv", own("main", "main.c", i+1)))
			first += i + 1
		}
		b.open(newReport(analyze.Finding{Summary: "Many"}, classes...), Options{})
		b.want(`new Set([62, 63, 64, 65, 66, 67, 68, 69, 0].map(index => map.handlers.colour(index).hue)).size`, "9")
		b.want(`all("article").length`, "60")
	})
	step("copying", func(t *testing.T, b browser) {
		r := fanIn(10, 4)
		r.Findings[0].Evidence = append(r.Findings[0].Evidence, `It says "a<b & c".`)
		r.Missing = []analyze.Missing{{Hosts: "node4", Reason: "no answer"}}
		b.open(r, Options{})
		allow := cdpbrowser.SetPermissionParams{Permission: &cdpbrowser.PermissionDescriptor{Name: "clipboard-read"}, Setting: cdpbrowser.PermissionSettingGranted}
		if _, err := chromedp.Call(b.ctx, cdpbrowser.SetPermission, allow); err != nil {
			t.Fatal(err)
		}
		b.click("#copy")
		b.until(`one("#copy").textContent !== "Copy as text"`)
		copied := await[string](b, "navigator.clipboard.readText()")
		wantAll(t, copied, "10 ranks on 3 nodes", "\nFan-in to rank 9 (likely)", `It says "a<b & c".`, "Next: The tags differ", "Missing: node4")

		// By plain HTTP there is no clipboard.
		b.want(`delete Navigator.prototype.clipboard`, "true")
		b.click("#copy")
		b.want(`[one("#ticket").checkVisibility(), one("#ticket").selectionEnd]`, fmt.Sprint("true,", len(copied)))
	})
	step("unreceived messages", func(t *testing.T, b browser) {
		b.open(recorded(t, "unreceived-tag.openmpi"), Options{})
		wantAll(t, b.shown("#unreceived"), "rank 1", "from rank 0, tag 80")
		b.click("#unreceived button")
		wantAll(t, b.shown("#own"), "The stack of rank 1", "Waits: MPI_Recv from rank 0, tag 81", "Has not received: 1 message from rank 0, tag 80")
	})
	step("values", func(t *testing.T, b browser) {
		b.open(recorded(t, "diverge-steps-o0.openmpi"), Options{})
		wantAll(t, b.shown("#values table:first-child"), "nsteps", "ranks 0-2\t417", "rank 3\t418")
		b.click(`#values table:first-child [data-ranks="3"]`)
		wantAll(t, b.shown("#own"), "The stack of rank 3", "): 418")
		wantNone(t, b.shown("#own"), "nsteps (integrate, diverge.c:21): 417")
	})
	step("process groups", func(t *testing.T, b browser) {
		b.open(recorded(t, "train-chain.torch-2.13"), Options{})
		wantAll(t, b.shown("#groups table:first-child"), "gloo, ranks 1-2", "suspect", "in #1 barrier")
		// Rank 0 waits for rank 2, and only that for the suspect.
		b.want(`all(".entry").map(e => all(".who, .awaits", e).map(part => part.textContent).join(" ")).join("; ")`,
			"rank 1; rank 2 waiting for rank 1: barrier #1 of group 1; rank 0 waiting for rank 2: all_reduce #1 of group 2")
		b.click(`#groups table:first-child [data-ranks="2"]`)
		wantAll(t, b.shown("#own"), "The stack of rank 2", "in #1 barrier", "groups.py:65")
	})
	step("a recorder's dumps, which have no stacks", func(t *testing.T, b browser) {
		b.open(analyzed(t, "../../fixtures/replay/testdata/recorder/pickle"), Options{})
		b.search("0", "rank 0: no known stack")
		wantAll(t, b.shown("#own"), "What is known of rank 0", "Group 0")
	})
	step("no box is cut off", func(t *testing.T, b browser) {
		for _, r := range []*analyze.Report{fanIn(10, 4), deadlock(2), deadlock(8), crowded(), filled(2, 4, strings.Repeat("W", 80))} {
			b.open(r, Options{})
			for _, width := range []int64{1600, 1280, 1000, 800, 600, 360} {
				window := emulation.SetDeviceMetricsOverrideParams{Width: width, Height: 800, DeviceScaleFactor: 1}
				if _, err := chromedp.Call(b.ctx, emulation.SetDeviceMetricsOverride, window); err != nil {
					t.Fatal(err)
				}
				b.until(fmt.Sprint("innerWidth === ", width))
				// Each box is shown once, within its section and the window, and with its text inside and large enough.
				const whole = `all(".node, .entry").filter(box => {
					const edges = e => e.getBoundingClientRect(), frame = edges(box.querySelector(".box") ?? box), section = edges(one("#graph"));
					const within = (a, b) => a.left >= b.left && a.right <= b.right && a.top >= b.top && a.bottom <= b.bottom;
					return frame.width > 145 && within(frame, section) && section.right <= innerWidth &&
						all("text, p", box).every(line => within(edges(line), frame));
				}).length`
				if got := evaluate[int](b, whole); got != len(r.Graph.Nodes) {
					t.Errorf("%.20s, %d pixels wide: %d of %d boxes are whole", r.Findings[0].Summary, width, got, len(r.Graph.Nodes))
				}
			}
		}
		b.open(fanIn(10, 4), Options{})
		wantAll(t, b.shown(".entry"), "waiting for rank 9: MPI_Send tag 1", "waiting for ranks 0,8: MPI_Barrier")
		b.click(`.entry[data-node="1"] button`)
		b.status("ranks 0,8 on node1, node3")
		b.want(`[document.documentElement.scrollWidth <= innerWidth, one("#search").clientWidth > 150]`, "true,true")
	})
}

// crowded has a graph of 40 boxes, in five columns.
func crowded() *analyze.Report {
	r := fanIn(100, 8)
	for i := len(r.Graph.Nodes); i < 40; i++ {
		r.Graph.Nodes = append(r.Graph.Nodes, analyze.Node{Class: 2, Ranks: ranges.Of(i), Distance: min(i, 4)})
		r.Graph.Edges = append(r.Graph.Edges, analyze.Edge{From: i, To: min(i-1, 3), Label: "MPI_Recv"})
	}
	return r
}
