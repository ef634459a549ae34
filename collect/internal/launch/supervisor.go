package launch

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Supervisor is a Scheduler that can also do what a watchdog needs.
type Supervisor interface {
	// Enclosing returns the id of the job that this process runs in, or "".
	Enclosing() string
	// StepsOf returns the ids of the steps that these local processes launched.
	StepsOf(ctx context.Context, pids []int) ([]string, error)
	Status(ctx context.Context, job *Job) (Standing, error)
	// Cancel ends the job, or only its step if it is narrowed to one.
	Cancel(ctx context.Context, job *Job, as Account) error
}

// Standing is how a job stands now.
type Standing struct {
	Running, Ended bool          // neither, while it is suspended or requeued
	Left           time.Duration // until its time limit; 0 if it has none
}

func (slurm) Enclosing() string { return os.Getenv("SLURM_JOB_ID") }

func (s slurm) StepsOf(ctx context.Context, pids []int) ([]string, error) {
	jobs := s.Enclosing()
	if jobs == "" { // an srun outside any job makes one of its own
		var err error
		if jobs, err = (Account{}).output(ctx, "squeue", "--noheader", "--states=running", "--user="+strconv.Itoa(os.Getuid()), "--format=%A"); err != nil {
			return nil, err
		}
	}
	here, _ := os.Hostname()
	shortName := func(host string) string { name, _, _ := strings.Cut(host, "."); return name }
	var ids []string
	for job := range strings.FieldsSeq(jobs) {
		steps, err := stepsOf(ctx, job)
		if err != nil && s.Enclosing() != "" {
			return nil, err
		}
		for _, step := range steps {
			if slices.Contains(pids, step.srunPID) && shortName(step.srunHost) == shortName(here) {
				ids = append(ids, step.job+"."+step.number)
			}
		}
	}
	return slices.Compact(ids), nil
}

func (slurm) Status(ctx context.Context, job *Job) (Standing, error) {
	// The end time is what Slurm enforces. Its "time left" comes from the limit in whole minutes.
	out, err := Account{}.output(ctx, "env", "SLURM_TIME_FORMAT=%s", "squeue", "--noheader", "--all", "--states=all", "--jobs="+job.Key, "--format=%A %T %e")
	if err != nil && !strings.Contains(err.Error(), "Invalid job id") {
		return Standing{}, fmt.Errorf("cannot ask Slurm about job %s: %w", job.ID, err)
	}
	for line := range strings.Lines(out) {
		if fields := strings.Fields(line); len(fields) == 3 && fields[0] == job.Key {
			r := row{state: fields[1]}
			standing := Standing{Running: r.running(), Ended: !r.running() && !r.waiting() && r.state != "SUSPENDED"}
			if end, err := strconv.ParseInt(fields[2], 10, 64); err == nil { // "NONE" without a limit
				standing.Left = max(time.Until(time.Unix(end, 0)).Round(time.Second), time.Second)
			}
			return standing, nil
		}
	}
	return Standing{Ended: true}, nil
}

func (slurm) Cancel(ctx context.Context, job *Job, as Account) error {
	id := job.ID
	if job.Step != "" {
		id += "." + job.Step
	}
	_, err := as.output(ctx, "scancel", "--", id)
	return err
}
