package snapshot

import (
	"reflect"
	"testing"
	"time"
)

// sampleAt returns one sample of one process, as an agent sends it.
func sampleAt(second int64, start uint64, tids ...int) *Snapshot {
	p := Process{Rank: 1, Host: "node1", PID: 10, Start: start, Origin: Live, Times: []time.Time{time.Unix(second, 0)}}
	for _, tid := range tids {
		stack := &Stack{Frames: []*Frame{{Function: "main"}}}
		p.Threads = append(p.Threads, Thread{TID: tid, Samples: []Sample{{stack, uint32(second), Running}}})
	}
	receive := Wait{TID: 10, Call: "MPI_Waitall", Direction: Receive, Comm: &Comm{Name: "rows"}, Seen: 1}
	p.Waits = []Wait{receive, receive}
	return &Snapshot{Processes: []Process{p}, Hosts: []Host{{Name: "node1"}}, Warnings: []string{"once"}}
}

func TestMergeJoinsSamplesInTime(t *testing.T) {
	measures := &Snapshot{Processes: []Process{{Host: "node1", PID: 10, Start: 5, Origin: Live, Progress: []Measure{{Test: TCPBytes}}}}}
	first := Merge(sampleAt(2, 5, 10, 12), measures, sampleAt(1, 5, 10, 11), sampleAt(1, 5, 10, 11))
	s := Merge(Merge(sampleAt(3, 5, 10, 12), measures), first)
	if len(s.Processes) != 1 || len(s.Hosts) != 1 || len(s.Warnings) != 1 {
		t.Fatalf("want one of each, got %+v", s)
	}
	p := s.Processes[0]
	states := map[int][]State{}
	for _, thread := range p.Threads {
		for _, sample := range thread.Samples {
			states[thread.TID] = append(states[thread.TID], sample.State)
		}
	}
	want := map[int][]State{10: {Running, Running, Running}, 11: {Running, Absent, Absent}, 12: {Absent, Running, Running}}
	if !reflect.DeepEqual(states, want) {
		t.Errorf("got %v, want %v", states, want)
	}
	if main := p.Threads[0].Samples; p.Rank != 1 || main[0].CPU != 1 || main[2].CPU != 3 || main[0].Stack != main[2].Stack {
		t.Errorf("want rank 1's samples in order and sharing their stack, got %+v", p)
	}
	if len(p.Waits) != 2 || p.Waits[1].Seen != 3 || p.Waits[1].Last != 2 {
		t.Errorf("want two requests, each seen three times, got %+v", p.Waits)
	}
	if len(p.Progress) != 2 || p.Progress[0].Last != 1 || p.Progress[1].Last != 2 {
		t.Errorf("want a measure at the end of each look, got %+v", p.Progress)
	}
}

func TestMergeTellsAReusedPIDApart(t *testing.T) {
	if s := Merge(sampleAt(1, 5, 10), sampleAt(2, 6, 10)); len(s.Processes) != 2 {
		t.Errorf("got %+v", s.Processes)
	}
}

func TestMergeLeavesItsPartsAlone(t *testing.T) {
	part := version1()
	later := version1()
	later.Processes[0].Times = []time.Time{time.Now(), time.Now()}
	if Merge(part, later); !reflect.DeepEqual(part, version1()) {
		t.Error("a part was changed")
	}
}

func TestAProcessKeepsTheRankThatItGetsLater(t *testing.T) {
	part := func(second int64, world string, rank int) *Snapshot {
		p := Process{World: world, Rank: rank, Host: "a", PID: 7, Origin: Live, Times: []time.Time{time.Unix(second, 0)}}
		return &Snapshot{Processes: []Process{p}}
	}
	got := Merge(part(1, "", NoRank), part(2, "workers", 3)).Processes
	if len(got) != 1 || got[0].Rank != 3 || got[0].World != "workers" {
		t.Errorf("got %+v", got)
	}
}
