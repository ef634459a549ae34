package known

import (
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
}{
	{PerRank, patterns{
		// Who it is, and who is next to it.
		"rank*", "myrank", "irank", "me", "iam", "id", "myid", "myproc*", "mype", "pe", "proc", "procs", "procid", "iproc*",
		"task", "taskid", "mytask", "mynode", "node", "pid", "tid", "color", "colour", "key", "coord*", "myrow", "mycol", "myloc",
		"root", "isroot", "master*", "ismaster", "leader", "ionode", "lwp", "odd", "even", "parity", "parent", "child*",
		"left", "right", "up", "down", "top", "bottom", "north", "south", "east", "west", "front", "back", "above", "below",
		"prev", "next", "peer*", "partner*", "neigh*", "nbr*", "src", "source", "dst", "dest*", "from", "to", "other", "owner",
		// Handles and addresses.
		"comm", "communicator", "request*", "req", "reqs", "handle", "fd", "fh", "unit", "iunit", "lun", "ncid", "win",
		"addr*", "ptr", "hash", "seed*", "rng", "rand*",
		// Clocks.
		"timer*", "wtime", "wall*", "cpu*", "elapsed", "tic", "toc", "ticks", "now", "deadline", "started", "began",
		"tstart", "starttime", "timestamp", "timing*", "sec", "secs", "seconds", "usec", "nsec",
	}},
	{Progress, patterns{
		"step*", "istep*", "nstep*", "kstep", "timestep*", "ntimestep*", "maxstep*", "it", "its", "iter*", "niter*", "maxit*", "nit",
		"cycle*", "icycle", "ncycle*", "epoch*", "round", "rounds", "nrounds", "sweep*", "nsweep*", "generation*",
	}},
	{PerRank, patterns{
		"lo", "hi", "ilo", "ihi", "jlo", "jhi", "klo", "khi", "xlo", "xhi", "ylo", "yhi", "zlo", "zhi", "lower", "upper",
		"start", "begin", "end", "first", "last", "offset*", "displ*", "origin", "boundary", "edge",
		"istart", "iend", "jstart", "jend", "kstart", "kend", "ibeg", "jbeg", "kbeg", "ie", "js", "je", "ks", "ke",
	}},
	{Flag, patterns{"flag*", "done", "converged", "finished", "stop*", "abort*", "fail*", "skip*", "err*", "ok"}},
	{Share, patterns{
		"nloc*", "nxl*", "nyl*", "nzl*", "nx", "ny", "nz", "nghost*", "ghost*", "halo*", "chunk*", "share", "mine", "my", "owned", "nown*",
		"rows", "cols", "nrow*", "ncol*", "cells", "ncell*", "nelem*", "npart*", "local", "loc", "remainder", "rem", "extra", "capacity", "nmax",
	}},
	{Index, patterns{"ii", "jj", "kk", "idx", "index", "tmp", "temp"}},
}

// MeaningOf goes by the last part of a name such as "this->grid.nx", and by what holds it only where that is per rank.
func MeaningOf(name string) Meaning {
	parts := strings.FieldsFunc(name, func(r rune) bool { return strings.ContainsRune(".%->:", r) })
	if len(parts) == 0 {
		return Unnamed
	}
	last := parts[len(parts)-1]
	if len(parts) == 1 && len(last) == 1 && strings.Contains("ijkl", last) {
		return Index
	}
	meaning := meaningOfPart(last)
	if meaning == Unnamed && len(parts) > 1 && meaningOfPart(parts[len(parts)-2]) == PerRank {
		return PerRank
	}
	return meaning
}

func meaningOfPart(part string) Meaning {
	words := wordsOf(part)
	for _, row := range meanings {
		for _, word := range words {
			if row.words.match(word) {
				return row.meaning
			}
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
