package inspect

import (
	"cmp"
	"hash/fnv"
	"slices"
	"strconv"

	"hangdump/collect/internal/inspect/python"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// readTorch reads a training job's side of Python: its rank, and the arguments of its operations.
func readTorch(in *Inspector, p *Process, r *Result) {
	if len(r.Python) == 0 || !p.Binaries.Maps(known.IsTorchLibrary) {
		return
	}
	var threads []python.Thread
	for _, native := range p.Threads {
		if t := r.Python[native.TID]; t != nil {
			threads = append(threads, t.Thread)
			t.Index, t.Spawned = t.SpawnIndex()
			if pid, waits := t.AwaitedWorker(); waits {
				t.Block, t.Worker = &snapshot.Block{Kind: snapshot.OnLoader}, pid
			}
		}
	}
	if r.Torch = python.FindTorch(threads); r.Torch == nil {
		return
	}
	if r.Torch.Size > 0 {
		r.ProcessFacts = append(r.ProcessFacts, snapshot.Fact{Name: snapshot.TorchGroup, Value: snapshot.Joined})
	} else if r.Torch.Unjoined {
		r.ProcessFacts = append(r.ProcessFacts, snapshot.Fact{Name: snapshot.TorchGroup, Value: snapshot.Unjoined})
	}
	// A program may number its processes otherwise than its launcher does, and then its peers would mislead.
	if r.Torch.Size == 0 || p.Rank >= 0 && p.Rank != r.Torch.Rank {
		return
	}
	for _, native := range p.Threads {
		if t := r.Python[native.TID]; t != nil {
			if w, ok := in.torchWait(r.Torch, t); ok {
				w.TID, w.Seen = native.TID, 1
				r.Waits = append(r.Waits, w)
			}
		}
	}
}

var torchDirections = map[known.Kind]snapshot.Direction{
	known.Send: snapshot.Send, known.Receive: snapshot.Receive, known.Collective: snapshot.Collective,
}

func (in *Inspector) torchWait(torch *python.Torch, t *PythonThread) (w snapshot.Wait, ok bool) {
	op, entry := known.OperationIn(t.Stack.Frames)
	w = snapshot.Wait{Call: op.Name, Direction: torchDirections[op.Kind()]}
	if op.Library != snapshot.C10d || w.Direction == snapshot.DirectionUnknown || op.Traits().Has(known.OfSubgroup) {
		return w, false
	}
	if !known.IsPython(t.Stack.Frames[entry]) { // as in DDP, which keeps its group in C++
		group, ok := torch.OnlyGroup()
		w.Comm = in.commOf(group)
		return w, ok && w.Direction == snapshot.Collective
	}
	var call python.Frame
	for _, f := range slices.Backward(t.Frames) {
		if call = f; known.IsTorchOperation(&snapshot.Frame{Function: f.Function, File: f.File}) {
			break
		}
	}
	group, ok := torch.Group(call.Variable("group"))
	if !ok {
		return w, false
	}
	w.Comm = in.commOf(group)
	switch w.Direction {
	case snapshot.Send:
		w.Peer, w.Tag = rankIn(call, group, "dst"), tagIn(call)
	case snapshot.Receive:
		w.Peer, w.Tag = rankIn(call, group, "src"), tagIn(call)
		if inGroup := call.Variable("group_src"); call.Variable("src").IsNone() && (inGroup.IsNone() || inGroup.TypeName() == "") {
			w.Peer = snapshot.Arg{Source: snapshot.Structure, Wildcard: true}
		}
	default:
		w.Root = cmp.Or(rankIn(call, group, "src"), rankIn(call, group, "dst"))
	}
	return w, true
}

// rankIn reads an argument that is given as a rank, or with "group_" before its name as a number in the group.
func rankIn(call python.Frame, group python.Group, name string) snapshot.Arg {
	if number, ok := call.Variable("group_" + name).Int(); ok {
		if rank, ok := group.RankOf(int(number)); ok {
			return snapshot.Arg{Value: int64(rank), Source: snapshot.Structure}
		}
	} else if rank, ok := call.Variable(name).Int(); ok {
		return snapshot.Arg{Value: rank, Source: snapshot.Structure}
	}
	return snapshot.Arg{}
}

func tagIn(call python.Frame) snapshot.Arg {
	if tag, ok := call.Variable("tag").Int(); ok {
		return snapshot.Arg{Value: tag, Source: snapshot.Structure}
	}
	return snapshot.Arg{}
}

// commOf takes a group's name, which is a count or a hash, for its context.
func (in *Inspector) commOf(g python.Group) *snapshot.Comm {
	id, err := strconv.ParseInt(g.Name, 10, 64)
	if err != nil {
		hash := fnv.New32a()
		_, _ = hash.Write([]byte(g.Name))
		id = int64(hash.Sum32())
	}
	comm := snapshot.Comm{Name: "group " + g.Name, Context: snapshot.Arg{Value: id, Source: snapshot.Structure}, Members: g.Members}
	if g.Default {
		comm.Name = snapshot.DefaultGroup
	}
	in.mutex.Lock()
	defer in.mutex.Unlock()
	return in.shared.Comm(comm)
}
