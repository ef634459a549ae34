package text

import (
	"cmp"
	"strings"

	"hangdump/collect/internal/scan"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// c10d reads the messages of torch.distributed, of its store, and of Gloo.
func c10d() format {
	const (
		fingerprint = `collective: CollectiveFingerPrint\(`
		inGloo      = `gloo/.*`
		inStore     = `(Dist\w+Error|c10d|TCPStore|store->get).*`
	)
	gloo := func(kind snapshot.EventKind, key, form string) pattern {
		return pattern{kind: kind, key: key, form: form, open: true, then: inLibrary(snapshot.Gloo, "")}
	}
	store := func(kind snapshot.EventKind, key, form, operation string) pattern {
		return pattern{kind: kind, key: key, form: form, open: true, then: inLibrary(snapshot.C10d, operation)}
	}
	barrier := `rank:? {rank}, (for)? key: \S*?\(world_size=(?P<size>\d+), (worker_count|num_workers_joined)=(?P<joined>\d+)`
	return format{
		leads: []string{"RuntimeError: ", "torch.distributed.Dist"},
		patterns: []pattern{
			{
				kind: snapshot.CallsDiffer, key: "CollectiveFingerPrint(", end: ").", then: readFingerprints,
				form: `Rank {rank} is running (inconsistent)? ` + fingerprint + `\w`,
			},
			{
				kind: snapshot.CallsDiffer, key: "op.preamble.length", then: readGlooSizes,
				form: `op\.preamble\.length <= op\.nbytes\. (?P<in>\d+) vs (?P<out>\d+)`,
			},

			{
				kind: snapshot.WaitTimeout, key: "failed to pass monitoredBarrier", then: readMonitoredBarrier,
				form: `Ranks? {ranks} failed to pass monitoredBarrier`,
			},
			{
				kind: snapshot.WaitTimeout, key: "reached monitoredBarrier", then: readMonitoredPeer,
				form: `Rank {rank} successfully reached monitoredBarrier`,
			},
			{
				kind: snapshot.WaitTimeout, key: "timed out in monitoredBarrier", then: readMonitoredPeer,
				form: `Rank {rank} timed out in monitoredBarrier`,
			},

			{kind: snapshot.Stall, key: "Waiting in store based barrier", form: barrier, then: readStoreBarrier},
			{kind: snapshot.WaitTimeout, key: "in store based barrier on", form: barrier, then: readStoreBarrier},
			{key: "Completed store-based barrier", then: resumes(snapshot.C10d)},
			{
				kind: snapshot.WaitTimeout, key: "setting up NCCL communicator", end: "got error:", open: true, then: readUniqueID,
				form: `\[{rank}\] is setting up NCCL communicator.*?by key '(?P<key>[^']*)'`,
			},
			{
				kind: snapshot.WaitTimeout, key: "wait timeout after", end: "/", open: true, then: readStoreKey,
				form: `wait timeout after \d+ms`,
			},
			{kind: snapshot.WaitTimeout, key: "Timeout waiting for key", open: true, then: readStoreKey},
			{
				kind: snapshot.WaitTimeout, key: "clients joined", then: readClients,
				form: `waiting for clients\. (?P<joined>\d+)/(?P<size>\d+) clients joined`,
			},
			store(snapshot.WaitTimeout, "client socket has timed out",
				`client socket has timed out after .* while trying to connect`, snapshot.JoinGroup),
			store(snapshot.WaitTimeout, "Socket Timeout", `(RuntimeError|Dist\w+Error): Socket Timeout`, ""),
			store(snapshot.PeerLost, "ailed to recv, got 0 bytes", "", ""),
			store(snapshot.PeerLost, "Connection reset by peer",
				`(Dist\w+Error|TCPStore.*|RuntimeError): Connection reset by peer`, ""),
			store(snapshot.PeerLost, "Broken pipe", inStore+`Broken pipe`, ""),

			{
				kind: snapshot.WaitTimeout, key: "connectFullMesh failed", open: true,
				then: inLibrary(snapshot.Gloo, snapshot.JoinGroup),
			},
			gloo(snapshot.WaitTimeout, "Timed out waiting", `Timed out waiting \d+ms for (recv|send) operation`),
			gloo(snapshot.WaitTimeout, "timeout caused pair closure", ""),
			gloo(snapshot.WaitTimeout, "Read timeout", inGloo+`Read timeout`),
			gloo(snapshot.WaitTimeout, "Write timeout", inGloo+`Write timeout`),
			gloo(snapshot.PeerLost, "Connection closed by peer",
				`(`+inGloo+`Connection closed by peer|Connection closed by peer \[[\w.:]+\]:\d)`),
			gloo(snapshot.PeerLost, "Read error", `Read error \[[\w.:%]+\]:\d`),
			gloo(snapshot.PeerLost, "writev [", `writev \[[\w.:%]+\]:\d+: (Connection|Broken)`),
			gloo(snapshot.PeerLost, "Socket closed", inGloo+`Socket closed`),
			gloo(snapshot.PeerLost, "Socket unexpectedly closed", inGloo+`Socket unexpectedly closed`),
		},
	}
}

// writtenBy makes the rank in a message its reporter. A label names it better, since the
// message counts within a group; where the two differ, that group is not the world.
func (e *event) writtenBy(inGroup ranges.Set) {
	if e.Reporter.Ranks.IsZero() {
		e.Reporter.Ranks = inGroup
	}
	e.Operation.Subgroup = !inGroup.IsZero() && !inGroup.Equal(e.Reporter.Ranks)
}

// ownRank is writtenBy for a message whose only rank is its writer's.
func (st *stream) ownRank(e *event) {
	inGroup := e.About.Ranks
	e.About = snapshot.Party{}
	st.attach(e)
	e.writtenBy(inGroup)
}

var fingerprintOf = lazily(`Rank(\d+)isrunning(?:inconsistent)?collective:CollectiveFingerPrint\((?:SequenceNumber=(-?\d+),?)?` +
	`OpType=([A-Z_]+)(?:,TensorShape=(\[[\d,]*\]))?(?:,TensorDtypes=((?:[A-Z][A-Za-z\d_]*?)),TensorDevice)?`)

// readFingerprints reads what TORCH_DISTRIBUTED_DEBUG=DETAIL prints: the rank's own call, and the first
// that differs from it. Where the two are of different kinds, what it says of the other is garbage.
func readFingerprints(st *stream, m *match, e *event) {
	calls := fingerprintOf().FindAllStringSubmatch(m.text, 2)
	operation := func(call []string) snapshot.Operation {
		return snapshot.Operation{
			Library: snapshot.C10d, Name: strings.Clone(call[3]), Sequence: snapshot.ParseArg(call[2]),
			Shape: strings.TrimSpace(strings.ReplaceAll(call[4], ",", ", ") + " " + call[5]),
		}
	}
	e.Operation.Library = snapshot.C10d
	if len(calls) > 0 {
		e.Operation = operation(calls[0])
	}
	if st.ownRank(e); len(calls) < 2 || e.Kind == "" {
		return
	}
	peer := *e
	peer.Reporter, peer.Operation = snapshot.Party{}, operation(calls[1])
	if peer.Operation.Name != e.Operation.Name || peer.Operation.Sequence != e.Operation.Sequence {
		peer.Operation = snapshot.Operation{Library: snapshot.C10d}
	}
	if rank := scan.Atoi(calls[1][1]); !e.Operation.Subgroup && isRank(rank) {
		peer.About.Ranks = ranges.Of(rank)
		st.in.logEvent(&peer)
	}
}

// readGlooSizes reads the bytes that came, and those for which the receiver had room.
func readGlooSizes(st *stream, m *match, e *event) {
	came, room := snapshot.ParseArg(m.field("in")), snapshot.ParseArg(m.field("out"))
	e.Operation = snapshot.Operation{Library: snapshot.Gloo, Elements: came, ElementsOut: room}
	st.attach(e)
}

const monitoredBarrier = "monitored_barrier"

// readMonitoredBarrier reads the message of the group's rank 0, which alone knows who is absent.
func readMonitoredBarrier(st *stream, m *match, e *event) {
	inLibrary(snapshot.C10d, monitoredBarrier)(st, m, e)
	if e.writtenBy(ranges.Of(0)); e.Operation.Subgroup {
		e.About = snapshot.Party{}
	}
}

func readMonitoredPeer(st *stream, _ *match, e *event) {
	e.Operation = snapshot.Operation{Library: snapshot.C10d, Name: monitoredBarrier}
	st.ownRank(e)
}

func readStoreBarrier(st *stream, m *match, e *event) {
	size := min(scan.Atoi(m.field("size")), ranges.MaxRanks)
	e.Operation = snapshot.Operation{Library: snapshot.C10d, Name: snapshot.JoinGroup, GroupSize: size}
	e.Count = scan.Atoi(m.field("joined"))
	rank := e.About.Ranks // which is the world's, whatever the label says
	st.ownRank(e)
	e.Reporter.Ranks, e.Operation.Subgroup = rank, false
	if e.Kind == snapshot.Stall {
		st.in.stalled(e)
	}
}

func readClients(st *stream, m *match, e *event) {
	inLibrary(snapshot.C10d, snapshot.JoinGroup)(st, m, e)
	e.Count, e.Operation.GroupSize = scan.Atoi(m.field("joined")), min(scan.Atoi(m.field("size")), ranges.MaxRanks)
}

// glooAddressKey is that under which a rank of the default group publishes its address.
var glooAddressKey = lazily(`keys?:/*default_pg/+0/+(?:cpu|cuda)/+\d+/(\d+)(?:$|after|Exception)`)

func readStoreKey(st *stream, m *match, e *event) {
	inLibrary(snapshot.C10d, "")(st, m, e)
	if key := glooAddressKey().FindStringSubmatch(m.text); key != nil && isRank(scan.Atoi(key[1])) {
		e.Operation.Name, e.About.Ranks = snapshot.JoinGroup, ranges.Of(scan.Atoi(key[1]))
	}
	e.Operation.Name = cmp.Or(e.Operation.Name, "Store.wait")
}

// readUniqueID reads the wait for the id that a group's rank 0 publishes in its first collective.
func readUniqueID(st *stream, m *match, e *event) {
	e.Operation = snapshot.Operation{Library: snapshot.NCCL, Name: snapshot.JoinNCCL}
	st.ownRank(e)
	_, reason, _ := strings.Cut(m.text, "goterror:")
	_, keys, hasKeys := strings.Cut(reason, "default_pg/")
	isCollective := scan.All(strings.ReplaceAll(m.field("key"), ",", ""), scan.IsDigit) // a pair of ranks has "0:1"
	switch {
	case e.Kind == "":
	case reason != "" && !containsAny(reason, "imeout", "imedout"):
		e.Kind = snapshot.PeerLost
	case isCollective && !e.Operation.Subgroup && (!hasKeys || strings.HasPrefix(keys, "0/")):
		e.About.Ranks = ranges.Of(0)
	}
}
