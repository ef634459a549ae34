package launch

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// pbs is PBS Professional, OpenPBS and Torque.
type pbs struct{ overSSH }

// Installed asks for pbsnodes too, since Grid Engine has a qstat of its own.
func (pbs) Installed() bool { return onPath("qstat") && onPath("pbsnodes") }

func (pbs) Version(ctx context.Context) (string, error) {
	_, err := Account{}.output(ctx, "qstat", "-B")
	return "PBS", err
}

func (pbs) Find(ctx context.Context, id string) (*Job, error) {
	if !regexp.MustCompile(`^\d{1,12}(\[\d{0,10}\])?(\.[A-Za-z][\w.-]*)?(@[\w.:-]+)?$`).MatchString(id) {
		return nil, fmt.Errorf("%.40q is %w: write it like 123, 123.server, or '123[4]' for an array's subjob", id, ErrJobID)
	}
	out, err := Account{}.output(ctx, "qstat", "-f", id)
	// Only PBS Professional says this. To Torque, -x means XML.
	if err != nil && strings.Contains(err.Error(), "Job has finished") {
		out, err = Account{}.output(ctx, "qstat", "-x", "-f", id)
	}
	switch {
	case err != nil && strings.Contains(err.Error(), "Unknown Job Id"):
		return nil, unknownJob(id, "PBS", "qstat -u $USER")
	case err != nil:
		return nil, unanswered{fmt.Errorf("cannot ask PBS about job %s: %w; see whether qstat works", id, err)}
	}
	attributes, repeated := pbsAttributes(out)
	if repeated != "" {
		return nil, fmt.Errorf("qstat -f gives %s twice for job %s, whose name, paths or variables must hold such a line; as its owner, use collect --name EXE --hosts LIST", repeated, id)
	}
	job, err := pbsJob(id, attributes)
	if err == nil {
		job.Owner, err = lookUpOwner(ctx, job)
	}
	return job, err
}

// pbsAttributes reads qstat's full display, in which a tab continues a long
// line. The first of each name counts: the job's own variables come later.
//
// A name or path with a newline can pass for further attributes, but cannot hide
// the true ones. So repeated names an attribute of the server's that has two values.
func pbsAttributes(out string) (attributes map[string]string, repeated string) {
	servers := []string{"Job Id", "Job_Owner", "job_state", "exec_host"}
	attributes = map[string]string{}
	for line := range strings.Lines(strings.ReplaceAll(out, "\n\t", "")) {
		line = strings.TrimSpace(line)
		name, value, ok := strings.Cut(line, " = ")
		if id, heading := strings.CutPrefix(line, "Job Id:"); heading {
			name, value, ok = "Job Id", strings.TrimSpace(id), true
		}
		switch first, seen := attributes[name]; {
		case ok && !seen:
			attributes[name] = value
		case ok && value != first && slices.Contains(servers, name):
			repeated = name
		}
	}
	return attributes, repeated
}

func pbsJob(asked string, a map[string]string) (*Job, error) {
	job := &Job{ID: a["Job Id"], Name: a["Job_Name"], Loose: true}
	job.Key, _, _ = strings.Cut(job.ID, ".")
	job.Owner.Name, _, _ = strings.Cut(a["Job_Owner"], "@")
	// OpenPBS shows egroup only to its managers. What the owner asked for is like "ocean@host,other".
	group, _, _ := strings.Cut(a["group_list"], ",")
	job.Group, _, _ = strings.Cut(cmp.Or(a["egroup"], group), "@")
	state := a["job_state"]
	switch {
	case job.ID == "" || job.Owner.Name == "" || state == "":
		return nil, fmt.Errorf("cannot make sense of what qstat -f says of job %s; use collect --name EXE --hosts LIST", asked)
	case strings.HasSuffix(job.Key, "[]"):
		return nil, fmt.Errorf("job %s is an array; name one subjob, as in --job '%s1]'", job.ID, strings.TrimSuffix(job.Key, "]"))
	case slices.Contains([]string{"Q", "H", "W", "T"}, state):
		return nil, notStarted(job, state)
	case state == "S" || state == "U":
		return nil, suspended(job, "qsig -s resume")
	case state == "M":
		return nil, fmt.Errorf("job %s has moved to another server; name it as in --job %s@SERVER", job.ID, job.ID)
	case slices.Contains([]string{"F", "C", "X"}, state):
		job.Ended = "finished"
	}

	// "node1/0*8+node2/0*8", or in Torque "node1/0-3,8+node2/0"
	for chunk := range strings.SplitSeq(a["exec_host"], "+") {
		host, _, _ := strings.Cut(chunk, "/")
		job.Hosts = append(job.Hosts, host)
	}

	// Output is spooled on the first node unless it is written directly. Until
	// the job ends, a file of that name is from an earlier one.
	if job.Ended != "" || strings.Contains(a["Keep_Files"], "d") {
		for name, joinedAway := range map[string]string{"Output_Path": "eo", "Error_Path": "oe"} {
			if _, path, _ := strings.Cut(a[name], ":"); filepath.IsAbs(path) && a["Join_Path"] != joinedAway {
				job.Logs = append(job.Logs, Literal(path))
			}
		}
	}
	return job, job.tidy()
}
