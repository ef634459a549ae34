package mpi

import (
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"hangdump/collect/internal/unwind"
	"hangdump/collect/snapshot"
)

// A spoiltMemory is a rank's memory with some words replaced.
type spoiltMemory struct {
	io.ReaderAt
	words map[int64]uint64
	reads int
	seen  map[int64]uint64 // if set, collects the words that are read and not zero
}

func (m *spoiltMemory) ReadAt(p []byte, addr int64) (int, error) {
	m.reads++
	n, err := m.ReaderAt.ReadAt(p, addr)
	for at, word := range m.words {
		for i, b := range binary.LittleEndian.AppendUint64(nil, word) {
			if offset := at + int64(i) - addr; offset >= 0 && offset < int64(n) {
				p[offset] = b
			}
		}
	}
	for i := 0; m.seen != nil && addr%8 == 0 && i+8 <= min(n, 1024); i += 8 {
		if word := binary.LittleEndian.Uint64(p[i:]); word != 0 {
			m.seen[addr+int64(i)] = word
		}
	}
	return n, err
}

func describe(waits []snapshot.Wait) (lines []string) {
	for _, w := range waits {
		peer := fmt.Sprint(w.Peer.Value)
		if w.Peer.Wildcard {
			peer = "any"
		}
		lines = append(lines, fmt.Sprint(w.Call, " ", w.Direction, " ", peer, " ", w.Tag.Value, " ", w.Partial, w.Listed))
	}
	return lines
}

func TestUntrustedMemory(t *testing.T) {
	for mpi := range launchers {
		t.Run(mpi, func(t *testing.T) {
			u := unwind.New(unwind.AMD64)
			defer u.Close()
			var reader Reader
			thread := stopRank(t, mpi).thread(u)
			want := []string{"MPI_Waitall 2 1 11 false true", "MPI_Waitall 2 any 12 false true", "MPI_Waitall 1 1 13 false true"}
			if got := describe(reader.Waits(thread)); !slices.Equal(got, want) {
				t.Fatalf("before any damage, got %q, want %q", got, want)
			}
			t.Run("another world", func(t *testing.T) {
				other := thread
				other.Rank = 1
				if got := reader.Waits(other); len(got) != 1 || got[0].Peer.Known() || !got[0].Partial {
					t.Errorf("a library that disagrees with the launcher gave %+v", got)
				}
			})
			t.Run("returned", func(t *testing.T) {
				gone := &spoiltMemory{ReaderAt: thread.Live, words: map[int64]uint64{}}
				for _, f := range thread.Trace.Frames {
					gone.words[int64(f.CFA-8)] = 0
				}
				later := thread
				later.Live = gone
				if got := reader.Waits(later); got != nil {
					t.Errorf("a call that has returned gave %+v", got)
				}
			})
			t.Run("damaged", func(t *testing.T) { damage(t, &reader, thread) })
		})
	}
}

// damage replaces each word that is read with a wild pointer, a loop and an
// absurd size, and then many words at random.
func damage(t *testing.T, reader *Reader, thread Thread) {
	survey := &spoiltMemory{ReaderAt: thread.Memory, seen: map[int64]uint64{}}
	thread.Memory = survey
	whole := describe(reader.Waits(thread))
	places := slices.Sorted(maps.Keys(survey.seen))

	changed := 0
	try := func(words map[int64]uint64) {
		const maxReads = 150_000
		memory := &spoiltMemory{ReaderAt: survey.ReaderAt, words: words}
		thread.Memory, thread.Live = memory, memory
		waits := reader.read(&thread) // without the net that catches a panic
		if memory.reads > maxReads {
			t.Fatalf("%x cost %d reads", words, memory.reads)
		}
		for _, w := range waits {
			if peer, ok := w.Peer.Exact(); ok && (peer < 0 || peer > 1) || w.Tag.Value < 0 || w.Comm != nil && w.Comm.Members.Len() > 2 {
				t.Fatalf("%x gave %+v", words, w)
			}
		}
		if !slices.Equal(describe(waits), whole) {
			changed++
		}
	}
	for _, at := range places {
		for _, word := range []uint64{0xdead0000beef, uint64(at) - 16, 0x7fffffff7fffffff} {
			try(map[int64]uint64{at: word})
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	pick := func() int64 { return places[random.IntN(len(places))] }
	for range 500 {
		words := map[int64]uint64{}
		for range 1 + random.IntN(20) {
			at := pick()
			words[at] = []uint64{0, random.Uint64(), survey.seen[pick()], survey.seen[at] ^ 1<<random.IntN(64)}[random.IntN(4)]
		}
		try(words)
	}
	if changed == 0 {
		t.Error("no damage had any effect")
	}
}

// BenchmarkNode shows what reading the waits adds to one collection on a node:
// five samples of each rank, with nothing analysed beforehand. One real rank
// stands for all of them.
func BenchmarkNode(b *testing.B) {
	for _, mpi := range slices.Sorted(maps.Keys(launchers)) {
		rank := stopRank(b, mpi)
		for _, ranks := range []int{1, 16, 128} {
			b.Run(fmt.Sprintf("%s/ranks=%d", mpi, ranks), func(b *testing.B) {
				const samples = 5
				for b.Loop() {
					b.StopTimer()
					u := unwind.New(unwind.AMD64)
					thread := rank.thread(u)
					b.StartTimer()
					var reader Reader
					for range samples * ranks {
						if waits := reader.Waits(thread); len(waits) != 3 {
							b.Fatalf("read %+v", waits)
						}
					}
					_ = u.Close()
				}
			})
		}
	}
}
