package verdict

import (
	"slices"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/waitfor"
	"hangdump/analyze/internal/words"
)

// lostMessages is undelivered where breakpoints show that the messages had time to arrive.
// Then the ranks' places follow from the loss, and say nothing of their code.
func lostMessages(s *Scene) []finding {
	lasted := func(t waitfor.Transit) bool { return t.To.Proven && (t.From.Proven || isFinalizing(t.From)) }
	if s.Sign != progress.NoSign || len(s.Silent) > 0 || !slices.ContainsFunc(s.Graph.Undelivered(), lasted) {
		return nil
	}
	return undelivered(s)
}

// undelivered finds awaited messages that were sent, and have not arrived.
func undelivered(s *Scene) []finding {
	transits := s.Graph.Undelivered()
	if len(transits) == 0 {
		return nil
	}
	f := newFinding(StuckInCall, progress.Lead, progress.RanksWait)
	f.Summary, f.Transport = "Messages were sent and have not arrived", true
	for i, t := range transits {
		f.Ranks = append(f.Ranks, t.To)
		if i < words.MaxListed {
			f.Say("%s %s %s on %s, which %s not seen.", words.WhoThere(job.Group{t.From}, "has sent", ""), words.Number(t.Count),
				words.Plural(t.Count, "message", "messages"), words.CommName(t.Comm), words.WhoThere(job.Group{t.To}, "has", ""))
		}
	}
	if more := len(transits) - words.MaxListed; more > 0 {
		f.Say("So it is between %s more %s of ranks.", words.Number(more), words.Plural(more, "pair", "pairs"))
	}
	f.Ranks = slices.Compact(f.Ranks)
	f.sayWaiting(f.Ranks)
	f.Say("MPI's own counters show this, so the transport may be at fault, rather than the program.")
	f.Advise("Try another transport, or other nodes; if either cures it, tell your administrators.")
	return []finding{f}
}
