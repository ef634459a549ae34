package job

import (
	"cmp"
	"slices"
	"strings"

	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// A Detour is the way from the application's code to MPI, where that leads through a library.
type Detour struct {
	Function string // that the application called, or ""
	// Called is that function's package, and Waiting the one that called MPI. Either may be nil.
	Called, Waiting *known.Package
}

// Detour returns the zero value unless a library made the path's MPI call.
func (p *Path) Detour() (d Detour) {
	if !p.InMPI || p.OwnFrame() == nil {
		return d
	}
	for i := p.Caller; i < p.Own; i++ {
		if p.Owners[i] == known.Library {
			d.Function, d.Called = p.Frames[i].Function, known.PackageOf(p.Frames[i])
			d.Waiting = cmp.Or(d.Waiting, d.Called)
		}
	}
	// After a tail call, only the caller's relocation has the name that the user wrote.
	callee := p.OwnFrame().Callee
	called := known.PackageOf(&snapshot.Frame{Function: callee})
	if called != nil || p.Within == known.Library && callee != "" && !strings.HasPrefix(callee, "_Z") {
		d.Function, d.Called = callee, cmp.Or(called, d.Called)
	}
	return d
}

// disownLibraries takes shared libraries that no table knows for libraries, where they
// have no lines and lie between MPI and code that has: that line is the one to show.
func disownLibraries(p *Path) {
	if !p.InMPI || p.Python {
		return
	}
	for i := p.Caller; i < len(p.Frames); i++ {
		f := p.Frames[i]
		switch {
		case p.Owners[i] != known.Application:
		case f.Line > 0:
			for j := p.Caller; j < i; j++ {
				if p.Owners[j] == known.Application {
					p.Owners[j] = known.Library
				}
			}
			return
		case !strings.Contains(ModuleName(f), ".so"):
			return
		}
	}
}

// disownCoarrays gives the coarray run time the helpers that it has called, which
// have ordinary names where it is linked in. Only a reduction calls the application back.
func disownCoarrays(p *Path) {
	entry := slices.IndexFunc(p.Frames, func(f *snapshot.Frame) bool { return known.Statement(f.Function) != "" })
	if entry < 0 || known.Statement(p.Frames[entry].Function) == "CO_REDUCE" {
		return
	}
	for i := p.Caller; i < entry; i++ {
		if p.Owners[i] == known.Application {
			p.Owners[i] = known.Library
		}
	}
}
