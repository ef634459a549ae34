package verdict

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"hangdump/analyze/internal/advice"
	"hangdump/analyze/internal/job"
	"hangdump/collect/ranges"
)

// A holding is the hosts that have one address.
type holding struct {
	device string
	hosts  []string
}

func (s *Scene) addresses() map[netip.Addr]holding {
	held := map[netip.Addr]holding{}
	for _, host := range s.Snapshot.Hosts {
		for _, device := range host.Interfaces {
			for _, prefix := range device.Addresses {
				if hosts := held[prefix.Addr()].hosts; !slices.Contains(lastOf(hosts), host.Name) {
					held[prefix.Addr()] = holding{device.Name, append(hosts, host.Name)}
				}
			}
		}
	}
	return held
}

func lastOf(list []string) []string { return list[max(len(list)-1, 0):] }

// An attempt is a waiting rank's connection that gets no answer.
type attempt struct {
	from  *job.Member
	to    netip.AddrPort
	hosts []string // that hold the address
}

// attempts returns those that lead to a host of the job, and those that lead elsewhere.
func (s *Scene) attempts() (inside, outside []attempt) {
	if len(s.dialling) == 0 {
		return nil, nil
	}
	held := s.addresses()
	for _, m := range s.dialling {
		for _, c := range m.Connections {
			to, err := netip.ParseAddrPort(c.Remote)
			if a := (attempt{m, to, held[to.Addr()].hosts}); len(a.hosts) > 0 {
				inside = append(inside, a)
			} else if err == nil {
				outside = append(outside, a)
			}
		}
	}
	return inside, outside
}

// unanswered blames the host that all connections without an answer have at one
// end. It goes before the causes: messages that never leave make any pattern of waits.
func unanswered(s *Scene) []Finding {
	attempts, _ := s.attempts()
	if len(attempts) == 0 || len(s.movers) > 0 {
		return nil
	}
	// A full queue of connections loses a SYN too, and gets over it in seconds.
	f := Finding{Kind: Unreachable, Confidence: Likely, Undecided: s.brief()}
	if !s.proven && s.brief() {
		f.Confidence = Possible
	}
	ends, dialled := map[string]int{}, map[string]int{}
	for _, a := range attempts {
		if len(a.hosts) > 1 {
			f.Summary = fmt.Sprintf("Ranks try to connect to %s, which several hosts hold", a.to.Addr())
			f.sayAttempts(attempts)
			f.sayWaiting(s.waiters)
			return []Finding{f}
		}
		dialled[a.hosts[0]]++
		if ends[a.hosts[0]]++; a.from.Host != a.hosts[0] {
			ends[a.from.Host]++
		}
	}
	common := slices.DeleteFunc(slices.Sorted(maps.Keys(ends)), func(host string) bool { return ends[host] < len(attempts) })
	// Between only two hosts, the one that is dialled is the one that keeps silent.
	if len(common) != 1 {
		common = slices.Sorted(maps.Keys(dialled))
	}
	f.blame(s.Members.Where(func(m *job.Member) bool { _, found := slices.BinarySearch(common, m.Host); return found }))
	f.Hosts = common
	hosts, ports := ranges.FoldHosts(common), portWords(attempts)
	switch {
	case len(common) > 1:
		f.Summary, f.Confidence = "Connections to "+hosts+" get no answer, on "+ports, Possible
	case dialled[common[0]] == len(attempts):
		f.Summary = "Connections to " + hosts + " get no answer, on " + ports
	case dialled[common[0]] == 0:
		f.Summary = "Connections from " + hosts + " get no answer, on " + ports
	default:
		f.Summary = "Connections to and from " + hosts + " get no answer, on " + ports
	}
	f.sayAttempts(attempts)
	f.sayWaiting(s.waiters)
	f.advise("Have the firewall and the routes of %s checked for TCP %s; the host itself answers.", hosts, ports)
	if len(common) == 1 {
		f.advise("Run again with --exclude=%s.", hosts)
	}
	return []Finding{f}
}

func portWords(attempts []attempt) string {
	var numbers []int
	for _, a := range attempts {
		numbers = append(numbers, int(a.to.Port()))
	}
	if ports := ranges.Of(numbers...); ports.Len() <= maxListed {
		return plural(ports.Len(), "port ", "ports ") + ports.String()
	}
	return fmt.Sprintf("ports from %d to %d", slices.Min(numbers), slices.Max(numbers))
}

func (f *Finding) sayAttempts(attempts []attempt) {
	var from job.Group
	var to []string
	listed := map[netip.AddrPort]bool{}
	for _, a := range attempts {
		if len(from) == 0 || from[len(from)-1] != a.from {
			from = append(from, a.from)
		}
		if !listed[a.to] {
			if listed[a.to], to = true, append(to, a.to.String()); len(a.hosts) == 1 {
				to[len(to)-1] += " (" + a.hosts[0] + ")"
			}
		}
	}
	f.say("%s on %s %s no answer from %s, in state %s.", who(from), ranges.FoldHosts(from.Hosts()), plural(len(from), "gets", "get"), list(to), from[0].Connections[0].State)
}

// noteNetwork adds the connections that decided nothing, and an address that several hosts hold.
func noteNetwork(s *Scene, f *Finding) {
	if f.Kind == Progressing {
		return
	}
	inside, outside := s.attempts()
	if f.Kind != Unreachable && len(inside) > 0 {
		f.sayAttempts(inside)
	}
	if !f.blamesNoCode(s) {
		return
	}
	if len(outside) > 0 {
		f.sayAttempts(outside)
	}
	held := s.addresses()
	dialled := func(address netip.Addr) bool {
		return slices.ContainsFunc(inside, func(a attempt) bool { return a.to.Addr() == address })
	}
	shared := slices.DeleteFunc(slices.SortedFunc(maps.Keys(held), netip.Addr.Compare), func(a netip.Addr) bool { return len(held[a].hosts) < 2 })
	if len(shared) == 0 || s.oneHost() {
		return
	}
	address := shared[max(slices.IndexFunc(shared, dialled), 0)]
	h := held[address]
	setting, isSet := advice.Excluding(s.situation(), h.device)
	if isSet && !dialled(address) {
		return
	}
	said := fmt.Sprintf("The address %s (%s) is on each of %s, so a rank that dials it never reaches another host.", address, h.device, ranges.FoldHosts(h.hosts))
	if f.Kind != StuckInCall && !dialled(address) {
		f.say("%s", said)
		f.advise("Set %s.", setting)
		return
	}
	f.lead(1, "%s", said)
	f.urge("Set %s, and run again.", setting)
}

// blamesNoCode reports whether the finding leaves the transport as a possible cause.
func (f *Finding) blamesNoCode(s *Scene) bool {
	switch f.Kind {
	case StuckInCall, Unreachable, Startup:
		return true
	case FanIn:
		return s.waiters.Any(s.matched)
	}
	return false
}

func (s *Scene) oneHost() bool {
	return s.Live && s.Unread.IsZero() && len(s.Silent) == 0 && onOneHost(s.Members)
}

func onOneHost(g job.Group) bool {
	return len(g) > 0 && g[0].Host != "" && !slices.ContainsFunc(g, func(m *job.Member) bool { return m.Host != g[0].Host })
}
