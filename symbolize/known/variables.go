package known

import (
	"slices"
	"strings"
	"unicode"
)

// A Meaning is what a variable's name says of it.
type Meaning uint8

// The meanings.
const (
	Unnamed  Meaning = iota // the name says nothing
	PerRank                 // it differs by nature: a rank, a neighbour, a position in the grid, a handle, a timer
	Share                   // the size of a rank's share of the work
	Index                   // of an inner loop
	Progress                // it counts or bounds steps
	Flag
)

// meanings lists the words that programmers use. The first row that has a word of the name decides.
var meanings = []struct {
	meaning Meaning
	words   patterns
	// alone are words with other meanings too, as in "next_output". They count only beside fillers.
	alone patterns
}{
	{PerRank, patterns{
		// Who it is, and who is next to it.
		"rank*", "myrank", "irank", "me", "iam", "myid", "myproc*", "mype", "pe", "proc", "procs", "procid", "iproc*",
		"taskid", "mytask", "mynode", "pid", "tid", "color", "colour", "coord*", "myrow", "mycol", "myloc",
		"root", "isroot", "master*", "ismaster", "boss", "leader", "ionode", "lwp", "parity", "parent", "child*",
		"left", "right", "top", "bottom", "north", "south", "east", "west", "front", "above", "below",
		"peer*", "partner*", "neigh*", "nbr*", "src", "dst", "dest*", "owner",
		// Handles and addresses.
		"comm", "communicator", "request", "req", "reqs", "handle", "fd", "fh", "iunit", "lun", "ncid", "win",
		"addr*", "ptr", "hash", "seed*", "rng", "rand*",
		// Clocks.
		"timer*", "wtime", "wall*", "cpu*", "elapsed", "tic", "toc", "ticks", "deadline", "duration",
		"tstart", "starttime", "timestamp", "timing*", "sec", "secs", "seconds", "usec", "nsec",
	}, patterns{
		"id", "task", "node", "key", "odd", "even", "up", "down", "back", "prev", "next", "source", "from", "to",
		"other", "unit", "now", "started", "began", "start", "begin", "end", "first", "last", "row", "col", "plane",
	}},
	{Progress, patterns{
		"step*", "istep*", "nstep*", "kstep", "timestep*", "ntimestep*", "maxstep*", "it", "its", "iter*", "niter*",
		"maxit*", "nit", "cycle*", "icycle", "ncycle*", "epoch*", "round", "rounds", "nrounds", "sweep*", "nsweep*",
		"generation*",
	}, nil},
	{PerRank, patterns{ // Where its share lies.
		"lo", "hi", "ilo", "ihi", "jlo", "jhi", "klo", "khi", "xlo", "xhi", "ylo", "yhi", "zlo", "zhi", "lower", "upper",
		"offset*", "displ*", "origin", "boundary", "edge",
		"istart", "iend", "jstart", "jend", "kstart", "kend", "ibeg", "jbeg", "kbeg", "ie", "js", "je", "ks", "ke",
	}, nil},
	{Flag, patterns{"flag*", "done", "converged", "finished", "stop*", "abort*", "fail*", "skip*", "err*", "ok"}, nil},
	{Share, patterns{
		"nloc*", "nxl*", "nyl*", "nzl*", "nx", "ny", "nz", "nghost*", "ghost*", "halo*", "chunk*", "share", "mine", "my",
		"owned", "nown*", "rows", "cols", "nrow*", "ncol*", "cells", "ncell*", "nelem*", "npart*", "local", "loc",
		"remainder", "rem", "extra", "capacity", "nmax", "xmin", "xmax", "ymin", "ymax", "zmin", "zmax",
	}, patterns{"min", "max"}},
	{Index, patterns{"ii", "jj", "kk", "idx", "index", "tmp", "temp"}, patterns{"i", "j", "k", "l"}},
}

var (
	fillers = patterns{
		"i", "j", "k", "x", "y", "z", "m", "is", "am", "my", "local", "global", "mpi", "world", "loc", "min", "max",
	}
	// simulated tells a model's own clock, as in "end_time", from a timer such as "solve_time".
	simulated = patterns{
		"sim*", "model", "phys*", "cur*", "end", "final", "stop", "max", "next", "output", "delta", "new", "old", "m",
	}
)

// MeaningOf goes by the last part of a name such as "this->grid.nx", and by what holds it only where that is per rank.
func MeaningOf(name string) Meaning {
	parts := strings.FieldsFunc(name, func(r rune) bool { return strings.ContainsRune(".%->:", r) })
	if len(parts) == 0 {
		return Unnamed
	}
	meaning := meaningOfPart(parts[len(parts)-1])
	if meaning == Unnamed && len(parts) > 1 && meaningOfPart(parts[len(parts)-2]) == PerRank {
		return PerRank
	}
	return meaning
}

func meaningOfPart(part string) Meaning {
	words := wordsOf(part)
	if n := len(words); n > 1 && words[n-1] == "time" && !slices.ContainsFunc(words, simulated.match) {
		return PerRank
	}
	for _, row := range meanings {
		isOther := func(word string) bool { return !row.alone.match(word) && !fillers.match(word) }
		isAlone := slices.ContainsFunc(words, row.alone.match) && !slices.ContainsFunc(words, isOther)
		if isAlone || slices.ContainsFunc(words, row.words.match) {
			return row.meaning
		}
	}
	return Unnamed
}

// wordsOf cuts "myRank_2d" into "my", "rank" and "d".
func wordsOf(name string) []string {
	var spaced strings.Builder
	afterLower := false
	for _, r := range name {
		if afterLower && unicode.IsUpper(r) {
			spaced.WriteByte(' ')
		}
		afterLower = unicode.IsLower(r)
		spaced.WriteRune(unicode.ToLower(r))
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) })
}
