package text

import (
	"strconv"

	"hangdump/collect/internal/scan"
	"hangdump/collect/snapshot"
)

// slurm reads the messages of srun and slurmstepd.
func slurm() format {
	const (
		tasks     = `error: {hosts}: tasks? {ranks}: `
		cancelled = `(ON {by})? CANCELLED AT [-\dT:.]+ `
	)
	return format{
		heads: []string{"slurmstepd:", "slurmstepd-", "srun: "},
		leads: []string{"salloc: ", "*** STEP", "*** JOB", "StepId=", "Submitted batch job"},
		patterns: []pattern{
			{kind: snapshot.OutOfMemory, key: ": task", form: tasks + `Out Of Memory`},
			{kind: snapshot.RankExited, key: ": task", form: tasks + `Exited with exit code {status}`, then: exitBySignal},
			{kind: snapshot.RankDied, key: ": task", form: tasks + `{signal}`},

			{kind: snapshot.TimeLimit, key: "CANCELLED AT", form: cancelled + `DUE TO TIME`, end: "***"},
			{kind: snapshot.NodeFailure, key: "CANCELLED AT", form: cancelled + `DUE TO NODE`, end: "***"},
			{kind: snapshot.TaskFailed, key: "CANCELLED AT", form: cancelled + `DUE TO TASK`, end: "***"},
			{kind: snapshot.Cancelled, key: "CANCELLED AT", form: cancelled, end: "***"},
			{kind: snapshot.Cancelled, key: "srun: ", form: `srun: (forcing job termination|sending Ctrl-C)`},
			{kind: snapshot.TimeLimit, key: "exceeded its time limit"},
			{kind: snapshot.NodeFailure, key: "Node failure on", form: `Node failure on {hosts}$`},

			{kind: snapshot.OutOfMemory, key: "Detected ", form: `Detected \d+ oom.kill event`, open: true, then: aboutHost},
			{kind: snapshot.OutOfMemory, key: "memory limit", form: `error: .*[Ee]xceeded (job )?memory limit(\(|$)`, then: aboutHost},

			{kind: snapshot.LaunchFailed, key: "rolog ", form: `([Tt]ask_?|error: .*)[Pp]rolog .*(fail|can not be executed|exited|hung)`, then: aboutWriter},
			{kind: snapshot.LaunchFailed, key: "execve(): ", then: aboutWriter},
			{kind: snapshot.LaunchFailed, key: "Task launch for", form: `Task launch for .* failed on node {host}:`},
			{kind: snapshot.LaunchFailed, key: "Application launch failed"},
		},
	}
}

// aboutHost is for a message that a node's daemon writes of its own node. The
// rank in its label is only the first on that node.
func aboutHost(_ *stream, _ *match, e *event) { e.About.Hosts = e.Reporter.Hosts }

func aboutWriter(_ *stream, _ *match, e *event) { e.About = e.Reporter }

// exitBySignal reads the status with which a shell passes on SIGTERM or SIGINT.
func exitBySignal(_ *stream, m *match, e *event) {
	if status := m.field("status"); status == "143" || status == "130" {
		e.Kind, e.Signal = snapshot.Terminated, signalOf(strconv.Itoa(scan.Atoi(status)-128))
	}
}
