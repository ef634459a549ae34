package known_test

import (
	"testing"

	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

func TestOperationsOfPyTorch(t *testing.T) {
	const c10d = "/env/lib/python3.12/site-packages/torch/distributed/distributed_c10d.py"
	for _, c := range []struct {
		frame snapshot.Frame
		want  known.Operation
		kind  known.Kind
	}{
		{snapshot.Frame{Function: "all_reduce", File: c10d}, known.Operation{Library: snapshot.C10d, Name: "all_reduce"}, known.Collective},
		{snapshot.Frame{Function: "init_process_group", File: c10d}, known.Operation{Library: snapshot.C10d, Name: "init_process_group"}, known.Init},
		{snapshot.Frame{Function: "c10d::Reducer::finalize_backward"}, known.Operation{Library: snapshot.C10d, Name: "all_reduce"}, known.Collective},
		{snapshot.Frame{Function: "c10d::ProcessGroupGloo::RecvWork::wait"}, known.Operation{Library: snapshot.C10d, Name: "recv"}, known.Receive},
		{snapshot.Frame{Function: "gloo::allgather"}, known.Operation{Library: snapshot.Gloo, Name: "allgather"}, known.Collective},
		{snapshot.Frame{Function: "gloo::transport::tcp::UnboundBuffer::waitSend"}, known.Operation{Library: snapshot.Gloo}, known.Local},
		{frame: snapshot.Frame{Function: "get_rank", File: c10d}},
		{frame: snapshot.Frame{Function: "all_reduce", File: "/home/model/util.py"}},
		{frame: snapshot.Frame{Function: "c10d::Reducer::autograd_hook"}},
	} {
		var got known.Operation
		if known.OwnerOf(&c.frame) == known.Communication {
			got = known.OperationAt(&c.frame)
		}
		if got != c.want || got.Kind() != c.kind {
			t.Errorf("%s: got %v of kind %d, want %v of kind %d", c.frame.Function, got, got.Kind(), c.want, c.kind)
		}
	}
}
