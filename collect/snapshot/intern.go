package snapshot

import (
	"encoding/binary"
	"fmt"
	"slices"
)

// An Interner hands out one pointer for each distinct module, frame, stack,
// program and communicator, so that ranks share them. The zero value is ready.
// It is not safe for concurrent use.
type Interner struct {
	modules  map[Module]*Module
	frames   map[Frame]*Frame
	numbers  map[*Frame]uint64 // equal frames have equal numbers
	stacks   map[string]*Stack
	programs map[string]*Program
	comms    map[commKey]*Comm
	details  map[string]*WaitDetail
	routes   map[string]*Route
	key      []byte
}

type commKey struct {
	name, members string
	context       Arg
}

// intern returns the value under key, and calls build if there is none yet.
func intern[K comparable, V any](table *map[K]V, key K, build func() V) V {
	value, ok := (*table)[key]
	if !ok {
		value = build()
		if *table == nil {
			*table = map[K]V{}
		}
		(*table)[key] = value
	}
	return value
}

// Module returns the one module that equals m.
func (in *Interner) Module(m Module) *Module {
	return intern(&in.modules, m, func() *Module { return new(m) })
}

func (in *Interner) optionalModule(m *Module) *Module {
	if m == nil {
		return nil
	}
	return in.Module(*m)
}

// Frame returns the one frame that equals f.
func (in *Interner) Frame(f Frame) *Frame {
	f.Module = in.optionalModule(f.Module)
	return intern(&in.frames, f, func() *Frame {
		frame := new(f)
		intern(&in.numbers, frame, func() uint64 { return uint64(len(in.numbers)) })
		return frame
	})
}

// Stack returns the one stack with these frames. It keeps no hold of the slice.
func (in *Interner) Stack(frames []*Frame, end End) *Stack {
	in.key = binary.AppendUvarint(in.key[:0], uint64(len(frames)))
	for _, frame := range frames {
		number, ok := in.numbers[frame]
		if !ok {
			number = in.numbers[in.Frame(*frame)]
		}
		in.key = binary.AppendUvarint(in.key, number)
	}
	in.key = append(in.key, end...)
	if stack, ok := in.stacks[string(in.key)]; ok {
		return stack
	}
	return intern(&in.stacks, string(in.key), func() *Stack {
		stack := &Stack{End: end}
		for _, frame := range frames {
			stack.Frames = append(stack.Frames, in.Frame(*frame))
		}
		return stack
	})
}

// Program returns the one program that equals p.
func (in *Interner) Program(p Program) *Program {
	p.Executable = in.optionalModule(p.Executable)
	p.Libraries = slices.Clone(p.Libraries)
	key := fmt.Appendf(in.key[:0], "%p %q %q %q", p.Executable, p.Folder, p.Environment, p.Facts)
	for i, library := range p.Libraries {
		p.Libraries[i] = in.optionalModule(library)
		if library != nil {
			key = append(append(append(append(key, 0), library.Path...), 0), library.BuildID...)
		}
	}
	if in.key = key; in.programs[string(key)] != nil {
		return in.programs[string(key)]
	}
	return intern(&in.programs, string(key), func() *Program { return new(p) })
}

// Comm returns the one communicator that equals c.
func (in *Interner) Comm(c Comm) *Comm {
	return intern(&in.comms, commKey{c.Name, c.Members.String(), c.Context}, func() *Comm { return new(c) })
}
