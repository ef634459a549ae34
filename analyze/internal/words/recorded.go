package words

import (
	"fmt"
	"strconv"
	"strings"

	"hangdump/analyze/internal/job"
	"hangdump/collect/snapshot"
)

// ProcessGroup gives "the default group" or "group 35 (TENSOR_PARALLEL)".
func ProcessGroup(g *job.ProcessGroup) string {
	switch {
	case g.Counted:
		return "NCCL's communicator " + g.Name
	case g.Description == "default_pg":
		return snapshot.DefaultGroup
	case g.Description != "":
		return "group " + g.Name + " (" + g.Description + ")"
	}
	return "group " + g.Name
}

// Recorded gives "all_reduce #4 of group 1", or "recv from rank 3 in group 1".
func Recorded(g *job.ProcessGroup, call *snapshot.RecordedCall) string {
	if call.Direction == snapshot.Collective {
		return fmt.Sprintf("%s #%d of %s", call.Operation, call.Sequence, ProcessGroup(g))
	}
	peer := Peer(&snapshot.Wait{Direction: call.Direction, Peer: call.Peer})
	return strings.TrimSpace(call.Operation+" "+peer) + " in " + ProcessGroup(g)
}

// Tensor gives "Float[2,3]", with the number of all elements where there are several tensors.
func Tensor(call *snapshot.RecordedCall) string {
	extents, elements := make([]string, len(call.Shape)), int64(1)
	for i, extent := range call.Shape {
		extents[i], elements = strconv.FormatInt(extent, 10), elements*extent
	}
	text := call.DataType + "[" + strings.Join(extents, ",") + "]"
	if elements != call.Elements.Value {
		text += " and more, " + Number(int(call.Elements.Value)) + " elements in all"
	}
	return text
}
