package inspect

import (
	"errors"
	"fmt"
	"slices"

	"hangdump/collect/internal/inspect/flight"
	"hangdump/collect/internal/inspect/mem"
	"hangdump/collect/internal/inspect/python"
	"hangdump/collect/internal/recorder"
	"hangdump/collect/snapshot"
	"hangdump/symbolize"
	"hangdump/symbolize/known"
)

// A variable is one that is looked up once in each binary.
type variable struct {
	binary *symbolize.Binary
	name   string
}

// addressOf returns where the process has a variable of some size, in a library that may be huge.
// It reports whether there is such a library, and gives 0 if that lacks the symbol.
func (in *Inspector) addressOf(p *Process, isLibrary func(string) bool, size uint64, names ...string) (address uint64, loaded bool) {
	if !p.Binaries.Maps(isLibrary) {
		return 0, false
	}
	for _, m := range p.Binaries.Program("", isLibrary) {
		for _, name := range names {
			offset := in.variables.Get(variable{m.Binary, name}, func() uint64 {
				symbol, _ := m.Binary.LookupVariable(name, size)
				return symbol.Start
			})
			if offset != 0 {
				return m.Bias + offset, true
			}
		}
	}
	return 0, true
}

// readRecorders reads PyTorch's Flight Recorder for each back end, and else NCCL's own counts.
// A recording that lacked a back end would show the rank as absent from its groups, so it is whole or none.
func readRecorders(in *Inspector, p *Process, r *Result) {
	// A program may number its processes otherwise than its launcher does, and then the members would mislead.
	if r.Torch != nil && r.Torch.Size > 0 && p.Rank >= 0 && p.Rank != r.Torch.Rank {
		return
	}
	var recording *snapshot.Recording
	hasNCCL := false
	for _, library := range []snapshot.Library{snapshot.Gloo, snapshot.NCCL} {
		switch t, err := in.readTrace(p, r, library); {
		case errors.Is(err, flight.ErrOff):
			if off := (snapshot.Fact{Name: snapshot.RecorderOff, Value: "1"}); !slices.Contains(r.Facts, off) {
				r.Facts = append(r.Facts, off)
			}
		case errors.Is(err, flight.ErrUnreadable): // the next sample will have it
			return
		case err != nil:
			r.Warnings = append(r.Warnings, notRead(library, err.Error()))
			return
		case t != nil:
			recording, hasNCCL = recorder.Join(recording, recorder.Summarize(t)), library == snapshot.NCCL
		}
	}
	if !hasNCCL {
		if counts := in.readCounts(p, r); counts != nil {
			recording = recorder.Join(recording, counts)
		}
	}
	r.Recording = recording
}

func notRead(library snapshot.Library, cause string) string {
	return fmt.Sprintf("PyTorch's Flight Recorder for %s was not read: %s; hangdump analyze can read its dumps", library, cause)
}

// readTrace returns nil if the process has not used that back end.
func (in *Inspector) readTrace(p *Process, r *Result, library snapshot.Library) (*recorder.Trace, error) {
	isLibrary := func(path string) bool { return known.RecorderIn(path) == library }
	pointer, loaded := in.addressOf(p, isLibrary, 8, flight.Instances[library]...)
	// Gloo has no recorder before torch 2.8.
	if loaded && pointer == 0 && library == snapshot.NCCL && r.Torch != nil && r.Torch.Size > 0 {
		r.Warnings = append(r.Warnings, notRead(library, "its library is stripped, or of a release that is not known"))
	}
	memory := mem.NewReader(p.Memory)
	address := memory.Word(pointer)
	if address == 0 {
		return nil, nil
	}
	t, err := flight.Read(memory, address, library, func(places []flight.Place) *snapshot.Stack { return in.stackAt(r, places) })
	if err != nil || library != snapshot.Gloo || r.Torch == nil {
		return t, err
	}
	// Gloo lists no members, but Python does.
	for _, g := range r.Torch.Groups() {
		if slices.ContainsFunc(t.Entries, func(e recorder.Entry) bool { return e.Group == g.Name }) {
			t.Groups = append(t.Groups, recorder.Group{Name: g.Name, Ranks: slices.Collect(g.Members.All())})
		}
	}
	return t, nil
}

// stackAt names the Python frames that a recorded call was made from.
func (in *Inspector) stackAt(r *Result, places []flight.Place) *snapshot.Stack {
	var thread python.Thread
	for _, t := range r.Python {
		thread = t.Thread
	}
	module := &snapshot.Module{Path: known.PythonModule}
	var frames []*snapshot.Frame
	for _, place := range places {
		f, ok := thread.FrameIn(place.Code, place.Offset)
		if !ok {
			return nil
		}
		frames = append(frames, &snapshot.Frame{Raw: f.Function, Function: f.Function, File: f.File, Line: f.Line, Module: module})
	}
	if len(frames) == 0 {
		return nil
	}
	in.mutex.Lock()
	defer in.mutex.Unlock()
	return in.shared.Stack(frames, snapshot.EndOutermost)
}

func (in *Inspector) readCounts(p *Process, r *Result) *snapshot.Recording {
	list, _ := in.addressOf(p, known.MayHoldNCCL, 8, "ncclComms")
	if list == 0 {
		return nil
	}
	length, _ := in.addressOf(p, known.MayHoldNCCL, 4, "nNcclComms")
	counts, err := flight.ReadCounts(mem.NewReader(p.Memory), list, length)
	if err != nil {
		r.Warnings = append(r.Warnings, "NCCL's counts of collectives were not read: "+err.Error())
	}
	return counts
}
