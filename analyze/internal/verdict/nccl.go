package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"hangdump/analyze/internal/events"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/words"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// A work is an NCCL operation, and the ranks whose watchdog gave up on it first.
type work struct {
	operationID
	collective
	ranks ranges.Set
}

// Ranks of one group count their operations alike.
type operationID struct {
	group    string // the name that its members share, or ""
	sequence int
}

// areComparable reports whether two works are of one group. Lines that name none are taken for the
// default group's, unless some line shows that the job timed out in another.
func (s *Scene) areComparable(a, b work) bool {
	return a.group == b.group && (a.group != "" || !s.usesSubgroups())
}

// ncclMismatch finds ranks whose watchdogs gave up on different calls of the same number.
func ncclMismatch(s *Scene) []finding {
	works := firstWorks(s.Log.Of(snapshot.NCCLTimeout))
	for len(works) > 0 {
		n := 1
		for n < len(works) && works[n].operationID == works[0].operationID {
			n++
		}
		sides := works[:n]
		works = works[n:]
		var views []collective
		for _, w := range sides {
			views = append(views, w.collective)
		}
		about := map[aspect]string{whichOperation: "kind", whatSize: "size"}[disagreement(views...)]
		if about == "" || sides[0].sequence < 0 || !s.areComparable(sides[0], sides[0]) {
			continue
		}
		f := newFinding(CollectiveMismatch, progress.Lead, progress.Happened)
		subject := "the " + about + " of NCCL operation " + strconv.Itoa(sides[0].sequence)
		f.Summary = "Ranks disagree on " + subject
		slices.SortStableFunc(sides, func(a, b work) int { return a.ranks.Len() - b.ranks.Len() })
		if most := sides[n-1]; sides[n-2].ranks.Len() < most.ranks.Len() && !sides[0].ranks.IsZero() {
			var few []ranges.Set
			for _, w := range sides[:n-1] {
				few = append(few, w.ranks)
			}
			s.blameRanks(&f, ranges.Union(few...))
			f.Summary = words.Sentence(ranksDo(f.Suspects, "differs", "differ") + " from the rest in " + subject)
			f.Operation = most.operation
		}
		if sides[0].group != "" && (f.Suspects.IsZero() || s.isMajority(sides[n-1].ranks)) {
			f.Basis = progress.Pattern
		}
		f.sayWorks(sides)
		s.saySilent(&f)
		f.sayWaiting(s.Waiters)
		s.adviseSameCalls(&f)
		f.Advise("TORCH_DISTRIBUTED_DEBUG=DETAIL stops at the first call that differs, with each rank's traceback.")
		return []finding{f}
	}
	return nil
}

func (f *finding) sayWorks(works []work) {
	for _, w := range works[:min(len(works), words.MaxListed)] {
		f.Say("%s timed out in %s.", cmp.Or(words.Party(snapshot.Party{Ranks: w.ranks}), "a rank"), w)
	}
}

// ncclLaggards finds the ranks that, by their own counters, never enqueued the collective in which others wait.
func ncclLaggards(s *Scene) []finding {
	timeouts := s.Log.Of(snapshot.NCCLTimeout)
	counts := s.Log.Of(snapshot.WorkCount, snapshot.NCCLTimeout).Where(func(e *snapshot.Event) bool {
		return !events.IsRAS(e) && e.Operation.Group == "0" && e.Operation.Enqueued.Known() // only the default group gets the signal
	})
	pending := counts.Where(func(e *snapshot.Event) bool { return e.Operation.Enqueued.Value > e.Operation.Completed.Value })
	works := firstWorks(timeouts)
	// Sends and receives are counted apart, and yet overwrite these counters.
	if len(pending) == 0 || slices.ContainsFunc(works, func(w work) bool { return w.group == "0" && isPointToPoint(w) }) {
		return nil
	}
	awaited := slices.MinFunc(pending, func(a, b *snapshot.Event) int {
		return cmp.Compare(a.Operation.Completed.Value, b.Operation.Completed.Value)
	})
	number := awaited.Operation.Completed.Value + 1
	idle := counts.Where(func(e *snapshot.Event) bool { return e.Operation.Enqueued.Value < number })
	// One that timed out itself, or raised the signal, waits in another group.
	late := idle.Reporters().Minus(ranges.Union(timeouts.Reporters(), counts.Subjects(), pending.Reporters()))
	if late.IsZero() {
		return nil
	}
	f := newFinding(Straggler, progress.Pattern, progress.Happened)
	s.blameRanks(&f, late)
	f.Summary = words.Sentence(words.Ranks(late) + " never began NCCL operation " + strconv.FormatInt(number, 10))
	said := idle.Where(func(e *snapshot.Event) bool { return !e.Reporter.Ranks.Intersect(late).IsZero() }).First()
	f.Say("%s nothing pending in the default group, where %s last operation is %d.",
		ranksDo(late, "has", "have"), words.Plural(late.Len(), "its", "their"), said.Operation.Enqueued.Value)
	f.Say("%s enqueued %d, and not completed it.", ranksDo(pending.Reporters(), "has", "have"), number)
	if len(works) > 0 {
		f.Operation = works[0].operation
	}
	f.sayWorks(works)
	isOtherGroups := func(w work) bool { return w.group != "0" && w.group != "" }
	switch {
	case s.usesSubgroups() || slices.ContainsFunc(works, isOtherGroups) || !idle.Reporters().Equal(late):
		f.Basis = progress.Lead
		f.Say("The job has other groups too, and a rank may wait in one of those without having timed out.")
	case late.Len() > pending.Reporters().Len():
		f.Basis = progress.Lead
		f.Say("Only a minority began it, so the mistake may be that they made the call at all.")
	}
	s.sayAround(&f)
	f.adviseOnLate(snapshot.NCCL)
	return []finding{f}
}

func isPointToPoint(w work) bool { return w.operation.Name != "" && !w.operation.Kind().IsCollective() }

// ncclTimeouts lists what the ranks' watchdogs gave up on. All of them are reporters, so it blames none.
func ncclTimeouts(s *Scene) []finding {
	timeouts := s.Log.Of(snapshot.NCCLTimeout)
	signals := s.Log.Of(snapshot.WorkCount).Where(events.GivesUp)
	if len(timeouts)+len(signals) == 0 {
		return nil
	}
	f := newFinding(StuckInCall, progress.Lead, progress.Happened)
	f.Summary = "NCCL operations timed out, and nothing shows a culprit"
	works := firstWorks(timeouts)
	f.sayWorks(works)
	if len(works) > 1 && !slices.ContainsFunc(works, isPointToPoint) {
		first, last := works[0], works[len(works)-1]
		if behind := last.sequence - first.sequence; behind > 0 && s.areComparable(first, last) && !first.ranks.IsZero() {
			f.Say("If these are one group, %s behind, by %d %s.",
				ranksDo(first.ranks, "is", "are"), behind, words.Plural(behind, "operation", "operations"))
		}
	}
	if len(timeouts) == 0 {
		f.Quote(signals.First())
		f.Say("Those lines count in the default group only, and the timeout may be another group's.")
	}
	s.saySilent(&f)
	f.sayWaiting(s.Waiters)
	f.Advise("Get every rank's stack before the watchdog fires: `hangdump collect --job ID`, or run the job under `hangdump watch`.")
	return []finding{f}
}

func (w work) String() string {
	text := cmp.Or(w.operation.Name, "operation")
	if w.sequence >= 0 {
		text += " number " + strconv.Itoa(w.sequence)
	}
	if w.group != "" {
		text += " of group " + w.group
	}
	if in, out := w.size.in, w.size.out; in.read {
		text += fmt.Sprintf(", with %d %s in and %d out", in.value, words.Plural(int(in.value), "element", "elements"), out.value)
	}
	return text
}

// firstWorks returns each rank's earliest operation that timed out, in their order.
func firstWorks(timeouts events.Log) []work {
	var works []work
	grouped := timeouts.Where(func(e *snapshot.Event) bool { return e.Operation.Group != "" })
	described := timeouts.Where(func(e *snapshot.Event) bool { return e.Operation.Name != "" })
	// Where all lines name one group or none, and count as the world does, they are taken to be of it.
	only := ""
	if len(grouped) > 0 && !slices.ContainsFunc(timeouts, func(e *snapshot.Event) bool {
		return e.Operation.Subgroup || e.Operation.Group != "" && e.Operation.Group != grouped[0].Operation.Group
	}) {
		only = grouped[0].Operation.Group
	}
	for _, e := range slices.Concat(described, timeouts.Where(func(e *snapshot.Event) bool { return e.Operation.Name == "" })) {
		w := work{operationID{cmp.Or(e.Operation.Group, only), -1}, loggedCollective(e.Operation), e.Reporter.Ranks}
		if n, ok := e.Operation.Sequence.Exact(); ok {
			w.sequence = n
		}
		// The group is named on another line than the operation, and alike lines of many ranks are kept as one.
		for _, other := range grouped {
			if w.group != "" || other.Operation.Sequence != e.Operation.Sequence {
				continue
			}
			if both := w.ranks.Intersect(other.Reporter.Ranks); !both.IsZero() {
				works = append(works, work{operationID{other.Operation.Group, w.sequence}, w.collective, both})
				w.ranks = w.ranks.Minus(both)
			}
		}
		if !w.ranks.IsZero() || e.Reporter.Ranks.IsZero() {
			works = append(works, w)
		}
	}
	slices.SortStableFunc(works, func(a, b work) int { return cmp.Or(cmp.Compare(a.group, b.group), a.sequence-b.sequence) })

	var first []work
	seen := map[string]ranges.Set{}
	for _, w := range works {
		named := !w.ranks.IsZero()
		w.ranks = w.ranks.Minus(seen[w.group])
		seen[w.group] = ranges.Union(seen[w.group], w.ranks)
		i := slices.IndexFunc(first, func(old work) bool {
			return old.operationID == w.operationID && (w.operation.Name == "" || old.collective == w.collective)
		})
		if i >= 0 {
			first[i].ranks = ranges.Union(first[i].ranks, w.ranks)
		} else if !named || !w.ranks.IsZero() {
			first = append(first, w)
		}
	}
	return first
}
