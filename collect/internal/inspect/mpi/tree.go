package mpi

import (
	"hangdump/collect/internal/inspect/mpi/objects"
	"hangdump/collect/snapshot"
)

// A treeWalker is a function of Open MPI that runs a collective along a tree. By
// then the root's rank is gone from the stack, but the tree starts with it.
type treeWalker struct {
	call       string
	comm, tree int // positions of its arguments
}

var treeWalkers = map[string]treeWalker{
	"ompi_coll_base_bcast_intra_generic": {"MPI_Bcast", 4, 7},
	"ompi_coll_base_reduce_generic":      {"MPI_Reduce", 6, 8},
}

// rootedTrees are the callers that give a walker a tree with the collective's own root.
var rootedTrees = map[string]bool{
	"ompi_coll_base_bcast_intra_bintree": true, "ompi_coll_base_bcast_intra_binomial": true,
	"ompi_coll_base_bcast_intra_pipeline": true, "ompi_coll_base_bcast_intra_chain": true,
	"ompi_coll_base_bcast_intra_knomial": true,
	"ompi_coll_base_reduce_intra_binary": true, "ompi_coll_base_reduce_intra_binomial": true,
	"ompi_coll_base_reduce_intra_pipeline": true, "ompi_coll_base_reduce_intra_chain": true,
	// Where all arguments fit in registers, as on arm64, those above leave by a tail call.
	"ompi_coll_tuned_bcast_intra_dec_fixed": true,
}

// treeRoot returns the root of the tree that the call walks on its own communicator.
func (c *call) treeRoot(comm *objects.Comm) snapshot.Arg {
	for i := c.entries[len(c.entries)-1].frame - 1; i >= 0 && comm != nil && !comm.Inter; i-- {
		walker, ok := treeWalkers[c.functionAt(i)]
		if !ok || walker.call != c.name || !rootedTrees[c.functionAt(i+1)] {
			continue
		}
		calls := c.stack.Calls(i)
		if len(calls) == 0 {
			break
		}
		handle, hasComm := calls[len(calls)-1].Argument(walker.comm, 8)
		tree, hasTree := calls[len(calls)-1].Argument(walker.tree, 8)
		if !hasComm || !hasTree || c.library.Comm(objects.Handle{Value: handle}) != comm {
			break
		}
		root, ok := read(c.Memory, tree, 4)
		if world, isRank := comm.WorldRank(int(root)); ok && isRank {
			return snapshot.Arg{Value: int64(world), Source: snapshot.Structure}
		}
	}
	return snapshot.Arg{}
}

func (c *call) functionAt(frame int) string {
	f := c.Trace.Frames[frame]
	if f.Module == nil || f.Exact {
		return ""
	}
	return c.reader.fileOf(f.Module.Binary).function(f.PC - f.Module.Bias - 1).Name
}
