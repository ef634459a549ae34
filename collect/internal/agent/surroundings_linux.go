package agent

import (
	"context"
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"hangdump/collect/internal/bounded"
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
		more, _ := bounded.Call(ctx, logPatience, func() ([]snapshot.Fact, error) { return append(loadFacts(), networkFacts()...), nil })
		found.Hosts = []snapshot.Host{{Name: n.host, Facts: append(facts, more...)}}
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

func networkFacts() (facts []snapshot.Fact) {
	const most = 64 // a host of containers has one interface for each
	interfaces, _ := net.Interfaces()
	for _, device := range interfaces[:min(len(interfaces), most)] {
		if device.Flags&(net.FlagUp|net.FlagLoopback) != net.FlagUp {
			continue
		}
		addresses, _ := device.Addrs()
		var routable []string
		for _, address := range addresses[:min(len(addresses), most)] {
			if network, ok := address.(*net.IPNet); ok && (network.IP.IsGlobalUnicast() || network.IP.To4() != nil) {
				routable = append(routable, network.String())
			}
		}
		if len(routable) > 0 {
			facts = append(facts, snapshot.Fact{Name: snapshot.HostInterface, Value: fmt.Sprintf("%s %d %s", device.Name, device.MTU, strings.Join(routable, " "))})
		}
	}
	ports, _ := filepath.Glob("/sys/class/infiniband/*/ports/*")
	for _, port := range ports {
		if strings.HasSuffix(procfs.Dir(port).Text("state"), ": ACTIVE") {
			facts = append(facts, snapshot.Fact{Name: snapshot.HostPort, Value: filepath.Base(filepath.Join(port, "../..")) + ":" + filepath.Base(port)})
		}
	}
	return facts
}
