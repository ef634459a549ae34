package text

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"hangdump/collect/snapshot"
)

type pythonCall struct {
	name, file string
	line       int
}

// The stacks of three ranks, innermost first.
var pythonStacks = [][]pythonCall{
	{{"all_reduce", "/e/distributed_c10d.py", 3252}, {"wrapper", "/e/c10d_logger.py", 83}, {"step", "/w/fit.py", 58}, {"<module>", "/w/fit.py", 306}},
	{{"barrier", "/e/distributed_c10d.py", 5356}, {"wrapper", "/e/c10d_logger.py", 83}, {"save", "/w/io.py", 7}, {"<module>", "/w/fit.py", 309}},
	{{"broadcast", "/e/distributed_c10d.py", 2900}, {"share", "/w/data.py", 21}, {"load", "/w/data.py", 40}, {"<module>", "/w/fit.py", 301}},
}

// faulthandlerWrites and tracebackWrites return what Python hands to write, call by call.
func faulthandlerWrites(stack []pythonCall) []string {
	writes := []string{"Timeout (0:00:04)!\n", "Thread 0x", "00007f61aae89500", " (most recent call first):\n"}
	for _, c := range stack {
		writes = append(writes, "  File ", `"`, c.file, `"`, ", line ", fmt.Sprint(c.line), " in ", c.name, "\n")
	}
	return writes
}

func tracebackWrites(stack []pythonCall) []string {
	writes := []string{"Traceback (most recent call last):\n"}
	for _, c := range slices.Backward(stack) {
		writes = append(writes, fmt.Sprintf("  File %q, line %d, in %s\n", c.file, c.line, c.name), "    ", "run()", "\n")
	}
	return append(writes, "RuntimeError", ": ", "[gloo/transport/tcp/unbound_buffer.cc:78] Timed out waiting 9ms for recv operation to complete", "\n")
}

// shuffled lets the writers take turns, each for some writes.
func shuffled(rng *rand.Rand, writers [][]string) string {
	var out strings.Builder
	for longest := 1 << rng.IntN(7); len(writers) > 0; {
		i := rng.IntN(len(writers))
		n := min(1+rng.IntN(longest), len(writers[i]))
		out.WriteString(strings.Join(writers[i][:n], ""))
		if writers[i] = writers[i][n:]; len(writers[i]) == 0 {
			writers = slices.Delete(writers, i, i+1)
		}
	}
	return out.String()
}

func TestStacksThatRunThroughEachOtherAreNotMadeUp(t *testing.T) {
	for name, writes := range map[string]func([]pythonCall) []string{"faulthandler": faulthandlerWrites, "traceback": tracebackWrites} {
		t.Run(name, func(t *testing.T) {
			kept := 0
			for seed := range uint64(1000) {
				var writers [][]string
				for _, stack := range pythonStacks {
					writers = append(writers, writes(stack))
				}
				text := shuffled(rand.New(rand.NewPCG(seed, 0)), writers)
				s := readAll(t, text)
				for _, p := range s.Processes {
					kept++
					if got := callsOf(p); !slices.ContainsFunc(pythonStacks, func(want []pythonCall) bool { return slices.Equal(got, want) }) {
						t.Fatalf("seed %d: %v is no rank's stack, in\n%s", seed, got, text)
					}
				}
				if i := slices.IndexFunc(s.Events, func(e snapshot.Event) bool { return e.Kind == snapshot.Exception }); i >= 0 {
					t.Fatalf("seed %d: %q is taken for a rank's own failure, in\n%s", seed, s.Events[i].Text, text)
				}
			}
			if kept < 100 {
				t.Errorf("only %d stacks were kept, though many stand by themselves", kept)
			}
		})
	}
}

func callsOf(p snapshot.Process) (calls []pythonCall) {
	for _, thread := range p.Threads {
		for _, f := range thread.Samples[0].Stack.Frames {
			calls = append(calls, pythonCall{f.Function, f.File, f.Line})
		}
	}
	return calls
}
