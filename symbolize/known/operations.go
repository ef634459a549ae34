// Package known holds what hangdump knows about MPI and the software around it:
// operations and their spellings, whose code a frame is, helper threads and
// launchers. The agent and the analysis share it, and so read a stack alike.
package known

import (
	"strings"
	"sync"

	"hangdump/collect/snapshot"
)

// An Operation is a call in which a rank can wait for others. Its name may be
// unknown, and its zero value is no operation.
type Operation struct {
	Library snapshot.Library
	Name    string // an MPI call has its C spelling
}

// Kind says what an operation does, as far as waiting goes.
type Kind uint8

// The kinds of operation.
const (
	Local       Kind = iota // waits for nobody; also any that is not in the table
	Send                    // blocking
	Receive                 // blocking
	SendReceive             // both at once
	Probe                   // blocking
	Wait                    // for requests
	Poll                    // looks and returns: Iprobe and the Test family
	Begin                   // starts an operation and returns
	Collective              // all members of a group must make it
	OneSided                // waits for one target's lock or progress
	FileIO                  // reads or writes a file on its own
	Init
	Finalize
	Abort
)

// Blocks reports whether an operation of this kind can wait for another rank, so
// that its return is progress.
func (k Kind) Blocks() bool { return k != Local && k != Poll && k != Begin && k != Abort }

// IsCollective reports whether all members of a communicator must make the
// call. MPI_Init and MPI_Finalize have kinds of their own, and do not count.
func (k Kind) IsCollective() bool { return k == Collective }

// Traits say what the rules may assume of an operation, beyond its kind.
type Traits uint16

// The traits of an operation.
const (
	Rooted Traits = 1 << iota // all members must name the same root
	// MayLeaveEarly marks a collective that a rank may rightly finish before others
	// have entered it, since it may need nothing from them.
	MayLeaveEarly
	EqualCounts // all members must give the same count
	EqualBytes  // the same, unless their datatypes make up for it
	NoData      // it carries no data of the application
	OfSubgroup  // only some of its communicator's members make it
	OnFile
	OnWindow
	PerPeer   // each rank gives a count for each peer, or a list of its neighbours
	JoinsJobs // it may wait for processes of another job
)

// Has reports whether any of the wanted traits is there.
func (t Traits) Has(wanted Traits) bool { return t&wanted != 0 }

type operationRow struct {
	kind   Kind
	traits Traits
	names  string
}

// operations lists each library's operations, MPI's without their "MPI_".
var operations = map[snapshot.Library][]operationRow{
	snapshot.MPI: {
		{Send, 0, "Send Ssend Rsend Bsend Buffer_detach"},
		{Receive, 0, "Recv Mrecv"},
		{SendReceive, 0, "Sendrecv Sendrecv_replace"},
		{Probe, 0, "Probe Mprobe"},
		{Wait, 0, "Wait Waitall Waitany Waitsome"},
		{Poll, 0, "Iprobe Improbe Test Testall Testany Testsome Request_get_status Parrived"},
		{Poll, OnWindow, "Win_test"},
		{Begin, 0, `Isend Issend Irsend Ibsend Irecv Imrecv Isendrecv Isendrecv_replace Start Startall
			Ibarrier Ibcast Ireduce Iallreduce Igather Igatherv Iscatter Iscatterv Iallgather Iallgatherv
			Ialltoall Ialltoallv Ialltoallw Ireduce_scatter Ireduce_scatter_block Iscan Iexscan Comm_idup
			Ineighbor_allgather Ineighbor_allgatherv Ineighbor_alltoall Ineighbor_alltoallv Ineighbor_alltoallw`},
		{Begin, OnWindow, "Put Get Accumulate Get_accumulate Fetch_and_op Compare_and_swap Rput Rget Raccumulate Rget_accumulate"},
		{Begin, OnFile, "File_iread File_iwrite File_iread_at File_iwrite_at File_iread_all File_iwrite_all File_iread_at_all File_iwrite_at_all"},

		{Collective, EqualCounts, "Allreduce"},
		{Collective, EqualBytes, "Allgather Alltoall"},
		{Collective, 0, "Reduce_scatter_block"},
		{Collective, Rooted | MayLeaveEarly | EqualCounts, "Reduce"},
		{Collective, Rooted | MayLeaveEarly | EqualBytes, "Bcast"},
		{Collective, Rooted | MayLeaveEarly, "Scatter Gather"},
		{Collective, Rooted | MayLeaveEarly | PerPeer, "Scatterv Gatherv"},
		{Collective, MayLeaveEarly | EqualCounts, "Scan Exscan"},
		{Collective, MayLeaveEarly | PerPeer, `Allgatherv Alltoallv Alltoallw Reduce_scatter
			Neighbor_allgather Neighbor_allgatherv Neighbor_alltoall Neighbor_alltoallv Neighbor_alltoallw`},
		{Collective, NoData, `Barrier Comm_dup Comm_dup_with_info Comm_split Comm_split_type Comm_create Comm_create_from_group Comm_disconnect
			Intercomm_create Intercomm_merge Cart_create Cart_sub Graph_create Dist_graph_create Dist_graph_create_adjacent`},
		{Collective, NoData | MayLeaveEarly, "Comm_free"},
		{Collective, NoData | OfSubgroup, "Comm_create_group"},
		{Collective, NoData | Rooted | JoinsJobs, "Comm_spawn Comm_spawn_multiple Comm_accept Comm_connect"},
		{Collective, OnWindow | NoData, "Win_create Win_create_dynamic Win_allocate Win_allocate_shared"},
		{Collective, OnWindow, "Win_free Win_fence"},
		{Collective, OnFile | MayLeaveEarly, `File_open File_close File_sync File_set_view File_set_size File_preallocate
			File_set_info File_set_atomicity File_seek_shared File_read_ordered File_write_ordered
			File_read_all File_write_all File_read_at_all File_write_at_all
			File_read_all_begin File_read_all_end File_write_all_begin File_write_all_end
			File_read_at_all_begin File_read_at_all_end File_write_at_all_begin File_write_at_all_end`},

		{OneSided, OnWindow, `Win_lock Win_lock_all Win_unlock Win_unlock_all Win_flush Win_flush_all Win_flush_local Win_flush_local_all
			Win_start Win_complete Win_wait`},
		{FileIO, OnFile, "File_read File_write File_read_at File_write_at File_read_shared File_write_shared File_delete"},
		{Init, 0, "Init Init_thread Session_init"},
		{Finalize, 0, "Finalize Session_finalize"},
		{Abort, 0, "Abort"},
		{Local, 0, `Wtime Wtick Initialized Finalized Query_thread Is_thread_main Get_count Get_elements Get_address Get_version
			Get_processor_name Pack Unpack Pack_size Reduce_local Cancel Test_cancelled Request_free Send_init Ssend_init Recv_init
			Comm_rank Comm_size Comm_group Comm_compare Comm_set_errhandler Comm_get_attr Comm_set_attr Comm_delete_attr
			Comm_set_name Comm_get_name Comm_remote_size Comm_create_keyval Comm_free_keyval Keyval_create Keyval_free
			Group_incl Group_excl Group_free Group_rank Group_size Group_translate_ranks Cart_shift Cart_coords Cart_rank Dims_create
			Type_commit Type_free Type_size Type_dup Type_contiguous Type_vector Type_indexed Type_get_extent
			Type_create_struct Type_create_subarray Type_create_resized Type_create_hvector Type_create_hindexed
			Op_create Op_free Info_create Info_set Info_get Info_free Alloc_mem Free_mem Buffer_attach
			Error_string Error_class File_seek File_get_size Win_sync Win_post Win_shared_query`},
	},
	// As NCCL's own log spells them, and as PyTorch's watchdog does.
	snapshot.NCCL: {
		{Collective, EqualCounts, `AllReduce AllGather ReduceScatter Broadcast Reduce
			ALLREDUCE BROADCAST REDUCE ALLGATHER_BASE REDUCE_SCATTER_BASE`},
		{Collective, 0, `ALLGATHER GATHER SCATTER REDUCE_SCATTER ALLTOALL ALLTOALL_BASE BARRIER
			ALLREDUCE_COALESCED ALLGATHER_COALESCED ALLREDUCE_SPARSE`},
		{Send, 0, "SEND"},
		{Receive, 0, "RECV RECVANYSOURCE"},
	},
	snapshot.C10d: torchOperations,
	snapshot.Gloo: glooOperations,
}

var operationRows = sync.OnceValue(func() map[Operation]*operationRow {
	table := map[Operation]*operationRow{}
	for library, rows := range operations {
		for i, row := range rows {
			for name := range strings.FieldsSeq(row.names) {
				if library == snapshot.MPI {
					name = "MPI_" + name
				}
				table[Operation{library, name}] = &rows[i]
			}
		}
	}
	return table
})

// Kind returns the operation's kind.
func (o Operation) Kind() Kind {
	if row := operationRows()[o]; row != nil {
		return row.kind
	}
	return Local
}

// Traits returns the operation's traits.
func (o Operation) Traits() Traits {
	if row := operationRows()[o]; row != nil {
		return row.traits
	}
	return 0
}

// Blocks reports whether a rank in the operation waits for others. One that has
// no name does, and so does any in a library that has no local calls to speak of.
func (o Operation) Blocks() bool {
	if o.Library == snapshot.MPI && o.Name != "" {
		return o.Kind().Blocks()
	}
	return o.Library != ""
}

// Named returns the operation of a wait or a measure: an MPI call in its C spelling, or else one of PyTorch's.
func Named(call string) Operation {
	if call == "" || strings.HasPrefix(call, "MPI_") {
		return Operation{snapshot.MPI, call}
	}
	return Operation{snapshot.C10d, call}
}

// KindOf returns the kind of such a call.
func KindOf(call string) Kind { return Named(call).Kind() }

// TraitsOf returns the traits of such a call.
func TraitsOf(call string) Traits { return Named(call).Traits() }

// calls maps the lower-case name of each MPI call, without "mpi_", to its kind.
var calls = sync.OnceValue(func() map[string]Kind {
	table := map[string]Kind{}
	for _, row := range operations[snapshot.MPI] {
		for name := range strings.FieldsSeq(strings.ToLower(row.names)) {
			table[name] = row.kind
		}
	}
	return table
})

// inC spells a lower-case name as the standard does for C.
func inC(name string) string { return "MPI_" + strings.ToUpper(name[:1]) + name[1:] }
