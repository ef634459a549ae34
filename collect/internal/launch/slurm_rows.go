package launch

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
)

// A row is squeue's line for one job, array task or heterogeneous component.
type row struct {
	id, leader, component, array, task, state, reason string
	uid, gid, user, name                              string
	hosts, batchHost, folder, stdout, stderr          string
	restarts, sluid                                   string
}

// columns pairs squeue's fields with the row's.
func (r *row) columns() ([]string, []*string) {
	return []string{
			"JobID", "HetJobID", "HetJobOffset", "ArrayJobID", "ArrayTaskID", "State", "Reason",
			"UserID", "GroupID", "UserName", "Name", "NodeList", "BatchHost", "WorkDir", "STDOUT", "STDERR",
		}, []*string{
			&r.id, &r.leader, &r.component, &r.array, &r.task, &r.state, &r.reason,
			&r.uid, &r.gid, &r.user, &r.name, &r.hosts, &r.batchHost, &r.folder, &r.stdout, &r.stderr,
		}
}

func squeue(ctx context.Context, id string) ([]row, error) {
	// A job's name and paths are its owner's to choose, and may hold any fixed separator.
	// A digit at the start of one would be taken for the column's width.
	mark := rand.Text()
	fieldEnd, rowEnd := "F"+mark, "R"+mark
	names, _ := new(row).columns()
	out, err := Account{}.output(ctx, "squeue", "--noheader", "--all", "--states=all", "--jobs="+id,
		"--Format="+strings.Join(names, ":"+fieldEnd+",")+":"+rowEnd)
	if err != nil && !strings.Contains(err.Error(), "Invalid job id") {
		return nil, unanswered{fmt.Errorf("cannot ask Slurm about job %s: %w; see whether squeue works", id, err)}
	}
	rows := parseRows(out, fieldEnd, rowEnd)
	if os.Geteuid() == 0 && len(rows) > 0 {
		// ps shows the separators, and a job can be renamed meanwhile. So root, who
		// will act as the owner, also asks for an answer without the owner's text.
		owners, err := Account{}.output(ctx, "squeue", "--noheader", "--all", "--states=all", "--jobs="+id, "--format=%A %U %G %u")
		if err != nil {
			return nil, fmt.Errorf("cannot ask Slurm who owns job %s: %w; see whether squeue works", id, err)
		}
		lines := strings.Split(owners, "\n")
		if slices.ContainsFunc(rows, func(r row) bool {
			return !slices.Contains(lines, strings.Join([]string{r.id, r.uid, r.gid, r.user}, " "))
		}) {
			return nil, fmt.Errorf("squeue's answers on who owns job %s disagree; run hangdump as its owner", id)
		}
	}
	if len(rows) == 0 {
		return nil, unknownJob(id, "Slurm", "squeue --me")
	}
	if slices.ContainsFunc(rows, func(r row) bool { return regexp.MustCompile(`%\d*[rS]`).MatchString(r.stdout + r.stderr) }) {
		addNewLetters(ctx, id, rows)
	}
	return rows, nil
}

// addNewLetters asks what %r and %S in a log's name stand for. Slurm before 25.11 leaves them as they are.
func addNewLetters(ctx context.Context, id string, rows []row) {
	version, _ := Account{}.output(ctx, "squeue", "--version")
	if regexp.MustCompile(`\d\d\.\d\d`).FindString(version) < "25.11" {
		return
	}
	out, _ := Account{}.output(ctx, "squeue", "--noheader", "--all", "--states=all", "--jobs="+id, "--Format=JobID,RestartCnt,SLUID")
	for line := range strings.Lines(out) {
		for i := range rows {
			if fields := strings.Fields(line); len(fields) == 3 && fields[0] == rows[i].id {
				rows[i].restarts, rows[i].sluid = fields[1], fields[2]
			}
		}
	}
}

func parseRows(out, fieldEnd, rowEnd string) []row {
	var rows []row
	for line := range strings.SplitSeq(out, rowEnd+"\n") {
		var r row
		_, fields := r.columns()
		values := strings.Split(line, fieldEnd)
		if len(values) != len(fields) {
			continue
		}
		for i, value := range values {
			if value != "N/A" && value != "(null)" {
				*fields[i] = value
			}
		}
		// With SLURM_CLUSTERS set, a line that names the cluster comes first.
		r.id = r.id[strings.LastIndexByte(r.id, '\n')+1:]
		rows = append(rows, r)
	}
	return rows
}

func (r row) shownID() string {
	if r.task != "" {
		return r.array + "_" + r.task
	}
	return r.id
}

func (r row) running() bool {
	return slices.Contains([]string{"RUNNING", "RESIZING", "SIGNALING", "STOPPED"}, r.state)
}

func (r row) waiting() bool {
	return slices.Contains([]string{
		"PENDING", "CONFIGURING", "EXPEDITING", "REQUEUED", "REQUEUE_FED", "REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT",
	}, r.state)
}
