package launch

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// standIn puts a script in the place of a scheduler's commands.
func standIn(t *testing.T, script string, commands ...string) {
	t.Helper()
	folder := t.TempDir()
	for _, name := range commands {
		if err := os.WriteFile(filepath.Join(folder, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", folder+":"+os.Getenv("PATH"))
}

func TestSchedulerThatDoesNotAnswerHidesNoOther(t *testing.T) {
	const (
		refuses = `echo 'squeue: error: Unable to contact slurm controller' >&2; exit 1`
		running = `printf 'Job Id: 7.head\n Job_Owner = root@login\n job_state = R\n exec_host = n1/0\n'`
		lacks   = `echo 'qstat: Unknown Job Id 7.head' >&2; exit 153`
	)
	for _, c := range []struct{ id, slurm, pbs, want string }{
		{"7", refuses, running, "7.head"},
		{"7", "exec sleep 1000", running, "7.head"},
		{"7", "true", running, "7.head"},
		{"7.head", refuses, running, "7.head"},
		{"7", refuses, strings.Replace(running, "= R", "= Q", 1), "job 7.head has not started"},
		{"7", refuses, lacks, "Unable to contact slurm controller; see whether squeue works. Also, job 7 is unknown to PBS"},
		{"7.head", refuses, lacks, "job 7.head is unknown to PBS"},
		{"x", refuses, lacks, "no job id"},
	} {
		standIn(t, c.slurm, "squeue")
		standIn(t, c.pbs, "qstat", "pbsnodes")
		_, job, err := FindJob(t.Context(), c.id)
		got := fmt.Sprint(err)
		if err == nil {
			got = job.ID
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
	standIn(t, refuses, "srun")
	standIn(t, "true", "qstat")
	if version, err := SchedulerVersion(t.Context()); version != "PBS" || err != nil {
		t.Errorf("doctor would name %q, %v", version, err)
	}
}
