package snapshot

import (
	"net/netip"
	"strconv"
	"strings"
	"time"

	"hangdump/collect/snapshot/internal/pb"
)

// A Host is a node and what is known of it.
type Host struct {
	Name       string
	Facts      []Fact
	Interfaces []Interface // those that are up, and have an address that other hosts could use
	Ports      []Port
}

// The facts of a host.
const (
	HostKernel FactName = "kernel"
	HostMemory FactName = "memory" // available, in MiB
	HostLoad   FactName = "load"   // over the last minute
	HostCPUs   FactName = "cpus"
	HostBegan  FactName = "began" // when its first rank started, in Unix seconds
)

// An Interface is a network interface of a host.
type Interface struct {
	Name      string
	MTU       int
	Addresses []netip.Prefix
}

// A Port is a port of an RDMA device.
type Port struct {
	Device string
	Number int
	Active bool
	InUse  bool // a rank has the device open
	// Received and Retries are the packets of all the host's users within Window,
	// which is zero if nothing was counted.
	Received, Retries uint64
	Window            time.Duration
}

// Name returns the port as UCX and Open MPI spell it: "mlx5_0:1".
func (p Port) Name() string { return p.Device + ":" + strconv.Itoa(p.Number) }

// mergeHosts lets what a later part knows of a host replace what an earlier one does.
func mergeHosts(earlier, later Host) Host {
	later.Facts = mergeFacts(earlier.Facts, later.Facts)
	if len(later.Interfaces) == 0 {
		later.Interfaces = earlier.Interfaces
	}
	if len(later.Ports) == 0 {
		later.Ports = earlier.Ports
	}
	return later
}

func (e *encoder) host(h Host) *pb.Host {
	return &pb.Host{
		Name: e.text(h.Name), Facts: e.facts(h.Facts),
		Interfaces: mapped(h.Interfaces, func(i Interface) *pb.Interface {
			return &pb.Interface{Name: e.text(i.Name), Mtu: uint32(i.MTU), Addresses: e.texts(mapped(i.Addresses, netip.Prefix.String))}
		}),
		Ports: mapped(h.Ports, func(p Port) *pb.Port {
			return &pb.Port{
				Device: e.text(p.Device), Number: uint32(p.Number), Active: p.Active, InUse: p.InUse,
				Received: p.Received, Retries: p.Retries, Window: p.Window.Milliseconds(),
			}
		}),
	}
}

func (d *decoder) host(row *pb.Host) Host {
	h := Host{
		Name: d.text(row.Name),
		Interfaces: mapped(row.Interfaces, func(i *pb.Interface) Interface {
			return Interface{Name: d.text(i.Name), MTU: int(i.Mtu), Addresses: prefixes(d.texts(i.Addresses))}
		}),
		Ports: mapped(row.Ports, func(p *pb.Port) Port {
			return Port{
				Device: d.text(p.Device), Number: int(p.Number), Active: p.Active, InUse: p.InUse,
				Received: p.Received, Retries: p.Retries, Window: time.Duration(p.Window) * time.Millisecond,
			}
		}),
	}
	for _, fact := range d.facts(row.Facts) {
		if !h.migrate(fact) {
			h.Facts = append(h.Facts, fact)
		}
	}
	return h
}

// migrate takes in a fact in which the first release packed an interface, as
// "eth0 1500 10.0.0.1/24", or an active port, as "mlx5_0:1".
func (h *Host) migrate(fact Fact) bool {
	words := strings.Fields(fact.Value)
	device, port, isPort := strings.Cut(fact.Value, ":")
	switch {
	case fact.Name == "interface" && len(words) > 1:
		mtu, _ := strconv.Atoi(words[1])
		h.Interfaces = append(h.Interfaces, Interface{Name: words[0], MTU: mtu, Addresses: prefixes(words[2:])})
	case fact.Name == "port" && isPort:
		number, _ := strconv.Atoi(port)
		h.Ports = append(h.Ports, Port{Device: device, Number: number, Active: true})
	default:
		return false
	}
	return true
}

func prefixes(texts []string) []netip.Prefix {
	var all []netip.Prefix
	for _, text := range texts {
		if prefix, err := netip.ParsePrefix(text); err == nil {
			all = append(all, prefix)
		}
	}
	return all
}
