package snapshot

import (
	"bytes"
	"fmt"
	"math"
	"reflect"
	"testing"
	"time"

	"hangdump/collect/ranges"
)

func TestValuesRoundTrip(t *testing.T) {
	v := &Variable{Name: "p->dt", Function: "run", File: "/src/a.c", Line: 3, Scope: Argument, Indirect: true}
	want := &Snapshot{Values: []ValueTable{
		{World: "w", Host: "n1", Time: time.UnixMicro(1e15).UTC(), Rows: []ValueRow{
			{Variable: v, Reading: Reading{RealValue(Real, -1), Rising, Tested}, Max: RealValue(Real, 2), Ranks: ranges.Of(1, 5)},
			{Variable: v, Reading: Reading{Value: Value{Unsigned, math.MaxUint64, "ALL"}}, PID: 7},
		}},
		{Host: "n2", Rows: []ValueRow{{Variable: v, Reading: Reading{Value: RealValue(Single, math.NaN())}, Ranks: ranges.Of(0)}}},
	}}
	if got, err := Decode(bytes.NewReader(encoded(t, want))); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
	if !bytes.Equal(encoded(t, want.WithoutValues()), encoded(t, &Snapshot{})) {
		t.Error("something of the values is left")
	}
}

func TestValuesThatDifferEverywhereAreBounded(t *testing.T) {
	odd := map[int]float64{7: math.NaN(), 8: 0, 9: 1e-9, 10: math.Inf(1), 500: 2000, 501: 2000}
	var rows []ValueRow
	for rank := range 1000 {
		x, ok := odd[rank]
		if !ok {
			x = float64(1000 + 2*rank + 1)
		}
		rows = append(rows, ValueRow{Reading: Reading{Value: RealValue(Real, x)}, Ranks: ranges.Of(rank)})
	}
	got := ""
	for _, row := range JoinValueRows(rows, 16) {
		got += fmt.Sprintf("%s/%s:%s ", row.Value, row.Max, row.Ranks)
	}
	const want = "NaN/:7 0/:8 1e-09/:9 1001/:0 1003/2995:1-6,11-499,502-997 2000/:500-501 2997/:998 2999/:999 +Inf/:10 "
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestTrends(t *testing.T) {
	nan := math.NaN()
	for want, all := range map[Trend][][]float64{
		Still:   {{1, 1, 1}, {nan, nan}},
		Rising:  {{1, 1, 2, 2}},
		Falling: {{3, 2, 1}},
		Varying: {{1, 2, 1}, {1, nan}, {2, 1, 2, 3}},
	} {
		for _, series := range all {
			r := Reading{Value: RealValue(Real, series[0])}
			for _, x := range series[1:] {
				r = r.Then(Reading{Value: RealValue(Real, x)})
			}
			if r.Trend != want {
				t.Errorf("%v has trend %d, want %d", series, r.Trend, want)
			}
		}
	}
}
