package verdict

import (
	"slices"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/words"
	"hangdump/collect/snapshot"
)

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
