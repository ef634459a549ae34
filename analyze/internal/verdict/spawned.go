package verdict

import (
	"slices"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/waitfor"
	"hangdump/analyze/internal/words"
	"hangdump/collect/snapshot"
)

// A kin is the world that has spawned a scene's, or that this one has spawned.
type kin struct {
	*Scene
	name, ownName string    // "the parent" and "the child", in some order
	waiting       job.Group // its ranks that wait for this world's
}

// Relate tells a world and the only one that it has spawned of each other, before they are judged.
func Relate(parent, child *Scene) {
	parent.kin = &kin{child, "the child", "the parent", child.Waiters.Where(waitsAbroad)}
	child.kin = &kin{parent, "the parent", "the child", parent.Waiters.Where(waitsAbroad)}
}

// isAbroad holds for a communicator that reaches outside the world: only its members are not known.
func isAbroad(c *snapshot.Comm) bool { return c != nil && c.Members.IsZero() && !waitfor.IsWorld(c) }

func waitsAbroad(m *job.Member) bool {
	w := waitfor.First(m)
	return w != nil && isAbroad(w.Comm)
}

// Defers reports whether the world only waits for its parent or child, which tells more.
func (s *Scene) Defers() bool {
	return s.kin != nil && len(s.kin.waiting) == 0 && len(s.kin.kin.waiting) > 0
}

// acrossWorlds judges the waits between a parent and its child. Which rank a
// wait is for is not read, so it goes by what all ranks of the other world do.
func acrossWorlds(s *Scene) []finding {
	if s.kin == nil {
		return nil
	}
	own, theirs := s.kin.kin.waiting, s.kin.waiting
	f := newFinding(StuckInCall, progress.Lead, progress.RanksWait)
	switch {
	case len(own) > 0:
		// Its other ranks have not left early: they may have no part in this.
		f.Ranks, f.explains = own, s.Waiters.Where(isFinalizing).Ranks()
		s.sayWaitsFor(&f, own, theirs)
	case len(theirs) == 0:
		return nil
	case len(s.Members) > 0 && len(s.Waiters.Where(isFinalizing)) == len(s.Members):
		f.Kind, f.Premise, f.Ranks = EarlyExit, progress.CallsConflict, s.Members
		f.Summary = words.Sentence(s.kin.ownName + " left early")
		f.blame(s.Members)
		f.Say("In %s, %s in MPI_Finalize%s.", s.kin.ownName, words.WhoDoes(s.Members, "is", "are"), words.At(s.Members[0].Path))
		f.sayIn(s.kin.name, theirs)
		if !f.sayLyingAbroad(theirs, s.kin.name) {
			f.Advise("Look in %s for the missing other side of %s%s.", s.kin.ownName, words.Operation(theirs[0]), words.At(theirs[0].Path))
		}
	case len(s.Outside) > 0 && len(s.Waiters) == 0 && len(s.Movers) == 0:
		f.Kind, f.Premise, f.Ranks = Straggler, progress.SuspectsBusy, s.Outside
		f.Summary = words.Sentence(s.kin.ownName + " holds " + s.kin.name + " up")
		f.blame(s.Outside)
		class := job.LargestFirst(s.Outside.ByClass())[0]
		f.Say("In %s, %s %s.", s.kin.ownName, words.Who(class), words.Activity(class))
		f.sayIn(s.kin.name, theirs)
		f.Advise("See why %s does not come back to MPI%s.", s.kin.ownName, words.StartAt(s.Outside))
	default:
		return nil // its own ranks' waits tell
	}
	return []finding{f}
}

func (s *Scene) sayWaitsFor(f *finding, own, theirs job.Group) {
	f.Summary = words.Sentence(s.kin.ownName + " waits for " + s.kin.name)
	f.sayIn(s.kin.ownName, own)
	if len(theirs) == 0 {
		f.Advise("The cause lies in %s; see its finding.", s.kin.name)
		return
	}
	f.Summary = "The parent and the child wait for each other"
	f.sayIn(s.kin.name, theirs)
	if f.sayLyingAbroad(own, s.kin.ownName) {
		f.blame(own)
		return
	}
	onlyReceives := func(m *job.Member) bool {
		return !slices.ContainsFunc(m.Waits, func(w snapshot.Wait) bool {
			return isAbroad(w.Comm) && waitfor.Current(m, &w) && !waitfor.Receives(&w)
		})
	}
	both := slices.Concat(own, theirs)
	unexplained := func(m *job.Member) bool {
		return !onlyReceives(m) || slices.ContainsFunc(m.Held().Unreceived, func(u snapshot.Message) bool { return isAbroad(u.Comm) })
	}
	if both.Any(unexplained) || !s.allWait() || !s.kin.allWait() {
		f.Advise("See that these calls belong together; %s.", words.Compare(own, theirs))
		return
	}
	f.Kind, f.Summary = Deadlock, "Deadlock between the parent and the child"
	f.blame(own)
	if !both.Any(func(m *job.Member) bool { return !m.Proven || m.Threaded }) {
		f.Basis = progress.Pattern
	}
	f.Advise("Each receives before the other sends; %s.", words.Compare(own, theirs))
}

// allWait reports whether no rank of the world can still send.
func (s *Scene) allWait() bool {
	return s.Unread.IsZero() && len(s.Waiters) == len(s.Members) && s.Sign == progress.NoSign
}

func (f *finding) sayIn(world string, waiting job.Group) {
	class := job.LargestFirst(waiting.ByClass())[0]
	if f.Operation.Name == "" {
		f.Operation = class[0].Operation()
	}
	f.Say("In %s, %s for the other world in %s%s.", world, words.WhoDoes(class, "waits", "wait"), words.Doing(class), words.At(class[0].Path))
}

// sayLyingAbroad makes the finding a mismatch, if a message from the other world has another tag than a receive wants.
func (f *finding) sayLyingAbroad(waiting job.Group, world string) bool {
	for _, m := range waiting {
		w := waitfor.First(m)
		for i, u := range m.Held().Unreceived {
			if waitfor.Receives(w) && isAbroad(u.Comm) && waitfor.Compare(w.Envelope(), u.Envelope).Tag == waitfor.No {
				f.Kind, f.Summary = MessageMismatch, "A message between the parent and the child has another tag than its receive"
				f.Lead(0, "In %s, rank %d waits for %s. %s unreceived.", world, m.Rank, words.Tag(w), words.Sentence(words.Lying(&m.Queues.Unreceived[i])))
				f.Advise("The tags differ: compare the receive%s with the other world's send.", words.At(m.Path))
				return true
			}
		}
	}
	return false
}
