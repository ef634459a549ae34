package snapshot

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"hangdump/collect/ranges"
	"hangdump/collect/snapshot/internal/pb"
)

// version1 is what testdata/version1.hangdump holds: every field of version 1.
// Neither may ever change. A later field gets a snapshot of its own.
func version1() *Snapshot {
	began := time.Date(2026, 12, 18, 10, 5, 40, 123456000, time.UTC)
	exe, mpi := &Module{"/home/alice/ocean", "0a1b"}, &Module{"/usr/lib/libmpi.so.40", "2c3d"}
	stack := &Stack{End: EndOutermost, Frames: []*Frame{
		{Raw: "__restore_rt", Function: "__restore_rt", Signal: true},
		{Raw: "PMPI_Send", Function: "PMPI_Send", Module: mpi, Offset: 0x7a123, Start: 0x7a000},
		{Raw: "_ZN2io6Client5enrolEv", Function: "io::Client::enrol", File: "/src/client.cpp", Line: 212, Module: exe, Offset: 0x1234, Start: 0x1200, Callee: "MPI_Send", Inlined: true},
		{Raw: "ocean_mp_initiali", Function: "ocean::initiali", File: "caf\xe9.f90", Offset: 1 << 63, Cut: true, Absolute: true},
	}}
	facts := []Fact{{"kernel", "6.1.0"}, {"empty", ""}}
	party := Party{Ranks: ranges.Of(4, 5, 7), Hosts: []string{"node2"}, PID: 77}
	return &Snapshot{
		Job:    Job{ID: "10332196", Name: "ocean", Hosts: []string{"node1", "node2"}, Time: began, Facts: facts},
		Worlds: []World{{Name: "w", Step: "10332196.0", Size: 8, Searched: true}},
		Hosts:  []Host{{Name: "node1", Facts: facts}},
		Processes: []Process{{
			World: "w", Rank: 3, Host: "node1", PID: 4100, Start: 987654321, Origin: Live,
			Program: &Program{Executable: exe, Folder: "/scratch/run", Libraries: []*Module{mpi}, Environment: []Fact{{"OMPI_MCA_pml", "ob1"}}, Facts: facts},
			Times:   []time.Time{began, began.Add(250 * time.Millisecond)},
			Threads: []Thread{
				{TID: 4100, Name: "ocean", Samples: []Sample{{stack, 500, Running}, {stack, 525, Running}}},
				{TID: 4099, Name: "writer", Samples: []Sample{{nil, 0, Absent}, {nil, 1 << 31, Uninterruptible}},
					Block: &Block{OnFile, "write", "fuse_wait", "/scratch/out.nc", "/scratch", "fuse", 12, "holder"}},
			},
			Waits: []Wait{{
				TID: 4100, Call: "MPI_Waitany", Direction: Receive, Any: true, Partial: true, Background: true, Listed: true,
				Peer: Arg{0, Structure, true}, Root: Arg{2, CallSite, false}, Tag: Arg{-12, Dataflow, false}, Count: Arg{1 << 40, Printed, false},
				Comm: &Comm{Name: "rows", Context: Arg{496, Structure, false}, Members: ranges.Of(1, 3, 5)}, Seen: 2, Last: 1,
			}},
			Progress: []Measure{
				{Test: ReturnBreakpoint, Outcome: Checked, TID: 4099, Call: "MPI_Waitany", Window: 250 * time.Millisecond, Count: 1, Last: 1},
				{Test: TCPBytes, Outcome: Refused},
			},
			Tracer: 9, Connections: []Connection{{"10.0.0.1:4000", "10.0.0.2:1024", "SYN-SENT"}}, Facts: facts,
		}, {
			Rank: NoRank, Origin: Core, Signal: "SIGSEGV", Count: 40, Threads: []Thread{{Samples: []Sample{{Stack: stack}}}},
		}},
		Events:   []Event{{Kind: "fault", World: "w", Reporter: Party{Hosts: []string{"node1"}}, About: party, Text: "died", File: "job.out", Line: 9, Signal: "SIGBUS", Facts: facts}},
		Missing:  []Missing{{Kind: HostSilent, World: "w", Ranks: ranges.Between(4, 7), Hosts: []string{"node2"}, Reason: "no answer"}},
		Warnings: []string{"a warning"},
	}
}

func encoded(t testing.TB, s *Snapshot) []byte {
	t.Helper()
	var file bytes.Buffer
	if err := Encode(&file, s); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func TestRoundTrip(t *testing.T) {
	for _, want := range []*Snapshot{{}, version1()} {
		got, err := Decode(bytes.NewReader(encoded(t, want)))
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v\nwant %+v", got, err, want)
		}
	}
}

// Large columns are read where they lie, and a thread shares the samples of its
// neighbour if they are the same: so each here differs from it in one thing, or in none.
func TestRoundTripOfAlikeThreads(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var stacks []*Stack
	for i := range 100 { // some need two bytes for their number
		stacks = append(stacks, &Stack{Frames: []*Frame{{Line: i}}})
	}
	want, samples := &Snapshot{}, []Sample{{}}
	for rank := range 70_000 {
		samples = slices.Clone(samples)
		switch changed := &samples[random.IntN(len(samples))]; random.IntN(10) {
		case 0:
			changed.Stack = stacks[random.IntN(len(stacks))]
		case 1:
			changed.CPU = random.Uint32N(200)
		case 2:
			changed.State = State(random.IntN(3))
		case 3:
			samples = append(samples, *changed)[:1+random.IntN(len(samples)+1)]
		}
		want.Processes = append(want.Processes, Process{
			Rank: rank, Threads: []Thread{{Samples: samples}}, Waits: []Wait{{Peer: Arg{Value: int64(rank), Source: Dataflow}}},
		})
	}
	got, err := Decode(bytes.NewReader(encoded(t, want)))
	if err != nil || len(got.Processes) != len(want.Processes) {
		t.Fatal(err)
	}
	for i, p := range want.Processes {
		if !reflect.DeepEqual(got.Processes[i], p) {
			t.Fatalf("got %+v\nwant %+v", got.Processes[i], p)
		}
	}
}

func TestVersion1OpensWhole(t *testing.T) {
	file, err := os.ReadFile("testdata/version1.hangdump")
	if err != nil {
		t.Fatal(err)
	}
	if got, err := Decode(bytes.NewReader(file)); err != nil || !reflect.DeepEqual(got, version1()) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, version1())
	}
}

func TestDamageIsNoticed(t *testing.T) {
	file := encoded(t, version1())
	for i := range file {
		if _, err := Decode(bytes.NewReader(file[:i])); !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrNotSnapshot) {
			t.Errorf("cut at %d: %v", i, err)
		}
		changed := bytes.Clone(file)
		changed[i] ^= 0x04
		// A few bits of a zstd frame do not bear on its content.
		if got, err := Decode(bytes.NewReader(changed)); err == nil && !reflect.DeepEqual(got, version1()) {
			t.Errorf("a change at %d was read as another snapshot", i)
		}
	}
}

func TestNewerVersionIsRefused(t *testing.T) {
	file := encoded(t, version1())
	file[len(Magic)]++
	if _, err := Decode(bytes.NewReader(file)); !errors.Is(err, ErrNewer) || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("got %v", err)
	}
}

func decodeMessage(t testing.TB, message []byte) (*Snapshot, error) {
	t.Helper()
	var file bytes.Buffer
	if err := pack(&file, message); err != nil {
		t.Fatal(err)
	}
	return Decode(&file)
}

func TestLiesAndLimits(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*pb.Snapshot)
		want   error
	}{
		"more processes than rows": {func(f *pb.Snapshot) { f.Processes.Rows = 1 << 24 }, ErrDamaged},
		"more samples than rows":   {func(f *pb.Snapshot) { f.Threads.Samples = []byte{0xfe, 0xff, 0xff, 0x7f, 2, 2} }, ErrDamaged},
		"a short column":           {func(f *pb.Snapshot) { f.Waits.Seen = nil }, ErrDamaged},
		"a frame that is not held": {func(f *pb.Snapshot) { f.Stacks[0].Frames[0] = 99 }, ErrDamaged},
		"a hole in a stack":        {func(f *pb.Snapshot) { f.Stacks[0].Frames[0] = 0 }, ErrDamaged},
		"too large a world":        {func(f *pb.Snapshot) { f.Worlds[0].Size = 1<<24 + 1 }, ErrTooLarge},
	} {
		file := encode(version1())
		c.change(file)
		message, _ := proto.Marshal(file)
		if _, err := decodeMessage(t, message); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
	emptyFrames := bytes.Repeat([]byte{6<<3 | 2, 0}, maxTableRows+1)
	if _, err := decodeMessage(t, emptyFrames); !errors.Is(err, ErrTooLarge) {
		t.Errorf("millions of empty frames: got %v", err)
	}
}

// The checksum would turn nearly every input away, so the fuzzer works inside it.
func FuzzDecode(f *testing.F) {
	seed, _ := proto.Marshal(encode(version1()))
	f.Add(seed)
	f.Fuzz(func(t *testing.T, message []byte) {
		s, err := decodeMessage(t, message)
		if err != nil {
			return
		}
		if _, err := Decode(bytes.NewReader(encoded(t, Merge(s, s)))); err != nil {
			t.Errorf("what was read cannot be saved and read again: %v", err)
		}
	})
}
