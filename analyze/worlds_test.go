package analyze_test

import (
	"slices"
	"strings"
	"testing"

	"hangdump/analyze"
	"hangdump/collect/snapshot"
)

// exited makes a rank's last two samples those of a process that is gone.
func (r rank) exited() rank {
	for i := samples - 2; i < samples; i++ {
		r.Threads[0].Samples[i] = snapshot.Sample{State: snapshot.Absent}
	}
	return r
}

func (r rank) running(executable string) rank {
	r.Program = &snapshot.Program{Executable: &snapshot.Module{Path: executable}}
	return r
}

func TestJobThatEndsWhileItIsSampled(t *testing.T) {
	const ended = "The job ended while it was sampled"
	finalize := func() rank { return calling("MPI_Finalize") }
	for name, c := range map[string]struct {
		summary string
		ranks   []rank
	}{
		"all have finished":        {ended, []rank{finalize().exited(), finalize().exited()}},
		"all were killed":          {ended, []rank{calling("MPI_Recv", from(1, 1)).exited(), computing().exited()}},
		"one is still finishing":   {ended, []rank{finalize().exited(), finalize()}},
		"one still waits for it":   {"Rank 0 left early", []rank{computing().exited(), calling("MPI_Recv", from(0, 1))}},
		"one skipped MPI_Finalize": {"Rank 0 left early", []rank{computing().exited(), finalize()}},
	} {
		if got := analyze.Run(jobOf(c.ranks...)).Findings[0]; got.Summary != c.summary {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestProgramsOfAnMPMDJob(t *testing.T) {
	namesPrograms := func(text string) bool { return strings.HasPrefix(text, "The job runs 2 programs") }
	receiver := calling("MPI_Recv", from(2, 1))
	r := analyze.Run(jobOf(receiver.running("/a/ocean"), receiver.running("/b/ocean"), sleeping().running("/a/atmos")))
	if !slices.Contains(r.Findings[0].Evidence, "The job runs 2 programs: ocean (ranks 0-1) and atmos (rank 2).") ||
		r.Classes[0].Program != "atmos" || r.Classes[1].Program != "ocean" {
		t.Errorf("got %+v\n%+v", r.Findings[0], r.Classes)
	}
	r = analyze.Run(jobOf(calling("MPI_Recv", from(1, 1)).running("/a/ocean"), sleeping().running("/b/ocean")))
	if slices.ContainsFunc(r.Findings[0].Evidence, namesPrograms) || r.Classes[0].Program != "" {
		t.Errorf("one program is taken for two: %+v", r.Findings[0])
	}
}

func TestChildInFinalize(t *testing.T) {
	receive := with(from(0, 6), func(w *snapshot.Wait) { w.Peer, w.Comm = snapshot.Arg{}, comm(4) })
	s := jobOf(calling("MPI_Recv", receive), calling("MPI_Finalize"))
	s.Worlds = []snapshot.World{{Name: "a", Size: 1}, {Name: "b", Size: 1, Spawned: true}}
	s.Processes[0].World, s.Processes[1].World, s.Processes[1].Rank = "a", "b", 0
	findings := analyze.Run(s).Findings
	if f := findings[0]; f.Kind != analyze.EarlyExit || f.World != "child" || findings[1].Summary != "The parent waits for the child" {
		t.Errorf("got %+v", findings)
	}
}
