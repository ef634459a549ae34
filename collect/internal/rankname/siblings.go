package rankname

import (
	"path/filepath"
	"slices"
	"strings"

	"hangdump/collect/internal/scan"
	"hangdump/collect/snapshot"
)

// OfSiblings returns the rank of each of some files that were brought together, or NoRank.
// A bare number is a rank only in a series of names that differ in nothing but their numbers.
func OfSiblings(paths []string) []int {
	ranks, all := make([]int, len(paths)), map[string]*series{}
	for i, path := range paths {
		rank, confidence := OfFile(path, 0)
		if ranks[i] = rank; confidence == Certain || confidence == None {
			continue
		}
		stem := strings.Map(dropDigit, filepath.Base(path))
		if all[stem] == nil {
			all[stem] = &series{stem: stem}
		}
		s := all[stem]
		s.files, s.numbers, s.confidence = append(s.files, i), append(s.numbers, rank), max(s.confidence, confidence)
		s.padded = s.padded || isPadded(filepath.Base(path), rank)
	}
	for _, s := range all {
		if !s.countsRanks() {
			for _, i := range s.files {
				ranks[i] = snapshot.NoRank
			}
		}
	}
	return ranks
}

func dropDigit(c rune) rune {
	if c >= '0' && c <= '9' {
		return -1
	}
	return c
}

// isPadded reports whether a name has the number with zeros before it, as programs write ranks.
func isPadded(name string, number int) bool {
	return slices.ContainsFunc(scan.AppendTokens(nil, name, scan.Runs), func(t scan.Token) bool {
		return len(t.Text) > 1 && t.Text[0] == '0' && scan.Atoi(t.Text) == number
	})
}

// A series is the files whose names differ only in numbers.
type series struct {
	stem           string
	files, numbers []int
	confidence     Confidence
	padded         bool
}

// perRankWords are in the names of the files that people and programs write for each rank.
var perRankWords = []string{"stack", "bt", "trace", "gdb", "spy", "dump", "log", "out", "err"}

func (s *series) countsRanks() bool {
	const smallJob, sparsest = 1000, 8
	n, highest := len(s.numbers), slices.Max(s.numbers)
	switch {
	case len(slices.Compact(slices.Sorted(slices.Values(s.numbers)))) < n:
		return false
	case s.confidence == Likely:
		return true
	case n == 1, strings.Contains(s.stem, "()"): // a browser's "stack(1).txt"
		return false
	case s.confidence == Possible: // another number in the name may as well be the rank
		return slices.Min(s.numbers) == 0 && highest < sparsest*n
	case s.padded, highest < sparsest*n:
		return true
	}
	stem := strings.ToLower(s.stem)
	return highest < smallJob && slices.ContainsFunc(perRankWords, func(word string) bool { return strings.Contains(stem, word) })
}
