package explain

import (
	"cmp"
	"math"
	"slices"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/verdict"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// A clue is a variable whose values tell something.
type clue struct {
	*job.Variable
	sides    []side // the odd ones first
	pattern  pattern
	distance int  // in calls, from where the paths part
	remote   bool // no function on the stack need have to do with it
	decides  bool
}

// A side is some rows of a variable, by value.
type side []snapshot.ValueRow

func (s side) lowest() snapshot.Value { return s[0].Value }

func (s side) highest() snapshot.Value {
	return slices.MaxFunc(s, func(a, b snapshot.ValueRow) int { return a.Highest().Compare(b.Highest()) }).Highest()
}

func (s side) agrees() bool { return s.lowest().Compare(s.highest()) == 0 }

func (s side) where(keep func(snapshot.ValueRow) bool) side {
	return slices.DeleteFunc(slices.Clone(s), func(row snapshot.ValueRow) bool { return !keep(row) })
}

func (s side) uses(uses snapshot.Uses) bool {
	return slices.ContainsFunc(s, func(row snapshot.ValueRow) bool { return row.Uses.Has(uses) })
}

// part returns the rows of some ranks, and those of the others.
func (s side) part(ranks ranges.Set) (in, out side) {
	for _, row := range s {
		all := row.Ranks
		if row.Ranks = all.Intersect(ranks); !row.Ranks.IsZero() {
			in = append(in, row)
		}
		if row.Ranks = all.Minus(ranks); !row.Ranks.IsZero() {
			out = append(out, row)
		}
	}
	return in, out
}

// byValue returns one side for each distinct value.
func (s side) byValue() (sides []side) {
	for i, row := range s {
		if i == 0 || row.Value.Compare(s[i-1].Value) != 0 {
			sides = append(sides, nil)
		}
		sides[len(sides)-1] = append(sides[len(sides)-1], row)
	}
	return sides
}

// A pattern is why a variable tells something, the strongest first.
type pattern uint8

const (
	notANumber pattern = iota
	setApart           // the suspects hold one value and the rest another, or the suspects' is far from the rest
	ordered            // a counter shows who is behind
	oddOneOut          // a few ranks differ in what the code branches on, though the verdict does not single them out
)

// A comparison holds a variable against the verdict.
type comparison struct {
	*job.Variable
	rows     side // that are set and stand still
	meaning  known.Meaning
	suspects ranges.Set
	size     int // of the world
}

// clues returns the variables that tell something, the most telling first.
func clues(s scene, f verdict.Verdict) (found []clue) {
	distances := distancesFromFork(s, f)
	for i := range s.Variables {
		v := &s.Variables[i]
		distance, onPath := distances[v.Function]
		if v.Function != "" && !onPath { // it is another thread's
			continue
		}
		rows := side(v.Rows)
		c := comparison{Variable: v, meaning: known.MeaningOf(v.Name), suspects: f.Suspects}
		c.size = max(s.Size, len(s.Members))
		c.rows = rows.where(func(row snapshot.ValueRow) bool {
			return !row.Trend.Moves() && (!row.Uses.Has(snapshot.MaybeUnset) || row.Value.IsNaN())
		})
		if len(c.rows) == 0 || c.isLeftOver() {
			continue
		}
		remote := v.Indirect || v.Function == "" && !rows.uses(snapshot.Mentioned)
		if one, ok := c.find(f.Kind != verdict.Progressing, remote); ok {
			one.Variable, one.distance, one.remote, one.decides = v, distance, remote, rows.uses(snapshot.Tested)
			found = append(found, one)
		}
	}
	return mostTelling(found)
}

func mostTelling(found []clue) []clue {
	// Where many distant things differ, the rank has another role, and none of them is the cause.
	isDistant := func(c clue) bool { return c.remote && known.MeaningOf(c.Name) != known.Progress }
	if distant := len(found) - len(slices.DeleteFunc(slices.Clone(found), isDistant)); distant > maxNamed {
		found = slices.DeleteFunc(found, isDistant)
	}
	order := func(last bool) int {
		if last {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(found, func(a, b clue) int {
		return cmp.Or(
			cmp.Compare(a.pattern, b.pattern), order(isDistant(a))-order(isDistant(b)),
			cmp.Compare(a.distance, b.distance), order(!a.decides)-order(!b.decides),
		)
	})
	return found
}

// distancesFromFork returns, for each function on the members' stacks, how many calls lie between it and the last
// function that the suspects share with the rest. It is 0 for the suspects' own further calls.
func distancesFromFork(s scene, f verdict.Verdict) map[string]int {
	const mostClasses, elsewhere = 256, 1 << 10
	lead := s.Members[0]
	if len(f.Culprits) > 0 {
		lead = f.Culprits[0]
	}
	distances := map[string]int{}
	for _, class := range s.Classes[:min(len(s.Classes), mostClasses)] {
		for _, frame := range class.Members[0].Path.Frames {
			if class != lead.Class {
				distances[frame.Function] = elsewhere
			}
		}
	}
	distance, forked := 0, len(distances) == 0
	for _, frame := range lead.Path.Frames[min(lead.Path.Own, len(lead.Path.Frames)):] {
		_, shared := distances[frame.Function]
		distances[frame.Function] = distance
		if forked = forked || shared; forked {
			distance++
		}
	}
	return distances
}

// isLeftOver reports whether every rank is done with the variable. One that decided a branch still tells why.
func (c comparison) isLeftOver() bool {
	live := slices.ContainsFunc(c.rows, func(row snapshot.ValueRow) bool { return !row.Uses.Has(snapshot.Dead) })
	return !live && (!c.rows.uses(snapshot.Tested) || c.meaning == known.Index)
}

func (c comparison) find(hung, remote bool) (clue, bool) {
	if sides := c.notANumber(); sides != nil && (!remote || hung && len(sides) > 1) {
		return clue{sides: sides, pattern: notANumber}, true
	}
	if !hung || c.meaning == known.PerRank || slices.ContainsFunc(c.rows, isGarbage) {
		return clue{}, false
	}
	if sides := c.setApart(remote); sides != nil {
		return clue{sides: sides, pattern: setApart}, true
	}
	if sides := c.ordered(remote); sides != nil {
		return clue{sides: sides, pattern: ordered}, true
	}
	if sides := c.oddOneOut(); sides != nil && !remote {
		return clue{sides: sides, pattern: oddOneOut}, true
	}
	return clue{}, false
}

// isGarbage reports whether a value looks like an address, a hash, or an integer's bits in a real.
func isGarbage(row snapshot.ValueRow) bool {
	size := max(math.Abs(row.Value.Float()), math.Abs(row.Highest().Float()))
	switch row.Value.Kind {
	case snapshot.Real:
		return size != 0 && size < 0x1p-1022
	case snapshot.Single:
		return size != 0 && size < 0x1p-126
	}
	return size >= 1<<40 || row.Value.IsNaN()
}

func (c comparison) notANumber() []side {
	nan := c.rows.where(func(row snapshot.ValueRow) bool { return row.Value.IsNaN() })
	rest := c.rows.where(func(row snapshot.ValueRow) bool { return !row.Value.IsNaN() })
	switch {
	case len(nan) == 0:
		return nil
	case len(rest) == 0:
		return []side{nan}
	}
	return []side{nan, rest}
}

func (c comparison) setApart(remote bool) []side {
	odd, rest := c.rows.part(c.suspects)
	if len(odd) == 0 || len(rest) == 0 {
		return nil
	}
	// Where the value of some suspects is not known, those that are do not speak for all.
	if moving, _ := side(c.Rows).part(c.suspects); moving.ranks().Len() > odd.ranks().Len() {
		return nil
	}
	witnesses := rest.ranks().Len()
	if remote && witnesses < 2 && c.meaning != known.Progress {
		return nil
	}
	if c.isRootsOwn(odd) || rest.agrees() && rest.lowest().IsFinite() && math.Abs(rest.lowest().Float()) >= sentinel {
		return nil
	}
	differ := odd.agrees() && rest.agrees() && odd.lowest().Compare(rest.lowest()) != 0
	isRemainder := c.isShare() && odd.lowest().Float() != 0
	if differ && !isRemainder && (witnesses > 1 || c.tellsOfTwo(odd, rest)) {
		return []side{odd, rest}
	}
	if c.meaning != known.Index && c.isFar(odd, rest) {
		return []side{odd, rest}
	}
	return nil
}

// sentinel is the size from which a real stands for "none yet", as at the start of a search for a minimum.
const sentinel = 1e19

// isRootsOwn reports whether it may be one of the many globals, such as a file's unit, that only the first rank sets.
func (c comparison) isRootsOwn(odd side) bool {
	plain := c.meaning == known.Unnamed && !odd.lowest().IsReal() && !c.rows.uses(snapshot.Tested|snapshot.Counts)
	return plain && c.Function == "" && odd.ranks().Equal(ranges.Of(0))
}

// isShare reports whether it is the size of a rank's part. A real with such a name is a local result.
func (c comparison) isShare() bool {
	return c.meaning == known.Share && !c.rows[0].Value.IsReal() && c.rows[0].Value.Kind != snapshot.Logical
}

// tellsOfTwo judges a difference from one rank alone, which cannot show that others agree.
func (c comparison) tellsOfTwo(odd, rest side) bool {
	value := odd.lowest()
	if value.Kind == snapshot.Logical || value.Label != "" || c.meaning == known.Progress || c.meaning == known.Flag {
		return true
	}
	return !value.IsReal() && c.rows.uses(snapshot.Tested) && !c.couldBeRanks(slices.Concat(odd, rest))
}

// couldBeRanks allows for MPI_PROC_NULL, and for counting from 1.
func (c comparison) couldBeRanks(s side) bool {
	return !slices.ContainsFunc(s, func(row snapshot.ValueRow) bool {
		return row.Value.IsReal() || row.Value.Float() < -2 || row.Highest().Float() > float64(c.size)
	})
}

// isFar reports whether the suspects are infinite, zero or of another order, and the rest are alike.
func (c comparison) isFar(odd, rest side) bool {
	const farRatio = 20
	if !rest.lowest().IsFinite() || !rest.highest().IsFinite() || c.couldBeRanks(rest) {
		return false
	}
	if !odd.lowest().IsFinite() {
		return odd.agrees()
	}
	near, far := rest.lowest().Float(), rest.highest().Float()
	low, high := odd.lowest().Float(), odd.highest().Float()
	if far < 0 {
		near, far, low, high = -far, -near, -high, -low
	}
	if near <= 0 {
		return false
	}
	if low == 0 && high == 0 { // a position in the grid is zero on the first rank, and grows from there
		grows := slices.IsSortedFunc(rest, func(a, b snapshot.ValueRow) int { return a.Ranks.Min() - b.Ranks.Min() })
		return odd.ranks().Min() > 0 || !grows
	}
	gap := max(farRatio, far/near)
	return low > 0 && (low >= far*gap || high <= near/gap)
}

// ordered finds a counter that differs by a few.
func (c comparison) ordered(remote bool) []side {
	first := c.rows[0].Value
	counts := c.meaning == known.Progress || c.rows.uses(snapshot.Counts) && !remote && !c.isShare()
	if !counts || first.IsReal() || first.Kind == snapshot.Logical || c.rows.agrees() {
		return nil
	}
	const slack = 8
	holders, sides := c.rows.ranks().Len(), c.rows.byValue()
	spread := c.rows.highest().Float() - first.Float()
	if spread > float64(holders+slack) || c.meaning != known.Progress && c.couldBeRanks(c.rows) {
		return nil
	}
	const mostListed = 4
	if len(sides) > mostListed {
		return []side{sides[0], slices.Concat(sides[1:]...)}
	}
	return sides
}

func (c comparison) oddOneOut() []side {
	sides := c.rows.byValue()
	if len(sides) != 2 || !sides[0].agrees() || !sides[1].agrees() || !c.rows.uses(snapshot.Tested) || c.isShare() {
		return nil
	}
	slices.SortStableFunc(sides, func(a, b side) int { return a.ranks().Len() - b.ranks().Len() })
	odd, rest := sides[0].ranks(), sides[1].ranks()
	suspected := odd.Minus(c.suspects).IsZero() || c.suspects.IsZero() && odd.Min() > 0
	if !suspected || odd.IsZero() || rest.Len() < 2*odd.Len() {
		return nil
	}
	return sides
}
