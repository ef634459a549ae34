package verdict

import (
	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/words"
	"hangdump/symbolize/known"
)

// progressing describes the signs of life, if there are any.
func progressing(s *Scene) []finding {
	f := newFinding(Progressing, progress.Pattern, progress.JobMoves)
	f.Summary = "The job seems to make progress"
	switch s.Sign {
	case progress.NoSign:
		return nil
	case progress.CallsReturn:
		f.Summary = "The job is not hung: it makes progress"
		f.Say("%s completed %s within %s.", words.Who(s.Movers), s.Either("MPI calls", "operations"), words.Span(s.Watched))
		if len(s.Still) > 0 {
			f.Summary = words.Sentence(words.WhoDoes(s.Movers, "makes", "make") + " progress, while " + words.WhoDoes(s.Still, "waits", "wait"))
			f.sayWaiting(s.Waiters)
			f.Operation = known.Operation{}
		}
	case progress.DataMoves:
		way := "shared memory or sockets"
		if s.Members.Any(func(m *job.Member) bool { return m.RDMA }) {
			way = "RDMA ports"
		}
		f.Say("The stacks stayed the same for %s, but data moved through the ranks' %s.", words.Span(s.Watched), way)
		if len(s.Still) > 0 {
			f.Say("No waiting call returned in that time, so this may be one long transfer.")
		}
	case progress.StacksChange:
		f.Say("Nothing waits %s, and %s moved from function to function.", s.Either("in MPI", "for another process"), words.Who(s.Wanderers()))
	}
	f.Advise("If it gives no output, it is slow or in a loop that does not end: check its own step counter, or collect again later and compare.")
	return []finding{f}
}

// spinners finds ranks that keep making calls by which no other rank gets on.
func spinners(s *Scene) []finding {
	culprits := s.Spinners()
	if len(culprits) == 0 {
		return nil
	}
	f := newFinding(Straggler, progress.Lead, progress.SuspectsBusy)
	f.blame(culprits)
	f.Summary = words.Sentence(words.WhoDoes(culprits, "holds", "hold") + " the others up")
	subject := words.WhoThere(culprits, "keeps", "keep")
	if culprits[0].OnlyOneSided {
		f.Say("%s making one-sided calls%s, as a loop does that waits for a flag in a window.", subject, words.Inside(culprits[0].Path))
	} else {
		f.Say("%s making %s%s, and these let no other rank make progress.", subject, s.Either("MPI calls", "calls"), words.Inside(culprits[0].Path))
	}
	s.sayVictims(&f, s.Waiters)
	f.Advise("See what should end that loop, and whether a rank that now waits was to do it%s.", words.StartAt(culprits))
	return []finding{f}
}

// sayMeanwhile adds the signs of life that a cause stands beside.
func (s *Scene) sayMeanwhile(f *finding) {
	switch s.Sign {
	case progress.CallsReturn:
		f.Say("Meanwhile %s.", words.WhoDoes(s.Movers, "still makes progress", "still make progress"))
	case progress.DataMoves:
		f.Say("Meanwhile data still moves between some ranks.")
	default:
	}
}
