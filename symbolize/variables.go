package symbolize

import (
	"debug/dwarf"
	"slices"
	"strings"
)

// A Scope is the variables that can be read at an address.
type Scope struct {
	FrameBase Location
	// Locals has the arguments and locals of each of the address's Frames, innermost first.
	Locals [][]Variable
	// Globals are those that the function's unit defines or uses. The function's own come first.
	Globals []Variable
	// TailCalls says that the function may leave by a jump, and so may have been entered again by one.
	TailCalls bool
}

// A Variable is the numbers that one name in the source leads to.
type Variable struct {
	File     string // where it is declared
	Line     int
	Storage  Storage
	Location Location
	// Tracked says that the compiler gives the location only where the variable has a value.
	Tracked bool
	// Used says that the function's own code refers to this global.
	Used bool
	// Exported is the symbol of a global that the executable may have a copy of, which is then the live one.
	Exported string
	Layout
}

// Storage says where a variable is declared.
type Storage uint8

// The kinds of variable.
const (
	Local Storage = iota
	Argument
	FileScope // visible in its unit alone
	Global
)

// Bounds on the work for one address. A file may hold anything.
const (
	maxLocals    = 1024
	maxNesting   = 64
	maxTypeSteps = 100_000
)

const attrGNUTailCall dwarf.Attr = 0x2115

// Variables returns what the debug information says of the variables at an address. It
// leaves out what is optimised away there, and all text, arrays, unions and handles.
// The result is shared, and must not be changed.
func (b *Binary) Variables(addr uint64) (scope Scope) {
	d := b.dwarf()
	if d == nil {
		return scope
	}
	function, _ := b.Function(addr)
	d.mu.Lock()
	defer d.mu.Unlock()
	defer survive()
	// Each unit that compiled an inline function may claim the copy that the linker kept, which is the first.
	for _, offset := range d.claims(addr) {
		u := d.unitAt(offset)
		if u == nil {
			continue
		}
		if chain := u.chain(addr); len(chain) > 0 {
			scope = u.scopeOf(chain, addr)
			scope.Globals = b.globalsOf(u, function)
			break
		}
	}
	return scope
}

func (u *unit) scopeOf(chain []entry, addr uint64) Scope {
	function := node{u, chain[0]}
	scope := Scope{TailCalls: function.hasTailCall()}
	scope.FrameBase, _ = function.location(dwarf.AttrFrameBase, addr)
	steps := maxTypeSteps
	for _, call := range slices.Backward(chain) {
		var locals []Variable
		node{u, call}.eachLocal(addr, maxNesting, func(n node) {
			if len(locals) == maxLocals {
				return
			}
			if v, ok := n.local(addr, &steps); ok {
				locals = append(locals, v)
			}
		})
		scope.Locals = append(scope.Locals, locals)
	}
	return scope
}

func (n node) hasTailCall() (found bool) {
	n.walk(n.pos, func(e *entry, depth int) bool {
		if e.tag == dwarf.TagCallSite || e.tag == tagGNUCallSite {
			site := node{n.unit, *e}
			found = site.flag(dwarf.AttrCallTailCall) || site.flag(attrGNUTailCall)
		}
		return !found && (depth > 0 || e.pos == n.pos)
	})
	return found
}

// eachLocal visits the variables of a function and of its blocks that hold addr.
func (n node) eachLocal(addr uint64, depth int, visit func(node)) {
	for child := range n.inside() {
		switch child.tag {
		case dwarf.TagFormalParameter, dwarf.TagVariable:
			visit(child)
		case dwarf.TagLexDwarfBlock:
			if depth > 0 && n.covers(&child.entry, addr) {
				child.eachLocal(addr, depth-1, visit)
			}
		}
	}
}

func (n node) local(addr uint64, steps *int) (Variable, bool) {
	location, tracked := n.location(dwarf.AttrLocation, addr)
	if location == nil {
		location = n.constantValue()
	}
	if location == nil {
		return Variable{}, false
	}
	v, ok := n.locals[n.pos]
	if !ok {
		if name := n.label(); name == "this" || !n.holder(dwarf.AttrArtificial).flag(dwarf.AttrArtificial) {
			n.describe(&v, name, steps)
		}
		if n.tag == dwarf.TagFormalParameter {
			v.Storage = Argument
		}
		if n.locals == nil {
			n.locals = map[int]Variable{}
		}
		n.locals[n.pos] = v
	}
	v.Location, v.Tracked = location, tracked
	return v, !v.isEmpty()
}

// describe fills in a variable's declaration and layout, and reports whether it has any number.
func (n node) describe(v *Variable, name string, steps *int) bool {
	if isReserved(n.label()) {
		return false
	}
	if v.Layout = layoutOf(n, name, steps); v.isEmpty() {
		return false
	}
	if declared := n.holder(dwarf.AttrDeclFile); declared.exists() {
		v.File = declared.lineTable().file(declared.own(dwarf.AttrDeclFile).n)
	}
	line, _ := n.holder(dwarf.AttrDeclLine).constant(dwarf.AttrDeclLine)
	v.Line = int(line)
	return true
}

// isReserved reports whether a name is a compiler's or a standard library's.
func isReserved(name string) bool {
	const maxName = 256
	if name == "" || len(name) > maxName || strings.ContainsAny(name, ".$@") {
		return true
	}
	return len(name) > 1 && name[0] == '_' && (name[1] == '_' || 'A' <= name[1] && name[1] <= 'Z')
}
