package logs

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t testing.TB, search Search) *snapshot.Snapshot {
	t.Helper()
	var parts []*snapshot.Snapshot
	check(t, search.Run(t.Context(), func(part *snapshot.Snapshot) error {
		parts = append(parts, part)
		return nil
	}))
	return snapshot.Merge(parts...)
}

func TestErrorsOfAFile(t *testing.T) {
	for _, parse := range []bool{false, true} {
		checkErrors(t, func(name, content string) []snapshot.Event {
			path := filepath.Join(t.TempDir(), name)
			check(t, os.WriteFile(path, []byte(content), 0o600))
			return run(t, Search{Patterns: []Pattern{{Glob: path, Asked: true}}, Parse: parse, Ranks: ranges.Of(1)}).Events
		})
	}
}

func TestTheLineThatIsCutIsDropped(t *testing.T) {
	const end = "2: forrtl: severe (174): SIGSEGV\nsrun: error: n2: task 6: Aborted\n"
	path := filepath.Join(t.TempDir(), "log")
	check(t, os.WriteFile(path, slices.Concat([]byte("\nsrun: error: n1: task 1: Killed\n11"+end), make([]byte, maxParsedOfFile-len(end))), 0o600))
	events := slices.DeleteFunc(run(t, Search{Patterns: []Pattern{{Glob: path}}, Parse: true}).Events, func(e snapshot.Event) bool {
		return e.Kind.OfOwnLog() || e.Kind == snapshot.LogMatched
	})
	if len(events) != 1 || events[0].About.Ranks.String() != "6" || events[0].Line != 0 {
		t.Errorf("got %+v, want only the last line, without a number", events)
	}
}

func TestLinksAndPipesHaveOneRule(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, os.WriteFile("private", []byte("ERROR: private\n"), 0o600))
	check(t, os.Symlink("private", "rank0.log"))
	check(t, syscall.Mkfifo("rank1.log", 0o600))
	for glob, want := range map[string][]string{
		"rank*":     {"log-matched ", "log-skipped " + string(skipLink), "log-skipped " + string(skipIrregular)},
		"rank0.log": {"log-matched ", "logged-error ERROR: private"},
		"none*":     nil,
	} {
		for _, parse := range []bool{false, true} {
			var got []string
			for _, e := range run(t, Search{Patterns: []Pattern{{Glob: glob, Asked: true}}, Parse: parse, Ranks: ranges.Of(0, 1)}).Events {
				got = append(got, fmt.Sprint(e.Kind, " ", e.Text))
			}
			if slices.Sort(got); !slices.Equal(got, want) {
				t.Errorf("%s gives %q with Parse %t, want %q", glob, got, parse, want)
			}
		}
	}
}

// BenchmarkSearch searches a folder of 100,000 files for 128 ranks' logs, beside merely listing it.
func BenchmarkSearch(b *testing.B) {
	const size = 128
	folder := b.TempDir()
	for i := range 100_000 {
		name := []string{"field_%06d.%04d.nc", "cells_%06d_%04d.dat", "probe_%06d_%04d.txt", "ocean.%06d.%04d.log"}[i/size%4]
		check(b, os.WriteFile(folder+"/"+fmt.Sprintf(name, 1000+i/size, i%size), []byte("residual error 1e-9\n"), 0o600))
	}
	check(b, os.WriteFile(folder+"/abort_5.log", []byte("ERROR: bad cell\n"), 0o600))
	b.Run("search", func(b *testing.B) {
		for b.Loop() {
			if s := run(b, Search{Size: size, Ranks: ranges.Between(0, size-1), Folder: folder}); s.Events[0].Text != "ERROR: bad cell" {
				b.Fatal(s.Events)
			}
		}
	})
	b.Run("ls", func(b *testing.B) {
		for b.Loop() {
			check(b, exec.Command("ls", "-U", folder).Run())
		}
	})
}
