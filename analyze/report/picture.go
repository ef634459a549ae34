package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"hangdump/analyze"
)

// The picture's measures, in pixels, and the characters that fit.
const (
	boxWidth, boxHeight = 212.0, 66.0
	boxRoom             = 27
	columnGap, rowGap   = 160.0, 30.0
	labelRoom           = 24
	labelCell           = 6.2 // the width of a label's character
	margin              = 24.0
)

// What decides whether a picture is shown, or a list in its place.
const (
	leastScale       = 0.7 // at which its text can still be read
	pagePadding      = 80
	maxPictureHeight = 1400
)

// The style sheet has a rule for each of these.
var windowWidths = []int{320, 500, 760, 1000, 1240}

// nodeLines says who a node is, what it does, and where.
func nodeLines(r *analyze.Report, node analyze.Node, room int) []string {
	name := namedRanks(node.Ranks, room-len("ranks ")-4) // in bold, beside a badge
	if node.Class < 0 {
		return []string{cmp.Or(name, "unknown ranks"), fate(r.Findings[0].Kind)}
	}
	class := r.Classes[node.Class]
	call := cmp.Or(class.Call, class.Operation)
	state := doing(class.State, call)
	if n := node.Ranks.Len(); n > 1 {
		state = number(n) + " " + state
	}
	if cells(state) > room+3 && call != "" {
		state = strings.Replace(state, stateWords(class.State)+" ", "", 1)
	}
	lines := []string{cmp.Or(name, count(class.Count, "process")), shorten(state, room+3)}
	path := foldedPath(class.Frames, class.Call)
	s := path[firstOwn(path)]
	if s.frame.Line > 0 && cells(s.String()) > room {
		s = step{name: shorten(s.at, room)}
	}
	if s.name != class.Call {
		lines = append(lines, s.fit(room).String())
	}
	return lines
}

type point struct{ X, Y float64 }

func (p point) plus(q point) point    { return point{p.X + q.X, p.Y + q.Y} }
func (p point) minus(q point) point   { return point{p.X - q.X, p.Y - q.Y} }
func (p point) times(f float64) point { return point{p.X * f, p.Y * f} }
func (p point) String() string        { return fmt.Sprintf("%.0f %.0f", p.X, p.Y) }

// A picture is the wait-for graph, laid out: the cause on the right, each cycle
// as a ring, and the others in columns by their distance from it.
type picture struct {
	Boxes         []box
	Arrows        []arrow
	Corner        point
	Width, Height int
	Dashed        bool // some arrow is
	// Needs is the narrowest of windowWidths in which it can be read, or 0 if it is too large for any.
	// In a narrower window the page lists the boxes.
	Needs int

	graph    analyze.Graph
	rings    map[int]point // the centre of the ring that a node is on
	low, top point         // the bounds of what is drawn
}

type box struct {
	Centre point
	Lines  []string
	Cause  bool
	Class  int
	Badge  badge
	Waits  []string // its arrows in words, for the list
}

type arrow struct {
	Path, Label, Title string
	At                 point // the label's middle
	Any                bool
}

func drawGraph(r *analyze.Report, badges map[int]badge) *picture {
	if len(r.Graph.Edges) == 0 {
		return nil
	}
	p := &picture{graph: r.Graph, rings: map[int]point{}, low: point{math.Inf(1), math.Inf(1)}, top: point{math.Inf(-1), math.Inf(-1)}}
	for _, node := range r.Graph.Nodes {
		p.Boxes = append(p.Boxes, box{Lines: nodeLines(r, node, boxRoom), Cause: node.Distance == 0, Class: node.Class, Badge: badges[node.Class]})
	}
	p.place()
	for _, b := range p.Boxes {
		p.cover(b.Centre, point{boxWidth / 2, boxHeight / 2})
	}
	for _, edge := range r.Graph.Edges {
		p.connect(edge)
		p.Boxes[edge.From].Waits = append(p.Boxes[edge.From].Waits, p.arrowText(edge))
	}
	p.Corner = p.low.minus(point{margin, margin})
	p.Width, p.Height = int(p.top.X-p.low.X+2*margin), int(p.top.Y-p.low.Y+2*margin)
	for _, window := range slices.Backward(windowWidths) {
		if float64(p.Width)*leastScale <= float64(window-pagePadding) && p.Height <= maxPictureHeight {
			p.Needs = window
		}
	}
	return p
}

// arrowText writes "for rank 9: MPI_Send tag 1".
func (p *picture) arrowText(edge analyze.Edge) string {
	text := "for " + p.Boxes[edge.To].Lines[0]
	if edge.Any {
		text += " or another"
	}
	return join(": ", text, edge.Label)
}

func (p *picture) cover(centre, half point) {
	p.low = point{min(p.low.X, centre.X-half.X), min(p.low.Y, centre.Y-half.Y)}
	p.top = point{max(p.top.X, centre.X+half.X), max(p.top.Y, centre.Y+half.Y)}
}

func (p *picture) linked(from, to int) bool {
	return slices.ContainsFunc(p.graph.Edges, func(e analyze.Edge) bool { return e.From == from && e.To == to })
}

// place stacks each column's groups about one axis. A group is a ring or a single node.
func (p *picture) place() {
	columns := map[int][][]int{}
	var ring []int
	closeRing := func() {
		if len(ring) > 0 {
			distance := p.graph.Nodes[ring[0]].Distance
			columns[distance], ring = append(columns[distance], ring), nil
		}
	}
	for i, node := range p.graph.Nodes {
		if !node.OnCycle {
			columns[node.Distance] = append(columns[node.Distance], []int{i})
			continue
		}
		if !slices.ContainsFunc(ring, func(on int) bool { return p.linked(on, i) || p.linked(i, on) }) {
			closeRing()
		}
		ring = append(ring, i)
	}
	closeRing()

	right := 0.0
	for _, distance := range slices.Sorted(maps.Keys(columns)) {
		groups := columns[distance]
		// In the order of what they wait for, so that few arrows cross.
		slices.SortStableFunc(groups, func(a, b []int) int { return cmp.Compare(p.targetHeight(a[0]), p.targetHeight(b[0])) })
		var size point
		for _, group := range groups {
			size = point{max(size.X, p.extent(group).X), size.Y + p.extent(group).Y}
		}
		// A tall column hangs down from the axis, so that the cause stays near the top.
		y := -min(size.Y, max(p.extent(groups[0]).Y, 4*(boxHeight+rowGap))) / 2
		for _, group := range groups {
			height := p.extent(group).Y
			p.placeGroup(group, point{right - size.X/2, y + height/2})
			y += height
		}
		right -= size.X + columnGap
	}
}

func (p *picture) targetHeight(node int) float64 {
	for _, edge := range p.graph.Edges {
		if edge.From == node && p.graph.Nodes[edge.To].Distance < p.graph.Nodes[node].Distance {
			return p.Boxes[edge.To].Centre.Y
		}
	}
	return 0
}

// radii returns the half axes of a ring on which n boxes and their labels have room.
func radii(n int) point {
	switch n {
	case 1:
		return point{}
	case 2:
		return point{0, boxHeight + 20}
	}
	scale := max(0.5/math.Sin(math.Pi/float64(n)), 0.7)
	return point{(boxWidth + 70) * scale, (boxHeight + 90) * scale}
}

// loopHeight is the room above a box for an arrow to itself.
const loopHeight = 50.0

func (p *picture) extent(group []int) point {
	size := radii(len(group)).times(2).plus(point{boxWidth, boxHeight + rowGap})
	if p.linked(group[0], group[0]) {
		size.Y += 2*loopHeight - rowGap
	}
	return size
}

func (p *picture) placeGroup(group []int, centre point) {
	radius, start := radii(len(group)), -math.Pi/2
	// A ring is turned so that a node which others wait for faces them.
	for _, edge := range p.graph.Edges {
		if at := slices.Index(group, edge.To); at >= 0 && len(group) > 2 && !slices.Contains(group, edge.From) {
			start = math.Pi - 2*math.Pi*float64(at)/float64(len(group))
			break
		}
	}
	for at, node := range group {
		sin, cos := math.Sincos(start + 2*math.Pi*float64(at)/float64(len(group)))
		p.Boxes[node].Centre = centre.plus(point{radius.X * cos, radius.Y * sin})
		if len(group) > 1 {
			p.rings[node] = centre
		}
	}
}

// border returns where the way from a box's centre to a point leaves the box.
func border(centre, towards point) point {
	way := towards.minus(centre)
	return centre.plus(way.times(min((boxWidth/2+3)/math.Abs(way.X), (boxHeight/2+3)/math.Abs(way.Y), 1)))
}

// connect adds an edge's arrow, a cubic curve from a over b and c to d.
func (p *picture) connect(edge analyze.Edge) {
	from, to := p.Boxes[edge.From].Centre, p.Boxes[edge.To].Centre
	label := shorten(edge.Label, labelRoom)
	half := point{labelCell * float64(cells(label)) / 2, 8}
	ring, onRing := p.rings[edge.From]
	other, toRing := p.rings[edge.To]

	var a, b, c, d, shift point
	switch {
	case edge.From == edge.To:
		a, d = from.plus(point{-30, -boxHeight / 2}), from.plus(point{50, -boxHeight/2 - 3})
		b, c, shift = a.plus(point{-10, -loopHeight + 10}), d.plus(point{10, -loopHeight + 10}), point{0, -10}
	case from.X+boxWidth < to.X && (!onRing || !toRing || ring != other):
		a, d = from.plus(point{boxWidth / 2, 0}), to.minus(point{boxWidth/2 + 3, 0})
		b, c, shift = point{(a.X + d.X) / 2, a.Y}, point{(a.X + d.X) / 2, d.Y}, point{0, -10}
	default:
		// Bent to the left of its way, which on a ring is outwards, and apart from the arrow back.
		way := to.minus(from)
		length := math.Hypot(way.X, way.Y)
		side := point{way.Y, -way.X}.times(1 / length)
		bend := from.plus(way.times(0.5)).plus(side.times(length * 0.18))
		if math.Abs(way.X) < 1 {
			bend = bend.plus(side.times(length * 0.4))
		}
		a, d = border(from, bend), border(to, bend)
		b, c = a.plus(bend.minus(a).times(0.6)), d.plus(bend.minus(d).times(0.6))
		// The label goes beside a steep arrow, and above or below a flat one.
		shift = point{math.Copysign(half.X+10, side.X), 0}
		if math.Abs(side.X) < 0.6 {
			shift = point{side.X * 2 * half.X, math.Copysign(half.Y+10, side.Y)}
		}
	}
	middle := a.plus(d).plus(b.plus(c).times(3)).times(1.0 / 8).plus(shift)
	p.cover(middle, half)
	p.Dashed = p.Dashed || edge.Any
	p.Arrows = append(p.Arrows, arrow{fmt.Sprintf("M%v C%v %v %v", a, b, c, d), label, edge.Label, middle, edge.Any})
}
