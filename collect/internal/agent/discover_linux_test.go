package agent

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"hangdump/collect/internal/environ"
	"hangdump/collect/internal/procfs"
	"hangdump/collect/snapshot"
)

// The real launchers are tested in fixtures. These cases need none, or one that cannot be had here.

func TestIdentify(t *testing.T) {
	const slurm = "SLURM_JOB_ID=9 SLURM_STEP_ID=2 SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=3 "
	for variables, want := range map[string]string{
		"":                              "-1 of 0 in ",
		slurm:                           "1 of 3 in ",
		"SLURM_JOB_ID=9 SLURM_PROCID=0": "-1 of 0 in ",
		"SLURM_STEP_ID=4294967290 SLURM_PROCID=0": "-1 of 0 in ",
		"RANK=4":                 "-1 of 0 in ",
		"PMI_RANK=-3 PMI_SIZE=4": "-1 of 0 in ",
		"PMI_RANK=5 PMI_SIZE=4":  "5 of 0 in ",
		slurm + "PMIX_RANK=1 PMIX_NAMESPACE=outer PMI_RANK=5 PMI_SIZE=6 MPI_LOCALNRANKS=2":   "5 of 6 in ",
		slurm + "PMIX_RANK=5 PMIX_NAMESPACE=n OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=6": "5 of 6 in n",
		slurm + "PMIX_RANK=1 TORCHELASTIC_RUN_ID=none RANK=7 WORLD_SIZE=8 MASTER_PORT=29500": "7 of 8 in 29500",
		"PALS_RANKID=2 PMI_SIZE=4 PALS_APID=a1":                                              "2 of 4 in a1",
	} {
		id := environ.Identify(environ.Parse([]byte(strings.ReplaceAll(variables, " ", "\x00"))))
		if got := fmt.Sprintf("%d of %d in %s", id.Rank, id.Size, id.World); got != want {
			t.Errorf("%s: %q, want %q", variables, got, want)
		}
	}
}

func shell(t *testing.T, script string, variables ...string) *running {
	cmd := exec.Command("sh", "-c", script, victimPath(t))
	cmd.Env = variables
	return start(t, cmd)
}

func ranksOf(s *snapshot.Snapshot) (found [][2]int) {
	for _, p := range s.Processes {
		found = append(found, [2]int{p.Rank, p.PID})
	}
	return found
}

func wantRanks(t *testing.T, s *snapshot.Snapshot, want ...[2]int) {
	t.Helper()
	if got := ranksOf(s); !slices.Equal(got, want) || len(s.Missing) > 0 {
		t.Errorf("ranks and pids %v, want %v; missing: %v", got, want, s.Missing)
	}
}

// No MPI library gives the rank away here, as with a static one.
func TestRankAmongWrappersAndHelpers(t *testing.T) {
	v := shell(t, `sleep 1000 & timeout --foreground 1000 "$0" helper | cat; :`, "PMI_RANK=2", "PMI_SIZE=3")
	s := run(t, pids(1, v.cmd.Process.Pid))
	if wantRanks(t, s, [2]int{2, v.pid}); s.Worlds[0].Size != 3 || s.Worlds[0].Searched {
		t.Errorf("world %+v", s.Worlds[0])
	}
	processes := must(procfs.Dir("/proc").Numbers("."))(t)
	helper := processes[slices.IndexFunc(processes, func(pid int) bool { return procfs.Process(pid).Number("status", "PPid") == v.pid })]
	wantRanks(t, run(t, pids(1, helper)), [2]int{snapshot.NoRank, helper})
}

func TestWorldIsSearchedOnlyIfWhollyHere(t *testing.T) {
	for size, searched := range map[string]bool{"2": true, "3": false} {
		v := shell(t, `for r in 0 1; do RANK=$r LOCAL_RANK=$r "$0" sleep & done; wait`, "WORLD_SIZE="+size)
		v.ready(t)
		s := run(t, pids(1, v.cmd.Process.Pid))
		if len(s.Processes) != 2 || len(s.Worlds) != 1 || s.Worlds[0].Searched != searched {
			t.Errorf("size %s: ranks %v in %+v", size, ranksOf(s), s.Worlds)
		}
	}
}

func TestJobLeavesOutWhatIsNoRank(t *testing.T) {
	job := fmt.Sprint("7000", os.Getpid())
	task := func(step, rank, size string, more ...string) []string {
		return append(more, "SLURM_JOB_ID="+job, "SLURM_STEP_ID="+step, "SLURM_PROCID="+rank, "SLURM_STEP_NUM_TASKS="+size)
	}
	first := shell(t, `exec "$0" sleep`, task("0", "1", "2")...)
	nested := shell(t, `TORCHELASTIC_RUN_ID=x RANK=5 WORLD_SIZE=8 MASTER_PORT=1 "$0" sleep; :`, task("1", "0", "2")...)
	shell(t, `exec "$0" sleep`, task("2", "0", "2", environ.NodeVariable+"=node")...)                       // an agent
	shell(t, `echo ready $$; read line`, task("3", "0", "1")...)                                            // srun --pty
	shell(t, `exec "$0" sleep`, "SLURM_JOB_ID="+job, "SLURM_PROCID=0")                                      // the batch script's monitor
	shell(t, `exec "$0" sleep`, "SLURM_JOB_ID="+job+"1", "SLURM_STEP_ID=0", "SLURM_PROCID=0", "PMI_RANK=0") // another job

	s := run(t, Request{Job: job, Samples: 1})
	wantRanks(t, s, [2]int{5, nested.pid}, [2]int{1, first.pid})
	if want := []snapshot.World{{Name: "1", Step: job + ".1", Size: 8}, {Name: job + ".0", Step: job + ".0", Size: 2}}; !slices.Equal(s.Worlds, want) {
		t.Errorf("worlds %+v, want %+v", s.Worlds, want)
	}
	wantRanks(t, run(t, Request{Job: job, Step: "0", Samples: 1}), [2]int{1, first.pid})
}

func TestJobWithoutRanksIsItsProgram(t *testing.T) {
	job := fmt.Sprint("7001", os.Getpid())
	v := shell(t, `"$0" sleep; :`, "SLURM_JOB_ID="+job, "SLURM_PROCID=0")
	wantRanks(t, run(t, Request{Job: job, Samples: 1}), [2]int{snapshot.NoRank, v.pid})
}

func TestByName(t *testing.T) {
	name := fmt.Sprint("a-name-longer-than-the-kernel-keeps-", os.Getpid())
	path := t.TempDir() + "/" + name
	check(t, os.WriteFile(path, must(os.ReadFile(victimPath(t)))(t), 0o700))
	rank, plain := shell(t, "exec "+path+" helper", "PMI_RANK=0"), shell(t, "exec "+path+" sleep")
	wantRanks(t, run(t, Request{Name: name, Samples: 1}), [2]int{0, rank.pid}, [2]int{snapshot.NoRank, plain.pid})
}
