package analyze_test

import (
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"hangdump/analyze"
	"hangdump/analyze/internal/advice"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

func factsOf(pairs ...string) (facts []snapshot.Fact) {
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		facts = append(facts, snapshot.Fact{Name: snapshot.FactName(name), Value: value})
	}
	return facts
}

func ethernet(name, address string) snapshot.Interface {
	return snapshot.Interface{Name: name, MTU: 1500, Addresses: []netip.Prefix{netip.MustParsePrefix(address)}}
}

// cluster is six ranks on three alike hosts. All wait in one call, but for those that sleep.
func cluster(sleepers ...int) *snapshot.Snapshot {
	ranks := make([]rank, 6)
	for i := range ranks {
		if ranks[i] = calling("MPI_Allreduce", on(world)); slices.Contains(sleepers, i) {
			ranks[i] = sleeping()
		}
		ranks[i].Program = &snapshot.Program{Executable: &snapshot.Module{Path: "/bin/app", BuildID: "aa"}, Folder: "/run", Facts: factsOf("mpi=Open MPI 4.1.4", "transport=pml/ob1 btl/tcp")}
	}
	s := jobOf(ranks...)
	for n := 1; n <= 3; n++ {
		s.Hosts = append(s.Hosts, snapshot.Host{
			Name:       fmt.Sprint("node", n),
			Facts:      factsOf("kernel=6.1", fmt.Sprint("load=", 60+n), fmt.Sprint("memory=", 9000*n), "cpus=64"),
			Interfaces: []snapshot.Interface{ethernet("eth0", fmt.Sprintf("10.0.0.%d/24", n))},
			Ports:      []snapshot.Port{{Device: "mlx5_0", Number: 1, Active: true}},
		})
	}
	return s
}

func TestCauses(t *testing.T) {
	logs := func(s *snapshot.Snapshot, text, age string, ranks ...int) {
		s.Events = append(s.Events, snapshot.Event{
			Kind: snapshot.LoggedError, Reporter: snapshot.Party{Ranks: ranges.Of(ranks...)}, Text: text, File: "/run/a.log", Line: 7, Facts: factsOf("shape="+text, "age="+age),
		})
	}
	dials := func(s *snapshot.Snapshot, rank int, to string) {
		s.Processes[rank].Connections = append(s.Processes[rank].Connections, snapshot.Connection{Remote: to, State: "SYN-SENT"})
	}
	bridge := func(s *snapshot.Snapshot) {
		for i := range s.Hosts {
			s.Hosts[i].Interfaces = append(s.Hosts[i].Interfaces, ethernet("br0", "172.17.0.1/16"))
		}
	}
	for _, c := range []struct {
		name     string
		sleepers []int
		change   func(*snapshot.Snapshot)
		verdict  string
		says     string // phrases, parted by "|"; one with "!" before it must be absent
	}{
		{"last words", []int{2}, func(s *snapshot.Snapshot) { logs(s, "older", "9", 2); logs(s, "newer", "1", 2) }, "straggler possible 2", `Rank 2 logs "newer" (a.log:7)|!older`},
		{"words that another host's rank prints too", []int{2}, func(s *snapshot.Snapshot) { logs(s, "common", "0", 2); logs(s, "common", "500", 5) }, "straggler possible 2", "!common"},
		{"words of long ago, or of a victim", []int{2}, func(s *snapshot.Snapshot) { logs(s, "ancient", "900", 2); logs(s, "victim's", "0", 0) }, "straggler possible 2", "!ancient|!victim's"},
		{"words where nobody is suspect", nil, func(s *snapshot.Snapshot) { logs(s, "odd", "0", 4) }, "stuck-in-call possible", `Only rank 4 logs "odd"`},
		{"a host at either end", nil, func(s *snapshot.Snapshot) { dials(s, 0, "10.0.0.2:1024"); dials(s, 3, "10.0.0.3:1024") }, "unreachable likely 2-3", "to and from node2|port 1024|--exclude=node2"},
		{"no host in common", nil, func(s *snapshot.Snapshot) {
			dials(s, 0, "10.0.0.2:1024")
			dials(s, 2, "10.0.0.3:1024")
			dials(s, 4, "10.0.0.1:1025")
		}, "unreachable possible 0-5", "ports 1024-1025|!--exclude"},
		{"a connection out of the job", []int{2}, func(s *snapshot.Snapshot) { dials(s, 0, "192.0.2.1:443") }, "straggler possible 2", "!192.0.2.1"},
		{"a shared address is dialled", nil, func(s *snapshot.Snapshot) { bridge(s); dials(s, 0, "172.17.0.1:1024") }, "unreachable likely", "several hosts hold|btl_tcp_if_exclude=lo,br0|!--exclude=n"},
		{"a shared address is excluded already", nil, func(s *snapshot.Snapshot) {
			bridge(s)
			s.Processes[0].Program.Environment = factsOf("OMPI_MCA_btl_tcp_if_exclude=lo,br0")
		}, "stuck-in-call possible", "!172.17"},
		{"a shared address beside a culprit", []int{2}, bridge, "straggler possible 2", "!172.17"},
		{"alike hosts", []int{2, 3}, func(*snapshot.Snapshot) {}, "straggler possible 2-3", "All suspects are on node2|--exclude=node2|!differ"},
		{"suspects on two hosts", []int{1, 2}, func(*snapshot.Snapshot) {}, "straggler possible 1-2", "!--exclude"},
		{"an odd host", []int{2, 3}, func(s *snapshot.Snapshot) {
			s.Hosts[1].Facts = factsOf("kernel=5.4", "load=200", "memory=90", "cpus=64")
			s.Hosts[1].Ports = nil
		}, "straggler possible 2-3", "kernel (5.4, not 6.1)|port mlx5_0:1 (none, not active)|free memory (90 MiB|load (200|!eth0"},
		{"the rest differ among themselves", []int{2, 3}, func(s *snapshot.Snapshot) { s.Hosts[0].Facts[0].Value, s.Hosts[1].Facts[0].Value = "5.3", "5.4" }, "straggler possible 2-3", "!kernel"},
		{"an odd program", []int{2}, func(s *snapshot.Snapshot) {
			s.Processes[2].Program.Folder, s.Processes[2].Program.Executable.BuildID = "/", "bb"
		}, "straggler possible 2", "executable (build bb, not aa)|working folder (/, not /run)"},
		{"a binding of another installation", nil, func(s *snapshot.Snapshot) {
			s.Processes[0].Program.Libraries = []*snapshot.Module{{Path: "/a/lib/libmpi.so.40"}, {Path: "/b/lib/libmpi_mpifh.so.40"}}
		}, "stuck-in-call possible", "two MPI installations"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := cluster(c.sleepers...)
			c.change(s)
			f := analyze.Run(s).Findings[0]
			words := strings.Join(slices.Concat([]string{f.Summary}, f.Evidence, f.Next), "\n")
			if got := verdictOf(s); got != c.verdict {
				t.Errorf("got %q, want %q", got, c.verdict)
			}
			for phrase := range strings.SplitSeq(c.says, "|") {
				if text, absent := strings.CutPrefix(phrase, "!"); strings.Contains(words, text) == absent {
					t.Errorf("want %q in\n%s", phrase, words)
				}
			}
		})
	}
}

func TestExperiments(t *testing.T) {
	cray := known.SetupOf(stackOf("cxip_cq_progress MPIR_CRAY_Bcast_Tree MPI_Bcast").Frames, nil)
	dapl := known.SetupOf(stackOf("MPID_nem_dapl_rc_poll MPI_Send").Frames, nil)
	vader := known.SetupOf(stackOf("mca_btl_vader_component_progress MPI_Recv").Frames, nil)
	for _, c := range []struct {
		setup           known.Setup
		call, set, want string
	}{
		{cray, "MPI_Bcast", "", "MPICH_COLL_SYNC FI_MR_CACHE_MONITOR"},
		{cray, "MPI_Waitall", "", "FI_CXI_RX_MATCH_MODE MPICH_SMP_SINGLE_COPY_MODE FI_MR_CACHE_MONITOR"},
		{cray, "MPI_Bcast", "FI_MR_CACHE_MONITOR=kdreg2", "MPICH_COLL_SYNC"},
		{dapl, "MPI_Send", "", "I_MPI_DAPL_UD"},
		{dapl, "MPI_Send", "I_MPI_DAPL_UD=enable", ""},
		{vader, "MPI_Recv", "OMPI_MCA_btl=^tcp", "OMPI_MCA_btl"},
		{vader, "MPI_Recv", "OMPI_MCA_btl=^openib,vader", ""},
	} {
		var names []string
		for _, e := range advice.For(advice.Situation{Setup: c.setup, Calls: []string{c.call}, Environment: factsOf(c.set)}) {
			name, _, _ := strings.Cut(e.Setting, "=")
			names = append(names, name)
		}
		if got := strings.Join(names, " "); got != c.want {
			t.Errorf("%+v gives %q", c, got)
		}
	}

	gpu := []*snapshot.Module{{Path: "/lib/libcudart.so.12"}}
	for _, c := range []struct {
		name, stack string
		program     snapshot.Program
		want        string
	}{
		{"a GPU job", "ucp_worker_progress ompi_coll_tuned_allreduce_intra_dec_fixed MPI_Allreduce", snapshot.Program{Libraries: gpu}, "UCX_NET_DEVICES=DEVICE|UCX_RNDV_THRESH=inf"},
		{"its twin", "ucp_worker_progress ompi_coll_tuned_allreduce_intra_dec_fixed MPI_Allreduce", snapshot.Program{}, "OMPI_MCA_pml=ob1|OMPI_MCA_coll=basic,libnbc,self,inter|UCX_NET_DEVICES=DEVICE"},
		{"no ROMIO", "mca_btl_sm_poll mca_io_ompio_file_close MPI_File_close", snapshot.Program{}, "OMPI_MCA_btl=^sm"},
		{"ROMIO", "mca_btl_sm_poll mca_io_ompio_file_close MPI_File_close", snapshot.Program{Facts: factsOf("file-io=io/romio341")}, "OMPI_MCA_io=^ompio|OMPI_MCA_btl=^sm"},
		{"stuck in libfabric's TCP", "xnet_progress ofi_cq_read I_MPI_wait MPI_Recv", snapshot.Program{}, ""},
		{"stuck in datagrams", "uct_ud_verbs_iface_progress ucp_worker_progress MPI_Finalize", snapshot.Program{}, "UCX_NET_DEVICES=DEVICE|UCX_RNDV_THRESH=inf"},
	} {
		frames := stackOf(c.stack).Frames
		var settings []string
		for _, e := range advice.For(advice.Situation{Setup: known.SetupOf(frames, &c.program), Calls: []string{frames[len(frames)-1].Raw}, Live: true}) {
			settings = append(settings, e.Setting)
		}
		if got := strings.Join(settings, "|"); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}

	manual, err := os.ReadFile("../docs/experiments.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range advice.Experiments {
		if !slices.ContainsFunc(strings.Split(string(manual), "\n"), func(row string) bool { return strings.Contains(row, e.Setting) && strings.Contains(row, e.Source) }) {
			t.Errorf("docs/experiments.md lacks %s with its source", e.Setting)
		}
	}
}

func TestWhoReportsALostPeerIsNoSuspect(t *testing.T) {
	for text, want := range map[string]string{
		"Transport retry count exceeded on mlx5_0:1/IB":                "crash likely",
		"OFI poll failed (Input/output error - UNDELIVERABLE)":         "crash likely",
		"OFI send failed (ofi_send.h:12:MPIDI_OFI: No route to host)":  "crash likely",
		"Assertion `retries < 3' failed":                               "crash certain 4",
		"Fatal error in MPI_Recv: Message truncated, 8 bytes received": "crash certain 4",
	} {
		for _, kind := range []snapshot.EventKind{snapshot.Assertion, snapshot.FatalMPI} {
			who := snapshot.Party{Ranks: ranges.Of(4)}
			s := &snapshot.Snapshot{Events: []snapshot.Event{{Kind: kind, Reporter: who, About: who, Text: text}}}
			if got := verdictOf(s); got != want {
				t.Errorf("%s, %s: got %q, want %q", kind, text, got, want)
			}
		}
	}
}
