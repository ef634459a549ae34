package collect

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"hangdump/collect/internal/agent"
	"hangdump/collect/internal/discover"
	"hangdump/collect/internal/environ"
	"hangdump/collect/internal/launch"
	"hangdump/collect/internal/logs"
	"hangdump/collect/internal/userns"
	"hangdump/collect/internal/wire"
)

// AgentCommand is the first argument with which agents are started.
const AgentCommand = userns.Command

// An order is an agent's one argument, as JSON. With nothing to do, it only answers.
type order struct {
	Sample   *agent.Request `json:"sample,omitempty"`
	Logs     *logs.Search   `json:"logs,omitempty"`
	Diagnose *agent.Request `json:"diagnose,omitempty"` // and try the ranks that it selects
	Census   *agent.Request `json:"census,omitempty"`

	// Turn is shared by the agents that must not work on one node at once.
	Turn string `json:"turn,omitempty"`
	// Timeout ends an agent that has not noticed the end of its collector.
	Timeout time.Duration `json:"timeout,omitempty"`
}

func (o order) args(ctx context.Context) []string {
	if deadline, ok := ctx.Deadline(); ok {
		o.Timeout = time.Until(deadline) + time.Second
	}
	text, _ := json.Marshal(o) //nolint:errchkjson // Its fields are all plain.
	return []string{AgentCommand, string(text)}
}

// ServeAgent does an agent's work, given the argument after AgentCommand. It
// owns the standard streams, and reports failures to the collector. The process
// must then exit with status 0, at once: threads may be stuck on a dead mount.
// It fails only if the argument is not one that this package wrote.
func ServeAgent(ctx context.Context, argument string) error {
	if asked, err := userns.Serve(argument); asked {
		return err
	}
	var o order
	node := os.Getenv(environ.NodeVariable)
	if json.Unmarshal([]byte(argument), &o) != nil || node == "" {
		return errors.New("only hangdump itself starts agents")
	}
	if folder := os.Getenv(launch.CopyVariable); folder != "" {
		// Now, in case the shell that would do it later is killed.
		_ = os.Remove(filepath.Join(folder, "hangdump"))
		_ = os.Remove(folder)
	}

	// The agent and its tools use the job's memory. If that runs out, they must be the ones to go.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0) // only Linux has it
	// A tracer that is stopped holds its ranks stopped.
	signal.Ignore(syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU, syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		cancel(errors.New("the collector hung up"))
	}()
	if o.Timeout > 0 {
		time.AfterFunc(o.Timeout, func() { cancel(errors.New("its time ran out")) })
	}

	done := make(chan struct{})
	go func() {
		defer close(done)
		out := wire.NewWriter(os.Stdout, node)
		err := o.serve(ctx, node, out)
		if ctx.Err() != nil {
			err = fmt.Errorf("reading was cut short: %w", context.Cause(ctx))
		}
		_ = out.End(err)
	}()
	select {
	case <-done:
	case <-ctx.Done():
		select {
		case <-done:
		case <-time.After(500 * time.Millisecond):
		}
	}
	return nil
}

func (o order) serve(ctx context.Context, node string, out *wire.Writer) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error in the agent: %v; please report it", cause)
		}
	}()
	switch {
	case o.Sample != nil:
		if node != launch.LocalHost {
			o.Sample.Host = cmp.Or(o.Sample.Host, node)
			awaitTurn(ctx, o.Turn+node)
		}
		return o.sample(ctx, out)
	case o.Logs != nil:
		return o.Logs.Run(ctx, (&sender{out: out, prompt: math.MaxInt}).emit)
	case o.Diagnose != nil:
		return sendJSON(out, append(agent.Diagnose(ctx), agent.TryRanks(ctx, *o.Diagnose)...))
	case o.Census != nil:
		census, err := discover.Count(ctx, o.Census.Query())
		if err != nil {
			return err
		}
		return sendJSON(out, census)
	}
	return nil
}

func sendJSON[T []agent.Check | discover.Census](out *wire.Writer, answer T) error {
	message, err := json.Marshal(answer)
	if err != nil {
		return err
	}
	return out.Send(message)
}

// sample sends what it has read however it ends, and at once when it is told to stop.
func (o order) sample(ctx context.Context, out *wire.Writer) (err error) {
	parts := &sender{out: out}
	if (Look{Samples: o.Sample.Samples, Interval: o.Sample.Interval}).isLong() {
		parts.prompt = 1 // its job may well end meanwhile
	}
	defer context.AfterFunc(ctx, func() { _ = parts.flush() })() // the last flush reports it
	defer func() { err = cmp.Or(err, parts.flush()) }()
	return agent.Run(ctx, *o.Sample, parts.emit)
}

// awaitTurn keeps a retry's agent and a late one from meeting on a node, where
// each would take the other for a debugger. The lock is a name in Linux's abstract
// socket space, which needs no file and goes with its process. Nothing listens on it.
func awaitTurn(ctx context.Context, name string) {
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return
	}
	syscall.CloseOnExec(fd)
	address := &syscall.SockaddrUnix{Name: fmt.Sprintf("@hangdump-%.90s", name)}
	for errors.Is(syscall.Bind(fd, address), syscall.EADDRINUSE) && ctx.Err() == nil {
		time.Sleep(20 * time.Millisecond)
	}
}
