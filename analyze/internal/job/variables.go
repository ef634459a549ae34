package job

import (
	"slices"

	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// maxValues bounds the distinct values that are listed for one variable.
const maxValues = 32

// A Variable is one variable across a world's processes.
type Variable struct {
	*snapshot.Variable
	Rows []snapshot.ValueRow // by value
}

// RowOf returns the row of one member, or nil.
func (v *Variable) RowOf(m *Member) *snapshot.ValueRow {
	for i, row := range v.Rows {
		if row.Ranks.Contains(m.Rank) || m.Rank == snapshot.NoRank && row.PID == m.PID {
			return &v.Rows[i]
		}
	}
	return nil
}

// joinValues joins the hosts' tables, each as of its latest look.
func (w *World) joinValues() (all []Variable) {
	if len(w.Snapshot.Values) == 0 || w.Ambiguous {
		return nil
	}
	byHost := map[string][]snapshot.ValueTable{}
	for _, t := range w.Snapshot.Values {
		if t.World == w.Name && t.Time.IsZero() != w.Live {
			byHost[t.Host] = append(byHost[t.Host], t)
		}
	}
	index := map[snapshot.Variable]int{}
	for _, group := range Split(w.Members, func(m *Member) string { return m.Host }) {
		for _, row := range latestRows(byHost[group[0].Host]) {
			at, ok := index[row.Variable.Identity()]
			if !ok {
				at, index[row.Variable.Identity()] = len(all), len(all)
				all = append(all, Variable{Variable: row.Variable})
			}
			all[at].Rows = append(all[at].Rows, row)
		}
	}
	inParts(len(all), func(first, end int) (none struct{}) {
		for i := first; i < end; i++ {
			all[i].Rows = snapshot.JoinValueRows(all[i].Rows, maxValues)
		}
		return none
	})
	return all
}

// latestRows returns the rows of a host's last look, with trends that cover the looks before it too.
// Tables of other processes, as from cores that were read apart, stand side by side.
func latestRows(tables []snapshot.ValueTable) (rows []snapshot.ValueRow) {
	slices.SortStableFunc(tables, func(a, b snapshot.ValueTable) int { return a.Time.Compare(b.Time) })
	for i, t := range tables {
		if i == 0 {
			rows = t.Rows
			continue
		}
		earlier := map[snapshot.Variable][]snapshot.ValueRow{}
		for _, row := range rows {
			earlier[row.Variable.Identity()] = append(earlier[row.Variable.Identity()], row)
		}
		rows = withoutHolders(rows, t.Rows)
		for _, row := range t.Rows {
			rows = append(rows, continued(row, earlier[row.Variable.Identity()])...)
		}
	}
	return rows
}

// withoutHolders takes out of some rows the processes that others tell of.
func withoutHolders(rows, others []snapshot.ValueRow) (kept []snapshot.ValueRow) {
	sets, pids := make([]ranges.Set, len(others)), map[int]bool{}
	for i, row := range others {
		sets[i], pids[row.PID] = row.Ranks, true
	}
	told := ranges.Union(sets...)
	for _, row := range rows {
		if row.Ranks = row.Ranks.Minus(told); !row.Ranks.IsZero() || row.PID != 0 && !pids[row.PID] {
			kept = append(kept, row)
		}
	}
	return kept
}

// continued parts a row by what its processes held in the look before.
func continued(row snapshot.ValueRow, earlier []snapshot.ValueRow) (parts []snapshot.ValueRow) {
	for _, before := range earlier {
		part := row
		part.Ranks = row.Ranks.Intersect(before.Ranks)
		isRange := row.Max.Kind != snapshot.NoValue || before.Max.Kind != snapshot.NoValue
		if isRange || part.Ranks.IsZero() && (row.PID == 0 || row.PID != before.PID) {
			continue
		}
		part.Reading = before.Then(row.Reading)
		parts = append(parts, part)
		if row.Ranks = row.Ranks.Minus(part.Ranks); row.Ranks.IsZero() {
			return parts
		}
	}
	return append(parts, row)
}
