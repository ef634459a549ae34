// Package rankname knows the words for a rank, and finds ranks in the names of files.
package rankname

import (
	"cmp"
	"path/filepath"
	"strings"

	"hangdump/collect/internal/scan"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// A Confidence says how surely a number is a rank.
type Confidence uint8

const (
	// None says that it is no rank.
	None Confidence = iota
	// Possible needs other evidence, such as a stack below it or a live rank of that number.
	Possible
	// Bare is a number with no word for a rank. Other files that differ only in it can make it one.
	Bare
	// Likely holds unless something speaks against it.
	Likely
	// Certain needs no other evidence.
	Certain
)

// OfWord says how surely the number after a word is a rank. The word is in lower case.
func OfWord(word string) Confidence {
	switch word {
	case "rank", "task":
		return Certain
	case "proc", "pe", "pet": // Cray's and ESMF's words; "pe64" may also be the size of a run
		return Likely
	case "ranks", "tasks", "procs", "processes", // as often before a count
		"process", // as often before a pid
		"dp":      // vLLM and SGLang call a data-parallel rank "DP0"
		return Possible
	}
	return None
}

// countWords come before a number in a file's name that counts something else.
var countWords = []string{
	"slurm", "job", "pid", "core", "node", "run", "case", "sample", "try", "attempt", "step", "timestep", "iter", "iteration",
	"cycle", "epoch", "np", "ranks", "tasks", "procs", "ticket", "issue", "bug", "attachment", "version", "day",
}

// OfFile returns the rank that a file's path gives, or NoRank. Size is that of the world, or 0.
//
//	Certain   rank17.log, rank.17/stderr
//	Likely    PET17.ESMF_LogFile
//	Bare      stack.17.txt
//	Possible  ocean.2024.17.log, log17.txt
//	None      bt.step.17.txt, slurm-17.out, rank0-17.txt
func OfFile(path string, size int) (rank int, confidence Confidence) {
	size = cmp.Or(size, ranges.MaxRanks)
	rank, confidence = inName(filepath.Base(path), size)
	if confidence < Certain && strings.ContainsRune(path, filepath.Separator) {
		if inFolder, sure := inName(filepath.Base(filepath.Dir(path)), size); sure == Certain {
			return inFolder, Certain
		}
	}
	return rank, confidence
}

// inName returns the number after a word for a rank, or else the last number that counts nothing else.
func inName(name string, size int) (rank int, confidence Confidence) {
	var room [24]scan.Token
	tokens := scan.AppendTokens(room[:0], name, scan.Runs)
	rank = snapshot.NoRank
	apart := 0 // numbers that are no part of a word
	for i, t := range tokens {
		if !t.IsNumber() {
			continue
		}
		before := scan.At(tokens, i-1)
		endsWord := before.Text != "" && scan.IsDigit(before.Rest[0])
		beginsWord := t.Rest != "" && scan.IsLetter(t.Rest[0])
		if !endsWord && !beginsWord {
			apart++
		}
		number, _, ok := scan.CutNumber(t.Text)
		switch {
		case !ok || number >= size || beginsWord || isCount(tokens, i):
		case OfWord(before.Lower) >= Likely:
			return labelled(number, OfWord(before.Lower), t.Rest)
		case !endsWord:
			rank, confidence = number, Bare
		case before.Is("log", "out", "err", "output", "p", "r"):
			rank, confidence = number, Possible
		}
	}
	if apart > 1 {
		confidence = min(confidence, Possible)
	}
	return rank, confidence
}

// isCount reports whether number i follows a count's word, as both do in "slurm-12_3", a task of an array job.
func isCount(tokens []scan.Token, i int) bool {
	before := scan.At(tokens, i-1)
	if before.IsNumber() && strings.HasPrefix(before.Rest, "_") {
		return isCount(tokens, i-1)
	}
	return before.Is(countWords...)
}

// labelled judges the number after a word for a rank by the rest of the name.
// "rank0-3" is a range, and the long number in "rank0-48211" is rather a pid.
func labelled(rank int, confidence Confidence, rest string) (int, Confidence) {
	after, hasDash := strings.CutPrefix(rest, "-")
	switch digits := scan.Span(after, scan.IsDigit); {
	case !hasDash || digits == 0:
		return rank, confidence
	case digits < 4:
		return snapshot.NoRank, None
	}
	return rank, Possible
}
