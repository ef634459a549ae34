// Package dump reads what is left of a job: snapshots, debuggers' dumps, cores and
// job logs, alone or in folders and archives. Formats are detected.
package dump

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"hangdump/collect/internal/core"
	"hangdump/collect/internal/logs"
	"hangdump/collect/internal/recorder"
	"hangdump/collect/internal/text"
	"hangdump/collect/snapshot"
)

const bringInstead = "bring a snapshot from 'hangdump collect', a debugger's backtraces (gdb, pstack, eu-stack) or the job's error log"

// Options are what Read may need besides paths.
type Options struct {
	// Stdin is what the path "-" stands for.
	Stdin io.Reader
	// Exe is the file of the job's executable, or "". Cores are unwound with it. It
	// names the bare addresses of other inputs' main program, and completes their
	// cut names. Another build than the one that ran is an error.
	Exe string
}

// Read returns one snapshot of all that the paths hold. It fails if no input can
// be read; an unreadable input among readable ones is listed in the snapshot's Missing.
func Read(ctx context.Context, paths []string, o Options) (*snapshot.Snapshot, error) {
	return read(ctx, paths, o, budget{bytes: maxUnpacked, members: maxMembers, nuls: maxNULs})
}

func read(ctx context.Context, paths []string, o Options, limits budget) (*snapshot.Snapshot, error) {
	r := &reader{text: text.NewReader(), cores: core.NewReader(o.Exe), seen: map[string]bool{}, limits: limits}
	defer r.cores.Close()
	for _, path := range paths {
		switch stdin := (source{name: "standard input"}); {
		case path != "-":
			r.path(ctx, path)
		case o.Stdin == nil:
			r.fail(stdin, text.ErrEmpty)
		default:
			r.stream(ctx, stdin, o.Stdin)
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	s, err := r.result()
	if err != nil || o.Exe == "" {
		return s, err
	}
	return s, r.applyExe(s, o.Exe)
}

// A reader gathers the inputs of one call of Read.
type reader struct {
	text      *text.Reader
	cores     *core.Reader
	recorders recorder.Reader
	snapshots []*snapshot.Snapshot
	seen      map[string]bool // files, since one may be named twice
	limits    budget          // for each file

	failures []failure
	// passed holds the files that were found, not named, and hold nothing of
	// use. A job's folder is full of them.
	passed []failure
	// logs hold only a rank's own words, which are of use beside a dump.
	logs    []failure
	digest  logs.Digest
	endings logs.Endings
}

type failure struct {
	name string
	err  error
}

func (f failure) Error() string {
	if text.GaveNothing(f.err) {
		return fmt.Sprintf("%s %v; %s", f.name, f.err, bringInstead)
	}
	cause := f.err
	if pathErr, ok := errors.AsType[*fs.PathError](cause); ok {
		cause = pathErr.Err
	}
	return fmt.Sprintf("cannot read %s: %v", f.name, cause)
}

func (f failure) Unwrap() error { return f.err }

func (r *reader) fail(from source, err error) {
	switch {
	case err == nil:
	case from.found && text.GaveNothing(err):
		r.passed = append(r.passed, failure{from.name, err})
	default:
		r.failures = append(r.failures, failure{from.name, err})
	}
}

func (r *reader) path(ctx context.Context, path string) {
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() {
		if !r.skipsLog(path) {
			r.file(ctx, source{name: path})
		}
		return
	}
	files := 0
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		from := source{name: filepath.Join(path, name), found: true}
		switch {
		case err != nil:
			r.fail(from, err)
		case entry.IsDir() && name != "." && entry.Name()[0] == '.':
			return fs.SkipDir
		case !entry.Type().IsRegular() && r.skipsLog(from.name):
		case isFile(from.name, entry):
			files++
			r.file(ctx, from)
		}
		return ctx.Err()
	})
	if err == nil && files == 0 {
		r.fail(source{name: path}, text.ErrEmpty)
	}
}

// isFile tells files, and links to them, from pipes and devices, which would
// block. A broken link counts, so that it is reported.
func isFile(path string, entry fs.DirEntry) bool {
	if entry.Type() != fs.ModeSymlink {
		return entry.Type().IsRegular()
	}
	info, err := os.Stat(path)
	return err != nil || info.Mode().IsRegular()
}

func (r *reader) file(ctx context.Context, from source) {
	if r.seen[filepath.Clean(from.name)] {
		return
	}
	r.seen[filepath.Clean(from.name)] = true
	file, err := os.Open(from.name)
	if err != nil {
		r.fail(from, err)
		return
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		from.file = file
	}
	r.stream(ctx, from, file)
}

func (r *reader) result() (*snapshot.Snapshot, error) {
	s := r.text.Snapshot()
	endings, tell := r.endingEvents(s)
	r.recorders.AddTo(s)
	if len(s.Processes) > 0 || len(s.Events) > 0 || tell || r.digest.HasCalls() {
		r.snapshots = append(r.snapshots, s)
	}
	if cores := r.cores.Snapshot(); cores != nil {
		joinLog(s, cores)
		r.snapshots = append(r.snapshots, cores)
	}
	switch len(r.snapshots) {
	case 0:
		return nil, r.whyNothing()
	case 1:
		s = r.snapshots[0]
	default:
		s = snapshot.Merge(r.snapshots...)
	}
	r.digest.Settle(knownRanks(s))
	s.Events = slices.Concat(s.Events, r.digest.Events("", maxLoggedErrors), endings)
	for _, f := range r.failures {
		s.Missing = append(s.Missing, snapshot.Missing{Kind: snapshot.InputUnreadable, Reason: f.Error()})
	}
	if len(r.passed) > 0 {
		s.Warnings = append(s.Warnings, fmt.Sprintf("Passed over %s%s, with no stack trace or known message.", r.passed[0].name, others(len(r.passed))))
	}
	return s, nil
}

func (r *reader) whyNothing() error {
	all := slices.Concat(r.failures, r.passed, r.logs)
	switch len(all) {
	case 0:
		return errors.New("nothing to read; " + bringInstead)
	case 1:
		return all[0]
	}
	return fmt.Errorf("none of %d files can be used: %w", len(all), all[0])
}

func others(n int) string {
	switch n {
	case 1:
		return ""
	case 2:
		return " and 1 other file"
	}
	return fmt.Sprintf(" and %d other files", n-1)
}
