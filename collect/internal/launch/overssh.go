package launch

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"hangdump/collect/ranges"
)

// overSSH is part of the schedulers that cannot start a command in a running
// job from outside it, and do not know where its ranks are.
type overSSH struct{}

func (overSSH) Routes(_ context.Context, job *Job, _ Account, _ []string) []Route {
	return []Route{sshAs(job.Group)}
}

func (overSSH) Layout(context.Context, string) map[string]ranges.Set { return nil }

func notStarted(job *Job, state string) error {
	return fmt.Errorf("job %s has not started (state %s); try again when it runs", job.ID, state)
}

func suspended(job *Job, resume string) error {
	return fmt.Errorf("job %s is suspended, which is why it stands still; wait until it is resumed, or ask for: %s '%s'", job.ID, resume, job.ID)
}

// tidy names each host and log once. A job that runs must have a host.
func (j *Job) tidy() error {
	seen := map[string]bool{"": true}
	j.Hosts = slices.DeleteFunc(j.Hosts, func(host string) bool {
		again := seen[host]
		seen[host] = true
		return again
	})
	slices.Sort(j.Logs)
	j.Logs = slices.Compact(j.Logs)
	if len(j.Hosts) == 0 && j.Ended == "" {
		return fmt.Errorf("the scheduler names no host of job %s; use collect --name EXE --hosts LIST", j.ID)
	}
	return nil
}

// lookUpOwner completes an owner who is known by name. Without cgo, Go knows only /etc/passwd.
func lookUpOwner(ctx context.Context, job *Job) (Owner, error) {
	number := func(option string) (uint32, error) {
		out, err := Account{}.output(ctx, "id", option, "--", job.Owner.Name)
		if err != nil {
			return 0, err
		}
		n, err := strconv.ParseUint(strings.TrimSpace(out), 10, 32)
		return uint32(n), err
	}
	uid, err := number("-u")
	if err != nil {
		return Owner{}, fmt.Errorf("cannot look up %.40q, who owns job %s: %w; use collect --name EXE --hosts LIST", job.Owner.Name, job.ID, err)
	}
	gid, err := number("-g")
	return Owner{job.Owner.Name, uid, gid}, err
}
