package agent

import (
	"cmp"
	"context"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"hangdump/collect/internal/bounded"
	"hangdump/collect/internal/logs"
	"hangdump/collect/internal/probe"
	"hangdump/collect/internal/procfs"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// readHostAndLogs begins to read the host's facts and the ranks' logs while the ranks
// are sampled. The function that it returns waits for them, and adds them to a part.
func (n *node) readHostAndLogs(ctx context.Context, request Request) func(*snapshot.Snapshot) *snapshot.Snapshot {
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
		host, _ := bounded.Call(ctx, time.Second, func() (snapshot.Host, error) { return describeHost(request), nil })
		host.Name, host.Facts = n.host, append(facts, host.Facts...)
		found.Hosts = []snapshot.Host{host}
		if request.Logs == nil {
			return
		}
		search := func(world string) ([]snapshot.Event, error) { return searchLogs(ctx, request, worlds[world]) }
		for _, r := range bounded.Each(ctx, 2*bounded.Patience, slices.Sorted(maps.Keys(worlds)), search) {
			found.Events = append(found.Events, r.Value...)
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

// searchLogs reads the logs of one world's ranks, and the output of the launchers above them.
func searchLogs(ctx context.Context, request Request, targets []*target) (events []snapshot.Event, err error) {
	search := *request.Logs
	search.World, search.Size, search.Since, search.Launchers = targets[0].world, targets[0].size, began(targets), request.PIDs
	var ranks []int
	for _, t := range targets {
		ranks = append(ranks, t.rank)
		search.Processes = append(search.Processes, logs.Process{PID: t.pid, Rank: t.rank})
	}
	search.Ranks = ranges.Of(ranks...)
	err = search.Run(ctx, func(part *snapshot.Snapshot) error {
		events = append(events, part.Events...)
		return nil
	})
	return events, err
}

// began returns when the first of the processes started.
func began(targets []*target) time.Time {
	var uptime unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime) // a valid clock cannot fail
	first := slices.MinFunc(targets, func(a, b *target) int { return cmp.Compare(a.start, b.start) })
	return time.Now().Add(time.Duration(first.start)*snapshot.Tick - time.Duration(uptime.Nano()))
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
