package collect

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"hangdump/collect/internal/agent"
	"hangdump/collect/internal/launch"
	"hangdump/collect/snapshot"
)

// ReadHosts returns the distinct hosts of a host list, or of a host file as
// MPI's launchers and the schedulers write it.
func ReadHosts(from io.Reader) ([]string, error) { return launch.ReadHosts(from) }

// Named returns the caller's processes that run an executable or a script, given
// by its name or its path. They are on the hosts, or with none on this machine.
func Named(name string, hosts ...string) (*Target, error) {
	if strings.Contains(name, "/") {
		// The kernel knows a program by its real path. One that exists only on the hosts is taken as given.
		if path, err := filepath.Abs(name); err == nil {
			name = path
		}
		if path, err := filepath.EvalSymlinks(name); err == nil {
			name = path
		}
	}
	t := &Target{selection: agent.Request{Name: name}, hosts: 1, fleet: launch.LocalFleet(launch.Account{})}
	if len(hosts) == 0 {
		return t, nil
	}
	var err error
	t.hosts = len(hosts)
	t.fleet, err = launch.NewFleet(slices.Clone(hosts), []launch.Route{launch.SSH()}, launch.Account{})
	return t, err
}

// UseShell puts a command in the place of ssh. The shell runs it, with a host
// and a command line as two more arguments.
func (t *Target) UseShell(command string) {
	if t.fleet != nil {
		t.fleet.UseShell(command)
	}
}

// reviewNamed says what a search by name did not find. No scheduler vouches for its hosts.
func (t *Target) reviewNamed(s *snapshot.Snapshot) {
	dropAliases(s)
	if idle := idleHosts(s); len(idle) > 0 && len(s.Processes) > 0 {
		s.Warnings = append(s.Warnings, about(idle, t.noMatch()))
	}
	if len(s.Missing) > 0 { // that may be where the other ranks are
		return
	}
	absent := absentRanks(s)
	for _, w := range s.Worlds {
		if unseen, lacks := absent[w.Name]; lacks {
			s.Missing = append(s.Missing, snapshot.Missing{
				Kind: snapshot.ProcessGone, World: w.Name, Ranks: unseen,
				Reason: "not found: they run on other hosts (add those with --hosts), run another executable, or have ended",
			})
		}
	}
}

func (t *Target) noMatch() string {
	return fmt.Sprintf("no process of yours runs %.200q", t.selection.Name)
}

// nothingNamed explains a search by name that has read no process.
func (t *Target) nothingNamed(s *snapshot.Snapshot) error {
	var reasons []string
	if idle := idleHosts(s); len(idle) > 0 {
		reasons = append(reasons, about(idle, t.noMatch()+"; look the name up with ps, or name the job's hosts with --hosts"))
	}
	if len(s.Missing) > 0 {
		reasons = append(reasons, about(s.Missing[0].Hosts, s.Missing[0].Reason))
	}
	return errors.New(strings.Join(reasons, "; "))
}

// idleHosts returns the hosts that answered, and had nothing to read.
func idleHosts(s *snapshot.Snapshot) []string {
	idle := map[string]bool{}
	for _, host := range s.Hosts {
		idle[host.Name] = true
	}
	for i := range s.Processes {
		delete(idle, s.Processes[i].Host)
	}
	for _, missing := range s.Missing {
		for _, host := range missing.Hosts {
			delete(idle, host)
		}
	}
	return slices.Collect(maps.Keys(idle))
}

// dropAliases keeps one reading of the ranks on a host that was listed under two names.
func dropAliases(s *snapshot.Snapshot) {
	type identity struct {
		world     string
		rank, pid int
		start     uint64
	}
	firstHost, aliases := map[identity]string{}, map[string]bool{}
	for i := range s.Processes {
		p := &s.Processes[i]
		id := identity{p.World, p.Rank, p.PID, p.Start}
		if host, seen := firstHost[id]; !seen {
			firstHost[id] = p.Host
		} else if p.Rank != snapshot.NoRank && host != p.Host {
			aliases[p.Host] = true
		}
	}
	s.Processes = slices.DeleteFunc(s.Processes, func(p snapshot.Process) bool { return aliases[p.Host] })
	s.Hosts = slices.DeleteFunc(s.Hosts, func(h snapshot.Host) bool { return aliases[h.Name] })
}
