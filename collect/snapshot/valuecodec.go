package snapshot

import "hangdump/collect/snapshot/internal/pb"

const maxValueRows = 1 << 26

type valueColumns struct{ variable, kind, bits, label, maxKind, maxBits, trend, uses, ranks, pid *column }

func (cs *columns) values(t *pb.ValueRows) valueColumns {
	return valueColumns{
		cs.of(&t.Variable), cs.of(&t.Kind), cs.of(&t.Bits), cs.of(&t.Label), cs.of(&t.MaxKind), cs.of(&t.MaxBits),
		cs.of(&t.Trend), cs.of(&t.Uses), cs.of(&t.Ranks), cs.of(&t.Pid),
	}
}

func (e *encoder) putValues(tables []ValueTable) {
	if len(tables) == 0 {
		return
	}
	c := e.values(present(&e.file.ValueRows))
	var refs map[Variable]int
	for _, t := range tables {
		table := &pb.ValueTable{World: e.text(t.World), Host: e.text(t.Host), Rows: uint32(len(t.Rows))}
		if !t.Time.IsZero() {
			table.Time = t.Time.UnixMicro()
		}
		e.file.ValueTables = append(e.file.ValueTables, table)
		for _, r := range t.Rows {
			c.variable.putDelta(int64(intern(&refs, *r.Variable, func() int { return e.variable(r.Variable) })))
			c.kind.put(int(r.Value.Kind))
			c.bits.put(int(r.Value.Bits))
			c.label.put(int(e.text(r.Value.Label)))
			c.maxKind.put(int(r.Max.Kind))
			c.maxBits.put(int(r.Max.Bits))
			c.trend.put(int(r.Trend))
			c.uses.put(int(r.Uses))
			c.ranks.putDelta(int64(e.text(r.Ranks.String())))
			c.pid.put(r.PID)
		}
	}
}

func (e *encoder) variable(v *Variable) int {
	e.file.Variables = append(e.file.Variables, &pb.Variable{
		Name: e.text(v.Name), Function: e.text(v.Function), File: e.text(v.File), Line: int64(v.Line),
		Scope: uint32(v.Scope), Indirect: v.Indirect,
	})
	return len(e.file.Variables)
}

func (d *decoder) getValues() []ValueTable {
	variables := mapped(d.file.Variables, func(v *pb.Variable) *Variable {
		return &Variable{
			Name: d.text(v.Name), Function: d.text(v.Function), File: d.text(v.File), Line: int(v.Line),
			Scope: Scope(v.Scope), Indirect: v.Indirect,
		}
	})
	stored := present(&d.file.ValueRows)
	c := d.values(stored)
	all := allowance[ValueRow]{bytes: len(stored.Kind), limit: maxValueRows, what: "values"}
	all.reserve(min(len(stored.Kind), maxValueRows))
	return mapped(d.file.ValueTables, func(t *pb.ValueTable) ValueTable {
		table := ValueTable{World: d.text(t.World), Host: d.text(t.Host), Rows: all.grant(d, int(t.Rows))}
		if t.Time != 0 {
			table.Time = moment(t.Time)
		}
		for i := range table.Rows {
			r := &table.Rows[i]
			if r.Variable = row(d, variables, int(c.variable.getDelta())); r.Variable == nil {
				d.fail("a value is of no variable")
			}
			r.Value = Value{Kind: ValueKind(c.kind.get()), Bits: uint64(c.bits.get()), Label: d.textAt(c.label.get())}
			r.Max = Value{Kind: ValueKind(c.maxKind.get()), Bits: uint64(c.maxBits.get())}
			r.Trend, r.Uses = Trend(c.trend.get()), Uses(c.uses.get())
			r.Ranks, r.PID = d.set(uint32(c.ranks.getDelta())), c.pid.get()
		}
		return table
	})
}
