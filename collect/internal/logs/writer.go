package logs

import (
	"slices"
	"strings"

	"hangdump/collect/internal/rankname"
	"hangdump/collect/internal/scan"
	"hangdump/collect/internal/text"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// ownRankWords are the variables in which programs keep their own rank.
var ownRankWords = []string{"myrank", "my_rank", "myid", "my_id", "mype", "myproc", "mytask", "taskid", "mpirank", "mpi_rank", "world_rank"}

// leadWords may stand before the rank with which a line begins.
var leadWords = []string{
	"error", "fatal", "critical", "warning", "warn", "info", "debug", "trace", "on", "in", "from", "mpi", "my", "i", "am", "t", "z",
}

// A mention is a rank that a line names.
type mention struct {
	rank        int
	first, last int // its tokens
}

// mentionAt reads "rank 3", "myid=3" or ESMF's "PET0412".
func mentionAt(tokens []scan.Token, i int) (m mention, ok bool) {
	const mostProcesses = 1000 // a higher number after "process" is rather a pid
	t := tokens[i]
	word := strings.TrimRight(t.Lower, "0123456789")
	number, m := t.Lower[len(word):], mention{first: i, last: i}
	if word = strings.TrimSuffix(word, "_"); number == "" && strings.Trim(t.Marks(), " =:#[(") == "" {
		number, m.last = scan.At(tokens, i+1).Text, i+1
	}
	m.rank = scan.Atoi(number)
	isRankWord := rankname.OfWord(word) >= rankname.Likely || slices.Contains(ownRankWords, word) ||
		(word == "process" || word == "processor") && m.rank < mostProcesses
	return m, isRankWord && scan.All(number, scan.IsDigit) && len(number) < 9 && m.rank < ranges.MaxRanks
}

// leadingRank returns the rank with which a line begins, after any time and severity, or NoRank,
// and what follows it: "ERROR on rank 4: ...". Later in a line, a rank is as likely a peer.
func leadingRank(line string) (rank int, message string) {
	var room [32]scan.Token
	tokens := scan.AppendTokens(room[:0], line, scan.Words)
	for i, t := range tokens {
		if m, ok := mentionAt(tokens, i); ok {
			if scan.At(tokens, m.last+1).Is("of") && scan.At(tokens, m.last+2).IsNumber() {
				m.last += 2
			}
			return m.rank, strings.TrimLeft(tokens[m.last].Rest, " :;,-|>)]")
		}
		if !t.IsNumber() && !t.Is(leadWords...) || t.Is("from") && i > 0 && strings.Contains(tokens[i-1].Marks(), ":") {
			break
		}
	}
	return snapshot.NoRank, line
}

// mayNameRank spares most lines the splitting into words.
func mayNameRank(line string) bool {
	line = strings.ToLower(line)
	return slices.ContainsFunc([]string{"rank", "task", "proc", "pe", "my"}, func(word string) bool { return strings.Contains(line, word) })
}

// writerOf is leadingRank, but also takes a line's only rank if that is set apart: "(rank 3)", "on rank 3".
func writerOf(line string) (rank int, message string) {
	if !mayNameRank(line) {
		return snapshot.NoRank, line
	}
	if rank, message = leadingRank(line); rank != snapshot.NoRank {
		return rank, message
	}
	var room [32]scan.Token
	tokens := scan.AppendTokens(room[:0], line, scan.Words)
	var later []mention
	for i := range tokens {
		if m, ok := mentionAt(tokens, i); ok {
			later = append(later, m)
		}
	}
	if len(later) != 1 || later[0].first == 0 {
		return snapshot.NoRank, line
	}
	m := later[0]
	word, before := tokens[m.first], tokens[m.first-1]
	isAwaited := before.Is("to", "from", "for", "with", "root", "peer", "source", "dest") ||
		scan.At(tokens, m.first-2).Is("waiting", "waits", "wait", "blocked", "depends")
	isApart := before.Is("on", "my") || strings.ContainsAny(before.Marks(), "[(,") || strings.Contains(word.Marks(), "=") ||
		strings.HasPrefix(word.Lower, "my")
	if isAwaited || !isApart {
		return snapshot.NoRank, line
	}
	start := len(line) - len(word.Rest) - len(word.Text)
	return m.rank, line[:start] + strings.TrimRight(word.Text, "0123456789") + " N" + tokens[m.last].Rest
}

// headerRank returns the rank in the header of a task's own log: "Error log file for task 19 of 96".
func headerRank(line string) int {
	if !strings.Contains(line, "og ") && !strings.Contains(line, "OG ") && !strings.Contains(line, "taskid") {
		return snapshot.NoRank
	}
	tokens := scan.AppendTokens(nil, line, scan.Words)
	for i := range tokens {
		m, ok := mentionAt(tokens, i)
		isOfLog := scan.At(tokens, i-1).Is("for", "of") && (scan.At(tokens, i-2).Is("log") || scan.At(tokens, i-3).Is("log"))
		if ok && (isOfLog || i == 0 && tokens[0].Is("taskid")) {
			return m.rank
		}
	}
	return snapshot.NoRank
}

// sectionOf reads the names that tail and grep give when they show several files:
// "==> rsl.error.0003 <==" above a file's lines, or "rsl.error.0003:" before one.
func sectionOf(line string) (file, rest string) {
	if name, ok := strings.CutPrefix(line, "==> "); ok && strings.HasSuffix(name, " <==") {
		return strings.TrimSuffix(name, " <=="), ""
	}
	name, rest, ok := strings.Cut(line, ":")
	if ok && !strings.Contains(name, " ") && strings.Contains(name, ".") && isRankLog(name) {
		return name, strings.TrimSpace(rest)
	}
	return "", line
}

// speaksOfJob reports whether a line is one that a parallel job or its launcher would print.
func speaksOfJob(line string) bool {
	var room [32]scan.Token
	tokens := scan.AppendTokens(room[:0], line, scan.Words)
	for i, t := range tokens {
		_, isRank := mentionAt(tokens, i)
		isStep := t.Is("step", "timestep", "iter", "iteration", "cycle", "epoch") && scan.At(tokens, i+1).IsNumber()
		isTool := strings.HasPrefix(t.Lower, "mpi") || t.Is("srun", "sbatch", "slurm", "slurmstepd", "qsub", "aprun", "torchrun")
		if isRank && !t.Is("process") || isStep || isTool {
			return true
		}
	}
	return false
}

// cutOwnLabel reads a number that a program puts before its lines: "(3) ", "[  3]", "3> ".
func cutOwnLabel(line string) (n int, rest string, ok bool) {
	n, rest, ok = scan.CutNumber(strings.TrimLeft(line, "([{< "))
	if rest = strings.TrimLeft(rest, " "); !ok || rest == "" || !strings.ContainsRune(")]}>|", rune(rest[0])) {
		return 0, line, false
	}
	rest = strings.TrimLeft(rest[1:], ": ")
	return n, rest, rest != "" && n < ranges.MaxRanks
}

// hasOwnLabels reports whether such numbers are ranks: they count from 0, and several print the same line.
func hasOwnLabels(lines []text.Line) bool {
	hasZero, shared, writers := false, false, map[string]int{}
	for _, l := range lines {
		if n, rest, ok := cutOwnLabel(l.Text); ok && !l.IsFrame() {
			other, seen := writers[rest]
			hasZero, shared, writers[rest] = hasZero || n == 0, shared || seen && other != n, n
		}
	}
	return hasZero && shared
}
