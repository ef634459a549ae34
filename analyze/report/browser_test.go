package report

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"hangdump/analyze"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// A browser is Chromium with no network, driven by real mouse and key events.
type browser struct {
	testing.TB
	ctx context.Context
}

func newBrowser(t testing.TB) browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(need(t, "chromium")), chromedp.NoSandbox,
		chromedp.WindowSize(1280, 2000), chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"),
		chromedp.WSURLReadTimeout(2*time.Minute))
	ctx, stop := context.WithTimeout(context.Background(), 10*time.Minute)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	t.Cleanup(stop)
	b := browser{t, ctx}
	b.do(chromedp.Navigate("about:blank"))
	return b
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.Fatal(err)
	}
}

func (b browser) open(r *analyze.Report, options Options) {
	b.Helper()
	b.do(chromedp.Navigate("file://" + save(b, "report.html", render(b, "html", r, options))))
}

func evaluate[T any](b browser, script string) T {
	b.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script))
	if err != nil {
		b.Fatalf("%s: %v", script, err)
	}
	return value
}

// await returns the value of a promise.
func await[T any](b browser, script string) T {
	b.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	if err != nil {
		b.Fatalf("%s: %v", script, err)
	}
	return value
}

// until returns after the first frame in which a condition holds.
func (b browser) until(condition string) {
	b.Helper()
	await[bool](b, `(async () => { do await new Promise(requestAnimationFrame); while (!(`+condition+`)); return true; })()`)
}

func (b browser) want(script, want string) {
	b.Helper()
	if got := evaluate[string](b, "String("+script+")"); got != want {
		b.Errorf("%s: got %q, want %q", script, got, want)
	}
}

func (b browser) click(selector string) {
	b.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

func (b browser) keys(keys string) {
	b.Helper()
	b.do(chromedp.KeyEvent(keys))
}

// clickMap clicks near the cell of a rank.
func (b browser) clickMap(rank int, down float64) {
	b.Helper()
	at := evaluate[point](b, fmt.Sprintf(`(() => {
		const [x, y] = map.corner(job.rank.indexOf(%d)), box = map.canvas.getBoundingClientRect();
		return {X: box.x + x + map.size / 2, Y: box.y + y + map.size * %v};
	})()`, rank, down))
	b.do(chromedp.MouseClickXY(at.X, at.Y))
}

func (b browser) status(want string) {
	b.Helper()
	b.want(`one("#selection").hidden ? "" : one("#selection [role=status]").textContent`, want)
}

// search pastes a query, and checks what the page answers.
func (b browser) search(query, status string) {
	b.Helper()
	b.want(`(one("#search").focus(), one("#search").select(), document.activeElement.id)`, "search")
	if _, err := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: query}); err != nil {
		b.Fatal(err)
	}
	b.status(status)
}

// shown returns the text of an element as far as it is not hidden or folded away.
func (b browser) shown(selector string) string {
	b.Helper()
	return evaluate[string](b, fmt.Sprintf(`all(%q).filter(e => e.checkVisibility()).map(e => e.innerText ?? e.textContent).join("\n")`, selector))
}

// steps returns a function that runs a subtest in one shared browser.
func steps(t *testing.T) func(string, func(*testing.T, browser)) {
	shared := newBrowser(t)
	return func(name string, test func(*testing.T, browser)) {
		t.Run(name, func(t *testing.T) { test(t, browser{t, shared.ctx}) })
	}
}

// selected checks all views: the classes, the graph's nodes and the tree's leaves by their letters, and the map's ranks.
func (b browser) selected(status, letters, ranks string) {
	b.Helper()
	b.status(status)
	for _, view := range []string{"article.selected .badge", ".node.selected .letter", ".branch.selected .badge"} {
		b.want(fmt.Sprintf(`all(%q).map(e => e.textContent).sort().join("")`, view), letters)
	}
	// A cell that is not selected is drawn translucent.
	b.want(`job.rank.filter((_, i) => map.canvas.getContext("2d").getImageData(...map.corner(i).map(n => n + 3), 1, 1).data[3] === 255).join(" ")`, ranks)
}

func TestBrowser(t *testing.T) {
	step := steps(t)
	const allRanks = "0 1 2 3 4 5 6 7 8 9"
	const server = "rank 9 on node3: polling in MPI_Iprobe (class A)"

	step("clicks", func(_ *testing.T, b browser) {
		b.open(fanIn(10, 4), Options{})
		b.selected("", "", allRanks)
		b.click(`article[data-classes="1"] button`)
		b.selected("class B: ranks 0,8 on node1, node3", "B", "0 8")
		b.click(`.node.cause`)
		b.selected(server, "A", "9")
		b.click(`.branch[data-classes="1 2"] button`)
		b.selected("2 classes: ranks 0-8 on node1, node2, node3", "BC", "0 1 2 3 4 5 6 7 8")
		b.clickMap(9, 0.5)
		b.selected(server, "A", "9")
		b.click("#host")
		b.selected("ranks 8-9 on node3", "AB", "8 9")
		b.clickMap(4, -0.2) // the host's name
		b.selected("ranks 4-7 on node2", "C", "4 5 6 7")
		b.click("#clear")
		b.selected("", "", allRanks)
	})
	step("one node of a class", func(_ *testing.T, b browser) {
		b.open(deadlock(3), Options{})
		b.clickMap(2, 0.5)
		b.want(`all(".node.selected .who").map(e => e.textContent)`, "rank 2")
	})
	step("search", func(t *testing.T, b browser) {
		b.open(fanIn(10, 4), Options{})
		for query, want := range map[string][3]string{
			"ENROL":  {`"ENROL": ranks 0,8 on node1, node3`, "B", "0 8"},
			"9":      {server, "A", "9"},
			"0-1,3":  {"ranks 0-1,3 on node1", "BC", "0 1 3"},
			"node2":  {"ranks 4-7 on node2", "C", "4 5 6 7"},
			"(.*":    {`"(.*": nothing matches`, "", ""},
			"rank 9": {server, "A", "9"},
		} {
			b.click("h1")
			// As one event, like a real key: chromedp's own types the slash though the page took it.
			slash := input.DispatchKeyEventParams{Type: input.DispatchKeyEventTypeKeyDown, Key: "/", Text: "/"}
			if _, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, slash); err != nil {
				t.Fatal(err)
			}
			b.keys(query)
			b.selected(want[0], want[1], want[2])
			b.keys(kb.Escape)
		}
		b.selected("", "", allRanks)
	})
	step("keyboard", func(_ *testing.T, b browser) {
		b.open(fanIn(10, 4), Options{})
		b.keys(strings.Repeat(kb.Tab, 4) + kb.Enter)
		b.selected(server, "A", "9")
		b.keys(strings.Repeat(kb.Tab, 3) + kb.ArrowLeft + kb.Enter)
		b.selected("rank 8 on node3: blocked in MPI_Send (class B)", "B", "8")
		b.keys(kb.PageUp + "h")
		b.selected("ranks 4-7 on node2", "C", "4 5 6 7")
		b.keys(kb.Tab + kb.Enter)
		b.selected(server, "A", "9")
	})
	step("light and dark", func(t *testing.T, b browser) {
		for scheme, want := range map[string][2]string{"light": {"255", "27"}, "dark": {"27", "255"}} {
			media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}
			if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, media); err != nil {
				t.Fatal(err)
			}
			b.open(deadlock(2), Options{})
			const red = `getComputedStyle(one("#verdict")).backgroundColor.match(/\d+/)`
			b.want(red, want[0])
			b.click("#theme")
			b.want(red, want[1])
		}
	})
	step("strangers' text", func(t *testing.T, b browser) {
		r := filled(2, 4, hostile)
		r.Classes[0].Frames[2].Path = "a.c"
		b.open(r, Options{Source: fstest.MapFS{"a.c": {Data: []byte(hostile)}}, Full: true})
		b.clickMap(0, 0.5)
		b.want(`[all("img").length, all("script").length, performance.getEntriesByType("resource").length]`, "0,2,0")
		b.want(`document.title`, printable(hostile)+" - hangdump")
		for _, place := range []string{"h1", ".reasons", "#notes", ".label", ".path", ".stack", ".source", "#tree", "#waits", "#selection", "#own", ".awaits", "#groups", "#ticket"} {
			wantAll(t, evaluate[string](b, fmt.Sprintf("one(%q).textContent", place)), "</script><img src=x")
		}
	})
	step("ranks that were not read", func(_ *testing.T, b browser) {
		r := fanIn(10, 4)
		r.Missing = []analyze.Missing{{Ranks: ranges.Between(10, 11), Hosts: "node4", Reason: "no answer"}}
		b.open(r, Options{})
		b.clickMap(11, 0.5)
		b.status("rank 11 on node4: could not be read")
	})
	step("no ranks", func(t *testing.T, b browser) {
		r := fanIn(10, 4)
		for i := range r.Classes {
			r.Classes[i].Ranks = ranges.Set{}
			for _, p := range r.Classes[i].Members {
				p.Rank, p.Host = snapshot.NoRank, ""
			}
			r.Graph.Nodes[i].Ranks = ranges.Set{}
		}
		b.open(r, Options{})
		b.click(".node.cause")
		b.want(`all("article.selected .badge, .node.selected .letter").map(e => e.textContent)`, "A,A")
		b.search("enrol", `"enrol": 2 processes without a known rank`)
		wantAll(t, b.shown("article > button"), "rank not known", "ranks not known")
	})
	step("100,000 ranks", func(_ *testing.T, b browser) {
		b.open(fanIn(100_000, 128), Options{})
		b.clickMap(54321, 0.5)
		b.status("rank 54321 on node425: blocked in MPI_Barrier (class C)")
		b.search("2,711", `rank 2711 on node22: blocked in MPI_Barrier (class C). For several ranks, type "ranks 2,711".`)
		b.search("ranks 2,711", "ranks 2,711 on node1, node6")
		b.search("enrol", `"enrol": 12,500 ranks (0,8,...,99992) on 782 hosts`)
	})
	step("without JavaScript", func(t *testing.T, b browser) {
		if _, err := chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true}); err != nil {
			t.Fatal(err)
		}
		b.open(fanIn(10, 4), Options{})
		b.want(`"ready" in document.body.dataset`, "false")
		shown := evaluate[string](b, "document.body.innerText")
		wantAll(t, shown, "Fan-in to rank 9", "receives nothing", "The tags differ", "MPI_Send < io::Client::enrol client.cpp:212")
		wantNone(t, shown, "opal_progress", "Ranks by host")
		b.click("article summary")
		wantAll(t, evaluate[string](b, "document.body.innerText"), "opal_progress")
	})
}

// BenchmarkPageReady times a page of 100,000 ranks from the request to its first frame after the script has run.
func BenchmarkPageReady(b *testing.B) {
	for name, r := range map[string]*analyze.Report{"fan-in": fanIn(100_000, 128), "scattered": scattered(100_000)} {
		b.Run(name, func(b *testing.B) {
			page, tab := render(b, "html", r, Options{}), newBrowser(b)
			address := "file://" + save(b, "report.html", page)
			for b.Loop() {
				tab.do(chromedp.Navigate(address), chromedp.WaitReady(chromedp.CSS("body[data-ready]")))
				await[bool](tab, "new Promise(done => requestAnimationFrame(() => setTimeout(done, 0, true)))")
			}
			b.ReportMetric(float64(len(page)), "bytes")
		})
	}
}
