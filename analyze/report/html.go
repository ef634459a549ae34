package report

import (
	"bufio"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"strings"
	"sync"

	"hangdump/analyze"
)

var (
	//go:embed page/page.html
	pageTemplate string
	//go:embed page/page.css
	pageStyle string
	//go:embed page/map.js
	mapScript string
	//go:embed page/page.js
	pageScript string
)

// Bounds that keep a page small enough to mail. The option Full lifts them.
const (
	pageClasses = 60
	pageItems   = 100 // of any other list
	pageRoom    = 160 // for a name
)

// A page is what the template shows.
type page struct {
	*analyze.Report
	Scope   string
	Picture *picture
	Map     *rankMap
	Cards   []card
	Tree    []*branch
	Notes   []string // on what the page leaves out

	Policy string
	Style  template.CSS
	Script template.JS
}

// A card is a class on the page.
type card struct {
	analyze.Class
	Index  int
	Badge  badge
	Path   []step
	Source *excerpt // of the user's innermost frame
}

// A badge stands for a class in every view: a colour, and a letter for those who cannot tell colours apart.
type badge struct {
	Letter string
	Colour string // a class of the style sheet
}

func renderHTML(w *bufio.Writer, r *analyze.Report, options Options) error {
	classes, items, room := pageClasses, pageItems, pageRoom
	if options.Full {
		classes, items, room = unlimited, unlimited, unlimited
	}
	script := mapScript + pageScript
	p := &page{
		Scope: scope(r), Map: mapRanks(r),
		// Should a stranger's text ever become markup, it still could run and fetch nothing.
		Policy: fmt.Sprintf("default-src 'none'; style-src '%s'; script-src '%s'", digest(pageStyle), digest(script)),
		Style:  template.CSS(pageStyle), Script: template.JS(script), //nolint:gosec // our own files
	}
	source := &sources{folder: options.Source, files: map[string]sourceFile{}}
	chosen, largest := foremost(r.Classes, classes)
	badges := badgesOf(r, chosen, largest)
	paths := classPaths(r.Classes)
	for _, i := range chosen {
		c := card{Class: r.Classes[i], Index: i, Badge: badges[i], Path: paths[i]}
		c.Source = source.around(c.Path[firstOwn(c.Path)].frame)
		p.Cards = append(p.Cards, c)
	}
	p.Picture, p.Tree = drawGraph(r, badges), callTree(r, chosen, options.Full)

	if len(p.Tree) > 1 && r.Classes[0].World == "" {
		p.Tree = []*branch{trunk(p.Tree)}
	}

	shown := *r
	p.Report = &shown
	p.leaveOut(len(r.Classes)-len(chosen), "class")
	shown.Findings = clip(p, r.Findings, items, "finding")
	shown.Waits = clip(p, r.Waits, items, "wait")
	shown.Values = clip(p, r.Values, items, "variable")
	shown.Missing = clip(p, r.Missing, items, "missing part")
	shown.Warnings = clip(p, r.Warnings, items, "warning")
	if options.Source != nil && !source.found {
		p.Notes = append(p.Notes, "The folder given with --source has none of the call sites.")
	}

	t, err := template.New("page").Funcs(pageFunctions(r, badges, source, room)).Parse(pageTemplate)
	if err != nil {
		return err
	}
	return t.Execute(w, p)
}

func (p *page) leaveOut(n int, noun string) {
	if n > 0 {
		p.Notes = append(p.Notes, "This page leaves out "+count(n, noun)+"; --full makes one that has all.")
	}
}

func clip[T any](p *page, all []T, n int, noun string) []T {
	p.leaveOut(len(all)-n, noun)
	return all[:min(n, len(all))]
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}

// badgesOf gives suspects the warm colours of the Okabe-Ito palette, and the
// largest class the calmest.
func badgesOf(r *analyze.Report, chosen []int, largest int) map[int]badge {
	warm, cool := []string{"vermilion", "orange", "purple"}, []string{"blue", "yellow", "green"}
	badges, suspects := map[int]badge{}, 0
	for at, i := range chosen {
		b := badge{letter(at), "grey"}
		switch {
		case blamed(r, r.Classes[i]):
			b.Colour = warm[suspects%len(warm)]
			suspects++
		case at == largest:
			b.Colour = "sky"
		case len(cool) > 0:
			b.Colour, cool = cool[0], cool[1:]
		}
		badges[i] = b
	}
	return badges
}

// letter counts A to Z, then AA: a number would be taken for a rank.
func letter(n int) string {
	last := string(rune('A' + n%26))
	if n < 26 {
		return last
	}
	return letter(n/26-1) + last
}

// A stepView is a step with fields that a template can read.
type stepView struct {
	Name, At string
	Role     analyze.Role
}

// A branchView is a branch with fields that a template can read.
type branchView struct {
	Steps            []step
	Members, Classes string
	Count            int
	State            analyze.State
	Badges           []badge // of a leaf's classes
	Children         []*branch
}

func pageFunctions(r *analyze.Report, badges map[int]badge, source *sources, room int) template.FuncMap {
	const setRoom = 48
	return template.FuncMap{
		"number":  number,
		"count":   count,
		"source":  source.around,
		"frame":   stepOf,
		"unit":    sync.OnceValue(func() string { return unit(r) }),
		"hosts":   func(hosts string) string { return shorten(hosts, setRoom) },
		"members": func(c analyze.Class) string { return membersOf(c.Ranks, c.PIDs, ranksColumn+2) },
		"suspects": func(f analyze.Finding) string {
			return who(f.Suspects, f.World, f.Hosts, setRoom)
		},
		"blame": func(c analyze.Class) string {
			if blamed(r, c) {
				return "suspect"
			}
			return after("suspect: ", namedRanks(suspectsIn(r, c), ranksColumn))
		},
		"waiters":  func(w analyze.Wait) string { return who(w.Ranks, w.World, "", setRoom) },
		"wait":     func(w analyze.Wait) string { return waitText(w, setRoom) },
		"declared": declared,
		"held":     func(v analyze.Variable) string { return valuesText(v, setRoom) },
		"missing":  func(m analyze.Missing) string { return missingText(m, setRoom) },
		"step": func(s step) stepView {
			s = s.fit(room)
			return stepView{s.name, s.at, s.frame.Role}
		},
		"branch": func(b *branch) branchView {
			view := branchView{
				Steps: b.steps, Count: b.count, State: b.state, Children: b.children,
				Members: membersOf(b.ranks, b.pids, sentenceRoom), Classes: strings.Trim(fmt.Sprint(b.classes), "[]"),
			}
			for _, i := range b.classes {
				if len(b.children) == 0 {
					view.Badges = append(view.Badges, badges[i])
				}
			}
			return view
		},
	}
}
