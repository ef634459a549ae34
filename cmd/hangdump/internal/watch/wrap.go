package watch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"hangdump/cmd/hangdump/internal/standin"
)

// A Wrapper runs a command as if it were not there, with a watchdog beside it.
type Wrapper struct {
	Command []string
	// WatchdogArgs start this program as the watchdog. The command's pid is
	// added to them, and that process must call Attend.
	WatchdogArgs []string
	Notice       func(format string, args ...any)
}

// Run returns the command's exit status, and whether the watchdog ended it.
func (w Wrapper) Run() (status int, killed bool) {
	settings, files := standin.Inherited(), inheritedFiles()
	self, err1 := os.Executable()
	signals, err2 := standin.Catch()
	if err := errors.Join(err1, err2); err != nil {
		return w.giveWay(err, settings), false
	}

	// Whoever holds the other end of one of these must see the command close it, so no helper keeps it.
	setInheritable(files, false)
	out, errs, trouble := newStreams(self)
	setInheritable(files, true)
	stdout, stderr := os.Stdout, os.Stderr
	if trouble == nil {
		stdout, stderr = out.job, errs.job
	}
	defer drain(out, errs)
	job, err := start(self, w.Command, settings, stdout, stderr)
	if err != nil {
		return w.giveWay(err, settings), false
	}
	closeAll(files)

	var dog *watchdogProcess
	if trouble == nil {
		dog, trouble = w.startWatchdog(self, job.Process.Pid, out.sign, errs.sign)
	}
	if trouble != nil {
		w.Notice("the job runs unwatched: %v", trouble)
	}
	go passOn(signals, job.Process, dog)
	_ = job.Wait() // its state says it all
	state := job.ProcessState.Sys().(syscall.WaitStatus)
	if status = state.ExitStatus(); state.Signaled() {
		status = 128 + int(state.Signal())
	}
	return status, dog.dismiss()
}

// giveWay runs the command in this process's place: the job matters more than watching it.
func (w Wrapper) giveWay(cause error, settings standin.Settings) (status int) {
	w.Notice("the job runs unwatched: %v", cause)
	status, err := become(w.Command, settings)
	w.Notice("%v", err)
	return status
}

// passOn gives the command the signals that were meant for it. SIGUSR1 asks for a snapshot instead.
func passOn(signals <-chan standin.Signal, job *os.Process, dog *watchdogProcess) {
	var askedToStop time.Time
	for s := range signals {
		switch {
		case s.From == standin.Within:
		case s.Number == syscall.SIGUSR1:
			dog.ask()
		case s.From == standin.Terminal && inOurGroup(job.Pid):
			// It has the signal already, and srun takes two interrupts as an order to abort.
		default:
			_ = s.SendTo(job) // it may have ended
		}

		// A shell must see the wrapper stop if the command does. A stop that the command
		// got alone is not followed, since the command alone would be continued.
		switch s.Number {
		case syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU:
			askedToStop = time.Now()
		case syscall.SIGCONT:
			askedToStop = time.Time{}
		}
		if time.Since(askedToStop) < timeToStop && isStopped(job.Pid) {
			askedToStop = time.Time{}
			_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
		}
	}
}

// timeToStop is how long a command may tidy up between a request to stop and its stop.
const timeToStop = 5 * time.Second

func inOurGroup(pid int) bool {
	group, err := syscall.Getpgid(pid)
	return err == nil && group == syscall.Getpgrp()
}

// drain lets the relays pass on the job's last words. One whose pipe a
// daemon of the job keeps open is left to it.
func drain(streams ...stream) {
	for _, s := range streams {
		if s.relay == nil || s.relay.Process == nil {
			continue
		}
		_ = s.job.Close()
		done := make(chan error, 1)
		go func() { done <- s.relay.Wait() }()
		select {
		case <-done:
		case <-time.After(time.Second):
		}
	}
}

// A watchdogProcess takes requests on its standard input, whose end dismisses
// it. It writes to its standard output only before it ends the job. A nil one does nothing.
type watchdogProcess struct {
	process  *os.Process
	requests io.WriteCloser
	killed   chan bool // gets one value, when it has exited
}

func (w Wrapper) startWatchdog(self string, pid int, signs ...*os.File) (*watchdogProcess, error) {
	cmd := exec.Command(self, append(w.WatchdogArgs, strconv.Itoa(pid))...)
	cmd.Stderr, cmd.ExtraFiles, cmd.SysProcAttr = os.Stderr, signs, &syscall.SysProcAttr{Setsid: true}
	requests, err1 := cmd.StdinPipe()
	answer, err2 := cmd.StdoutPipe()
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	dog := &watchdogProcess{cmd.Process, requests, make(chan bool, 1)}
	go func() {
		said, _ := io.ReadAll(answer)
		if err := cmd.Wait(); err != nil && len(said) == 0 {
			w.Notice("the watchdog failed (%v); the job runs on unwatched", err)
		}
		dog.killed <- len(said) > 0
	}()
	return dog, nil
}

func (d *watchdogProcess) ask() {
	if d != nil {
		_, _ = d.requests.Write([]byte{0}) // one that has failed has said so
	}
}

// dismiss waits for the watchdog to finish, and reports whether it ended the job.
func (d *watchdogProcess) dismiss() bool {
	if d == nil {
		return false
	}
	_ = d.requests.Close()
	select {
	case killed := <-d.killed:
		return killed
	case <-time.After(3 * grace):
		_ = d.process.Kill()
	}
	select {
	case killed := <-d.killed:
		return killed
	case <-time.After(time.Second):
		return false
	}
}

// Attend connects a Watchdog, in the process that a Wrapper started, to that
// Wrapper. The context ends when the command has.
func Attend(ctx context.Context, w *Watchdog, job Command) context.Context {
	ctx, stop := context.WithCancel(ctx)
	now := make(chan struct{}, 1)
	go func() {
		defer stop()
		for request := make([]byte, 1); ; {
			if _, err := os.Stdin.Read(request); err != nil {
				return
			}
			select {
			case now <- struct{}{}:
			default:
			}
		}
	}()
	job.Ending = func() { fmt.Println("ending") }
	w.Job, w.Now = job, now
	w.Signs.Stopped = func() bool { return isStopped(job.PID) }
	for fd, name := range map[int]string{3: "standard output", 4: "standard error"} {
		syscall.CloseOnExec(fd)
		w.Signs.Open = append(w.Signs.Open, os.NewFile(uintptr(fd), name))
	}
	return ctx
}
