// Package logs finds a job's logs, and the errors that its ranks printed last.
//
// A Search is all that an agent is asked to do with logs. A Digest sums up the
// ends of logs as events; a Search uses one, and so does the reader of files
// that a user names. Stacks and known messages are left to the package text.
package logs

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"hangdump/collect/internal/rankname"
	"hangdump/collect/internal/scan"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// A Search says where to look for logs. For each pattern that matches a file,
// its result has an event of the kind LogMatched.
type Search struct {
	Patterns []Pattern `json:"patterns,omitempty"`
	// Parse asks for all files that the patterns match, with their stacks and
	// messages. Without it, only the last errors of the ranks below are read.
	Parse bool `json:"parse,omitempty"`

	World string     `json:"world,omitempty"`
	Size  int        `json:"size,omitempty"`
	Ranks ranges.Set `json:"ranks,omitzero"`
	Since time.Time  `json:"since,omitzero"` // when the ranks started; older files are not theirs
	// Folder is the working folder of ranks that have left.
	Folder string `json:"folder,omitempty"`

	// The files that these local processes write are read too. An agent fills them in.
	Processes []Process `json:"-"`
	Launchers []int     `json:"-"`
}

// A Pattern is an absolute glob pattern.
type Pattern struct {
	Glob string `json:"glob"`
	// Asked says that the user gave it, and not the scheduler.
	Asked bool `json:"asked,omitempty"`
}

// A Process is a live rank.
type Process struct{ PID, Rank int }

// NoteUnread records that some logs were not read. They count as missing only
// if the user asked for them: a job's own may well lie on a node's disk.
func NoteUnread(s *snapshot.Snapshot, asked bool, reason string) {
	if asked {
		s.Missing = append(s.Missing, snapshot.Missing{Kind: snapshot.InputUnreadable, Reason: reason})
	} else {
		s.Warnings = append(s.Warnings, reason)
	}
}

// A skipReason says why a log was not read, as the end of a sentence.
type skipReason string

const (
	skipBinary    skipReason = "passed over: binary"
	skipIrregular skipReason = "passed over: not a regular file"
	skipLink      skipReason = "passed over: a link to elsewhere"
)

// skipByType says why a file of this type is not read as a log, or "". Reading a
// pipe would take the job's output from its reader, and a link may lead to a private file.
func skipByType(mode fs.FileMode) skipReason {
	switch {
	case mode&fs.ModeSymlink != 0:
		return skipLink
	case !mode.IsRegular() && !mode.IsDir():
		return skipIrregular
	}
	return ""
}

func isLink(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && skipByType(info.Mode()) == skipLink
}

// isLogName reports whether a file's name says that it is a log.
func isLogName(path string) bool {
	var room [24]scan.Token
	words := slices.DeleteFunc(scan.AppendTokens(room[:0], filepath.Base(path), scan.Runs), scan.Token.IsNumber)
	for i, word := range words {
		for _, ending := range []string{"log", "logfile", "err", "error", "stdout"} {
			if strings.HasSuffix(word.Lower, ending) {
				return true
			}
		}
		// "out.3" is a log, and "out_3.dat" is not.
		if word.Is("out", "output") && scan.At(words, i+1).Is("", "txt") {
			return true
		}
	}
	return false
}

// rankOfLog returns the rank in a log's name, or NoRank. Size is that of the world, or 0.
func rankOfLog(path string, size int) int {
	rank, _ := rankname.OfFile(path, size)
	return rank
}

func isRankLog(path string) bool { return isLogName(path) && rankOfLog(path, 0) != snapshot.NoRank }
