package agent

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"hangdump/collect/internal/bounded"
	"hangdump/collect/internal/procfs"
	"hangdump/collect/internal/secrets"
	"hangdump/collect/internal/text"
	"hangdump/collect/snapshot"
)

// debuggerLimit bounds one run of a debugger, for all of which its rank stands still.
const debuggerLimit = 30 * time.Second

// An external takes stacks by running a tool on each process.
type external struct {
	tool
	path string
}

func findTool(t tool) (*external, error) {
	for _, program := range t.programs {
		if path, err := exec.LookPath(program); err == nil {
			return &external{t, path}, nil
		}
	}
	return nil, fmt.Errorf("%s is not on the PATH; install the package %s or load its module, or leave --backend out", t.name, t.source)
}

func (e *external) sample(ctx context.Context, samples []*sample) {
	inParallel(samples, func(ps *sample) {
		if !attachable(ps) {
			ps.warning = e.name + " was not run on ranks that are traced, frozen or stuck in the kernel; the native back end can read those"
			return
		}
		stacks, err := e.stacks(ctx, ps)
		ps.err = err
		for _, th := range ps.threads {
			th.stack = stacks[th.tid]
		}
	})
}

// inParallel runs a few at a time: a debugger can take a gigabyte, on a node that the job has filled.
func inParallel(samples []*sample, work func(*sample)) {
	var group errgroup.Group
	group.SetLimit(min(max(runtime.NumCPU(), 2), 8))
	for _, ps := range samples {
		group.Go(func() error {
			if _, err := bounded.Recover(func() (struct{}, error) { work(ps); return struct{}{}, nil }); err != nil {
				ps.err = err
			}
			return nil
		})
	}
	_ = group.Wait()
}

// attachable reports whether a debugger could stop all threads. It would wait for
// one that cannot stop, and hold the others meanwhile.
func attachable(ps *sample) bool {
	return ps.tracer == 0 && !slices.ContainsFunc(ps.threads, func(th *thread) bool {
		return th.state == snapshot.Uninterruptible || th.state == snapshot.Frozen || th.state == snapshot.Traced
	})
}

// stacks runs the tool once, and returns the stacks by thread.
func (e *external) stacks(ctx context.Context, ps *sample) (map[int]*snapshot.Stack, error) {
	// The rank may have been stopped, or replaced, while others had their turn.
	before, err := ps.stat()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, debuggerLimit)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, e.path, append(slices.Clone(e.args), strconv.Itoa(ps.pid))...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.Env = append(os.Environ(), "DEBUGINFOD_URLS=", "LC_ALL=C") // no download while a rank stands still
	// In a group of its own it is not killed with the agent, but asked to detach in good order.
	cmd.SysProcAttr = &unix.SysProcAttr{Setpgid: true, Pdeathsig: unix.SIGTERM}
	cmd.Cancel = func() error { return unix.Kill(-cmd.Process.Pid, unix.SIGKILL) }
	cmd.WaitDelay = 100 * time.Millisecond
	failure := cmd.Run()

	threads, err := text.ReadThreads(&stdout, ps.pid)
	if (failure != nil || err != nil) && cmd.Process != nil && before.State != snapshot.Stopped {
		release(ps)
	}
	switch {
	case ctx.Err() != nil:
		return nil, fmt.Errorf("%s took too long", e.name)
	case err != nil && strings.Contains(stderr.String(), "not permitted"):
		return nil, unix.EPERM
	case err != nil:
		complaint, _, _ := strings.Cut(strings.TrimSpace(stderr.String()), "\n")
		return nil, fmt.Errorf("%s printed no stack: %.200s", e.name, cmp.Or(secrets.Mask(complaint), cmp.Or(failure, err).Error()))
	}
	stacks := map[int]*snapshot.Stack{}
	for _, th := range threads {
		if len(th.Samples) > 0 {
			stacks[cmp.Or(th.TID, ps.pid)] = th.Samples[0].Stack // a lone thread has no header
		}
	}
	return stacks, nil
}

// release undoes the SIGSTOP with which debuggers attach. The kernel detaches a
// tracer that dies, but delivers that signal if the tracer has not yet taken it.
func release(ps *sample) {
	// A signal that has left its queue has not stopped the thread yet, so one clean check is not enough.
	for tries, clean := 0, 0; tries < 20; tries++ {
		traced, stopped := false, false
		for _, th := range ps.threads {
			dir := procfs.Thread(ps.pid, th.tid)
			traced = traced || dir.Number("status", "TracerPid") != 0
			// In this order: the signal goes from pending to delivered.
			pending := dir.Mask("SigPnd") | dir.Mask("ShdPnd") // the thread's and the process's
			s, err := dir.Stat()
			stopped = stopped || pending&(1<<(unix.SIGSTOP-1)) != 0 || err == nil && s.State == snapshot.Stopped
		}
		if _, err := ps.stat(); errors.Is(err, unix.ESRCH) {
			return
		}
		if stopped {
			_ = unix.Kill(ps.pid, unix.SIGCONT)
		}
		clean++
		if stopped || traced {
			clean = 0
		} else if clean == 2 {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
}
