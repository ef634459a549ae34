package discover

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"hangdump/collect/internal/environ"
)

// A process's own variables may be gone, as below "apptainer --cleanenv" or
// Flux, or be those of an outer launcher. Its ancestors settle both.

// identify sets the identity of a process, after those of its ancestors.
func (p *process) identify(ctx context.Context) {
	if p.identified {
		return
	}
	p.identified = true
	parent := p.parent
	if parent != nil {
		parent.identify(ctx)
	}
	if p.isStepDaemon() {
		p.id.Job, p.id.Step = stepInTitle(p.arguments(ctx)[0])
		return
	}
	if parent == nil {
		return
	}
	p.ours = p.ours || parent.ours
	hasRank := p.id.Scheme != nil
	switch {
	case hasRank:
		p.id = innermost(p.claims, parent)
	case parent.id.Scheme != nil && !parent.isLauncher() && !parent.isHangdump():
		own := p.id
		p.id = parent.id
		p.id.Job = cmp.Or(own.Job, parent.id.Job)
	}
	if p.id.Job == "" || !hasRank && p.id.Job == parent.id.Job {
		p.id.Job, p.id.Step = parent.id.Job, cmp.Or(p.id.Step, parent.id.Step)
	}
}

// innermost picks among a process's claims. The most trusted one counts, unless
// that is only inherited and the parent has added one for a world of another size,
// as DeepSpeed does below PMIx. A wrapper that only renames its rank adds no world.
func innermost(claims []environ.Identity, parent *process) environ.Identity {
	inherited := func(claim environ.Identity) bool { return slices.ContainsFunc(parent.claims, claim.SameRank) }
	if !inherited(claims[0]) {
		return claims[0]
	}
	chosen := claims[0]
	for _, claim := range claims {
		if !inherited(claim) && claim.Size != parent.id.Size {
			return claim
		}
		if claim.SameRank(parent.id) {
			chosen = claim
		}
	}
	return chosen
}

func (p *process) isStepDaemon() bool { return p.stat.Name == "slurmstepd" }

var stepTitle = regexp.MustCompile(`\[(\d+)\.(?:(\d+)|batch|interactive)`)

// stepInTitle reads "slurmstepd: [JOB.STEP]". The extern step runs no rank, and gives nothing.
func stepInTitle(title string) (job, step string) {
	if match := stepTitle.FindStringSubmatch(title); match != nil {
		return match[1], match[2]
	}
	return "", ""
}

// A control group holds a job's processes when they have lost both their variables and their parents.

// slurmGroup splits a line of /proc/PID/cgroup at its step. What comes before names
// the job, in a way that depends on Slurm's release.
var slurmGroup = regexp.MustCompile(`(?m)^(.*/)step_(?:(\d+)|(batch|interactive)|extern)(?:/.*)?$`)

// adopt gives the job those processes of no job that are in its control group.
func adopt(processes tree, job string) {
	groups := map[string]bool{}
	for _, p := range processes {
		if p.id.Job == job {
			// A login can be put into the extern step of another job than its variables name.
			for _, match := range slurmGroup.FindAllStringSubmatch(p.cgroup, -1) {
				groups[match[1]] = groups[match[1]] || match[2] != "" || match[3] != ""
			}
		}
	}
	for _, p := range processes {
		if p.id.Job != "" {
			continue
		}
		for _, match := range slurmGroup.FindAllStringSubmatch(p.cgroup, -1) {
			if groups[match[1]] {
				p.id.Job, p.id.Step = job, cmp.Or(p.id.Step, match[2])
			}
		}
		// PBS names the group after the job, as in /pbs_jobs.service/jobid/123.server.
		for line := range strings.Lines(p.cgroup) {
			if _, id, ok := strings.Cut(line, "/jobid/"); ok && strings.HasPrefix(id, job+".") {
				p.id.Job = job
			}
		}
	}
}
