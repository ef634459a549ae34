package probe

import (
	"context"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/Mellanox/rdmamap"

	"hangdump/collect/internal/bounded"
	"hangdump/collect/internal/procfs"
	"hangdump/collect/snapshot"
)

// Each driver names its counters in its own way. Sent packets and queue positions
// are of no use: they stand still once a long message is queued.
var (
	receivedCounters = []string{"port_rcv_packets", "rcvd_pkts", "rx_pkts"}
	// An acknowledgement did not come in time. A receiver that is not ready counts elsewhere.
	retryCounters = []string{"local_ack_timeout_err", "completer_retry_err", "to_retransmits", "retrans_timeout_events", "port_rc_resends"}
)

// Ports returns the node's RDMA ports, without any count.
func Ports() []snapshot.Port {
	var ports []snapshot.Port
	for _, device := range slices.Sorted(slices.Values(rdmamap.GetRdmaDeviceList())) {
		for _, name := range slices.Sorted(slices.Values(rdmamap.GetPorts(device))) {
			number, _ := strconv.Atoi(name)
			state := procfs.Dir(filepath.Join(rdmamap.RdmaClassDir, device, rdmamap.RdmaPortsdir, name)).Text("state")
			ports = append(ports, snapshot.Port{Device: device, Number: number, Active: strings.Contains(state, "ACTIVE")})
		}
	}
	return ports
}

// A portReading is a port with its counts since the node's start.
type portReading struct {
	snapshot.Port
	counted bool // its driver counts received packets
}

func readPorts() ([]portReading, error) {
	var readings []portReading
	for _, port := range Ports() {
		r := portReading{Port: port}
		// Either folder may be lacking.
		standard, _ := rdmamap.GetRdmaSysfsStats(port.Device, port.Number)
		own, _ := rdmamap.GetRdmaSysfsHwStats(port.Device, port.Number)
		for _, counter := range slices.Concat(standard, own) {
			switch {
			case slices.Contains(receivedCounters, counter.Name):
				r.Received, r.counted = max(r.Received, counter.Value), true
			case slices.Contains(retryCounters, counter.Name):
				r.Retries += counter.Value
			}
		}
		readings = append(readings, r)
	}
	return readings, nil
}

// An rdmaWatch sees whether the node's RDMA ports receive anything. Their counters
// are the node's, so they count other jobs' packets and a file system's too.
type rdmaWatch struct {
	began  time.Time
	before []portReading
}

func watchRDMA(ctx context.Context) *rdmaWatch {
	w := &rdmaWatch{began: time.Now()}
	w.before, _ = bounded.Call(ctx, bounded.Patience, readPorts) // without it, finish counts nothing as checked
	return w
}

// finish returns the ports with what they counted, and a measure for each process that uses one.
func (w *rdmaWatch) finish(ctx context.Context, pids []int) ([]snapshot.Port, map[int][]snapshot.Measure) {
	now, _ := bounded.Call(ctx, bounded.Patience, readPorts)
	if len(now) == 0 {
		now = slices.Clone(w.before)
		w.before = nil
	}
	if len(now) == 0 {
		return nil, nil
	}
	window := time.Since(w.began)
	for i := range now {
		now[i] = now[i].since(w.before, window)
	}

	files := map[string][]string{}
	for _, r := range now {
		files[r.Device] = deviceFiles(r.Device)
	}
	measures := map[int][]snapshot.Measure{}
	for i, open := range bounded.Each(ctx, bounded.Patience, pids, openDevices) {
		m := snapshot.Measure{Test: snapshot.RDMAPackets, Outcome: snapshot.Checked, Window: window}
		for j := range now {
			r := &now[j]
			if open.Err == nil && !slices.ContainsFunc(files[r.Device], func(file string) bool { return open.Value[file] }) {
				continue
			}
			r.InUse = true
			m.Count += r.Received
			if !r.counted {
				m.Outcome = snapshot.Doubtful
			}
			measures[pids[i]] = []snapshot.Measure{m}
		}
	}
	ports := make([]snapshot.Port, len(now))
	for i, r := range now {
		ports[i] = r.Port
	}
	return ports, measures
}

// since turns a reading's totals into the counts since the earlier readings.
func (r portReading) since(earlier []portReading, window time.Duration) portReading {
	i := slices.IndexFunc(earlier, func(old portReading) bool { return old.Name() == r.Name() })
	if i < 0 || r.Received < earlier[i].Received || r.Retries < earlier[i].Retries { // the counters were reset
		r.Received, r.Retries, r.counted = 0, 0, false
		return r
	}
	r.Received -= earlier[i].Received
	r.Retries -= earlier[i].Retries
	if r.counted {
		r.Window = window
	}
	return r
}

// deviceFiles returns the files through which a process uses a device: those of
// the verbs library, and Omni-Path's own. All devices share the connection manager's.
func deviceFiles(device string) []string {
	files := slices.DeleteFunc(rdmamap.GetRdmaCharDevices(device), func(file string) bool { return file == rdmamap.RdmaUcmDevice })
	return append(files, "/dev/"+device)
}

func openDevices(pid int) (map[string]bool, error) {
	process := procfs.Process(pid)
	descriptors, err := process.Numbers("fd")
	open := map[string]bool{}
	for _, fd := range descriptors {
		if link := process.Link("fd/" + strconv.Itoa(fd)); strings.HasPrefix(link, "/dev/") {
			open[link] = true
		}
	}
	return open, err
}
