package agent

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"hangdump/collect/internal/testtool"
	"hangdump/collect/snapshot"
)

func buildWaiter(t *testing.T, compiler ...string) string {
	dir := t.TempDir()
	library, program := compile(t, filepath.Join(dir, "libmpi.so"), "-shared", "-fPIC", "-DSTAND_IN", "testdata/waiter.c"), filepath.Join(dir, "waiter")
	testtool.Run(t, append(compiler, "-w", "-o", program, "testdata/waiter.c", library)...)
	return program
}

// measureOf gives a test's outcome and whether it counted anything, or "none".
func measureOf(p snapshot.Process, test snapshot.Test) string {
	i := slices.IndexFunc(p.Progress, func(m snapshot.Measure) bool { return m.Test == test })
	if i < 0 {
		return "none"
	}
	return fmt.Sprint([]string{"doubtful", "checked", "refused"}[p.Progress[i].Outcome], " ", min(p.Progress[i].Count, 1))
}

func TestOnlyALoopWithNoOtherWayOutIsChecked(t *testing.T) {
	for _, compiler := range []string{"gcc -O0", "gcc -O2 -g -fstack-protector-all", "gcc -O2 -s -fno-plt", "clang -O0", "clang -O2"} {
		t.Run(compiler, func(t *testing.T) {
			program := buildWaiter(t, strings.Fields(compiler)...)
			for want, loops := range map[string]string{"checked 0": "bare nap work wrapped", "doubtful 0": "counted timed told overruled calling"} {
				for loop := range strings.FieldsSeq(loops) {
					r := start(t, exec.Command(program, loop))
					spinning(t, r.pid)
					got := "none"
					// A thread that is only caught asleep may show too few registers.
					eventually(t, loop+" is "+want, func() bool {
						got = measureOf(only(t, run(t, pids(4, r.pid))), snapshot.PollLoop)
						return got == want || got == "checked 0"
					})
					if got != want {
						t.Errorf("%s: %s, want %s", loop, got, want)
					}
					r.kill()
				}
			}
		})
	}
}

func TestWhatCouldWakeAThread(t *testing.T) {
	program := buildWaiter(t, "gcc", "-O0") // which needs its frame pointer, so that sampling stops it
	for _, c := range []struct {
		mode string
		test snapshot.Test
		want string
	}{
		{"forever", snapshot.WakeUps, "checked 0"},
		{"silent", snapshot.WakeUps, "checked 0"},
		{"flowing", snapshot.WakeUps, "checked 1"},
		{"pause", snapshot.WakeUps, "doubtful 0"},
		{"timerfd", snapshot.WakeUps, "doubtful 0"},
		{"forever", snapshot.Timers, "none"},
		{"alarm", snapshot.Timers, "checked 1"},
		{"timer", snapshot.Timers, "checked 1"},
		{"forever", snapshot.Children, "none"},
		{"idle-child", snapshot.Children, "checked 0"},
		{"slow-child", snapshot.Children, "checked 1"},
	} {
		r := start(t, exec.Command(program, c.mode))
		asleep(t, r.pid, "read", "clock_nanosleep", "wait4")
		// The child, or the first sample, may not have come to rest yet.
		eventually(t, fmt.Sprint(c), func() bool {
			return measureOf(only(t, run(t, Request{PIDs: []int{r.pid}, Samples: 3, Interval: 20 * time.Millisecond})), c.test) == c.want
		})
		r.kill()
	}
}

func TestAHandlersSignalIsAFaultOnlyAfterOne(t *testing.T) {
	program := buildWaiter(t, "gcc", "-O2")
	for mode, want := range map[string][]string{
		"fault": {"SIGSEGV"}, "fault-unmasked": {"SIGSEGV"}, "real-time": {"SIGRTMIN+1"},
		"user-masked": {"", "SIGUSR1"}, "user-like-a-fault": {""},
	} {
		r := start(t, exec.Command(program, mode))
		asleep(t, r.pid, "clock_nanosleep")
		if got := snapshot.Lookup(only(t, run(t, pids(1, r.pid))).Facts, snapshot.HandledSignal); !slices.Contains(want, got) {
			t.Errorf("%s: got %q, want one of %q", mode, got, want)
		}
	}
}
