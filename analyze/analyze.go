// Package analyze turns a snapshot into a report: classes of ranks, their
// waits, and findings. It does no I/O.
package analyze

import (
	"cmp"
	"math"
	"slices"
	"time"

	"hangdump/analyze/internal/explain"
	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/verdict"
	"hangdump/analyze/internal/words"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

const reportVersion = 1

// A judged is one world with its findings.
type judged struct {
	*verdict.Scene
	name     string // "" where the snapshot has only this world
	findings []verdict.Verdict
}

// Run analyzes a snapshot, which it leaves as it is. The report refers to the
// snapshot's processes.
func Run(s *snapshot.Snapshot) *Report {
	r := &Report{
		Version: reportVersion, Job: s.Job.ID,
		Classes: []Class{}, Waits: []Wait{}, Missing: []Missing{}, Warnings: append([]string{}, s.Warnings...),
	}
	r.Warnings = append(r.Warnings, explain.SkippedLogs(s)...)
	r.Log = logLines(s)
	var worlds []judged
	job.Together(func() { worlds = judge(s) }, func() { r.measure(s) })
	r.worlds, r.views = worlds, &views{paths: worlds[0].Paths}
	for i, w := range worlds {
		for _, f := range w.findings {
			if i == 0 || w.Live || w.failed() {
				r.Findings = append(r.Findings, finding(f, w))
			}
		}
		job.Together(func() { r.addWaits(w) }, func() {
			if index := r.addClasses(w); i == 0 {
				r.Graph, r.Undecided = draw(w, index), w.findings[0].LookLonger
			}
		})
		r.addValues(w)
		r.addUnreceived(w)
		r.addGroups(w)
		r.Warnings = append(r.Warnings, explain.Warnings(w.Scene)...)
		if w.Ambiguous && w.Live {
			r.Warnings = append(r.Warnings, "Several processes claim one rank, so they are not one job; give one job or launcher at a time.")
		}
	}
	for _, m := range s.Missing {
		missing := Missing{Ranks: m.Ranks, Hosts: ranges.FoldHosts(m.Hosts), Reason: m.Reason}
		if len(worlds) > 1 {
			missing.World = cmp.Or(worldNames(s)[m.World], m.World)
		} else if m.Kind == snapshot.HostSilent && m.Ranks.IsZero() && len(s.Missing) == 1 {
			missing.Ranks = worlds[0].Unread
		}
		r.Missing = append(r.Missing, missing)
	}
	return r
}

// judge returns the worlds with the last first, but one that lives before the runs
// of a log, and one with a cause before one that has none.
func judge(s *snapshot.Snapshot) []judged {
	all := job.Worlds(s)
	var worlds []judged
	names := worldNames(s)
	for _, w := range slices.Backward(all) {
		world := judged{Scene: verdict.NewScene(w)}
		if len(all) > 1 {
			world.name = cmp.Or(names[w.Name], w.Name)
		}
		worlds = append(worlds, world)
	}
	relate(worlds)
	for i := range worlds {
		world := &worlds[i]
		world.findings = world.Judge()
		world.findings[0].Text = explain.Text(world.Scene, world.findings[0])
	}
	order := func(w judged) int {
		switch {
		case w.Live && w.failed() && w.findings[0].Kind != StuckInCall:
			return 0
		case w.Live && w.failed() && !w.Defers():
			return 1
		case w.Live && w.findings[0].Kind == Unknown:
			return 2
		case w.Live && !w.failed():
			return 3
		case w.Live:
			return 4
		case w.failed():
			return 5
		}
		return 6
	}
	slices.SortStableFunc(worlds, func(a, b judged) int { return cmp.Compare(order(a), order(b)) })
	return worlds
}

// failed reports whether something is wrong with the world. A run in a log that
// only met its time limit has failed too, though nothing shows why.
func (w judged) failed() bool {
	kind := w.findings[0].Kind
	return kind != Progressing && (kind != Unknown || !w.Live && len(w.Events) > 0)
}

func finding(f verdict.Verdict, w judged) Finding {
	call, operation, library := namesOf(f.Operation)
	for _, class := range w.Classes {
		if f.Operation.Library == snapshot.C10d && class.Sample.Operation() == f.Operation {
			library = cmp.Or(backEnd(class.Sample, w.Paths), library)
		}
	}
	return Finding{
		Kind: f.Kind, Confidence: f.Confidence, World: w.name, Summary: f.Summary, Call: call, Operation: operation, Library: library,
		Suspects: f.Suspects, Hosts: ranges.FoldHosts(f.Hosts),
		Evidence: words.Sentences(f.Text.Evidence), Next: words.Sentences(f.Text.Next),
	}
}

// measure fills in how much was seen, and for how long.
func (r *Report) measure(s *snapshot.Snapshot) {
	hosts := map[string]bool{}
	var looked time.Duration
	for i := range s.Processes {
		p := &s.Processes[i]
		r.Processes += max(p.Count, 1)
		if p.Host != "" && (i == 0 || p.Host != s.Processes[i-1].Host) {
			hosts[p.Host] = true
		}
		if n := len(p.Times); n > 0 {
			r.Samples, looked = max(r.Samples, n), max(looked, p.Times[n-1].Sub(p.Times[0]))
		}
		if p.Recording != nil && p.Recording.Last > p.Recording.First && !slices.Contains(r.Tests, snapshot.Collectives) {
			r.Tests = append(r.Tests, snapshot.Collectives)
		}
		for j := range p.Progress {
			if m := &p.Progress[j]; m.Outcome != snapshot.Refused && !slices.Contains(r.Tests, m.Test) {
				r.Tests = append(r.Tests, m.Test)
			}
		}
	}
	slices.Sort(r.Tests)
	r.Nodes, r.Seconds = len(hosts), math.Round(looked.Seconds()*10)/10
}
