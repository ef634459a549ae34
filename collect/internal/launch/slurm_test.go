package launch

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestLogNames(t *testing.T) {
	job := row{id: "128", array: "128", user: "ann", name: "a*b", batchHost: "n1", folder: "/w[1]"}
	task := row{id: "131", array: "128", task: "17"}
	for _, c := range []struct {
		row        row
		name, want string
	}{
		{job, "/o/slurm-128.out", "/o/slurm-128.out"},
		{job, "%x-%u-%N-%6j.%s-100%%", "/w[1]/a*b-ann-n1-000128.batch-100%"},
		{job, "/o/%q", "/o/%q"},
		{row{sluid: "s8FXJ2K0M4NP00", restarts: "2"}, "/o/%S-%2r", "/o/s8FXJ2K0M4NP00-02"},
		{job, `/o/\%j`, "/o/%j"},
		{job, "/o/%A_%a", "/o/128_4294967294"},
		{task, "/o/slurm-131.out", "/o/slurm-128_17.out"},
		{task, "/o/%j-%3a-%b", "/o/131-017-7"},
	} {
		c.row.stdout, c.row.stderr = c.name, c.name
		if got := c.row.logs(); !slices.Equal(got, []string{Literal(c.want)}) {
			t.Errorf("%s gives %q, want %s", c.name, got, c.want)
		}
		if ok, _ := filepath.Match(Literal(c.want), c.want); !ok {
			t.Errorf("%s does not match itself", c.want)
		}
	}
}

func TestUnknownLetterInALogsNameMatchesAnything(t *testing.T) {
	if got := (row{id: "128", stdout: "/o/%j-%q.out"}).logs(); !slices.Equal(got, []string{"/o/128-*.out"}) {
		t.Errorf("got %q", got)
	}
}

// No Slurm here is new enough for SLUIDs or this state, so a script plays squeue.
func TestNewestSlurm(t *testing.T) {
	for state, want := range map[string]string{"RUNNING": "[/w/s8FXJ2K0M4NP00.1]", "EXPEDITING": "has not started"} {
		standIn(t, `case $1$5 in --version) echo slurm 26.05.3; exit;; *--format=*) echo 7 1000 1000 ann; exit;;
			*SLUID) echo 7 1 s8FXJ2K0M4NP00; exit; esac
			f=${5#*:} r=${5##*:}; f=${f%%,*}
			printf "%s$f" 7 N/A N/A 7 N/A `+state+` None 1000 1000 ann a n1 n1 /w %S.%r; echo "(null)$r"`, "squeue")
		job, err := slurm{}.Find(t.Context(), "7")
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(job.Logs)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", state, got, want)
		}
	}
}

// squeueWith plays squeue for one job of uid 1000, whose name is the shell word
// name. In that, $f and $r are the ends of a field and of a row that were asked for.
func squeueWith(t *testing.T, name string) {
	standIn(t, `case $5 in --format=*) echo 7 1000 1000 ann; exit; esac
		f=${5#*:} r=${5##*:}; f=${f%%,*}
		row() { printf "%s$f" 7 N/A N/A 7 N/A RUNNING None $1 $1 $2 "$3" $4 $4 /w out; printf "%s$r\n" err; }
		row 1000 ann `+name+` n1`, "squeue")
}

func TestAJobsNameStaysItsName(t *testing.T) {
	const us, rs = "\x1f", "\x1e"
	for _, name := range []string{
		"two\nlines", "a|b,c d" + us + "e",
		rs + "\n" + strings.ReplaceAll("7 N/A N/A 7 N/A RUNNING None 0 0 root name", " ", us),
	} {
		squeueWith(t, quote(name))
		job, err := slurm{}.Find(t.Context(), "7")
		if err != nil || job.Name != name || job.Owner != (Owner{"ann", 1000, 1000}) || !slices.Equal(job.Hosts, []string{"n1"}) {
			t.Errorf("%q gives %+v, %v", name, job, err)
		}
	}
}

func TestRootRefusesARowThatNamesAnotherOwner(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	squeueWith(t, `"$(printf "$r\n"; row 0 root name n2; echo .)"`)
	if job, err := (slurm{}).Find(t.Context(), "7"); err == nil || !strings.Contains(err.Error(), "disagree") {
		t.Errorf("got %+v, %v", job, err)
	}
}

// The lab has no Slingshot, so a script plays scontrol's one line.
func TestSlingshotStepsTakeNoNetwork(t *testing.T) {
	agent, err := openAgent(nil, Account{})
	if err != nil {
		t.Fatal(err)
	}
	defer agent.file.Close()
	for config, want := range map[string]bool{
		"SLURM_VERSION = 23.02.7\nSwitchType = switch/hpe_slingshot": true,
		"SLURM_VERSION = 22.05.8\nSwitchType = switch/hpe_slingshot": false, // it lacks the option
		"SLURM_VERSION = 24.11.1\nSwitchType = (null)":               false,
	} {
		standIn(t, "echo '"+config+"'", "scontrol")
		job := &Job{Key: "1", Hosts: []string{"a", "b"}}
		argv := slurm{}.Routes(t.Context(), job, Account{}, nil)[0].Transport.Command(job.Hosts, agent, time.Minute)
		if slices.Contains(argv, "--network=no_vni") != want {
			t.Errorf("%q gives %q", config, argv)
		}
	}
}

func TestEnvironmentOfALaunch(t *testing.T) {
	for _, name := range []string{"SLURM_NODELIST", "SRUN_CPUS_PER_TASK", "SQUEUE_STATES", "PMIX_RANK", "SLURM_CONF", "SLURM_SACK_SOCKET", "SSH_AUTH_SOCK"} {
		t.Setenv(name, "planted")
	}
	var kept []string
	for _, variable := range (Account{}).environment() {
		if name, ok := strings.CutSuffix(variable, "=planted"); ok {
			kept = append(kept, name)
		}
	}
	if slices.Sort(kept); !slices.Equal(kept, []string{"SLURM_CONF", "SLURM_SACK_SOCKET", "SSH_AUTH_SOCK"}) {
		t.Errorf("kept %q", kept)
	}
}

func TestHostNamesAreNeverOptionsOrCode(t *testing.T) {
	for _, host := range []string{"", "-oProxyCommand=x", "a b", "a;b", "$(a)", "/etc/hosts", "a\n", LocalHost} {
		if _, err := NewFleet([]string{host}, nil, Account{}); err == nil {
			t.Errorf("%q was taken for a host", host)
		}
	}
}

func TestQuotedWordsComeBackFromAShell(t *testing.T) {
	for _, word := range []string{"", "a b", "it's", `\'"`, "$(echo x) `echo y` $HOME", "!!", "*", script} {
		got, err := exec.Command("sh", "-c", "printf %s "+quote(word)).Output()
		if err != nil || string(got) != word {
			t.Errorf("%q came back as %q, %v", word, got, err)
		}
	}
}
