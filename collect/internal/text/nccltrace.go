package text

import (
	"slices"
	"strconv"
	"strings"

	"hangdump/collect/snapshot"
)

// With NCCL_DEBUG=INFO and NCCL_DEBUG_SUBSYS=COLL, NCCL prints every call:
//
//	gpu1:4711:4712 [2] NCCL INFO AllReduce: opCount 28c sendbuff 0x7f10 recvbuff 0x7f10 count 4096 datatype 7 op 0 root 0 comm 0x55b0 [nranks=4] stream 0x55c0
var tracedCall = lazily(`([\w.-]+):(\d+):\d+ \[\d+\] NCCL INFO (AllReduce|AllGather|ReduceScatter|Broadcast|Reduce): opCount ([0-9a-f]+) ` +
	`sendbuff \S+ recvbuff \S+ count (\d+) datatype (\d+) op \w+ root \d+ comm (\S+) \[nranks=(\d+)\]`)

// tracedCalls returns each process's last few collectives. A communicator has
// no name that ranks share, so its size stands for it, and a process with two of
// one size is left out. So are calls that share a number, as those of a group do.
func tracedCalls(file, content string) (events []snapshot.Event) {
	const perProcess = 4
	type member struct{ host, pid, size string }
	var members []member
	calls := map[member][][]string{}
	for line := range strings.Lines(content) {
		if !strings.Contains(line, ": opCount ") {
			continue
		}
		if m := tracedCall().FindStringSubmatch(line); m != nil {
			who := member{m[1], m[2], m[8]}
			if calls[who] == nil {
				members = append(members, who)
			}
			calls[who] = append(calls[who], m)
		}
	}
	for _, who := range members {
		all, uses := calls[who], map[string]int{}
		if slices.ContainsFunc(all, func(m []string) bool { return m[7] != all[0][7] }) {
			continue
		}
		for _, m := range all {
			uses[m[4]]++
		}
		for _, m := range all[max(0, len(all)-perProcess):] {
			if sequence, err := strconv.ParseInt(m[4], 16, 64); err == nil && uses[m[4]] == 1 {
				events = append(events, snapshot.Event{
					Kind: snapshot.NCCLCall, File: file, Reporter: snapshot.Party{Hosts: []string{strings.Clone(who.host)}, PID: atoi(who.pid)},
					Operation: snapshot.Operation{
						Library: snapshot.NCCL, Name: strings.Clone(m[3]), GroupSize: atoi(who.size),
						Sequence: snapshot.Arg{Value: sequence, Source: snapshot.Printed},
						Elements: snapshot.ParseArg(m[5]), DataType: snapshot.ParseArg(m[6]),
					},
				})
			}
		}
	}
	return events
}
