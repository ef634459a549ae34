// Package signature says where each MPI call takes the arguments that tell what it waits for.
package signature

import (
	"slices"
	"strings"
	"sync"
)

// A Parameter is the part that one argument of an MPI call plays.
type Parameter string

// The parameters that say what a call waits for.
const (
	SendBuffer    Parameter = "sendbuf"
	SendCount     Parameter = "sendcount"
	Destination   Parameter = "dest"
	SendTag       Parameter = "sendtag"
	ReceiveBuffer Parameter = "recvbuf"
	ReceiveCount  Parameter = "recvcount"
	Source        Parameter = "source"
	ReceiveTag    Parameter = "recvtag"
	Count         Parameter = "count"     // of a collective's items, or of requests
	RootCount     Parameter = "rootcount" // takes the place of Count at the root
	Root          Parameter = "root"
	Target        Parameter = "target"
	Comm          Parameter = "comm"
	Leader        Parameter = "leader"
	Bridge        Parameter = "bridge" // the communicator on which two groups' leaders meet
	Window        Parameter = "win"
	File          Parameter = "file"
	Requests      Parameter = "requests" // an array of Count, or of one

	Type          Parameter = "type" // of Count
	RootType      Parameter = "roottype"
	SendType      Parameter = "sendtype"
	ReceiveType   Parameter = "recvtype"
	SendCounts    Parameter = "sendcounts" // one for each rank
	ReceiveCounts Parameter = "recvcounts"
	LockType      Parameter = "locktype"
	Group         Parameter = "group"
)

// signatures gives the parameters of calls, which have the same order in C and
// Fortran. A "-" is of no interest, and a "*" is a pointer to the handle in C.
//
// MPI_Comm_create_group is left out: only a part of its communicator takes part.
var signatures = map[string]string{
	"Send Ssend Rsend Bsend": "sendbuf sendcount - dest sendtag comm",
	"Recv":                   "recvbuf recvcount - source recvtag comm",
	"Sendrecv":               "sendbuf sendcount - dest sendtag recvbuf recvcount - source recvtag comm",
	"Sendrecv_replace":       "- sendcount - dest sendtag source recvtag comm",

	"Probe Iprobe Mprobe Improbe": "source recvtag comm",

	"Wait Test": "requests",
	"Waitall Waitany Waitsome Testall Testany Testsome": "count requests",

	"Bcast":                          "- count type root comm",
	"Reduce":                         "- - count type - root comm",
	"Gather":                         "- count type - rootcount roottype root comm",
	"Scatter":                        "- rootcount roottype - count type root comm",
	"Gatherv":                        "- sendcount sendtype - recvcounts - recvtype root comm",
	"Scatterv":                       "- sendcounts - sendtype - recvcount recvtype root comm",
	"Allreduce Scan Exscan":          "- - count type - comm",
	"Reduce_scatter_block":           "- - count type - comm",
	"Reduce_scatter":                 "- - - - - comm",
	"Allgather Alltoall":             "- - - - count type comm",
	"Neighbor_allgather":             "- - - - - - comm",
	"Neighbor_alltoall":              "- - - - - - comm",
	"Allgatherv Neighbor_allgatherv": "- - - - recvcounts - recvtype comm",

	"Alltoallv": "sendbuf sendcounts - sendtype - recvcounts - recvtype comm",
	"Alltoallw Neighbor_alltoallv Neighbor_alltoallw": "- - - - - - - - comm",

	"Barrier Comm_dup Comm_dup_with_info Comm_split Comm_split_type Comm_create Intercomm_merge": "comm",
	"Cart_create Cart_sub Graph_create Dist_graph_create Dist_graph_create_adjacent File_open":   "comm",

	"Intercomm_create":                 "comm leader bridge dest sendtag",
	"Comm_free Comm_disconnect":        "*comm",
	"Win_create":                       "- - - - comm",
	"Win_allocate Win_allocate_shared": "- - - comm",
	"Win_create_dynamic":               "- comm",
	"Win_free":                         "*win",
	"Win_fence Win_lock_all":           "- win",
	"Win_lock":                         "locktype target - win",
	"Win_start":                        "group - win",

	"Win_unlock Win_flush Win_flush_local":                                            "target win",
	"Win_unlock_all Win_flush_all Win_flush_local_all Win_complete Win_wait Win_test": "win",

	"File_close": "*file",
	`File_sync File_set_view File_set_size File_preallocate File_set_info File_set_atomicity File_seek_shared
	File_read_all File_write_all File_read_at_all File_write_at_all File_read_ordered File_write_ordered
	File_read_all_begin File_read_all_end File_write_all_begin File_write_all_end
	File_read_at_all_begin File_read_at_all_end File_write_at_all_begin File_write_at_all_end`: "file",
}

var byCall = sync.OnceValue(func() map[string]Signature {
	table := map[string]Signature{}
	for names, parameters := range signatures {
		for name := range strings.FieldsSeq(names) {
			table["MPI_"+name] = Signature{strings.Fields(parameters)}
		}
	}
	return table
})

// A Signature says where a call takes its parameters.
type Signature struct{ parameters []string }

// Of returns the signature of a call that is given in its C spelling,
// if its arguments say what it waits for.
func Of(call string) (Signature, bool) {
	s, ok := byCall()[call]
	return s, ok
}

// Position returns the index of a parameter, or -1 if the call has none such,
// and whether C passes a pointer to it.
func (s Signature) Position(p Parameter) (index int, pointer bool) {
	index = slices.IndexFunc(s.parameters, func(word string) bool { return strings.TrimPrefix(word, "*") == string(p) })
	return index, index >= 0 && s.parameters[index][0] == '*'
}
