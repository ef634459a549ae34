package text

import (
	"path/filepath"
	"slices"
	"strings"

	"hangdump/collect/internal/rankname"
	"hangdump/collect/internal/scan"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// An owner is the process, or the processes, that some text is about.
type owner struct {
	rank  int
	ranks string // a set, such as "0-3,7"
	host  string
	pid   int
}

var nobody = owner{rank: snapshot.NoRank}

// or returns o, with what it lacks taken from other.
func (o owner) or(other owner) owner {
	if o.rank < 0 && o.ranks == "" {
		o.rank, o.ranks = other.rank, other.ranks
	}
	if o.host == "" {
		o.host = other.host
	}
	if o.pid == 0 {
		o.pid = other.pid
	}
	return o
}

func (o owner) clone() owner {
	o.ranks, o.host = strings.Clone(o.ranks), strings.Clone(o.host)
	return o
}

// A label is what the prefixes of a line say of its writer.
type label struct {
	owner
	name     string // tells writers apart and says no more: the file that grep names
	step     string
	doubtful bool // the rank may as well be the number of a test of ctest's
}

var unlabelled = label{owner: nobody}

// key is the part of a label that all lines of one writer share.
func (l *label) key() label {
	switch {
	case l.rank >= 0:
		return label{owner: owner{rank: l.rank}}
	case l.pid != 0:
		return label{owner: owner{rank: l.rank, pid: l.pid, host: l.host}}
	}
	return label{owner: l.owner, name: l.name}
}

func (l *label) unlabelled() bool {
	return l.rank < 0 && l.pid == 0 && l.host == "" && l.ranks == "" && l.name == ""
}

// unlabel moves the prefixes of a line into its label. They stack, and an inner
// one knows better than an outer.
func (in *input) unlabel(l *line) {
	for range 8 {
		s := skipBlanks(l.text)
		if s == "" {
			break
		}
		rest, ok := "", false
		switch c := s[0]; {
		case scan.IsDigit(c):
			rest, ok = in.cutNumberLabel(s, l)
		case c == '[':
			rest, ok = in.cutBracketLabel(s, l)
		case c == '(':
			rest, ok = cutParenLabel(s, l)
		case scan.IsLetter(c):
			rest, ok = in.cutWordLabel(s, l)
		case c == '-':
			rest, ok = strings.CutPrefix(s, "-1:") // SGI MPT's launcher
		}
		if !ok {
			break
		}
		l.text = strings.TrimPrefix(rest, " ")
	}
	l.indent = scan.Span(l.text, isBlank)
	l.text = trimBlanks(l.text)
}

func isRank(n int) bool { return n < ranges.MaxRanks }

func (l *line) setRank(rank int) {
	if isRank(rank) {
		l.rank, l.doubtful = rank, false
	}
}

// cutNumberLabel reads srun's "  6: ", POE's "0:" and a time such as
// "2024-01-02T03:04:05Z ".
func (in *input) cutNumberLabel(s string, l *line) (string, bool) {
	n, rest, ok := scan.CutNumber(s)
	if !ok || rest == "" {
		return s, false
	}
	if rest[0] == '-' && len(s) > 20 && s[7] == '-' && s[10] == 'T' {
		time, rest, ok := strings.Cut(s, " ")
		return cutStreamMark(rest), ok && strings.ContainsAny(time, "Z.")
	}
	if rest[0] == ' ' { // an editor's line number before the label
		n, rest, ok = scan.CutNumber(skipBlanks(rest))
		ok = ok && strings.HasPrefix(rest, ": ")
	}
	if !ok || !strings.HasPrefix(rest, ":") || len(rest) > 1 && scan.IsDigit(rest[1]) {
		return s, false
	}
	if in.labelsRank(n) && !in.grammar.ownsNumber.any(in, l, n, rest[1:]) {
		l.setRank(n)
		l.doubtful = in.survey.oneNumber && len(s) == len(l.text)
	}
	return rest[1:], true
}

// cutBracketLabel reads the labels that stand in square brackets.
func (in *input) cutBracketLabel(s string, l *line) (string, bool) {
	end := strings.IndexByte(s[:min(len(s), 160)], ']')
	if end < 2 {
		return s, false
	}
	inner, rest := s[1:end], s[end+1:]
	if rank, after, ok := numberAfter(inner, "rank"); ok && after == "" { // PyTorch
		l.setRank(rank)
		return strings.TrimPrefix(rest, ":"), true
	}
	if _, after, ok := numberAfter(inner, "default"); ok && after == "" { // torchrun's, by node
		l.name = inner
		return strings.TrimPrefix(rest, ":"), true
	}
	if after, ok := strings.CutPrefix(rest, " |"); ok && scan.All(inner, isHostly) && scan.IsLetter(inner[0]) && inner[0] >= 'a' {
		l.host = inner // podman-compose
		return after, true
	}
	if pod, ok := podOf(inner); ok {
		l.host = pod
		return rest, true
	}
	if who, ok := processLabel(inner); ok {
		l.owner = who.or(l.owner)
		return rest, true
	}
	n, after, ok := scan.CutNumber(inner)
	switch {
	case ok && after == "" && strings.HasPrefix(rest, petscMark):
		if l.rank < 0 || l.doubtful { // PETSc may count within a part of the world
			l.setRank(n)
		}
		return rest, true
	case ok && after == "": // Hydra's -l, unless it is a frame's number
		if rest != "" && rest[0] != ' ' || in.grammar.ownsBracket.any(in, l, n, rest) {
			return s, false
		}
		if in.labelsRank(n) {
			l.setRank(n)
		}
		return rest, true
	case ok && strings.HasPrefix(after, ".") && strings.HasPrefix(rest, " error:"):
		l.step = inner
		return rest, true
	}
	// A time: UCX's "[1600000000.123456]" or Slurm's "[2024-01-02T03:04:05.678]".
	isTime := len(inner) > 15 && scan.All(inner, func(c byte) bool { return scan.IsDigit(c) || strings.IndexByte(".:-T ", c) >= 0 })
	return rest, isTime
}

// processLabel reads "host:pid", UCX's "host:pid:thread:tid" and MVAPICH's
// "host:mpi_rank_96".
func processLabel(inner string) (who owner, ok bool) {
	n := scan.Span(inner, isHostly)
	if n == 0 || n == len(inner) || inner[n] != ':' || !isHost(inner[:n]) {
		return nobody, false
	}
	who, rest := nobody, inner[n+1:]
	who.host = inner[:n]
	if rank, _, ok := numberAfter(rest, "mpi_rank_"); ok && isRank(rank) {
		who.rank = rank
		return who, true
	}
	who.pid, rest, ok = scan.CutNumber(rest)
	rest = skipBlanks(rest)
	return who, ok && who.pid > 0 && (rest == "" || rest[0] == ':' && !strings.Contains(rest, "@"))
}

var fileEndings = []string{".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".cu", ".f", ".F", ".f90", ".F90",
	".py", ".sh", ".exe", ".x", ".out", ".err", ".log", ".txt", ".so"}

// isHost reports whether a word can be a host's name, and is no file's.
func isHost(word string) bool {
	return scan.IsLetter(word[0]) && !strings.HasPrefix(word, "slurm.pmix") && !slices.Contains(fileEndings, filepath.Ext(word))
}

// cutParenLabel reads Ray's "(Worker pid=12) ", and a debugger's prompt that is
// followed by its own output, as when commands come through a pipe.
func cutParenLabel(s string, l *line) (string, bool) {
	if rest, ok := strings.CutPrefix(s, "(gdb) "); ok {
		return rest, hasAnyPrefix(rest, "#", "(gdb)", "Thread ")
	}
	inner, rest, ok := strings.Cut(s[:min(len(s), 80)], ") ")
	if _, pid, found := strings.Cut(inner, " pid="); ok && found {
		l.pid = scan.Atoi(pid)
		return s[len(inner)+2:], true
	}
	return rest, false
}

// cutWordLabel reads the labels that begin with a name.
func (in *input) cutWordLabel(s string, l *line) (string, bool) {
	n := scan.Span(s, isHostly)
	if n == len(s) {
		return s, false
	}
	word, rest := s[:n], s[n+1:]
	switch s[n] {
	case '{': // lgdb: "app{0..3,7}: "
		set, rest, ok := strings.Cut(rest, "}:")
		if ok && scan.All(set, func(c byte) bool { return scan.IsDigit(c) || c == ',' || c == '.' }) {
			l.ranks = strings.ReplaceAll(set, "..", "-")
			return rest, true
		}
	case '@': // Swarm: "train.1.x7f@node2    | "
		if _, rest := cutField(rest); strings.Count(word, ".") == 2 {
			return in.cutServiceLabel(s[:len(trimEnd(s[:len(s)-len(rest)]))], rest, l)
		}
	case ' ':
		if word == "ERROR" { // vLLM's logger begins each line of a traceback so
			if at := vllmPrefix().FindStringIndex(rest); at != nil {
				return rest[at[1]:], true
			}
		}
		if rest, ok := in.cutServiceLabel(word, rest, l); ok {
			return rest, true
		}
		rank, rest, ok := scan.CutNumber(rest)
		if !ok || !strings.HasPrefix(rest, ":") || len(rest) > 1 && rest[1] != ' ' {
			break
		}
		switch {
		case namesHost(word) || isHost(word) && strings.Contains(strings.TrimRight(word, "."), "."): // PALS: "host 28: "
			l.host = word
		case isRankWord(word) || word == "host":
			if !in.leadsTrace(rest[1:], label{owner: owner{rank: rank}}) || skipBlanks(rest[1:]) == "" {
				return s, false
			}
		default:
			return s, false
		}
		l.setRank(rank)
		return rest[1:], true
	case ':':
		return in.cutColonLabel(word, rest, l)
	}
	return s, false
}

// cutColonLabel reads pdsh's "host: " and grep's "file:".
func (in *input) cutColonLabel(word, rest string, l *line) (string, bool) {
	if word == "MPT" {
		return rest, true
	}
	if host, ok := strings.CutPrefix(word, "slurmstepd-"); ok {
		l.host = host
		return rest, false // the message keeps its lead
	}
	if l.host != "" || l.name != "" || isRequestHandle(word) {
		return rest, false
	}
	if (rest == "" || isBlank(rest[0])) && isHost(word) {
		from := label{owner: owner{rank: snapshot.NoRank, host: word}}
		if rank, ok := rankInWord(word); ok {
			from.owner = owner{rank: rank}
		} else if l.rank < 0 && rest != "" && namesHost(word) {
			l.host = word
			return rest, true
		}
		if !in.leadsTrace(rest, from) || from.rank >= 0 && rest == "" {
			return rest, false
		}
		l.owner = from.or(l.owner)
		return rest, true
	}
	from := label{owner: nobody, name: word}
	if !strings.Contains(word, ".") || !in.leadsTrace(rest, from) {
		return rest, false
	}
	l.name = word
	if rank, confidence := rankname.OfFile(word, 0); confidence == rankname.Certain {
		l.setRank(rank)
	}
	return rest, true
}

// isRankWord reports whether the number after a word can be a rank.
func isRankWord(word string) bool { return rankname.OfWord(strings.ToLower(word)) != rankname.None }

// rankInWord reads "rank3".
func rankInWord(s string) (int, bool) {
	n := scan.Span(s, scan.IsLetter)
	rank, rest, ok := scan.CutNumber(strings.TrimLeft(s[n:], "_-"))
	return rank, ok && rest == "" && isRank(rank) && isRankWord(s[:n])
}

// programPrefixes begin words with a digit that programs put before a colon, as pdsh puts a host.
var programPrefixes = []string{
	"python",             // "python3: can't open file", and the C library's "python3: a.c:3: Assertion"
	"slurmstepd",         // "slurmstepd-n01: error:"
	"MPI", "PMPI", "mpi", // MPICH's "MPIDI_CH3I_Progress: ...", mpi4py
	"HDF5", // "HDF5-DIAG: Error detected in HDF5"
}

// namesHost reports whether a word looks like a cluster's node: "n012", "r1.org".
func namesHost(word string) bool {
	if !scan.Any(word, scan.IsDigit) || !isHost(word) || hasAnyPrefix(word, programPrefixes...) {
		return false
	}
	_, isRank := rankInWord(word)
	return !isRank
}

// leadsTrace reports whether a doubtful label is borne out: a debugger's line
// follows it now, or has before.
func (in *input) leadsTrace(rest string, from label) bool {
	rest = skipBlanks(rest)
	if isNumbered(rest) || hasAnyPrefix(rest, "Thread ", "TID ", "forrtl: ") {
		return true
	}
	return in.streams.get(&from) != nil
}
