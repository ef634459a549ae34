package snapshot

import (
	"bytes"
	"reflect"
	"testing"
	"time"

	"hangdump/collect/ranges"
)

func detailed() *Snapshot {
	s := version1()
	stack := s.Processes[0].Threads[0].Samples[0].Stack
	s.Processes[0].Waits[0].Detail = &WaitDetail{
		Origins: []Start{{"MPI_Ibcast", stack.Frames[0]}}, Loops: []Loop{{0x1234, 2}},
		Bytes: Arg{32, Dataflow, false}, DataType: "MPI_INT",
		Sends: &Shares{[]int{1, 5}, []int64{8, 1 << 33}}, Receives: &Shares{},
		Neighbours: &Neighbours{ranges.Of(1), ranges.Of(3, 5)}, From: ranges.Of(1), To: ranges.Of(5),
		Begun: Arg{7, Structure, false}, Sequence: Arg{6, Structure, false}, Epoch: Access, Group: ranges.Of(3),
	}
	return s
}

func TestWaitDetailRoundTrip(t *testing.T) {
	got, err := Decode(bytes.NewReader(encoded(t, detailed())))
	if err != nil || !reflect.DeepEqual(got, detailed()) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestWaitsMergeByTheirDetails(t *testing.T) {
	for sequence, want := range map[int64]int{6: 1, 7: 2} {
		later := detailed()
		later.Processes[0].Waits[0].Detail.Sequence.Value = sequence
		for i, at := range later.Processes[0].Times {
			later.Processes[0].Times[i] = at.Add(time.Second)
		}
		if waits := Merge(detailed(), later).Processes[0].Waits; len(waits) != want {
			t.Errorf("number 6, then number %d: %d waits, want %d", sequence, len(waits), want)
		}
	}
}
