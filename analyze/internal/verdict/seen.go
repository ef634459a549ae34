package verdict

import (
	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/words"
	"hangdump/collect/ranges"
)

const askForStacks = "Get every rank's stack while the job hangs: `hangdump collect --job ID`."

// seesAll reports whether there is a whole stack of every rank. Where a dump does not give the
// size of its job, ranks from 0 up without a gap are taken for all.
func (s *Scene) seesAll() bool {
	n := s.Members.Count()
	switch {
	case s.Live:
		return s.Unread.IsZero()
	case s.Size > 0:
		return n == s.Size
	}
	isWhole := !s.All.Any((*job.Member).Headless)
	return n > 1 && isWhole && s.Members.Ranks().Equal(ranges.Between(0, n-1)) && s.Graph.AwaitedUnread().IsZero()
}

// doubtSize says what seesAll has taken for granted.
func (s *Scene) doubtSize(f *finding) {
	if !s.Live && s.Size == 0 {
		f.Say("If the job has more than these %s ranks, the cause may lie in one that was not seen.", words.Number(s.Members.Count()))
	}
}

// askForMissing asks for the stacks that a dump lacks, and first for those that its waits lead to.
func (s *Scene) askForMissing(f *finding) {
	awaited := s.Graph.AwaitedUnread()
	switch {
	case !awaited.IsZero() && !s.Live:
		f.Say("The waits lead to %s, whose stack is not in the input.", words.Ranks(awaited))
		f.Say("MPICH counts a request's peer within its communicator, which is here taken to be MPI_COMM_WORLD.")
		f.Advise("See what %s %s: such a list is printed only by a rank that waits in MPI. `hangdump collect --job ID` gets its stack.",
			words.Ranks(awaited), words.Plural(awaited.Len(), "does", "do"))
	case s.All.Any((*job.Member).Headless):
		f.Advise("Get whole stacks, with their innermost frames, while the job hangs: `hangdump collect --job ID`.")
	default:
		f.Say("The cause may lie in a rank that was not seen.")
		f.Advise(askForStacks)
	}
}
