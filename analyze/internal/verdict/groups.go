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
	who := words.WhoDoes(meeting.Waiting, "waits", "wait")
	f.Summary = words.Sentence(who + " in " + meeting.Call.Operation + ", and nothing shows a culprit")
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
		f.Advise("Check that they give it the same root, reduction and splits, which are not recorded. " +
			"If so, suspect the network, or a kernel that does not end.")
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
