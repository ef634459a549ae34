package launch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"hangdump/collect/internal/wire"
)

const (
	// patience is how long a launch may bring no news before its silent hosts are tried another way.
	patience = 3 * time.Second
	// grace is how long commands get to end, first by themselves and then once killed.
	grace = 750 * time.Millisecond
	tick  = 50 * time.Millisecond
)

// A run is one task on a fleet. All its methods run on one goroutine.
type run struct {
	*Fleet
	agent           Agent
	report          func(Result)
	patience, limit time.Duration

	nodes     map[string]*node
	open      int // nodes that are not settled
	again     map[retry][]string
	attempts  []*attempt // those that wait or run
	firstWord time.Time
	stopping  error // why the run is cut short

	events chan func()
	over   chan struct{}
}

// A retry is a launch that is due. Hosts that need the same one share it.
type retry struct {
	way
	final bool
}

// A node is a host during a run.
type node struct {
	Result
	owner    *attempt // whose agent is listened to
	hopes    int      // attempts that may still reach it
	sign     Sign
	failures []string
	retried  bool
	starved  bool // memory ran out before its agent was heard
	settled  bool
}

func (r *run) loop(ctx context.Context) {
	defer close(r.over)
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	if ctx.Err() == nil {
		r.advance()
	}
	for r.open > 0 && r.stopping == nil {
		select {
		case event := <-r.events:
			event()
		case <-ticker.C:
			// After Ctrl-Z the clock has run on, but the news is still unread.
			if len(r.events) == 0 {
				r.advance()
			}
		case <-ctx.Done():
			r.stopping = context.Cause(ctx)
		}
	}
	r.stop()
}

// stop ends every command and settles every node.
func (r *run) stop() {
	r.attempts = slices.DeleteFunc(r.attempts, func(a *attempt) bool { return a.kill == nil })
	for _, a := range r.attempts {
		a.hangUp()
		// srun passes nothing on to its agents while it waits for a node.
		if a.unheard > 0 && a.passedOn {
			a.hung = r.anyHeard() && time.Since(a.began) > patience
			a.kill()
		}
	}
	r.drain()
	for _, a := range r.attempts {
		a.kill()
	}
	r.drain()
	for _, host := range r.hosts {
		if n := r.nodes[host]; n != nil {
			r.giveUp(n)
		}
	}
}

func (r *run) drain() {
	timeout := time.After(grace)
	for slices.ContainsFunc(r.attempts, func(a *attempt) bool { return !a.exited }) {
		select {
		case event := <-r.events:
			event()
		case <-timeout:
			if len(r.events) == 0 {
				return
			}
			timeout = time.After(tick)
		}
	}
}

// advance does what the passing of time calls for.
func (r *run) advance() {
	r.attempts = slices.DeleteFunc(r.attempts, func(a *attempt) bool { return a.exited })
	waiting := make([]int, len(r.routes))
	for _, a := range r.attempts {
		if a.kill == nil || a.unheard == 0 {
			continue
		}
		waiting[a.route]++
		if time.Since(a.lastWord) < r.patience {
			continue
		}
		r.passOn(a, a.route+1)
		// Until some host answers, it may be the scheduler that is slow.
		if limit := r.routes[a.route].Limit; limit > 0 && (r.anyHeard() || len(r.routes) == 1) && time.Since(a.began) > limit {
			a.hung = true
			a.kill()
		}
	}

	for next, hosts := range r.again {
		for _, group := range r.routes[next.route].groups(hosts) {
			r.attempts = append(r.attempts, &attempt{way: next.way, final: next.final, hosts: group, unheard: len(group), run: r})
		}
	}
	clear(r.again)

	for _, a := range r.attempts {
		route := r.routes[a.route]
		switch {
		case a.kill != nil:
		case !slices.ContainsFunc(a.hosts, func(host string) bool { return r.nodes[host].wanted() }):
			a.exited = true
			r.dashHopes(a)
		case waiting[a.route] < route.Parallel:
			waiting[a.route]++
			agent := r.agent
			agent.ship = a.ship
			a.start(r.account, route.Transport.Command(a.hosts, agent, r.limit), agent)
		}
	}
}

func (r *run) anyHeard() bool { return !r.firstWord.IsZero() }

func (n *node) wanted() bool { return !n.settled && n.owner == nil }

func (r *run) plan(n *node, next retry) {
	n.hopes++
	r.again[next] = append(r.again[next], n.Host)
}

// passOn gives an attempt's silent hosts to the given route, or to the one after it.
func (r *run) passOn(a *attempt, route int) {
	if a.passedOn {
		return
	}
	a.passedOn = true
	if route < len(r.routes) && r.routes[route].Alone && len(a.hosts) == 1 {
		route++
	}
	if a.final || route >= len(r.routes) {
		return
	}
	for _, host := range a.hosts {
		if n := r.nodes[host]; n.wanted() && !a.heardFrom[host] {
			r.plan(n, retry{way: way{route, a.ship}})
		}
	}
}

func (r *run) heard(a *attempt, host string) {
	if a.heardFrom == nil {
		a.heardFrom = map[string]bool{}
	}
	a.heardFrom[host], a.lastWord = true, time.Now()
	if !r.anyHeard() {
		r.firstWord = a.lastWord
	}
	a.unheard--
	n := r.nodes[host]
	if !n.wanted() {
		if len(a.hosts) == 1 {
			a.hangUp()
		}
		return
	}
	n.owner, n.sign = a, Alive
	n.Late = time.Since(r.firstWord) > r.patience
	if a.route > 0 && r.routes[a.route].Transport.Name() != r.routes[0].Transport.Name() {
		n.Detour = fmt.Sprintf("reached by %s (%s)", r.routes[a.route].Transport.Name(),
			cmp.Or(strings.Join(n.failures, "; "), r.routes[0].Transport.Name()+": no answer"))
	}
}

func (r *run) ended(a *attempt, stream wire.Stream) {
	n := r.nodes[stream.Node]
	if n.owner != a || n.settled {
		return
	}
	n.owner, n.Reason = nil, stream.Detail
	if stream.Ending == wire.Complete {
		n.Messages = nil // of an agent that died
	}
	n.Messages = append(n.Messages, stream.Messages...)
	r.ways[n.Host] = a.way
	if r.routes[a.route].Alone { // it was only behind a sick node
		r.ways[n.Host] = way{0, a.ship}
	}
	switch {
	case stream.Ending == wire.Complete:
		r.settle(n, Answered)
	case stream.Ending == wire.NoMemory, stream.Ending == wire.Cut && a.starved.Load():
		n.Reason = outOfMemory // A second try would only press the job harder.
		r.settle(n, Failed)
	case r.stopping != nil:
		n.Reason = fmt.Sprintf("reading was cut short: %v", r.stopping)
		r.settle(n, Failed)
	case stream.Ending == wire.NoBinary && !a.ship:
		r.plan(n, retry{way: way{a.route, true}})
	case stream.Ending == wire.NoBinary:
		n.Reason = "hangdump is not there, and could not be copied to its temporary folders; put it on a shared file system"
		r.settle(n, Failed)
	case stream.Ending == wire.Cut && !n.retried:
		n.retried, n.Detour = true, "read a second time, because "+stream.Detail
		r.plan(n, retry{a.way, true})
	default:
		r.settle(n, Failed)
	}
}

func (r *run) exited(a *attempt, stderr, cause string) {
	a.exited = true
	a.kill()
	transport := r.routes[a.route].Transport
	sign := transport.Judge(stderr, a.hung)
	if a.hung || r.stopping != nil {
		cause = "no answer"
	}
	cause = transport.Name() + ": " + strings.TrimPrefix(cmp.Or(cause, "no output"), transport.Name()+": ")
	for _, host := range a.hosts {
		n := r.nodes[host]
		if a.heardFrom[host] {
			continue
		}
		n.starved = n.starved || a.starved.Load()
		if !slices.Contains(n.failures, cause) {
			n.failures = append(n.failures, cause)
		}
		// In a launch with others, a host may be silent through no fault of its own.
		if len(a.hosts) == 1 {
			n.sign = max(n.sign, sign)
		}
	}
	if r.stopping != nil {
		return
	}
	next := a.route + 1
	if sign == NoSign && a.unheard == len(a.hosts) && next < len(r.routes) && r.routes[next].Alone {
		next++ // it would be refused host by host just the same
	}
	r.passOn(a, next)
	r.dashHopes(a)
}

func (r *run) dashHopes(a *attempt) {
	for _, host := range a.hosts {
		n := r.nodes[host]
		if n.hopes--; n.hopes == 0 && n.wanted() {
			r.giveUp(n)
		}
	}
}

func (r *run) giveUp(n *node) {
	if n.settled {
		return
	}
	status, tried := Failed, strings.Join(n.failures, "; ")
	switch {
	case n.Reason != "":
	case n.starved:
		n.Reason = outOfMemory
	case n.sign == NoAnswer:
		status, n.Reason = Silent, fmt.Sprintf("no answer (%s); show this to the cluster's administrators", tried)
	case r.stopping != nil:
		n.Reason = fmt.Sprintf("not read: %v", r.stopping)
	default:
		n.Reason = fmt.Sprintf("no agent could be started (%s); make that work, or use collect --pid on the node", tried)
	}
	r.settle(n, status)
	if _, reached := r.ways[n.Host]; !reached {
		r.lost[n.Host] = n.Result
	}
}

func (r *run) settle(n *node, status Status) {
	n.Status, n.settled = status, true
	r.open--
	r.report(n.Result)
	n.Messages = nil
}
