package exefit

import (
	"cmp"
	"debug/elf"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"

	"hangdump/collect/internal/text"
	"hangdump/collect/snapshot"
	"hangdump/symbolize"
)

const pageSize = 4096

// A stackView is a stack with the frames marked that may be the main program's.
type stackView struct {
	*snapshot.Stack
	main []bool
	text bool
}

func newStackView(stack *snapshot.Stack, program snapshot.Module, origin snapshot.Origin) stackView {
	v := stackView{Stack: stack, main: make([]bool, len(stack.Frames)), text: origin == snapshot.Text}
	for i, f := range stack.Frames {
		if f.Module != nil {
			v.main[i] = path.Base(f.Module.Path) == path.Base(program.Path)
		} else {
			v.main[i] = v.text && f.Absolute && (f.Offset >= pageSize && f.Offset <= math.MaxUint32 || isRandomized(f))
		}
	}
	return v
}

// isRandomized reports whether a frame's address lies where Linux loads
// position-independent executables: on x86-64, on arm64, and on ppc64le.
func isRandomized(f *snapshot.Frame) bool {
	top := f.Offset >> 40
	return f.Absolute && (0x55 <= top && top <= 0x65 || top == 0xaa || top == 0xab || f.Offset>>32 == 1)
}

// mangledNames returns the main program's names that no tool has reworded.
func (v stackView) mangledNames() (names []string) {
	for i, f := range v.Frames {
		if v.main[i] && strings.Contains(f.Function, "::") && !strings.Contains(f.Raw, ":") {
			names = append(names, f.Raw)
		}
	}
	return names
}

// A site is where in the executable a frame is.
type site struct {
	addr  uint64 // 0 if it is not known
	exact bool   // not a return address
}

func (s site) inside() uint64 {
	if s.exact {
		return s.addr
	}
	return s.addr - 1
}

// A fit is the result of laying stacks over the executable.
type fit struct {
	sites    []site // of one stack's frames
	conflict error
	inside   int    // addresses in its code
	outside  uint64 // an address that is not, in a frame that names no module
	proofs   int    // agreements that chance does not give: of names, and of a call with its callee
}

func (f *fit) add(other fit) {
	f.conflict, f.outside = cmp.Or(f.conflict, other.conflict), cmp.Or(f.outside, other.outside)
	f.inside += other.inside
	f.proofs += other.proofs
}

// place fits a stack, and finds out where a position-independent executable was
// loaded. It reports false if the stack does not settle that. bias holds what
// the process's earlier stacks gave.
func (x *executable) place(v stackView, bias *uint64) (f fit, placed bool) {
	var lowest uint64
	for i, frame := range v.Frames {
		if v.main[i] && isRandomized(frame) && (lowest == 0 || frame.Offset < lowest) {
			lowest = frame.Offset
		}
	}
	if lowest == 0 || x.ELF().Type != elf.ET_DYN {
		return x.fit(v, 0), true
	}
	if *bias != 0 {
		return x.fit(v, *bias), true
	}
	// Ranks in one place differ only by their biases, and share a search.
	page := lowest &^ (pageSize - 1)
	var shape []byte
	for i, frame := range v.Frames {
		if v.main[i] && isRandomized(frame) {
			shape = fmt.Appendf(shape, "%d %x %q ", i, frame.Offset-page, frame.Raw)
		}
	}
	found, ok := x.searches[string(shape)]
	if !ok {
		found = x.search(v, page)
		x.searches[string(shape)] = found
	}
	switch {
	case found.proven:
		*bias = page - found.page
		return x.fit(v, *bias), true
	case !found.possible:
		f.conflict = fmt.Errorf("wherever it was loaded, its calls are not where the stack through %#x has them", lowest)
	}
	return f, false
}

// A search is for the page of the executable in which a stack's lowest address lies.
type search struct {
	page             uint64
	possible, proven bool
}

// search tries every page of code. In a large program many fit by chance, so it
// takes one only if it has more proofs than any other.
func (x *executable) search(v stackView, page uint64) (found search) {
	most := 0
	for _, seg := range x.code {
		for at := seg.Vaddr &^ (pageSize - 1); at < seg.Vaddr+seg.Filesz; at += pageSize {
			f := x.fit(v, page-at)
			if f.conflict != nil || f.inside == 0 {
				continue
			}
			found.possible = true
			if f.proofs >= most {
				found.page, found.proven, most = at, f.proofs > most, f.proofs
			}
		}
	}
	return found
}

// fit checks a stack's addresses, less bias where they are randomized, then its names.
func (x *executable) fit(v stackView, bias uint64) fit {
	f := fit{sites: make([]site, len(v.Frames))}
	for i, frame := range v.Frames {
		if !v.main[i] || frame.Offset == 0 {
			continue
		}
		addr := frame.Offset
		if isRandomized(frame) {
			addr -= bias
		}
		switch {
		case x.isCode(addr):
			f.inside++
			at, ok := x.site(v, f.sites[:i], addr)
			f.sites[i] = at
			if !ok {
				f.conflict = fmt.Errorf("the stack returns to %#x, where it has no call", frame.Offset)
				return f
			}
		case frame.Module == nil: // a debugger's guess beyond the last good frame
			f.outside = frame.Offset
		default:
			f.conflict = fmt.Errorf("it has no code at %#x", frame.Offset)
			return f
		}
	}
	x.compareNames(v, &f)
	return f
}

// site says what kind of address the frame after those in earlier has, and whether it can have it.
func (x *executable) site(v stackView, earlier []site, addr uint64) (s site, ok bool) {
	i := len(earlier)
	if i > 0 && earlier[i-1].addr != 0 && v.inlines(i) {
		return earlier[i-1], true
	}
	interrupted := i > 0 && (v.Frames[i-1].Signal || earlier[i-1].addr != 0 && x.isSignalFrame(earlier[i-1].addr))
	switch {
	case interrupted || x.isSignalFrame(addr):
		return site{addr, true}, true
	case !v.text || x.cpu == nil:
		return site{addr, i == 0}, true
	case x.cpu.FollowsCall(x, addr):
		return site{addr, false}, true
	case x.cpu.FollowsCall(x, addr+1): // gfortran prints one less than the return address
		return site{addr + 1, false}, true
	}
	if i == 0 {
		return site{addr, true}, true
	}
	callee := v.Frames[i-1]
	// Few dumps mark a signal's frame, which lies in the C library and has no name.
	mayBeSignal := callee.Raw == "" || isCLibrary(callee.Module)
	mayBeInlined := callee.Line != 0 // printed without the address
	return site{addr, true}, earlier[i-1].addr == 0 && (mayBeSignal || mayBeInlined)
}

func isCLibrary(m *snapshot.Module) bool { return m != nil && text.IsCLibrary(m.Path) }

func (x *executable) compareNames(v stackView, f *fit) {
	for i, s := range f.sites {
		if s.addr == 0 {
			continue
		}
		frame := v.Frames[i]
		fn, known := x.Function(s.inside())
		switch {
		case fn.Start == x.ELF().Entry:
			f.proofs++
		case known && i > 0 && strings.HasPrefix(v.Frames[i-1].Raw, "__libc_start_main") && !strings.HasPrefix(fn.Name, "__libc_start"):
			f.conflict = fmt.Errorf("the stack begins at %#x, which is not its entry point", frame.Offset)
			return
		}
		if fn.Name == "" {
			continue
		}
		switch {
		case lastWord(frame) == "":
		case x.hasName(fn, s, frame):
			f.proofs++
		case !strings.HasPrefix(fn.Name, "MAIN_") && fn.Name != "_QQmain": // tools show the program's own name
			f.conflict = fmt.Errorf("it has %s at %#x, where the stack has %s", symbolize.Demangle(fn.Name), frame.Offset, frame.Function)
			return
		}
		if i+1 < len(f.sites) && f.sites[i+1].addr != 0 && x.Callee(f.sites[i+1].addr) == fn.Name {
			f.proofs++
		}
	}
}

// hasName reports whether a frame can be fn, or a call inlined into it at s.
func (x *executable) hasName(fn symbolize.Symbol, s site, frame *snapshot.Frame) bool {
	matches := func(name string) bool { return isNameOf(frame, name) }
	return slices.ContainsFunc(x.Names(fn.Start), matches) ||
		slices.ContainsFunc(x.Frames(s.inside()), func(f symbolize.Frame) bool { return matches(f.Raw) || matches(f.Name) })
}

// isNameOf reports whether a dump's frame can be the function that the executable calls name.
func isNameOf(f *snapshot.Frame, name string) bool {
	word := lastWord(f)
	// Only a bare name, as some compilers print, can have been cut from the middle of a symbol.
	loose := word != "" && (!f.Cut || !strings.Contains(f.Function, "::"))
	return strings.HasPrefix(name, f.Raw) || loose && strings.Contains(strings.ToLower(name), word)
}

// lastWord returns the part of a frame's name that every spelling of it shares,
// or "" if it has none, as an operator or a lambda has not.
func lastWord(f *snapshot.Frame) string {
	name := strings.TrimSuffix(f.Function, "…")
	name = name[strings.LastIndexByte(name, ':')+1:]
	name = strings.ToLower(strings.Trim(name, "_~"))
	if f.Raw == "" || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_") != "" {
		return ""
	}
	return name
}
