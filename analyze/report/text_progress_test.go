package report

import (
	"slices"
	"testing"
	"time"

	"hangdump/collect/snapshot"
)

func TestProgressLines(t *testing.T) {
	zero := func(test snapshot.Test, outcome snapshot.Outcome, call string, seconds time.Duration) snapshot.Measure {
		return snapshot.Measure{Test: test, Outcome: outcome, Call: call, Window: seconds * time.Second}
	}
	const entry = snapshot.EntryBreakpoint
	for name, c := range map[string]struct {
		measures []snapshot.Measure
		want     []string
	}{
		"many doubtful calls are one line": {
			[]snapshot.Measure{zero(entry, snapshot.Doubtful, "MPI_Send", 1), zero(entry, snapshot.Doubtful, "MPI_Recv", 1)},
			[]string{"Progress: It could not be measured whether it made new calls."},
		},
		"the time holds for every call": {
			[]snapshot.Measure{
				zero(entry, snapshot.Checked, "MPI_Send", 1), zero(entry, snapshot.Checked, "MPI_Recv", 2),
				zero(entry, snapshot.Checked, "MPI_Send", 3),
			},
			[]string{"Progress: It did not call MPI_Recv or MPI_Send in 2.0 s."},
		},
		"a hit is not hidden by a zero": {
			[]snapshot.Measure{zero(entry, snapshot.Checked, "MPI_Send", 1), {Test: entry, Call: "MPI_Iprobe", Count: 1}},
			[]string{"Progress: It did not call MPI_Send in 1.0 s.", "Progress: It called MPI_Iprobe."},
		},
		"a refusal in both looks": {
			slices.Repeat([]snapshot.Measure{zero(snapshot.ReturnBreakpoint, snapshot.Refused, "MPI_Send", 0)}, 2),
			[]string{"Progress: The kernel refused to show whether MPI_Send returned."},
		},
	} {
		if got := progressLines(c.measures); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
