package report

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/fstest"

	"hangdump/analyze"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// scattered is a bad case for a page's size: many classes, with no order in their ranks.
func scattered(size int) *analyze.Report {
	members := make([][]int, 500)
	random := rand.New(rand.NewPCG(1, 2))
	for rank := range size {
		class := random.IntN(len(members))
		members[class] = append(members[class], rank)
	}
	var classes []analyze.Class
	for i, ranks := range members {
		var frames []analyze.Frame
		for depth := range 30 {
			frames = append(frames, own("ocean::dynamics::Solver::advance", "src/solver.cpp", i+depth+1))
		}
		classes = append(classes, newClass(ranges.Of(ranks...), 128, analyze.StateBlocked, "MPI_Recv", frames...))
	}
	// A report from Run judges each distinct stack once, and a literal one for every rank again.
	r := analyze.Run(&snapshot.Snapshot{})
	r.Processes, r.Findings, r.Classes = size, []analyze.Finding{{Summary: "Scattered"}}, classes
	return r
}

func TestPageSize(t *testing.T) {
	page := render(t, "html", scattered(100_000), Options{})
	if len(page) > 2e6 {
		t.Errorf("100,000 ranks take %d bytes", len(page))
	}
	wantAll(t, page, "leaves out 440 classes")
}

func TestPageHasSourceOnlyIfAsked(t *testing.T) {
	source := fstest.MapFS{"server.cpp": {Data: []byte("one\ntwo\nthree\n\twhile (a<b)\nfive\nsix\nseven\neighth\n")}}
	page := render(t, "html", fanIn(17, 4), Options{Source: source})
	wantAll(t, page, `<span class="here"><i>4</i>    while (a&lt;b)`, "seven")
	wantNone(t, page, "eighth", "none of the call sites")
	wantNone(t, render(t, "html", fanIn(17, 4), Options{}), `class="source"`)
	wantAll(t, render(t, "html", deadlock(2), Options{Source: source}), "none of the call sites")
}

func TestVictimsDoNotShareTheBlame(t *testing.T) {
	r := deadlock(2)
	r.Findings[0].Suspects, r.Classes[1].Suspect = ranges.Between(0, 2), true
	wantAll(t, render(t, "html", r, Options{}), "<strong>suspect</strong>", "<strong>suspect: rank 2</strong>", `"badge sky">B`)
	wantAll(t, render(t, "text", r, Options{Color: true}), "m0-1 ", "\n2-6 ")
}

func TestPicture(t *testing.T) {
	for ring := 1; ring <= 24; ring++ {
		// A second ring, and one more column.
		r := deadlock(ring)
		n := len(r.Graph.Nodes)
		r.Graph.Nodes = append(r.Graph.Nodes, analyze.Node{Class: -1, OnCycle: true}, analyze.Node{Class: -1, OnCycle: true}, analyze.Node{Class: -1, Distance: 2})
		r.Graph.Edges = append(r.Graph.Edges, analyze.Edge{From: n, To: n + 1}, analyze.Edge{From: n + 1, To: n}, analyze.Edge{From: n + 2, To: n - 1})
		p := drawGraph(r, nil)
		for i, a := range p.Boxes {
			if at := a.Centre.minus(p.Corner); at.X < boxWidth/2 || at.Y < boxHeight/2 || at.X > float64(p.Width)-boxWidth/2 || at.Y > float64(p.Height)-boxHeight/2 {
				t.Errorf("ring of %d: box %d is outside", ring, i)
			}
			for j, b := range p.Boxes {
				apart := a.Centre.minus(b.Centre)
				if i < j && math.Abs(apart.X) < boxWidth+10 && math.Abs(apart.Y) < boxHeight+10 {
					t.Errorf("ring of %d: boxes %d and %d touch", ring, i, j)
				}
				if r.Graph.Nodes[i].Distance < r.Graph.Nodes[j].Distance && apart.X < boxWidth {
					t.Errorf("ring of %d: box %d is not right of box %d", ring, i, j)
				}
			}
		}
		for _, arrow := range p.Arrows {
			if strings.Contains(arrow.Path, "NaN") {
				t.Errorf("ring of %d: arrow %s", ring, arrow.Path)
			}
		}
	}
}
