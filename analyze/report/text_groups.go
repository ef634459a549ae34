package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fatih/color"

	"hangdump/analyze"
)

const groupColumn = 18

// A groupTable has a row for each position in some process groups.
type groupTable struct {
	terminal
	rows         []groupRow
	name, ranks  int // the columns' widths
	severalKinds bool
}

type groupRow struct {
	name string // only in a group's first row
	analyze.Position
}

// tellingGroups leaves out those that are at rest, unless there is nothing else to show.
func tellingGroups(r *analyze.Report) []analyze.Group {
	return slices.DeleteFunc(slices.Clone(r.Groups), func(g analyze.Group) bool { return g.AtRest() && len(r.Classes) > 0 })
}

// groupsOf returns those in which a rank has a position.
func groupsOf(r *analyze.Report, rank int) []analyze.Group {
	return slices.DeleteFunc(slices.Clone(r.Groups), func(g analyze.Group) bool {
		return !slices.ContainsFunc(g.Positions, func(p analyze.Position) bool { return p.Ranks.Contains(rank) })
	})
}

// tableOf gives a group's name so much room.
func (t terminal) tableOf(groups []analyze.Group, room int) groupTable {
	tab := groupTable{terminal: t, name: len("GROUP"), ranks: len("RANKS")}
	tab.severalKinds = slices.ContainsFunc(groups, func(g analyze.Group) bool { return g.Library != groups[0].Library })
	for _, g := range groups {
		name := tab.nameOf(g)
		if cells(name) > room {
			name = head(name, room-len(ellipsis)) + ellipsis
		}
		for _, p := range g.Positions {
			tab.rows = append(tab.rows, groupRow{name, p})
			tab.name, tab.ranks = max(tab.name, cells(name)), max(tab.ranks, len(membersOf(p.Ranks, nil, ranksColumn)))
			name = ""
		}
	}
	return tab
}

func (t groupTable) nameOf(g analyze.Group) string {
	name := join(" ", g.Name, g.Description)
	if t.severalKinds {
		name = g.Library + " " + name
	}
	return join(": ", tail(g.World, worldColumn), name)
}

func (t groupTable) heading() string {
	return t.paint(pad("GROUP", t.name+2)+pad("RANKS", t.ranks+2)+"COLLECTIVE", color.Faint)
}

// row returns a line of at most so many columns.
func (t groupTable) row(i, columns int) string {
	row := t.rows[i]
	name, ranks := pad(row.name, t.name+2), pad(membersOf(row.Ranks, nil, ranksColumn), t.ranks+2)
	parts := positionParts(row.Position, t.report.Samples > 0)
	for len(parts) > 1 && cells(name+ranks+join(", ", parts...)) > columns {
		parts = parts[:len(parts)-1]
	}
	text := shorten(join(", ", parts...), columns-cells(name+ranks))
	if row.Suspect {
		ranks = t.paint(ranks, color.Bold, color.FgRed)
	}
	return name + ranks + text
}

// positionParts gives "in #4 all_reduce", "Float[2,3]", "for 12s" and "train.py:58", the most telling first.
func positionParts(p analyze.Position, live bool) []string {
	call, when, age := p.Operation, "after ", ""
	switch {
	case p.Peer != nil && strings.HasPrefix(call, "send"):
		call += " to rank " + strconv.Itoa(*p.Peer)
	case p.Peer != nil:
		call += " from rank " + strconv.Itoa(*p.Peer)
	case p.Sequence != nil && *p.Sequence == 0:
		return []string{"none yet"}
	case p.Sequence != nil:
		call = join(" ", "#"+strconv.Itoa(*p.Sequence), call)
	case call == "":
		return []string{"none pending"}
	}
	if p.Seconds >= 1 {
		age = time.Duration(p.Seconds * float64(time.Second)).Round(time.Second).String()
	}
	switch {
	case p.Pending:
		when, age = "in ", after("for ", age)
	case age != "":
		age += " ago"
	case !live:
		when = "last " // a dump does not say whether it succeeded
	}
	tensor, place := "", ""
	if p.DataType != "" {
		tensor = p.DataType + strings.ReplaceAll(fmt.Sprint(p.Shape), " ", ",")
	}
	if p.Line > 0 {
		place = p.File + ":" + strconv.Itoa(p.Line)
	}
	return []string{when + call, tensor, age, place}
}

// write writes the whole table, if it has any row.
func (t groupTable) write() {
	if len(t.rows) > 0 {
		t.lines("", t.paint("Process groups", color.Bold), t.heading())
	}
	for i := range t.rows {
		t.lines(t.row(i, unlimited))
	}
}
