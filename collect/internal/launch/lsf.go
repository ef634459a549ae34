package launch

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// lsf is IBM Spectrum LSF.
type lsf struct{ overSSH }

func (lsf) Installed() bool { return onPath("bjobs") }

func (lsf) Version(ctx context.Context) (string, error) {
	_, err := Account{}.output(ctx, "lsid")
	return "LSF", err
}

// An lsfRow holds only what LSF itself says of a job. Its paths are asked for apart:
// they are its owner's to choose, and with a newline would pass for another row.
// Its name is left out: by default that is its command line, which may hold secrets.
type lsfRow struct{ id, index, state, user, hosts string }

// bjobs returns the lines that have as many values as there are fields.
func bjobs(ctx context.Context, id string, fields ...string) (rows [][]string, err error) {
	// Without -X, a site may show a group's name in the place of its hosts.
	out, err := Account{}.output(ctx, "bjobs", "-X", "-noheader", "-o", strings.Join(fields, " ")+" delimiter='^'", id)
	for line := range strings.Lines(out) {
		values := strings.Split(strings.TrimSpace(line), "^")
		for i, value := range values {
			if value == "-" {
				values[i] = ""
			}
		}
		if len(values) == len(fields) {
			rows = append(rows, values)
		}
	}
	return rows, err
}

func (lsf) Find(ctx context.Context, id string) (*Job, error) {
	if !regexp.MustCompile(`^[1-9]\d{0,11}(\[\d{1,10}\])?$`).MatchString(id) {
		return nil, fmt.Errorf("%.40q is %w: write it like 123, or '123[4]' for an array's element", id, ErrJobID)
	}
	lines, err := bjobs(ctx, id, "jobid", "jobindex", "stat", "user", "exec_host")
	if err != nil && !strings.Contains(err.Error(), "is not found") {
		return nil, unanswered{fmt.Errorf("cannot ask LSF about job %s: %w; see whether bjobs -o jobid works", id, err)}
	}
	var rows []lsfRow
	for _, v := range lines {
		rows = append(rows, lsfRow{v[0], v[1], v[2], v[3], v[4]})
	}
	running := slices.DeleteFunc(slices.Clone(rows), func(r lsfRow) bool { return r.state != "RUN" })
	switch {
	case len(rows) == 0:
		return nil, unknownJob(id, "LSF", "bjobs")
	case len(running) > 1:
		return nil, fmt.Errorf("job %s is an array with %d running elements; name one, as in --job '%s'", id, len(running), running[0].key())
	}
	job, err := append(running, rows...)[0].job(ctx)
	if err == nil {
		job.Owner, err = lookUpOwner(ctx, job)
	}
	return job, err
}

func (r lsfRow) key() string {
	if r.index == "" || r.index == "0" {
		return r.id
	}
	return r.id + "[" + r.index + "]"
}

func (r lsfRow) job(ctx context.Context) (*Job, error) {
	job := &Job{ID: r.key(), Key: r.key(), Owner: Owner{Name: r.user}, Loose: true}
	switch r.state {
	case "PEND", "PROV", "PSUSP", "WAIT":
		return nil, notStarted(job, r.state)
	case "USUSP", "SSUSP":
		return nil, suspended(job, "bresume")
	case "DONE", "EXIT":
		job.Ended = r.state
	}

	// "8*node1:8*node2", or a name for each slot
	for slot := range strings.SplitSeq(r.hosts, ":") {
		job.Hosts = append(job.Hosts, slot[strings.IndexByte(slot, '*')+1:])
	}
	job.Logs = r.logs(ctx)
	return job, job.tidy()
}

// logs returns glob patterns for the job's output and error files, or none if LSF's answer is unclear.
func (r lsfRow) logs(ctx context.Context) (patterns []string) {
	lines, _ := bjobs(ctx, r.key(), "exec_cwd", "output_file", "error_file") // the ranks can be read without
	if len(lines) != 1 {
		return nil
	}
	folder, names := lines[0][0], lines[0][1:]
	// LSF appends to its files, so only one that is named after the job holds no earlier run.
	for _, name := range names {
		name = strings.NewReplacer("%J", r.id, "%I", r.index).Replace(name)
		if !strings.Contains(name, r.id) {
			continue
		}
		if !filepath.IsAbs(name) {
			name = filepath.Join(folder, name)
		}
		patterns = append(patterns, Literal(name))
	}
	return patterns
}
