package verdict

import (
	"cmp"
	"slices"
	"strconv"

	"hangdump/analyze/internal/events"
	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/words"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// statedInLog are the rules on what the libraries of a training job say outright, the most telling first.
var statedInLog = []rule{silentPeer, unresponsive, callsDiffer, unevenTensors, absentRanks, ncclMismatch, ncclLaggards, rasLaggards}

// inferredFromLog are those that go by who printed what. Any stack of a rank that does not wait says more.
var inferredFromLog = []rule{failedToJoin, gaveUpApart, silentRanks, ncclTimeouts, peerLeft, gaveUp, stalled}

// trainingLog judges a job that is gone by its log, unless there are dumps of its Flight Recorder.
func trainingLog(s *Scene) []finding {
	if s.Live || !s.tellsOfTraining() || s.All.Any(func(m *job.Member) bool { return m.Recording != nil }) {
		return nil
	}
	if findings := s.firstOf(statedInLog); len(findings) > 0 {
		return findings
	}
	isNamed := func(m *job.Member) bool { return m.Rank >= 0 || m.PID != 0 }
	if s.Outside.Any(isNamed) || s.HasMPI() {
		return nil
	}
	return s.firstOf(inferredFromLog)
}

// trainingLogBesideStacks speaks where the stacks or the recorder show no cause.
func trainingLogBesideStacks(s *Scene) []finding {
	if !s.tellsOfTraining() || s.Live && (len(s.Movers) > 0 || len(s.Waiters) == 0) {
		return nil
	}
	if s.Live { // the log may be older than what was read, and only its watchdog's lines are about a rank's end
		return s.firstOf([]rule{ncclMismatch, ncclTimeouts})
	}
	return s.firstOf(slices.Concat(statedInLog, inferredFromLog))
}

func (s *Scene) tellsOfTraining() bool {
	return slices.ContainsFunc(s.Log, func(e *snapshot.Event) bool { return e.Operation.Library != "" })
}

// tellsOfWait reports whether the writer of a line was itself waiting for others.
func tellsOfWait(e *snapshot.Event) bool {
	return e.Kind == snapshot.WaitTimeout || e.Kind == snapshot.NCCLTimeout || events.IsLostPeer(e)
}

// openStalls returns the warnings after which their library was not seen to go on.
func (s *Scene) openStalls() events.Log {
	var open events.Log
	for _, e := range s.Log.Of(snapshot.Stall, snapshot.Resumed) {
		if e.Kind == snapshot.Stall {
			open = append(open, e)
			continue
		}
		open = open.Where(func(stall *snapshot.Event) bool {
			return stall.Operation.Library != e.Operation.Library || stall.File != e.File
		})
	}
	return open
}

// loggedWorld returns the ranks that the log shows to exist.
func (s *Scene) loggedWorld() (all ranges.Set, isStated bool) {
	size := s.Size
	for _, e := range s.Log.Of(snapshot.WorldSize) {
		size = max(size, e.Operation.GroupSize)
	}
	highest := size - 1
	for span := range ranges.Union(s.Log.Reporters(), s.Log.Subjects(), s.Members.Ranks()).Spans() {
		highest = max(highest, span.Last)
	}
	return ranges.Between(0, highest), size > highest
}

// usesSubgroups reports whether ranks gave up in a group that does not count as the world does, or in several.
func (s *Scene) usesSubgroups() bool {
	lines := s.Log.Where(func(e *snapshot.Event) bool { return events.GivesUp(e) && e.Kind != snapshot.WorkCount })
	named := lines.Where(func(e *snapshot.Event) bool { return e.Operation.Group != "" })
	return slices.ContainsFunc(lines, func(e *snapshot.Event) bool {
		return e.Operation.Subgroup || e.Operation.Group != "" && e.Operation.Group != named[0].Operation.Group
	})
}

// isMajority reports whether the ranks are more than half of all that the log shows to exist.
func (s *Scene) isMajority(ranks ranges.Set) bool {
	all, _ := s.loggedWorld()
	return 2*ranks.Len() > all.Len()
}

// hostsOf returns the hosts that the log gives for some ranks.
func (s *Scene) hostsOf(ranks ranges.Set) (hosts []string) {
	for _, e := range s.Log {
		if e.About.Ranks.Len() == 1 && ranks.Contains(e.About.Ranks.Min()) && len(e.About.Hosts) == 1 &&
			!slices.Contains(hosts, e.About.Hosts[0]) {
			hosts = append(hosts, e.About.Hosts[0])
		}
	}
	return hosts
}

func (s *Scene) blameRanks(f *finding, ranks ranges.Set) {
	f.Suspects, f.Hosts, f.Culprits = ranks, s.hostsOf(ranks), s.Among(ranks)
}

func isJoining(op snapshot.Operation) bool {
	return op.Name == snapshot.JoinGroup || op.Name == snapshot.JoinJAX || op.Name == snapshot.JoinNCCL
}

// operationWords gives "all_reduce number 12", or the best that there is of it.
func operationWords(op snapshot.Operation) string {
	text := cmp.Or(op.Name, "a collective")
	if n, ok := op.Sequence.Exact(); ok {
		text = cmp.Or(op.Name, "collective") + " number " + strconv.Itoa(n)
	}
	return text
}

// loggedOperation is the logged operation, for a finding. Only a call of the program's has a name there.
func loggedOperation(op snapshot.Operation) known.Operation {
	named := known.Operation{Library: op.Library, Name: op.Name}
	if loggedCollective(op).operation.Kind() == known.Local {
		named.Name = ""
	}
	return named
}

func ranksDo(ranks ranges.Set, one, many string) string {
	return words.Ranks(ranks) + " " + words.Plural(ranks.Len(), one, many)
}

// sayAround adds what else the log shows of the suspects, and where the others waited.
func (s *Scene) sayAround(f *finding) {
	for i, class := range job.LargestFirst(s.Outside.ByClass()) {
		switch m := class[0]; {
		case i >= words.MaxListed || words.Inside(m.Path) == "":
		case f.Suspects.Contains(m.Rank):
			f.Say("%s%s.", words.WhoDoes(class, "was", "were"), words.Inside(m.Path))
		case m.Rank < 0 && !f.Suspects.IsZero() && class.Count() <= f.Suspects.Len():
			f.Say("A stack without a rank, which may be a suspect's, is%s.", words.Inside(m.Path))
		}
	}
	for _, e := range s.Log.UntilEnd().Of(snapshot.Detail) {
		if events.Fact(e, snapshot.EventException) != "" && !e.Reporter.Ranks.Intersect(f.Suspects).IsZero() {
			f.Quote(e)
			f.Urge("Start with that exception: a rank that catches one and goes on may leave a collective out.")
			break
		}
	}
	f.sayWaiting(s.Waiters)
}

const adviseStacks = "Get every rank's stack while the job hangs: `hangdump collect --job ID`, or run it under `hangdump watch`."

// adviseSameCalls gives the next steps for a mismatch. Where there are stacks, a note gives the likely reasons.
func (s *Scene) adviseSameCalls(f *finding) {
	f.Advise("Every rank of a group must make the same collectives in the same order%s.", words.StartAt(s.Waiters))
	if len(s.Waiters) == 0 {
		f.Advise("Look for a save or a log call that only some ranks make, for uneven inputs (drop_last=True or Join), " +
			"and for an exception that one rank swallows.")
	}
}

// adviseOnLate gives the next steps for ranks that did not come to a collective.
func (f *finding) adviseOnLate(library snapshot.Library) {
	who := cmp.Or(words.Party(snapshot.Party{Ranks: f.Suspects, Hosts: f.Hosts}), "the ranks that are not listed")
	f.AdviseOn(words.FindError, "See what %s did last, in %s own output%s.",
		who, words.Plural(max(f.Suspects.Len(), len(f.Hosts)), "its", "their"), words.StartAt(f.Culprits))
	switch {
	case library == snapshot.JAX || library == snapshot.Horovod:
		f.Advise("Every process must make the same collectives: look for a branch on the rank, and for one that has fewer batches.")
	case f.Suspects.Equal(ranges.Of(0)):
		f.Advise("If rank 0 alone saves, evaluates or uploads, make that shorter or raise the timeout of init_process_group.")
	default:
		f.Advise("The usual causes are a DataLoader that is stuck, " +
			"fewer batches than the others have (drop_last=True or Join), and an exception that is swallowed.")
	}
	f.Advise(adviseStacks)
}

// adviseOnJoining gives the next steps for a start that failed.
func (f *finding) adviseOnJoining(op snapshot.Operation) {
	if !f.Suspects.IsZero() {
		f.AdviseOn(words.FindError, "See whether %s started, and what %s before %s: a download or an error there holds all others up.",
			words.Ranks(f.Suspects), words.Plural(f.Suspects.Len(), "it did", "they did"), op.Name)
	}
	switch op.Library {
	case snapshot.JAX:
		f.Advise("Check that as many processes start as num_processes says, each with its own process_id, " +
			"and that all can reach coordinator_address.")
	case snapshot.NCCL:
		f.Advise("Set NCCL_SOCKET_IFNAME to an interface that all hosts share, and check that no firewall stands between them.")
	default:
		f.Advise("Check that as many ranks start as the world size says, and that all can reach MASTER_ADDR; " +
			"with several interfaces, set GLOO_SOCKET_IFNAME or NCCL_SOCKET_IFNAME.")
	}
}
