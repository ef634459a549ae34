package watch

import (
	"io"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/term"

	"hangdump/cmd/hangdump/internal/standin"
)

// A file or a terminal shows by its times that it was written to, so the job
// gets it as it is. A pipe or a socket does not, and gets a relay in between: a
// process that does nothing else, and outlives both wrapper and watchdog.

// RelayCommand is the hidden subcommand that must call Relay.
const RelayCommand = "watch-relay"

// Relay copies standard input to standard output, and touches descriptor 3 each time.
func Relay() error {
	// It ends when the job's output does. A signal for the job is not for it.
	standin.IgnoreAll()
	_, err := io.Copy(io.MultiWriter(os.Stdout, toucher{os.NewFile(3, "pulse")}), os.Stdin)
	return err
}

type toucher struct{ file *os.File }

func (t toucher) Write(p []byte) (int, error) {
	_ = t.file.Truncate(0) // sets its time, and needs no room on the disk
	return len(p), nil
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// A stream is the job's standard output or error.
type stream struct {
	job   *os.File // what the job writes to
	sign  *os.File // what changes when it does
	relay *exec.Cmd
}

func newStream(self string, to *os.File) (stream, error) {
	if info, err := to.Stat(); err == nil && info.Mode().IsRegular() || isTerminal(to) {
		return stream{job: to, sign: to}, nil
	}
	pulse, err := os.CreateTemp("", "hangdump-pulse-")
	if err != nil {
		return stream{}, err
	}
	_ = os.Remove(pulse.Name())
	from, job, err := os.Pipe()
	if err != nil {
		return stream{}, err
	}
	defer from.Close()
	relay := exec.Command(self, RelayCommand)
	relay.Stdin, relay.Stdout, relay.ExtraFiles = from, to, []*os.File{pulse}
	relay.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return stream{job, pulse, relay}, relay.Start()
}

// newStreams keeps output and error in order where they go to one place.
func newStreams(self string) (out, errs stream, err error) {
	if out, err = newStream(self, os.Stdout); err != nil {
		return out, errs, err
	}
	a, _ := os.Stdout.Stat()
	if b, _ := os.Stderr.Stat(); out.relay != nil && os.SameFile(a, b) {
		return out, stream{job: out.job, sign: out.sign}, nil
	}
	errs, err = newStream(self, os.Stderr)
	return out, errs, err
}
