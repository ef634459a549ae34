package progress

import (
	"slices"

	"hangdump/analyze/internal/job"
)

// Confidence says how far a finding can be trusted.
type Confidence string

// The levels of confidence.
const (
	Certain  Confidence = "certain"
	Likely   Confidence = "likely"
	Possible Confidence = "possible"
)

func lesser(a, b Confidence) Confidence {
	if a == Possible || b == Certain {
		return a
	}
	return b
}

// A Claim is what a rule says of its own finding. The zero value is a mere lead.
type Claim struct {
	Basis   Basis
	Link    Link
	Premise Premise
	// Ranks are those whose staying where they are the finding rests on.
	Ranks job.Group
	// Inescapable says that no other thread, timer or child of theirs could end their wait.
	Inescapable bool
}

// Basis says how much the evidence shows, if the premise holds.
type Basis uint8

// The bases, the weakest first.
const (
	Lead    Basis = iota // it has another reading
	Pattern              // it has no other likely reading
	Proof
)

// Link says what ties the victims to the suspects. Findings are ordered by it.
type Link uint8

// The links, the strongest first.
const (
	Read        Link = iota // their waits, or a fact such as a signal
	Guessed                 // the pattern of the stacks
	Alternative             // the same, and another finding may explain the pattern
)

// Premise says what must be true of the job's future for a finding to hold.
type Premise uint8

// The premises.
const (
	RanksWait       Premise = iota // the waiting ranks stay in their calls
	CallsConflict                  // the same, of calls that can never match, whatever other ranks do
	WaitsFormACycle                // the same, of a cycle of waits that were read
	SuspectsBlocked                // the suspects stay in a sleep that only something else can end
	SuspectsBusy                   // the suspects never finish what they are doing
	SymptomLasts                   // what was seen is no passing state
	JobMoves                       // all ranks that wait get on
	Happened                       // none: it has happened already
)

// A Rating is the judge's word on a claim.
type Rating struct {
	Confidence Confidence
	// Doubt is what made a finding only possible, if it is a doubt about some rank.
	Doubt Doubt
	// LookLonger says that a longer look at the job could change the finding.
	LookLonger bool
}

// Rate caps a claim by all that was not proven.
func (a *Assessment) Rate(c Claim) Rating {
	own := [...]Confidence{Lead: Possible, Pattern: Likely, Proof: Certain}[c.Basis]
	r := Rating{Confidence: lesser(own, a.ceiling(c))}
	if c.Premise <= SuspectsBusy && a.world.Live {
		lowering := slices.Concat(inMotion, wakers, unproven)
		if c.Inescapable {
			lowering = slices.Concat(inMotion, unproven)
		}
		if row, member := a.firstRow(c.Ranks, lowering); member != nil {
			r.Confidence = lesser(r.Confidence, lowering[row].ceiling)
			if lowering[row].ceiling == Possible {
				r.Doubt = a.doubt(member, lowering[row])
			}
		}
	}
	r.LookLonger = a.brief() && len(a.world.Members) > 0 && a.couldChange(c, r)
	return r
}

// ceiling says how far a claim's premise was shown to hold.
func (a *Assessment) ceiling(c Claim) Confidence {
	w, proven := a.world, len(a.Still) > 0
	switch c.Premise {
	case Happened:
		return Certain
	case SymptomLasts:
		return likelyIf(proven || !a.brief())
	case JobMoves:
		counted := !a.Movers.Any(func(m *job.Member) bool { return m.Refused && !m.AdvancedSince(m.From) })
		return likelyIf(a.Sign == CallsReturn && counted && !proven && len(a.Waiters) <= len(a.Movers))
	default:
	}
	switch {
	case !w.Live, w.Ambiguous, c.Link == Alternative, c.Link == Guessed && !w.Unread.IsZero():
		return Possible
	case a.Sign != NoSign && !a.outlastsMotion(c):
		return Possible
	case c.Premise == SuspectsBusy && !a.stayedLong(c.Ranks):
		return Possible
	case c.Premise == SuspectsBlocked && c.Ranks.Any(mayWake) && !a.stayedLong(c.Ranks):
		return Possible
	case c.Premise >= SuspectsBlocked && a.movedBetweenSnapshots():
		return Possible
	case !proven && len(a.Waiters) > 0:
		// Only a breakpoint proves that a rank stays in one call. But a healthy job's cycles change.
		return likelyIf(c.Premise == WaitsFormACycle && w.Watched > 0 && !a.traffic && keptTheirWaits(c.Ranks))
	case c.Premise == WaitsFormACycle && !c.Ranks.Any(isPolling) && watchedTogether(c.Ranks):
		return Certain
	}
	return Likely
}

func likelyIf(shown bool) Confidence {
	if shown {
		return Likely
	}
	return Possible
}

func isPolling(m *job.Member) bool { return m.State == job.Polling }

func keptTheirWaits(g job.Group) bool {
	return !g.Any(func(m *job.Member) bool { return !keptItsWait(m) })
}

// mayWake reports whether a rank outside MPI runs, or will soon by its own clock.
func mayWake(m *job.Member) bool {
	sleep := m.SleepOf(m.Sleeper())
	if m.OnLoader() {
		return !m.Steady || sleep != job.Lasting
	}
	blocked := m.State == job.IO || m.Block != nil
	return !m.Steady || sleep != job.Lasting && (sleep != job.Unmeasured || !blocked)
}

func (a *Assessment) stayedLong(suspects job.Group) bool {
	return a.world.Watched >= longWatch && !suspects.Any(func(m *job.Member) bool { return !m.Steady })
}

// movedBetweenSnapshots reports whether some rank stands elsewhere than it did long before.
func (a *Assessment) movedBetweenSnapshots() bool {
	return a.world.Members.Any(func(m *job.Member) bool {
		if !m.Apart {
			return false
		}
		_, moved := m.Earlier(a.world.Paths)
		return moved || m.AdvancedSince(m.Look)
	})
}

// outlastsMotion reports whether a claim is of ranks that no other rank can ever release.
func (a *Assessment) outlastsMotion(c Claim) bool {
	conflict := c.Link == Read && (c.Premise == CallsConflict || c.Premise == WaitsFormACycle)
	return conflict && len(a.Still) > 0 && !c.Ranks.Any(func(m *job.Member) bool { return !m.Proven })
}

// Stands reports whether a cause is worth telling beside the signs of life. A
// healthy job looks hung at most instants, so most causes are then only passing.
func (a *Assessment) Stands(c Claim) bool {
	const manySamples = 10
	mostWait := len(a.Still) > 0 && len(a.Waiters) > len(a.Movers)
	switch {
	case a.Sign == NoSign, a.outlastsMotion(c) && a.Rate(c).Confidence != Possible:
		return true
	case a.Sign == DataMoves && a.world.Members.Any(func(m *job.Member) bool { return m.Settled }):
		return true // the data may have moved before the ranks came to rest
	case c.Premise == WaitsFormACycle && a.Sign == CallsReturn && keptTheirWaits(c.Ranks):
		return mostWait || a.outlastsMotion(c) || len(c.Ranks[0].Times) >= manySamples
	case a.Sign == CallsReturn:
		return mostWait || len(a.Spinners()) > 0
	}
	// Data that moves may be what the waiters are there for, but not if they wait for a rank outside MPI.
	return mostWait && c.Link == Read && c.Premise >= SuspectsBlocked
}

// couldChange reports whether more time could tell more about a claim.
func (a *Assessment) couldChange(c Claim, r Rating) bool {
	switch c.Premise {
	case Happened:
		return false
	case SuspectsBlocked, SuspectsBusy, SymptomLasts:
		return true
	case JobMoves:
		// The ranks that moved may have come to hang since.
		resting := a.Movers.Any((*job.Member).Resting)
		return a.Sign == DataMoves || len(a.Still) > 0 || resting
	default:
	}
	unsettled := a.Waiters.Any(func(m *job.Member) bool { return m.Settled || m.State == job.Blocked && !m.Steady })
	mayPass := a.Sign != NoSign && r.Confidence == Possible || c.Link != Read && len(a.Outside) > 0
	return len(a.Still) == 0 || unsettled || mayPass || r.Doubt.Member != nil
}

// Doubted reports whether something shows that any of the ranks may yet go on by itself.
func (a *Assessment) Doubted(ranks job.Group) bool {
	_, found := a.firstDoubt(ranks, slices.Concat(inMotion, wakers))
	return found
}
