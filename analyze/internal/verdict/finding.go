// Package verdict holds one rule for each kind of finding. A rule states what it
// found and on what basis; package progress says how sure that is.
package verdict

import (
	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/waitfor"
	"hangdump/analyze/internal/words"
	"hangdump/collect/ranges"
	"hangdump/symbolize/known"
)

// Kind names a verdict.
type Kind string

// The verdicts. Package analyze says what each means.
const (
	FanIn              Kind = "fan-in"
	Deadlock           Kind = "deadlock"
	MessageMismatch    Kind = "message-mismatch"
	CollectiveMismatch Kind = "collective-mismatch"
	Straggler          Kind = "straggler"
	IOStall            Kind = "io-stall"
	LockWait           Kind = "lock-wait"
	Stopped            Kind = "stopped"
	EarlyExit          Kind = "early-exit"
	Crash              Kind = "crash"
	Startup            Kind = "startup"
	Unreachable        Kind = "unreachable"
	StuckInCall        Kind = "stuck-in-call"
	Spin               Kind = "spin"
	Progressing        Kind = "progressing"
	Unknown            Kind = "unknown"
)

// A Conclusion is what is wrong, and who is to blame.
type Conclusion struct {
	Kind    Kind
	Summary string
	// Operation is the one that the victims wait in.
	Operation known.Operation
	Suspects  ranges.Set
	Hosts     []string

	Culprits job.Group      // the suspects that were seen
	Cycle    []waitfor.Step // in order, for a deadlock
	// Transport says that the evidence leaves the transport as a cause, which earns experiments on it.
	Transport bool
}

// A Verdict is a finding that the judge has rated.
type Verdict struct {
	Conclusion
	progress.Rating
	Text words.Text
}

// A finding is one rule's answer.
type finding struct {
	Conclusion
	progress.Claim
	words.Text
	explains ranges.Set // ranks besides the suspects, of whom no other finding need speak
}

func newFinding(kind Kind, basis progress.Basis, premise progress.Premise) finding {
	return finding{Conclusion: Conclusion{Kind: kind}, Claim: progress.Claim{Basis: basis, Premise: premise}}
}

// blame makes the members the finding's suspects.
func (f *finding) blame(culprits job.Group) {
	f.Culprits, f.Suspects, f.Hosts = culprits, culprits.Ranks(), culprits.Hosts()
}
