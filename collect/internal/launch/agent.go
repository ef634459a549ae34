package launch

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"syscall"

	"hangdump/collect/internal/environ"
	"hangdump/collect/internal/wire"
)

// CopyVariable names the folder of a shipped binary, for the agent to remove once it runs.
const CopyVariable = "HANGDUMP_COPY"

// script runs an agent on a node. Its arguments are the node's name, the binary,
// the binary's stamp, its size if it comes on standard input, and the agent's own.
//
// It always exits 0: a step's failure would become the job's derived exit code.
// The stamp keeps it from running another version, or another user's file, that
// lies at the same path on the node. It is one line, for csh's sake.
const script = `n=${1:-$SLURMD_NODENAME} x=$2 stamp=$3 size=$4 d=; shift 4; ` +
	`export ` + environ.NodeVariable + `="$n"; trap : HUP INT TERM PIPE; ` +
	`say() { echo "` + wire.Marker + `$n $*"; }; say ` + wire.Here + `; ` +
	`if [ -n "$size" ]; then ` +
	/**/ `for t in "${TMPDIR:-/tmp}" /tmp /dev/shm /var/tmp; do ` +
	/*  */ `d=$(mktemp -d "$t/hangdump.XXXXXXXX") || continue; x=$d/hangdump; ` +
	/*  */ `touch "$x" && chmod 700 "$x" && [ -x "$x" ] && break; rm -rf "$d"; d=; ` +
	/**/ `done 2>/dev/null; export ` + CopyVariable + `="$d"; ` +
	/**/ `[ -n "$d" ] && head -c "$size" >"$x" && [ "$(stat -c %s "$x")" = "$size" ]; ` +
	`else [ -x "$x" ] && [ "$(stat -c %u:%s:%Y "$x")" = "$stamp" ]; fi; ` +
	`if [ $? = 0 ]; then ` + runCounting + `say ` + wire.Exited + ` $e; else say ` + wire.Absent + `; fi; ` +
	`[ -z "$d" ] || rm -rf "$d"; exit 0`

// An Agent is this program, to be run with other arguments.
type Agent struct {
	path string
	file *os.File
	info os.FileInfo
	args []string
	ship bool // the binary goes along, on standard input
	// foreign says that it runs as a user who may not be able to reach path.
	foreign bool
}

func openAgent(args []string, as Account) (Agent, error) {
	agent := Agent{args: args, foreign: as.credential != nil}
	var err error
	if agent.path, err = os.Executable(); err == nil {
		agent.file, err = os.Open(agent.path)
	}
	if err == nil {
		agent.info, err = agent.file.Stat()
	}
	if err != nil {
		return Agent{}, fmt.Errorf("cannot read hangdump's own binary, which is also its agent: %w", err)
	}
	return agent, nil
}

// direct returns the command that runs the agent on this machine.
func (a Agent) direct() []string {
	if a.foreign {
		return append([]string{"/proc/self/exe"}, a.args...)
	}
	return append([]string{a.path}, a.args...)
}

// script returns the command that runs the agent on another node. Slurm supplies an empty name.
func (a Agent) script(node string) []string {
	stamp := fmt.Sprintf("%d:%d:%d", a.info.Sys().(*syscall.Stat_t).Uid, a.info.Size(), a.info.ModTime().Unix())
	size := ""
	if a.ship {
		size = strconv.FormatInt(a.info.Size(), 10)
	}
	return append([]string{"/bin/sh", "-c", script, "hangdump", node, a.path, stamp, size}, a.args...)
}

func (a Agent) binary() io.Reader { return io.NewSectionReader(a.file, 0, a.info.Size()) }
