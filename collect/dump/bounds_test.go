package dump

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/mholt/archives"
	"golang.org/x/text/encoding/unicode"

	"hangdump/collect/internal/text"
)

// sparse writes a file with a hole of 20 GB between two texts.
func sparse(t *testing.T, name, before, after string) {
	const hole = 20e9
	file, err := os.Create(name)
	check(t, err)
	_, err = file.WriteString(before)
	check(t, errors.Join(err, file.Truncate(hole)))
	_, err = file.WriteAt([]byte(after), hole)
	check(t, errors.Join(err, file.Close()))
}

// If the holes were read, they would pass the limit on NULs.
func TestHolesAreNotRead(t *testing.T) {
	inFolder(t)
	first, second := "rank 0:\n"+barrier, "rank 1:\n"+barrier
	wide := func(text string) string {
		encoded, err := unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewEncoder().String(text)
		check(t, err)
		return encoded
	}
	sparse(t, "truncated", "", first+second)
	sparse(t, "between", first, second)
	sparse(t, "after", first+second, "")
	sparse(t, "wide", wide("\ufeff"+first), wide(second))
	for _, path := range []string{"truncated", "between", "after", "wide"} {
		s, err := Read(t.Context(), []string{path}, Options{})
		check(t, err)
		if ranksOf(s) != "0-1" || len(s.Missing) > 0 {
			t.Errorf("%s: ranks %q, missing %v", path, ranksOf(s), s.Missing)
		}
	}
	sparse(t, "nuls", "", "")
	if _, err := Read(t.Context(), []string{"nuls"}, Options{}); !errors.Is(err, text.ErrEmpty) || !strings.Contains(err.Error(), "NUL") {
		t.Errorf("got %v", err)
	}
}

func TestEndlessNULsAreRefused(t *testing.T) {
	zeros, err := os.Open("/dev/zero")
	check(t, err)
	defer zeros.Close()
	limits := budget{nuls: 1 << 20}
	if _, err := read(t.Context(), []string{"-"}, Options{Stdin: zeros}, limits); !errors.Is(err, errNULs) {
		t.Errorf("got %v", err)
	}
	s, err := read(t.Context(), []string{"-"}, Options{Stdin: io.MultiReader(strings.NewReader(barrier), zeros)}, limits)
	check(t, err)
	if len(s.Processes) != 1 || len(s.Missing) != 1 {
		t.Errorf("want what came before the NULs, and a word on the rest; got %+v", s)
	}
}

func TestZstdWindowsAreBounded(t *testing.T) {
	// Its header, after the magic number and the flags, says how much memory a frame needs.
	withWindow := func(log2 byte) string {
		format := archives.Zstd{EncoderOptions: []zstd.EOption{zstd.WithSingleSegment(false)}}
		frame := []byte(compressed(t, format, barrier))
		frame[5] = (log2 - 10) << 3
		return string(frame)
	}
	inFolder(t, "long", withWindow(27), "longer", withWindow(29), "longest", withWindow(31),
		"second", withWindow(20)+withWindow(29), "inner", tarred(t, "log.zst", withWindow(29)))
	_, err := Read(t.Context(), []string{"long"}, Options{})
	check(t, err)
	for _, path := range []string{"longer", "longest", "second", "inner"} {
		s, err := Read(t.Context(), []string{path}, Options{})
		if err == nil && len(s.Missing) == 1 {
			err = errors.New(s.Missing[0].Reason)
		}
		if err == nil || !strings.Contains(err.Error(), errLongWindow.Error()) {
			t.Errorf("%s: got %v", path, err)
		}
	}
}
