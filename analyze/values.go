package analyze

import (
	"cmp"
	"path"
	"slices"

	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// A Variable is one number of the program, with what each process holds in it.
type Variable struct {
	World    string `json:"world,omitempty"`
	Name     string `json:"name"`
	Function string `json:"function,omitempty"` // a global has none
	// File, Path and Line are those of its declaration, as in a Frame.
	File   string  `json:"file,omitempty"`
	Path   string  `json:"path,omitempty"`
	Line   int     `json:"line,omitempty"`
	Values []Value `json:"values"` // the lowest first
}

// A Value is what some processes held in a variable in their last sample.
type Value struct {
	// Value is text, since JSON has no NaN and rounds large integers. It is left out
	// where it changed while it was read, or where Min and Max stand for many.
	Value string     `json:"value,omitempty"`
	Min   string     `json:"min,omitempty"`
	Max   string     `json:"max,omitempty"`
	Ranks ranges.Set `json:"ranks,omitzero"`
	PID   int        `json:"pid,omitempty"` // of a process that has no rank
	Trend Trend      `json:"trend,omitempty"`
	// MaybeUnset says that the code can get where it is without giving the variable a value.
	MaybeUnset bool `json:"maybe_unset,omitempty"`
}

// Trend says how a value went from sample to sample. It is empty for one that was read once.
type Trend string

// The trends.
const (
	TrendStill   Trend = "still"
	TrendRising  Trend = "rising"
	TrendFalling Trend = "falling"
	TrendVarying Trend = "varying"
)

var trends = map[snapshot.Trend]Trend{
	snapshot.Still: TrendStill, snapshot.Rising: TrendRising,
	snapshot.Falling: TrendFalling, snapshot.Varying: TrendVarying,
}

func (r *Report) addValues(w judged) {
	first := len(r.Values)
	for _, v := range w.Variables {
		shown := Variable{World: w.name, Name: v.Name, Function: v.Function, Path: v.File, Line: v.Line}
		if v.File != "" {
			shown.File = path.Base(v.File)
		}
		// What the code does with a variable parts its rows, and is of no concern here.
		rows := slices.Clone(v.Rows)
		for i := range rows {
			rows[i].Uses &= snapshot.MaybeUnset
		}
		for _, row := range snapshot.JoinValueRows(rows, len(rows)) {
			shown.Values = append(shown.Values, valueOf(row))
		}
		r.Values = append(r.Values, shown)
	}
	slices.SortStableFunc(r.Values[first:], func(a, b Variable) int { return cmp.Compare(a.order(), b.order()) })
}

func valueOf(row snapshot.ValueRow) Value {
	v := Value{Ranks: row.Ranks, PID: row.PID, Trend: trends[row.Trend], MaybeUnset: row.Uses.Has(snapshot.MaybeUnset)}
	if row.Max.Kind == snapshot.NoValue {
		v.Value = row.Value.String()
	} else {
		v.Min, v.Max = row.Value.String(), row.Max.String()
	}
	return v
}

// order puts NaNs first, then what parts the processes in two, then what differs more, and last what they agree on.
func (v Variable) order() int {
	distinct := len(slices.CompactFunc(slices.Clone(v.Values), func(a, b Value) bool { return a.Value == b.Value }))
	switch {
	case slices.ContainsFunc(v.Values, func(held Value) bool { return held.Value == "NaN" }):
		return 0
	case distinct == 2:
		return 1
	case distinct > 2:
		return 2
	}
	return 3
}
