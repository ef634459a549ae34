package launch

import (
	"context"
	"fmt"
	"time"
)

// Status says what came of a host.
type Status uint8

// What can come of a host.
const (
	Answered Status = iota // its agent did all that it was asked
	Failed                 // its agent failed or was cut short, or nothing is known against the host
	Silent                 // it was asked on its own, and never answered
)

// A Result is all that came of one host.
type Result struct {
	Host     string
	Status   Status
	Messages [][]byte // a host that failed may have some
	Reason   string   // why it has not Answered
	// Detour says what it took, where the first launch did not do.
	Detour string
	// Late says that the host began so long after the others that it was seen at another time.
	Late bool
}

// A Task is what the agents are to do.
type Task struct {
	Args []string
	// Idle, if not nil, are arguments with which an agent only answers. A
	// launch with a silent host cannot last, so a long task calls the roll first.
	Idle []string
}

// A Fleet is some hosts and the routes to them. It remembers which route led to
// each host, and does not wait a second time for one that could not be reached.
type Fleet struct {
	hosts   []string
	routes  []Route
	account Account
	ways    map[string]way
	lost    map[string]Result
}

// NewFleet returns a fleet of distinct hosts.
func NewFleet(hosts []string, routes []Route, as Account) (*Fleet, error) {
	for _, host := range hosts {
		if !hostName().MatchString(host) {
			return nil, fmt.Errorf("%.60q is no host name", host)
		}
	}
	return newFleet(hosts, routes, as), nil
}

func newFleet(hosts []string, routes []Route, as Account) *Fleet {
	return &Fleet{hosts: hosts, routes: routes, account: as, ways: map[string]way{}, lost: map[string]Result{}}
}

// HasRun reports whether some host has been reached before.
func (f *Fleet) HasRun() bool { return len(f.ways) > 0 }

// Run starts an agent on every host, and calls report once for each as soon as
// its result is settled. When ctx ends, it reports what has arrived.
func (f *Fleet) Run(ctx context.Context, task Task, report func(Result)) error {
	if task.Idle != nil && !f.HasRun() && len(f.hosts) > 1 {
		if err := f.Run(ctx, Task{Args: task.Idle}, func(Result) {}); err != nil {
			return err
		}
	}
	agent, err := openAgent(task.Args, f.account)
	if err != nil {
		return err
	}
	defer agent.file.Close()

	r := &run{
		Fleet: f, agent: agent, report: report,
		nodes: map[string]*node{}, again: map[retry][]string{},
		events: make(chan func(), 256), over: make(chan struct{}),
		patience: patience, limit: time.Hour,
	}
	if deadline, ok := ctx.Deadline(); ok {
		r.limit = time.Until(deadline)
		r.patience = min(patience, r.limit/6)
	}
	for _, host := range f.hosts {
		if result, lost := f.lost[host]; lost {
			report(result)
			continue
		}
		r.nodes[host] = &node{Result: Result{Host: host}}
		r.plan(r.nodes[host], retry{way: f.ways[host]})
	}
	r.open = len(r.nodes)
	r.loop(ctx)
	return nil
}
