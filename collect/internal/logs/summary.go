package logs

import (
	"slices"
	"strings"

	"hangdump/collect/internal/errorline"
	"hangdump/collect/internal/scan"
	"hangdump/collect/internal/secrets"
	"hangdump/collect/internal/text"
	"hangdump/collect/snapshot"
)

const (
	maxErrorsOfRank = 8   // distinct ones, in one log
	maxErrorLength  = 240 // bytes
)

// A summary is what the end of one log says.
type summary struct {
	file    string
	skipped skipReason
	errors  []loggedError // the latest first
	calls   []snapshot.Event
}

// A loggedError is a line that reads as an error.
type loggedError struct {
	rank     int
	text     string
	shape    uint64
	line     int
	age      int // lines that its rank has printed since
	count    int // of its rank's lines that have its shape
	severity errorline.Severity
}

// summarize reads the end of a log. Rank is whose file it is, or NoRank.
func summarize(file string, tail text.Tail, rank int) summary {
	if tail.IsBinary() {
		return summary{file: file, skipped: skipBinary}
	}
	lines := foldPETSc(slices.Collect(tail.Lines()))
	return summary{file: file, errors: distinct(findErrors(lines, rank)), calls: ncclCalls(file, lines)}
}

// findErrors returns the errors among a log's lines, in their order.
func findErrors(lines []text.Line, owner int) []loggedError {
	var found []loggedError
	printed := map[int]int{}  // lines, by rank
	banners := map[int]int{}  // by rank, the index of an error whose text is on the next line
	failedAt := map[int]int{} // by rank, the lines up to its latest error
	var own ownOutput
	for _, l := range lines {
		if own.includes(l.Raw) || !scan.Any(l.Text, scan.IsWord) {
			continue
		}
		rank := owner // in a rank's own file, a number before a line is a step's
		if rank == snapshot.NoRank {
			rank = l.Rank
		}
		if i, ok := banners[rank]; ok {
			found[i].text += " " + l.Text
			delete(banners, rank)
			continue
		}
		severity, isBanner := errorline.Judge(l.Text)
		if severity != errorline.Harmless && failedAt[rank] == printed[rank] && printed[rank] > 0 && errorline.PassesOn(l.Text) {
			continue
		}
		printed[rank]++
		if severity == errorline.Harmless || l.IsFrame() { // a function may be named abort
			continue
		}
		if failedAt[rank] = printed[rank]; isBanner {
			banners[rank] = len(found)
		}
		found = append(found, loggedError{rank: rank, text: l.Text, line: l.Number, age: printed[rank], count: 1, severity: severity})
	}
	for i, e := range found {
		found[i].age = printed[e.rank] - e.age
	}
	return found
}

// distinct returns each rank's last few errors that differ in more than their numbers, ready to be saved.
func distinct(all []loggedError) []loggedError {
	type key struct {
		rank  int
		shape uint64
	}
	var kept []loggedError
	index, counts := map[key]int{}, map[int]int{}
	for _, e := range slices.Backward(all) {
		e.text = secrets.Quote(e.text, maxErrorLength)
		e.shape = snapshot.Shape(e.text)
		if e.rank == snapshot.NoRank {
			e.rank, _ = leadingRank(e.text)
		}
		if i, ok := index[key{e.rank, e.shape}]; ok {
			kept[i].count++
		} else if counts[e.rank] < maxErrorsOfRank {
			counts[e.rank]++
			index[key{e.rank, e.shape}] = len(kept)
			kept = append(kept, e)
		}
	}
	return kept
}

// ownOutput follows what hangdump itself wrote into a job's log, as watch does.
// Its notices and reports speak of errors, and are no evidence of any.
type ownOutput struct{ sawNotice, inFinding bool }

// includes reports whether the log's next line is hangdump's. A report follows a
// notice, and each of its findings is a headline with indented lines below.
func (o *ownOutput) includes(line string) bool {
	isNotice := strings.HasPrefix(line, "hangdump: ")
	o.sawNotice = o.sawNotice || isNotice
	lastWord := line[strings.LastIndexByte(line, ' ')+1:]
	isHeadline := o.sawNotice && slices.Contains([]string{"(certain)", "(likely)", "(possible)"}, lastWord)
	o.inFinding = isHeadline || o.inFinding && strings.HasPrefix(line, "  ")
	return isNotice || o.inFinding
}
