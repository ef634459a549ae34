package text

import (
	"strings"

	"hangdump/collect/snapshot"
)

// openMPI reads the messages of Open MPI and its mpirun. Their traces are
// glibc's and gdb's.
func openMPI() format {
	const process = `(process|job) rank {rank} with PID {pid} on node {host} `
	return format{
		leads: []string{"mpirun ", "mpiexec ", "prterun ", "orterun ", "MPI_ABORT ", "STACK TRACE"},
		patterns: []pattern{
			{kind: snapshot.Fault, key: "Signal: ", form: `^Signal: [A-Za-z/ ]+(: \d+)? \({signal}\)`, own: true, traced: true, then: afterUCX},
			{key: "End of error message", then: func(st *stream, _ *match, _ *event) {
				st.in.pending().resolve(st)
				st.endProcess()
			}},
			{key: "STACK TRACE FOR PROC", form: `STACK TRACE FOR PROC \[.*,{rank}\] \({host}, PID {pid}\)`, traced: true},
			{kind: snapshot.TimeLimit, key: "time limit for job execution", end: "reached"},
			{kind: snapshot.TimeLimit, key: "MPIEXEC_TIMEOUT", form: `^MPIEXEC_TIMEOUT: \d+ seconds`},

			// All that is left when mpirun garbles a rank's message, fatal or not.
			{kind: snapshot.Detail, key: "ORTE_ERROR_LOG: Data unpack", open: true},
			{kind: snapshot.Cancelled, key: ": killing job..."},

			{kind: snapshot.FatalMPI, key: "An error occurred in ", form: `\* An error occurred in {call}`, own: true},
			{key: "reported by process", form: `reported by process \[\d+,{rank}\]`, then: nameFailedRank},
			{kind: snapshot.Detail, key: "*** MPI_ERR_", form: `\*\*\* MPI_ERR_[A-Z_]+:`, own: true},
			{kind: snapshot.FatalMPI, key: "function was called ", form: `\* The {call}\(\) function was called (before|after)`, own: true, then: dropCall},
			{kind: snapshot.AbortCalled, key: "MPI_ABORT was invoked", form: `MPI_ABORT was invoked on rank {rank} in communicator MPI_COMM_WORLD`, own: true},
			{kind: snapshot.AbortCalled, key: "MPI_ABORT was invoked", form: `MPI_ABORT was invoked on rank \d+ in communicator (MPI.?COMMUNICATOR|MPI_COMM_SELF|[^M])`, own: true},
			{kind: snapshot.ExchangeFailed, key: "It looks like ", form: `It looks like (MPI_INIT|orte_init|opal_init|MPI runtime init) failed`},

			{kind: snapshot.RankDied, key: " with PID ", form: process + `exited on signal {signal}[(.]`},
			{kind: snapshot.RankExited, key: " with PID ", form: process + `exiting (without calling|improperly)`},
			{kind: snapshot.RankExited, key: "Process name:", form: `Process name: \[.*,{rank}\] Exit code: {status}`},
			{kind: snapshot.NodeFailure, key: "Remote daemon:", form: `Remote daemon: \[.*\] on node {host}$`},
			{kind: snapshot.LaunchFailed, key: "was unable to ", form: `(run|exec|ORTE|PRTE) was unable to (reliably start|launch|start|find) (one or more daemons|the specified)`},
			{kind: snapshot.LaunchFailed, key: "daemon has unexpectedly failed"},
			{kind: snapshot.LaunchFailed, key: "not enough slots available"},
			{kind: snapshot.LaunchFailed, key: "support recursive calls"},
		},
	}
}

// afterUCX joins the trace that Open MPI's handler prints to the one that UCX's
// has just printed of the same process.
func afterUCX(st *stream, _ *match, e *event) {
	if p := st.in.anonymous.process; p != nil && p.style == ucxStyle && (e.About.PID == 0 || p.pid == 0) {
		e.About = ownerOf(e.About).or(p.owner).party()
		e.Reporter = e.About
		if p.signal == "" {
			p.signal = e.Signal
		}
		st.repeats = true
	}
}

// nameFailedRank completes the line "An error occurred" before it.
func nameFailedRank(st *stream, _ *match, e *event) {
	if first := st.in.runs.current.recent(snapshot.FatalMPI, e.Reporter); first != nil && first.About.Ranks.IsZero() {
		first.About.Ranks, first.Reporter.Ranks = e.About.Ranks, e.About.Ranks
	}
}

// dropCall keeps a call that came too early or too late from passing for a
// failure of that call, such as MPI_Init.
func dropCall(_ *stream, _ *match, e *event) {
	if strings.Contains(snapshot.Lookup(e.Facts, snapshot.EventCall), "Init") {
		e.Facts = nil
	}
}
