package snapshot

import (
	"cmp"
	"slices"

	"hangdump/collect/ranges"
)

// JoinValueRows takes rows of one variable, and returns them sorted by value, with each distinct reading
// once. Past about limit rows, the ordinary values become one range. It leaves its input as it is.
func JoinValueRows(rows []ValueRow, limit int) []ValueRow {
	type key struct {
		Reading
		max Value
		pid int
	}
	index := map[key]int{}
	var joined []ValueRow
	var sets [][]ranges.Set
	for _, row := range rows {
		at := intern(&index, key{row.Reading, row.Max, row.PID}, func() int {
			joined, sets = append(joined, row), append(sets, nil)
			return len(joined) - 1
		})
		sets[at] = append(sets[at], row.Ranks)
	}
	for i := range joined {
		if len(sets[i]) > 1 {
			joined[i].Ranks = ranges.Union(sets[i]...)
		}
	}
	slices.SortStableFunc(joined, func(a, b ValueRow) int {
		return cmp.Or(a.Value.Compare(b.Value), cmp.Compare(a.Ranks.Min(), b.Ranks.Min()))
	})
	if len(joined) <= limit {
		return joined
	}
	return foldValueRows(joined, limit)
}

// foldValueRows keeps what could stand out: values that are not finite, zero, the extremes, and the commonest.
func foldValueRows(sorted []ValueRow, limit int) []ValueRow {
	const extremes = 2
	var kept, ordinary []ValueRow
	for _, row := range sorted {
		special := !row.Value.IsFinite() || row.Value.Float() == 0 && row.Max.Kind == NoValue
		if special || row.Ranks.IsZero() || row.Value.Kind != sorted[len(sorted)-1].Value.Kind {
			kept = append(kept, row)
		} else {
			ordinary = append(ordinary, row)
		}
	}
	if len(ordinary) <= 2*extremes+2 {
		return sorted
	}
	kept = slices.Concat(kept, ordinary[:extremes], ordinary[len(ordinary)-extremes:])
	middle := ordinary[extremes : len(ordinary)-extremes]
	slices.SortStableFunc(middle, func(a, b ValueRow) int { return cmp.Compare(b.shared(), a.shared()) })
	for len(kept) < limit-1 && len(middle) > 2 && middle[0].shared() > 1 {
		kept, middle = append(kept, middle[0]), middle[1:]
	}

	span, sets := middle[0], make([]ranges.Set, len(middle))
	span.Max = span.Highest()
	for i, row := range middle {
		if row.Value.Compare(span.Value) < 0 {
			span.Value = row.Value
		}
		if row.Highest().Compare(span.Max) > 0 {
			span.Max = row.Highest()
		}
		if row.Trend.Moves() {
			span.Trend = Varying
		} else if !span.Trend.Moves() {
			span.Trend = min(span.Trend, row.Trend)
		}
		span.Uses |= row.Uses
		sets[i] = row.Ranks
	}
	span.Ranks = ranges.Union(sets...)
	kept = append(kept, span)
	slices.SortStableFunc(kept, func(a, b ValueRow) int { return a.Value.Compare(b.Value) })
	return kept
}

// shared returns how many ranks are known to hold one value.
func (r ValueRow) shared() int {
	if r.Max.Kind != NoValue {
		return 0
	}
	return r.Ranks.Len()
}

// Highest returns the greatest value that the row stands for.
func (r ValueRow) Highest() Value {
	if r.Max.Kind != NoValue {
		return r.Max
	}
	return r.Value
}
