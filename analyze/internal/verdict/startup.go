package verdict

import (
	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/words"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

func torchGroup(m *job.Member) string { return snapshot.Lookup(m.Facts, snapshot.TorchGroup) }

// startup finds ranks in MPI_Init or init_process_group, and those that never joined them.
func startup(s *Scene) []finding {
	starting := s.Waiters.Where(func(m *job.Member) bool { return m.Kind() == known.Init })
	// With NCCL a rank leaves init_process_group at once, and waits for the others in its first operation.
	unjoined := s.Outside.Where(func(m *job.Member) bool { return torchGroup(m) == snapshot.Unjoined && s.Graph.Awaited(m) })
	if len(s.Movers) > 0 || len(starting) == 0 && (len(unjoined) == 0 || !s.Waiters.Any((*job.Member).InTorch)) {
		return nil
	}
	f := newFinding(Startup, progress.Lead, progress.SymptomLasts)
	f.Operation = known.Named("init_process_group")
	if len(starting) > 0 {
		f.Operation = starting[0].Operation()
	}
	f.Summary = "The job is stuck in " + f.Operation.Name
	// Once some are past MPI_Init, a rank outside MPI may be past it too.
	if len(starting) == len(s.Waiters) {
		f.blame(s.Outside.Where(func(m *job.Member) bool { return !m.Settled && torchGroup(m) != snapshot.Joined }))
	} else {
		f.blame(unjoined)
	}
	absent := s.Gone
	if len(s.Silent) > 0 {
		absent, f.Hosts = ranges.Union(absent, s.Unread), append(f.Hosts, s.Silent...)
	}
	f.Suspects = ranges.Union(f.Suspects, absent)
	for i, class := range job.LargestFirst(f.Culprits.ByClass()) {
		if i < words.MaxListed {
			f.Say("%s not called it, and %s.", words.WhoThere(class, "has", "have"), words.Activity(class))
		}
	}
	if !s.Gone.IsZero() {
		f.Say("%s no process: never started, or ended.", words.Ranks(s.Gone)+words.Plural(s.Gone.Len(), " has", " have"))
		f.Hosts = append(f.Hosts, s.emptyHosts()...)
		f.Advise("Look in the job's output for a failed prolog, a missing file or an exit of %s.", words.Ranks(s.Gone))
	}
	if len(s.Silent) > 0 {
		f.Say("No answer came from %s.", ranges.FoldHosts(s.Silent))
		f.AdviseOn(words.ExcludeHost, "Check %s, or leave it out with --exclude.", ranges.FoldHosts(s.Silent))
	}
	f.sayWaiting(starting)
	f.sayWaiting(s.Waiters.Where(func(m *job.Member) bool { return m.Kind() != known.Init }))

	switch {
	case len(f.Culprits) > 0:
		f.Advise("See why %s not reach %s%s.", words.WhoDoes(f.Culprits, "does", "do"), f.Operation.Name, words.StartAt(f.Culprits))
	case f.Suspects.IsZero():
		f.Say("Nothing shows a rank that did not join; a large job can take minutes to start.")
		f.Advise("Check that the hosts resolve one another's names and share a network, and that %s.", s.Either(
			"the launcher's PMI (srun --mpi) suits this MPI", "all ranks have the same MASTER_ADDR, MASTER_PORT and WORLD_SIZE"))
		f.Advise("Run on each half of the hosts in turn, to find one that breaks the start.")
	}
	if !f.Suspects.IsZero() {
		f.Summary = words.Sentence(words.Ranks(f.Suspects) + " never joined " + f.Operation.Name)
		if s.Live && !s.Ambiguous && len(s.Silent) == 0 {
			f.Basis = progress.Pattern
		}
	}
	if len(f.Culprits) > 0 {
		f.Premise, f.Ranks = progress.SuspectsBlocked, f.Culprits
	}
	return []finding{f}
}

// emptyHosts returns the job's hosts that answered and run no rank, where the
// job has this one world.
func (s *Scene) emptyHosts() []string {
	if len(s.All) != len(s.Snapshot.Processes) {
		return nil
	}
	busy := map[string]bool{}
	for _, host := range s.Members.Hosts() {
		busy[host] = true
	}
	var empty []string
	for _, host := range s.Snapshot.Hosts {
		if !busy[host.Name] {
			empty = append(empty, host.Name)
		}
	}
	// A step need not use every node of its job, and no node has less than a rank.
	if len(empty) > s.Gone.Len() {
		return nil
	}
	return empty
}
