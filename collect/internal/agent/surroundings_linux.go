package agent

import (
	"context"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"hangdump/collect/internal/bounded"
	"hangdump/collect/internal/probe"
	"hangdump/collect/internal/procfs"
	"hangdump/collect/snapshot"
)

// surround begins to read the host's facts and the ranks' logs while the ranks
// are sampled. The function that it returns waits for them, and adds them to a part.
func (n *node) surround(ctx context.Context, request Request) func(*snapshot.Snapshot) *snapshot.Snapshot {
	worlds := map[string][]*target{}
	for _, t := range n.targets {
		worlds[t.world] = append(worlds[t.world], t)
	}
	var facts []snapshot.Fact
	if len(n.targets) > 0 {
		facts = append(facts, snapshot.Fact{Name: snapshot.HostBegan, Value: strconv.FormatInt(began(n.targets).Unix(), 10)})
	}
	var found snapshot.Snapshot
	done := make(chan struct{})
	go func() {
		defer close(done)
		host, _ := bounded.Call(ctx, logPatience, func() (snapshot.Host, error) { return describeHost(request), nil })
		host.Name, host.Facts = n.host, append(facts, host.Facts...)
		found.Hosts = []snapshot.Host{host}
		if request.Logs == nil {
			return
		}
		for _, r := range bounded.Each(ctx, 2*logTimeLimit, slices.Sorted(maps.Keys(worlds)), func(world string) (s snapshot.Snapshot, _ error) {
			s.Events, s.Job.Facts = lastWords(ctx, *request.Logs, worlds[world], request.PIDs)
			return s, nil
		}) {
			found.Events, found.Job.Facts = append(found.Events, r.Value.Events...), append(found.Job.Facts, r.Value.Job.Facts...)
		}
	}()
	return func(part *snapshot.Snapshot) *snapshot.Snapshot {
		<-done
		processes := part.Processes
		part.Processes = nil
		part = snapshot.Merge(part, &found)
		part.Processes = processes
		return part
	}
}

func describeHost(request Request) snapshot.Host {
	host := snapshot.Host{Facts: loadFacts(), Interfaces: interfaces()}
	if request.Samples < 2 { // else the tests of progress list the ports, with their counts
		host.Ports = probe.Ports()
	}
	return host
}

func loadFacts() []snapshot.Fact {
	const proc = procfs.Dir("/proc")
	load, _, _ := strings.Cut(proc.Text("loadavg"), " ")
	facts := []snapshot.Fact{
		{Name: snapshot.HostLoad, Value: load},
		{Name: snapshot.HostCPUs, Value: strconv.Itoa(strings.Count(proc.Text("stat"), "\ncpu"))},
	}
	if words := proc.Field("meminfo", "MemAvailable"); len(words) > 0 {
		kB, _ := strconv.Atoi(words[0])
		facts = append(facts, snapshot.Fact{Name: snapshot.HostMemory, Value: strconv.Itoa(kB >> 10)})
	}
	return facts
}

func interfaces() (found []snapshot.Interface) {
	const most = 64 // a host of containers has one interface for each
	devices, _ := net.Interfaces()
	for _, device := range devices[:min(len(devices), most)] {
		if device.Flags&(net.FlagUp|net.FlagLoopback) != net.FlagUp {
			continue
		}
		addresses, _ := device.Addrs()
		var routable []netip.Prefix
		for _, address := range addresses[:min(len(addresses), most)] {
			if prefix, err := netip.ParsePrefix(address.String()); err == nil && (prefix.Addr().IsGlobalUnicast() || prefix.Addr().Is4()) {
				routable = append(routable, prefix)
			}
		}
		if len(routable) > 0 {
			found = append(found, snapshot.Interface{Name: device.Name, MTU: device.MTU, Addresses: routable})
		}
	}
	return found
}
