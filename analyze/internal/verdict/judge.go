package verdict

import (
	"cmp"
	"slices"
	"sync"

	"hangdump/analyze/internal/events"
	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/waitfor"
	"hangdump/collect/snapshot"
)

// A Scene is a world with its wait-for graph, its log, and the judge's assessment.
type Scene struct {
	*job.World
	*progress.Assessment
	Graph *waitfor.Graph
	Log   events.Log
	// Oddity returns the ranks that are in another phase of their call than their class, or nil.
	Oddity func() *job.Oddity

	kin    *kin      // nil unless it is a parent or a child
	opaque job.Group // waiters of whom the graph does not know what they wait for
}

// A rule returns the findings of its kind, if there are any.
type rule func(*Scene) []finding

// failures win over all else. The first that finds something is the verdict.
var failures = []rule{
	startupInLog,
	raised,
	crash,
	uncaught,
	jobEnded,
	stopped,
	trainingLog,
	startup,
	unanswered,
	deadLink,
	lostMessages,
}

// causes are all tried. Of two findings with one link, the earlier rule's comes first.
var causes = []rule{
	inProcessGroups,
	fanIn,
	messageMismatch,
	deadlock,
	unevenShares,
	earlyExit,
	exiting,
	mismatch,
	holdUp,
	acrossWorlds,
}

// fallbacks speak when no cause stands. The last always finds something.
var fallbacks = []rule{
	windowPollers,
	spinners,
	progressing,
	unreachable,
	spin,
	trainingLogBesideStacks,
	loneTraceback,
	ownError,
	peerLost,
	failingCall,
	undelivered,
	lockedInCall,
	allBegun,
	stuckInCall,
	gpuWaits,
	firstExit,
	unknown,
}

// NewScene builds a world's graph, and has its progress assessed.
func NewScene(w *job.World) *Scene {
	s := &Scene{World: w, Graph: waitfor.New(w), Log: events.Of(w.Events)}
	s.Assessment = progress.Assess(w, s.Graph)
	s.Oddity = sync.OnceValue(func() *job.Oddity { return w.FindOddity(s.Waiters) })
	s.opaque = s.Waiters.Where(s.Graph.Opaque)
	return s
}

// Judge returns the world's verdicts, the main one first. There is at least one.
func (s *Scene) Judge() []Verdict {
	findings := s.firstOf(failures)
	if len(findings) == 0 {
		findings = s.causes()
	}
	if len(findings) == 0 {
		findings = s.firstOf(fallbacks)
	} else if findings[0].Link != progress.Read && len(s.Silent) > 0 {
		// A guess among the ranks that were read does not explain them as well as a silent host does.
		findings = append(unreachable(s), findings...)
	}
	s.compareLoggedCalls(&findings[0])
	verdicts := make([]Verdict, len(findings))
	for i, f := range findings {
		verdicts[i] = Verdict{f.Conclusion, s.Rate(f.Claim), f.Text}
	}
	return verdicts
}

func (s *Scene) firstOf(rules []rule) []finding {
	for _, rule := range rules {
		if findings := rule(s); len(findings) > 0 {
			return findings
		}
	}
	return nil
}

func (s *Scene) causes() []finding {
	var all []finding
	for _, rule := range causes {
		all = append(all, rule(s)...)
	}
	slices.SortStableFunc(all, func(a, b finding) int { return cmp.Compare(a.Link, b.Link) })
	var kept []finding
	for _, f := range all {
		// A fan-in is also a cycle, and one blame for a rank is enough.
		covers := func(better finding) bool {
			return !better.Suspects.Intersect(f.Suspects).IsZero() || !better.explains.Intersect(f.Suspects).IsZero()
		}
		if slices.ContainsFunc(kept, covers) {
			continue
		}
		if f.Link == progress.Guessed && len(kept) > 0 {
			f.Link = progress.Alternative
		}
		kept = append(kept, f)
	}
	kept = slices.DeleteFunc(kept, func(f finding) bool { return !s.Stands(f.Claim) })
	if len(kept) > 0 {
		s.blameLeavers(&kept[0])
		s.sayMeanwhile(&kept[0])
	}
	return kept
}

// OwnLog returns the events of a kind from the ends of this world's logs.
func (s *Scene) OwnLog(kind snapshot.EventKind) events.Log {
	// A log that was read by itself does not say which of several runs it is of.
	return events.Of(s.Snapshot.Events).Where(func(e *snapshot.Event) bool {
		return e.Kind == kind && (e.World == s.Name || e.World == "" && len(s.Snapshot.Worlds) < 2)
	})
}
