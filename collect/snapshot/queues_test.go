package snapshot

import (
	"bytes"
	"reflect"
	"testing"
	"time"

	"hangdump/collect/ranges"
)

func someQueues() *Queues {
	envelope := Envelope{Peer: Arg{2, Structure, false}, Tag: Arg{80, Structure, false}, Comm: &Comm{Name: "halo", Members: ranges.Of(1, 2)}}
	return &Queues{
		Unreceived: []Message{{Envelope: envelope, Bytes: Arg{1 << 33, Structure, false}, Count: 3, Holds: true}, {Count: 999_997}},
		Senders:    OwnHost, Cut: true,
		Unstarted: []Persistent{{Envelope: Envelope{Peer: Arg{0, Structure, true}}, Direction: Receive}},
		Ledgers:   []Ledger{{Comm: envelope.Comm, Tallies: []Tally{{0, 65535, 1}, {2, 0, 7}}}, {Comm: &Comm{Name: "idle"}}},
	}
}

func TestQueuesRoundTrip(t *testing.T) {
	want := &Snapshot{Processes: []Process{{Rank: 0}, {Rank: 1, Queues: someQueues()}, {Rank: 2, Queues: &Queues{Last: 4}}}}
	got, err := Decode(bytes.NewReader(encoded(t, want)))
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
}

func TestMergeKeepsTheLastQueuesThatWereRead(t *testing.T) {
	sample := func(second int64, q *Queues) *Snapshot {
		return &Snapshot{Processes: []Process{{Origin: Live, PID: 7, Times: []time.Time{time.Unix(second, 0)}, Queues: q}}}
	}
	second, want := sample(2, someQueues()), someQueues()
	want.Last = 1
	if got := Merge(sample(3, nil), second, sample(1, &Queues{})).Processes[0].Queues; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if second.Processes[0].Queues.Last != 0 {
		t.Error("a part was changed")
	}
}
