package logs

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"hangdump/collect/internal/text"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

var filler = strings.Repeat("step done\n", 20_000)

// logCases give the errors that are wanted of a log, as "RANKS LINE TEXT|...".
var logCases = []struct{ name, log, want string }{
	{"a.1.log", filler + "ERROR: bad cell\nbye\n", "1 20001 ERROR: bad cell"},
	{"a.1.log", "\n\n" + filler + "ERROR: Größe\n", "1 20003 ERROR: Größe"},
	{"a.1.log", "ERROR: long ago\n" + filler, ""},
	{"a.1.log", "*** FATAL ERROR ***\n------\n  the depth is negative\n", "1 1 *** FATAL ERROR *** the depth is negative"},
	{"a.1.log", "\x1b[31m12: ERROR: red\x1b[0m\r\n", "1 1 ERROR: red"},
	{"a.1.log", "#3 0x4005 in abort () at error.c:3\n", ""},
	{"a.log", "0: go\n0: ERROR: no file 0\n2: ERROR: no file 2\n1: fatal: own\n", "1 4 fatal: own|0,2 2 ERROR: no file 0"},
	{"a.log", "hangdump: the snapshot was not saved: No space left on device\nRank 1 failed (likely)\n  Next: Look for an error: it\n    is fatal\n\n  ERROR: the job's own\n", " 6 ERROR: the job's own"},
	{"a.1.log", "ERROR a.f90:6 no cells\nERROR b.f90:9 Passing error in return code\n", "1 1 ERROR a.f90:6 no cells"},
	{
		"a.log", "[2]PETSC ERROR: --- Error Message ---\n[2]PETSC ERROR: Bad state\n[2]PETSC ERROR: Not assembled\n[2]PETSC ERROR: See the FAQ\n",
		"2 2 PETSC ERROR: Bad state: Not assembled",
	},
	{"a.log", "ERROR: out of cells (likely)\n", " 1 ERROR: out of cells (likely)"},
	{"a.log", "ERROR on rank 7: bad\nERROR: nothing from rank 3\n", " 2 ERROR: nothing from rank 3|7 1 ERROR on rank 7: bad"},
}

// encodings turn a log into the bytes of a file.
var encodings = map[string]encoding.Encoding{
	"UTF-8":    unicode.UTF8,
	"with BOM": unicode.UTF8BOM,
	"UTF-16LE": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
	"UTF-16BE": unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
}

// checkErrors runs every case in every encoding through one way of reading.
func checkErrors(t *testing.T, read func(name, content string) []snapshot.Event) {
	for _, c := range logCases {
		for kind, encoding := range encodings {
			content, err := encoding.NewEncoder().String(c.log)
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, e := range read(c.name, content) {
				if e.Kind.OfOwnLog() {
					got = append(got, fmt.Sprint(e.Reporter.Ranks, " ", e.Line, " ", e.Text))
				}
			}
			if strings.Join(got, "|") != c.want {
				t.Errorf("%.60q in %s gives %q, want %q", c.log, kind, got, c.want)
			}
		}
	}
}

func digestOf(name, content string) []snapshot.Event {
	tail, err := text.NewReader().Add(text.Source{Name: name, Content: strings.NewReader(content)})
	var d Digest
	d.Add(Input{Name: name, Tail: tail, Parsed: err == nil})
	d.Settle(ranges.Of(1))
	return d.Events("", 9)
}

func TestErrorsOfAnInput(t *testing.T) { checkErrors(t, digestOf) }

func FuzzDigest(f *testing.F) {
	f.Add("1: ERROR:\n[1,0]<stderr>: rank 3 error 1e-9\n[2] abort")
	f.Fuzz(func(t *testing.T, log string) {
		for _, e := range digestOf("a.log", log) {
			if len(e.Text) > maxErrorLength+len("…") || strings.HasPrefix(snapshot.Lookup(e.Facts, snapshot.EventAge), "-") {
				t.Errorf("%+v", e)
			}
		}
	})
}
