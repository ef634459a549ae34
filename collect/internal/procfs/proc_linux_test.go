package procfs

import (
	"testing"

	"hangdump/collect/internal/environ"
	"hangdump/collect/snapshot"
)

func TestStatWithAnOddName(t *testing.T) {
	s, err := parseStat([]byte("7 (a) R (b\nc) D 5 7 7 0 -1 64 0 0 0 0 11 22 0 0 20 0 3 0 999 4096 1 2 3 4 8192 0\n"))
	want := Stat{PID: 7, Name: "a) R (b\nc", State: snapshot.Uninterruptible, Parent: 5, Forked: true, CPU: 33, User: 11, Threads: 3, Start: 999, Layout: Layout{size: 4096, stack: 8192}}
	if err != nil || s != want {
		t.Errorf("%+v, %v; want %+v", s, err, want)
	}
}

// FuzzProcFiles feeds the parsers what a rank can put into /proc: names, paths and variables.
func FuzzProcFiles(f *testing.F) {
	for _, name := range []string{"stat", "maps"} {
		f.Add([]byte(Dir("/proc/self").Text(name)))
	}
	f.Add([]byte("\x00PMI_RANK=7\x00PMI_SIZE=3\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = parseStat(data) // must not panic
		newMapsReader().parse(data).Code()
		lockHolder(string(data), 1, 1)
		addSocket(map[uint64]Socket{}, data)
		if id := environ.Identify(environ.Variables(data)); id.Size != 0 && id.Rank >= id.Size {
			t.Errorf("rank %d of %d", id.Rank, id.Size)
		}
	})
}
