package mpi

import (
	"debug/elf"
	"io"
	"slices"
	"strings"
	"sync"

	"hangdump/collect/internal/inspect/mpi/flow"
	"hangdump/collect/internal/inspect/mpi/objects"
	"hangdump/collect/internal/memo"
	"hangdump/collect/snapshot"
	"hangdump/symbolize"
	"hangdump/symbolize/known"
)

// A file is a binary as the dataflow and the readers of objects need it.
type file struct {
	*symbolize.Binary
	flow  *flow.File
	build *objects.Build
	slots func() map[string]uint64
	// ucxSendBits is for objects.Process.
	ucxSendBits func() (int, bool)

	// Every rank asks these about the same addresses.
	callSite func(ret uint64) symbolize.CallSite
	function func(addr uint64) enclosing
	callsMPI func(ret uint64) bool
	entryAt  func(addr uint64) entry
	writers  memo.Map[requestSlot, []uint64]
	depths   memo.Map[uint64, int]
	places   memo.Map[uint64, *snapshot.Frame]
	routes   memo.Map[*flow.Route, *snapshot.Route]
	// isApplication tells it from the libraries that are known by name.
	isApplication func() bool
}

func newFile(b *symbolize.Binary) *file {
	f := &file{Binary: b}
	f.flow, f.build, f.slots = flow.NewFile(f), objects.NewBuild(f), sync.OnceValue(f.readSlots)
	f.callSite, f.function, f.entryAt = memo.Of(b.CallSite), memo.Of(f.findFunction), memo.Of(f.findEntry)
	f.callsMPI = memo.Of(func(ret uint64) bool {
		_, ok := known.Call(b.Callee(ret))
		return ok
	})
	f.isApplication = sync.OnceValue(func() bool { return known.OwnerOfModule(&snapshot.Module{Path: b.Path()}) == known.Application })
	f.ucxSendBits = sync.OnceValues(f.findUCXSendBits)
	return f
}

func (f *file) Machine() elf.Machine { return f.ELF().Machine }

// An enclosing is the function around an address, if it has a name and is no cold part.
type enclosing struct {
	symbolize.Symbol
	isMPI bool
}

func (f *file) findFunction(addr uint64) enclosing {
	fn, _ := f.Function(addr)
	if fn.Name == "" || strings.Contains(fn.Name, ".cold") || strings.Contains(fn.Name, "$plt") {
		return enclosing{}
	}
	_, isMPI := known.Call(fn.Name)
	return enclosing{fn, isMPI}
}

func (f *file) Extent(addr uint64) (start, end uint64, ok bool) {
	if fde := f.UnwindEntry(addr); fde != nil {
		return fde.Begin(), fde.End(), true
	}
	return 0, 0, false
}

func (f *file) Boundary(addr uint64) bool { return f.function(addr).Start == addr }

// neverReturn lists the common functions after whose call comes unrelated code.
var neverReturn = []string{
	"abort", "exit", "_exit", "__stack_chk_fail", "__assert_fail", "longjmp", "pthread_exit",
	"_Unwind_Resume", "__cxa_throw", "__cxa_rethrow", "__cxa_throw_bad_array_new_length", "_ZSt9terminatev",
	"_gfortran_runtime_error", "_gfortran_runtime_error_at", "_gfortran_os_error", "_gfortran_os_error_at",
	"_gfortran_stop_string", "_gfortran_stop_numeric", "_gfortran_error_stop_string", "_gfortran_error_stop_numeric",
}

func (f *file) Returns(ret uint64) bool {
	callee := f.Callee(ret)
	isThrow := strings.HasPrefix(callee, "_ZSt") && strings.Contains(callee, "__throw_")
	return !isThrow && !slices.Contains(neverReturn, callee)
}

// KeepsArguments holds for an MPI library's own entry points, and for no application's code.
func (f *file) KeepsArguments(entry uint64) bool {
	return f.function(entry).isMPI && known.IsMPILibrary(f.Path())
}

func (f *file) GOT() uint64 {
	if got := f.ELF().Section(".got"); got != nil {
		return got.Addr
	}
	return 0
}

func (f *file) Constant(addr uint64) bool {
	got := f.ELF().Section(".got")
	return got != nil && addr-got.Addr < got.Size
}

func (f *file) readOnly(addr uint64) bool {
	return slices.ContainsFunc(f.ELF().Progs, func(p *elf.Prog) bool {
		return p.Type == elf.PT_LOAD && p.Flags&elf.PF_W == 0 && addr-p.Vaddr < p.Memsz
	})
}

func (f *file) Literal(addr uint64) (int32, bool) {
	n, ok := read(f, addr, 4)
	return int32(n), ok && f.readOnly(addr)
}

func (f *file) Variable(name string) (uint64, bool) {
	sym, ok := f.Lookup(name)
	return sym.Start, ok
}

func (f *file) Slot(name string) (uint64, bool) {
	addr, ok := f.slots()[name]
	return addr, ok
}

func (f *file) readSlots() map[string]uint64 {
	const maxSize = 1 << 20
	slots := map[string]uint64{}
	if got := f.ELF().Section(".got"); got != nil {
		for offset := uint64(0); offset < min(got.Size, maxSize); offset += 8 {
			slots[f.Binary.Slot(got.Addr+offset)] = got.Addr + offset
		}
	}
	return slots
}

func (f *file) Constants() []byte {
	const maxSize = 32 << 20
	section := f.ELF().Section(".rodata")
	if section == nil || section.Size > maxSize {
		return nil
	}
	constants := make([]byte, section.Size)
	if _, err := io.ReadFull(section.Open(), constants); err != nil {
		return nil
	}
	return constants
}

// findUCXSendBits reads from UCX's code where a send's request has its match bits. These
// small functions, of the new protocols and of the old, copy them to the start of a message.
func (f *file) findUCXSendBits() (int, bool) {
	const message, request = 0, 1 // their arguments
	for _, name := range [...]string{"ucp_tag_rndv_proto_rts_pack", "ucp_tag_rndv_rts_pack"} {
		function, ok := f.Lookup(name)
		if !ok || f.flow == nil {
			continue
		}
		if offset, ok := f.flow.CopiedField(function.Start, request, message); ok {
			return int(offset), true
		}
	}
	return 0, false
}

func (f *file) Data() (spans []objects.Span) {
	for _, p := range f.ELF().Progs {
		if p.Type == elf.PT_LOAD && p.Flags&elf.PF_W != 0 {
			spans = append(spans, objects.Span{Start: p.Vaddr &^ 7, End: p.Vaddr + p.Memsz})
		}
	}
	return spans
}
