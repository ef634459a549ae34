package launch

import (
	"context"
	"regexp"
	"strconv"
)

// A step is one of a job's running steps.
type step struct {
	job, number, name string // the job as users write it; the number may be a word, such as "batch"
	srunHost          string
	srunPID           int
}

var stepLine = regexp.MustCompile(`(?m)^StepId=([\d_]+)(?:\+\d+)?\.(\w+)\S* .*? Name=(\S*).* SrunHost:Pid=(\S+):(\d+)`)

// stepsOf asks scontrol, since squeue lacks the numbered steps of a job that has a step manager.
func stepsOf(ctx context.Context, job string) ([]step, error) {
	out, err := Account{}.output(ctx, "scontrol", "--oneliner", "show", "step", "--", job)
	if err != nil {
		return nil, err
	}
	var steps []step
	for _, match := range stepLine.FindAllStringSubmatch(out, -1) {
		pid, _ := strconv.Atoi(match[5])
		steps = append(steps, step{job: match[1], number: match[2], name: match[3], srunHost: match[4], srunPID: pid})
	}
	return steps, nil
}
