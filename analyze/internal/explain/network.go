package explain

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"hangdump/analyze/internal/advice"
	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/verdict"
	"hangdump/analyze/internal/words"
	"hangdump/collect/ranges"
)

// noteNetwork adds the connections that decided nothing, and an address that several hosts hold.
func noteNetwork(s scene, f verdict.Verdict, t *words.Text) {
	if f.Kind == verdict.Progressing {
		return
	}
	inside, outside := s.Attempts()
	if f.Kind != verdict.Unreachable && len(inside) > 0 {
		verdict.SayAttempts(t, inside)
	}
	if !s.blamesNoCode(f) {
		return
	}
	if len(outside) > 0 {
		verdict.SayAttempts(t, outside)
	}
	held := s.Addresses()
	dialled := func(address netip.Addr) bool {
		return slices.ContainsFunc(inside, func(a verdict.Attempt) bool { return a.To.Addr() == address })
	}
	shared := slices.DeleteFunc(slices.SortedFunc(maps.Keys(held), netip.Addr.Compare), func(a netip.Addr) bool { return len(held[a].Hosts) < 2 })
	if len(shared) == 0 || s.oneHost() {
		return
	}
	address := shared[max(slices.IndexFunc(shared, dialled), 0)]
	h := held[address]
	setting, isSet := advice.Excluding(s.situation(), h.Device)
	if isSet && !dialled(address) {
		return
	}
	said := fmt.Sprintf("The address %s (%s) is on each of %s, so a rank that connects to it never reaches another host.", address, h.Device, ranges.FoldHosts(h.Hosts))
	if f.Kind != verdict.StuckInCall && !dialled(address) {
		t.Say("%s", said)
		t.Advise("Set %s.", setting)
		return
	}
	t.Lead(1, "%s", said)
	t.Urge("Set %s, and run again.", setting)
}

// blamesNoCode reports whether the finding leaves the transport as a possible cause.
func (s scene) blamesNoCode(f verdict.Verdict) bool {
	switch f.Kind {
	case verdict.StuckInCall:
		return f.Doubt.Member == nil
	case verdict.Unreachable, verdict.Startup:
		return true
	case verdict.FanIn:
		return f.Transport
	}
	return false
}

func (s scene) oneHost() bool {
	return s.Live && s.Unread.IsZero() && len(s.Silent) == 0 && onOneHost(s.Members)
}

func onOneHost(g job.Group) bool {
	return len(g) > 0 && g[0].Host != "" && !slices.ContainsFunc(g, func(m *job.Member) bool { return m.Host != g[0].Host })
}
