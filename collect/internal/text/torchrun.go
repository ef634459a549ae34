package text

import (
	"slices"
	"strconv"
	"strings"

	"hangdump/collect/internal/scan"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// torchrun reads the messages of PyTorch's launchers: torchrun, multiprocessing.spawn and DeepSpeed's.
func torchrun() format {
	const spawned = `rocess {rank} terminated with `
	return format{
		rules: []rule{{first: "Rhret", starts: startsSummaryRow, read: readSummaryRow}},
		patterns: []pattern{
			{
				kind: snapshot.CleanedUp, key: "closing signal", then: noteClosing,
				form: `Sending process {pid} closing signal {signal}$`,
			},
			{
				kind: snapshot.RankExited, key: "failed (exitcode:", then: noteFirstExit,
				form: `failed \(exitcode: {status}\) local_rank: \d+ \(pid: {pid}\)`,
			},
			{key: "multiprocessing/api.py:", form: `api\.py:\d+\] failed`, end: "(pid:"}, // that line, wrapped
			{kind: snapshot.Terminated, key: "death signal", form: `Received (Signals\.)?{signal} death signal`, then: ofLauncher},
			{
				kind: snapshot.Terminated, key: "SignalException", then: ofLauncher,
				form: `SignalException: Process \d+ got signal: {signal}`,
			},
			{
				kind: snapshot.RankDied, key: "received by PID", then: readLoneRow,
				form: `Signal {signal} \(SIG\w+\) received by PID {pid}`,
			},
			{
				kind: snapshot.WaitTimeout, key: "RendezvousTimeoutError", then: inLibrary(snapshot.C10d, snapshot.JoinGroup),
				form: `RendezvousTimeoutError(:|$)`,
			},
			{kind: snapshot.PeerLost, key: "RendezvousConnectionError", then: inLibrary(snapshot.C10d, "")},
			{
				kind: snapshot.RankExited, key: "exits with return code", then: readDeepSpeedExit,
				form: `\] exits with return code = {status}`,
			},

			{
				kind: snapshot.RankExited, key: "terminated with the following", then: noteSpawned,
				form: spawned + `the following error`,
			},
			{kind: snapshot.RankDied, key: "terminated with signal", form: spawned + `signal {signal}$`, then: noteSpawned},
			{kind: snapshot.RankExited, key: "terminated with exit code", form: spawned + `exit code {status}`, then: noteSpawned},
		},
	}
}

// elastic is what the torchruns of a job have said. They name a rank by its pid, and only their
// closing summaries give its number.
type elastic struct {
	told    map[int][]*event // by pid
	entries []*exitEntry
	row     int  // of the summary's last line
	isRoot  bool // the next entry stands under "Root Cause"
	// isTask says that torchrun has printed under srun's label, which is then no rank's.
	isTask bool
}

// An exitEntry is one rank in a summary.
type exitEntry struct {
	owner
	status int
	isRoot bool
	said   *event
}

func ofLauncher(st *stream, _ *match, e *event) {
	s := stateOf[elastic](&st.in.states)
	s.isTask = s.isTask || st.label.rank >= 0
	e.Reporter.Ranks = ranges.Set{}
	e.setFact(snapshot.EventLauncher, "torchrun")
}

// readLoneRow reads a summary's row that has been pasted, or wrapped, apart from the rest.
func readLoneRow(st *stream, m *match, e *event) {
	ofLauncher(st, m, e)
	entries := stateOf[elastic](&st.in.states).entries
	if n := len(entries); n > 0 && entries[n-1].pid == e.About.PID {
		e.Kind = ""
	}
}

func noteClosing(st *stream, m *match, e *event) {
	ofLauncher(st, m, e)
	s := stateOf[elastic](&st.in.states)
	if s.told == nil {
		s.told = map[int][]*event{}
	}
	if len(s.told) < maxTracebacks {
		s.told[e.About.PID] = append(s.told[e.About.PID], e)
	}
}

func noteFirstExit(st *stream, m *match, e *event) {
	status, _ := strconv.Atoi(m.field("status")) // the form has only digits
	e.setExit(status)
	noteClosing(st, m, e)
}

// readDeepSpeedExit reads a line that names no rank, and quotes the whole command.
func readDeepSpeedExit(_ *stream, m *match, e *event) {
	status, _ := strconv.Atoi(m.field("status"))
	e.setExit(status)
	e.Reporter.Ranks = ranges.Set{}
}

// setExit reads an exit status of Python's, in which a signal is negative.
func (e *event) setExit(status int) {
	e.Kind, e.Facts = snapshot.RankExited, nil
	if status >= 0 {
		e.setFact(snapshot.EventStatus, strconv.Itoa(status))
		return
	}
	e.Signal = signalOf(strconv.Itoa(-status))
	e.Kind = kindBySignal(snapshot.RankDied, e.Signal)
}

func noteSpawned(st *stream, _ *match, e *event) {
	e.Reporter.Ranks = ranges.Set{}
	e.setFact(snapshot.EventDoubt, snapshot.DoubtLocalRank)
	if e.Signal == "" && snapshot.Lookup(e.Facts, snapshot.EventStatus) == "" {
		all := stateOf[raisings](&st.in.states)
		all.announced, all.announcedLocal = notice{owner: ownerOf(e.About), row: st.in.message.row}, true
		// It passes on the exception below, which comes first as a cause.
		e.Kind = ""
	}
}

var summaryRow = lazily(`^(host|rank|exitcode|traceback) *:(?: *(\S+))?(?: +\((?:local_rank|pid): (\d+)\))?`)

// startsSummaryRow: "rank      : 3 (local_rank: 3)", or the heading of the first exit.
func startsSummaryRow(st *stream, l *line) bool {
	name, rest := cutField(l.text)
	switch strings.TrimSuffix(name, ":") {
	case "Root":
		return strings.HasPrefix(rest, "Cause (first observed")
	case "host":
		return strings.HasPrefix(rest, ": ")
	case "rank":
		return strings.Contains(rest, "(local_rank: ") && summaryRow().MatchString(l.text)
	case "exitcode":
		return strings.Contains(rest, "(pid: ")
	case "traceback":
		s := findState[elastic](st.in.states)
		return s != nil && len(s.entries) > 0 && l.row-s.row <= 4 && strings.HasPrefix(rest, ":")
	}
	return false
}

func readSummaryRow(st *stream, l *line) {
	in, m := st.in, summaryRow().FindStringSubmatch(l.text)
	s := stateOf[elastic](&in.states)
	s.row = l.row
	if m == nil {
		s.isRoot = l.text[0] == 'R'
		return
	}
	if n := len(s.entries); m[1] != "traceback" && (n == 0 || s.entries[n-1].said != nil) {
		if n == maxTracebacks {
			return
		}
		s.entries, s.isRoot = append(s.entries, &exitEntry{owner: nobody, isRoot: s.isRoot}), false
	}
	if len(s.entries) == 0 { // the message above this line has ended its run
		return
	}
	entry := s.entries[len(s.entries)-1]
	switch m[1] {
	case "host":
		if entry.host = ""; m[2] != "localhost" && scan.All(m[2], isHostly) {
			entry.host = in.stacks.intern(m[2])
		}
	case "rank":
		if rank, rest, ok := scan.CutNumber(m[2]); ok && rest == "" && isRank(rank) {
			entry.rank = rank
		}
	case "exitcode":
		entry.status, _ = strconv.Atoi(m[2]) // a damaged one names no failure
		entry.pid, entry.said = scan.Atoi(m[3]), in.newEvent("", l, nobody)
		s.isTask = s.isTask || l.rank >= 0
	case "traceback": // with @record, the rank's own follows
		all := stateOf[raisings](&in.states)
		all.announced, all.announcedLocal = notice{owner: entry.owner, row: l.row}, false
	}
}

// endRun gives the earlier lines their ranks, and logs the exits of which only a summary tells.
func (s *elastic) endRun(in *input) {
	entries := slices.DeleteFunc(s.entries, func(entry *exitEntry) bool { return entry.said == nil || entry.status == 0 })
	s.entries = nil
	for i, entry := range entries {
		e := entry.said
		e.Reporter, e.About = snapshot.Party{}, entry.party()
		e.setExit(entry.status)
		e.setFact(snapshot.EventLauncher, "torchrun")
		// Two hosts may have one pid, and each tells of its own just before its summary.
		told := s.told[entry.pid]
		at := len(told) - 1
		for at >= 0 && told[at].clock > e.clock {
			at--
		}
		switch {
		case at >= 0:
			told[at].About = e.About
			if e.Kind = snapshot.CleanedUp; told[at].Kind != snapshot.CleanedUp {
				continue
			}
		case entry.isRoot: // which the summary lists last
			for _, before := range slices.Backward(entries[:i]) {
				if before.isRoot {
					break
				}
				e.clock = before.said.clock - 1
			}
		case e.Kind == snapshot.Terminated:
			e.Kind = snapshot.CleanedUp
		}
		in.logEvent(e)
	}
	if len(entries)+len(s.told) > 0 {
		disownTasks(in.runs.current.list)
	}
	clear(s.told)
}

// disownTasks takes the ranks from Slurm's lines, whose tasks are the torchruns. Where Slurm tells of
// a lack of memory, the ranks are those that torchrun has seen killed.
func disownTasks(events []*event) {
	var killed []ranges.Set
	for _, e := range events {
		if e.Kind == snapshot.RankDied && e.Signal == "SIGKILL" && snapshot.Lookup(e.Facts, snapshot.EventLauncher) != "" {
			killed = append(killed, e.About.Ranks)
		}
	}
	for _, e := range events {
		if strings.HasPrefix(e.Text, "srun: ") {
			e.About.Ranks, e.moreAbout = ranges.Set{}, nil
		}
		if e.Kind == snapshot.OutOfMemory {
			e.About.Ranks = ranges.Union(killed...)
		}
	}
}
