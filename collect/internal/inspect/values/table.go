package values

import (
	"slices"
	"time"
	"unique"

	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// Bounds on what one host lists.
const (
	maxRows      = 16 // for one variable
	maxTableRows = 2048
)

// A Series is what the samples of one process have shown. The zero value is ready.
type Series struct {
	samples int
	latest  []Found
	// earlier has those that the latest sample lacks: in optimised code, a variable comes and goes.
	earlier []Found
}

// Add takes in the next sample, which it keeps and changes.
func (s *Series) Add(sample []Found) {
	before := make(map[unique.Handle[snapshot.Variable]]Found, len(s.latest)+len(s.earlier))
	for _, list := range [][]Found{s.earlier, s.latest} {
		for _, f := range list {
			before[f.Variable] = f
		}
	}
	for i, f := range sample {
		sample[i].missed = s.samples > 0
		if last, ok := before[f.Variable]; ok {
			sample[i].Reading, sample[i].missed = last.Then(f.Reading), last.missed
			delete(before, f.Variable)
		}
		if sample[i].missed && sample[i].Trend.Moves() { // a few glimpses show no direction
			sample[i].Trend = snapshot.Varying
		}
	}
	s.samples, s.latest, s.earlier = s.samples+1, sample, s.earlier[:0]
	for _, f := range before {
		f.missed = true
		if len(s.earlier) < maxFound {
			s.earlier = append(s.earlier, f)
		}
	}
}

// Tables gathers the values of many processes. The zero value is ready.
type Tables struct {
	tables []*table
	index  map[[2]string]*table // by world and host
}

type table struct {
	snapshot.ValueTable
	variables []*variable
	index     map[unique.Handle[snapshot.Variable]]*variable
}

type variable struct {
	snapshot.Variable
	rows    []snapshot.ValueRow
	nearest int // its earliest place in any process's list
}

// Add takes in the variables that a process had in its latest sample.
func (ts *Tables) Add(p *snapshot.Process, s *Series) {
	if len(s.latest) == 0 {
		return
	}
	t := ts.table(p)
	holder := snapshot.ValueRow{Ranks: ranges.Of(p.Rank)}
	if p.Rank == snapshot.NoRank {
		holder.PID = p.PID
	}
	for i, f := range s.latest {
		v := t.index[f.Variable]
		if v == nil {
			v = &variable{Variable: f.Variable.Value(), nearest: i}
			t.index[f.Variable], t.variables = v, append(t.variables, v)
		}
		holder.Variable, holder.Reading = &v.Variable, f.Reading
		v.rows, v.nearest = append(v.rows, holder), min(v.nearest, i)
		if len(v.rows)%maxRows == 0 { // a full node's memory is the job's
			v.rows = snapshot.JoinValueRows(v.rows, len(v.rows))
		}
	}
}

func (ts *Tables) table(p *snapshot.Process) *table {
	key := [2]string{p.World, p.Host}
	if ts.index == nil {
		ts.index = map[[2]string]*table{}
	}
	if ts.index[key] == nil {
		t := &table{index: map[unique.Handle[snapshot.Variable]]*variable{}}
		t.World, t.Host = p.World, p.Host
		ts.index[key], ts.tables = t, append(ts.tables, t)
	}
	return ts.index[key]
}

// Result returns each distinct value once, with its ranks, as of some time.
func (ts *Tables) Result(at time.Time) (all []snapshot.ValueTable) {
	for _, t := range ts.tables {
		result := t.ValueTable
		result.Time = at
		slices.SortStableFunc(t.variables, func(a, b *variable) int { return a.nearest - b.nearest })
		for _, v := range t.variables {
			if len(result.Rows) < maxTableRows {
				result.Rows = append(result.Rows, snapshot.JoinValueRows(v.rows, maxRows)...)
			}
		}
		all = append(all, result)
	}
	return all
}
