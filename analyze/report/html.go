package report

import (
	"bufio"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"maps"
	"slices"
	"strings"

	"hangdump/analyze"
)

var (
	//go:embed page/page.html
	pageTemplate string
	//go:embed page/page.css
	pageStyle string
	//go:embed page/notation.js
	notationScript string
	//go:embed page/job.js
	jobScript string
	//go:embed page/map.js
	mapScript string
	//go:embed page/search.js
	searchScript string
	//go:embed page/page.js
	pageScript string
)

// Bounds that keep a page small enough to mail. The option Full lifts them.
const (
	pageClasses = 60
	pageItems   = 100     // of any other list
	pageRoom    = 160     // for a name
	pageStacks  = 700_000 // bytes for the ranks' own stacks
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
	Ticket  string   // the verdict as plain text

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

func renderHTML(w *bufio.Writer, r *analyze.Report, options Options) error {
	classes, items, room, stacks := pageClasses, pageItems, pageRoom, pageStacks
	if options.Full {
		classes, items, room, stacks = unlimited, unlimited, unlimited, unlimited
	}
	script := notationScript + jobScript + mapScript + searchScript + pageScript
	p := &page{
		Scope: scope(r), Map: mapRanks(r, newGallery(r, stacks, room)),
		// Should a stranger's text ever become markup, it still could run and fetch nothing.
		Policy: fmt.Sprintf("default-src 'none'; style-src '%s'; script-src '%s'", digest(pageStyle), digest(script)),
		Style:  template.CSS(pageStyle), Script: template.JS(script), //nolint:gosec // our own files
	}
	source := &sources{folder: options.Source, files: map[string]sourceFile{}}
	badges := badgesOf(r, classes)
	chosen := slices.Sorted(maps.Keys(badges))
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
	shown.Groups = clip(p, r.Groups, items, "process group")
	shown.Waits = clip(p, r.Waits, items, "wait")
	shown.Unreceived = clip(p, r.Unreceived, items, "unreceived message")
	shown.Values = clip(p, r.Values, items, "variable")
	shown.Missing = clip(p, r.Missing, items, "missing part")
	shown.Warnings = clip(p, r.Warnings, items, "warning")
	if options.Source != nil && !source.found {
		p.Notes = append(p.Notes, "The folder given with --source has none of the call sites.")
	}

	p.Ticket = ticket(&shown)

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

// ticket returns the whole verdict as plain text, with what it could not see.
func ticket(r *analyze.Report) string {
	var text strings.Builder
	t := terminal{bufio.NewWriter(&text), r, Options{}}
	t.verdict()
	t.paragraphs(evidence(r.Findings[0])...)
	t.paragraphs(nextSteps(r.Findings[0])...)
	for _, finding := range r.Findings[1:] {
		t.paragraphs(paragraph{label: "Also:", text: headline(finding)})
	}
	t.notes()
	_ = t.Flush() // a Builder takes all
	return text.String()
}
