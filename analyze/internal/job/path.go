package job

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"sync"

	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// A Path is what one distinct stack says. It is worked out once, however many
// ranks and samples share the stack.
type Path struct {
	known.Site
	// Operation is the MPI call, or the call of another library of communication.
	Operation known.Operation
	Kind      known.Kind
	Traits    known.Traits

	Frames []*snapshot.Frame
	Owners []known.Owner // of each frame
	// Own is the index of the application's innermost frame outside any MPI
	// call, or the number of frames if there is none.
	Own int
	// Handler is the index of the outermost signal frame, or -1.
	Handler int
	// Within says whose code the application called: Communication, GPU, OpenMP or a
	// Library. It is Application for anything else.
	Within known.Owner
	Sleep  known.Sleep

	// CalledBack says that a callback or a signal handler runs on top of the MPI call,
	// and Unowned that code does which may be one.
	CalledBack, Unowned bool
	// Beneath is the path of that call, if this one stands for the code on top of it.
	Beneath  *Path
	callback *Path

	// InApplication says that it has frames in the application's files and none of a
	// run-time library's threads, whatever its functions are named.
	InApplication bool

	Helper   bool // a library's service thread
	Launcher bool
	Aborts   bool // it is in the C library's abort
	// Python says that it has Python's frames, and Interpreted that it has the interpreter's in their place.
	Python, Interpreted bool

	waits    bool
	site     Place // the call, and every call site from it outwards
	function Place // the same, but only the function of the innermost
}

// A Place is equal for equal call paths.
type Place int

// Place returns where a thread is, for telling whether it has moved: its call
// site if it waits or polls, and else its function.
func (p *Path) Place() Place {
	if p.Waits() || p.Polls() {
		return p.site
	}
	return p.function
}

// Waits reports whether the stack is in a call that can wait for other ranks.
func (p *Path) Waits() bool { return p.waits }

// Communicates reports whether the stack is in MPI or another library of communication.
func (p *Path) Communicates() bool { return p.Operation.Library != "" }

// Polls reports whether the stack is in MPI_Iprobe or the like.
func (p *Path) Polls() bool { return p.Kind == known.Poll }

// OwnFrame returns the application's innermost frame, or nil.
func (p *Path) OwnFrame() *snapshot.Frame {
	if p.Own < len(p.Frames) {
		return p.Frames[p.Own]
	}
	return nil
}

// InTeam reports whether the application's code runs in a parallel region of OpenMP.
func (p *Path) InTeam() bool { return slices.Contains(p.Owners[p.Own:], known.OpenMP) }

// Entry returns the frame that the application's own code called, or nil. In
// NCCL or a GPU's run time it is their outermost with a name, past any framework.
func (p *Path) Entry() *snapshot.Frame {
	if p.Within == known.Communication || p.Within == known.GPU {
		for i, f := range slices.Backward(p.Frames[:p.Own]) {
			if p.Owners[i] == p.Within && f.Function != "" {
				return f
			}
		}
	}
	if p.Own == 0 || p.Own == len(p.Frames) {
		return nil
	}
	return p.Frames[p.Own-1]
}

// Paths is the cache of a snapshot's paths. The zero value is ready, and it is
// safe for concurrent use.
type Paths struct {
	byStack map[*snapshot.Stack]*Path
	frames  map[*snapshot.Frame]frameFacts
	keys    map[link]Place
	last    [8]struct { // the latest threads, by their index
		Thread
		from int
	}

	// A worker's own cache takes its paths from the shared one, and needs no lock.
	shared *Paths
	mutex  sync.Mutex
}

type frameFacts struct {
	owner          known.Owner
	site, function string
}

// A link is one step of a call path, after the path so far.
type link struct {
	outer Place
	step  string
}

// Of returns the path of a stack. A stack that was not read has an empty one.
func (ps *Paths) Of(stack *snapshot.Stack) *Path {
	if ps.shared == nil {
		ps.mutex.Lock()
		defer ps.mutex.Unlock()
	}
	if p, ok := ps.byStack[stack]; ok {
		return p
	}
	if ps.byStack == nil {
		ps.byStack, ps.frames, ps.keys = map[*snapshot.Stack]*Path{}, map[*snapshot.Frame]frameFacts{}, map[link]Place{}
	}
	p := &Path{Handler: -1}
	if ps.shared != nil {
		p = ps.shared.Of(stack)
	} else if stack != nil {
		ps.read(p, stack.Frames, known.Locate(stack.Frames))
		ps.readCallback(p)
	}
	ps.byStack[stack] = p
	return p
}

func (ps *Paths) read(p *Path, frames []*snapshot.Frame, site known.Site) {
	p.Frames, p.Site = frames, site
	p.Sleep = known.SleepIn(frames)
	p.Helper, p.Launcher = p.Call == "" && known.IsHelperThread(frames), p.Call == "" && known.IsLauncherStack(frames)
	p.Aborts = known.IsAbort(frames[:min(len(frames), 8)])
	p.Owners = make([]known.Owner, len(frames))
	p.Python = slices.ContainsFunc(frames, known.IsPython)
	for i, f := range frames {
		p.Owners[i] = ps.facts(f).owner
		p.Interpreted = p.Interpreted || !p.Python && p.Owners[i] == known.Interpreter && (known.IsEvaluator(f) || known.IsInterpreter(ModuleName(f)))
		if p.Python && p.Owners[i] == known.Application && known.IsPythonBinding(f) {
			p.Owners[i] = known.Interpreter
		}
		if f.Signal {
			p.Handler = i
		}
	}
	disownLibraries(p)
	disownCoarrays(p)
	p.Own, p.Within = ownFrame(p)
	p.InApplication, p.Operation = inApplication(p), operationOf(p)
	p.Kind, p.Traits, p.waits = p.Operation.Kind(), p.Operation.Traits(), p.Operation.Blocks()

	// What lies outside the C library's start-up code differs from host to host.
	var outer Place
	first := p.Caller
	if !p.InMPI {
		first = p.Own
	}
	for i := len(frames) - 1; i >= first; i-- {
		if i == p.Own {
			p.function = ps.key(outer, ps.facts(frames[i]).function)
		}
		if owner := p.Owners[i]; owner != known.System && owner != known.Interpreter {
			outer = ps.key(outer, ps.facts(frames[i]).site)
		}
	}
	if p.Own == len(frames) && !p.InMPI && len(frames) > 0 { // nothing of the application's to go by
		outer = ps.key(0, ps.facts(frames[len(frames)-1]).function)
		p.function = ps.key(outer, ps.facts(frames[0]).function)
		if p.Within == known.GPU || p.Within == known.Communication || p.Within == known.OpenMP { // they wait all over their code
			p.function = outer
		}
	}
	p.site = ps.key(outer, fmt.Sprint(p.InMPI, p.Operation.Name, p.Within))
}

func operationOf(p *Path) known.Operation {
	switch {
	case p.InMPI:
		return known.Operation{Library: snapshot.MPI, Name: p.Call}
	case p.Within != known.Communication:
		return known.Operation{}
	case p.Entry() != nil && (!p.Python || known.OwnerOf(p.Entry()) == known.Communication):
		return known.OperationAt(p.Entry())
	}
	return known.OperationAt(p.Frames[slices.Index(p.Owners, known.Communication)])
}

func inApplication(p *Path) bool {
	ofRuntime := func(owner known.Owner) bool {
		return owner != known.Application && owner != known.System && owner != known.Library
	}
	return !slices.ContainsFunc(p.Owners, ofRuntime) && slices.ContainsFunc(p.Frames, func(f *snapshot.Frame) bool {
		return ModuleName(f) != "" && known.OwnerOfModule(f.Module) == known.Application
	})
}

// ownFrame finds the application's innermost frame, and whose code it called.
// Frames that no table knows are still a library's where they lie inside a
// call of one that cannot call back.
func ownFrame(p *Path) (own int, within known.Owner) {
	own = p.Caller
	// A run-time library's handler is linked into the executable, and has no lines.
	if own <= p.Handler && !p.InMPI && !slices.ContainsFunc(p.Frames[:p.Handler], func(f *snapshot.Frame) bool { return f.Line > 0 || f.Raw != "" }) {
		own = p.Handler
	}
	for i := len(p.Frames) - 1; i >= own; i-- {
		if p.Owners[i] == known.Communication || p.Owners[i] == known.GPU {
			own = i
			break
		}
	}
	for own < len(p.Frames) && p.Owners[own] != known.Application {
		own++
	}
	for _, owner := range []known.Owner{known.Communication, known.GPU, known.Library, known.OpenMP} {
		if slices.Contains(p.Owners[p.Caller:own], owner) {
			return own, owner
		}
	}
	return own, known.Application
}

func (ps *Paths) key(outer Place, step string) Place {
	k, ok := ps.keys[link{outer, step}]
	if !ok {
		k = Place(len(ps.keys) + 1)
		ps.keys[link{outer, step}] = k
	}
	return k
}

// Code above randomAddresses is loaded at another page in every process, so a
// bare address from a dump is equal across ranks only within its page.
const (
	randomAddresses = 1 << 30
	pageSize        = 1 << 12
)

// facts names a frame's call site and its function. A line is preferred to an
// address, since a compiler may make two calls of one.
func (ps *Paths) facts(f *snapshot.Frame) frameFacts {
	facts, ok := ps.frames[f]
	if ok {
		return facts
	}
	facts = frameFacts{owner: known.OwnerOf(f), function: cmp.Or(f.Function, f.Raw)}
	offset := f.Offset
	if f.Absolute && offset >= randomAddresses {
		offset &= pageSize - 1
	}
	if facts.function == "" {
		facts.function = fmt.Sprintf("%s+%x", ModuleName(f), cmp.Or(f.Start, offset))
	}
	facts.site = fmt.Sprintf("%s+%x", facts.function, offset)
	if f.Line > 0 {
		facts.site = fmt.Sprintf("%s %s:%d", facts.function, path.Base(f.File), f.Line)
	}
	ps.frames[f] = facts
	return facts
}

// ModuleName returns the base name of a frame's module, or "".
func ModuleName(f *snapshot.Frame) string {
	if f.Module == nil || f.Module.Path == "" {
		return ""
	}
	return path.Base(f.Module.Path)
}
