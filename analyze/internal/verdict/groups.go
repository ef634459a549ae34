package verdict

import (
	"cmp"
	"slices"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/waitfor"
	"hangdump/analyze/internal/words"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// A recorded is a scene with the roots of its recorded waits.
type recorded struct {
	*Scene
	*waitfor.Roots
}

// inProcessGroups judges a training job by the calls that its ranks have recorded.
func inProcessGroups(s *Scene) []finding {
	if len(s.ProcessGroups) == 0 {
		return nil
	}
	r := recorded{s, waitfor.RootsOf(s.World)}
	findings := slices.Concat(r.disagreements(), r.cycles(), r.aloneInGroup(), r.leftGroups())
	if len(findings) == 0 || s.Live {
		// In dumps, a rank that failed in a mismatch is absent from all that follows.
		findings = slices.Concat(findings, r.stalledGPUs(), r.behind())
	}
	if len(findings) == 0 {
		findings = r.withoutDump()
	}
	// Their stacks may suggest that victims are in the wrong collective.
	var suspects []ranges.Set
	for _, f := range findings {
		suspects = append(suspects, f.Suspects)
	}
	for i := range findings {
		if findings[i].Link == progress.Read && findings[i].Basis > progress.Lead {
			findings[i].explains = r.Victims.Ranks().Minus(ranges.Union(suspects...))
		}
	}
	return findings
}

func operationOf(g *job.ProcessGroup, call *snapshot.RecordedCall) known.Operation {
	return known.Operation{Library: g.Library, Name: call.Operation}
}

// calledAt gives " at train.py:58" for a recorded call, or "".
func (s *Scene) calledAt(call *snapshot.RecordedCall) string {
	if call.Stack == nil {
		return ""
	}
	return words.At(s.Paths.Of(call.Stack))
}

// waitFor gives "ranks 0,2 wait" or, of a live job, "ranks 0,2 have waited for 2m10s".
func waitFor(meeting *job.Meeting) string {
	if waited := meeting.Waiting[0].Age(meeting.Call); waited > 0 {
		return words.WhoDoes(meeting.Waiting, "has waited", "have waited") + " for " + words.Span(waited)
	}
	return words.WhoDoes(meeting.Waiting, "waits", "wait")
}

func (r recorded) sayMeeting(f *finding, meeting *job.Meeting, who job.Group) {
	f.Say("%s in %s%s.", words.WhoDoes(who, "waits", "wait"), words.Recorded(meeting.Group, meeting.Call), r.calledAt(meeting.Call))
}

// nearest returns the call that shows best whom a member holds up: a collective if there is one, and the earliest.
func (r recorded) nearest(m *job.Member) *job.Meeting {
	order := func(meeting *job.Meeting) int {
		if meeting.Guessed {
			return 1
		}
		return 0
	}
	return slices.MinFunc(r.Holds[m], func(a, b *job.Meeting) int { return cmp.Or(order(a)-order(b), a.Call.Time.Compare(b.Call.Time)) })
}

// sayHeld says which calls the culprits keep from ending. It returns the ranks that wait in those.
func (r recorded) sayHeld(f *finding, at int) (direct ranges.Set) {
	type hold struct {
		*job.Meeting
		begun bool
	}
	holdOf := func(m *job.Member) hold {
		meeting := r.nearest(m)
		_, absent := slices.BinarySearchFunc(meeting.Absent, m, byIndex)
		return hold{meeting, !absent}
	}
	f.Basis = progress.Lead
	for i, alike := range job.LargestFirst(job.Split(f.Culprits, holdOf)) {
		meeting := r.nearest(alike[0])
		if !meeting.Guessed {
			f.Basis = progress.Pattern
		}
		if meeting.Group.Counted {
			f.Link = progress.Guessed
		}
		if i >= words.MaxListed {
			continue
		}
		if i == 0 {
			f.Operation = operationOf(meeting.Group, meeting.Call)
		}
		direct = ranges.Union(direct, meeting.Waiting.Ranks())
		verb := words.WhoDoes(alike, "has not begun", "have not begun")
		switch {
		case meeting.Call.Direction != snapshot.Collective:
			verb = words.WhoDoes(alike, "has not answered", "have not answered")
		case holdOf(alike[0]).begun:
			verb = words.WhoDoes(alike, "has only enqueued", "have only enqueued")
		}
		f.Lead(at+i, "%s %s, in which %s%s.", verb, words.Recorded(meeting.Group, meeting.Call), waitFor(meeting), r.calledAt(meeting.Call))
	}
	return direct
}

// sayIndirect names, at some index of the evidence, the victims that are neither suspects nor among those that were told of.
func (r recorded) sayIndirect(f *finding, at int, told ranges.Set) {
	behind := r.Victims.Where(func(m *job.Member) bool { return !told.Contains(m.Rank) && !f.Suspects.Contains(m.Rank) })
	if len(behind) == 0 {
		return
	}
	calls := "other calls"
	if meeting := r.At[behind[0]][0]; !behind.Any(func(m *job.Member) bool { return r.At[m][0] != meeting }) {
		calls = words.Recorded(meeting.Group, meeting.Call)
	}
	f.Lead(at, "%s in %s, and %s.", words.WhoDoes(behind, "waits", "wait"), calls, words.Plural(len(behind), "is a victim", "are victims"))
}

// cycles finds ranks that wait for one another in different groups.
func (r recorded) cycles() (findings []finding) {
	for _, cycle := range r.Cycles[:min(len(r.Cycles), 2*words.MaxListed)] {
		sides := job.LargestFirst(job.Split(cycle, func(m *job.Member) *job.Meeting { return r.At[m][0] }))
		f := newFinding(Deadlock, progress.Pattern, progress.CallsConflict)
		f.Summary, f.Ranks = words.Sentence(words.Who(cycle)+" wait for one another in different groups"), cycle
		f.blame(cycle)
		first, twins := r.At[sides[0][0]][0], len(sides) > 1
		f.Operation = operationOf(first.Group, first.Call)
		for i, side := range slices.Backward(sides) {
			meeting := r.At[side[0]][0]
			twins = twins && meeting.Call.Direction == snapshot.Collective && meeting.Group.Members.Equal(first.Group.Members)
			if meeting.Guessed {
				f.Basis = progress.Lead
			}
			if i < words.MaxListed {
				r.sayMeeting(&f, meeting, side)
			}
		}
		switch {
		case !twins:
			f.Say("Each of these calls needs a rank that waits in another.")
			f.AdviseOn(words.OwnCalls, "Ranks that share several groups must use them in the same order.")
		case len(sides[0]) > len(sides[1]):
			f.Kind = CollectiveMismatch
			f.blame(inOrder(minority(sides)))
			f.Summary = words.Sentence(words.WhoDoes(f.Culprits, "uses", "use") + " another group than the rest")
		default:
			f.Kind, f.Summary = CollectiveMismatch, "Ranks disagree on the group of "+first.Call.Operation
			f.SayOn(words.Tie, "Neither side is the majority, so either may be the wrong one.")
		}
		if twins {
			f.Say("The groups have the same members, and each side waits for the other.")
			f.AdviseOn(words.OwnCalls, sameGroupAdvice)
		}
		r.sayIndirect(&f, len(f.Evidence), cycle.Ranks())
		findings = append(findings, f)
	}
	return findings
}

const sameGroupAdvice = "Pass the same group on every rank, or use the groups in the same order."

func byIndex(a, b *job.Member) int { return a.Index - b.Index }

func inOrder(g job.Group) job.Group { return slices.SortedFunc(slices.Values(g), byIndex) }

// aloneInGroup is the same where members are not listed, as in Gloo's dumps.
func (r recorded) aloneInGroup() []finding {
	if len(r.Alone) == 0 {
		return nil
	}
	f := newFinding(CollectiveMismatch, progress.Lead, progress.CallsConflict)
	f.blame(r.Alone)
	f.Summary, f.Ranks = words.Sentence(words.WhoDoes(r.Alone, "uses", "use")+" another group than the rest"), r.Alone
	direct := r.sayHeld(&f, 0)
	f.Basis = progress.Lead
	own := r.At[r.Alone[0]][0]
	f.Say("%s %s instead%s, which no other rank has begun.",
		words.WhoDoes(r.Alone[:1], "has called", ""), words.Recorded(own.Group, own.Call), r.calledAt(own.Call))
	r.sayIndirect(&f, len(f.Evidence), direct)
	f.AdviseOn(words.OwnCalls, sameGroupAdvice)
	return []finding{f}
}

// stalledGPUs finds ranks whose GPU does not end a call, though nothing that it needs is lacking.
func (r recorded) stalledGPUs() []finding {
	if len(r.Stalled) == 0 {
		return nil
	}
	f := newFinding(Straggler, progress.Lead, progress.SuspectsBusy)
	f.blame(r.Stalled)
	f.Summary, f.Ranks = words.Sentence("the "+words.Plural(len(r.Stalled), "GPU of ", "GPUs of ")+words.WhoDoes(r.Stalled, "holds", "hold")+" the others up"), r.Stalled
	for i, alike := range job.Split(r.Stalled, func(m *job.Member) *job.Meeting { return r.At[m][0] }) {
		if meeting := r.At[alike[0]][0]; i < words.MaxListed {
			f.Say("%s %s%s, though other members have.",
				words.WhoThere(alike, "has not completed", "have not completed"), words.Recorded(meeting.Group, meeting.Call), r.calledAt(meeting.Call))
		}
	}
	direct := r.sayHeld(&f, len(f.Evidence))
	r.sayIndirect(&f, len(f.Evidence), direct)
	f.Basis = progress.Lead
	f.AdviseOn(words.FindError, "Look for an error of CUDA or NCCL in the output of %s, and for an Xid in the node's kernel log.", words.Who(r.Stalled))
	f.Advise("If there is none, check the GPU's health and its links to the group's other members.")
	return []finding{f}
}

// behind finds the ranks that have not begun a call, and tells by their stacks what holds them.
func (r recorded) behind() []finding {
	seen := r.Absent.Where(func(m *job.Member) bool { return !m.OnlyRecorded() && !m.Waiter() })
	findings := r.heldUpBy(seen, progress.Read)
	for i := range findings {
		f, basis := &findings[i], findings[i].Basis
		direct := r.sayHeld(f, 1)
		f.Basis = min(f.Basis, basis)
		if len(findings) == 1 {
			byStacks := r.Waiters.Where(func(m *job.Member) bool { return !r.Graph.Opaque(m) })
			r.sayIndirect(f, 2, ranges.Union(direct, byStacks.Ranks()))
		}
	}
	return slices.Concat(findings, r.behindInDumps(), r.waitingElsewhere())
}

func (r recorded) behindInDumps() []finding {
	culprits := r.Absent.Where((*job.Member).OnlyRecorded)
	if len(culprits) == 0 {
		return nil
	}
	f := newFinding(Straggler, progress.Lead, progress.SuspectsBusy)
	f.blame(culprits)
	f.Summary = words.Sentence(words.WhoDoes(culprits, "holds", "hold") + " the others up")
	direct := r.sayHeld(&f, 0)
	if calls := culprits[0].Recording.Calls; len(calls) > 0 {
		last := &calls[len(calls)-1]
		f.Say("The last call that %s recorded is %s%s.", words.Who(culprits[:1]), last.Operation, r.calledAt(last))
	}
	r.sayIndirect(&f, len(f.Evidence), direct)
	f.Say("This holds if the dumps were made while the job hung; those of a running job differ by chance.")
	f.AdviseOn(words.FindError, "Look at the end of the output of %s, for what came after the last collective.", words.Who(culprits))
	f.Advise("A dump does not say where its rank stands. To see that, run `hangdump collect --job ID` while the job hangs.")
	return []finding{f}
}

// waitingElsewhere finds absent ranks that wait in a call which is not recorded, unless that leads on to a rank at work.
func (r recorded) waitingElsewhere() []finding {
	innocent := map[*job.Member]bool{}
	for _, v := range r.Graph.Victims(ranges.Union(r.Outside.Ranks(), r.Movers.Ranks(), r.Gone, r.Unread)) {
		innocent[v.Member] = true
	}
	culprits := r.Absent.Where(func(m *job.Member) bool { return m.Waiter() && !innocent[m] })
	if len(culprits) == 0 {
		return nil
	}
	f := newFinding(CollectiveMismatch, progress.Lead, progress.CallsConflict)
	f.blame(culprits)
	f.Summary, f.Ranks = words.Sentence(words.WhoDoes(culprits, "waits", "wait")+" in another call than the rest"), culprits
	r.sayHeld(&f, 0)
	f.sayWaiting(culprits)
	f.Basis, f.Link = progress.Lead, progress.Guessed
	f.AdviseOn(words.OwnCalls, "See whether that call needs a rank that waits in the collective%s.", words.StartAt(culprits))
	return []finding{f}
}

// lacking returns the first call that waits for some of the ranks, and all such ranks.
func (r recorded) lacking(among func(*job.Meeting) ranges.Set) (first *job.Meeting, all ranges.Set) {
	for _, meeting := range r.Meetings {
		lacks := among(meeting)
		if meeting.Call.Direction == snapshot.Collective && !lacks.IsZero() && meeting.Waiting.Any((*job.Member).MayWait) {
			first, all = cmp.Or(first, meeting), ranges.Union(all, lacks)
		}
	}
	return first, all
}

// leftGroups finds ranks that have no process any more, where no stack shows that they are awaited.
func (r recorded) leftGroups() []finding {
	meeting, gone := r.lacking(func(meeting *job.Meeting) ranges.Set { return meeting.Group.Unread.Intersect(r.Gone) })
	if meeting == nil || !r.Graph.AwaitedGone().IsZero() {
		return nil
	}
	f := newFinding(EarlyExit, progress.Pattern, progress.CallsConflict)
	f.Summary, f.Suspects, f.Ranks = words.Sentence(words.Ranks(gone)+" left early"), gone, meeting.Waiting
	if f.Operation = operationOf(meeting.Group, meeting.Call); !job.NeedsAll(meeting.Call) {
		f.Basis = progress.Lead
	}
	f.Say("%s no process any more.", words.Ranks(gone)+words.Plural(gone.Len(), " has", " have"))
	r.sayMeeting(&f, meeting, meeting.Waiting)
	f.AdviseOn(words.FindError, "Look for an error in the output of %s.", words.Ranks(gone))
	return []finding{f}
}

// withoutDump suspects the few ranks that left no dump, since a rank that never gets to a call never times out.
func (r recorded) withoutDump() []finding {
	meeting, absent := r.lacking(func(meeting *job.Meeting) ranges.Set {
		if len(meeting.Absent)+len(meeting.Queued) > 0 || meeting.Completed {
			return ranges.Set{}
		}
		return meeting.Group.Unread
	})
	dumped := r.Members.Where(func(m *job.Member) bool { return m.Recording != nil && m.Origin == snapshot.Text })
	if meeting == nil || absent.Len() >= len(dumped) {
		return nil
	}
	f := newFinding(Straggler, progress.Lead, progress.SuspectsBusy)
	f.Summary = words.Sentence(words.Ranks(absent) + " left no dump, and may hold the others up")
	f.Suspects, f.Operation, f.Link = absent, operationOf(meeting.Group, meeting.Call), progress.Guessed
	r.sayMeeting(&f, meeting, meeting.Waiting)
	f.Say("Every member that left a dump has begun that call. A rank that has died, or never gets to a call, may write none.")
	f.AdviseOn(words.FindError, "Look at the end of the output of %s, and for a dump that was left on another node.", words.Ranks(absent))
	return []finding{f}
}

// allBegun speaks when the recorded calls are in order.
func allBegun(s *Scene) []finding {
	r := recorded{Scene: s}
	open := slices.DeleteFunc(slices.Clone(s.Meetings), func(meeting *job.Meeting) bool {
		return len(meeting.Absent)+len(meeting.Queued) > 0 || !meeting.Waiting.Any((*job.Member).MayWait)
	})
	onlyDumps := len(s.Members) > 0 && !s.Members.Any(func(m *job.Member) bool { return !m.OnlyRecorded() })
	if len(open) == 0 && onlyDumps {
		return r.nothingRecorded()
	}
	if len(open) == 0 || s.Live && len(s.Outside) > 0 {
		return nil
	}
	meeting, g := open[0], open[0].Group
	f := newFinding(StuckInCall, progress.Lead, progress.RanksWait)
	f.Operation, f.Ranks = operationOf(g, meeting.Call), s.Waiters
	f.Summary = words.Sentence(words.WhoDoes(meeting.Waiting, "waits", "wait") + " in " + meeting.Call.Operation + ", and nothing shows a culprit")
	for _, meeting := range open[:min(len(open), words.MaxListed)] {
		r.sayMeeting(&f, meeting, meeting.Waiting)
	}
	switch {
	case !g.Unread.IsZero():
		f.Say("Nothing was recorded of %s, where the cause may lie.", words.Ranks(g.Unread))
		f.Advise("Get every rank's dump, or run `hangdump collect --job ID` while the job hangs.")
	case g.Skewed || !g.Listed || meeting.Call.Direction != snapshot.Collective:
		f.Advise("Their calls could not be compared; check that they match one another.")
	default:
		f.Transport = true
		f.Say("All members have begun that call, and what was recorded of it agrees.")
		f.Advise("Check that they give it the same root, reduction and splits, which are not recorded. If so, suspect the network, or a kernel that does not end.")
	}
	return []finding{f}
}

func (r recorded) nothingRecorded() []finding {
	f := newFinding(Unknown, progress.Lead, progress.SymptomLasts)
	f.Summary = unknown(r.Scene)[0].Summary // which tells how a log has ended
	f.Say("In the dumps of %s, no call lacks a member or differs between ranks.", words.Who(r.Members))
	f.Advise("The job may hang outside its collectives, or in a send or receive of Gloo, which are not recorded: " +
		"run `hangdump collect --job ID` while it hangs.")
	return []finding{f}
}
