package known

import (
	"strings"

	"hangdump/collect/snapshot"
)

// settling maps the internal functions that belong to one call to that call.
var settling = map[string]string{
	"ompi_mpi_init": "MPI_Init", "ompi_mpi_finalize": "MPI_Finalize", "ompi_mpi_abort": "MPI_Abort",
	"ompi_comm_dup": "MPI_Comm_dup", "ompi_comm_dup_with_info": "MPI_Comm_dup",
	"ompi_comm_split": "MPI_Comm_split", "ompi_comm_split_with_info": "MPI_Comm_split",
	"ompi_comm_split_type": "MPI_Comm_split_type", "ompi_comm_create": "MPI_Comm_create",
	"ompi_file_open": "MPI_File_open", "ompi_file_close": "MPI_File_close",
	"MPIR_Init_thread": "MPI_Init", "MPII_Init_thread": "MPI_Init", "MPIR_Init_impl": "MPI_Init", "MPID_Init": "MPI_Init",
	"MPIR_Init_thread_impl": "MPI_Init_thread",
	"MPIR_Finalize_impl":    "MPI_Finalize", "MPII_Finalize": "MPI_Finalize", "MPID_Finalize": "MPI_Finalize",
	"MPIR_Abort_impl": "MPI_Abort", "MPID_Abort": "MPI_Abort",
	"MPIR_Waitall": "MPI_Waitall", "MPIR_Waitall_impl": "MPI_Waitall", "MPIR_Waitall_state": "MPI_Waitall",
	"MPIR_Waitany": "MPI_Waitany", "MPIR_Waitsome": "MPI_Waitsome",
}

// buildingBlocks serve the collectives too, so they settle the call only
// where no other frame of MPI lies outside them.
var buildingBlocks = map[string]string{
	"mca_pml_ob1_send": "MPI_Send", "mca_pml_ucx_send": "MPI_Send", "mca_pml_cm_send": "MPI_Send",
	"mca_pml_ob1_recv": "MPI_Recv", "mca_pml_ucx_recv": "MPI_Recv", "mca_pml_cm_recv": "MPI_Recv",
	"mca_pml_ob1_probe": "MPI_Probe", "mca_pml_ucx_probe": "MPI_Probe",
	"mca_pml_ob1_iprobe": "MPI_Iprobe", "mca_pml_ucx_iprobe": "MPI_Iprobe",
	"ompi_request_default_wait": "MPI_Wait", "ompi_request_default_wait_all": "MPI_Waitall",
	"ompi_request_default_wait_any": "MPI_Waitany", "ompi_request_default_wait_some": "MPI_Waitsome",
}

// collectivePrefixes come before a collective's name in the functions that
// carry it out: "ompi_coll_base_allgather_intra_bruck", "MPIR_CRAY_Bcast_Tree".
var collectivePrefixes = []string{
	"ompi_coll_tuned_", "ompi_coll_base_", "ompi_coll_adapt_",
	"mca_coll_basic_", "mca_coll_sync_", "mca_coll_sm_", "mca_coll_han_", "mca_coll_hcoll_", "mca_coll_ucc_",
	"mca_coll_inter_", "mca_coll_cuda_", "mca_coll_ibm_",
	"MPIR_CRAY_", "I_MPIR_", "MPIR_", "MPIDI_", "MPID_",
}

// filePrefixes come before the rest of a file call's name.
var filePrefixes = []string{
	"mca_io_ompio_", "mca_common_ompio_", "ompio_io_ompio_", "mca_sharedfp_sm_", "mca_io_romio_dist_MPI_",
	"mca_io_romio314_", "mca_io_romio321_", "mca_io_romio341_",
}

// settles returns the call that an internal function belongs to.
func settles(f *snapshot.Frame, outermost bool) (string, bool) {
	name := undecorated(symbol(f))
	if call, ok := settling[name]; ok {
		return call, true
	}
	if call, ok := buildingBlocks[name]; ok {
		return call, outermost
	}
	if operation, _, ok := collectiveIn(name, f.Cut); ok {
		return inC(operation), true
	}
	for _, prefix := range filePrefixes {
		if rest, ok := strings.CutPrefix(name, prefix); ok && !f.Cut {
			return Call("mpi_" + rest)
		}
	}
	return "", false
}

// collectiveIn splits an internal name into the collective and what follows it.
func collectiveIn(name string, cut bool) (operation, rest string, ok bool) {
	for _, prefix := range collectivePrefixes {
		tail, found := strings.CutPrefix(name, prefix)
		if !found {
			continue
		}
		tail = strings.ToLower(tail)
		if cut {
			if call, ok := completed(tail); ok {
				tail = strings.ToLower(strings.TrimPrefix(call, "MPI_"))
			} else { // the last word may be only the start of one
				tail = tail[:max(strings.LastIndex(tail, "_"), 0)]
			}
		}
		for end := len(tail); end > 0; end = strings.LastIndex(tail[:end], "_") {
			if kind, listed := calls()[tail[:end]]; listed {
				return tail[:end], tail[end:], kind.IsCollective()
			}
		}
	}
	return "", "", false
}

// choosers follow "_intra_" in functions that only pick an algorithm.
var choosers = patterns{"dec_*", "do_this", "auto", "generic", "composition*"}

// Algorithm names the collective algorithm that the frames are in, such as
// "allgather algorithm: bruck", or returns "". Where they nest, it takes the outermost.
func Algorithm(frames []*snapshot.Frame) string {
	for i := len(frames) - 1; i >= 0; i-- {
		if frames[i].Cut {
			continue
		}
		operation, rest, ok := collectiveIn(undecorated(symbol(frames[i])), false)
		if algorithm, named := strings.CutPrefix(rest, "_intra_"); ok && named && !choosers.match(algorithm) {
			return operation + " algorithm: " + algorithm
		}
	}
	return ""
}
