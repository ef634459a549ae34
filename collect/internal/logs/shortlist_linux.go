package logs

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"hangdump/collect/snapshot"
)

const (
	maxOfSeries = 4
	maxOfRank   = 12 // files, in one folder or by one pattern
)

// A shortlist keeps a few of very many files without looking at any. A rank's
// files whose names differ only in their numbers are a series, of which the last
// are taken for the newest.
type shortlist map[seriesKey]*series

type seriesKey struct {
	rank  int
	shape uint64
}

type series struct {
	rank  int
	isLog bool
	names []string // the last, in descending order
	total int
}

func (s shortlist) add(rank int, name string) {
	key := seriesKey{rank, snapshot.Shape(name)}
	files := s[key]
	if files == nil {
		files = &series{rank: rank, isLog: isLogName(name)}
		s[key] = files
	}
	files.total++
	descending := func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(b, a)) }
	if at, _ := slices.BinarySearchFunc(files.names, name, descending); at < maxOfSeries {
		files.names = slices.Insert(files.names, at, name)
		files.names = files.names[:min(len(files.names), maxOfSeries)]
	}
}

// pick returns each rank's likeliest logs, and whether those are all its logs.
func (s shortlist) pick() (picked []logFile, complete bool) {
	complete = true
	taken := map[int]int{} // by rank
	for _, files := range slices.SortedFunc(maps.Values(s), likeliestFirst) {
		if !files.isLog && files.total > maxOfSeries { // results, one for each step
			continue
		}
		names := files.names[:min(len(files.names), maxOfRank-taken[files.rank])]
		for _, name := range names {
			picked = append(picked, logFile{name: name, rank: files.rank, isLog: files.isLog})
		}
		taken[files.rank] += len(names)
		if files.isLog && len(names) < files.total {
			complete = false
		}
	}
	return picked, complete
}

// likeliestFirst puts names of logs before others, and short series before long ones.
func likeliestFirst(a, b *series) int {
	switch {
	case a.isLog && !b.isLog:
		return -1
	case b.isLog && !a.isLog:
		return 1
	}
	return cmp.Or(a.total-b.total, strings.Compare(a.names[0], b.names[0]))
}
