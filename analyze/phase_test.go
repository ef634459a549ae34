package analyze_test

import (
	"strings"
	"testing"

	"hangdump/analyze"
	"hangdump/collect/snapshot"
)

func (r rank) onMutex() rank {
	r.Threads[0].Block = &snapshot.Block{Kind: snapshot.OnMutex}
	return r
}

func TestOddRankInsideOneCall(t *testing.T) {
	const (
		finalize = " ompi_mpi_finalize MPI_Finalize main:9"
		fence    = "pthread_cond_wait PMIx_Fence" + finalize
		closing  = "ucp_worker_progress opal_common_ucx_wait_all_requests mca_pml_ucx_del_procs" + finalize
		ring     = " ompi_coll_base_allreduce_intra_ring MPI_Allreduce main:5"
		sending  = "opal_progress mca_pml_ob1_send" + ring
	)
	for _, c := range []struct {
		name       string
		usual, odd rank
		kind, says string // nobody is suspected if it says nothing
	}{
		{"closes its endpoints", in(fence), in(closing), "stuck-in-call", "rank 2 waits in opal_common_ucx_wait_all_requests, while ranks 0-1,3 wait in PMIx_Fence"},
		{"the rest sleep in the call itself", in("usleep" + finalize), in(closing), "stuck-in-call", "ranks 0-1,3 wait in the call itself"},
		{"blocks on a mutex", in(fence), in("pthread_mutex_lock mca_rcache_flush" + finalize).onMutex(), "lock-wait", "rank 2 blocks on a mutex in mca_rcache_flush"},

		{"another frame of one loop", in("usleep" + finalize), in("uct_mm_iface_progress opal_progress" + finalize), "stuck-in-call", ""},
		{"the test of one loop", in("opal_progress" + finalize), in("sched_yield ompi_request_test" + finalize), "stuck-in-call", ""},
		{"a helper of one loop", in("usleep" + finalize), in("opal_list_get_first" + finalize), "stuck-in-call", ""},
		{"goes to and fro", in(fence), in(closing, fence), "stuck-in-call", ""},
		{"takes a free mutex", in(fence), in("pthread_mutex_lock PMIx_Fence" + finalize), "stuck-in-call", ""},
		{"another role in a collective", in(sending), in("opal_progress ompi_request_default_wait_all" + ring), "stuck-in-call", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := analyze.Run(jobOf(c.usual, c.usual, c.odd, c.usual)).Findings[0]
			evidence, suspects := strings.Join(f.Evidence, "\n"), ""
			if c.says != "" {
				suspects = "2"
			}
			if string(f.Kind) != c.kind || f.Suspects.String() != suspects || f.Confidence != analyze.Possible {
				t.Errorf("got %s (%s) of %q", f.Kind, f.Confidence, f.Suspects)
			}
			if !strings.Contains(evidence, c.says) || c.says == "" && strings.Contains(evidence, "Inside MPI") {
				t.Errorf("the evidence is:\n%s", evidence)
			}
		})
	}
}
