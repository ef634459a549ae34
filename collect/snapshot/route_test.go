package snapshot

import (
	"bytes"
	"reflect"
	"testing"
)

func TestRoutesRoundTrip(t *testing.T) {
	at := func(line int) *Frame { return &Frame{Function: "step", File: "step.c", Line: line} }
	route := &Route{
		To: at(9), Cut: true,
		Passages: []Passage{
			{Call: "MPI_Send", Frame: at(3), Sure: true, Tag: Arg{Value: 7, Source: Dataflow}},
			{Call: "MPI_Recv", Frame: at(4), AnySource: true},
			{Frame: at(6), Guard: at(5)},
		},
		Settings: []Setting{{Argument: ByTag, Frame: at(7)}, {Argument: ByComm, Call: "MPI_Comm_dup", Frame: at(8)}},
	}
	var file bytes.Buffer
	if err := Encode(&file, &Snapshot{Processes: []Process{{Rank: 0}, {Rank: 1, Route: route}}}); err != nil {
		t.Fatal(err)
	}
	got, err := Decode(&file)
	if err != nil {
		t.Fatal(err)
	}
	if got = Merge(got); got.Processes[0].Route != nil || !reflect.DeepEqual(got.Processes[1].Route, route) {
		t.Errorf("got %+v and %+v", got.Processes[0].Route, got.Processes[1].Route)
	}
}
