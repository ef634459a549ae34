package report

import (
	"strings"

	"github.com/fatih/color"

	"hangdump/analyze"
)

// values writes every variable.
func (t terminal) values() {
	if len(t.report.Values) > 0 {
		t.lines("", t.paint("Variables", color.Bold))
	}
	for _, v := range t.report.Values {
		t.paragraphs(paragraph{indent: "  ", text: v.Name + " (" + declared(v) + "): " + valuesText(v, sentenceRoom)})
	}
}

// valuesOf writes the variables of one rank.
func (t terminal) valuesOf(world string, rank int) {
	heading := []string{"  Variables:"}
	for _, v := range t.report.Values {
		for _, held := range v.Values {
			if v.World == world && held.Ranks.Contains(rank) {
				t.lines(heading...)
				t.paragraphs(paragraph{indent: "    ", text: v.Name + " (" + declared(v) + "): " + valueText(held, "")})
				heading = nil
			}
		}
	}
}

// declared writes "integrate, model.c:23".
func declared(v analyze.Variable) string {
	function := v.Function
	if function == "" {
		function = "global"
	}
	return join(", ", function, v.File+numbered(":", v.Line), after("world ", v.World))
}

// valuesText writes "417 on ranks 0-2; 418 on rank 3".
func valuesText(v analyze.Variable, room int) string {
	var parts []string
	for _, held := range v.Values {
		parts = append(parts, valueText(held, namedRanks(held.Ranks, room)+numbered("pid ", held.PID)))
	}
	return strings.Join(parts, "; ")
}

func valueText(held analyze.Value, holders string) string {
	text, remark := held.Value, ""
	switch {
	case held.Max != "":
		text = held.Min + " to " + held.Max
	case text == "":
		return join(" on ", "changing too fast to be read", holders)
	}
	if held.Trend != analyze.TrendStill {
		remark = string(held.Trend)
	}
	if held.MaybeUnset {
		remark = join(", ", remark, "perhaps never set")
	}
	return join(", ", join(" on ", text, holders), remark)
}
