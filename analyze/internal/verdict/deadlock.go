package verdict

import (
	"fmt"
	"slices"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/waitfor"
	"hangdump/analyze/internal/words"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// deadlock reports the wait cycles. Cycles through the same call sites, as when
// every pair of ranks makes one mistake, are one finding.
func deadlock(s *Scene) []finding {
	classes := map[*job.Class]int{}
	for i, class := range s.Classes {
		classes[class] = i
	}
	var shapes [][]waitfor.Cycle
	index := map[string]int{}
	for _, cycle := range s.Graph.Cycles() {
		if s.isMismatch(cycle) || rootsDiffer(cycle) {
			continue
		}
		var through []int
		for _, class := range cycle.Knot.ByClass() {
			through = append(through, classes[class[0].Class])
		}
		slices.Sort(through)
		shape := fmt.Sprint(through)
		if _, ok := index[shape]; !ok {
			index[shape], shapes = len(shapes), append(shapes, nil)
		}
		shapes[index[shape]] = append(shapes[index[shape]], cycle)
	}
	var findings []finding
	for _, cycles := range shapes[:min(len(shapes), 2*words.MaxListed)] {
		findings = append(findings, s.deadlockOf(cycles))
	}
	if left := len(shapes) - len(findings); left > 0 {
		findings[0].Say("Cycles through %s other sets of call sites are not listed.", words.Number(left))
	}
	return findings
}

// isMismatch reports whether a cycle is the mismatch rule's to explain: all in
// collectives, and either on one communicator or in one call on its duplicates.
func (s *Scene) isMismatch(cycle waitfor.Cycle) bool {
	first := cycle.Steps[0].Wait
	oneComm, oneCall := true, true
	for _, step := range cycle.Steps {
		if step.Wait.Direction != snapshot.Collective {
			return false
		}
		oneComm = oneComm && waitfor.SameComm(step.Wait.Comm, first.Comm) != waitfor.No
		oneCall = oneCall && step.Wait.Call == first.Call && s.twins(step.Wait.Comm, first.Comm)
	}
	return oneComm || oneCall
}

// rootsDiffer reports whether the ranks on a cycle of collectives disagree on a root. The
// cycle then only follows from that: a rank that was not needed has gone on, and waits.
func rootsDiffer(cycle waitfor.Cycle) bool {
	i := slices.IndexFunc(cycle.Steps, func(step waitfor.Step) bool { return step.Wait.Root.Known() })
	if i < 0 || cycle.Knot.Any(func(m *job.Member) bool { return !m.Kind().IsCollective() }) {
		return false
	}
	rooted := cycle.Steps[i].Wait
	return cycle.Knot.Any(func(m *job.Member) bool {
		w := waitfor.First(m)
		return w != nil && w.Call == rooted.Call && w.Root.Known() && w.Root.Value != rooted.Root.Value &&
			waitfor.SameComm(w.Comm, rooted.Comm) == waitfor.Yes
	})
}

func (s *Scene) deadlockOf(cycles []waitfor.Cycle) finding {
	steps := cycles[0].Steps
	f := newFinding(Deadlock, progress.Proof, progress.WaitsFormACycle)
	f.Operation, f.Cycle = known.Named(steps[0].Wait.Call), steps
	var knots job.Group
	for _, cycle := range cycles {
		knots = append(knots, cycle.Knot...)
		f.Basis = min(f.Basis, s.basisOf(cycle))
	}
	f.blame(knots)
	f.Ranks = knots
	f.Summary = "Deadlock " + words.Plural(knots.Count(), "of ", "among ") + words.Who(knots)

	for i, step := range steps {
		next := steps[(i+1)%len(steps)].Member
		switch {
		case len(steps) > words.MaxListed && i == words.MaxListed-2:
			f.Say("The cycle continues through %s more ranks.", words.Number(len(steps)-words.MaxListed+1))
		case len(steps) <= words.MaxListed || i < words.MaxListed-2 || i == len(steps)-1:
			target := ""
			if step.Wait.Direction == snapshot.Collective || step.Wait.Direction == snapshot.Window {
				target = fmt.Sprintf(" for rank %d", next.Rank)
			}
			f.Say("Rank %d %s%s in %s%s.", step.Member.Rank, listenVerb(step.Member), target, words.Wait(step.Wait), words.Site(step.Member.Path))
		}
	}
	s.adviseCycle(&f, steps)
	if more := len(cycles[0].Knot) - len(steps); more > 0 {
		f.Say("%s more %s on cycles that meet this one.", words.Number(more), words.Plural(more, "rank is", "ranks are"))
	}
	if len(cycles) > 1 {
		f.Say("%s more %s through the same lines.", words.Number(len(cycles)-1), words.Plural(len(cycles)-1, "cycle goes", "cycles go"))
	}
	if s.Rate(f.Claim).Confidence == progress.Certain {
		f.Say("Each rank on the cycle ran, and breakpoints show that none of these calls returned.")
	}
	s.sayVictims(&f, nil)
	return f
}

// basisOf says how much a cycle shows. A message that was posted earlier and is
// still on its way would look the same, and a collective can be left by some
// ranks before the others.
func (s *Scene) basisOf(cycle waitfor.Cycle) progress.Basis {
	basis := progress.Proof
	for i, step := range cycle.Steps {
		next := cycle.Steps[(i+1)%len(cycle.Steps)].Member
		switch {
		case step.Wait.Direction == snapshot.Window: // the epochs are read while the rank runs on
			basis = progress.Pattern
		case step.Wait.Direction != snapshot.Collective && !s.Graph.IsBrief(step.Wait):
			basis = progress.Pattern
		case step.Wait.Direction == snapshot.Collective && !s.Graph.Needed(next):
			return progress.Lead
		}
	}
	return basis
}

func (s *Scene) adviseCycle(f *finding, steps []waitfor.Step) {
	var onCycle job.Group
	for _, step := range steps {
		onCycle = append(onCycle, step.Member)
	}
	if s.adviseNearMiss(f, steps) {
		return
	}
	lines := ""
	if places := words.Spots(onCycle); len(places) > 0 {
		lines = " (" + words.List(places) + ")"
	}
	f.AdviseOn(words.OwnCalls, "%s%s.", remedy(steps), lines)
}

// adviseNearMiss points out a send and a receive on the cycle that differ in one thing.
func (s *Scene) adviseNearMiss(f *finding, steps []waitfor.Step) bool {
	near := steps[:min(len(steps), 4*words.MaxListed)]
	for _, from := range near {
		for i := range from.Member.Waits[:min(len(from.Member.Waits), 64)] {
			send := &from.Member.Waits[i]
			if !waitfor.Current(from.Member, send) || s.Graph.Matched(send) != waitfor.No {
				continue
			}
			for _, to := range near {
				if miss := nearMiss(from.Member, send, to.Member); miss != "" && to.Member != from.Member {
					f.Advise("The %s differ: rank %d sends %s, and rank %d wants %s; %s.", miss, from.Member.Rank, differing(miss, send),
						to.Member.Rank, differing(miss, wanted(to)), words.Compare(job.Group{from.Member}, job.Group{to.Member}))
					return true
				}
			}
		}
	}
	return false
}

// wanted returns the receive that a rank on the cycle waits in or has posted.
func wanted(step waitfor.Step) *snapshot.Wait {
	for i := range step.Member.Waits {
		if w := &step.Member.Waits[i]; !waitfor.Receives(step.Wait) && waitfor.Receives(w) && waitfor.Current(step.Member, w) {
			return w
		}
	}
	return step.Wait
}

func differing(miss string, w *snapshot.Wait) string {
	switch miss {
	case "tags":
		return words.Tag(w)
	case "communicators":
		return "on " + words.CommName(w.Comm)
	}
	return "a message " + words.Peer(w)
}
