package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"hangdump/analyze/internal/advice"
	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/verdict"
	"hangdump/analyze/internal/words"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// situation says what the largest classes of waiting ranks wait on.
func (s scene) situation() advice.Situation {
	const mostMembers = 64 // of each class, whose samples show the transports
	situation := advice.Situation{OneHost: s.oneHost(), Live: s.Live}
	var frames []*snapshot.Frame
	seen := map[*snapshot.Stack]bool{}
	classes := job.LargestFirst(s.Waiters.ByClass())
	for _, class := range classes[:min(len(classes), words.MaxListed)] {
		situation.Calls = append(situation.Calls, class[0].Call())
		for _, m := range class[:min(len(class), mostMembers)] {
			for _, sample := range m.Samples {
				if sample.Stack != nil && !seen[sample.Stack] {
					seen[sample.Stack], frames = true, append(frames, sample.Stack.Frames...)
				}
			}
		}
	}
	program := s.program()
	situation.Setup, situation.Environment = known.SetupOf(frames, program), program.Environment
	if situation.MPI == "" && len(s.Log.Of(snapshot.NCCLTimeout)) > 0 {
		situation.MPI = known.NCCLLayer
	}
	return situation
}

// program returns that of a waiting rank. It is empty in a dump.
func (s scene) program() *snapshot.Program {
	if i := slices.IndexFunc(s.Waiters, func(m *job.Member) bool { return m.Program != nil }); i >= 0 {
		return s.Waiters[i].Program
	}
	return &snapshot.Program{}
}

// noteSetup keeps a verdict that blames no rank's code from being a dead end.
func noteSetup(s scene, f verdict.Verdict, t *words.Text) {
	if f.Kind == verdict.Unreachable || f.Kind == verdict.Startup || !s.blamesNoCode(f) {
		return
	}
	situation := s.situation()
	names := func(layers []known.Layer) string {
		var all []string
		for _, layer := range layers {
			all = append(all, string(layer))
		}
		return words.List(all)
	}
	release := snapshot.Lookup(s.program().Facts, snapshot.MPIRelease)
	if situation.MPI == known.NCCLLayer || release == "" {
		release = string(situation.MPI)
	}
	if situation.MPI != known.NCCLLayer && !s.HasMPI() {
		return
	}
	text := "The job runs on " + cmp.Or(release, "an MPI that was not identified")
	if transport := cmp.Or(names(situation.Transports), snapshot.Lookup(s.program().Facts, snapshot.MPITransport)); transport != "" {
		text += ", over " + transport
	} else if release == "" {
		return
	}
	if len(situation.Collectives) > 0 {
		text += ", with the collective component " + names(situation.Collectives)
	}
	if f.Kind == verdict.StuckInCall {
		t.Lead(1, "%s.", text)
	} else {
		t.Say("%s.", text)
	}

	var settings []string
	for _, variable := range situation.Environment {
		settings = append(settings, string(variable.Name)+"="+variable.Value)
	}
	if len(settings) > 0 {
		t.Say("The job's tuning variables are %s.", strings.Join(settings, " "))
	} else if s.Live {
		t.Say("None of the known tuning variables is set.")
	}
	if !f.Transport {
		return
	}
	for _, e := range advice.For(situation) {
		adviseExperiment(t, e)
	}
}

func adviseExperiment(t *words.Text, e advice.Experiment) {
	t.Advise("As an experiment, set %s, which %s (%s).", e.Setting, e.Effect, e.Source)
}

// mostPrograms bounds those that are compared, where each rank has a folder of its own.
const mostPrograms = 256

// mixedMPI says which processes have libraries of two MPI installations, or is "".
func (s scene) mixedMPI() string {
	var first job.Group
	programs := job.Split(s.Members, func(m *job.Member) *snapshot.Program { return m.Program })
	for _, alike := range programs[:min(len(programs), mostPrograms)] {
		p := alike[0].Program
		if p == nil {
			continue
		}
		if a, b := known.MixedMPI(p.Libraries); a != "" {
			return words.Sentence(fmt.Sprintf("%s libraries of two MPI installations loaded: %s and %s.", words.WhoDoes(alike, "has", "have"), a, b))
		}
		switch release := snapshot.Lookup(p.Facts, snapshot.MPIRelease); {
		case release == "" || alike[0].Rank == snapshot.NoRank:
		case first == nil:
			first = alike
		case release != snapshot.Lookup(first[0].Program.Facts, snapshot.MPIRelease):
			return fmt.Sprintf("The job has libraries of two MPI installations loaded: %s in %s, and %s in %s.",
				snapshot.Lookup(first[0].Program.Facts, snapshot.MPIRelease), words.Who(first), release, words.Who(alike))
		}
	}
	return ""
}

// Warnings returns what is wrong with the world whatever the verdict.
func Warnings(s *verdict.Scene) []string {
	if mixed := (scene{s}).mixedMPI(); mixed != "" {
		return []string{mixed}
	}
	return nil
}

// noteInstallations settles the usual first guess where a library's own code does not get on.
func noteInstallations(s scene, f verdict.Verdict, t *words.Text) {
	if !s.Live || f.Kind != verdict.Spin && f.Kind != verdict.StuckInCall && f.Kind != verdict.Startup || !s.HasMPI() {
		return
	}
	hasMPI := func(m *job.Member) bool {
		return m.Program != nil && slices.ContainsFunc(m.Program.Libraries, func(l *snapshot.Module) bool { return known.MPIPartOf(l.Path) != known.NoPart })
	}
	switch mixed := s.mixedMPI(); {
	case mixed != "":
		t.Lead(2, "%s", mixed)
		t.Urge("Fix LD_LIBRARY_PATH or the loaded modules, so that `ldd` shows one MPI.")
	case len(s.Members) > 0 && hasMPI(s.Members[0]):
		t.Say("The loaded MPI libraries are all of one installation.")
	}
}
