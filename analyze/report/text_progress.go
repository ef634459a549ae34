package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"hangdump/collect/snapshot"
)

// A result is the measures of one test that came out alike, for any number of calls, threads and looks.
type result struct {
	test    snapshot.Test
	outcome snapshot.Outcome
	most    uint64                   // the highest count
	windows map[string]time.Duration // the longest, by call
}

// progressLines says in a few sentences what the tests of progress have shown of one rank.
func progressLines(measures []snapshot.Measure) []string {
	var results []*result
	for _, m := range measures {
		i := slices.IndexFunc(results, func(r *result) bool {
			return r.test == m.Test && (r.most > 0) == (m.Count > 0) && (r.outcome == m.Outcome || m.Count > 0)
		})
		if i < 0 {
			i, results = len(results), append(results, &result{m.Test, m.Outcome, 0, map[string]time.Duration{}})
		}
		r := results[i]
		r.most, r.windows[m.Call] = max(r.most, m.Count), max(r.windows[m.Call], m.Window)
	}
	var lines []string
	for _, r := range results {
		lines = append(lines, "Progress: "+r.sentence()+".")
	}
	return lines
}

// A question is what a test finds out. In its phrases, CALLS stands for the calls that were watched.
type question struct{ whether, yes, no string }

var questions = map[snapshot.Test]question{
	snapshot.ReturnBreakpoint: {"CALLS returned", "CALLS returned at least once", "CALLS did not return"},
	snapshot.EntryBreakpoint:  {"it made new calls", "It called CALLS", "It did not call CALLS"},
	snapshot.SharedPages:      {"its shared memory changed", "Its shared memory changed", "Its shared memory did not change"},
	snapshot.TCPBytes:         {"it moved data over TCP", "It moved data over TCP", "It moved no data over TCP"},
	snapshot.RDMAPackets:      {"RDMA packets arrived", "RDMA packets arrived at its host", "No RDMA packet arrived at its host"},
	snapshot.WakeUps:          {"a sleeping thread will wake soon", "A sleeping thread woke up", "A sleeping thread did not wake"},
}

func (r *result) sentence() string {
	span := fmt.Sprintf("%.1f s", slices.Min(slices.Collect(maps.Values(r.windows))).Seconds())
	switch r.test {
	case snapshot.AtRest:
		return "It stood still for the last " + span
	case snapshot.PollLoop:
		if r.outcome == snapshot.Checked {
			return "Its polling loop can end only when a poll succeeds"
		}
		return "Its polling loop may have another way out than a poll that succeeds"
	case snapshot.Timers:
		return "It has " + count(int(r.most), "timer") + " that may fire"
	case snapshot.Children:
		if r.most == 0 {
			return "Its child processes are idle"
		}
		return "It has " + count(int(r.most), "active child process")
	}

	name := string(r.test)
	q := cmp.Or(questions[r.test], question{name + " changed", name + " changed", name + " did not change"})
	var text string
	switch {
	case r.most > 0:
		return r.withCalls(q.yes, " and ")
	case r.outcome == snapshot.Checked:
		text = q.no + " in " + span
	case r.outcome == snapshot.Refused:
		text = "The kernel refused to show whether " + q.whether
	default:
		text = "It could not be measured whether " + q.whether
	}
	return r.withCalls(text, " or ")
}

func (r *result) withCalls(text, conjunction string) string {
	calls := slices.DeleteFunc(slices.Sorted(maps.Keys(r.windows)), func(call string) bool { return call == "" })
	list := "its call"
	if last := len(calls) - 1; last >= 0 {
		list = join(conjunction, strings.Join(calls[:last], ", "), calls[last])
	}
	return strings.Replace(text, "CALLS", list, 1)
}
