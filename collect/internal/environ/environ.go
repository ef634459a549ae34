// Package environ reads a rank's environment, live or in a core: what its
// launcher told it, and the settings that a snapshot may hold.
package environ

import (
	"slices"
	"strings"

	"hangdump/collect/snapshot"
)

// NodeVariable gives an agent the name of its node, and marks hangdump's own processes.
const NodeVariable = "HANGDUMP_NODE"

// Variables are a process's environment as it was started with it. Each lies
// between two zero bytes.
type Variables string

// Parse takes the form of /proc/PID/environ.
func Parse(data []byte) Variables { return Variables("\x00" + string(data) + "\x00") }

// Get returns a variable's value, or "".
func (e Variables) Get(name string) string {
	_, rest, _ := strings.Cut(string(e), "\x00"+name+"=")
	value, _, _ := strings.Cut(rest, "\x00")
	return strings.Clone(value)
}

// Overwritten reports whether the process has put its title in the variables' place, and padded that.
func (e Variables) Overwritten() bool {
	return strings.HasSuffix(string(e), "\x00\x00\x00") || len(e) > 2 && !strings.Contains(string(e), "=")
}

// first returns the value of the first of the variables that is set.
func (e Variables) first(names ...string) string {
	for _, name := range names {
		if value := e.Get(name); value != "" {
			return value
		}
	}
	return ""
}

// tuning lists the only variables that enter a snapshot. It holds whole names:
// under prefixes such as OMPI_MCA_ and FI_, launchers also pass keys.
var tuning = []string{
	"CUDA_LAUNCH_BLOCKING",
	"FI_CXI_DEFAULT_CQ_SIZE", "FI_CXI_RDZV_PROTO", "FI_CXI_RDZV_THRESHOLD", "FI_CXI_RX_MATCH_MODE",
	"FI_MR_CACHE_MAX_COUNT", "FI_MR_CACHE_MONITOR", "FI_OFI_RXM_USE_SRX", "FI_PROVIDER", "FI_TCP_IFACE",
	"FI_UNIVERSE_SIZE", "FI_VERBS_IFACE",
	"GLOO_SOCKET_IFNAME",
	"HCOLL_ENABLE_MCAST_ALL", "HDF5_USE_FILE_LOCKING",
	"I_MPI_ADJUST_ALLGATHER", "I_MPI_ADJUST_ALLGATHERV", "I_MPI_ADJUST_ALLREDUCE", "I_MPI_ADJUST_ALLTOALL",
	"I_MPI_ADJUST_ALLTOALLV", "I_MPI_ADJUST_BARRIER", "I_MPI_ADJUST_BCAST", "I_MPI_ADJUST_GATHER",
	"I_MPI_ADJUST_GATHERV", "I_MPI_ADJUST_REDUCE", "I_MPI_ADJUST_SCATTER", "I_MPI_ADJUST_SCATTERV",
	"I_MPI_ASYNC_PROGRESS", "I_MPI_COLL_EXTERNAL", "I_MPI_DAPL_UD", "I_MPI_FABRICS", "I_MPI_OFI_PROVIDER", "I_MPI_SHM", "I_MPI_WAIT_MODE",
	"MKL_NUM_THREADS",
	"MPICH_ASYNC_PROGRESS", "MPICH_COLL_OPT_OFF", "MPICH_COLL_SYNC", "MPICH_GPU_SUPPORT_ENABLED",
	"MPICH_MAX_THREAD_SAFETY", "MPICH_OFI_STARTUP_CONNECT", "MPICH_SMP_SINGLE_COPY_MODE",
	"MPIR_CVAR_ASYNC_PROGRESS", "MPIR_CVAR_DEVICE_COLLECTIVES", "MPIR_CVAR_NOLOCAL",
	"MV2_IBA_EAGER_THRESHOLD", "MV2_USE_CUDA", "MV2_USE_SHMEM_COLL",
	"NCCL_ALGO", "NCCL_DEBUG", "NCCL_IB_DISABLE", "NCCL_IB_HCA", "NCCL_IB_TIMEOUT", "NCCL_NET",
	"NCCL_P2P_DISABLE", "NCCL_PROTO", "NCCL_SHM_DISABLE", "NCCL_SOCKET_IFNAME",
	"OMPI_MCA_btl", "OMPI_MCA_btl_sm_eager_limit", "OMPI_MCA_btl_tcp_eager_limit", "OMPI_MCA_btl_tcp_if_exclude",
	"OMPI_MCA_btl_tcp_if_include", "OMPI_MCA_btl_vader_eager_limit", "OMPI_MCA_btl_vader_single_copy_mechanism",
	"OMPI_MCA_coll", "OMPI_MCA_coll_hcoll_enable", "OMPI_MCA_coll_tuned_use_dynamic_rules", "OMPI_MCA_coll_ucc_enable",
	"OMPI_MCA_io", "OMPI_MCA_mpi_yield_when_idle", "OMPI_MCA_mtl", "OMPI_MCA_osc", "OMPI_MCA_pml",
	"OMP_NUM_THREADS", "OMP_WAIT_POLICY",
	"PSM2_DEVICES", "PSM3_DEVICES",
	"SLURM_MPI_TYPE", "SLURM_PMIX_DIRECT_CONN", "SLURM_PMIX_DIRECT_CONN_UCX", "SLURM_PMIX_FENCE", "SLURM_PMIX_TIMEOUT",
	"TORCHELASTIC_MAX_RESTARTS", "TORCH_DISTRIBUTED_DEBUG", "TORCH_NCCL_BLOCKING_WAIT",
	"UCX_MEMTYPE_CACHE", "UCX_NET_DEVICES", "UCX_RNDV_SCHEME", "UCX_RNDV_THRESH", "UCX_TLS", "UCX_UNIFIED_MODE",
}

// Tuning returns the variables that may be recorded, by name.
func (e Variables) Tuning() []snapshot.Fact {
	const longest = 200
	var facts []snapshot.Fact
	for variable := range strings.SplitSeq(string(e), "\x00") {
		name, value, _ := strings.Cut(variable, "=")
		if i := slices.Index(tuning, name); i >= 0 && len(value) <= longest {
			facts = append(facts, snapshot.Fact{Name: snapshot.FactName(tuning[i]), Value: strings.Clone(value)})
		}
	}
	slices.SortFunc(facts, func(a, b snapshot.Fact) int { return strings.Compare(string(a.Name), string(b.Name)) })
	return facts
}
