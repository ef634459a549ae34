package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"hangdump/collect/snapshot"
)

// saveTimeout keeps a dead mount from holding back the report.
const saveTimeout = 10 * time.Second

// holdsValues is said when such a snapshot is saved, and whenever it is read.
const holdsValues = "the snapshot holds the values of the program's variables (--save-values)"

func addSaveValues(cmd *cobra.Command, to *bool) {
	cmd.Flags().BoolVar(to, "save-values", false, "keep the numbers in the program's variables in the snapshot, not only in the report")
}

// save writes a snapshot, whole or not at all, and returns the file's name.
// With no path it makes up a name that no file has.
func save(s *snapshot.Snapshot, path string, withValues bool) (string, error) {
	if !withValues {
		s = s.WithoutValues()
	} else if len(s.Values) > 0 {
		s = snapshot.Merge(s) // a copy
		s.Warnings = append(slices.Clip(s.Warnings), holdsValues)
	}
	var data bytes.Buffer
	if err := snapshot.Encode(&data, s); err != nil {
		return "", err
	}
	type outcome struct {
		path string
		err  error
	}
	done := make(chan outcome, 1)
	go func() {
		if path != "" {
			done <- outcome{path, replace(path, data.Bytes())}
			return
		}
		name, err := create(cmp.Or(s.Job.ID, "local")+s.Job.Time.Format("-20060102T150405"), data.Bytes())
		done <- outcome{name, err}
	}()

	result := outcome{err: errors.New("the file system does not answer")}
	select {
	case result = <-done:
	case <-time.After(saveTimeout):
	}
	if result.err == nil {
		return result.path, nil
	}
	// The error names a temporary file, which would mean nothing to the user.
	for errors.Unwrap(result.err) != nil {
		result.err = errors.Unwrap(result.err)
	}
	return "", fmt.Errorf("%s: %w", cmp.Or(path, "this folder"), result.err)
}

// replace writes the file that the user named.
func replace(path string, data []byte) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(path, data, 0o600) // /dev/null or a pipe must not be replaced
	}
	file, err := pending(path, data)
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // The first error is the one to report.
	return file.CloseAtomicallyReplace()
}

// create writes a file whose name begins with stem, and never one that exists.
func create(stem string, data []byte) (string, error) {
	name := stem + ".hangdump"
	file, err := pending(name, data)
	if err != nil {
		return "", err
	}
	defer file.Cleanup() //nolint:errcheck // The first error is the one to report.
	if err := file.Sync(); err != nil {
		return "", err
	}
	for n := 2; ; n++ {
		// A link, unlike a rename, fails if the name is taken.
		err := os.Link(file.Name(), name)
		if err != nil && !errors.Is(err, fs.ErrExist) {
			// Some parallel file systems have no links. Take the name first.
			var empty *os.File
			if empty, err = os.OpenFile(name, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
				if err = cmp.Or(empty.Close(), os.Rename(file.Name(), name)); err != nil {
					_ = os.Remove(name)
				}
			}
		}
		if !errors.Is(err, fs.ErrExist) {
			return name, err
		}
		name = fmt.Sprintf("%s-%d.hangdump", stem, n)
	}
}

// pending writes data to a temporary file beside path.
func pending(path string, data []byte) (*renameio.PendingFile, error) {
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return nil, err
	}
	if _, err := file.Write(data); err != nil {
		_ = file.Cleanup()
		return nil, err
	}
	return file, nil
}
