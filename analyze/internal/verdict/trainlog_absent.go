package verdict

import (
	"slices"
	"strings"

	"hangdump/analyze/internal/events"
	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/words"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// absentRanks finds the ranks of which a library says that they did not come.
func absentRanks(s *Scene) []finding {
	lines := slices.Concat(s.Log.Of(snapshot.WaitTimeout), s.openStalls()).Where(func(e *snapshot.Event) bool {
		// NCCL's report of who lags counts within a group.
		return !e.About.Ranks.IsZero() && (e.Operation.Library != snapshot.NCCL || !s.usesSubgroups())
	})
	if len(lines) == 0 {
		return nil
	}
	// Where one group waits for a rank that waits in another, the cause is at the end.
	endsThere := func(e *snapshot.Event) bool { return !e.About.Ranks.Minus(s.waitingElsewhere(e.Operation)).IsZero() }
	first := lines[max(0, slices.IndexFunc(lines, endsThere))]
	op := first.Operation
	lines = lines.Where(func(e *snapshot.Event) bool { return sameWait(e.Operation, op) })
	absent, elsewhere := lines.Subjects(), s.waitingElsewhere(op)
	if isJoining(op) { // one that timed out there itself has only come late, or cannot reach the others
		joined := s.Log.Where(func(e *snapshot.Event) bool { return tellsOfWait(e) && isJoining(e.Operation) })
		absent = absent.Minus(joined.Reporters())
	}
	if absent.IsZero() {
		return nil
	}

	f := newFinding(Straggler, progress.Pattern, progress.Happened)
	f.Operation = loggedOperation(op)
	if !absent.Minus(elsewhere).IsZero() {
		absent = absent.Minus(elsewhere)
	} else {
		f.Kind, f.Basis = CollectiveMismatch, progress.Lead
	}
	s.blameRanks(&f, absent)
	f.Summary = words.Sentence(words.Ranks(absent) + " did not come to " + operationWords(op))
	f.Quote(first)
	arrived := first.Count
	if all, isStated := s.loggedWorld(); arrived == 0 && (isStated || len(s.Log.Of(snapshot.CleanedUp)) > 0) {
		arrived = all.Minus(absent).Len()
	}
	switch {
	case op.Name == snapshot.LeaveJAX:
		f.Kind, f.Basis, f.Suspects, f.Hosts, f.Culprits = EarlyExit, progress.Lead, ranges.Set{}, nil, nil
		f.Summary = "Some processes ended while " + words.Ranks(absent) + " still ran"
		f.Advise("Look for an error in the output of the processes that came to that barrier first.")
		return []finding{f}
	case op.Library == snapshot.Horovod:
		f.Summary = words.Sentence(ranksDo(absent, "has", "have") + " not submitted the tensors that the others wait for")
		f.Say("%s %s.", ranksDo(first.About.Ranks, "lacks", "lack"), tensorWords(op))
	case op.GroupSize > first.Count+first.About.Ranks.Len() && first.Count > 0:
		f.Say("Only %s of %s came, so more are missing than the message names.", words.Number(first.Count), words.Number(op.GroupSize))
	case op.Name == snapshot.JoinGroup:
		f.Say("That key is where %s would have left its address. Later ranks may be missing too.", words.Ranks(first.About.Ranks))
	}
	if first.Kind == snapshot.Stall {
		f.Basis = progress.Lead
		f.Say("That is only a warning, and a slow rank causes it too.")
	}
	if arrived > 0 && arrived < absent.Len() && !isJoining(op) {
		f.Basis = progress.Lead
		f.Say("Only a minority came, so the mistake may be that they made the call at all.")
	}
	s.sayAround(&f)
	if place := events.Fact(first, snapshot.EventPlace); place != "" {
		f.Say("The others waited at %s.", place)
	}
	switch {
	case f.Kind == CollectiveMismatch:
		f.Summary = words.Sentence(ranksDo(absent, "waits", "wait") + " elsewhere, and did not come to " + operationWords(op))
		s.adviseSameCalls(&f)
	case op.Name == snapshot.JoinNCCL:
		f.Kind = Startup
		f.Say("The others waited in the group's first collective, in which its rank 0 gives them NCCL's id.")
		f.adviseOnLate(op.Library)
	case isJoining(op):
		f.Kind, f.Summary = Startup, words.Sentence(words.Ranks(absent)+" never joined "+op.Name)
		f.adviseOnJoining(op)
	default:
		f.adviseOnLate(op.Library)
	}
	return []finding{f}
}

func sameWait(a, b snapshot.Operation) bool {
	return a.Library == b.Library && a.Name == b.Name && a.Group == b.Group
}

// waitingElsewhere returns the ranks that are known to wait in another operation or group.
func (s *Scene) waitingElsewhere(op snapshot.Operation) ranges.Set {
	if op.Name == "" || op.Name == snapshot.JoinNCCL { // which may be part of any operation
		return ranges.Set{}
	}
	logged := s.Log.Where(func(e *snapshot.Event) bool {
		return tellsOfWait(e) && e.Operation.Name != "" && !sameWait(e.Operation, op) && op.Group == ""
	})
	named := s.Log.Of(snapshot.WaitTimeout).Where(func(e *snapshot.Event) bool { return sameWait(e.Operation, op) }).Subjects()
	seen := s.Waiters.Where(func(m *job.Member) bool {
		// The recorder's analyser gives a stack only for those that came, so a rank that it names and shows is in two groups.
		return m.Operation().Name != op.Name || op.Group != "" && named.Contains(m.Rank)
	})
	return ranges.Union(logged.Reporters(), seen.Ranks())
}

func tensorWords(op snapshot.Operation) string {
	return strings.Replace(op.Shape, " ...", " and more", 1)
}

// unevenTensors finds Horovod's ranks that each lack what others have submitted.
func unevenTensors(s *Scene) []finding {
	lines := s.Log.Of(snapshot.Stall, snapshot.WaitTimeout).Where(func(e *snapshot.Event) bool {
		return e.Operation.Library == snapshot.Horovod && !e.About.Ranks.IsZero()
	})
	if len(lines) < 2 {
		return nil
	}
	// A late rank lacks all that any other lacks. A list that was cut short may hide what two have in common.
	slices.SortStableFunc(lines, func(a, b *snapshot.Event) int { return a.About.Ranks.Len() - b.About.Ranks.Len() })
	few, many := lines[0], lines[len(lines)-1]
	tensors := strings.Split(few.Operation.Shape, ", ")
	isShared := func(tensor string) bool { return slices.Contains(tensors, tensor) }
	overlap := slices.ContainsFunc(strings.Split(many.Operation.Shape, ", "), isShared)
	isCut := strings.HasSuffix(few.Operation.Shape, "...") != strings.HasSuffix(many.Operation.Shape, "...")
	if overlap || isCut || !few.About.Ranks.Intersect(many.About.Ranks).IsZero() {
		return nil
	}
	f := newFinding(CollectiveMismatch, progress.Lead, progress.Happened)
	f.Summary = "Ranks have submitted different tensors to Horovod"
	if few.About.Ranks.Len() < many.About.Ranks.Len() {
		s.blameRanks(&f, few.About.Ranks)
		f.Summary = words.Sentence(ranksDo(f.Suspects, "has", "have") + " submitted other tensors to Horovod than the rest")
	}
	for _, e := range lines[:min(len(lines), words.MaxListed)] {
		f.Say("%s %s.", ranksDo(e.About.Ranks, "lacks", "lack"), tensorWords(e.Operation))
	}
	f.Quote(few)
	f.Advise("Every rank must submit tensors of the same names: look for a branch on the rank, and for one that has fewer batches.")
	return []finding{f}
}

// unresponsive finds the processes from which a library's monitor has no answer.
func unresponsive(s *Scene) []finding {
	lines := s.lastRAS(s.Log.Of(snapshot.Unresponsive))
	if len(lines) == 0 {
		return nil
	}
	f := newFinding(Unreachable, progress.Lead, progress.Happened)
	f.Suspects = lines.Subjects()
	for _, e := range lines {
		f.Hosts = append(f.Hosts, e.About.Hosts...)
	}
	slices.Sort(f.Hosts)
	f.Hosts = slices.Compact(f.Hosts)
	who, n := words.Party(lines[0].About), max(len(lines), f.Suspects.Len())
	switch {
	case len(lines) > 1 && f.Suspects.IsZero():
		who = words.Number(n) + " processes on " + ranges.FoldHosts(f.Hosts)
	case len(lines) > 1:
		who = words.Party(snapshot.Party{Ranks: f.Suspects, Hosts: f.Hosts})
	case who == "":
		who = "a process"
	}
	monitor := map[snapshot.Library]string{snapshot.NCCL: "NCCL's RAS", snapshot.JAX: "JAX's coordinator"}[lines[0].Operation.Library]
	f.Summary = words.Sentence(who + words.Plural(n, " does", " do") + " not answer " + monitor)
	f.QuoteSome(lines.Where(hasText))
	f.Say("A thread of the library answers for each process, so one that is silent has ended, is stopped, or is cut off.")
	f.AdviseOn(words.FindError, "See whether %s still %s, and look at the last output and the node's kernel log.",
		who, words.Plural(n, "runs", "run"))
	return []finding{f}
}

func hasText(e *snapshot.Event) bool { return e.Text != "" }
