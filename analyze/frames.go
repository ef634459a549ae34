package analyze

import (
	"cmp"
	"fmt"
	"path"
	"sync"

	"hangdump/analyze/internal/job"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// views makes each distinct stack's frames once.
type views struct {
	mutex  sync.Mutex
	paths  *job.Paths
	byPath map[*job.Path][]Frame
}

// Threads returns every thread of one of the report's processes, each with a
// Count of 1. Threads with one stack share their Frames.
func (r *Report) Threads(p *snapshot.Process) []Thread {
	v := cmp.Or(r.views, &views{paths: &job.Paths{}})
	v.mutex.Lock()
	defer v.mutex.Unlock()
	threads := make([]Thread, len(p.Threads))
	m := job.Member{Process: p, From: job.JudgedFrom(p)}
	for i, t := range m.Threads(v.paths) {
		threads[i] = v.thread(t)
	}
	return threads
}

func (v *views) thread(t job.Thread) Thread {
	return Thread{Name: t.Name, Count: 1, State: State(t.State.String()), Frames: v.frames(t.Path), TID: t.TID, Call: t.Call(), Idle: t.Idle}
}

// otherThreads returns a member's threads but the one that stands for it.
func (v *views) otherThreads(m *job.Member) []Thread {
	type likeness struct {
		name  string
		state job.State
		place job.Place
	}
	var threads []Thread
	index := map[likeness]int{}
	for _, t := range m.Threads(v.paths) {
		if t.Idle || t.Thread == m.Thread.Thread {
			continue
		}
		key := likeness{t.Name, t.State, t.Path.Place()}
		if i, ok := index[key]; ok {
			threads[i].Count++
		} else {
			index[key], threads = len(threads), append(threads, v.thread(t))
		}
	}
	return threads
}

func (v *views) frames(p *job.Path) []Frame {
	if frames, ok := v.byPath[p]; ok {
		return frames
	}
	frames := make([]Frame, len(p.Frames))
	for i, f := range p.Frames {
		frames[i] = Frame{
			Function: cmp.Or(f.Function, f.Raw), Path: f.File, Line: f.Line, Module: job.ModuleName(f),
			Inlined: f.Inlined, Cut: f.Cut, Guessed: f.Guessed, Role: role(p, i),
		}
		if f.File != "" {
			frames[i].File = path.Base(f.File)
		}
		if f.Line == 0 && f.Offset != 0 {
			frames[i].Offset = fmt.Sprintf("%#x", f.Offset)
			frames[i].Absolute = f.Absolute
			if f.Module != nil {
				frames[i].BuildID = f.Module.BuildID
			}
		}
	}
	if v.byPath == nil {
		v.byPath = map[*job.Path][]Frame{}
	}
	v.byPath[p] = frames
	return frames
}

func role(p *job.Path, i int) Role {
	switch owner := p.Owners[i]; {
	case p.Frames[i].Signal:
		return RoleSignal
	case i < p.Caller:
		return RoleMPI
	case owner == known.System, owner == known.OpenMP:
		return RoleSystem
	case owner == known.Application && i >= p.Own:
		return RoleApplication
	case owner == known.Interpreter, owner == known.Profiler, owner == known.MPI:
		return RoleInternal
	}
	// Of a library's frames, the one that was called from outside it is shown,
	// and the operation of NCCL or a GPU that a framework waits in.
	if p.Frames[i] == p.Entry() && p.Owners[i] == p.Within {
		return RoleLibrary
	}
	if owner := p.Owners[i]; owner == known.Communication && known.OperationAt(p.Frames[i]).Library == snapshot.C10d {
		return RoleInternal // how PyTorch waits within that operation
	}
	if outer := i + 1; outer == len(p.Frames) || outer >= p.Own && p.Owners[outer] == known.Application || p.Owners[outer] == known.Interpreter {
		return RoleLibrary
	}
	return RoleInternal
}
