package launch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"hangdump/collect/internal/environ"
	"hangdump/collect/internal/secrets"
)

// An Account is the user as whom commands run. The zero value is the caller.
type Account struct {
	name       string
	credential *syscall.Credential
}

// AccountFor returns the account for all that is started or read on behalf of a
// job: the caller's own, or for root that of the job's owner.
func AccountFor(ctx context.Context, job *Job) (Account, error) {
	owner := job.Owner
	switch uint32(os.Geteuid()) {
	case owner.UID:
		return Account{}, nil
	case 0:
	default:
		return Account{}, fmt.Errorf("job %s belongs to %s, and only its owner may read it; ask them to run: hangdump collect --job %s",
			job.ID, owner.Name, job.ID)
	}

	// Without cgo, Go knows only the groups in /etc/group; id asks the site's directory.
	groups, err := Account{}.output(ctx, "id", "-G", "--", owner.Name)
	if err != nil {
		return Account{}, fmt.Errorf("cannot act as %s, who owns job %s: %w; run hangdump as that user", owner.Name, job.ID, err)
	}
	credential := &syscall.Credential{Uid: owner.UID, Gid: owner.GID}
	for group := range strings.FieldsSeq(groups) {
		if id, err := strconv.ParseUint(group, 10, 32); err == nil {
			credential.Groups = append(credential.Groups, uint32(id))
		}
	}
	return Account{owner.Name, credential}, nil
}

// environment is the caller's, without what would change or break a launch: it
// may be that of another job, or of a rank. Another user gets only the essentials.
func (a Account) environment() []string {
	var (
		essential   = []string{"PATH", "LD_LIBRARY_PATH", "SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_SACK_SOCKET"}
		credentials = []string{"SLURM_JWT", "SLURM_SACK_KEY", "SLURM_SACK_JWKS"} // the caller's own
		harmful     = []string{"SLURM_", "SLURMD_", "SRUN_", "SQUEUE_", "SBCAST_", "SCONTROL_", "PMI_", "PMIX_", "OMPI_COMM_WORLD_", environ.NodeVariable}
	)
	kept := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		if slices.Contains(essential, name) {
			return false
		}
		return a.credential != nil || !slices.Contains(credentials, name) &&
			slices.ContainsFunc(harmful, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	})
	if a.credential != nil {
		kept = append(kept, "USER="+a.name, "LOGNAME="+a.name)
	}
	return kept
}

// command prepares a command in a session of its own: the terminal's Ctrl-C and
// Ctrl-Z do not reach it, and it cannot stop at a prompt.
func (a Account) command(ctx context.Context, argv []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env = a.environment()
	cmd.Dir = "/" // the working folder may lie on a dead mount
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: a.credential}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 200 * time.Millisecond
	return cmd
}

// output returns what a command prints. Its error is the command's own complaint.
func (a Account) output(ctx context.Context, argv ...string) (string, error) {
	var complaint complaints
	cmd := a.command(ctx, argv)
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	switch {
	case err == nil:
		return string(out), nil
	case ctx.Err() != nil:
		return "", fmt.Errorf("%s did not answer: %w", argv[0], context.Cause(ctx))
	}
	return "", errors.New(cmp.Or(complaint.cause(), argv[0]+": "+err.Error()))
}

// complaints keeps the beginning of a command's standard error.
type complaints struct{ text []byte }

func (c *complaints) Write(p []byte) (int, error) {
	const limit = 16 << 10
	c.text = append(c.text, p[:min(len(p), limit-len(c.text))]...)
	return len(p), nil
}

// cause returns the first line that speaks of an error, or else the last line:
// banners and warnings come first.
func (c *complaints) cause() string {
	var cause []byte
	for line := range bytes.Lines(bytes.TrimSpace(c.text)) {
		if cause = bytes.TrimSpace(line); bytes.Contains(line, []byte("error")) || bytes.Contains(line, []byte("option")) || bytes.HasPrefix(line, []byte("panic")) {
			break
		}
	}
	// It goes into the snapshot, and a login script or a prolog may print anything.
	return fmt.Sprintf("%.300s", secrets.Mask(string(cause)))
}
