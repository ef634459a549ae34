package procfs

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"hangdump/collect/internal/unwind"
)

func TestBothWaysToReadMapsAgree(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a library.so")
	if err := os.WriteFile(path, make([]byte, 2*PageSize), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	private, err1 := unix.Mmap(int(file.Fd()), 0, int(2*PageSize), unix.PROT_READ, unix.MAP_PRIVATE)
	shared, err2 := unix.Mmap(-1, 0, int(PageSize), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_ANONYMOUS)
	if err := errors.Join(err1, err2); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = unix.Munmap(private), unix.Munmap(shared) }()
	if err := errors.Join(unix.Mprotect(private[PageSize:], unix.PROT_READ|unix.PROT_WRITE), os.Remove(path)); err != nil {
		t.Fatal(err)
	}

	self := Process(os.Getpid())
	parsed, err1 := newMapsReader().read(self)
	best, err2 := self.Maps(Layout{}) // which is the same way before Linux 6.11
	if err := errors.Join(err1, err2); err != nil {
		t.Fatal(err)
	}
	for _, maps := range []*Maps{parsed, best} {
		maps.Files = slices.DeleteFunc(maps.Files, func(m unwind.Mapping) bool { return m.Path == "[vsyscall]" }) // no query tells of it
		i := slices.IndexFunc(maps.Files, func(m unwind.Mapping) bool {
			return strings.HasSuffix(m.Path, "/a library.so (deleted)") && m.Offset > 0
		})
		if i < 0 || len(maps.Shared) != 1 {
			t.Fatalf("got %+v", maps)
		}
		m := maps.Files[i]
		if span, _ := maps.PrivateAt(m.Start); span != (Span{m.Start, m.Start + PageSize}) {
			t.Errorf("%+v is writable as %+v", m, span)
		}
	}
	if !reflect.DeepEqual(parsed.Files, best.Files) || !reflect.DeepEqual(parsed.Shared, best.Shared) {
		t.Errorf("parsed\n%+v\nand asked for\n%+v", parsed, best)
	}
}
