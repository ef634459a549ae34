package probe

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/Mellanox/rdmamap"

	"hangdump/collect/snapshot"
)

// The folders stand in for sysfs, with the files of a Mellanox adapter and of soft-RoCE.
func TestRDMACounters(t *testing.T) {
	root := t.TempDir()
	class, verbs, devices := rdmamap.RdmaClassDir, rdmamap.RdmaUverbsDir, rdmamap.RdmaDeviceDir
	t.Cleanup(func() { rdmamap.RdmaClassDir, rdmamap.RdmaUverbsDir, rdmamap.RdmaDeviceDir = class, verbs, devices })
	rdmamap.RdmaClassDir, rdmamap.RdmaUverbsDir = filepath.Join(root, "class"), filepath.Join(root, "verbs")
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	write := func(files ...string) {
		for _, file := range files {
			name, text, _ := strings.Cut(file, "=")
			check(os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
			check(os.WriteFile(filepath.Join(root, name), []byte(text+"\n"), 0o644))
		}
	}
	write("mlx5_0/ports/1/state=4: ACTIVE", "mlx5_0/ports/1/counters/port_rcv_packets=1000",
		"mlx5_0/ports/1/hw_counters/local_ack_timeout_err=7", "mlx5_0/ports/2/state=1: DOWN",
		"rxe0/ports/1/state=4: ACTIVE", "rxe0/ports/1/hw_counters/rcvd_pkts=5", "rxe0/ports/1/hw_counters/completer_retry_err=0")
	check(os.Mkdir(rdmamap.RdmaClassDir, 0o755))
	for _, device := range []string{"mlx5_0", "rxe0"} {
		check(os.Symlink(filepath.Join(root, device), filepath.Join(root, "class", device)))
	}
	// This process uses rxe0, through a file that stands in for /dev/infiniband/uverbs1.
	rdmamap.RdmaDeviceDir = "/dev/shm"
	file, err := os.CreateTemp("/dev/shm", "uverbs")
	check(err)
	t.Cleanup(func() { file.Close(); os.Remove(file.Name()) })
	write("verbs/" + filepath.Base(file.Name()) + "/ibdev=rxe0")

	w := watchRDMA(t.Context())
	write("mlx5_0/ports/1/counters/port_rcv_packets=1900", "rxe0/ports/1/hw_counters/rcvd_pkts=7", "rxe0/ports/1/hw_counters/completer_retry_err=3")
	ports, measures := w.finish(t.Context(), []int{os.Getpid(), os.Getppid()})

	own := measures[os.Getpid()]
	if len(measures) != 1 || len(own) != 1 || own[0].Count != 2 || own[0].Outcome != snapshot.Checked {
		t.Fatalf("want 2 packets for this process alone, got %+v", measures)
	}
	want := []snapshot.Port{
		{Device: "mlx5_0", Number: 1, Active: true, Received: 900, Window: own[0].Window},
		{Device: "mlx5_0", Number: 2},
		{Device: "rxe0", Number: 1, Active: true, InUse: true, Received: 2, Retries: 3, Window: own[0].Window},
	}
	if !reflect.DeepEqual(ports, want) {
		t.Errorf("got %+v\nwant %+v", ports, want)
	}
}
