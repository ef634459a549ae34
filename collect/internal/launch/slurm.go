package launch

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"hangdump/collect/ranges"
)

// stepName is the name of hangdump's own steps.
const stepName = "hangdump"

type slurm struct{}

func (slurm) Installed() bool { return onPath("squeue") }

func (slurm) Version(ctx context.Context) (string, error) {
	version, err := Account{}.output(ctx, "srun", "--version")
	if err == nil {
		_, err = Account{}.output(ctx, "squeue", "--noheader", "--user="+strconv.Itoa(os.Getuid()), "--format=%A")
	}
	return strings.TrimSpace(version), err
}

func (s slurm) Find(ctx context.Context, id string) (*Job, error) {
	// A component's "+1" is dropped: its ranks are part of the whole job's MPI world.
	match := regexp.MustCompile(`^([1-9]\d{0,9}(?:_\d{1,10})?)(\+\d{1,3})?(?:\.(\d{1,10}|batch|interactive))?$`).FindStringSubmatch(id)
	if match == nil {
		return nil, fmt.Errorf("%.40q is %w: write it like 123, 123.0 for a step, or 123_4 for an array task", id, ErrJobID)
	}
	rows, err := squeue(ctx, match[1])
	if err == nil && rows[0].leader != "" && rows[0].leader != match[1] {
		rows, err = squeue(ctx, rows[0].leader)
	}
	if err == nil && rows[0].task != "" {
		rows, err = oneTask(rows, match[1])
	}
	if err != nil {
		return nil, err
	}
	job, err := describe(rows)
	if err == nil && job.Ended == "" && match[3] != "" {
		err = s.narrow(ctx, job, rows, match[3])
	}
	return job, err
}

// oneTask picks the task that an array's id means.
func oneTask(rows []row, id string) ([]row, error) {
	var running []row
	var names []string
	for _, r := range rows {
		if r.id == id && id == os.Getenv("SLURM_JOB_ID") {
			return []row{r}, nil // the last task has the array's id for its own
		}
		if r.running() {
			running, names = append(running, r), append(names, r.shownID())
		}
	}
	switch len(running) {
	case 0:
		return rows[:1], nil
	case 1:
		return running, nil
	}
	slices.Sort(names)
	return nil, fmt.Errorf("job %s is an array with %d running tasks; name one, as in --job %s", id, len(running), names[0])
}

// describe joins the rows of one job.
func describe(rows []row) (*Job, error) {
	first := rows[max(0, slices.IndexFunc(rows, func(r row) bool { return r.id == r.leader }))]
	uid, err1 := strconv.ParseUint(first.uid, 10, 32)
	gid, err2 := strconv.ParseUint(first.gid, 10, 32)
	_, err3 := strconv.ParseUint(first.id, 10, 64)
	if err1 != nil || err2 != nil || err3 != nil {
		return nil, fmt.Errorf("cannot make sense of what squeue says of job %.40q; Slurm 20.02 or later is needed", first.id)
	}
	job := &Job{ID: first.shownID(), Name: first.name, Key: first.id, Group: first.gid, Logs: first.logs()}
	job.Owner = Owner{first.user, uint32(uid), uint32(gid)}
	switch {
	case first.waiting():
		return nil, fmt.Errorf("job %s has not started (%s, reason: %s); try again when it runs", job.ID, strings.ToLower(first.state), first.reason)
	case first.state == "SUSPENDED":
		return nil, fmt.Errorf("job %s is suspended, which is why it stands still; wait until Slurm resumes it, or ask an administrator for: scontrol resume %s", job.ID, job.ID)
	case !first.running():
		job.Ended = first.state
	}

	// A node that serves several components needs only one agent.
	components := map[string]int{}
	for _, r := range rows {
		if r.id != job.Key {
			job.Parts = append(job.Parts, r.id)
		}
		hosts, err := ranges.ExpandHosts(r.hosts)
		if err != nil {
			return nil, fmt.Errorf("job %s: %w", job.ID, err)
		}
		component, _ := strconv.Atoi(r.component)
		for _, host := range hosts {
			if _, seen := components[host]; !seen {
				components[host], job.Hosts = component, append(job.Hosts, host)
			}
		}
	}
	if first.leader != "" {
		job.component = components
	}
	return job, nil
}

// narrow limits a job to one of its steps. All nodes stay: the ranks on the first
// node of an mpirun lie outside its step.
func (slurm) narrow(ctx context.Context, job *Job, rows []row, number string) error {
	job.Step = number
	// A step manager on a sick node must not keep the other nodes from being read.
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var others []string
	for _, r := range rows {
		steps, err := stepsOf(ctx, r.id)
		if err != nil {
			return nil // the agents will tell whether there is such a step
		}
		for _, s := range steps {
			switch {
			case s.name == stepName || s.number == "extern" || s.job != job.ID && r.task != "":
			case s.number == number:
				return nil
			default:
				others = append(others, job.ID+"."+s.number)
			}
		}
	}
	// scontrol passes over a step manager that it cannot reach, but sattach complains.
	if _, err := (Account{}).output(ctx, "sattach", "--layout", job.Key+"."+number); err != nil &&
		(ctx.Err() != nil || containsAny(err.Error(), "onnect", "timed out", "No route")) {
		return nil
	}
	return fmt.Errorf("job %s has no running step %s (it has: %s); name one of those, or leave the step out",
		job.ID, number, cmp.Or(strings.Join(others[:min(len(others), 8)], ", "), "none"))
}

// Layout asks whoever manages the job's steps: Slurm's controller, which answers
// while nodes are down, or a step manager on the job's first node.
func (slurm) Layout(ctx context.Context, step string) map[string]ranges.Set {
	if !regexp.MustCompile(`^\d+\.\d+$`).MatchString(step) {
		return nil
	}
	out, err := Account{}.output(ctx, "sattach", "--layout", step)
	if err != nil {
		return nil
	}
	layout := map[string]ranges.Set{}
	// Node 1 (node2), 2 task(s): 2 3
	for _, match := range regexp.MustCompile(`Node \d+ \((\S+)\), \d+ task\(s\):([ \d]+)`).FindAllStringSubmatch(out, -1) {
		if layout[match[1]], err = ranges.Parse(strings.Join(strings.Fields(match[2]), ",")); err != nil {
			return nil
		}
	}
	return layout
}
