package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os/exec"
	"strconv"
	"time"

	"hangdump/collect/internal/bounded"
	"hangdump/collect/internal/probe"
	"hangdump/collect/internal/procfs"

	"golang.org/x/sys/unix"
)

// Diagnose says whether collecting will work on this host. It attaches to a
// child of its own and sets a breakpoint in it. Yama lets any process do that
// much, so its setting is read too.
func Diagnose(ctx context.Context) []Check {
	yama := checkYama(procfs.YamaScope(), mayTraceAny())
	child, err := startEcho(ctx)
	if err != nil {
		return []Check{{Name: "attach", Fatal: true, Detail: "no child could be started to try it on: " + err.Error(), Remedy: "make sure that /bin/sh runs here"}, yama}
	}
	defer child.end()
	return []Check{checkAttach(child.attach(ctx), child.dir()), yama, checkBreakpoint(child.breakpoint(ctx))}
}

func checkAttach(err error, child procfs.Dir) Check {
	c := Check{Name: "attach", OK: err == nil, Fatal: err != nil, Detail: "stopped a process, and read its registers and memory"}
	switch {
	case errors.Is(err, fs.ErrPermission):
		c.Detail, c.Remedy = procfs.WhyRefused(child)
	case err != nil:
		c.Detail, c.Remedy = "ptrace failed: "+err.Error(), "try `hangdump collect --backend gdb`; emulators and some sandboxes have no ptrace"
	}
	return c
}

func checkYama(scope string, privileged bool) Check {
	cause, remedy := procfs.Yama(scope)
	switch {
	case scope == "":
		return Check{Name: "yama", OK: true, Detail: "the kernel has no Yama"}
	case cause == "":
		return Check{Name: "yama", OK: true, Detail: "kernel.yama.ptrace_scope is 0"}
	case privileged && (scope == "1" || scope == "2"):
		return Check{Name: "yama", OK: true, Detail: "kernel.yama.ptrace_scope is " + scope + ", which binds other users but not this one"}
	case scope == "1":
		return Check{
			Name: "yama", Unsure: true, Detail: cause + ", unless it allows others; ranks of Open MPI and UCX mostly do",
			Remedy: "try a job's own ranks with doctor --job or --pid; for those that refuse, " + remedy,
		}
	default:
		return Check{Name: "yama", Fatal: true, Detail: cause, Remedy: remedy}
	}
}

func mayTraceAny() bool { return procfs.Dir("/proc/self").Mask("CapEff")&(1<<unix.CAP_SYS_PTRACE) != 0 }

func checkBreakpoint(err error) Check {
	const meanwhile = "; until then, slow and stuck are told apart with less confidence"
	c := Check{Name: "breakpoints", OK: err == nil, Detail: "a hardware breakpoint counted a hit"}
	if err == nil {
		return c
	}
	c.Detail = err.Error()
	level, _ := strconv.Atoi(procfs.Dir("/proc/sys/kernel").Text("perf_event_paranoid"))
	switch refused := errors.Is(err, fs.ErrPermission); {
	case refused && level > 2:
		c.Detail = fmt.Sprintf("kernel.perf_event_paranoid is %d, which refuses them to ordinary users", level)
		c.Remedy = "ask the administrator to set it to 2" + meanwhile
	case refused:
		c.Remedy = "allow perf_event_open in the seccomp filter or security module" + meanwhile
	default:
		c.Remedy = "none on this CPU or hypervisor; slow and stuck are told apart with less confidence"
	}
	return c
}

// An echo is a child that sleeps in read, and answers each line.
type echo struct {
	cmd    *exec.Cmd
	input  io.Writer
	output io.Reader
}

func startEcho(ctx context.Context) (e echo, err error) {
	e.cmd = exec.CommandContext(ctx, "/bin/sh", "-c", "while read line; do echo; done")
	e.cmd.Env, e.cmd.Dir = []string{}, "/"
	if e.input, err = e.cmd.StdinPipe(); err != nil {
		return e, err
	}
	if e.output, err = e.cmd.StdoutPipe(); err != nil {
		return e, err
	}
	return e, e.cmd.Start()
}

func (e echo) dir() procfs.Dir { return procfs.Process(e.cmd.Process.Pid) }

func (e echo) end() {
	_ = e.cmd.Process.Kill() // it may have ended
	_ = e.cmd.Wait()         // reports the kill
}

// turn makes the child go once round its loop, and returns where it then sleeps.
func (e echo) turn(ctx context.Context) (procfs.Syscall, error) {
	return bounded.Call(ctx, bounded.Patience, func() (procfs.Syscall, error) {
		if _, err := io.WriteString(e.input, "\n"); err != nil {
			return procfs.Syscall{}, err
		}
		if _, err := e.output.Read(make([]byte, 1)); err != nil {
			return procfs.Syscall{}, err
		}
		for {
			if entry, err := e.dir().Syscall(); err != nil || entry.Asleep {
				return entry, err
			}
			time.Sleep(time.Millisecond)
		}
	})
}

func (e echo) attach(ctx context.Context) error {
	entry, err := e.turn(ctx)
	if err != nil {
		return err
	}
	pid := e.cmd.Process.Pid
	_, err = whileStopped(ctx, pid, func() bool { return true }, func(*tracee) (int, error) {
		return procfs.Memory(pid).ReadAt(make([]byte, 8), int64(entry.SP))
	})
	return err
}

func (e echo) breakpoint(ctx context.Context) error {
	if err := probe.TryBreakpoint(); err != nil {
		return err
	}
	entry, err := e.turn(ctx)
	if err != nil {
		return err
	}
	return probe.TryBreakpointIn(e.cmd.Process.Pid, entry.PC, func() error {
		_, err := e.turn(ctx)
		return err
	})
}
