package launch

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"hangdump/collect/ranges"
)

// srunLimit ends a launch before srun gives up on a node by itself, which takes
// 10 s or more. srun would then fail the step, and so change the job's derived exit code.
const srunLimit = 8 * time.Second

// Routes tries all nodes in one step. Slurm relays a launch from node to node, so
// those that stay silent may only lie behind a sick one: they get a step each.
func (slurm) Routes(ctx context.Context, job *Job, as Account, extra []string) []Route {
	transport := srun{job: job}
	// Slingshot gives a node only a few steps that use the network.
	config, _ := as.output(ctx, "scontrol", "show", "config")
	if strings.Contains(config, "switch/hpe_slingshot") && !strings.Contains(config, "= 22.05.") {
		transport.extra = []string{"--network=no_vni"}
	}
	transport.extra = append(transport.extra, extra...)
	return []Route{
		{Transport: transport, Parallel: 8, Limit: srunLimit},
		{Transport: transport, Alone: true, Parallel: 32, Limit: srunLimit},
		sshAs(job.Group),
	}
}

type srun struct {
	job   *Job
	extra []string
}

func (srun) Name() string { return "srun" }

func (s srun) Groups(hosts []string) [][]string {
	groups := map[int][]string{}
	for _, host := range hosts {
		component := s.job.component[host]
		groups[component] = append(groups[component], host)
	}
	return slices.Collect(maps.Values(groups))
}

func (s srun) Command(hosts []string, agent Agent, limit time.Duration) []string {
	argv := []string{
		"srun", "--jobid=" + s.job.Key, "--job-name=" + stepName,
		fmt.Sprint("--nodes=", len(hosts)), fmt.Sprint("--ntasks=", len(hosts)), "--ntasks-per-node=1",
		// Take nothing from the job. With no CPU count the agent may use any of the job's.
		"--mem=0", "--gres=none", "--cpu-bind=none", "--mpi=none", "--resv-ports=0",
		// Nodes do not depend on each other.
		"--kill-on-bad-exit=0", "--wait=0",
		"--input=all", "--export=ALL", "--chdir=/", "--immediate=20",
		fmt.Sprint("--time=", int(limit.Minutes())+2),
	}
	if len(hosts) < len(s.job.Hosts) {
		argv = append(argv, "--nodelist="+ranges.FoldHosts(hosts))
	}
	if s.job.component != nil {
		argv = append(argv, fmt.Sprint("--het-group=", s.job.component[hosts[0]]))
	}
	// The variable stands for --overlap, which srun before 20.11 neither knows nor needs.
	return slices.Concat([]string{"env", "SLURM_OVERLAP=1"}, argv, s.extra, agent.script(""))
}

func (srun) Judge(stderr string, hung bool) Sign {
	if hung || strings.Contains(stderr, "Task launch for") && containsAny(stderr, "timed out", "connection failure") {
		return NoAnswer
	}
	return NoSign
}
