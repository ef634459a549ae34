package inspect

import (
	"unique"

	"hangdump/collect/internal/inspect/mem"
	"hangdump/collect/internal/inspect/python"
	"hangdump/collect/internal/inspect/values"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// A PythonThread is what Python adds to a thread.
type PythonThread struct {
	python.Thread
	// Stack is the one to show, with Python's frames in the place of the interpreter's.
	Stack *snapshot.Stack
	Block *snapshot.Block // the GIL or a lock of Python's, if it sleeps on one
	// Worker is the pid, as the process sees it, of the DataLoader's worker that it waits for.
	Worker int
	// Spawned says that it runs below mp.spawn, which has given it the Index.
	Spawned bool
	Index   int
}

// Show gives a thread of the snapshot its Python frames and name.
func (r *Result) Show(t *snapshot.Thread) {
	py := r.Python[t.TID]
	if py == nil {
		return
	}
	t.Samples[0].Stack = py.Stack
	if py.Name != "" {
		t.Name = py.Name
	}
	if py.Block != nil {
		t.Block = py.Block
	}
}

func readPython(in *Inspector, p *Process, r *Result) {
	threads, err := python.Read(mem.NewReader(p.Memory), p.Binaries.Program(p.Executable, known.IsInterpreter))
	if err != nil {
		r.Warnings = append(r.Warnings, err.Error())
	}
	if len(threads) == 0 {
		return
	}
	natives := make([]python.Native, len(p.Threads))
	for i, t := range p.Threads {
		natives[i] = python.Native{TID: t.TID, Trace: t.Trace, Stack: r.Stacks[i]}
	}
	r.Python = map[int]*PythonThread{}
	holder := snapshot.Block{Kind: snapshot.OnGIL}
	for _, t := range threads {
		i := t.Among(natives)
		if i < 0 || r.Python[natives[i].TID] != nil {
			continue
		}
		in.mutex.Lock()
		r.Python[natives[i].TID] = &PythonThread{Thread: t, Stack: t.Merge(natives[i], &in.shared)}
		in.mutex.Unlock()
		if t.HoldsGIL {
			holder.Owner, holder.OwnerName = natives[i].TID, t.Name
		}
		if name := t.UncaughtException(); name != "" {
			r.ProcessFacts = append(r.ProcessFacts, snapshot.Fact{Name: snapshot.UncaughtException, Value: name})
		}
	}
	for _, n := range natives {
		switch t, kind := r.Python[n.TID], python.Awaits(n.Stack); {
		case t == nil || t.HoldsGIL:
		case kind == snapshot.OnGIL:
			t.Block = &holder
		case kind != "":
			t.Block = &snapshot.Block{Kind: kind}
		}
	}
}

// readPythonValues adds the numbers among the variables of the main thread's own functions.
func readPythonValues(_ *Inspector, p *Process, r *Result) {
	const most = 1024
	if !p.Values || len(p.Threads) == 0 {
		return
	}
	t := r.Python[p.Threads[0].TID]
	// The frames of a thread that runs Python may be in other use by now.
	if t == nil || t.HoldsGIL && known.IsPython(t.Stack.Frames[0]) {
		return
	}
	read := map[string]bool{}
	for _, f := range t.Frames {
		frame := &snapshot.Frame{Function: f.Function, File: f.File, Module: &snapshot.Module{Path: known.PythonModule}}
		if read[f.Function] || known.OwnerOf(frame) != known.Application {
			continue
		}
		read[f.Function] = true
		for name, object := range f.Variables() {
			if value := numberIn(object); value.Kind != snapshot.NoValue && name != "_" && len(r.Values) < most {
				variable := unique.Make(snapshot.Variable{Name: name, Function: f.Function, File: f.File})
				r.Values = append(r.Values, values.Found{Variable: variable, Reading: snapshot.Reading{Value: value}})
			}
		}
	}
}

func numberIn(o python.Object) snapshot.Value {
	if x, ok := o.Float(); ok {
		return snapshot.RealValue(snapshot.Real, x)
	}
	n, ok := o.Int()
	switch {
	case !ok:
		return snapshot.Value{}
	case o.TypeName() == "bool":
		return snapshot.Value{Kind: snapshot.Logical, Bits: uint64(n)}
	}
	return snapshot.Value{Kind: snapshot.Integer, Bits: uint64(n)}
}
