package report

import (
	"bufio"
	"fmt"
	"strings"

	"hangdump/analyze"
)

// dotRoom is the width of a label's line.
const dotRoom = 60

// renderDOT writes one graph with two clusters, since Graphviz draws a second graph over the first or not at all.
func renderDOT(w *bufio.Writer, r *analyze.Report, options Options) error {
	title := append(wrap(headline(r.Findings[0]), "", screenColumns), scope(r))
	if len(r.Missing) > 0 {
		title = append(title, count(len(r.Missing), "part")+" could not be read")
	}
	fmt.Fprintf(w, "digraph hangdump {\n\tgraph [label=%s, labelloc=t, fontname=Helvetica]\n", dotLabel(`\n`, title...))
	fmt.Fprintln(w, "\tnode [shape=box, style=\"rounded,filled\", fillcolor=white, fontname=Helvetica, fontsize=11]")
	fmt.Fprintln(w, "\tedge [fontname=Helvetica, fontsize=10]")
	if !options.Tree && len(r.Graph.Edges) > 0 {
		dotWaits(w, r)
	}
	dotTree(w, r, options.Full)
	fmt.Fprintln(w, "}")
	return nil
}

func dotWaits(w *bufio.Writer, r *analyze.Report) {
	fmt.Fprintln(w, "\tsubgraph cluster_waits {\n\t\tgraph [label=\"Who waits for whom\", color=gray]")
	for i, node := range r.Graph.Nodes {
		fmt.Fprintf(w, "\t\tw%d [label=%s%s]\n", i, dotLabel(`\n`, nodeLines(r, node, dotRoom)...), dotStress(node.Distance == 0))
	}
	for _, edge := range r.Graph.Edges {
		style := "solid"
		if edge.Any {
			style = "dashed"
		}
		fmt.Fprintf(w, "\t\tw%d -> w%d [label=%s, style=%s]\n", edge.From, edge.To, dotLabel(`\n`, " "+shorten(edge.Label, dotRoom)), style)
	}
	fmt.Fprintln(w, "\t}")
}

func dotTree(w *bufio.Writer, r *analyze.Report, full bool) {
	fmt.Fprintln(w, "\tsubgraph cluster_tree {\n\t\tgraph [label=\"Merged call tree\", color=gray]")
	fmt.Fprintf(w, "\t\tt0 [label=%s]\n", dotLabel(`\n`, count(r.Processes, unit(r))))
	last := 0
	var draw func(parent int, branches []*branch)
	draw = func(parent int, branches []*branch) {
		for _, b := range branches {
			var lines []string
			for _, s := range b.steps {
				lines = append(lines, s.fit(dotRoom).String())
			}
			if b.state != "" {
				lines = append(lines, "("+string(b.state)+")")
			}
			last++
			fmt.Fprintf(w, "\t\tt%d [label=%s%s]\n", last, dotLabel(`\l`, lines...), dotStress(b.suspect))
			members := fmt.Sprintf(" %s (%s)", membersOf(b.ranks, b.pids, sentenceRoom), number(b.count))
			fmt.Fprintf(w, "\t\tt%d -> t%d [label=%s]\n", parent, last, dotLabel(`\n`, members))
			draw(last, b.children)
		}
	}
	all, _ := foremost(r.Classes, unlimited)
	draw(0, callTree(r, all, full))
	fmt.Fprintln(w, "\t}")
}

func dotStress(stressed bool) string {
	if stressed {
		return `, color="#d55e00", fillcolor="#fbe9dc", penwidth=2`
	}
	return ""
}

// dotLabel quotes lines, each with the given ending. Graphviz reads backslash
// escapes and HTML entities in a label, and refuses long strings.
func dotLabel(ending string, lines ...string) string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")
	quoted := make([]string, len(lines))
	for i, line := range lines {
		quoted[i] = `"` + escape.Replace(line) + ending + `"`
	}
	return strings.Join(quoted, " + ")
}
