// Package recorder knows what the entries of PyTorch's Flight Recorder mean, and reads the files that it dumps.
package recorder

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// A Trace is the content of one recorder. A rank has one for Gloo and one for NCCL.
type Trace struct {
	Library snapshot.Library
	Source  snapshot.Source
	Entries []Entry           // the oldest first
	Status  map[uint64]Status // by the groups' local ids
	Groups  []Group
	Steps   uint64
	// Fill completes an entry that is kept, where it would be costly to read all of every entry. It may be nil.
	Fill func(*Entry)
}

// An Entry is one call.
type Entry struct {
	ID                 uint64
	Local              uint64 // the group's id in this process
	Group, Description string
	Collective, P2P    int64  // how many of each kind the group had begun, with this one
	Title              string // "gloo:all_reduce", "nccl:send 0->1"
	IsP2P              bool
	Completed, Retired bool
	Time               time.Time

	Shapes   [][]int64 // of the inputs
	DataType string
	Stack    *snapshot.Stack
}

// A Status has the numbers of a group's last calls of any kind, or -1.
type Status struct{ Enqueued, Completed int64 }

// A Group is a process group whose members are listed.
type Group struct {
	Name, Description string
	Ranks             []int // by their numbers in the group
}

// How many calls of each group are kept.
const (
	mostPending   = 16
	mostCompleted = 4
	mostOver      = 32 // any of them may have failed, and DDP has many in flight
)

// DefaultGroup is the description of the group of all ranks.
const DefaultGroup = "default_pg"

// batch is the operation of the entry that closes a batch of calls.
const batch = "coalesced"

// Join returns one recording for two of a rank. The first may be nil.
func Join(a, b *snapshot.Recording) *snapshot.Recording {
	if a == nil {
		return b
	}
	calls := slices.Clone(b.Calls)
	for i := range calls {
		calls[i].Group += len(a.Groups)
	}
	return &snapshot.Recording{Groups: slices.Concat(a.Groups, b.Groups), Calls: interleave(a.Calls, calls), Steps: a.Steps + b.Steps}
}

// interleave joins two lists by time, and keeps the order of each: a clock may be set back.
func interleave(a, b []snapshot.RecordedCall) (both []snapshot.RecordedCall) {
	for len(a) > 0 && len(b) > 0 {
		if b[0].Time.Before(a[0].Time) {
			a, b = b, a
		}
		both, a = append(both, a[0]), a[1:]
	}
	return slices.Concat(both, a, b)
}

// Summarize returns what a snapshot keeps of a trace.
func Summarize(t *Trace) *snapshot.Recording {
	r := &snapshot.Recording{Steps: t.Steps}
	byLocal, latest := map[uint64][]*Entry{}, map[string]uint64{}
	for i := range t.Entries {
		e := &t.Entries[i]
		// A name comes back once the job has destroyed its groups.
		byLocal[e.Local], latest[e.Group] = append(byLocal[e.Local], e), max(latest[e.Group], e.Local)
	}
	listed := t.impliedGroups()
	for _, g := range t.Groups {
		listed[g.Name] = g
	}
	for name := range latest {
		if _, ok := listed[name]; !ok {
			listed[name] = Group{Name: name}
		}
	}

	calls := map[*Entry]snapshot.RecordedCall{}
	for _, name := range slices.Sorted(maps.Keys(listed)) {
		g := listed[name]
		row := snapshot.RecordedGroup{Library: t.Library, Name: name, Description: g.Description, Members: ranges.Of(g.Ranks...)}
		if local, used := latest[name]; used {
			entries := byLocal[local]
			last := entries[len(entries)-1]
			row.Description, row.Begun = last.Description, t.number(last.Collective)
			for e, state := range t.kept(entries) {
				calls[e] = t.call(e, state, len(r.Groups), g.Ranks)
			}
		}
		if row.Description == "undefined" {
			row.Description = ""
		}
		r.Groups = append(r.Groups, row)
	}
	for _, local := range slices.Sorted(maps.Keys(t.Status)) {
		if enqueued := t.Status[local].Enqueued; byLocal[local] == nil && enqueued > 0 {
			r.Groups = append(r.Groups, snapshot.RecordedGroup{Library: t.Library, Begun: t.number(enqueued)})
		}
	}
	for i := range t.Entries {
		if call, ok := calls[&t.Entries[i]]; ok {
			r.Calls = append(r.Calls, call)
		}
	}
	return r
}

func (t *Trace) number(n int64) snapshot.Arg { return snapshot.Arg{Value: n, Source: t.Source} }

// impliedGroups makes up for Gloo, which lists no members. Names count all the job's groups,
// and local ids only the rank's own. So as long as the two are equal, it is in every group.
func (t *Trace) impliedGroups() map[string]Group {
	const most = 1024
	groups, highest := map[string]Group{}, uint64(0)
	for i := range t.Entries {
		if e := &t.Entries[i]; t.Library == snapshot.Gloo && e.Local > highest && e.Group == strconv.FormatUint(e.Local, 10) {
			highest = e.Local
		}
	}
	for local := range min(highest, most) {
		name := strconv.FormatUint(local, 10)
		groups[name] = Group{Name: name}
	}
	return groups
}

// kept picks among one group's entries, and says how far each got.
func (t *Trace) kept(entries []*Entry) map[*Entry]snapshot.CallState {
	states := t.states(entries)
	kept, pending, over := map[*Entry]snapshot.CallState{}, 0, 0
	for _, e := range entries {
		if state, ok := states[e]; ok && state == snapshot.CallPending && pending < mostPending {
			kept[e] = state
			pending++
		}
	}
	most := mostCompleted
	if t.Library == snapshot.Gloo && t.Source == snapshot.Printed {
		most = mostOver
	}
	for _, e := range slices.Backward(entries) {
		if state, ok := states[e]; ok && state != snapshot.CallPending && over < most {
			kept[e] = state
			over++
		}
	}
	return kept
}

// states leaves out the entries that are no calls of their own. NCCL updates only the entry that closes a
// batch. That stands for a batch of collectives, and gives its state to the sends and receives of one.
func (t *Trace) states(entries []*Entry) map[*Entry]snapshot.CallState {
	states := make(map[*Entry]snapshot.CallState, len(entries))
	last := entries[len(entries)-1]
	status, counted := t.Status[last.Local]
	completed := int64(0) // a GPU runs a group's collectives in order
	for _, e := range entries {
		if e.Completed && !e.IsP2P && operationOf(e.Title) != batch {
			completed = e.Collective
		}
	}
	if counted && last.P2P == 0 {
		completed = max(completed, status.Completed+1)
	}
	for i, e := range entries {
		// A dump of only the active entries lacks the closing ones that have completed.
		passed := e.IsP2P && counted && status.Enqueued == last.P2P && e.P2P <= status.Completed
		passed = passed || !e.IsP2P && e.Collective < completed
		switch {
		case e.Completed, passed && t.Library != snapshot.Gloo:
			states[e] = snapshot.CallCompleted
		case e.Retired && t.Library == snapshot.Gloo:
			states[e] = snapshot.CallOver
		default:
			states[e] = snapshot.CallPending
		}
		if i == 0 {
			continue
		}
		before := entries[i-1]
		switch {
		case before.Collective != e.Collective:
		case before.IsP2P && operationOf(e.Title) == batch:
			for j := i - 1; j >= 0 && entries[j].IsP2P && entries[j].P2P == before.P2P && operationOf(entries[j].Title) != batch; j-- {
				states[entries[j]] = states[e]
			}
			delete(states, e)
		case !before.IsP2P && !e.IsP2P:
			delete(states, before)
		}
	}
	return states
}

func operationOf(title string) string {
	_, operation, _ := strings.Cut(title, ":")
	operation, _, _ = strings.Cut(operation, " ")
	if operation == "all_reduce_barrier" {
		return "barrier"
	}
	return operation
}

func (t *Trace) call(e *Entry, state snapshot.CallState, group int, ranks []int) snapshot.RecordedCall {
	if t.Fill != nil {
		t.Fill(e)
	}
	call := snapshot.RecordedCall{
		Group: group, Operation: cmp.Or(operationOf(e.Title), "collective"), Direction: snapshot.Collective, Sequence: e.Collective,
		State: state, Time: e.Time, Stack: e.Stack,
	}
	if e.IsP2P {
		call.Sequence = e.P2P
		call.Direction, call.Peer = t.peerOf(e.Title, ranks)
	}
	if len(e.Shapes) == 0 || call.Operation == "barrier" {
		return call
	}
	total := int64(0)
	for _, shape := range e.Shapes {
		elements := int64(1)
		for _, extent := range shape {
			elements *= extent
		}
		total += elements
	}
	call.Elements, call.Shape, call.DataType = t.number(total), e.Shapes[0], e.DataType
	return call
}

// peerOf reads "nccl:send 0->1" or "nccl:recv 1<-0", whose numbers count within the group.
func (t *Trace) peerOf(title string, ranks []int) (snapshot.Direction, snapshot.Arg) {
	_, call, _ := strings.Cut(title, ":")
	for direction, form := range map[snapshot.Direction]string{snapshot.Send: "send %d->%d", snapshot.Receive: "recv %d<-%d"} {
		var own, peer int
		if _, err := fmt.Sscanf(call, form, &own, &peer); err == nil && peer >= 0 && peer < len(ranks) {
			return direction, t.number(int64(ranks[peer]))
		} else if strings.HasPrefix(call, form[:len("send")]) {
			return direction, snapshot.Arg{}
		}
	}
	return snapshot.DirectionUnknown, snapshot.Arg{}
}
