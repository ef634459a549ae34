// Package exefit names the bare addresses of stacks from an executable that the user gives,
// once it has found where that was loaded and that it is the program that ran.
package exefit

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"hangdump/collect/snapshot"
	"hangdump/symbolize"
)

// Apply gives names and lines to the bare addresses of the main program in
// s, and completes names that were cut, from the executable in file. That stands
// for the main program whatever it is called. If its build ID, addresses or
// symbols disagree with the stacks, s is unchanged and the error says how. In a
// job of several programs, only the stacks of those that it fits are resolved.
// With fitsCore, it has fitted a core already, so that it is no error if it fits nothing here.
func Apply(s *snapshot.Snapshot, file string, fitsCore bool) error {
	var cache symbolize.Cache
	defer cache.Close()
	b, err := cache.Open(file)
	if err != nil {
		return fmt.Errorf("%w; --exe takes the executable that the job ran", err)
	}
	x := newExecutable(b)
	programs := map[snapshot.Module]*programFit{}
	for i := range s.Processes {
		x.fitProcess(&s.Processes[i], programs)
	}

	resolved := map[*snapshot.Stack]*snapshot.Stack{}
	var refusal error
	accepted, unplaced := false, false
	for _, module := range slices.SortedFunc(maps.Keys(programs), compareModules) {
		p := programs[module]
		if err := p.mismatch(x, module, len(programs) > 1); err != nil {
			refusal = cmp.Or(refusal, err)
			continue
		}
		accepted, unplaced = true, unplaced || p.unplaced
		maps.Copy(resolved, p.stacks)
	}
	if refusal != nil && !accepted && !fitsCore {
		return fmt.Errorf("%s is not the program that ran: %w; give --exe the very build that ran, or leave it out", file, refusal)
	}
	switch changed := replaceStacks(s, resolved); {
	case unplaced:
		s.Warnings = append(s.Warnings, fmt.Sprintf(
			"some addresses stay bare: they do not show where %s was loaded, or it is another build", file))
	case !changed && !fitsCore:
		s.Warnings = append(s.Warnings, fmt.Sprintf(
			"%s adds nothing: it has no name or line that the main program's frames lack", file))
	}
	return nil
}

func compareModules(a, b snapshot.Module) int {
	return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.BuildID, b.BuildID))
}

// A programFit is how the executable fits all stacks of one main program.
type programFit struct {
	stacks   map[*snapshot.Stack]*snapshot.Stack // what each becomes
	mangled  []string                            // raw names of its frames, which must be symbols
	evidence fit
	unplaced bool
}

func (x *executable) fitProcess(p *snapshot.Process, programs map[snapshot.Module]*programFit) {
	var bias uint64 // where one thread shows the program to be, it is for the others too
	for _, thread := range p.Threads {
		for _, sample := range thread.Samples {
			if sample.Stack == nil {
				continue
			}
			module := mainModule(p, sample.Stack)
			program := programs[module]
			if program == nil {
				program = &programFit{stacks: map[*snapshot.Stack]*snapshot.Stack{}}
			} else if program.stacks[sample.Stack] != nil {
				continue
			}
			view := newStackView(sample.Stack, module, p.Origin)
			if !slices.Contains(view.main, true) {
				continue
			}
			programs[module] = program
			f, placed := x.place(view, &bias)
			program.evidence.add(f)
			program.unplaced = program.unplaced || !placed
			program.mangled = append(program.mangled, view.mangledNames()...)
			program.stacks[sample.Stack] = x.resolve(view, f.sites)
		}
	}
}

// mismatch says why the executable is not this program, or nil if it is.
func (p *programFit) mismatch(x *executable, module snapshot.Module, oneOfSeveral bool) error {
	if id := x.BuildID(); id != "" && module.BuildID != "" {
		if id != module.BuildID {
			return fmt.Errorf("its build ID is %s, and that of %s was %s", id, path.Base(module.Path), module.BuildID)
		}
		return nil
	}
	if p.evidence.conflict != nil {
		return p.evidence.conflict
	}
	if p.evidence.inside == 0 && p.evidence.outside != 0 {
		return fmt.Errorf("it has no code at %#x", p.evidence.outside)
	}
	// Some functions may have been inlined everywhere, but hardly all.
	named := slices.ContainsFunc(p.mangled, func(raw string) bool { return len(x.startingWith(raw)) > 0 })
	if len(p.mangled) > 0 && !named && p.evidence.proofs == 0 && x.hasSymbols() {
		return fmt.Errorf("it has no function %q, nor any other of the stacks'", p.mangled[0])
	}
	sameName := module.Path != "" && strings.HasPrefix(filepath.Base(x.Path()), path.Base(module.Path))
	if oneOfSeveral && !named && !sameName && p.evidence.proofs == 0 {
		return fmt.Errorf("nothing shows that it is %s, one of several programs in the job", cmp.Or(module.Path, "the nameless one"))
	}
	return nil
}

// mainModule returns the main program of a stack; the zero module if no frame names it.
func mainModule(p *snapshot.Process, stack *snapshot.Stack) snapshot.Module {
	if p.Program != nil && p.Program.Executable != nil && p.Origin != snapshot.Text {
		return *p.Program.Executable
	}
	for _, f := range slices.Backward(stack.Frames) {
		if f.Module != nil && f.Module.Path != "" && !isLibraryName(path.Base(f.Module.Path)) {
			return *f.Module
		}
	}
	if p.Program != nil && p.Program.Executable != nil {
		return *p.Program.Executable
	}
	return snapshot.Module{}
}

// isLibraryName allows for a name that lost its ".so" in a narrow column.
func isLibraryName(name string) bool {
	const column = 17
	if strings.HasSuffix(name, ".so") || strings.Contains(name, ".so.") || strings.HasPrefix(name, "[") {
		return true
	}
	return len(name) == column && slices.ContainsFunc([]string{"lib", "ld-", "mca_"}, func(prefix string) bool {
		return strings.HasPrefix(name, prefix)
	})
}

// replaceStacks copies the threads that it changes, as processes may share them.
func replaceStacks(s *snapshot.Snapshot, with map[*snapshot.Stack]*snapshot.Stack) (changed bool) {
	maps.DeleteFunc(with, func(from, to *snapshot.Stack) bool { return from == to })
	if len(with) == 0 {
		return false
	}
	for i := range s.Processes {
		threads := slices.Clone(s.Processes[i].Threads)
		for t := range threads {
			samples := slices.Clone(threads[t].Samples)
			for n := range samples {
				samples[n].Stack = cmp.Or(with[samples[n].Stack], samples[n].Stack)
			}
			threads[t].Samples = samples
		}
		s.Processes[i].Threads = threads
	}
	return true
}
