package text

import (
	"cmp"
	"strings"

	"hangdump/collect/internal/scan"
	"hangdump/collect/snapshot"
)

// nccl reads the messages of PyTorch's NCCL watchdog, and NCCL's own.
func nccl() format {
	const (
		// "[PG ID 2 PG GUID 5(tp) Rank 1]", "[PG 5 (tp) Rank 1]", "[PG 2 Rank 1]" or "[Rank 1]"
		group  = `\[(PG (ID)? (?P<local>\d+) (PG GUID (?P<shared>\w+?))? (?P<described>\([^\]]*\))?)? Rank {rank}\]`
		counts = `ast enqueued (NCCL)? work: (?P<enqueued>-?\d+), .*? last completed (NCCL)? work: (?P<completed>-?\d+)`
		ranks  = `(\[{ranks}\] |^)`
	)
	lost := func(key string) pattern {
		return pattern{kind: snapshot.PeerLost, key: key, open: true, then: inLibrary(snapshot.NCCL, "")}
	}
	return format{
		leads: []string{"ProcessGroupNCCL", "[Rank ", "[PG ", "Watchdog"},
		patterns: []pattern{
			{
				kind: snapshot.NCCLTimeout, key: "WorkNCCL(", end: "timing out", then: readWork,
				form: `(` + group + `)? (Watchdog caught|Caught) collective operation timeout: WorkNCCL\((SeqNum=(?P<number>\d+),)? OpType=(?P<op>\w+),` +
					`(NumelIn=(?P<in>\d+), NumelOut=(?P<out>\d+),)? (Timeout|TensorShape|$)`,
			},
			// These say in which group a rank has timed out.
			{
				kind: snapshot.NCCLTimeout, key: "last enqueued", then: readWork, end: "completed",
				form: `(` + group + `)[^\[]*? (at work|at NCCL work|seq id|sequence id): (?P<number>\d+)`,
			},
			// A rank that has not timed out prints this too, when another has.
			{kind: snapshot.WorkCount, key: "Last enqueued NCCL", form: `(` + group + `) Received .*?` + counts, then: readDumpSignal},
			// With TORCH_NCCL_DESYNC_DEBUG
			{
				kind: snapshot.WaitTimeout, key: "but didn't join collective", then: readDesync,
				form: ranks + `finished collective #\d+, but didn't join collective #(?P<number>\d+)`,
			},
			{kind: snapshot.WaitTimeout, key: "are the lagging ranks", form: ranks + `are the lagging ranks`, then: readDesync},
			{kind: snapshot.Watchdog, key: "watchdog got stuck", open: true},
			{kind: snapshot.Watchdog, key: "Heartbeat monitor timed out", open: true},
			{
				kind: snapshot.Exception, key: "thread terminated with exception", open: true, own: true, then: readGPUError,
				form: `terminated with exception: (?P<gpu>CUDA|HIP) error`,
			},

			lost("ncclRemoteError"),
			lost("remote process exited or there was a network"),
			lost("NCCL communicator was aborted"),
			{kind: snapshot.TransportError, key: "Got completion from peer", open: true, then: readCompletion},
			{kind: snapshot.Stall, key: ", retrying", form: `NCCL INFO .*[Cc]onnect.* returned .*, retrying`, then: readRetry},
			{kind: snapshot.Stall, key: "Connect: exceeded", form: `NCCL WARN socket\w+Connect: exceeded`, then: readRetry},
			{
				key: "Bootstrap", then: readBootstrap,
				form: `NCCL INFO Bootstrap ?: Using (\[\d+\])?(?P<device>[\w.-]+):(?P<address>[\w.:%]+)<`,
			},
			{key: "Init COMPLETE", then: resumes(snapshot.NCCL)},
			{key: "Failed to open libibverbs"}, // as on any host without InfiniBand
			{kind: snapshot.TransportError, key: "NCCL WARN", open: true},
		},
	}
}

var workCounts = lazily(`astenqueued(?:NCCL)?work:(-?\d+),.*?lastcompleted(?:NCCL)?work:(-?\d+)`)

func readWork(st *stream, m *match, e *event) {
	e.Operation = snapshot.Operation{
		Library: snapshot.NCCL, Name: m.field("op"), Group: groupOf(m), Sequence: snapshot.ParseArg(m.field("number")),
		Elements: snapshot.ParseArg(m.field("in")), ElementsOut: snapshot.ParseArg(m.field("out")),
	}
	if counts := workCounts().FindStringSubmatch(m.text); counts != nil {
		// Before its first operation, a group counts -1.
		e.Operation.Enqueued, e.Operation.Completed = snapshot.ParseArg(counts[1]), snapshot.ParseArg(counts[2])
		e.Operation.Enqueued.Value = max(e.Operation.Enqueued.Value, 0)
		e.Operation.Completed.Value = max(e.Operation.Completed.Value, 0)
	}
	st.ownRank(e)
}

// groupOf returns the name by which all members know a group, or "". Each process numbers
// its own groups, so that number means the same to all only for the first.
func groupOf(m *match) string {
	local := m.field("local")
	if local != "0" && m.field("described") == "" {
		local = ""
	}
	return cmp.Or(m.field("shared"), local)
}

// readDumpSignal keeps a rank that raised the signal itself from passing for one that was idle.
func readDumpSignal(st *stream, m *match, e *event) {
	readWork(st, m, e)
	if strings.Contains(m.text, "thislocalrank") {
		e.About = e.Reporter
	}
}

func readDesync(_ *stream, m *match, e *event) {
	if m.field("rank") == "" { // "[2] " has been taken for a label
		e.About.Ranks = e.Reporter.Ranks
	}
	e.Reporter = snapshot.Party{}
	e.Operation = snapshot.Operation{Library: snapshot.NCCL, Sequence: snapshot.ParseArg(m.field("number"))}
}

// readGPUError reads the fault of a rank's own kernel, which its watchdog is only the first to see.
func readGPUError(_ *stream, m *match, e *event) {
	e.setFact(snapshot.EventException, "a "+m.field("gpu")+" error")
}

// ncclWriter is how NCCL begins its lines: "gpu1:4711:4712 [0] ".
var ncclWriter = lazily(`([A-Za-z\d][\w.-]*):(\d+):\d+ \[\d+\] `)

func (e *event) byNCCLWriter() {
	if m := ncclWriter().FindStringSubmatch(e.Text); m != nil {
		e.Reporter.Hosts, e.Reporter.PID = []string{m[1]}, scan.Atoi(m[2])
		// Many of its lines are equally long, so the next may have been taken for the rest of this one.
		if at := strings.Index(e.Text[1:], m[0]); at > len(m[0]) {
			e.Text = trimEnd(e.Text[:at+1])
		}
	}
}

// bootstraps holds what NCCL has said of its hosts' interfaces.
type bootstraps struct {
	hosts    map[string]string // by address
	loopback *event
}

func readBootstrap(st *stream, m *match, e *event) {
	s := stateOf[bootstraps](&st.in.states)
	e.byNCCLWriter()
	switch {
	case m.field("device") == "lo":
		s.loopback = new(*e)
	case len(e.Reporter.Hosts) > 0 && len(s.hosts) < maxTracebacks:
		if s.hosts == nil {
			s.hosts = map[string]string{}
		}
		s.hosts[m.field("address")] = strings.Clone(e.Reporter.Hosts[0])
	}
}

func readRetry(st *stream, _ *match, e *event) {
	e.byNCCLWriter()
	e.Operation = snapshot.Operation{Library: snapshot.NCCL, Name: snapshot.JoinNCCL}
	st.in.stalled(e)
	if s := findState[bootstraps](st.in.states); s != nil && s.loopback != nil {
		s.loopback.Kind, s.loopback.Operation.Library = snapshot.Detail, snapshot.NCCL
		st.in.logEvent(s.loopback)
		s.loopback = nil
	}
}

// retriesExceeded is the status 12 of the verbs, in the spellings of NCCL 2.10 to 2.30. Later errors
// on the same connection only say that it was flushed.
var retriesExceeded = lazily(`Gotcompletionfrompeer([\w.:%-]+)<\d+>with(?:error12,|status=12\D|status=IBV_WC_RETRY_EXC_ERR)`)

func readCompletion(st *stream, m *match, e *event) {
	e.byNCCLWriter()
	if peer := retriesExceeded().FindStringSubmatch(m.text); peer != nil && !masksPart(e.Text, peer[1]) {
		address := strings.TrimPrefix(peer[1], "::ffff:")
		host := cmp.Or(stateOf[bootstraps](&st.in.states).hosts[address], strings.Clone(address))
		// The group keeps the lines about different peers apart where there are too many to quote.
		e.About.Hosts, e.Operation = []string{host}, snapshot.Operation{Library: snapshot.NCCL, Group: host}
	}
}
