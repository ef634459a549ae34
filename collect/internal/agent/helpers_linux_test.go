package agent

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"hangdump/collect/internal/bounded"
	"hangdump/collect/internal/environ"
	"hangdump/collect/internal/procfs"
	"hangdump/collect/internal/testtool"
	"hangdump/collect/snapshot"
)

// The test binary doubles as an agent of its own and as a FUSE server.
const roleVariable = "AGENT_TEST_ROLE"

var buildDir string

func TestMain(m *testing.M) {
	roles := map[string]func() error{"agent": beAgent, "agent without perf": beAgentWithoutPerf, "fuse": serveFUSE}
	if role := roles[os.Getenv(roleVariable)]; role != nil {
		if err := role(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		os.Exit(0)
	}
	var err error
	if buildDir, err = os.MkdirTemp("", "agent-test-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(buildDir)
	m.Run()
}

// beAgent prints a line for each part, and then the merged snapshot.
func beAgent() error {
	var request Request
	if err := json.Unmarshal([]byte(os.Args[1]), &request); err != nil {
		return err
	}
	// As the real agent does. Left alone, some of these are ignored under nohup or in a script's background.
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	var parts []*snapshot.Snapshot
	err := Run(ctx, request, func(part *snapshot.Snapshot) error {
		parts = append(parts, part)
		_, err := fmt.Fprintln(os.Stderr, "part")
		return err
	})
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	return snapshot.Encode(os.Stdout, snapshot.Merge(parts...))
}

// The kernel refuses a perf event that asks for no register. In fixtures, seccomp refuses it.
func beAgentWithoutPerf() error {
	thisCPU.perfRegisters = nil
	return beAgent()
}

func withoutPerf(t testing.TB) {
	registers := thisCPU.perfRegisters
	thisCPU.perfRegisters = nil
	t.Cleanup(func() { thisCPU.perfRegisters = registers })
}

func agentCommand(t testing.TB, request Request) *exec.Cmd { return agentInRole(t, "agent", request) }

func agentInRole(t testing.TB, role string, request Request) *exec.Cmd {
	cmd := roleCommand(t, role, string(must(json.Marshal(request))(t)))
	cmd.Env = append(cmd.Env, environ.NodeVariable+"=test")
	return cmd
}

func roleCommand(t testing.TB, role string, args ...string) *exec.Cmd {
	cmd := exec.Command(must(os.Executable())(t), args...)
	cmd.Env = []string{roleVariable + "=" + role}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

func decode(t testing.TB, data []byte) *snapshot.Snapshot {
	t.Helper()
	return must(snapshot.Decode(bytes.NewReader(data)))(t)
}

// must fails the test on an error: must(f())(t).
func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func needRoot(t testing.TB) {
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

func compile(t testing.TB, output string, flags ...string) string {
	t.Helper()
	testtool.Run(t, append([]string{"gcc", "-g", "-O2", "-w", "-pthread", "-o", output}, flags...)...)
	return output
}

var victimBuilt sync.Mutex

func victimPath(t testing.TB) string {
	victimBuilt.Lock()
	defer victimBuilt.Unlock()
	path := filepath.Join(buildDir, "victim")
	if _, err := os.Stat(path); err != nil {
		compile(t, path, "testdata/victim.c")
	}
	return path
}

// A running command is in a process group of its own, which ends with the test.
type running struct {
	cmd    *exec.Cmd
	pid    int      // as its ready line has it
	before []string // the lines before that one
	input  io.Writer
	output *bufio.Reader
}

func victim(t testing.TB, args ...string) *running {
	t.Helper()
	return start(t, exec.Command(victimPath(t), args...))
}

// start runs a command, with no variables but its own, until it prints a ready line.
func start(t testing.TB, cmd *exec.Cmd) *running {
	t.Helper()
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	cmd.SysProcAttr.Setpgid = true
	cmd.Env, cmd.Stderr = append(cmd.Env, "PATH="+os.Getenv("PATH")), os.Stderr
	r := &running{cmd: cmd, input: must(cmd.StdinPipe())(t), output: bufio.NewReader(must(cmd.StdoutPipe())(t))}
	check(t, cmd.Start())
	t.Cleanup(r.kill)
	r.pid = r.ready(t)
	return r
}

func (r *running) ready(t testing.TB) (pid int) {
	t.Helper()
	for {
		line := r.line(t)
		if _, err := fmt.Sscanf(line, "ready %d", &pid); err == nil {
			return pid
		}
		r.before = append(r.before, line)
	}
}

func (r *running) line(t testing.TB) string {
	t.Helper()
	return strings.TrimSpace(must(bounded.Call(t.Context(), time.Minute, func() (string, error) { return r.output.ReadString('\n') }))(t))
}

// proceed gives the victim the byte that it waits for.
func (r *running) proceed(t testing.TB) { must(io.WriteString(r.input, "\n"))(t) }

func (r *running) signal(t testing.TB, signal syscall.Signal) {
	t.Helper()
	check(t, syscall.Kill(r.pid, signal))
}

func (r *running) kill() {
	if r.cmd.ProcessState == nil {
		_ = syscall.Kill(-r.cmd.Process.Pid, syscall.SIGKILL) // it may have ended
		_ = r.cmd.Wait()                                      // reports the kill
	}
}

func stateOf(pid int) snapshot.State {
	s, _ := procfs.Process(pid).Stat()
	return s.State
}

// asleep waits until the main thread sleeps in one of the system calls.
func asleep(t testing.TB, pid int, calls ...string) {
	t.Helper()
	eventually(t, fmt.Sprint("it sleeps in ", calls), func() bool {
		entry, _ := procfs.Process(pid).Syscall()
		return slices.Contains(calls, callOf(entry).name)
	})
}

// run collects within the test's process. Between is called after each part.
func run(t testing.TB, request Request, between ...func(part int)) *snapshot.Snapshot {
	t.Helper()
	var parts []*snapshot.Snapshot
	check(t, Run(t.Context(), request, func(part *snapshot.Snapshot) error {
		parts = append(parts, part)
		for _, f := range between {
			f(len(parts))
		}
		return nil
	}))
	return snapshot.Merge(parts...)
}

func pids(samples int, pids ...int) Request {
	return Request{PIDs: pids, Samples: samples, Interval: time.Millisecond}
}

// only returns the one process of a snapshot from which nothing is missing.
func only(t testing.TB, s *snapshot.Snapshot) snapshot.Process {
	t.Helper()
	if len(s.Processes) != 1 || len(s.Missing) > 0 {
		t.Fatalf("%d processes, want 1; missing: %v", len(s.Processes), s.Missing)
	}
	return s.Processes[0]
}

func last(th snapshot.Thread) snapshot.Sample { return th.Samples[len(th.Samples)-1] }

// calls returns a stack as "inner < outer".
func calls(sample snapshot.Sample) string {
	var names []string
	if sample.Stack != nil {
		for _, f := range sample.Stack.Frames {
			names = append(names, f.Function)
		}
	}
	return strings.Join(names, " < ")
}

func wantCalls(t testing.TB, sample snapshot.Sample, want string) {
	t.Helper()
	if got := calls(sample); !strings.Contains(got, want) || sample.Stack.End != snapshot.EndOutermost {
		t.Errorf("stack %q (%+v), want a whole one with %q", got, sample, want)
	}
}

// spinning waits until a victim that has said that it is ready has reached its loop.
func spinning(t testing.TB, pid int) {
	t.Helper()
	first := must(procfs.Process(pid).Stat())(t).CPU
	eventually(t, "it spins", func() bool { return must(procfs.Process(pid).Stat())(t).CPU > first+1 })
}

// stopOnce stops a thread, whatever it is doing, and lets it go.
func stopOnce(t testing.TB, tid int) error {
	_, err := whileStopped(t.Context(), tid, func() bool { return true }, func(*tracee) (bool, error) { return true, nil })
	return err
}
