package explain

import (
	"slices"

	"hangdump/analyze/internal/events"
	"hangdump/analyze/internal/verdict"
	"hangdump/analyze/internal/words"
	"hangdump/collect/snapshot"
)

// noteLog adds what a log says beside any verdict: how the job was ended, and
// the errors that prove nothing by themselves.
func noteLog(s scene, f verdict.Verdict, t *words.Text) {
	all := s.Log
	if len(all) == 0 {
		return
	}
	// The rules on training jobs quote their libraries' lines themselves.
	all = all.Where(func(e *snapshot.Event) bool { return e.Operation.Library == "" || e.Kind == snapshot.NCCLTimeout })
	if f.Kind == verdict.Unknown {
		t.QuoteSome(all.UntilEnd().Of(snapshot.Detail))
	}
	if f.Kind != verdict.Crash && f.Kind != verdict.Startup {
		t.QuoteSome(all.Of(snapshot.TransportError, snapshot.PeerLost, snapshot.ExchangeFailed, snapshot.FenceTimeout, snapshot.FenceWait))
		if len(all.UntilEnd().Of(snapshot.TransportError)) > 0 && (s.Live || f.Kind != verdict.Unreachable) {
			t.Advise("Show the transport's errors to your administrators: they may be the cause, but no rank is seen to die of them.")
		}
	}
	for _, kind := range []snapshot.EventKind{
		snapshot.NCCLTimeout, snapshot.Watchdog, snapshot.TimeLimit, snapshot.Cancelled, snapshot.TaskFailed, snapshot.Terminated,
	} {
		t.Quote(all.Of(kind).First())
	}
	late := all.Where(events.IsFailure).First()
	switch {
	case late == nil || f.Kind == verdict.Crash || f.Kind == verdict.Startup:
	case len(all.Where(events.IsTorchruns)) > 0 && !s.Live:
		noteFirstExit(s, f, t)
	case slices.Contains(all.UntilEnd(), late):
		t.Quote(late)
		t.Say("That failure does not fit the ranks that run now, so it is taken for another program's or an earlier run's.")
	default:
		t.Quote(late)
		t.Say("That failure came after the job was told to end, so it is taken for a consequence.")
	}
}

// noteFirstExit keeps the user from starting with the rank that torchrun names.
func noteFirstExit(s scene, f verdict.Verdict, t *words.Text) {
	first := s.Log.Where(func(e *snapshot.Event) bool { return events.IsTorchruns(e) && events.IsFailure(e) }).First()
	if first != nil && first.About.Ranks.Intersect(f.Suspects).IsZero() && !events.Nameless(first.About) {
		t.Say("What torchrun calls the root cause, %s, is only the first exit that it noticed.", words.Party(first.About))
	}
}
