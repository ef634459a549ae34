package dump

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/mholt/archives"

	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

const barrier = "#0  0x00007f0000002000 in PMPI_Barrier () from /lib/libmpi.so.1\n#1  0x0000000000400920 in main () at a.c:6\n"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// inFolder makes a folder of the files, given as names and contents, and enters it.
func inFolder(t *testing.T, files ...string) {
	t.Chdir(t.TempDir())
	for i := 0; i < len(files); i += 2 {
		check(t, os.MkdirAll(filepath.Dir(files[i]), 0o755))
		check(t, os.WriteFile(files[i], []byte(files[i+1]), 0o644))
	}
}

func compressed(t *testing.T, format archives.Compressor, data string) string {
	var out bytes.Buffer
	w, err := format.OpenWriter(&out)
	check(t, err)
	_, err = io.WriteString(w, data)
	check(t, errors.Join(err, w.Close()))
	return out.String()
}

func tarred(t *testing.T, files ...string) string {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for i := 0; i < len(files); i += 2 {
		check(t, w.WriteHeader(&tar.Header{Name: files[i], Mode: 0o644, Size: int64(len(files[i+1]))}))
		_, err := io.WriteString(w, files[i+1])
		check(t, err)
	}
	check(t, w.Close())
	return out.String()
}

func zipped(t *testing.T, files ...string) string {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for i := 0; i < len(files); i += 2 {
		file, err := w.Create(files[i])
		check(t, err)
		_, err = io.WriteString(file, files[i+1])
		check(t, err)
	}
	check(t, w.Close())
	return out.String()
}

func encoded(t *testing.T, rank int) string {
	var out bytes.Buffer
	check(t, snapshot.Encode(&out, &snapshot.Snapshot{Processes: []snapshot.Process{{Rank: rank, Host: "n1", PID: 5, Origin: snapshot.Live}}}))
	return out.String()
}

func ranksOf(s *snapshot.Snapshot) string {
	var ranks []int
	for _, p := range s.Processes {
		ranks = append(ranks, p.Rank)
	}
	return ranges.Of(ranks...).String()
}

func TestReadUnpacks(t *testing.T) {
	two := []string{"bt/stack.0.txt", barrier, "bt/stack.1.txt", barrier}
	headed := "rank 0:\n" + barrier + "rank 1:\n" + barrier
	for name, content := range map[string]string{
		"plain":            headed,
		"gzip":             compressed(t, archives.Gz{}, headed),
		"zstd":             compressed(t, archives.Zstd{}, headed),
		"xz":               compressed(t, archives.Xz{}, headed),
		"bzip2":            compressed(t, archives.Bz2{}, headed),
		"tar":              tarred(t, two...),
		"tar.gz":           compressed(t, archives.Gz{}, tarred(t, two...)),
		"zip":              zipped(t, two...),
		"zip in tar":       tarred(t, "inner.zip", zipped(t, two...)),
		"snapshot in zip":  zipped(t, "rank0.txt", barrier, "job.hangdump", encoded(t, 1)),
		"stack.target.txt": headed,
	} {
		t.Run(name, func(t *testing.T) {
			inFolder(t, name, content)
			for _, path := range []string{name, "-", "."} {
				s, err := Read(t.Context(), []string{path}, Options{Stdin: strings.NewReader(content)})
				check(t, err)
				if got := ranksOf(s); got != "0-1" || len(s.Missing) > 0 {
					t.Errorf("from %s: ranks %q, missing %v", path, got, s.Missing)
				}
			}
		})
	}
}

func TestAnArchivesPathsAreOnlyNames(t *testing.T) {
	outside := filepath.Join(t.TempDir(), "stack.1.txt")
	inFolder(t, "in/dumps.tar", tarred(t, "../stack.0.txt", barrier, outside, barrier))
	s, err := Read(t.Context(), []string{"in/dumps.tar"}, Options{})
	check(t, err)
	written, _ := filepath.Glob("*.txt")
	if _, err := os.Stat(outside); ranksOf(s) != "0-1" || len(written) > 0 || err == nil {
		t.Errorf("ranks %q; wrote %q; the absolute path gives %v", ranksOf(s), written, err)
	}
}

func TestBadInputGetsOneLine(t *testing.T) {
	nested := barrier
	for range maxNesting + 1 {
		nested = compressed(t, archives.Gz{}, nested)
	}
	program, err := os.ReadFile(os.Args[0])
	check(t, err)
	inFolder(t, "empty", "", "blank", " \n\n", "prose", "It hangs.\n", "program", string(program[:1<<16]), "nested", nested,
		"cut.hangdump", encoded(t, 0)[:20], "hollow.zip", zipped(t), "folder/a", "", "folder/b", "x")
	check(t, os.Mkdir("bare", 0o755))
	for path, want := range map[string]string{
		"empty":        "empty is empty; bring ",
		"blank":        "blank is empty; bring ",
		"prose":        "prose holds no stack trace",
		"program":      "program is binary, not text; bring ",
		"absent":       "cannot read absent: no such file",
		"nested":       "unpack it first",
		"cut.hangdump": "the snapshot is damaged",
		"hollow.zip":   "bring ",
		"folder":       "none of 2 files can be used",
		"bare":         "bare is empty",
		"-":            "standard input is empty",
	} {
		if _, err := Read(t.Context(), []string{path}, Options{}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s: got %v, want one line with %q", path, err, want)
		}
	}
}

func TestWhatCannotBeReadIsListed(t *testing.T) {
	whole := compressed(t, archives.Gz{}, "rank 1:\n"+barrier+strings.Repeat("step\n", 100_000))
	inFolder(t, "job/rank0.txt", barrier, "job/input.nml", "&run /\n", "job/cut.gz", whole[:len(whole)-20], "notes", "It hangs.\n")
	check(t, os.Symlink("nowhere", "job/broken"))
	s, err := Read(t.Context(), []string{"job", "job/rank0.txt", "notes", "absent"}, Options{})
	check(t, err)
	var reasons []string
	for _, m := range s.Missing {
		reasons = append(reasons, m.Reason)
	}
	for i, want := range []string{"job/broken", "job/cut.gz", "notes", "absent"} {
		if len(reasons) != 4 || !strings.Contains(reasons[i], want) {
			t.Fatalf("missing %q, want %s at %d", reasons, want, i)
		}
	}
	if ranksOf(s) != "0-1" || len(s.Processes) != 2 || len(s.Warnings) != 1 || !strings.Contains(s.Warnings[0], "input.nml") {
		t.Errorf("ranks %q of %d processes, warnings %q", ranksOf(s), len(s.Processes), s.Warnings)
	}
}

func TestUnpackingIsBounded(t *testing.T) {
	inFolder(t, "large.gz", compressed(t, archives.Gz{}, barrier+strings.Repeat("\n", 4<<20)),
		"many.tar", tarred(t, "a", barrier, "b", barrier, "c", barrier))
	for _, path := range []string{"large.gz", "many.tar"} {
		s, err := read(t.Context(), []string{path}, Options{}, budget{bytes: 1 << 20, members: 2, nuls: maxNULs})
		check(t, err)
		if len(s.Processes) == 0 || len(s.Missing) != 1 || !strings.Contains(s.Missing[0].Reason, errTooLarge.Error()) {
			t.Errorf("%s: %d processes, missing %v", path, len(s.Processes), s.Missing)
		}
	}
}

// endless is a log that never ends, and cancels a context once it is well under way.
type endless struct {
	read   int
	cancel func()
}

func (e *endless) Read(p []byte) (int, error) {
	if e.read += len(barrier); e.read > 1<<20 {
		e.cancel()
	}
	return copy(p, barrier), nil
}

func TestReadEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // which fails if a goroutine is left behind
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		if _, err := Read(ctx, []string{"-"}, Options{Stdin: &endless{cancel: cancel}}); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	})
}
