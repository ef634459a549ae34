package verdict

import (
	"cmp"
	"slices"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/words"
	"hangdump/collect/snapshot"
)

// lockChain follows a mutex to its owner, to the owner of the mutex that it
// wants, and so on. The chain begins with the waiting thread.
func (s *Scene) lockChain(m *job.Member) (chain []job.Thread, cycle bool) {
	threads := m.Threads(s.Paths)
	for t := s.holder(m); ; {
		chain = append(chain, t)
		if t.Block == nil || t.Block.Kind != snapshot.OnMutex || t.Block.Owner == 0 || !t.Steady {
			return chain, false
		}
		isOwner := func(other job.Thread) bool { return other.TID == t.Block.Owner }
		if slices.ContainsFunc(chain, isOwner) {
			return chain, true
		}
		owner := slices.IndexFunc(threads, isOwner)
		if owner < 0 {
			return chain, false
		}
		t = threads[owner]
	}
}

func (s *Scene) lockCycle(m *job.Member) bool {
	_, cycle := s.lockChain(m)
	return cycle
}

func (s *Scene) describeLock(f *finding) {
	m := f.Culprits[0]
	chain, cycle := s.lockChain(m)
	first, last := chain[0], chain[len(chain)-1]
	if first.OnPythonsLock() {
		s.describePythonWait(f, first)
		return
	}
	block := blockOf(first)
	f.Summary = words.Sentence(words.WhoDoes(f.Culprits, "waits", "wait") + " for a lock")
	subject := words.WhoThere(f.Culprits[:1], "waits", "")

	if block.Kind == snapshot.OnFileLock {
		f.Say("%s for a lock%s%s.", subject, object(block), words.At(first.Path))
		if block.Owner != 0 {
			f.Say("Process %d (%s) holds it.", block.Owner, cmp.Or(block.OwnerName, "name not known"))
			f.Advise("See why process %d keeps the lock.", block.Owner)
		} else {
			f.Advise("Its holder is not on this host: look for another job that has the file open, or a stale lock on the server.")
		}
		s.sayVictims(f, s.Waiters)
		return
	}

	f.Say("%s for a mutex%s.", subject, words.Inside(first.Path))
	for i, owner := range chain[1:min(len(chain), words.MaxListed)] {
		doing := words.ThreadActivity(owner, 1)
		if cycle || i+2 < len(chain) {
			doing = "waits for another mutex" + words.Inside(owner.Path)
		}
		f.Say("Its owner is %s, which %s.", words.Thread(owner), doing)
	}
	if cycle { // which no other thread can break
		f.Premise, f.Ranks = progress.RanksWait, nil
	}
	switch {
	case cycle && len(chain) == 1:
		f.Summary = words.Sentence(words.WhoDoes(f.Culprits, "waits", "wait") + " for a mutex that the same thread owns")
		f.Advise("The thread takes the mutex twice; find the outer lock in its stack (--full).")
	case cycle:
		f.Summary = "A cycle of locks among the threads of " + words.Who(f.Culprits)
		f.Say("That one's owner is thread %d: a cycle.", last.Block.Owner)
		f.Advise("Take the mutexes in the same order in every thread: compare %s with %s.", words.Spot(first.Path.OwnFrame()), words.Spot(last.Path.OwnFrame()))
	case len(chain) > 1:
		f.Advise("See why %s keeps the mutex%s.", words.Thread(last), words.At(last.Path))
	default:
		f.Advise("The lock's owner could not be read; look for it among the other threads (--full).")
	}
	s.sayVictims(f, s.Waiters)
}
