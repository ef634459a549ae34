package words

import (
	"cmp"
	"slices"
	"strings"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/waitfor"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// Origin gives "MPI_Ibcast at solver.c:12" for the call that has begun a request, or "".
// Where several may have, they are joined by "or".
func Origin(w *snapshot.Wait) string {
	var calls []string
	for _, start := range w.Details().Origins {
		call := start.Call
		if start.Frame.Line > 0 && known.OwnerOf(start.Frame) == known.Application {
			call += " at " + Spot(start.Frame)
		}
		if !slices.Contains(calls, call) {
			calls = append(calls, call)
		}
	}
	return strings.Join(calls, " or ")
}

// Begun gives a wait's call with nothing but its origin: "MPI_Wait(begun by MPI_Irecv at solver.c:12)".
func Begun(w *snapshot.Wait) string { return Wait(&snapshot.Wait{Call: w.Call, Detail: w.Detail}) }

func sameOrigin(a, b *snapshot.Wait) bool {
	return a.Detail == b.Detail || slices.Equal(a.Details().Origins, b.Details().Origins)
}

// Skipped names the call that a member's peers have to make too, with its line.
func Skipped(m *job.Member) string {
	if d := m.Path.Detour(); d.Function != "" {
		return cmp.Or(known.Statement(d.Function), d.Function) + At(m.Path)
	}
	return cmp.Or(Origin(waitfor.NonBlocking(m)), Operation(m)+At(m.Path))
}

// Site is At, after the libraries that lie between that line and MPI:
// ", within MUMPS under PETSc's KSPSolve at solver.c:12".
func Site(p *job.Path) string {
	d := p.Detour()
	if d.Function == "" {
		return At(p)
	}
	called := d.Function
	if statement := known.Statement(called); statement != "" {
		called = statement
	} else if d.Called != nil {
		called = d.Called.Name + "'s " + called
	}
	if d.Waiting != nil && d.Waiting != d.Called {
		called = d.Waiting.Name + " under " + called
	}
	if f := p.OwnFrame(); f.Line == 0 && f.Function != "" {
		return ", within " + called + " from " + f.Function
	}
	return ", within " + called + At(p)
}

// Bytes gives "4,096 bytes" or "nothing".
func Bytes(n int64) string {
	if n == 0 {
		return "nothing"
	}
	return Number(int(n)) + Plural(int(n), " byte", " bytes")
}
