// Package ranges holds sets of ranks and lists of hosts in the compact forms
// that schedulers print: "0-3,7" and "node[01-16]".
package ranges

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// MaxRanks bounds rank numbers, far above any real job, so that a damaged
// input cannot ask for unbounded work.
const MaxRanks = 1 << 24

// A Span is the ranks from First to Last, both included.
type Span struct{ First, Last int }

// A Set is an immutable set of ranks. The zero value is empty.
type Set struct {
	spans []Span // ascending, with a gap between any two
}

// Of returns the set of the given ranks, in any order. Negative numbers stand
// for "no rank" and are left out.
func Of(ranks ...int) Set {
	var b Builder
	for _, rank := range ranks {
		b.Add(rank)
	}
	return b.Set()
}

// A Builder makes a set rank by rank, with no memory for a rank that follows
// its neighbour. The zero value is ready.
type Builder struct{ spans []Span }

// Add takes a rank as Of does.
func (b *Builder) Add(rank int) {
	switch last := len(b.spans) - 1; {
	case rank < 0:
	case last >= 0 && b.spans[last].First-1 <= rank && rank <= b.spans[last].Last+1:
		b.spans[last] = Span{min(b.spans[last].First, rank), max(b.spans[last].Last, rank)}
	default:
		b.spans = append(b.spans, Span{rank, rank})
	}
}

// Set returns the ranks that were added, and leaves the Builder empty.
func (b *Builder) Set() Set {
	set := normal(b.spans)
	b.spans = nil
	return set
}

// Between returns the ranks from first to last, both included.
func Between(first, last int) Set {
	if first = max(first, 0); last < first {
		return Set{}
	}
	return Set{[]Span{{first, last}}}
}

// normal sorts and joins spans in place.
func normal(spans []Span) Set {
	if len(spans) == 0 {
		return Set{}
	}
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a.First, b.First) })
	joined := spans[:1]
	for _, span := range spans[1:] {
		if last := &joined[len(joined)-1]; span.First <= last.Last+1 {
			last.Last = max(last.Last, span.Last)
		} else {
			joined = append(joined, span)
		}
	}
	return Set{joined}
}

// Parse reads the form that String writes. Blanks around numbers are allowed.
func Parse(text string) (Set, error) {
	if strings.TrimSpace(text) == "" {
		return Set{}, nil
	}
	var spans []Span
	for part := range strings.SplitSeq(text, ",") {
		span, ok := parseSpan(part, MaxRanks)
		if !ok {
			return Set{}, fmt.Errorf("%.40q is no rank or range of ranks: write them like 0-3,7, each below %d", part, MaxRanks)
		}
		spans = append(spans, span)
	}
	return normal(spans), nil
}

// parseSpan reads "3" or "3-7", with numbers below limit.
func parseSpan(text string, limit uint64) (Span, bool) {
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, err1 := strconv.ParseUint(strings.TrimSpace(from), 10, 63)
	last, err2 := strconv.ParseUint(strings.TrimSpace(to), 10, 63)
	return Span{int(first), int(last)}, err1 == nil && err2 == nil && first <= last && last < limit
}

// String returns the set as "0-3,7".
func (s Set) String() string {
	var text []byte
	for i, span := range s.spans {
		if i > 0 {
			text = append(text, ',')
		}
		text = strconv.AppendInt(text, int64(span.First), 10)
		if span.Last > span.First {
			text = strconv.AppendInt(append(text, '-'), int64(span.Last), 10)
		}
	}
	return string(text)
}

// MarshalText writes the set as String does.
func (s Set) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads the set as Parse does.
func (s *Set) UnmarshalText(text []byte) (err error) {
	*s, err = Parse(string(text))
	return err
}

// IsZero reports whether the set is empty.
func (s Set) IsZero() bool { return len(s.spans) == 0 }

// Equal reports whether both sets hold the same ranks.
func (s Set) Equal(other Set) bool { return slices.Equal(s.spans, other.spans) }

// Len returns the number of ranks.
func (s Set) Len() int {
	n := 0
	for _, span := range s.spans {
		n += span.Last - span.First + 1
	}
	return n
}

// Min returns the lowest rank, or -1 for the empty set.
func (s Set) Min() int {
	if s.IsZero() {
		return -1
	}
	return s.spans[0].First
}

// Contains reports whether rank is in the set.
func (s Set) Contains(rank int) bool {
	i := search(s.spans, rank)
	return i < len(s.spans) && s.spans[i].First <= rank
}

// search returns the index of the first span that does not end before rank.
func search(spans []Span, rank int) int {
	i, _ := slices.BinarySearchFunc(spans, rank, func(span Span, rank int) int { return cmp.Compare(span.Last, rank) })
	return i
}

// Spans yields the runs of consecutive ranks in ascending order.
func (s Set) Spans() iter.Seq[Span] { return slices.Values(s.spans) }

// All yields the ranks in ascending order.
func (s Set) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, span := range s.spans {
			for rank := span.First; rank <= span.Last; rank++ {
				if !yield(rank) {
					return
				}
			}
		}
	}
}

// Union returns the ranks that are in any of the sets.
func Union(sets ...Set) Set {
	var spans []Span
	for _, set := range sets {
		spans = append(spans, set.spans...)
	}
	return normal(spans)
}

// Minus returns the ranks of s that are not in other.
func (s Set) Minus(other Set) Set {
	var spans []Span
	cuts := other.spans
	for _, span := range s.spans {
		if len(cuts) > 0 && cuts[0].Last < span.First { // a search, since other may be far larger than s
			cuts = cuts[search(cuts, span.First):]
		}
		for _, cut := range cuts {
			if cut.First > span.Last {
				break
			}
			if cut.First > span.First {
				spans = append(spans, Span{span.First, cut.First - 1})
			}
			span.First = cut.Last + 1
		}
		if span.First <= span.Last {
			spans = append(spans, span)
		}
	}
	return Set{spans}
}

// Intersect returns the ranks that are in both sets.
func (s Set) Intersect(other Set) Set { return s.Minus(s.Minus(other)) }
