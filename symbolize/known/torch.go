package known

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"hangdump/collect/snapshot"
)

// torchOperations have the names of their functions in torch.distributed, whatever the back end.
// A barrier also waits for the group's earlier collectives, and so may carry data.
var torchOperations = []operationRow{
	{Send, 0, "send send_object_list"},
	{Receive, 0, "recv recv_object_list"},
	{Begin, 0, "isend irecv batch_isend_irecv"},
	{Wait, 0, "Work.wait Store.wait _coalescing_manager"},
	{Collective, EqualCounts, "all_reduce all_reduce_coalesced"},
	{Collective, 0, `barrier monitored_barrier _store_based_barrier DistributedDataParallel
		all_gather all_gather_object all_gather_single all_gather_into_tensor all_gather_coalesced _all_gather_base
		reduce_scatter reduce_scatter_single reduce_scatter_tensor _reduce_scatter_base all_to_all all_to_all_single`},
	{Collective, Rooted | MayLeaveEarly, `broadcast broadcast_object_list reduce
		gather gather_object scatter scatter_object_list`},
	{Collective, NoData | MayLeaveEarly | OfSubgroup, `new_group new_subgroups new_subgroups_by_enumeration
		split_group shrink_group _new_group_with_tag _new_process_group_helper`},
	{Collective, NoData | MayLeaveEarly, "destroy_process_group"},
	{Init, 0, "init_process_group"},
}

// glooOperations are for programs that use Gloo without PyTorch, as JAX does.
var glooOperations = []operationRow{
	{Collective, 0, "allreduce allgather allgatherv alltoall alltoallv barrier reduce_scatter"},
	{Collective, Rooted | MayLeaveEarly, "broadcast reduce gather gatherv scatter"},
}

// torchWaits are the functions of libtorch in which a thread waits for other ranks, with their operations.
var torchWaits = []struct {
	operation string
	functions patterns
}{
	{"Work.wait", patterns{"c10d::Work::wait", "c10d::ProcessGroup::Work::wait", "c10d::wait_tensor"}},
	{"all_reduce", patterns{reducerWait}},
	{"broadcast", patterns{"c10d::broadcast_coalesced", "c10d::Reducer::sync_bucket_indices"}},
	{"DistributedDataParallel", patterns{"c10d::verify_params_across_processes"}},
	{"recv", patterns{"c10d::ProcessGroupGloo::RecvWork::wait"}},
	{"send", patterns{"c10d::ProcessGroupGloo::SendWork::wait"}},
	{"monitored_barrier", patterns{"c10d::ProcessGroupGloo::monitoredBarrier"}},
	{"Store.wait", patterns{"c10d::TCPStore::*", "c10d::PrefixStore::*", "c10d::FileStore::*"}},
	{"", patterns{"c10d::ProcessGroupGloo::ProcessGroupGloo"}}, // the first group or a later one
}

const reducerWait = "c10d::Reducer::finalize_backward"

func torchWaitFunctions() (all patterns) {
	for _, row := range torchWaits {
		all = append(all, row.functions...)
	}
	return all
}

// IsTorchOperation reports whether a Python frame is that of an operation of torch.distributed.
func IsTorchOperation(f *snapshot.Frame) bool {
	return path.Base(f.File) == "distributed_c10d.py" && Operation{snapshot.C10d, f.Function}.Kind() != Local
}

// OperationAt returns the operation that a frame stands for, if its owner is Communication.
func OperationAt(f *snapshot.Frame) Operation {
	if IsPython(f) {
		return Operation{snapshot.C10d, f.Function}
	}
	for _, row := range torchWaits {
		if row.functions.match(f.Function) {
			return Operation{snapshot.C10d, row.operation}
		}
	}
	if !IsGloo(f) {
		return Operation{snapshot.NCCL, f.Function}
	}
	op := Operation{snapshot.Gloo, f.Function[strings.LastIndexByte(f.Function, ':')+1:]}
	if op.Kind() == Local {
		op.Name = ""
	}
	return op
}

// IsGloo reports whether a frame is in Gloo itself.
func IsGloo(f *snapshot.Frame) bool {
	return strings.HasPrefix(f.Function, "gloo::") || f.Module != nil && strings.HasPrefix(stem(f.Module.Path), "libgloo")
}

// GlooWorks reports whether the frames are in Gloo, and not those of its thread that watches the sockets.
func GlooWorks(frames []*snapshot.Frame) bool {
	return slices.ContainsFunc(frames, IsGloo) && !WatchesSockets(frames)
}

// WatchesSockets reports whether the frames are those of that thread, which wakes a hundred times a second.
func WatchesSockets(frames []*snapshot.Frame) bool {
	return slices.ContainsFunc(frames, func(f *snapshot.Frame) bool { return f.Function == "gloo::transport::tcp::Loop::run" })
}

// AwaitsGradients reports whether the frames are those of DDP at the end of a backward pass.
func AwaitsGradients(frames []*snapshot.Frame) bool {
	return slices.ContainsFunc(frames, func(f *snapshot.Frame) bool { return f.Function == reducerWait })
}

// OperationIn returns the outermost operation of a library other than MPI, and the index of its frame, or -1.
func OperationIn(frames []*snapshot.Frame) (Operation, int) {
	for i, f := range slices.Backward(frames) {
		if f.Function != "" && OwnerOf(f) == Communication {
			return OperationAt(f), i
		}
	}
	return Operation{}, -1
}

// LocateWait is Locate for a native stack that may wait in PyTorch or Gloo instead. Call is then that operation.
func LocateWait(frames []*snapshot.Frame) Site {
	site := Locate(frames)
	if site.InMPI {
		return site
	}
	op, i := OperationIn(frames)
	if op.Library != snapshot.C10d || frames[i].Inlined {
		return site
	}
	return Site{Call: cmp.Or(op.Name, "init_process_group"), Caller: i + 1}
}

// IsTorchLibrary reports whether a file is PyTorch's binding for Python.
func IsTorchLibrary(file string) bool { return stem(file) == "libtorch_python" }

// HoldsNCCL reports whether a library is NCCL or RCCL, or the part of PyTorch that may have them linked in.
func HoldsNCCL(library *snapshot.Module) bool {
	return patterns{"libnccl", "librccl", "libtorch_cuda", "libtorch_hip"}.match(stem(library.Path))
}

// LoaderWorker is the name under which the main thread of a DataLoader's worker is recorded among its rank's.
const LoaderWorker = "DataLoader worker"

// IsWorkerName reports whether the kernel's name of a process is that which a DataLoader gives its workers.
func IsWorkerName(name string) bool { return name == "pt_data_worker" }

// IsWorkerLoop reports whether a frame is that of the function which such a worker lives in.
func IsWorkerLoop(f *snapshot.Frame) bool {
	return f.Function == "_worker_loop" && path.Base(f.File) == "worker.py"
}

// pythonHelpers are the functions that the service threads of Python's packages live in, with the ends of their paths.
var pythonHelpers = map[string]string{
	"_feed": "multiprocessing/queues.py", "_pin_memory_loop": "/pin_memory.py", "_read_thread": "compile_worker/subproc_pool.py",
	"run": "tqdm/_monitor.py", "_run": "tensorboard/summary/writer/event_file_writer.py", "_serve": "multiprocessing/resource_sharer.py",
}

func isPythonHelper(f *snapshot.Frame) bool {
	file, ok := pythonHelpers[f.Function]
	return ok && strings.HasSuffix(f.File, file)
}

// AwaitsTask reports whether a worker's frames end with its loop's wait on its queue.
func AwaitsTask(frames []*snapshot.Frame) bool {
	i := slices.IndexFunc(frames, IsWorkerLoop)
	return i > 0 && frames[i-1].Function == "get"
}
