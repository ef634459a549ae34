package watch

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"

	"golang.org/x/sys/unix"

	"hangdump/cmd/hangdump/internal/standin"
)

// Go runs none of our code between fork and exec. So the command's process
// begins as this program, which sets it up and then becomes the command.

// StartCommand is the hidden subcommand that must call Start.
const StartCommand = "watch-start"

// A handover is what that process is told. The descriptors go by number, since
// os/exec would move them onto others that the command is to inherit.
type handover struct {
	settings       standin.Settings
	stdout, stderr int
	started        int // the wrapper waits for it to be closed
}

const handoverFormat = "%x,%x,%d,%d,%d"

// start returns once the process has become the command, or has ended.
func start(self string, command []string, settings standin.Settings, stdout, stderr *os.File) (*exec.Cmd, error) {
	waiting, started, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer waiting.Close()
	// Unlike the originals, these copies last through an exec.
	out, err1 := unix.Dup(int(stdout.Fd()))
	errs, err2 := unix.Dup(int(stderr.Fd()))
	done, err3 := unix.Dup(int(started.Fd()))
	told := fmt.Sprintf(handoverFormat, settings.Ignored, settings.Blocked, out, errs, done)
	job := exec.Command(self, append([]string{StartCommand, told}, command...)...)
	job.Stdin, job.Stdout, job.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err = errors.Join(err1, err2, err3, started.Close()); err == nil {
		err = job.Start()
	}
	closeAll([]int{out, errs, done})
	_, _ = io.Copy(io.Discard, waiting)
	return job, err
}

// Start becomes the command. It returns only if it cannot, with the status to exit with.
func Start(args []string) (int, error) {
	if len(args) < 2 {
		return standin.NotFound, errors.New("only watch runs " + StartCommand)
	}
	var h handover
	_, err := fmt.Sscanf(args[0], handoverFormat, &h.settings.Ignored, &h.settings.Blocked, &h.stdout, &h.stderr, &h.started)
	if err == nil {
		err = errors.Join(unix.Dup2(h.stdout, unix.Stdout), unix.Dup2(h.stderr, unix.Stderr))
	}
	if err != nil {
		return standin.NotExecutable, fmt.Errorf("%s cannot be set up: %w", args[1], err)
	}
	closeAll([]int{h.stdout, h.stderr})
	unix.CloseOnExec(h.started)
	return become(args[1:], h.settings)
}

func become(command []string, settings standin.Settings) (int, error) {
	status, err := standin.Exec(command, settings)
	if status == standin.NotFound {
		return status, fmt.Errorf("%s: command not found; check its name and PATH", command[0])
	}
	return status, fmt.Errorf("%s cannot be run: %w", command[0], err)
}

// inheritedFiles lists the descriptors above standard error that this process was started with.
func inheritedFiles() []int {
	var inherited []int
	entries, _ := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd > unix.Stderr && err == nil && flags == 0 {
			inherited = append(inherited, fd)
		}
	}
	return inherited
}

// setInheritable says whether the processes started from now on get these descriptors.
func setInheritable(fds []int, inheritable bool) {
	flags := unix.FD_CLOEXEC
	if inheritable {
		flags = 0
	}
	for _, fd := range fds {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFD, flags)
	}
}

func closeAll(fds []int) {
	for _, fd := range fds {
		_ = unix.Close(fd)
	}
}
