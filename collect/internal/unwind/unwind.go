// Package unwind walks a thread's stack by the unwind tables of its binaries.
// It takes registers, memory and mappings, and so serves live processes and
// cores alike. It only reads.
package unwind

import (
	"io"
	"slices"
	"sync"

	"github.com/go-delve/delve/pkg/dwarf/frame"

	"hangdump/collect/internal/memo"
	"hangdump/collect/snapshot"
	"hangdump/symbolize"
)

// The reasons for which a trace ends, beside those that package snapshot lists.
const (
	// NeedsRegister ends a trace that was begun without a register that a frame needs.
	NeedsRegister snapshot.End = "needs a register that was not read"
	// Corrupt ends a trace that leads to no code, or back to a frame that it has had.
	Corrupt snapshot.End = "corrupt stack"
)

// maxDepth cuts off runaway recursion.
const maxDepth = 1024

// An Unwinder holds what all processes of a node share: their binaries, the
// unwind rules and the frames that were met. It is safe for concurrent use.
type Unwinder struct {
	cpu      *CPU
	binaries symbolize.Cache
	files    memo.Map[fileKey, *sharedFile]
	rows     memo.Map[codeKey, *row]
	layouts  memo.Map[codeKey, layout]
	exits    memo.Map[codeKey, exits]
	frames   memo.Map[frameKey, []*snapshot.Frame]

	mu       sync.Mutex
	interner snapshot.Interner
}

type codeKey struct {
	binary *symbolize.Binary
	addr   uint64
}

// New returns an unwinder for processes of one CPU.
func New(cpu *CPU) *Unwinder { return &Unwinder{cpu: cpu} }

// Close closes the binaries.
func (u *Unwinder) Close() error { return u.binaries.Close() }

// A Trace is a thread's frames, innermost first, without inlined calls.
type Trace struct {
	Frames []Frame
	End    snapshot.End
}

// Certain returns the trace up to its first guessed frame. Nothing that must be
// true, such as an argument or the address for a breakpoint, may rest on the others.
func (t Trace) Certain() Trace {
	if i := slices.IndexFunc(t.Frames, func(f Frame) bool { return f.Guessed }); i >= 0 {
		return Trace{Frames: t.Frames[:i], End: snapshot.EndNoRule}
	}
	return t
}

// A Frame is one activation of a function.
type Frame struct {
	PC  uint64
	CFA uint64 // the caller's stack pointer; 0 if it could not be found
	// Regs are the values that the function has at PC. Beyond the innermost
	// frame these are at most the stack pointer and the callee-saved registers.
	Regs   Regs
	Module *Module // nil for code that is in no file
	Exact  bool    // PC is where the thread stopped or was interrupted, not a return address
	Signal bool    // the kernel's frame below a signal handler
	// Guessed says that no unwind rule led here: PC is the likeliest return address on the stack.
	Guessed bool
}

func (f *Frame) sp(cpu *CPU) uint64 {
	sp, _ := f.Regs.Get(cpu.SP)
	return sp
}

// inside returns an address in the instruction that the frame is executing. A
// return address may already belong to the next line, or the next function.
func (f *Frame) inside() uint64 {
	if f.Exact {
		return f.PC
	}
	return f.PC - 1
}

// Unwind walks the stack that starts at regs, of which the PC and the stack
// pointer are enough for most code. It reads the stack from mem, which may be a
// copy; nil stands for the process's memory.
func (p *Process) Unwind(regs Regs, mem io.ReaderAt) Trace {
	if mem == nil {
		mem = p.mem
	}
	w := walker{Process: p, stack: &pagedMemory{mem: mem}, budget: new(scanBudget)}
	return w.walk(Frame{PC: regs.PC, Regs: regs, Exact: true})
}

type walker struct {
	*Process
	stack   *pagedMemory
	budget  *int     // what is left for scans, shared with the walks that they try
	signals []uint64 // the CFAs of the signal frames so far
	guessed *row     // what the last step took for lack of an unwind rule
}

// walk returns f and the frames outside it.
func (w *walker) walk(f Frame) (t Trace) {
	for len(t.Frames) < maxDepth {
		caller, end := w.step(&f)
		// After a call to nowhere, nothing has run that could have moved the return address.
		guessed := end == snapshot.EndUnknown && w.guessed != nil && w.isCode(f.PC) && w.evidence(caller.PC, &f) != proven
		// With a link register, where a return address lies does not tell where the caller's frame begins.
		if w.u.cpu.link == nil && *w.budget > 0 && (guessed || w.isLost(&f, end)) {
			*w.budget -= frameCost
			if rest := w.scan(&f, caller, end); rest != nil {
				f.CFA = rest.Frames[0].sp(w.u.cpu)
				t.Frames, t.End = slices.Concat(t.Frames, []Frame{f}, rest.Frames), rest.End
				if len(t.Frames) <= maxDepth {
					return t
				}
				break
			}
		}
		t.Frames, t.End = append(t.Frames, f), end
		if end != snapshot.EndUnknown {
			return t
		}
		f = Frame{PC: caller.PC, Regs: caller, Exact: f.Signal, Guessed: guessed}
	}
	return Trace{Frames: t.Frames[:maxDepth], End: snapshot.EndTooDeep}
}

func (w *walker) rowOf(f *Frame) *row {
	if f.Module == nil {
		return nil
	}
	return w.u.row(f.Module.Binary, f.inside()-f.Module.Bias)
}

// step completes f, and returns its caller's registers or why there are none.
func (w *walker) step(f *Frame) (Regs, snapshot.End) {
	f.Module = w.ModuleAt(f.inside())
	r := w.rowOf(f)
	if (r == nil || r.signal) && w.atSigreturn(f) {
		r = w.u.cpu.signalFrame
	}
	if w.guessed != nil && r != nil && !r.signal && r.cfa.Rule == frame.RuleCFA && w.u.cpu.align != nil {
		w.u.cpu.align(w, r, f)
	}
	w.guessed = nil
	if r == nil {
		return w.guess(f)
	}
	f.Signal = r.signal
	caller, end := w.apply(r, f, w.u.cpu.CalleeSaved)
	if end == NeedsRegister && w.deriveFramePointer(r, f) {
		caller, end = w.apply(r, f, w.u.cpu.CalleeSaved)
	}
	switch {
	case end != snapshot.EndUnknown:
	case f.Signal:
		// A handler may run on a stack of its own, and follow a jump to nowhere.
		if slices.Contains(w.signals, f.CFA) {
			end = Corrupt
		}
		w.signals = append(w.signals, f.CFA)
	case caller.PC == 0:
		end = snapshot.EndOutermost
	case !w.leadsOutwards(f, &caller):
		end = Corrupt
	}
	return caller, end
}

func (w *walker) leadsOutwards(f *Frame, caller *Regs) bool {
	sp, _ := f.Regs.Get(w.u.cpu.SP)
	callerSP, _ := caller.Get(w.u.cpu.SP)
	// Only a function that has called none can be without a frame of its own. On
	// POWER, so can one that calls the vDSO, which sets up a frame for it.
	frameless := f.Exact || w.u.cpu.backChain && caller.PC != f.PC
	moved := callerSP > sp || frameless && callerSP == sp
	return moved && w.isCode(caller.PC-1)
}

// guess steps out of code that has no unwind rule: a PLT entry, assembly, or
// code made at run time. It takes only a return address that follows a call.
func (w *walker) guess(f *Frame) (Regs, snapshot.End) {
	cpu := w.u.cpu
	rules := []*row{cpu.framed}
	if f.Exact {
		rules = []*row{cpu.atEntry, cpu.framed}
	}
	why := snapshot.EndNoRule
	for _, r := range rules {
		caller, end := w.apply(r, f, nil) // what such code did to the other registers is unknown
		if end == NeedsRegister {
			why = end
		}
		if end != snapshot.EndUnknown || !w.leadsOutwards(f, &caller) || !w.followsCall(caller.PC) {
			continue
		}
		if r == cpu.atEntry && w.hasCalled(f, caller.PC) {
			continue
		}
		if fp, ok := f.Regs.Get(cpu.fp); ok && r == cpu.atEntry {
			caller.Set(cpu.fp, fp) // it was not pushed, so it cannot have been changed
		}
		w.guessed = r
		return caller, end
	}
	f.CFA = 0
	if cpu.backChain && w.endsChain(f) {
		why = snapshot.EndOutermost
	}
	return Regs{}, why
}

func (w *walker) followsCall(ret uint64) bool {
	code, bias := w.codeOf(w.ModuleAt(ret - 1))
	return w.u.cpu.FollowsCall(code, ret-bias)
}

// codeOf returns where to read a module's code, or that of no module.
func (w *walker) codeOf(m *Module) (code io.ReaderAt, bias uint64) {
	if m == nil {
		return w.mem, 0
	}
	return m.Binary, m.Bias
}
