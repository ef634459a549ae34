package explain

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"hangdump/analyze/internal/advice"
	"hangdump/analyze/internal/events"
	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/verdict"
	"hangdump/analyze/internal/waitfor"
	"hangdump/analyze/internal/words"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// noteHeadless says where the processes are whose stacks lack their innermost frames.
func noteHeadless(s scene, f verdict.Verdict, t *words.Text) {
	if s.Live || f.Kind == verdict.Crash && len(f.Culprits) > 0 {
		return
	}
	classes := job.LargestFirst(s.All.Where((*job.Member).Headless).ByClass())
	for _, class := range classes[:min(len(classes), words.MaxListed)] {
		p := class[0].Path
		where := words.Inside(p)
		if p.Own > 0 {
			where = " in " + p.Frames[p.Own-1].Function + strings.Replace(where, " in ", ", called in ", 1)
		}
		t.Say("%s%s.", words.WhoDoes(class, "is", "are"), where)
	}
	if n := len(slices.Concat(classes...)); n > 0 {
		t.Say("The innermost frames of %s are not shown, so nothing tells whether %s in MPI.",
			words.Plural(n, "that stack", "those stacks"), words.Plural(n, "it is", "they are"))
	}
}

// noteOwnError quotes an error of the program's own, where the verdict rests on something else.
func noteOwnError(s scene, f verdict.Verdict, t *words.Text) {
	e := s.OwnErrors().First()
	if e == nil || t.Holds(e.Text) || f.Kind == verdict.Startup || f.Kind == verdict.Crash && events.GradeOf(e) == snapshot.Doubted {
		return
	}
	t.Quote(e)
	if age := events.Age(e); age > staleAge/10 {
		t.Say("The job printed %s lines or more after that error, so it may have recovered.", words.Number(age))
	}
}

// noteLastLines groups the ranks by the last line that each has printed.
func noteLastLines(s scene, f verdict.Verdict, t *words.Text) {
	all := s.OwnLog(snapshot.LastLine)
	if s.Live || len(s.Members) > 0 || f.Kind == verdict.Startup || f.Kind == verdict.Crash && !t.Advises(words.OwnError) {
		return
	}
	all = all.Where(func(e *snapshot.Event) bool { return e.Text == "" || !t.Holds(e.Text) })
	// The largest group shows where the job stands, and the smallest ones who is elsewhere.
	shown, rest := all, events.Log{}
	if len(all) > words.MaxListed {
		shown, rest = append(all[:1:1], all[len(all)-words.MaxListed+1:]...), all[1:len(all)-words.MaxListed+1]
	}
	others := 0
	for _, e := range rest {
		others += e.Reporter.Ranks.Len()
	}
	for _, e := range shown {
		if e.Text == "" {
			others += e.Reporter.Ranks.Len()
			continue
		}
		if e.Reporter.Ranks.IsZero() {
			if f.Kind == verdict.Unknown {
				t.Say(`The output ends with "%s" (%s).`, e.Text, placeOf(e))
			}
			continue
		}
		like := ""
		if events.Fact(e, snapshot.EventVaries) != "" {
			like = ", numbers aside"
		}
		t.Say(`%s last printed "%s"%s (%s).`, words.Ranks(e.Reporter.Ranks), e.Text, like, placeOf(e))
	}
	if others > 0 {
		t.Say("%s other %s other lines last.", words.Number(others), words.Plural(others, "rank printed", "ranks printed"))
	}
	if f.Kind != verdict.Unknown || len(all) < 2 {
		return
	}
	t.Say("Ranks of a healthy job differ in their last lines too, and output that was not flushed is lost.")
	if fewest := all[len(all)-1].Reporter.Ranks; 2*fewest.Len() <= all[0].Reporter.Ranks.Len() {
		t.Urge("Compare what the code does after the last line of %s with what it does after the others'.", words.Ranks(fewest))
	}
}

// notePending quotes the requests that MPICH lists, where no call is seen to wait for them.
func notePending(s scene, _ verdict.Verdict, t *words.Text) {
	all := s.Log.Of(snapshot.PendingRequest)
	if len(all) == 0 || s.Waiters.Any(func(m *job.Member) bool { return waitfor.First(m) != nil }) {
		return
	}
	t.QuoteSome(all)
	peers := all[0].About.Ranks
	if len(all) > 1 && peers.Len() == 1 && !slices.ContainsFunc(all, func(e *snapshot.Event) bool { return !e.About.Ranks.Equal(peers) }) {
		t.Say("All pending requests have the peer %s, as their communicator counts it.", peers)
	}
}

// settingName fits an environment variable, or one of Open MPI's parameters.
var settingName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i:mca (?:parameter )?)"?([a-z]+(?:_[a-z\d]+)+)|\b([A-Z][A-Z\d]*(?:_[A-Za-z\d]+)+)`)
})

// settingsIn returns the settings that a library's line names.
func settingsIn(line string) (names []string) {
	lower := strings.ToLower(line)
	advises := []string{"set", "variable", "increas", "rais", "export", "try", "mca"}
	if !slices.ContainsFunc(advises, func(word string) bool { return strings.Contains(lower, word) }) {
		return nil
	}
	for _, m := range settingName().FindAllStringSubmatch(line, -1) {
		if name := m[1] + m[2]; !strings.HasPrefix(name, "MPI_") && !strings.HasPrefix(name, "MPID") && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// noteHangWarning quotes what a library itself says of a hang, with the setting that it names.
func noteHangWarning(s scene, f verdict.Verdict, t *words.Text) {
	all := s.Log.Of(snapshot.HangWarning)
	if len(all) == 0 || f.Kind == verdict.Progressing {
		return
	}
	t.QuoteSome(all)
	for _, e := range all {
		if names := settingsIn(e.Text); len(names) > 0 {
			step := fmt.Sprintf("The library names %s: change that as its line says, and run again.", words.List(names))
			if f.Kind == verdict.Unknown || f.Kind == verdict.StuckInCall {
				t.Urge("%s", step)
			} else {
				t.Advise("%s", step)
			}
			return
		}
	}
}

// noteInterface offers the choice of interface where a log tells of an address that does not answer.
func noteInterface(s scene, f verdict.Verdict, t *words.Text) {
	if s.Live || f.Kind != verdict.Unreachable && f.Kind != verdict.Unknown {
		return
	}
	for _, e := range s.Log.UntilEnd().Of(snapshot.TransportError) {
		var setup known.Setup
		switch {
		case !strings.Contains(strings.ToLower(e.Text), "connect"), strings.Contains(e.Text, "reset"):
			continue
		case strings.Contains(e.Text, "NCCL"):
			t.Advise("If the hosts have several interfaces, set NCCL_SOCKET_IFNAME to one that all of them share.")
			return
		case strings.Contains(e.Text, "btl_tcp"), strings.Contains(e.Text, "Open MPI") && strings.Contains(e.Text, "TCP"):
			setup = known.Setup{MPI: known.OpenMPI, Transports: []known.Layer{known.TCP}}
		case strings.Contains(e.Text, "UCX"):
			setup.Transports = []known.Layer{known.UCX}
		default:
			continue
		}
		adviseExperiment(t, advice.For(advice.Situation{Setup: setup})[0])
		return
	}
}

// noteHcoll gives the other reading of ranks that wait in hcoll while the rest have finished.
func noteHcoll(s scene, f verdict.Verdict, t *words.Text) {
	if f.Kind != verdict.EarlyExit {
		return
	}
	for _, class := range s.Waiters.ByClass() {
		m := class[0]
		if m.Kind() == known.Finalize || !known.SetupOf(m.Path.Frames, nil).Has(known.Hcoll) {
			continue
		}
		t.Say("%s inside hcoll. It may also be that all made that call, and hcoll returned on only some of them.",
			words.WhoDoes(class, "waits", "wait"))
		situation := advice.Situation{Environment: s.program().Environment}
		situation.MPI, situation.Collectives = known.OpenMPI, []known.Layer{known.Hcoll}
		for _, e := range advice.For(situation) {
			if strings.Contains(e.Setting, "hcoll") {
				adviseExperiment(t, e)
			}
		}
		return
	}
}
