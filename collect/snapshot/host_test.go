package snapshot

import (
	"bytes"
	"net/netip"
	"reflect"
	"testing"
	"time"
)

func TestHostsOfBothFormsDecodeAlike(t *testing.T) {
	addresses := []netip.Prefix{netip.MustParsePrefix("10.0.0.1/24"), netip.MustParsePrefix("fd00::1/64")}
	typed := Host{
		Name: "node1", Facts: []Fact{{HostKernel, "6.1"}},
		Interfaces: []Interface{{"eth0", 1500, addresses}}, Ports: []Port{{Device: "mlx5_0", Number: 1, Active: true}},
	}
	packed := Host{Name: "node1", Facts: []Fact{{HostKernel, "6.1"}, {"interface", "eth0 1500 10.0.0.1/24 fd00::1/64"}, {"port", "mlx5_0:1"}}}
	counted := Host{Name: "node2", Ports: []Port{{"rxe0", 2, true, true, 900, 3, time.Second}}}
	got, err := Decode(bytes.NewReader(encoded(t, &Snapshot{Hosts: []Host{typed, packed, counted}})))
	if want := []Host{typed, typed, counted}; err != nil || !reflect.DeepEqual(got.Hosts, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
}
