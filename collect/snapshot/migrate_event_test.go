package snapshot

import (
	"bytes"
	"os"
	"reflect"
	"testing"
)

// The first release wrote this file from made-up logs. It may never be written again.
func TestPackedFactsOfVersion1BecomeTyped(t *testing.T) {
	file, err := os.ReadFile("testdata/version1-events.hangdump")
	if err != nil {
		t.Fatal(err)
	}
	s, err := Decode(bytes.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	type row struct {
		kind      EventKind
		operation Operation
		count     int
		facts     string
	}
	var got []row
	for _, e := range s.Events {
		r := row{kind: e.Kind, operation: e.Operation, count: e.Count}
		for _, fact := range e.Facts {
			r.facts += " " + string(fact.Name)
		}
		got = append(got, r)
	}
	n := func(value int64) Arg { return Arg{Value: value, Source: Printed} }
	want := []row{
		{NCCLTimeout, Operation{Library: NCCL, Name: "ALLREDUCE", Sequence: n(12), Elements: n(1024), ElementsOut: n(0)}, 0, ""},
		{NCCLTimeout, Operation{Library: NCCL, Group: "1", Sequence: n(12)}, 0, ""},
		{NCCLTimeout, Operation{Library: NCCL, Name: "BROADCAST"}, 0, ""},
		{FenceTimeout, Operation{}, 0, " sequence"},
		{LoggedError, Operation{}, 2, " shape age"},
		{NCCLCall, Operation{Library: NCCL, Name: "AllReduce", GroupSize: 2, Sequence: n(0), Elements: n(4096), DataType: n(7)}, 0, ""},
		{NCCLCall, Operation{Library: NCCL, Name: "Broadcast", GroupSize: 2, Sequence: n(0x2c), Elements: n(8), DataType: n(0)}, 0, ""},
		{LogSkipped, Operation{}, 2, ""},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
	if again, err := Decode(bytes.NewReader(encoded(t, s))); err != nil || !reflect.DeepEqual(again, s) {
		t.Errorf("saved anew, it is %+v, %v", again, err)
	}
}
