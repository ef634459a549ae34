package discover

import (
	"strings"
	"testing"

	"hangdump/collect/internal/environ"
	"hangdump/collect/internal/procfs"
)

// The lab has neither control groups nor Flux, so these trees are made up.

// chain returns the last of some processes, each the child of the one before. Each is a name and its variables.
func chain(t *testing.T, descriptions ...string) (p *process) {
	for _, description := range descriptions {
		name, variables, _ := strings.Cut(description, " ")
		claims := environ.Claims(environ.Parse([]byte(strings.ReplaceAll(variables, " ", "\x00"))))
		p = &process{stat: procfs.Stat{Name: name}, parent: p, details: details{claims: claims, id: claims[0]}}
	}
	p.identify(t.Context())
	return p
}

func TestIdentityByDescent(t *testing.T) {
	const (
		task   = " SLURM_JOB_ID=9 SLURM_STEP_ID=2 SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2"
		pmix   = task + " PMIX_RANK=1 PMIX_NAMESPACE=n"
		stale  = " RANK=0 LOCAL_RANK=0 WORLD_SIZE=1"
		worker = " RANK=5 LOCAL_RANK=1 WORLD_SIZE=8"
	)
	for name, c := range map[string]struct {
		chain      []string
		rank, size int
	}{
		"a cleaned environment":        {[]string{"starter" + pmix, "app"}, 1, 2},
		"Flux in a Slurm job":          {[]string{"flux-broker" + task, "flux-shell", "app FLUX_TASK_RANK=3 FLUX_JOB_SIZE=4"}, 3, 4},
		"a launcher's own rank":        {[]string{"torchrun" + task, "app"}, -1, 0},
		"a worker's helper":            {[]string{"python" + pmix, "python" + pmix + worker, "python" + pmix + worker}, 5, 8},
		"variables from the shell":     {[]string{"mpirun" + task + stale, "app" + task + stale + " PMI_RANK=3 PMI_SIZE=4"}, 3, 4},
		"a wrapper that renames ranks": {[]string{"sh" + pmix, "app" + pmix + " RANK=0 LOCAL_RANK=0 WORLD_SIZE=2"}, 1, 2},
	} {
		if id := chain(t, c.chain...).id; id.Rank != c.rank || id.Size != c.size || id.FullStep() != "9.2" {
			t.Errorf("%s: %+v", name, id)
		}
	}
}

func TestJobByControlGroup(t *testing.T) {
	const v2 = "0::/system.slice/slurmstepd.scope/"
	for _, c := range []struct{ member, orphan, want string }{
		{v2 + "job_9/step_3/user/task_0", v2 + "job_9/step_0/user/task_1", "9.0"},
		{v2 + "s8FXJ2K0M4NP00/step_3/user/task_0", v2 + "s8FXJ2K0M4NP00/step_extern/user/task_0", "9.batch"},
		{"6:freezer:/slurm/uid_1/job_9/step_batch\n1:cpu:/", "6:freezer:/slurm/uid_1/job_9/step_4\n1:cpu:/", "9.4"},
		{v2 + "job_9/step_3/user/task_0", v2 + "job_91/step_0/user/task_0", ""},
		{v2 + "job_8/step_extern/user/task_0", v2 + "job_8/step_0/user/task_0", ""},
		{"0::/user.slice", "0::/user.slice", ""},
		{"", "4:memory:/pbs_jobs.service/jobid/9.head", "9.batch"},
		{"", "4:memory:/pbs_jobs.service/jobid/91.head", ""},
	} {
		member, orphan := chain(t, "sh SLURM_JOB_ID=9"), chain(t, "app")
		member.cgroup, orphan.cgroup = c.member, c.orphan
		if adopt(tree{member, orphan}, "9"); orphan.id.FullStep() != c.want {
			t.Errorf("%+v: got %q", c, orphan.id.FullStep())
		}
	}
}
