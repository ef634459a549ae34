package launch

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"hangdump/collect/internal/environ"
	"hangdump/collect/internal/wire"
)

// An attempt is one command that starts agents on some hosts.
type attempt struct {
	way
	hosts []string
	final bool // its hosts have answered before, so no other route is tried

	began, lastWord time.Time
	heardFrom       map[string]bool
	unheard         int
	passedOn        bool // its silent hosts were given to the next route
	hung            bool // it was ended for taking too long
	exited          bool
	hangUp, kill    func()      // nil until it begins
	starved         atomic.Bool // its launcher has said that memory ran out

	run *run
}

// A way is how a host is reached.
type way struct {
	route int
	ship  bool
}

// start runs the command. Its standard input stays open for as long as the
// agents are wanted: they end when it closes, as it does if this process dies.
func (a *attempt) start(as Account, argv []string, agent Agent) {
	ctx, kill := context.WithCancel(context.Background())
	a.began, a.lastWord, a.kill, a.hangUp = time.Now(), time.Now(), kill, func() {}

	var stderr complaints
	cmd := as.command(ctx, argv)
	cmd.Env = append(cmd.Env, environ.NodeVariable+"="+LocalHost)
	out, pipe := io.Pipe()
	cmd.Stdout, cmd.Stderr = pipe, &stderr
	stdin, err := cmd.StdinPipe()
	if err == nil {
		a.hangUp = func() { _ = stdin.Close() }
	}

	go func() {
		var kills string
		local := a.hosts[0] == LocalHost
		if local {
			kills = memoryKills()
		}
		if err == nil {
			err = cmd.Start()
		}
		if err == nil {
			if agent.ship {
				go io.Copy(stdin, agent.binary()) //nolint:errcheck // The node checks the size.
			}
			go func() {
				err := cmd.Wait()
				if local && err != nil && ctx.Err() == nil && memoryKills() != kills { // as script says on other hosts
					fmt.Fprintln(pipe, wire.Marker+LocalHost, wire.Exited, wire.OutOfMemory)
				}
				a.starved.Store(slurmSaysOutOfMemory(string(stderr.text)))
				_ = pipe.CloseWithError(err)
			}()
			wire.Read(out, a.hosts, a)
			_, err = out.Read(nil)
		}
		cause := stderr.cause()
		if err != io.EOF { //nolint:errorlint // The pipe returns it bare.
			cause = cmp.Or(cause, err.Error())
		}
		a.post(func() { a.run.exited(a, string(stderr.text), cause) })
	}()
}

// Heard and Ended pass the reader's news to the goroutine that runs the fleet.
func (a *attempt) Heard(node string)   { a.post(func() { a.run.heard(a, node) }) }
func (a *attempt) Ended(s wire.Stream) { a.post(func() { a.run.ended(a, s) }) }

func (a *attempt) post(event func()) {
	select {
	case a.run.events <- event:
	case <-a.run.over:
	}
}
