package text

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"hangdump/collect/snapshot"
)

// The chunker searches lines as the file has them, and so misses these openers.
func TestAnOpenerThatMendingCompletesIsFound(t *testing.T) {
	prose := strings.Repeat("word ", 10)
	for name, text := range map[string]string{
		"a backslash":     prose + "stack smas\\\nhing detected\n",
		"a rank's pieces": "[1,0]<stderr>:ERROR S[1,1]<stdout>:step 1\n[1,0]<stderr>:TOP 3\n",
		"Markdown":        "**\\* MPI_ERR_TRUNCATE: message truncated\n",
	} {
		if c := new(chunker).split(text, &allFormats().openers); !c.lines[0].quiet || !c.lines[len(c.lines)-1].quiet {
			t.Errorf("%s: the lines hold an opener as they stand", name)
		}
		if events := readAll(t, "rank 0:\n"+barrier+text).Events; len(events) != 1 {
			t.Errorf("%s: got %+v, want one event", name, events)
		}
	}
}

// Every dump, twice over so that its frames repeat, is read once with all that the
// chunker finds out, and once with only the lengths of its lines.
func TestShortcutsChangeNothing(t *testing.T) {
	const first, second = "#0  0x400900 in f () at a.c:3\n", "#1  0x400920 in main () at a.c:6"
	texts := append(samples(t),
		[]byte(first+second+"\n"+first+"[n1:77]\n"+second+"\n"),
		[]byte(first+second+"\n"+first+"#1  0x400920 in other (s=\"0123456789012345678\\\n"+second+"\n"),
		[]byte(first+second+"\n"+first+"#1  0x400920 in main ([1,0]<stderr>:) at a.c:6\n"),
	)
	for _, text := range texts {
		texts = append(texts, []byte(labelled(string(text), 3, 0, 12)), []byte(labelled(string(text), 0, 1, 2, 3)))
	}
	for _, text := range texts {
		read := func(shortcuts bool) *snapshot.Snapshot {
			r := NewReader()
			in := newInput(r, "log")
			err := r.chunker.each(bytes.NewReader(bytes.Repeat(text, 2)), &r.grammar.openers, func(c chunk) {
				for i := 0; i < len(c.lines) && !shortcuts; i++ {
					c.lines[i] = extent{length: c.lines[i].length}
				}
				in.chunk(c)
			})
			if err != nil {
				t.Fatal(err)
			}
			in.close()
			return r.Snapshot()
		}
		if !reflect.DeepEqual(read(true), read(false)) {
			t.Errorf("the shortcuts change what is read of\n%.500s", text)
		}
	}
}

// labelled returns a text as srun -l shows it, if these ranks print its lines in turn.
func labelled(text string, ranks ...int) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		for _, rank := range ranks {
			fmt.Fprintf(&out, "%2d: %s\n", rank, strings.TrimSuffix(line, "\n"))
		}
	}
	return out.String()
}

func TestRanksThatPrintInTurnAreNoLineNumbers(t *testing.T) {
	s := readAll(t, labelled(barrier, 0, 1, 2, 3))
	if len(s.Processes) != 4 {
		t.Fatalf("got %d processes, want 4", len(s.Processes))
	}
	for rank, p := range s.Processes {
		if frames := p.Threads[0].Samples[0].Stack.Frames; p.Rank != rank || len(frames) != strings.Count(barrier, "\n") {
			t.Errorf("rank %d has %d frames, at place %d", p.Rank, len(frames), rank)
		}
	}
}

// blankLines returns so many bytes, in lines of 1 KiB.
func blankLines(size int) string { return strings.Repeat(strings.Repeat(" ", 1023)+"\n", size>>10) }

func TestAChunkMayEndAnywhere(t *testing.T) {
	const text = "rank 3:\r\n#0  0x400900 in größe (n=1)\n    at a.c:3\nsrun: error: n2: task 6: Aborted"
	for room := range len(text) + 1 {
		s := readAll(t, blankLines(chunkSize)[room:]+text)
		if len(s.Processes) != 1 || len(s.Events) != 1 {
			t.Fatalf("cut after %q: %d processes and %d events", text[:room], len(s.Processes), len(s.Events))
		}
		p, e := s.Processes[0], s.Events[0]
		f := p.Threads[0].Samples[0].Stack.Frames[0]
		got := fmt.Sprintln(p.Rank, f.Raw, f.File, f.Line, e.About.Ranks, e.Signal, e.Line-chunkSize>>10)
		if want := "3 größe a.c 3 6 SIGABRT 4\n"; got != want {
			t.Fatalf("cut after %q: got %q, want %q", text[:room], got, want)
		}
	}
}

type readFunc func([]byte) (int, error)

func (f readFunc) Read(p []byte) (int, error) { return f(p) }

// synctest fails a test that leaves a goroutine behind.
func TestNoGoroutineOutlivesReading(t *testing.T) {
	long := barrier + blankLines(2*chunksAhead*chunkSize)
	synctest.Test(t, func(t *testing.T) {
		for want, end := range map[string]io.Reader{
			"cancelled":         iotest.ErrReader(errors.New("cancelled")),
			"damaged data: bad": readFunc(func([]byte) (int, error) { panic("bad") }),
		} {
			r := NewReader()
			if _, err := r.Add(Source{Name: "log", Content: io.MultiReader(strings.NewReader(long), end)}); err == nil || err.Error() != want || len(r.Snapshot().Processes) != 1 {
				t.Errorf("got %v, want %q and what came before it", err, want)
			}
		}

		src := strings.NewReader(long)
		defer func() {
			if cause := recover(); cause != "in the parser" || src.Len() == 0 {
				t.Errorf("recovered %v with %d bytes unread", cause, src.Len())
			}
		}()
		_ = new(chunker).each(src, &allFormats().openers, func(chunk) { panic("in the parser") })
	})
}
