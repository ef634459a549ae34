package verdict

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/words"
	"hangdump/collect/ranges"
)

// A Holding is the hosts that have one address.
type Holding struct {
	Device string
	Hosts  []string
}

// Addresses returns who holds each address of the job's hosts.
func (s *Scene) Addresses() map[netip.Addr]Holding {
	held := map[netip.Addr]Holding{}
	for _, host := range s.Snapshot.Hosts {
		for _, device := range host.Interfaces {
			for _, prefix := range device.Addresses {
				if hosts := held[prefix.Addr()].Hosts; !slices.Contains(lastOf(hosts), host.Name) {
					held[prefix.Addr()] = Holding{device.Name, append(hosts, host.Name)}
				}
			}
		}
	}
	return held
}

func lastOf(list []string) []string { return list[max(len(list)-1, 0):] }

// An Attempt is a waiting rank's connection that gets no answer.
type Attempt struct {
	from  *job.Member
	To    netip.AddrPort
	hosts []string // that hold the address
}

// Attempts returns those that lead to a host of the job, and those that lead elsewhere.
func (s *Scene) Attempts() (inside, outside []Attempt) {
	dialling := s.Waiters.Where(func(m *job.Member) bool { return len(m.Connections) > 0 })
	if len(dialling) == 0 {
		return nil, nil
	}
	held := s.Addresses()
	for _, m := range dialling {
		for _, c := range m.Connections {
			to, err := netip.ParseAddrPort(c.Remote)
			if a := (Attempt{m, to, held[to.Addr()].Hosts}); len(a.hosts) > 0 {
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
func unanswered(s *Scene) []finding {
	attempts, _ := s.Attempts()
	if len(attempts) == 0 || len(s.Movers) > 0 {
		return nil
	}
	// A full queue of connections loses a SYN too, and gets over it in seconds.
	f := newFinding(Unreachable, progress.Pattern, progress.SymptomLasts)
	ends, dialled := map[string]int{}, map[string]int{}
	for _, a := range attempts {
		if len(a.hosts) > 1 {
			f.Summary = fmt.Sprintf("Ranks try to connect to %s, which several hosts hold", a.To.Addr())
			SayAttempts(&f.Text, attempts)
			f.sayWaiting(s.Waiters)
			return []finding{f}
		}
		dialled[a.hosts[0]]++
		ends[a.hosts[0]]++
		if a.from.Host != a.hosts[0] {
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
		f.Summary, f.Basis = "Connections to "+hosts+" get no answer, on "+ports, progress.Lead
	case dialled[common[0]] == len(attempts):
		f.Summary = "Connections to " + hosts + " get no answer, on " + ports
	case dialled[common[0]] == 0:
		f.Summary = "Connections from " + hosts + " get no answer, on " + ports
	default:
		f.Summary = "Connections to and from " + hosts + " get no answer, on " + ports
	}
	SayAttempts(&f.Text, attempts)
	f.sayWaiting(s.Waiters)
	f.Advise("Have the firewall and the routes of %s checked for TCP %s; the host itself answers.", hosts, ports)
	if len(common) == 1 {
		f.AdviseOn(words.ExcludeHost, "Run again with --exclude=%s.", hosts)
	}
	return []finding{f}
}

func portWords(attempts []Attempt) string {
	var numbers []int
	for _, a := range attempts {
		numbers = append(numbers, int(a.To.Port()))
	}
	if ports := ranges.Of(numbers...); ports.Len() <= words.MaxListed {
		return words.Plural(ports.Len(), "port ", "ports ") + ports.String()
	}
	return fmt.Sprintf("ports from %d to %d", slices.Min(numbers), slices.Max(numbers))
}

// SayAttempts says who gets no answer from where.
func SayAttempts(t *words.Text, attempts []Attempt) {
	var from job.Group
	var to []string
	listed := map[netip.AddrPort]bool{}
	for _, a := range attempts {
		if len(from) == 0 || from[len(from)-1] != a.from {
			from = append(from, a.from)
		}
		if !listed[a.To] {
			listed[a.To], to = true, append(to, a.To.String())
			if len(a.hosts) == 1 {
				to[len(to)-1] += " (" + a.hosts[0] + ")"
			}
		}
	}
	t.Say("%s on %s %s no answer from %s, in state %s.", words.Who(from), ranges.FoldHosts(from.Hosts()), words.Plural(len(from), "gets", "get"), words.List(to), from[0].Connections[0].State)
}
