package known_test

import (
	"strings"
	"testing"

	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

func TestSpellingsOfCalls(t *testing.T) {
	for want, symbols := range map[string]string{
		"MPI_Recv":       "MPI_Recv PMPI_Recv PMPI_Recv_c pmpi_recv__ mpi_recv_ MPI_RECV ompi_recv_f mpi_recv_f08ts_ pmpir_recv_f08ts_ internal_Recv .PMPI_Recv MPI_Recv@plt MPI::Comm::Recv",
		"MPI_Comm_split": "mpi_comm_split_f08_ MPI::Intracomm::Split PMPI_Comm_split.part.0",
		"":               "mpi_main mpi_utils_mp_send_ PMPIDI_CH3I_Progress MPIR_Bcast MPIC_Recv PMIx_Fence internal_send PetscSFBcastEnd ompi_comm_split",
	} {
		for symbol := range strings.FieldsSeq(symbols) {
			if got, ok := known.Call(symbol); got != want || ok != (want != "") {
				t.Errorf("%s: got %q, want %q", symbol, got, want)
			}
		}
	}
}

// framesOf reads frames as "name", "name@library", "name>callee" or "name…" for a cut one.
func framesOf(text string) []*snapshot.Frame {
	var frames []*snapshot.Frame
	for word := range strings.FieldsSeq(text) {
		f := &snapshot.Frame{Signal: word == "signal"}
		word, f.Callee, _ = strings.Cut(word, ">")
		word, library, _ := strings.Cut(word, "@")
		f.Raw, f.Cut = strings.CutSuffix(word, "…")
		f.Function, f.Module = f.Raw, &snapshot.Module{Path: library}
		frames = append(frames, f)
	}
	return frames
}

func TestLocateFindsTheCallAndItsCaller(t *testing.T) {
	for stack, want := range map[string]string{
		"opal_progress PMPI_Allreduce ompi_allreduce_f solve main":               "MPI_Allreduce solve",
		"@libmpich.so.12 @libmpich.so.12 solve>mpi_waitall_ main":                "MPI_Waitall solve",
		"usleep ompi_mpi_finalize main>shut_down":                                "MPI_Finalize main",
		"PMPI_Reduce write_log MPI_Finalize main":                                "MPI_Finalize main",
		"PMPI_Send helper@libdarshan.so solve":                                   "MPI_Send solve",
		"PMPI_Barrier record solve>MPI_Send":                                     "MPI_Send solve",
		"ompi_coll_base_bcast_intra_generic ompi_coll_base_allreduce_intra_x f":  "MPI_Allreduce f",
		"mca_pml_ob1_recv @libmpi.so.40 solve":                                   " solve",
		"mca_pml_ob1_recv solve":                                                 "MPI_Recv solve",
		"ompi_coll_base_al… solve":                                               " solve",
		"ompi_coll_base_ba… solve":                                               "MPI_Barrier solve",
		"show_stackframe@libopen-pal.so.40 signal solve main":                    "outside",
		"ibv_poll_cq@libibverbs.so.1 ncclAllReduce@libnccl.so.2 train@model.exe": "outside",
	} {
		frames, got := framesOf(stack), "outside"
		if site := known.Locate(frames); site.InMPI {
			got = site.Call + " " + frames[site.Caller].Function
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", stack, got, want)
		}
	}
}

func TestAlgorithmIsTheOutermostThatIsNamed(t *testing.T) {
	frames := framesOf("ompi_coll_base_bcast_intra_binomial ompi_coll_base_allgather_intra_bruck ompi_coll_tuned_allgather_intra_dec_fixed ompi_comm_split")
	if got := known.Algorithm(frames); got != "allgather algorithm: bruck" {
		t.Errorf("got %q", got)
	}
}
