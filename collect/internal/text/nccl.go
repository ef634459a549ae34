package text

import "hangdump/collect/snapshot"

// nccl reads the messages of PyTorch's NCCL watchdog.
func nccl() format {
	const group = `\[(PG (ID)? (?P<group>\d+) [^\]]*?)? Rank {rank}\]`
	return format{
		leads: []string{"ProcessGroupNCCL", "[Rank ", "[PG ", "Watchdog"},
		patterns: []pattern{
			{
				kind: snapshot.NCCLTimeout, key: "WorkNCCL(", end: "timing out", then: readWork,
				form: `(` + group + `)? Watchdog caught collective operation timeout: WorkNCCL\((SeqNum=(?P<number>\d+),)? OpType=(?P<op>\w+),` +
					`(NumelIn=(?P<in>\d+), NumelOut=(?P<out>\d+),)? (Timeout|TensorShape|$)`,
			},
			// These say in which group a rank has timed out.
			{
				kind: snapshot.NCCLTimeout, key: "last enqueued", then: readWork, end: "completed NCCL work:",
				form: `(` + group + `)[^\[]*? (at work|at NCCL work|seq id): (?P<number>\d+)`,
			},
			{kind: snapshot.Watchdog, key: "watchdog got stuck", open: true},
			{kind: snapshot.Watchdog, key: "Heartbeat monitor timed out", open: true},
			{kind: snapshot.TransportError, key: "NCCL WARN", open: true},
		},
	}
}

// readWork makes the rank in the message its reporter. A label names it better,
// since the message counts within a group.
func readWork(_ *stream, m *match, e *event) {
	if e.Reporter.Ranks.IsZero() {
		e.Reporter.Ranks = e.About.Ranks
	}
	e.About = snapshot.Party{}
	e.Operation = snapshot.Operation{
		Library: snapshot.NCCL, Name: m.field("op"), Group: m.field("group"), Sequence: snapshot.ParseArg(m.field("number")),
		Elements: snapshot.ParseArg(m.field("in")), ElementsOut: snapshot.ParseArg(m.field("out")),
	}
}
