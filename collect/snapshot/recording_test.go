package snapshot

import (
	"bytes"
	"reflect"
	"testing"
	"time"

	"hangdump/collect/ranges"
)

func TestRecordingsRoundTrip(t *testing.T) {
	recording := &Recording{
		Groups: []RecordedGroup{
			{Library: NCCL, Name: "35", Description: "tensor", Members: ranges.Of(0, 2), Begun: Arg{Value: 1 << 33, Source: Structure}},
			{Library: Gloo},
		},
		Calls: []RecordedCall{
			{
				Operation: "all_reduce", Direction: Collective, Sequence: 1 << 33, State: CallCompleted,
				Elements: Arg{Value: 12, Source: Structure}, Shape: []int64{3, 4}, DataType: "Float", Time: moment(1e15),
				Stack: &Stack{Frames: []*Frame{{Function: "step", File: "train.py", Line: 4}}},
			},
			{Group: 1, Operation: "send", Direction: Send, Sequence: 2, Peer: Arg{Value: 2, Source: Printed}},
		},
		Steps: 77, First: 1, Since: 2, Last: 4,
	}
	want := &Snapshot{Processes: []Process{{Rank: 0, Recording: recording}, {Rank: 1}, {Rank: 2, Recording: &Recording{}}}}
	got, err := Decode(bytes.NewReader(encoded(t, want)))
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
}

func TestMergeNotesWhenARecordingLastChanged(t *testing.T) {
	const unread = 0
	for _, c := range []struct {
		steps []uint64
		want  [3]int
	}{
		{[]uint64{5, 5, 5, 5}, [3]int{0, 0, 3}},
		{[]uint64{5, 6, 6, 6}, [3]int{0, 1, 3}},
		{[]uint64{5, 5, 5, 9}, [3]int{0, 3, 3}},
		{[]uint64{5, 5, 7, 7}, [3]int{0, 2, 3}},
		{[]uint64{unread, 5, 5, unread}, [3]int{1, 1, 2}},
	} {
		var parts []*Snapshot
		for i, steps := range c.steps {
			p := Process{Origin: Live, PID: 7, Times: []time.Time{time.Unix(int64(i), 0)}}
			if steps != unread {
				p.Recording = &Recording{Steps: steps}
			}
			parts = append(parts, &Snapshot{Processes: []Process{p}})
		}
		for _, merged := range []*Snapshot{Merge(parts...), Merge(Merge(parts[2:]...), Merge(parts[:2]...))} {
			if r := merged.Processes[0].Recording; [3]int{r.First, r.Since, r.Last} != c.want {
				t.Errorf("%v: got %+v, want %v", c.steps, r, c.want)
			}
		}
	}
}
