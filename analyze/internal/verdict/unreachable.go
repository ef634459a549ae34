package verdict

import (
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/words"
	"hangdump/collect/ranges"
)

// unreachable blames the hosts that did not answer, when the ranks that were
// read wait and none of them explains it.
func unreachable(s *Scene) []finding {
	if len(s.Silent) == 0 || len(s.Waiters) == 0 {
		return nil
	}
	awaited := s.Graph.AwaitedUnread()
	if awaited.IsZero() && len(s.opaque) == 0 {
		return nil
	}
	hosts := ranges.FoldHosts(s.Silent)
	f := newFinding(Unreachable, progress.Lead, progress.RanksWait)
	f.Summary, f.Hosts, f.Suspects = "The waits end at "+hosts+", which does not answer", s.Silent, s.Unread
	if !s.Unread.IsZero() {
		f.Basis = progress.Pattern
	}
	if s.Unread.IsZero() {
		f.Say("No answer came from %s.", hosts)
	} else {
		f.Say("No answer came from %s, so %s could not be read.", hosts, words.Ranks(s.Unread))
	}
	s.sayVictims(&f, s.Waiters)
	f.Advise("Check %s (`scontrol show node`, ping), and tell your administrators. Silence does not say whether it is down or only cut off.", hosts)
	f.AdviseOn(words.ExcludeHost, "Run again with --exclude=%s.", hosts)
	return []finding{f}
}
