package text

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gonum.org/v1/gonum/graph/formats/dot"
	"gonum.org/v1/gonum/graph/formats/dot/ast"

	"hangdump/collect/internal/scan"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// STAT, the Stack Trace Analysis Tool, saves its merged call tree as a graph in DOT. A node
// is a frame, and the edge that leads to it has its ranks. It is read whole and not by
// lines, since a set of ranks can be longer than any line that the other formats keep.

const (
	maxTreeSize = 64 << 20
	// maxBraces bounds the nesting of subgraphs, which STAT does not write and the parser follows by recursion.
	maxBraces = 1 << 18
)

var errTreeTooLarge = fmt.Errorf("a tree of STAT's is read up to %d MiB; save one with less detail", maxTreeSize>>20)

// IsSTAT reports whether an input that begins so holds a tree of STAT's.
func IsSTAT(head []byte) bool {
	if !bytes.Contains(head, []byte("{")) {
		return false
	}
	_, graph, ok := strings.Cut(scrub(strings.ReplaceAll(string(head), "\x00", "")), "digraph ")
	return ok && containsAny(graph, `"stat_`, "=stat_", "labeljust=c,height=0.2")
}

// AddSTAT reads an input for which IsSTAT holds, with any text around the tree.
func (r *Reader) AddSTAT(src Source) error {
	decoded := transform.NewReader(src.Content, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	data, err := io.ReadAll(io.LimitReader(decoded, maxTreeSize+1))
	if err != nil {
		return err
	}
	if len(data) > maxTreeSize || bytes.Count(data, []byte("{")) > maxBraces {
		return errTreeTooLarge
	}
	graph, around := cutGraphs(scrub(string(data)))
	file, err := dot.ParseString(graph)
	if err != nil {
		return errors.New("its tree of STAT's is cut short or damaged; bring the whole .dot file")
	}
	in := newInput(r, src.Name)
	for _, g := range file.Graphs {
		in.growSTAT(newCallGraph(g))
	}
	return r.read(in, strings.NewReader(around))
}

// cutGraphs parts the graphs of a text from the rest, whose lines keep their numbers.
func cutGraphs(text string) (graphs, around string) {
	var inside, outside strings.Builder
	isInside := false
	for raw := range strings.Lines(text) {
		line, _ := unquote(strings.TrimSuffix(raw, "\n"))
		if isInside = isInside || strings.HasPrefix(skipBlanks(line), "digraph "); !isInside {
			outside.WriteString(raw)
			continue
		}
		inside.WriteString(line + "\n")
		outside.WriteString("\n")
		isInside = trimBlanks(line) != "}"
	}
	return inside.String(), outside.String()
}

// A callGraph is a tree of STAT's, by the ids of its nodes.
type callGraph struct {
	nodes    map[string]attributes
	children map[string][]call
	roots    []string
}

type call struct {
	to string
	attributes
}

type attributes map[string]string

func attributesOf(list []*ast.Attr) attributes {
	all := attributes{}
	for _, a := range list {
		if value := strings.TrimSuffix(strings.TrimPrefix(a.Val, `"`), `"`); value != "(null)" {
			all[a.Key] = strings.NewReplacer(`\<`, "<", `\>`, ">", `\{`, "{", `\}`, "}", `\"`, `"`, "\\\n", "").Replace(value)
		}
	}
	return all
}

func newCallGraph(g *ast.Graph) *callGraph {
	c := &callGraph{nodes: map[string]attributes{}, children: map[string][]call{}}
	var callers []string
	called := map[string]bool{}
	for _, statement := range g.Stmts {
		switch s := statement.(type) {
		case *ast.NodeStmt:
			c.nodes[s.Node.ID] = attributesOf(s.Attrs)
		case *ast.EdgeStmt:
			from, isNode := s.From.(*ast.Node)
			to, leadsToNode := s.To.Vertex.(*ast.Node)
			if !isNode || !leadsToNode || called[to.ID] { // one caller for each node leaves no cycle below a root
				continue
			}
			if called[to.ID] = true; c.children[from.ID] == nil {
				callers = append(callers, from.ID)
			}
			c.children[from.ID] = append(c.children[from.ID], call{to.ID, attributesOf(s.Attrs)})
		}
	}
	for _, id := range callers {
		if !called[id] {
			c.roots = append(c.roots, id)
		}
	}
	return c
}

// processes reads an edge's "[0-3,7]", or "127:[0](8001)" where STAT has kept only a count and one rank.
func (a attributes) processes() (set ranges.Set, count int) {
	label := cmp.Or(a["bv"], a["originallabel"], a["label"], a["count"]+":["+a["rep"]+"]")
	before, list, _ := strings.Cut(label, "[")
	list, _, _ = strings.Cut(list, "]")
	set, _ = ranges.Parse(list) // a list that was shortened names nobody
	if count = scan.Atoi(before); count > set.Len() {
		return ranges.Set{}, count
	}
	return set, max(set.Len(), 1)
}

// frames reads a node's "solve@/src/grid.c:88", "solve@0x4012a0" or "/lib/libmpi.so+0x1f2".
// STAT's viewer can join a chain of frames into one node.
func (a attributes) frames() (frames []frame) {
	label := a["label"]
	if label == "" || a["source"] != "" && !strings.Contains(label, `\n`) {
		label = a["function"] + "@" + a["source"] + ":" + strings.TrimPrefix(a["line"], ":")
	}
	for text := range strings.SplitSeq(label, `\n`) {
		f := frame{name: text}
		if at := strings.LastIndexByte(text, '@'); at >= 0 && !strings.Contains(text[at:], "GLIBC") {
			location, _, _ := strings.Cut(text[at+1:], "$") // the values of variables follow
			if f.name = text[:at]; strings.HasPrefix(location, "0x") {
				f.address, _, _ = cutAddress(location)
			} else {
				f.file, f.line = cutLine(location)
			}
		} else if module, offset, ok := strings.Cut(text, "+0x"); ok {
			f = frame{name: a["function"], module: module, relative: true}
			f.address, _ = cutHex(offset)
		}
		if f.name == "[unknown]" || f.name == "[empty]" {
			f.name = ""
		}
		frames = append(frames, f)
	}
	return frames
}

func (in *input) growSTAT(g *callGraph) {
	var all []ranges.Set
	for _, root := range g.roots { // which is "/", and no frame
		for _, first := range g.children[root] {
			set, count := first.processes()
			if label := g.nodes[first.to]["label"]; len(g.children[first.to]) == 0 && isTaskState(label) {
				in.noteTaskState(label, set, count)
			} else {
				in.growBranch(g, first, 0)
			}
			all = append(all, set)
		}
	}
	in.tree().prune(in, 0)
	if set := ranges.Union(all...); set.Equal(ranges.Between(0, set.Len()-1)) {
		in.size = set.Len()
	}
}

func (in *input) growBranch(g *callGraph, c call, depth int) {
	set, count := c.processes()
	for _, f := range g.nodes[c.to].frames() {
		in.tree().grow(in, f, branch{indent: depth, ranks: set, count: count}, &line{place: in.place})
		depth++
	}
	if depth >= maxDepth {
		return
	}
	var below []ranges.Set
	entered := 0
	for _, child := range g.children[c.to] {
		in.growBranch(g, child, depth)
		ranks, _ := child.processes()
		below, entered = append(below, ranks), entered+ranks.Len()
	}
	// Within MPI's progress loop a waiting rank is at another place in each sample.
	if entered > ranges.Union(below...).Len() && !in.tree().isInMPI(in, depth) {
		in.warn("STAT's tree shows some ranks on several paths, from several samples or threads. " +
			"Each is judged by its path into MPI, and may have moved.")
	}
}

// isTaskState reports whether a node tells why STAT has no stack of some ranks.
func isTaskState(label string) bool {
	return hasAnyPrefix(label, "[Task ", "[task_", "[Stackwalk", "[PC Attach", "[SW Attach", "StackWalker_Error", "[Missing", "[missing")
}

func (in *input) noteTaskState(label string, set ranges.Set, count int) {
	e := in.newEvent("", &line{text: label}, nobody)
	e.About.Ranks = set
	if number, _, ok := numberAfter(label, "[Task Crashed with Signal "); ok {
		e.Signal = signalNumbered(number)
		e.Kind = kindBySignal(snapshot.RankDied, e.Signal)
	} else if hasAnyPrefix(label, "[Task Exited", "[Task Terminated") {
		e.Kind = snapshot.RankExited
	} else if set.IsZero() {
		in.warn(fmt.Sprintf("STAT has no stack of %d processes: %s.", count, e.Text))
	} else {
		in.warn(fmt.Sprintf("STAT has no stack of the ranks %s: %s.", set, e.Text))
	}
	in.logEvent(e)
}
