package values

import (
	"unique"

	"hangdump/collect/internal/inspect/mem"
	"hangdump/collect/internal/unwind"
	"hangdump/collect/snapshot"
	"hangdump/symbolize"
)

// A sample is the work on one process.
type sample struct {
	*Reader
	executable *unwind.Module
	later      *laterMemory

	found    []entry
	index    map[unique.Handle[snapshot.Variable]]int // into found, by identity
	globals  map[global]bool                          // those that were read
	pointers []object                                 // that are yet to be followed
}

type entry struct {
	Found
	// needs is the frame that led to it, if it was read later than that frame.
	needs *frame
}

// A global is known by its layout, which all functions of its unit share.
type global struct {
	scalars  *symbolize.Scalar
	pointers *symbolize.Pointer
}

// An object is a variable, or what one points to.
type object struct {
	frame    *frame
	declared snapshot.Variable // all but the name
	layout   *symbolize.Layout
	pieces   []piece
	uses     snapshot.Uses
	// untracked says that it lies in its frame whether or not it has been given a value.
	untracked bool
	// ofFrame says that its address came from the frame's registers or stack.
	ofFrame bool
}

var scopes = map[symbolize.Storage]snapshot.Scope{
	symbolize.Local: snapshot.Local, symbolize.Argument: snapshot.Argument,
	symbolize.FileScope: snapshot.FileScope, symbolize.Global: snapshot.Global,
}

func (s *sample) readAll(f *frame, function string, all []symbolize.Variable, wanted func(*symbolize.Variable) bool) {
	for i := range all {
		v := &all[i]
		if len(s.found) >= maxFound {
			return
		}
		if !wanted(v) || s.isCopied(f, v) || function == "" && !s.isNew(v) {
			continue
		}
		o := object{frame: f, layout: &v.Layout, untracked: !v.Tracked}
		o.declared = snapshot.Variable{Function: function, File: v.File, Line: v.Line, Scope: scopes[v.Storage]}
		if v.Used {
			o.uses = snapshot.Mentioned
		}
		o.pieces, o.ofFrame = f.locate(v)
		s.read(&o)
	}
}

// isNew reports whether a global is met for the first time. One that a function uses is read for each such function.
func (s *sample) isNew(v *symbolize.Variable) bool {
	var key global
	if len(v.Scalars) > 0 {
		key.scalars = &v.Scalars[0]
	} else {
		key.pointers = &v.Pointers[0]
	}
	met := s.globals[key]
	s.globals[key] = true
	return !met || v.Used
}

// isCopied reports whether a library's global has been replaced by one in the executable.
func (s *sample) isCopied(f *frame, v *symbolize.Variable) bool {
	if v.Exported == "" || s.executable != nil && s.executable.Binary == f.Module.Binary {
		return false
	}
	if s.executable == nil {
		return true
	}
	_, has := s.executable.Binary.Lookup(v.Exported)
	return has
}

func (s *sample) read(o *object) {
	if len(o.pieces) == 0 {
		return
	}
	for i := range o.layout.Scalars {
		s.readScalar(o, &o.layout.Scalars[i])
	}
	for i := range o.layout.Pointers {
		p := &o.layout.Pointers[i]
		c := o.cell(p.Offset, 8)
		addr := mem.Block(c.data).Word(0)
		if c.facts.unset || c.facts.uses.Has(snapshot.MaybeUnset) || !mem.IsAddress(addr) {
			continue
		}
		target := object{
			frame: o.frame, declared: o.declared, layout: &p.Target, uses: o.uses,
			pieces: []piece{{addr: addr, inMemory: true}}, ofFrame: o.ofFrame,
		}
		if p.Reference {
			s.read(&target)
			continue
		}
		// The object of a pointer that is no longer used may have been freed.
		target.declared.Indirect, target.uses = true, o.uses|c.facts.uses&snapshot.Dead
		s.pointers = append(s.pointers, target)
	}
}

func (s *sample) followPointers() {
	for len(s.pointers) > 0 && len(s.found) < maxFound {
		next := s.pointers[0]
		s.pointers = s.pointers[1:]
		s.read(&next)
	}
}

func (s *sample) readScalar(o *object, scalar *symbolize.Scalar) {
	if len(s.found) >= maxFound {
		return
	}
	c := o.cell(scalar.Offset, scalar.Size)
	if c.facts.unset || c.data == nil && !c.changing {
		return
	}
	declared := o.declared
	declared.Name = scalar.Name
	e := entry{Found: Found{Variable: unique.Make(declared)}}
	e.Uses = o.uses | c.facts.uses
	if c.late && o.ofFrame {
		e.needs = o.frame
	}
	if c.changing {
		e.Trend = snapshot.Varying
	} else if e.Value = decode(scalar, c.data, e.Uses.Has(snapshot.MaybeUnset)); e.Value.Kind == snapshot.NoValue {
		return
	}

	identity := e.Variable
	if declared.Scope == snapshot.Global {
		identity = unique.Make(declared.Identity())
	}
	at, met := s.index[identity]
	if !met {
		s.index[identity], s.found = len(s.found), append(s.found, e)
	} else if declared.Function == "" {
		s.found[at].Uses |= e.Uses
	}
}

// result leaves out what was reached through a frame that has since returned, and may have freed it.
func (s *sample) result() []Found {
	found := make([]Found, 0, len(s.found))
	lasts := map[*frame]bool{nil: true}
	for _, e := range s.found {
		if _, asked := lasts[e.needs]; !asked {
			lasts[e.needs] = e.needs.lasts()
		}
		if lasts[e.needs] {
			found = append(found, e.Found)
		}
	}
	return found
}

// A cell is some bytes of an object.
type cell struct {
	fetched
	facts facts
}

// cell returns no data for bytes that are absent, or that are spread over several pieces.
func (o *object) cell(offset uint64, size int) (c cell) {
	for _, p := range o.pieces {
		if p.size != 0 && offset >= p.size {
			offset -= p.size
			continue
		}
		end := offset + uint64(size)
		switch {
		case p.size != 0 && end > p.size:
		case p.inMemory:
			c.fetched = o.frame.fetch(p.addr+offset, size)
			c.facts = o.frame.factsOf(p.addr, max(p.size, o.layout.Size), offset, size, o.untracked)
		case end <= uint64(len(p.data)):
			c.data = p.data[offset:end]
			if p.inRegister {
				c.facts = o.frame.factsOfRegister(p.register)
			}
		}
		break
	}
	return c
}
