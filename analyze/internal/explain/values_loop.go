package explain

import (
	"fmt"
	"slices"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/verdict"
	"hangdump/analyze/internal/words"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// samplesForTrend is how many it takes before an index that runs round and round seldom seems to rise.
const samplesForTrend = 5

// A loop is what the samples show of the variables in a computing rank's own loop.
type loop struct {
	member        *job.Member
	still, moving []*job.Variable // each with those that decide a branch first
}

// ownLoop looks at the innermost function of the suspect in which something changes, or should.
func ownLoop(s scene, f verdict.Verdict) loop {
	if f.Kind != verdict.Straggler && f.Kind != verdict.Spin || len(f.Culprits) == 0 || f.Culprits[0].State != job.Running {
		return loop{}
	}
	m := f.Culprits[0]
	for _, frame := range m.Path.Frames[min(m.Path.Own, len(m.Path.Frames)):] {
		if l := loopIn(s, m, frame.Function); len(l.still) > 0 || len(l.moving) > 0 {
			return l
		}
	}
	return loop{}
}

func loopIn(s scene, m *job.Member, function string) loop {
	l := loop{member: m}
	var counters []*job.Variable
	changes := false
	for i := range s.Variables {
		v := &s.Variables[i]
		row := v.RowOf(m)
		if row == nil || v.Function != function && (v.Function != "" || !row.Uses.Has(snapshot.Mentioned)) {
			continue
		}
		changes = changes || row.Trend.Moves()
		exact := row.Max.Kind == snapshot.NoValue && !row.Uses.Has(snapshot.MaybeUnset)
		switch {
		case !exact || known.MeaningOf(v.Name) == known.PerRank || isGarbage(*row):
		case row.Trend == snapshot.Rising || row.Trend == snapshot.Falling:
			if len(m.Times) >= samplesForTrend {
				l.moving = append(l.moving, v)
			}
		case row.Trend != snapshot.Still || !row.Uses.Has(snapshot.Updated):
		case row.Value.IsReal():
			l.still = append(l.still, v)
		case row.Uses.Has(snapshot.Tested):
			counters = append(counters, v)
		}
	}
	// While an inner loop runs, an outer one's counter stands still by nature.
	if !changes {
		l.still = append(l.still, counters...)
	}
	for _, list := range [][]*job.Variable{l.still, l.moving} {
		slices.SortStableFunc(list, func(a, b *job.Variable) int {
			return int(b.RowOf(m).Uses&snapshot.Tested) - int(a.RowOf(m).Uses&snapshot.Tested)
		})
	}
	return l
}

// sentence gives "Over the samples of rank 2, t stays 0.5 while step rises to 912 (advance, model.c:12)."
// It keeps to the room that the variables named already have left.
func (l loop) sentence(named []*job.Variable) string {
	var shown []*job.Variable
	var still []string
	room := maxNamed - len(named)
	for _, v := range l.still {
		if !slices.Contains(named, v) {
			if room <= min(len(l.moving), len(shown), 1) {
				continue
			}
			room--
		}
		shown, still = append(shown, v), append(still, v.Name+" stays "+valueText(v.RowOf(l.member).Value, fewDigits))
	}
	text := words.List(still)
	if len(l.moving) > 0 && room > 0 {
		v := l.moving[0]
		row, verb := v.RowOf(l.member), " rises to "
		if row.Trend == snapshot.Falling {
			verb = " falls to "
		}
		if len(shown) > 0 {
			text += " while "
		}
		shown, text = append(shown, v), text+v.Name+verb+valueText(row.Value, fewDigits)
	}
	if len(shown) == 0 {
		return ""
	}
	return fmt.Sprintf("Over the samples of %s, %s%s.", words.Who(job.Group{l.member}), text, declaredAt(shown[0]))
}
