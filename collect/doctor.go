package collect

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"

	"hangdump/collect/internal/agent"
	"hangdump/collect/internal/launch"
)

// A Check is the result of trying one thing that collecting relies on.
type Check struct {
	Name   string
	Hosts  []string // that gave this result; none for this machine
	OK     bool
	Fatal  bool // it failed, and so would attaching to a rank
	Unsure bool // whether attaching works depends on the rank, and none was tried
	Detail string
	Remedy string
}

// CheckTools tries the programs that start agents on other hosts.
func CheckTools(ctx context.Context) []Check {
	batch := Check{Name: "scheduler", Remedy: "collect --job needs the commands of Slurm, PBS or LSF, as on a login node; collect --pid and --name work without them"}
	if version, err := launch.SchedulerVersion(ctx); errors.Is(err, launch.ErrNoScheduler) {
		batch.Detail = "squeue, qstat and bjobs are not on the PATH"
	} else if err != nil {
		batch.Detail = err.Error()
	} else {
		batch = Check{Name: batch.Name, OK: true, Detail: version}
	}

	ssh := Check{Name: "ssh", Detail: "ssh is not on the PATH", Remedy: "install OpenSSH's client for --hosts, PBS and LSF, and for nodes whose Slurm daemon does not answer"}
	if path, err := exec.LookPath("ssh"); err == nil {
		ssh = Check{Name: ssh.Name, OK: true, Detail: path}
	}
	return []Check{batch, ssh}
}

// Check tries on each of the target's hosts all that reading it takes, without
// stopping its processes. Hosts with the same result share a Check.
func (t *Target) Check(ctx context.Context) ([]Check, error) {
	if t.Ended() != "" {
		return nil, fmt.Errorf("job %s has ended (%s); name a job that runs", t.job.ID, t.Ended())
	}
	var checks []Check
	index := map[agent.Check]int{}
	add := func(host string, c agent.Check) {
		i, ok := index[c]
		if !ok {
			i, index[c] = len(checks), len(checks)
			checks = append(checks, Check{Name: c.Name, OK: c.OK, Fatal: c.Fatal, Unsure: c.Unsure, Detail: c.Detail, Remedy: c.Remedy})
		}
		if host != launch.LocalHost {
			checks[i].Hosts = append(checks[i].Hosts, host)
		}
	}

	remedy := "see whether srun --overlap --jobid=ID hostname works, and pass what it needs with --srun-arg"
	onlySSH := t.job != nil && t.job.Loose
	if onlySSH {
		remedy = "make ssh NODE true work without a prompt, or give collect another command with --rsh"
	}
	err := t.fleet.Run(ctx, launch.Task{Args: order{Diagnose: &t.selection}.args(ctx)}, func(result launch.Result) {
		var found []agent.Check
		switch {
		case result.Status != launch.Answered || len(result.Messages) == 0 || json.Unmarshal(result.Messages[0], &found) != nil:
			add(result.Host, agent.Check{Name: "agent", Fatal: true, Detail: result.Reason, Remedy: remedy})
		case result.Detour != "":
			add(result.Host, agent.Check{Name: "agent", Detail: result.Detour, Remedy: "collecting works all the same; if it is srun that refuses, pass what it needs with --srun-arg"})
		case t.job != nil:
			add(result.Host, agent.Check{Name: "agent", OK: true, Detail: "starts and answers"})
		}
		for _, c := range found {
			add(result.Host, c)
		}
	})
	if slices.ContainsFunc(checks, func(c Check) bool { return c.Name == agent.RanksCheck }) {
		checks = slices.DeleteFunc(checks, func(c Check) bool { return c.Unsure }) // the ranks have answered that
	}
	if err != nil || t.job == nil || onlySSH {
		return checks, err
	}
	slices.SortStableFunc(checks, func(a, b Check) int { return cmp.Compare(a.Name, b.Name) })

	// One node stands for all: sites do not like a login on thousands.
	ssh, err := launch.NewFleet(t.job.Hosts[:min(1, len(t.job.Hosts))], []launch.Route{launch.SSH()}, t.account)
	if err == nil {
		err = ssh.Run(ctx, launch.Task{Args: order{}.args(ctx)}, func(result launch.Result) {
			c := agent.Check{Name: "ssh login", OK: true, Detail: "works without a prompt"}
			if result.Status != launch.Answered {
				c = agent.Check{Name: c.Name, Detail: result.Reason, Remedy: "needed only for a node whose Slurm daemon does not answer: make ssh NODE true work without a prompt"}
			}
			add(result.Host, c)
		})
	}
	return checks, err
}
