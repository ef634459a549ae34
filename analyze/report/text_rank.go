package report

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"hangdump/analyze"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// rank writes all that is known of one rank, in each world that has it.
func (t terminal) rank(rank int) error {
	r := t.report
	groups := t.tableOf(groupsOf(r, rank), unlimited)
	if len(groups.rows) == 0 && !slices.ContainsFunc(r.Classes, func(class analyze.Class) bool { return class.Ranks.Contains(rank) }) {
		return noSuchRank(r, rank)
	}
	t.verdict()
	for _, class := range r.Classes {
		for _, p := range class.Members {
			if p.Rank == rank {
				t.process(class, p)
			}
		}
	}
	groups.write()
	t.notes()
	return nil
}

func noSuchRank(r *analyze.Report, rank int) error {
	for _, m := range r.Missing {
		if m.Ranks.Contains(rank) {
			return fmt.Errorf("rank %d was not read: %s", rank, m.Reason)
		}
	}
	var sets []ranges.Set
	for _, class := range r.Classes {
		sets = append(sets, class.Ranks)
	}
	for _, g := range r.Groups {
		for _, p := range g.Positions {
			sets = append(sets, p.Ranks)
		}
	}
	if known := ranges.Union(sets...); !known.IsZero() {
		return fmt.Errorf("there is no rank %d: the report has %s", rank, namedRanks(known, screenColumns/2))
	}
	return errors.New("no process has a rank number: use --full in place of --rank")
}

func (t terminal) process(class analyze.Class, p *snapshot.Process) {
	self := ranges.Of(p.Rank)
	name := join(", ", who(self, class.World, printable(p.Host), unlimited), numbered("pid ", p.PID))
	t.lines("")
	t.title(name+": "+doing(class.State, class.Call), suspectsIn(t.report, class).Contains(p.Rank))

	var facts []string
	for _, finding := range t.report.Findings {
		if finding.World == class.World && finding.Suspects.Contains(p.Rank) {
			facts = append(facts, "Suspect in: "+headline(finding))
		}
	}
	if p.Program != nil && p.Program.Executable != nil {
		facts = append(facts, "Program: "+p.Program.Executable.Path)
	}
	facts = append(facts,
		after("In the same place: ", namedRanks(class.Ranks.Minus(self), wholeRanks)),
		after("Signal: ", string(p.Signal)), numbered("Traced by: pid ", p.Tracer))
	for _, wait := range p.Waits {
		facts = append(facts, rankWait(wait))
	}
	for _, u := range t.report.Unreceived {
		if u.World == class.World && u.Ranks.Contains(p.Rank) {
			facts = append(facts, "Unreceived: "+unreceivedText(u))
		}
	}
	facts = append(facts, progressLines(p.Progress)...)
	for _, c := range p.Connections {
		facts = append(facts, fmt.Sprintf("No answer: %s to %s (%s)", c.Local, c.Remote, c.State))
	}
	for _, fact := range facts {
		if fact != "" {
			t.paragraphs(paragraph{indent: "  ", text: printable(fact)})
		}
	}
	t.threads(p)
	t.valuesOf(class.World, p.Rank)
}

// numbered returns prefix and an id, or nothing if the id is not known.
func numbered(prefix string, id int) string {
	if id <= 0 {
		return ""
	}
	return prefix + strconv.Itoa(id)
}

var epochLabels = map[snapshot.Epoch]string{
	snapshot.AnyLock: "Holds a lock: ", snapshot.SharedLock: "Holds a shared lock: ", snapshot.ExclusiveLock: "Holds an exclusive lock: ",
	snapshot.Access: "Has started an epoch: ", snapshot.Exposure: "Has posted: ", snapshot.Invitation: "Was posted to: ",
}

// rankWait writes a wait as it was read, which says more than the report's merged ones.
func rankWait(w snapshot.Wait) string {
	exact := func(arg snapshot.Arg) *int {
		if value, ok := arg.Exact(); ok {
			return &value
		}
		return nil
	}
	wait := analyze.Wait{
		Call:      w.Call,
		Direction: map[snapshot.Direction]string{snapshot.Send: "send", snapshot.Receive: "receive", snapshot.Probe: "probe"}[w.Direction],
		Peer:      exact(w.Peer), AnySource: w.Peer.Wildcard,
		Tag: exact(w.Tag), AnyTag: w.Tag.Wildcard,
		Root: exact(w.Root), Count: exact(w.Count),
	}
	if w.Comm != nil {
		wait.Comm, wait.Members = w.Comm.Name, w.Comm.Members
	}
	wait.AddDetail(w.Details())
	label, text := "Waits: ", waitText(wait, sentenceRoom)
	switch {
	case w.Background && w.Direction == snapshot.Window:
		label = cmp.Or(epochLabels[w.Details().Epoch], "Epoch: ")
	case w.Background && w.Direction == snapshot.Collective:
		label = fmt.Sprintf("Has begun %d non-blocking collectives ", w.Details().Begun.Value)
	case w.Background:
		label = "Posted: "
		if w.Call == "" && wait.Direction != "" {
			label += "a " + wait.Direction + " "
		}
	case w.Any:
		label = "Waits, for this or another: "
	}
	if w.Partial {
		text += ", and more that could not be read"
	}
	return label + text
}

// threads writes every thread of a process, the alike ones once.
func (t terminal) threads(p *snapshot.Process) {
	type key struct {
		stack *analyze.Frame
		text  string
		end   snapshot.End
	}
	var order []key
	frames, ids := map[key][]analyze.Frame{}, map[key][]int{}
	for i, thread := range t.report.Threads(p) {
		text := join(", ", thread.Name, doing(thread.State, thread.Call))
		if thread.Idle {
			text += ", an idle helper"
		}
		read := p.Threads[i]
		k := key{stackKey(thread.Frames), printable(join(", ", text, blockText(read.Block))), earlyEnd(read, len(thread.Frames))}
		if ids[k] == nil {
			order, frames[k] = append(order, k), printableCopy(thread.Frames)
		}
		ids[k] = append(ids[k], thread.TID)
	}
	for _, k := range order {
		name := "Thread"
		if n := len(ids[k]); n > 1 {
			name = count(n, "thread")
		}
		tids := ranges.Of(ids[k]...).Minus(ranges.Of(0))
		t.paragraphs(paragraph{indent: "  ", text: join(", ", name, after("tid ", shortRanks(tids, sentenceRoom))) + ": " + k.text})
		t.stack(frames[k])
		if k.end != "" {
			t.lines("    The stack is incomplete: " + printable(string(k.end)) + ".")
		}
	}
}

// earlyEnd says why a thread's stack of so many frames lacks its outer ones, if it does.
func earlyEnd(thread snapshot.Thread, frames int) snapshot.End {
	for _, sample := range slices.Backward(thread.Samples) {
		if sample.Stack == nil || len(sample.Stack.Frames) != frames {
			continue
		}
		if sample.Stack.End != snapshot.EndOutermost {
			return sample.Stack.End
		}
		break
	}
	return ""
}

func blockText(b *snapshot.Block) string {
	if b == nil {
		return ""
	}
	owner := join(" ", numbered("", b.Owner), b.OwnerName)
	object := join(" ", string(b.Kind), b.Path)
	if strings.HasPrefix(b.Path, string(b.Kind)+":") {
		object = b.Path // the kernel's "pipe:[4711]"
	}
	return join(", ", join(" ", after("in ", b.Syscall), after("on ", object)), after("owner ", owner))
}
