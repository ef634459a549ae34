package text

import "hangdump/collect/snapshot"

// launchers reads the messages of the other launchers and schedulers, and the shell's.
func launchers() format {
	const hydra = `(RANK {rank})? PID {pid} RUNNING AT {host} = `
	return format{
		leads: []string{"RUNNING AT", "_pmiu_daemon", "=>> PBS"},
		patterns: []pattern{
			// Cray PALS, after the host's name.
			{kind: snapshot.RankDied, key: "died from signal", form: `^rank {rank} died from signal {signal}`, then: aboutHost},
			{kind: snapshot.RankExited, key: "exited with code", form: `^rank {rank} exited with code {status}`, then: func(st *stream, m *match, e *event) {
				aboutHost(st, m, e)
				exitBySignal(st, m, e)
			}},
			// Cray ALPS
			{kind: snapshot.RankDied, key: " exit signal ", form: `(\[{host}\] \[[^\]]*\])? PE (RANK)? {rank} exit signal {signal}`},
			{kind: snapshot.OutOfMemory, key: "OOM killer terminated"},
			// Hydra, whose exit code is the signal's number if a signal ended the rank.
			{kind: snapshot.RankDied, key: "KILLED BY SIGNAL", form: hydra + `KILLED BY SIGNAL: {signal}`},
			{kind: snapshot.RankDied, key: "EXIT CODE:", form: hydra + `EXIT CODE: (?P<signal>2|6|9|11|15)$`},
			{kind: snapshot.RankExited, key: "RUNNING AT", form: hydra + `EXIT (CODE|STATUS): {status}`, then: exitBySignal},
			{kind: snapshot.RankDied, key: "EXIT STRING:", form: `EXIT STRING: .*\(signal {signal}\)`},
			{kind: snapshot.TimeLimit, key: "APPLICATION TIMED OUT"},
			{kind: snapshot.Cancelled, key: "Sending Ctrl-C to processes"},
			// IBM POE and SGI MPT
			{kind: snapshot.RankDied, key: "0031-250", form: `0031-250 task {rank}: {signal}`},
			{kind: snapshot.Fault, key: "MPT ERROR: Rank", form: `MPT ERROR: Rank \d+\(g:{rank}\) received signal {signal}\(`, own: true, traced: true},
			{kind: snapshot.AbortCalled, key: "MPT ERROR: Rank", form: `MPT ERROR: Rank \d+\(g:{rank}\) is aborting`, own: true, traced: true},
			{kind: snapshot.RankExited, key: "MPT ERROR: MPI_COMM", form: `MPI_COMM_WORLD rank {rank} has terminated without`},
			// PBS and LSF
			{kind: snapshot.TimeLimit, key: "job killed: ", form: `job killed: (walltime|cput)`},
			{kind: snapshot.OutOfMemory, key: "job killed: ", form: `job killed: p?v?mem`},
			{kind: snapshot.NodeFailure, key: "job killed: ", form: `job killed: node \d+ \({host}\)`},
			{kind: snapshot.TimeLimit, key: "TERM_RUNLIMIT"},
			{kind: snapshot.OutOfMemory, key: "TERM_MEMLIMIT"},
			{kind: snapshot.Cancelled, key: "TERM_OWNER"},
			// The kernel and the shell
			{kind: snapshot.OutOfMemory, key: "ut of memory: Kill", form: `ut of memory: Kill(ed)? process {pid}`},
			{kind: snapshot.RankDied, key: ": line ", form: `: line \d+: {pid} (?P<signal>Segmentation fault|Aborted|Bus error|Floating point exception|Illegal instruction|Killed)`},
			{kind: snapshot.RankDied, key: "Segmentation fault", form: `^Segmentation fault (\(core dumped\))?$`, signal: "SIGSEGV"},
		},
	}
}
