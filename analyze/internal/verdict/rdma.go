package verdict

import (
	"slices"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/progress"
	"hangdump/analyze/internal/words"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// A badPort is an RDMA port that the job uses, and that carries nothing.
type badPort struct {
	host string
	snapshot.Port
}

// deadLink blames the RDMA ports that are down, or else those that send again and
// again and receive nothing. It goes before the causes, as unanswered does.
func deadLink(s *Scene) []finding {
	if len(s.Waiters) == 0 || s.Sign == progress.CallsReturn {
		return nil
	}
	down, retrying := s.badPorts()
	// A port may have been down all along, so it must be needed to explain the waits.
	if len(retrying) == 0 && (len(s.opaque) == 0 || len(s.Outside) > 0 || s.Sign != progress.NoSign) {
		return nil
	}
	ports := retrying
	if len(down) > 0 {
		ports = down
	}
	if len(ports) == 0 {
		return nil
	}

	// The counters are the host's and not the job's, and do not say which end of a link is at fault.
	f := newFinding(Unreachable, progress.Lead, progress.SymptomLasts)
	var hosts, names []string
	for _, p := range ports {
		hosts, names = append(hosts, p.host), append(names, p.Name()+" of "+p.host)
	}
	hosts = slices.Compact(hosts)
	f.blame(s.Members.Where(func(m *job.Member) bool { return slices.Contains(hosts, m.Host) }))
	f.Hosts = hosts
	subject := words.Plural(len(ports), "The RDMA port ", "The RDMA ports ") + words.List(names)
	if len(down) > 0 {
		f.Summary = subject + words.Plural(len(ports), " is down", " are down")
		if len(retrying) > 0 {
			f.Basis = progress.Pattern
		}
	} else {
		f.Summary = subject + words.Plural(len(ports), " gets no answer", " get no answer")
	}
	for _, p := range retrying[:min(len(retrying), words.MaxListed)] {
		f.Say("On %s, the port %s had to send again %s in %s, and received %s.", p.host, p.Name(),
			times(p.Retries), words.Span(p.Window), words.Plural(int(p.Received), "one packet", words.Number(int(p.Received))+" packets"))
	}
	f.sayWaiting(s.Waiters)
	if len(down) == 0 {
		f.Say("The fault may lie in that port, in the fabric, or at the other end.")
	}
	f.Advise("Have your administrators check %s (`ibstat`, `rdma link`).", words.List(names))
	f.AdviseOn(words.ExcludeHost, "Run again with --exclude=%s.", ranges.FoldHosts(hosts))
	return []finding{f}
}

func times(n uint64) string { return words.Plural(int(n), "once", words.Number(int(n))+" times") }

// badPorts goes through the hosts that hold this world's ranks.
func (s *Scene) badPorts() (down, retrying []badPort) {
	activeOn, presentOn := map[string]int{}, map[string]int{}
	for _, host := range s.Snapshot.Hosts {
		for _, p := range host.Ports {
			presentOn[p.Name()]++
			if p.Active {
				activeOn[p.Name()]++
			}
		}
	}
	if len(presentOn) == 0 {
		return nil, nil
	}
	own := slices.Sorted(slices.Values(s.Members.Hosts()))
	for _, host := range s.Snapshot.Hosts {
		if _, found := slices.BinarySearch(own, host.Name); !found {
			continue
		}
		cutOff := !slices.ContainsFunc(host.Ports, func(p snapshot.Port) bool { return p.InUse && p.Active })
		for _, p := range host.Ports {
			// Many hosts have a port without a cable, but then their neighbours do too.
			odd := 2*activeOn[p.Name()] >= presentOn[p.Name()]
			switch {
			case !p.InUse:
			case !p.Active && (cutOff || odd):
				down = append(down, badPort{host.Name, p})
			case p.Retries > 0 && p.Window > 0 && !job.IsTransfer(p.Received, p.Window):
				retrying = append(retrying, badPort{host.Name, p})
			}
		}
	}
	return down, retrying
}
