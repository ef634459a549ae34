package agent

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"hangdump/collect/internal/procfs"
	"hangdump/collect/snapshot"
)

// isFree reports whether a spinning victim runs, and has no tracer.
func isFree(pid int) bool {
	return stateOf(pid) == snapshot.Running && procfs.Process(pid).Number("status", "TracerPid") == 0
}

// startBusyAgent returns an agent that has begun to stop its victims without a pause.
func startBusyAgent(t *testing.T, victims ...int) *running {
	cmd := agentInRole(t, "agent without perf", Request{PIDs: victims, Samples: 1 << 30})
	parts := bufio.NewReader(must(cmd.StderrPipe())(t))
	check(t, cmd.Start())
	agent := &running{cmd: cmd, pid: cmd.Process.Pid, output: parts}
	t.Cleanup(agent.kill)
	if line := agent.line(t); line != "part" {
		t.Fatal(line)
	}
	go parts.WriteTo(io.Discard) //nolint:errcheck // ends with the agent
	return agent
}

// someMoment waits for a random time, or in every other round until the victim is seen traced.
func someMoment(round, pid int) (traced bool) {
	pause(rand.N(time.Millisecond))
	for deadline := time.Now().Add(20 * time.Millisecond); round%2 == 0 && time.Now().Before(deadline); {
		if stateOf(pid) == snapshot.Traced {
			return true
		}
	}
	return false
}

func TestAgentKilledAtAnyMomentLeavesTheRankRunning(t *testing.T) {
	v := victim(t, "spin")
	signals := []syscall.Signal{syscall.SIGKILL, syscall.SIGINT, syscall.SIGKILL, syscall.SIGHUP, syscall.SIGTERM}
	caught := 0
	for round := 0; round < 50 || caught < 10; round++ {
		agent := startBusyAgent(t, v.pid)
		if someMoment(round, v.pid) {
			caught++
		}
		agent.signal(t, signals[round%len(signals)])
		if agent.cmd.Wait() == nil {
			t.Fatal("the agent ended by itself")
		}
		if !isFree(v.pid) {
			t.Fatalf("round %d left the rank %v", round, stateOf(v.pid))
		}
	}
}

func TestStoppedAgentDoesNotHoldTheRank(t *testing.T) {
	v := victim(t, "spin")
	agent := startBusyAgent(t, v.pid)
	held := 0
	for round := 0; round < 200 || held < 3; round++ {
		signal := syscall.SIGTSTP
		if round%10 == 0 {
			signal = syscall.SIGSTOP
		}
		someMoment(round, v.pid)
		agent.signal(t, signal)
		if pause(time.Millisecond); stateOf(agent.pid) == snapshot.Stopped && !isFree(v.pid) {
			held++
		}
		eventually(t, "the rank runs on", func() bool { return isFree(v.pid) })
		agent.signal(t, syscall.SIGCONT)
	}
}

func TestSignalsThatArriveDuringSamplesAreDelivered(t *testing.T) {
	const realTime = syscall.Signal(36) // SIGRTMIN+2 under glibc
	withoutPerf(t)
	v := victim(t, "count")
	done, sent := make(chan struct{}), 0
	var sender sync.WaitGroup
	sender.Go(func() {
		for {
			select {
			case <-done:
				return
			default:
				if syscall.Kill(v.pid, realTime) == nil {
					sent++
				}
				pause(time.Microsecond)
			}
		}
	})
	run(t, Request{PIDs: []int{v.pid}, Samples: 300})
	close(done)
	sender.Wait()
	v.signal(t, syscall.SIGTERM)
	if got := v.line(t); got != strconv.Itoa(sent) {
		t.Errorf("%s signals arrived, of %d", got, sent)
	}
}

// Each of these sleeps below a frame that only a stop, or a guess, can lead out of.
func TestSleepersAreStoppedOnlyWhereTheCallIsRestarted(t *testing.T) {
	for mode, want := range map[string]struct {
		calls   []string
		stack   string
		stopped bool
	}{
		"epoll": {[]string{"epoll_pwait"}, "call_epoll < in_varying_frame < main", false},
		"write": {[]string{"write"}, "call_write < in_varying_frame < main", false},
		"nap":   {[]string{"clock_nanosleep"}, "call_sleep < in_varying_frame < main", true},
	} {
		t.Run(mode, func(t *testing.T) {
			v := victim(t, mode)
			asleep(t, v.pid, want.calls...)
			switches := func() int { return sleepsOf(procfs.Process(v.pid)) }
			before := switches()
			p := only(t, run(t, pids(3, v.pid)))
			if got := calls(last(p.Threads[0])); !strings.Contains(got, want.stack) {
				t.Errorf("stack %q, want %q", got, want.stack)
			}
			if guessed := slices.ContainsFunc(last(p.Threads[0]).Stack.Frames, isGuessed); guessed == want.stopped {
				t.Errorf("guessed: %v", guessed)
			}
			if stopped := switches() != before; stopped != want.stopped {
				t.Errorf("stopped: %v, want %v", stopped, want.stopped)
			}
			asleep(t, v.pid, append(want.calls, "restart_syscall")...)
		})
	}
}

func isGuessed(f *snapshot.Frame) bool { return f.Guessed }

func TestEINTRFromAStopIsUndone(t *testing.T) {
	if thisCPU.restart == nil {
		t.Skip("it cannot be, on this CPU")
	}
	v := victim(t, "epoll")
	for range 100 {
		asleep(t, v.pid, "epoll_pwait")
		check(t, stopOnce(t, v.pid))
	}
	// A real signal that arrives during the stop must still end the call.
	asleep(t, v.pid, "epoll_pwait")
	must(whileStopped(t.Context(), v.pid, func() bool { return true }, func(*tracee) (bool, error) {
		return true, syscall.Kill(v.pid, syscall.SIGTERM)
	}))(t)
	if line := v.line(t); line != "returned -1" {
		t.Errorf("it went on with %q", line)
	}
}

// Without CAP_IPC_LOCK and with no limit of its own, the agent has room for 7 rings for each CPU.
func TestMoreRunningThreadsThanRings(t *testing.T) {
	needRoot(t)
	threads := 8*runtime.NumCPU() + 8
	v := victim(t, "crowd", strconv.Itoa(threads))
	sleeps := func() (sum int) {
		for _, tid := range must(procfs.Process(v.pid).Numbers("task"))(t)[1:] {
			sum += sleepsOf(procfs.Process(tid))
		}
		return sum
	}
	before := sleeps()
	agent := agentCommand(t, pids(2, v.pid))
	cmd := exec.Command("prlimit", append([]string{"--memlock=0", "setpriv", "--bounding-set=-ipc_lock"}, agent.Args...)...)
	cmd.Env = append(agent.Env, "PATH=/usr/bin:/bin")
	for _, th := range only(t, decode(t, must(cmd.Output())(t))).Threads[1:] {
		wantCalls(t, th.Samples[0], "yielder")
		wantCalls(t, th.Samples[1], "yielder")
	}
	if after := sleeps(); after != before {
		t.Errorf("there were %d stops", after-before)
	}
}

func TestStoppedRankIsReadAndStaysStopped(t *testing.T) {
	for mode, stack := range map[string]string{"spin": "spin < main", "nap": "in_varying_frame < main"} {
		v := victim(t, mode)
		if mode == "spin" {
			spinning(t, v.pid)
		} else {
			asleep(t, v.pid, "clock_nanosleep")
		}
		v.signal(t, syscall.SIGSTOP)
		stopped := func() bool { return stateOf(v.pid) == snapshot.Stopped }
		eventually(t, "it has stopped", stopped)
		for range 10 {
			sample := last(only(t, run(t, pids(1, v.pid))).Threads[0])
			if wantCalls(t, sample, stack); sample.State != snapshot.Stopped {
				t.Errorf("%s: state %v", mode, sample.State)
			}
			// After a detach it needs the CPU for a moment, to get back into its stop.
			eventually(t, "it is stopped still", stopped)
		}
		v.signal(t, syscall.SIGCONT)
		eventually(t, "it runs on", func() bool { return !stopped() })
	}
}

func TestRankThatADebuggerHoldsIsReportedAsThat(t *testing.T) {
	v := victim(t, "spin")
	spinning(t, v.pid)
	debugger := victim(t, "debug", strconv.Itoa(v.pid))
	p := only(t, run(t, pids(2, v.pid)))
	if sample := last(p.Threads[0]); p.Tracer != debugger.pid || sample.State != snapshot.Traced {
		t.Errorf("tracer %d and state %v, want %d", p.Tracer, sample.State, debugger.pid)
	}
	wantCalls(t, last(p.Threads[0]), "spin < main")
	if stateOf(v.pid) != snapshot.Traced {
		t.Error("the debugger has lost it")
	}
}

func TestAnotherAgentIsNoDebugger(t *testing.T) {
	v := victim(t, "spin")
	startBusyAgent(t, v.pid)
	p := only(t, run(t, Request{PIDs: []int{v.pid}, Samples: 300}))
	if traced := slices.ContainsFunc(p.Threads[0].Samples, func(s snapshot.Sample) bool { return s.State == snapshot.Traced }); traced || p.Tracer != 0 || len(p.Times) != 300 {
		t.Errorf("traced: %v, by %d, in %d samples", traced, p.Tracer, len(p.Times))
	}
}

func TestThreadsThatComeAndGo(t *testing.T) {
	v := victim(t, "churn")
	s := run(t, Request{PIDs: []int{v.pid}, Samples: 300})
	p := only(t, s)
	if len(p.Times) != 300 || len(p.Threads) < 2 || p.Threads[0].TID != v.pid || len(s.Warnings) > 0 {
		t.Errorf("%d samples of %d threads; warnings: %v", len(p.Times), len(p.Threads), s.Warnings)
	}
	v.signal(t, syscall.SIGTERM)
	check(t, v.cmd.Wait())
}

func TestRankThatEndsAtAnyMoment(t *testing.T) {
	for range 30 {
		v := victim(t, "spin")
		timer := time.AfterFunc(rand.N(30*time.Millisecond), func() { _ = v.cmd.Process.Kill() })
		s := run(t, Request{PIDs: []int{v.pid}, Samples: 1 << 30})
		timer.Stop()
		v.kill()
		switch {
		case len(s.Missing) == 1 && s.Missing[0].Kind == snapshot.ProcessGone:
		case len(s.Warnings) > 0 || last(only(t, s).Threads[0]).State != snapshot.Absent:
			t.Fatalf("its end was not noticed: %v", s.Warnings)
		}
	}
}

func TestRankThatCallsExecGetsTheNewSymbols(t *testing.T) {
	next := compile(t, t.TempDir()+"/next", "-DSPIN=spin_anew", "testdata/victim.c")
	v := victim(t, "exec", next, "spin")
	spinning(t, v.pid)
	p := only(t, run(t, pids(2, v.pid), func(part int) {
		if part == 1 {
			v.signal(t, syscall.SIGTERM)
			spinning(t, v.ready(t))
		}
	}))
	wantCalls(t, p.Threads[0].Samples[0], "spin < main")
	wantCalls(t, p.Threads[0].Samples[1], "spin_anew < main")
}

// In a pid namespace of its own, the script can give the first victim's pid to a second.
func TestReusedPIDIsNoticed(t *testing.T) {
	needRoot(t)
	agent := agentCommand(t, Request{PIDs: []int{100}, Samples: 1 << 30, Interval: 300 * time.Millisecond})
	script := fmt.Sprintf(`
		at100() { echo 99 >/proc/sys/kernel/ns_last_pid; %q $1 >/dev/null & [ $! = 100 ] || exit 1; }
		mkfifo parts
		at100 sleep
		"$@" 2>parts & agent=$!
		exec 3<parts; read -r part <&3
		kill -STOP $agent; kill -KILL 100; wait 100
		sleep 0.02; at100 spin; kill -CONT $agent
		wait $agent`, victimPath(t))
	cmd := exec.CommandContext(t.Context(), "unshare", append([]string{"--pid", "--kill-child", "--mount-proc", "timeout", "30", "sh", "-c", script, "sh"}, agent.Args...)...)
	cmd.Dir, cmd.Env = t.TempDir(), append(agent.Env, "PATH=/usr/bin:/bin")
	p := only(t, decode(t, must(cmd.Output())(t)))
	for _, sample := range p.Threads[0].Samples {
		if strings.Contains(calls(sample), "spin") {
			t.Error("a sample is of the second process")
		}
	}
	if last(p.Threads[0]).State != snapshot.Absent {
		t.Error("the first process's end was not noticed")
	}
}
