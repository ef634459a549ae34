package report

import (
	"cmp"
	"fmt"
	"html/template"
	"strings"
	"sync"

	"hangdump/analyze"
	"hangdump/collect/ranges"
)

// The room for a set of ranks or hosts that is shown, and for one that a click selects.
const setRoom, linkRoom = 48, 2000

// A stepView is a step with fields that a template and the script can read.
type stepView struct {
	Name string       `json:"name"`
	At   string       `json:"at,omitempty"`
	Role analyze.Role `json:"role"`
	Mark string       `json:"mark,omitempty"` // in a whole stack
}

func viewStep(s step, room int) stepView {
	s = s.fit(room)
	view := stepView{s.name, s.at, s.frame.Role, s.mark()}
	if s.frame.Inlined {
		view.Mark = " (inlined)" + view.Mark
	}
	return view
}

// A branchView is a branch with fields that a template can read.
type branchView struct {
	Steps            []step
	Members, Classes string
	Count            int
	State            string
	Badges           []badge // of a leaf's classes
	Children         []*branch
}

func viewBranch(b *branch, badges map[int]badge) branchView {
	view := branchView{
		Steps: b.steps, Count: b.count, State: activity(b.state, ""), Children: b.children,
		Members: membersTitle(b.ranks, b.pids, b.count, sentenceRoom), Classes: strings.Trim(fmt.Sprint(b.classes), "[]"),
	}
	for _, i := range b.classes {
		if len(b.children) == 0 {
			view.Badges = append(view.Badges, badges[i])
		}
	}
	return view
}

// A ranksView is some ranks in a table, which a click selects if Link spells them all.
type ranksView struct{ Name, Link, World string }

func viewRanks(set ranges.Set, world string) ranksView {
	view := ranksView{who(set, world, "", ranksColumn), shortRanks(set, linkRoom), world}
	if strings.HasSuffix(view.Link, ellipsis) {
		view.Link = ""
	}
	return view
}

// membersTitle names processes by rank, or else by pid.
func membersTitle(set ranges.Set, pids []int, n, room int) string {
	switch {
	case !set.IsZero():
		return namedRanks(set, room)
	case len(pids) > 0:
		return membersOf(set, pids, room)
	case n == 1:
		return "rank not known"
	}
	return "ranks not known"
}

// activity is doing, but empty where a dump shows neither a state nor a call.
func activity(state analyze.State, call string) string {
	if state == analyze.StateUnknown && call == "" {
		return ""
	}
	return doing(state, call)
}

// stackOwner names the member whose stack a class shows, unless it is the only one.
func stackOwner(c analyze.Class) string {
	if c.Count == 1 || len(c.Members) == 0 {
		return ""
	}
	return cmp.Or(namedRanks(ranges.Of(c.Members[0].Rank), setRoom), numbered("pid ", c.Members[0].PID), "one of them")
}

func pageFunctions(r *analyze.Report, badges map[int]badge, source *sources, room int) template.FuncMap {
	return template.FuncMap{
		"count":   count,
		"source":  source.around,
		"frame":   stepOf,
		"owner":   stackOwner,
		"state":   func(state analyze.State) string { return activity(state, "") },
		"ranks":   viewRanks,
		"step":    func(s step) stepView { return viewStep(s, room) },
		"branch":  func(b *branch) branchView { return viewBranch(b, badges) },
		"thread":  func(t analyze.Thread) string { return threadTitle(t.Count, t.Name, activity(t.State, ""), false) },
		"unit":    sync.OnceValue(func() string { return unit(r) }),
		"hosts":   func(hosts string) string { return shorten(hosts, setRoom) },
		"members": func(c analyze.Class) string { return membersTitle(c.Ranks, c.PIDs, c.Count, ranksColumn+2) },
		"suspects": func(f analyze.Finding) string {
			return who(f.Suspects, f.World, f.Hosts, setRoom)
		},
		"blame": func(c analyze.Class) string {
			if blamed(r, c) {
				return "suspect"
			}
			return after("suspect: ", namedRanks(suspectsIn(r, c), ranksColumn))
		},
		"allSuspects": func(p analyze.Position) bool { return p.Suspect && p.Ranks.Minus(r.Findings[0].Suspects).IsZero() },
		"groupName":   func(g analyze.Group) string { return shorten(join(" ", "Group", g.Name, g.Description), room) },
		"groupScope":  func(g analyze.Group) string { return join(", ", g.Library, who(g.Members, g.World, "", setRoom)) },
		"position":    func(p analyze.Position) string { return join(", ", positionParts(p, r.Samples > 0)...) },
		"wait":        func(w analyze.Wait) string { return waitText(w, setRoom) },
		"unreceived":  unreceivedText,
		"declared":    declared,
		"held":        func(v analyze.Value) string { return valueText(v, "") },
		"missing":     func(m analyze.Missing) string { return missingText(m, setRoom) },
	}
}
