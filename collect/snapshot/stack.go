package snapshot

// A Stack is a thread's calls, innermost first.
type Stack struct {
	Frames []*Frame
	End    End
}

// End says why a stack has no more frames. Readers accept any text.
type End string

// The reasons for which a stack ends.
const (
	EndUnknown   End = ""
	EndOutermost End = "outermost frame"
	EndNoRule    End = "no unwind information"
	EndMemory    End = "unreadable memory"
	EndTooDeep   End = "too deep"
	EndCut       End = "cut in the dump"
)

// A Frame is one call. Inlined calls have a frame each, with the same Offset
// as the frame that they were inlined into, which follows them.
type Frame struct {
	Raw      string // the name as the binary or the dump has it
	Function string // the name to show
	File     string // the source file's full path
	Line     int

	Module *Module
	// Offset is the instruction pointer, or the return address, as an address
	// of the module's ELF file, so that it is the same in every process.
	Offset uint64
	Start  uint64 // of the function, in the same terms
	// Callee is the raw name of the function that the call before the return
	// address leads to. It survives tail calls and stripping.
	Callee string

	Inlined bool
	Cut     bool // the name is only the beginning of the real one
	Signal  bool // the kernel's signal frame: the next frame was interrupted
	// Absolute says that Offset is a bare run-time address from a dump, which
	// may differ between processes.
	Absolute bool
	// Guessed says that no unwind rule vouches for this frame. It is the likeliest
	// return address on the stack, and the frames outside it follow from it.
	Guessed bool
}

// A Module is an executable or a shared library.
type Module struct {
	Path    string // a dump may give only a base name, or its beginning
	BuildID string // in hexadecimal
}
