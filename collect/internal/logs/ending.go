package logs

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"hangdump/collect/internal/rankname"
	"hangdump/collect/internal/text"
	"hangdump/collect/snapshot"
)

// judgedLines is the number of a rank's last lines in which errors are looked for.
const judgedLines = 200

// A writer is a rank, or a file whose name may turn out to give one, or neither.
type writer struct {
	rank int
	file string
}

var unknownWriter = writer{rank: snapshot.NoRank}

// An ending is how one writer's output ends.
type ending struct {
	writer
	input string
	lines int // that were seen
	last  text.Line
	error *firstError
}

func (e *ending) hasRankGivenUp() bool {
	return e.rank != snapshot.NoRank && e.error != nil && e.error.grade == snapshot.Fatal
}

// writerOfFile returns whose lines a file holds, as far as its name says.
func writerOfFile(name string) writer {
	switch rank, confidence := rankname.OfFile(name, 0); confidence {
	case rankname.None:
		return unknownWriter
	case rankname.Certain:
		return writer{rank: rank}
	default:
		return writer{rank: snapshot.NoRank, file: name}
	}
}

// isLaunchers reports whether a line is a launcher's or the shell's, and so no rank's.
func isLaunchers(line string) bool {
	first, _, _ := strings.Cut(line, " ")
	return slices.Contains([]string{"srun:", "slurmstepd:", "sbatch:", "salloc:", "$", "+", "mpirun", "mpiexec"}, first) ||
		strings.HasPrefix(first, "slurmstepd-") || strings.HasPrefix(first, "[mpiexec@") || strings.HasPrefix(first, "[proxy:")
}

// endingsOf returns how the output of each writer of an input ends.
func endingsOf(in Input) []*ending {
	output := in.Tail.Output
	var endings []*ending
	labelled := map[int]bool{}
	for _, rank := range output.Writers() {
		if rank != snapshot.NoRank {
			endings = appendEnding(endings, in.Name, writer{rank: rank}, foldBoxes(output.Lines(rank)))
			labelled[rank] = true
		}
	}
	own, unlabelled := writerOfFile(in.Name), output.Lines(snapshot.NoRank)
	if own.file != "" && hasSeveralWriters(unlabelled) { // then the number in its name is the job's
		own = unknownWriter
	}
	// In a rank's own file, a number before a line is a step's.
	recurs := slices.ContainsFunc(endings, func(e *ending) bool { return e.lines > 1 })
	if own.rank != snapshot.NoRank || isRankLog(in.Name) && !recurs && !areRanks(endings) {
		for rank := range labelled {
			unlabelled = append(unlabelled, output.Lines(rank)...)
		}
		slices.SortFunc(unlabelled, func(a, b text.Line) int { return a.Number - b.Number })
		endings, labelled = nil, nil
	}
	if n := len(unlabelled); own != unknownWriter && n > 2*judgedLines { // a header may give the rank
		unlabelled = slices.Delete(unlabelled, judgedLines/10, n-judgedLines)
	}
	writers, lines := sortByWriter(foldBoxes(dropHelpBoxes(unlabelled)), own)
	for _, w := range writers {
		if !labelled[w.rank] {
			endings = appendEnding(endings, in.Name, w, lines[w])
		}
	}
	ageByOthers(endings)
	return endings
}

// hasSeveralWriters reports whether the last lines without a label name several ranks as their own, or several files.
func hasSeveralWriters(lines []text.Line) bool {
	lines = lines[max(0, len(lines)-judgedLines):]
	first := snapshot.NoRank
	for _, l := range lines {
		rank, _ := writerOf(l.Text)
		if file, _ := sectionOf(l.Text); file != "" || rank != snapshot.NoRank && first != snapshot.NoRank && rank != first {
			return true
		}
		first = max(first, rank)
	}
	return hasOwnLabels(lines)
}

// sortByWriter gives each line without a label to the rank that it names as its own, or whose file it is in.
func sortByWriter(lines []text.Line, own writer) (writers []writer, byWriter map[writer][]text.Line) {
	byWriter = map[writer][]text.Line{}
	var ours ownOutput
	hasLabels := hasOwnLabels(lines)
	for _, l := range lines {
		if ours.includes(l.Raw) {
			continue
		}
		w := own
		if file, rest := sectionOf(l.Text); file != "" && rest == "" {
			own = writerOfFile(file)
			continue
		} else if file != "" {
			w, l.Text = writerOfFile(file), rest
		} else if rank := headerRank(l.Text); rank != snapshot.NoRank {
			own = writer{rank: rank}
			continue
		}
		// Raw is from here on what the line says besides its rank.
		rank, message := writerOf(l.Text)
		if n, rest, ok := cutOwnLabel(l.Text); ok && hasLabels {
			rank, message = n, rest
		}
		if l.Raw = l.Text; rank != snapshot.NoRank && (w == unknownWriter || rank == rankOfLog(w.file, 0) || rank == w.rank) {
			w, l.Raw = writer{rank: rank}, cmp.Or(message, l.Text)
		} else if rank = rankInBox(l.Text); rank != snapshot.NoRank && w == unknownWriter {
			w = writer{rank: rank}
		}
		if byWriter[w] == nil {
			writers = append(writers, w)
		}
		byWriter[w] = append(byWriter[w], l)
	}
	return writers, byWriter
}

// rankInBox returns the rank that follows a banner's closing marks: "=== ERROR === task 57, in f".
func rankInBox(line string) int {
	if at := strings.LastIndexAny(line, "=*"); isFramed(line) && at > 0 {
		rank, _ := writerOf(line[at+1:])
		return rank
	}
	return snapshot.NoRank
}

func appendEnding(endings []*ending, input string, w writer, lines []text.Line) []*ending {
	lines = slices.DeleteFunc(lines, func(l text.Line) bool { return isLaunchers(l.Text) })
	if len(lines) == 0 {
		return endings
	}
	e := &ending{writer: w, input: input, lines: len(lines), last: lines[len(lines)-1]}
	if w != unknownWriter {
		lines = lines[max(0, len(lines)-judgedLines):]
	}
	if e.error = findFirstError(lines); e.error != nil {
		e.error.text = strings.Clone(e.error.text)
	}
	e.last = text.Line{Text: strings.Clone(strings.TrimSpace(e.last.Raw)), Number: e.last.Number}
	e.file = strings.Clone(e.file)
	return append(endings, e)
}

// ageByOthers makes an error as old as the lines that the other ranks have printed since, on average.
// A rank that only speaks up once may well have gone on with them.
func ageByOthers(endings []*ending) {
	var lasts []int
	for _, e := range endings {
		lasts = append(lasts, e.last.Number)
	}
	slices.Sort(lasts)
	for _, e := range endings {
		if e.error == nil || e.writer == unknownWriter || e.file != "" {
			continue
		}
		if first, _ := slices.BinarySearch(lasts, e.last.Number+1); first < len(lasts) {
			e.error.age = max(e.error.age, (lasts[len(lasts)-1]-e.last.Number)/(len(lasts)-first))
		}
	}
}

// areRanks reports whether the numbers of an input's writers are ranks by their looks. Lists,
// references and grep's line numbers have no 0, no number twice, and no line in common.
func areRanks(endings []*ending) bool {
	const lowestPID, mostPIDs = 1024, 8
	ranks, lowest, recurs, shapes := 0, lowestPID, false, map[uint64]bool{}
	for _, e := range endings {
		if e.rank != snapshot.NoRank {
			ranks, lowest, recurs = ranks+1, min(lowest, e.rank), recurs || e.lines > 1
			shapes[snapshot.Shape(e.last.Text)] = true
		}
	}
	return ranks > 1 && (lowest < lowestPID || ranks > mostPIDs) && (recurs || lowest == 0 || 2*len(shapes) <= ranks+1)
}

// isOfJob reports whether an input that no format reads is a job's output, by its name or its words.
func isOfJob(in Input) bool {
	if _, confidence := rankname.OfFile(in.Name, 0); confidence >= rankname.Likely || isRankLog(in.Name) ||
		strings.HasPrefix(filepath.Base(in.Name), "slurm") {
		return true
	}
	return slices.ContainsFunc(in.Tail.Output.Writers(), func(rank int) bool {
		return slices.ContainsFunc(in.Tail.Output.Lines(rank), func(l text.Line) bool { return speaksOfJob(l.Text) })
	})
}
