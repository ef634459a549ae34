package logs

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"hangdump/collect/internal/scan"
	"hangdump/collect/internal/text"
	"hangdump/collect/snapshot"
)

// With NCCL_DEBUG=INFO and NCCL_DEBUG_SUBSYS=COLL, NCCL prints every call on one line:
//
//	gpu1:4711:4712 [2] NCCL INFO AllReduce: opCount 28c sendbuff 0x7f10 recvbuff 0x7f10
//	count 4096 datatype 7 op 0 root 0 comm 0x55b0 [nranks=4] stream 0x55c0
var ncclCallLine = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`([\w.-]+):(\d+):\d+ \[\d+\] NCCL INFO (AllReduce|AllGather|ReduceScatter|Broadcast|Reduce): ` +
		`opCount \w+ sendbuff \S+ recvbuff \S+ count (\d+) datatype (\d+) op \w+ root \d+ comm (\S+) \[nranks=(\d+)\]`)
})

// An ncclMember is a process in its communicators of one size. A communicator
// has no name that ranks share, so its size stands for it.
type ncclMember struct {
	host      string
	pid, size int
}

type ncclCall struct {
	snapshot.Operation
	comm string // an address
}

func parseNCCLCall(line string) (who ncclMember, call ncclCall, ok bool) {
	if !strings.Contains(line, ": opCount ") {
		return who, call, false
	}
	m := ncclCallLine().FindStringSubmatch(strings.Clone(line))
	if m == nil {
		return who, call, false
	}
	who = ncclMember{host: m[1], pid: scan.Atoi(m[2]), size: scan.Atoi(m[7])}
	return who, ncclCall{comm: m[6], Operation: snapshot.Operation{
		Library: snapshot.NCCL, Name: m[3], GroupSize: who.size,
		Elements: snapshot.ParseArg(m[4]), DataType: snapshot.ParseArg(m[5]),
	}}, true
}

// ncclCalls returns each process's last few collectives. A process with two communicators
// of one size is left out.
func ncclCalls(file string, lines []text.Line) (events []snapshot.Event) {
	const perMember = 4
	var members []ncclMember
	calls := map[ncclMember][]ncclCall{}
	for _, l := range lines {
		if who, call, ok := parseNCCLCall(l.Raw); ok {
			if calls[who] == nil {
				members = append(members, who)
			}
			calls[who] = append(calls[who], call)
		}
	}
	for _, who := range members {
		all := calls[who]
		if slices.ContainsFunc(all, func(call ncclCall) bool { return call.comm != all[0].comm }) {
			continue
		}
		reporter := snapshot.Party{Hosts: []string{who.host}, PID: who.pid}
		for _, call := range all[max(0, len(all)-perMember):] {
			events = append(events, snapshot.Event{Kind: snapshot.NCCLCall, File: file, Reporter: reporter, Operation: call.Operation})
		}
	}
	return events
}
