package report

import (
	"cmp"
	"slices"

	"hangdump/analyze"
)

// A badge stands for a class in every view: a colour, and a letter for those who cannot tell colours apart.
type badge struct {
	Letter string
	Colour string // a class of the style sheet
}

// The colours of suspects, and those of the other classes, the calmest first.
var (
	warmColours = []string{"vermilion", "orange", "purple"}
	coolColours = []string{"sky", "green", "blue", "yellow", "indigo", "olive", "mint", "pale"}
)

// largestOthers returns the classes that are not blamed and get a colour, the largest first.
func largestOthers(r *analyze.Report) []int {
	var others []int
	for i, class := range r.Classes {
		if !blamed(r, class) {
			others = append(others, i)
		}
	}
	slices.SortStableFunc(others, func(a, b int) int { return cmp.Compare(r.Classes[b].Count, r.Classes[a].Count) })
	return others[:min(len(others), len(coolColours))]
}

// badgesOf chooses at most n classes for a page, and returns their badges by index. They are
// the largest, which fill the map, and then the first. Only small classes share grey.
func badgesOf(r *analyze.Report, n int) map[int]badge {
	badges := map[int]badge{}
	for at, i := range largestOthers(r) {
		badges[i] = badge{Colour: coolColours[at]}
	}
	lettered, suspects := 0, 0
	for i, class := range r.Classes {
		b, chosen := badges[i]
		switch {
		case chosen:
		case len(badges) >= n:
			continue
		case blamed(r, class):
			b.Colour = warmColours[suspects%len(warmColours)]
			suspects++
		default:
			b.Colour = "grey"
		}
		badges[i] = badge{letter(lettered), b.Colour}
		lettered++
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
