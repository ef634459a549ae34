package events

import (
	"slices"
	"strings"

	"hangdump/analyze/internal/job"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// Nameless reports whether nothing is known of a party.
func Nameless(p snapshot.Party) bool { return p.Ranks.IsZero() && len(p.Hosts) == 0 && p.PID == 0 }

// SameHost compares names of which one may lack its domain.
func SameHost(a, b string) bool {
	if len(a) < len(b) {
		a, b = b, a
	}
	return strings.HasPrefix(a, b) && (len(a) == len(b) || a[len(b)] == '.')
}

// HasHost reports whether a host is among some, with its domain or without.
func HasHost(hosts []string, host string) bool {
	return slices.ContainsFunc(hosts, func(h string) bool { return SameHost(h, host) })
}

// Agree reports whether two parties can be the same: nothing known of them differs.
func Agree(a, b snapshot.Party) bool {
	return (a.Ranks.IsZero() || b.Ranks.IsZero() || !a.Ranks.Intersect(b.Ranks).IsZero()) &&
		(a.PID == 0 || b.PID == 0 || a.PID == b.PID) &&
		(len(a.Hosts) == 0 || len(b.Hosts) == 0 || HasHost(a.Hosts, b.Hosts[0]))
}

// PartyOf returns a member as a log would name it.
func PartyOf(m *job.Member) snapshot.Party {
	p := snapshot.Party{Ranks: ranges.Of(m.Rank), PID: m.PID}
	if m.Host != "" {
		p.Hosts = []string{m.Host}
	}
	return p
}
