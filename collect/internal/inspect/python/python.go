// Package python reads the threads and frames of CPython from a process's memory.
// The process runs on meanwhile, so whatever fails a check is left out.
package python

import (
	"fmt"
	"iter"
	"path"
	"slices"

	"hangdump/collect/internal/inspect/mem"
)

// A Thread is one thread that runs Python code.
type Thread struct {
	Name     string // as the module threading has it, if it does
	HoldsGIL bool
	Frames   []Frame // innermost first

	main     bool
	nativeID int    // as the process itself sees it; 0 before Python 3.11
	handle   uint64 // its pthread_t
}

// A Frame is one call of a Python function.
type Frame struct {
	Function, File string
	Line           int

	in            *interpreter
	address, code uint64
	// entry marks the outermost of the frames that one call of the interpreter's loop runs.
	// From 3.11 on, anchor is then an address in that call's frame on the native stack.
	entry  bool
	anchor uint64
}

// Bounds on the lists that are followed.
const (
	mostInterpreters = 16
	mostThreads      = 1024
	mostFrames       = 1024
)

type interpreter struct {
	layout
	r         *mem.Reader
	typeNames map[uint64]string
	codes     map[uint64]*code
}

type code struct {
	function, file string
	firstLine      int
	lines          []byte
}

// Read returns the threads that have Python frames, given the executable and libpython.
// It returns none for a process without Python, and an error for a release that it cannot read.
func Read(r *mem.Reader, symbols mem.Symbols) ([]Thread, error) {
	if symbols.Address("Py_Initialize") == 0 {
		return nil, nil
	}
	runtime, minor := symbols.Address("_PyRuntime"), minorVersion(r, symbols)
	l, ok := layoutOf(r, runtime, minor)
	switch {
	case minor == 0:
		return nil, fmt.Errorf("a Python before 3.8 %s", notRead)
	case !ok && published[minor].frame != 0:
		return nil, fmt.Errorf("this build of Python 3.%d %s", minor, notRead)
	case !ok:
		return nil, fmt.Errorf("the release 3.%d of Python %s", minor, notRead)
	}
	in := &interpreter{layout: l, r: r, typeNames: map[uint64]string{}, codes: map[uint64]*code{}}
	var threads []Thread
	for state := range in.list(runtime+uint64(l.interpreters), l.nextInterpreter, mostInterpreters) {
		gil := state
		if minor < 12 {
			gil = runtime
		}
		// The holder stays named after it has let go.
		holder, locked := r.Word(gil+uint64(l.gilHolder)), r.Read(gil+uint64(l.gilLocked), 4).Int(0) == 1
		for address := range in.list(state+uint64(l.threads), l.nextThread, mostThreads) {
			t := in.thread(address)
			t.HoldsGIL = locked && holder == address
			t.main = l.mainThread != 0 && t.handle == r.Word(runtime+uint64(l.mainThread))
			if len(t.Frames) > 0 {
				threads = append(threads, t)
			}
		}
	}
	return threads, nil
}

const notRead = "cannot be read, so its stacks show the interpreter's frames; for its lines, give the output of py-spy dump to hangdump analyze"

// list yields the elements of a linked list.
func (in *interpreter) list(head uint64, next, most int) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		element := in.r.Word(head)
		for n := 0; n < most && element != 0 && yield(element); n++ {
			element = in.r.Word(element + uint64(next))
		}
	}
}

func (in *interpreter) thread(address uint64) Thread {
	t := Thread{handle: in.r.Word(address + uint64(in.threadID))}
	if in.nativeThreadID != 0 {
		t.nativeID = int(in.r.Word(address + uint64(in.nativeThreadID)))
	}
	// A thread that returned while its frames were read has left a broken chain.
	const tries = 3
	for try := 0; try < tries && t.Frames == nil; try++ {
		t.Frames = in.frames(address)
	}
	for _, f := range slices.Backward(t.Frames[max(len(t.Frames)-2, 0):]) {
		if f.Function == "_bootstrap" && path.Base(f.File) == "threading.py" {
			t.Name = f.Variable("self").Attribute("_name").Text()
		}
	}
	return t
}

// frames returns all of a thread's frames, or none.
func (in *interpreter) frames(thread uint64) (frames []Frame) {
	const (
		ownedByInterpreter = 3 // and above: a frame on the native stack, which stands for no function
		cframePrevious     = 16
	)
	head := thread + uint64(in.frame)
	var cframe uint64
	if in.minor == 11 || in.minor == 12 {
		cframe = in.r.Word(head)
		head = cframe + uint64(in.cframeCurrent)
	}
	for address := range in.list(head, in.previous, mostFrames) {
		data := in.r.Read(address, in.locals)
		if data == nil || max(in.owner, in.code, in.instruction) >= len(data) {
			return nil
		}
		if in.minor >= 12 && data[in.owner] >= ownedByInterpreter {
			if last := len(frames) - 1; last >= 0 && !frames[last].entry {
				frames[last].entry, frames[last].anchor = true, address
			}
			continue
		}
		f, ok := in.frameAt(address, data)
		if !ok {
			return nil
		}
		f.entry = in.minor < 11 || in.minor == 11 && data[in.owner-1] != 0
		if f.entry && in.minor == 11 {
			f.anchor, cframe = cframe, in.r.Word(cframe+cframePrevious)
		}
		frames = append(frames, f)
	}
	return frames
}

func (in *interpreter) frameAt(address uint64, data mem.Block) (Frame, bool) {
	f := Frame{in: in, address: address, code: data.Word(in.code) &^ 3}
	c := in.codeAt(f.code)
	if c == nil {
		return f, false
	}
	offset := data.Int(in.instruction)
	switch {
	case in.minor == 10:
		offset *= 2
	case in.minor > 10:
		offset = int(int64(data.Word(in.instruction) - f.code - uint64(in.bytecode)))
	}
	f.Function, f.File, f.Line = c.function, c.file, lineAt(in.minor, c.lines, c.firstLine, offset)
	return f, true
}

func (in *interpreter) codeAt(address uint64) *code {
	c, ok := in.codes[address]
	if o := (Object{in, address}); !ok && o.TypeName() == "code" {
		c = &code{
			function: o.field(in.name).Text(), file: o.field(in.fileName).Text(),
			firstLine: in.r.Read(address+uint64(in.firstLine), 4).Int(0), lines: o.field(in.lineTable).bytes(),
		}
		if c.function == "" {
			c = nil
		}
	}
	in.codes[address] = c
	return c
}

// FrameIn names the instruction at a byte offset of a code object in the thread's interpreter. The frame has no variables.
func (t Thread) FrameIn(code uint64, offset int) (Frame, bool) {
	if len(t.Frames) == 0 {
		return Frame{}, false
	}
	in := t.Frames[0].in
	c := in.codeAt(code)
	if c == nil {
		return Frame{}, false
	}
	return Frame{Function: c.function, File: c.file, Line: lineAt(in.minor, c.lines, c.firstLine, offset), in: in}, true
}

// Variables yields a frame's arguments and locals that are set. Those of a module are its globals.
func (f Frame) Variables() iter.Seq2[string, Object] {
	if f.Function == "<module>" {
		return f.globals().Items()
	}
	return func(yield func(string, Object) bool) {
		names := Object{f.in, f.code}.field(f.in.localNames).tuple()
		for i, value := range f.in.objects(f.address+uint64(f.in.locals), len(names)) {
			if value.TypeName() == "cell" { // it is shared with an inner function
				value = value.field(sizeAt)
			}
			if value.address != 0 && !yield(names[i].Text(), value) {
				return
			}
		}
	}
}

// Variable returns one of Variables.
func (f Frame) Variable(name string) Object { return find(f.Variables(), name) }

func (f Frame) globals() Object { return Object{f.in, f.address}.field(f.in.globals) }

// UncaughtException returns the type of the exception that ended the main program,
// if the thread is the main one and waits for the others to end.
func (t Thread) UncaughtException() string {
	outermost := t.Frames[len(t.Frames)-1]
	if outermost.Function != "_shutdown" || path.Base(outermost.File) != "threading.py" {
		return ""
	}
	return outermost.globals().Item("_sys").Attribute("last_value").TypeName()
}
