package verdict

import (
	"cmp"
	"slices"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/words"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// stalledGPUs finds ranks whose GPU does not end a call, though nothing that it needs is lacking.
func (r recorded) stalledGPUs() []finding {
	if len(r.Stalled) == 0 {
		return nil
	}
	f := newFinding(Straggler, progress.Lead, progress.SuspectsBusy)
	f.blame(r.Stalled)
	gpus := words.Plural(len(r.Stalled), "The GPU of ", "The GPUs of ")
	f.Summary, f.Ranks = gpus+words.WhoDoes(r.Stalled, "holds", "hold")+" the others up", r.Stalled
	for i, alike := range job.Split(r.Stalled, func(m *job.Member) *job.Meeting { return r.At[m][0] }) {
		if meeting := r.At[alike[0]][0]; i < words.MaxListed {
			f.Say("%s not completed %s%s, though other members have.",
				words.WhoThere(alike, "has", "have"), words.Recorded(meeting.Group, meeting.Call), r.calledAt(meeting.Call))
		}
	}
	direct := r.sayHeld(&f, len(f.Evidence))
	r.sayIndirect(&f, len(f.Evidence), direct)
	f.Basis = progress.Lead
	f.AdviseOn(words.FindError, "Look for an error of CUDA or NCCL in the output of %s, and for an Xid in the node's kernel log.",
		words.Who(r.Stalled))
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
