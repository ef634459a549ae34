package logs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"
	"time"

	"hangdump/collect/internal/bounded"
	"hangdump/collect/internal/procfs"
	"hangdump/collect/internal/text"
	"hangdump/collect/snapshot"
)

// The bounds on the search for ranks' errors, on one node.
const (
	fileTimeout   = time.Second // for one file or folder
	searchTimeout = 3 * time.Second
	maxNodeErrors = 32 // distinct lines

	// clockSlack allows for a file server's clock.
	clockSlack = 5 * time.Second
)

// The bounds on parsing the files that one pattern matches.
const (
	maxParsedFiles   = 4096
	maxParsedOfFile  = 8 << 20 // bytes
	maxParsedOfAll   = 64 << 20
	maxPatternErrors = 256 // distinct lines
)

const (
	skipDead skipReason = "passed over: the file system does not answer"
	skipLate skipReason = "passed over: the time for logs was up"
	skipMany skipReason = "searched only in part: too many files"
	skipHuge skipReason = "cut: too large, so only the end was read"
)

// Run searches, and emits what it finds in parts. It fails only if emit does.
// A dead mount can block it, or one of its threads, so only an agent may call it.
func (s Search) Run(ctx context.Context, emit func(*snapshot.Snapshot) error) error {
	if !s.Parse {
		return emit(&snapshot.Snapshot{Events: s.lastErrors(ctx)})
	}
	seen := map[string]bool{}
	for _, pattern := range s.Patterns {
		if err := pattern.parse(seen, emit); err != nil {
			return err
		}
	}
	return nil
}

// lastErrors reads the ends of the ranks' logs, and of their launchers' output.
func (s Search) lastErrors(ctx context.Context) []snapshot.Event {
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	s.Since = s.Since.Add(-clockSlack)
	f := &finder{Search: s}
	f.findOpen(ctx)
	matched := f.findByPattern(ctx)
	f.findInFolders(ctx)

	read := func(file logFile) (summary, error) { return file.read(text.TailSize, nil) }
	for i, r := range bounded.Each(ctx, fileTimeout, f.files, read) {
		if file := f.files[i]; r.Err == nil {
			f.digest.add(r.Value)
		} else if file.isLog || !errors.Is(r.Err, fs.ErrPermission) {
			f.digest.skip(file.name, skipByError(r.Err))
		}
	}
	return append(f.digest.Events(s.World, maxNodeErrors), matched...)
}

// skipByError words the failure to read a file. It returns "" for a file that has gone.
func skipByError(err error) skipReason {
	errno, isErrno := errors.AsType[syscall.Errno](err)
	switch {
	case procfs.IsGone(err):
		return ""
	case errors.Is(err, context.DeadlineExceeded):
		return skipLate
	case isErrno:
		return skipReason("passed over: " + errno.Error())
	}
	return skipDead
}

// parse emits the stacks and messages of each file that was not seen before, and then the errors of all.
func (p Pattern) parse(seen map[string]bool, emit func(*snapshot.Snapshot) error) error {
	notes := &snapshot.Snapshot{}
	paths, _ := filepath.Glob(p.Glob) // a bad pattern matches nothing
	if len(paths) > 0 {
		notes.Events = append(notes.Events, p.matched())
	}
	if len(paths) > maxParsedFiles {
		NoteUnread(notes, p.Asked,
			fmt.Sprintf("only %d of the %d logs at %s were read here; narrow the pattern", maxParsedFiles, len(paths), p.Glob))
		paths = paths[:maxParsedFiles]
	}
	var digest Digest
	for _, path := range paths {
		if seen[path] {
			continue
		}
		file, parser := p.file(path, 0), text.NewReader()
		s, err := file.read(min(maxParsedOfFile, maxParsedOfAll/len(paths)), parser)
		seen[path] = s.skipped != skipLink // a later pattern may name it outright
		if err != nil {
			NoteUnread(notes, p.Asked, fmt.Sprintf("a log was not read: %v", err))
			continue
		}
		if p.Asked || s.skipped != skipIrregular { // a job may send its output to /dev/null
			digest.add(s)
		}
		if err := emit(parser.Snapshot()); err != nil {
			return err
		}
	}
	notes.Events = append(notes.Events, digest.Events("", maxPatternErrors)...)
	return emit(notes)
}

func (p Pattern) matched() snapshot.Event {
	return snapshot.Event{Kind: snapshot.LogMatched, File: p.Glob}
}

// file describes a path that the pattern matches. Size is that of the world, or 0.
func (p Pattern) file(path string, size int) logFile {
	file := logFile{name: path, path: path, rank: snapshot.NoRank, isLog: true, follow: path == p.Glob}
	if p.Asked { // the number in the name of a job's own output is the job's
		file.rank = rankOfLog(path, size)
	}
	return file
}
