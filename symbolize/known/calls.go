// Package known holds what hangdump knows about MPI and the software around it,
// as tables: calls and their spellings, whose code a frame is, helper threads
// and launchers.
package known

import (
	"strings"
	"sync"
)

// Kind says what an MPI call does, as far as waiting goes.
type Kind uint8

// The kinds of MPI call.
const (
	Local       Kind = iota // waits for nobody; also any call that is not in the table
	Send                    // blocking
	Receive                 // blocking
	SendReceive             // both at once
	Probe                   // blocking
	Wait                    // for requests
	Poll                    // looks and returns: Iprobe and the Test family
	Begin                   // starts an operation and returns
	Collective              // all members of a communicator must make it
	OneSided                // waits for one target's lock or progress
	FileIO                  // reads or writes a file on its own
	Init
	Finalize
	Abort
)

// Blocks reports whether a call of this kind can wait for another rank, so
// that its return is progress.
func (k Kind) Blocks() bool { return k != Local && k != Poll && k != Begin && k != Abort }

// IsCollective reports whether all members of a communicator must make the
// call. MPI_Init and MPI_Finalize have kinds of their own, and do not count.
func (k Kind) IsCollective() bool { return k == Collective }

// callsByKind lists the calls without their "MPI_".
var callsByKind = [...]string{
	Send:        "Send Ssend Rsend Bsend Buffer_detach",
	Receive:     "Recv Mrecv",
	SendReceive: "Sendrecv Sendrecv_replace",
	Probe:       "Probe Mprobe",
	Wait:        "Wait Waitall Waitany Waitsome",
	Poll:        "Iprobe Improbe Test Testall Testany Testsome Request_get_status Win_test Parrived",
	Begin: `Isend Issend Irsend Ibsend Irecv Imrecv Isendrecv Isendrecv_replace Start Startall
		Ibarrier Ibcast Ireduce Iallreduce Igather Igatherv Iscatter Iscatterv Iallgather Iallgatherv
		Ialltoall Ialltoallv Ialltoallw Ireduce_scatter Ireduce_scatter_block Iscan Iexscan Comm_idup
		Ineighbor_allgather Ineighbor_allgatherv Ineighbor_alltoall Ineighbor_alltoallv Ineighbor_alltoallw
		Put Get Accumulate Get_accumulate Fetch_and_op Compare_and_swap Rput Rget Raccumulate Rget_accumulate
		File_iread File_iwrite File_iread_at File_iwrite_at File_iread_all File_iwrite_all File_iread_at_all File_iwrite_at_all`,
	Collective: `Barrier Allreduce Allgather Allgatherv Alltoall Alltoallv Alltoallw Reduce_scatter Reduce_scatter_block
		Comm_dup Comm_dup_with_info Comm_split Comm_split_type Comm_create Comm_create_group Comm_create_from_group
		Comm_free Comm_disconnect Comm_spawn Comm_spawn_multiple Comm_accept Comm_connect
		Intercomm_create Intercomm_merge Cart_create Cart_sub Graph_create Dist_graph_create Dist_graph_create_adjacent
		Win_create Win_create_dynamic Win_allocate Win_allocate_shared Win_free Win_fence
		File_open File_close File_sync File_set_view File_set_size File_preallocate File_set_info File_set_atomicity
		File_seek_shared File_read_all File_write_all File_read_at_all File_write_at_all File_read_ordered File_write_ordered
		File_read_all_begin File_read_all_end File_write_all_begin File_write_all_end
		File_read_at_all_begin File_read_at_all_end File_write_at_all_begin File_write_at_all_end
		Bcast Scatter Scatterv Gather Gatherv Reduce Scan Exscan
		Neighbor_allgather Neighbor_allgatherv Neighbor_alltoall Neighbor_alltoallv Neighbor_alltoallw`,
	OneSided: `Win_lock Win_lock_all Win_unlock Win_unlock_all Win_flush Win_flush_all Win_flush_local Win_flush_local_all
		Win_start Win_complete Win_wait`,
	FileIO:   "File_read File_write File_read_at File_write_at File_read_shared File_write_shared File_delete",
	Init:     "Init Init_thread Session_init",
	Finalize: "Finalize Session_finalize",
	Abort:    "Abort",
	Local: `Wtime Wtick Initialized Finalized Query_thread Is_thread_main Get_count Get_elements Get_address Get_version
		Get_processor_name Pack Unpack Pack_size Reduce_local Cancel Test_cancelled Request_free Send_init Ssend_init Recv_init
		Comm_rank Comm_size Comm_group Comm_compare Comm_set_errhandler Comm_get_attr Comm_set_attr Comm_delete_attr
		Comm_set_name Comm_get_name Comm_remote_size Comm_create_keyval Comm_free_keyval Keyval_create Keyval_free
		Group_incl Group_excl Group_free Group_rank Group_size Group_translate_ranks Cart_shift Cart_coords Cart_rank Dims_create
		Type_commit Type_free Type_size Type_dup Type_contiguous Type_vector Type_indexed Type_get_extent
		Type_create_struct Type_create_subarray Type_create_resized Type_create_hvector Type_create_hindexed
		Op_create Op_free Info_create Info_set Info_get Info_free Alloc_mem Free_mem Buffer_attach
		Error_string Error_class File_seek File_get_size Win_sync Win_post Win_shared_query`,
}

// calls maps the lower-case name without "mpi_" to the call's kind.
var calls = sync.OnceValue(func() map[string]Kind {
	table := map[string]Kind{}
	for kind, names := range callsByKind {
		for name := range strings.FieldsSeq(strings.ToLower(names)) {
			table[name] = Kind(kind)
		}
	}
	return table
})

// KindOf returns the kind of a call that is given in its C spelling.
func KindOf(call string) Kind { return kinds()[call] }

// kinds is calls by their C spelling, which analysis asks about for every rank.
var kinds = sync.OnceValue(func() map[string]Kind {
	table := map[string]Kind{}
	for name, kind := range calls() {
		table[inC(name)] = kind
	}
	return table
})

// inC spells a lower-case name as the standard does for C.
func inC(name string) string { return "MPI_" + strings.ToUpper(name[:1]) + name[1:] }
