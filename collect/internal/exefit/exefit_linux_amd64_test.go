package exefit_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"hangdump/collect/dump"
	"hangdump/collect/internal/exefit"
	"hangdump/collect/internal/testtool"
	"hangdump/collect/snapshot"
)

// An exeBuild is a program with debug information, and the stripped copy that ran.
type exeBuild struct{ full, stripped, output string }

func buildExe(t *testing.T, source string, flags ...string) exeBuild {
	t.Helper()
	t.Setenv("DEBUGINFOD_URLS", "")
	dir := t.TempDir()
	b := exeBuild{full: filepath.Join(dir, "with-symbols"), stripped: filepath.Join(dir, "model.exe")}
	compiler := []string{"gcc", "-O2"}
	if strings.HasSuffix(source, ".f90") {
		compiler = []string{"gfortran", "-cpp", "-J", dir}
	}
	testtool.Run(t, slices.Concat(compiler, flags, []string{"-g", "-o", b.full, "testdata/exe/" + source})...)
	testtool.Run(t, "strip", "-o", b.stripped, b.full)
	b.output = testtool.Run(t, b.stripped)
	return b
}

func readExeDump(t *testing.T, text string) *snapshot.Snapshot {
	t.Helper()
	s, err := dump.Read(t.Context(), []string{"-"}, dump.Options{Stdin: strings.NewReader(text)})
	if err != nil || len(s.Processes) == 0 {
		t.Fatalf("no stack (%v) in\n%s", err, text)
	}
	return s
}

// markedFrames describes a process's frames that lie on a line with a marker, as "function@marker".
func markedFrames(p snapshot.Process) string {
	var frames []string
	for _, f := range p.Threads[0].Samples[0].Stack.Frames {
		text, err := os.ReadFile(filepath.Join("testdata/exe", filepath.Base(f.File)))
		if err != nil {
			continue
		}
		if _, marker, ok := strings.Cut(strings.Split(string(text), "\n")[f.Line-1], " @"); ok {
			frames = append(frames, f.Function+"@"+marker)
		}
	}
	return strings.Join(frames, " ")
}

func wantResolved(t *testing.T, s *snapshot.Snapshot, exe, want string) {
	t.Helper()
	if err := exefit.Apply(s, exe, false); err != nil {
		t.Fatal(err)
	}
	for _, p := range s.Processes {
		if got := markedFrames(p); got != want {
			t.Errorf("got %q, want %q; warnings: %q", got, want, s.Warnings)
		}
	}
}

func wantRefused(t *testing.T, s *snapshot.Snapshot, exe, reason string) {
	t.Helper()
	before := s.Processes[0].Threads[0].Samples[0].Stack
	if err := exefit.Apply(s, exe, false); err == nil || !regexp.MustCompile(reason).MatchString(err.Error()) {
		t.Errorf("got %v, want a refusal with %q", err, reason)
	}
	if s.Processes[0].Threads[0].Samples[0].Stack != before {
		t.Error("a refused file changed the snapshot")
	}
}

const (
	fortranFrames = "field_reader::read_interpolated@interpolated field_reader::read_initial@initial MAIN__@program"
	crashFrames   = "store@store update@update step@step main@main"
)

func TestExeResolvesBareAddresses(t *testing.T) {
	for _, link := range []string{"-pie", "-no-pie", "-static"} {
		for source, frames := range map[string]string{"trace.f90": fortranFrames, "crash.c": "report@report " + crashFrames} {
			t.Run(source+link, func(t *testing.T) {
				b := buildExe(t, source, link)
				wantResolved(t, readExeDump(t, b.output), b.full, frames)
				wantRefused(t, readExeDump(t, b.output), buildExe(t, source, link, "-DOTHER").full, "no call|calls are not")
			})
		}
	}
}

func TestExeResolvesGDB(t *testing.T) {
	pie, fixed := buildExe(t, "crash.c", "-pie"), buildExe(t, "crash.c", "-no-pie")
	for _, c := range [][2]exeBuild{{pie, fixed}, {fixed, pie}} {
		text := testtool.Run(t, "gdb", "-nx", "-batch", "-ex", "run", "-ex", "bt", c[0].stripped)
		wantResolved(t, readExeDump(t, text), c[0].full, crashFrames)
		wantRefused(t, readExeDump(t, text), c[1].full, "no code at")
	}
}

func TestExeRefusesUnrelatedProgram(t *testing.T) {
	b := buildExe(t, "trace.f90", "-pie")
	// It is large enough for some page to have calls in the right places by chance.
	large := strings.TrimSpace(testtool.Run(t, "gcc", "-print-file-name=libc.so.6"))
	short := regexp.MustCompile(`(?m)^#[1-3] .*\n`).ReplaceAllString(b.output, "")
	wantRefused(t, readExeDump(t, strings.Replace(short, "#0 ", "#3 ", 1)), large, "calls are not")
}

// forrtlTable puts the build's real addresses into the table of Intel's run-time library.
func forrtlTable(t *testing.T, b exeBuild, image string, routines ...string) string {
	t.Helper()
	text := "forrtl: error (78): process killed (SIGTERM)\nImage              PC                Routine            Line        Source\n"
	for i, m := range regexp.MustCompile(`0x(4\w{5}) `).FindAllStringSubmatch(b.output, len(routines)) {
		var addr uint64
		if _, err := fmt.Sscanf(m[1], "%x", &addr); err != nil {
			t.Fatal(err)
		}
		text += fmt.Sprintf("%-18s %016X  %-17.17s     Unknown  Unknown\n", image, addr+1, routines[i])
	}
	return text
}

func TestExeCompletesCutNames(t *testing.T) {
	b := buildExe(t, "trace.f90", "-no-pie")
	// Both procedures are cut to the same 17 columns.
	table := forrtlTable(t, b, "model.exe", "__field_reader_MOD_read_interpolated", "__field_reader_MOD_read_initial", "MAIN__")
	wantResolved(t, readExeDump(t, table), b.full, fortranFrames)

	withLines := strings.Replace(table, "Unknown  Unknown", "      6  trace.f90", 1)
	wantResolved(t, readExeDump(t, withLines), b.full, fortranFrames)

	wantRefused(t, readExeDump(t, forrtlTable(t, b, "model.exe", "solve_", "Unknown")), b.full, "has field_reader::read_interpolated at .* solve_")
}

func exeSnapshot(origin snapshot.Origin, stacks ...[]*snapshot.Frame) *snapshot.Snapshot {
	s := new(snapshot.Snapshot)
	for rank, frames := range stacks {
		s.Processes = append(s.Processes, snapshot.Process{
			Rank: rank, Origin: origin, Threads: []snapshot.Thread{{Samples: []snapshot.Sample{{Stack: &snapshot.Stack{Frames: frames}}}}},
		})
	}
	return s
}

func TestExeCompletesOnlyUniquePrefixes(t *testing.T) {
	b, module := buildExe(t, "trace.f90"), &snapshot.Module{Path: "model.exe"}
	cut := func(raw string) *snapshot.Frame {
		return &snapshot.Frame{Raw: raw, Function: "field_reader::…", Cut: true, Module: module}
	}
	s := exeSnapshot(snapshot.Text, []*snapshot.Frame{cut("__field_reader_MOD_read_int"), cut("__field_reader_MOD_read_in")})
	wantResolved(t, s, b.full, "")
	if f := s.Processes[0].Threads[0].Samples[0].Stack.Frames; f[0].Function != "field_reader::read_interpolated" || f[0].Cut || !f[1].Cut {
		t.Errorf("got %+v and %+v", f[0], f[1])
	}
	wantRefused(t, exeSnapshot(snapshot.Text, []*snapshot.Frame{cut("__field_writer_MOD_")}), b.full, "no function")
}

func TestExeInJobOfTwoPrograms(t *testing.T) {
	b := buildExe(t, "trace.f90", "-no-pie")
	s := readExeDump(t, forrtlTable(t, b, "model.exe", "Unknown", "Unknown", "Unknown"))
	server := exeSnapshot(snapshot.Text, []*snapshot.Frame{{Module: &snapshot.Module{Path: "server.exe"}, Offset: 0x2b00000, Absolute: true}})
	s.Processes = append(s.Processes, server.Processes...)
	if err := exefit.Apply(s, b.full, false); err != nil || markedFrames(s.Processes[0]) != fortranFrames || markedFrames(s.Processes[1]) != "" {
		t.Errorf("got %v, %q and %q", err, markedFrames(s.Processes[0]), markedFrames(s.Processes[1]))
	}
}

func TestExeForLiveSnapshot(t *testing.T) {
	b := buildExe(t, "crash.c", "-Wl,--build-id=0x0123")
	var frames []*snapshot.Frame
	module := &snapshot.Module{Path: b.stripped, BuildID: "0123"}
	for _, m := range regexp.MustCompile(`model.exe\(\+0x(\w+)\)`).FindAllStringSubmatch(b.output, -1)[1:] {
		frames = append(frames, &snapshot.Frame{Module: module})
		if _, err := fmt.Sscanf(m[1], "%x", &frames[len(frames)-1].Offset); err != nil {
			t.Fatal(err)
		}
	}
	wantResolved(t, exeSnapshot(snapshot.Live, frames), b.full, crashFrames)
	wantRefused(t, exeSnapshot(snapshot.Live, frames), buildExe(t, "crash.c", "-Wl,--build-id=0x4567").full, "build ID is 4567.* was 0123")
	wantRefused(t, exeSnapshot(snapshot.Live, frames), "testdata/exe/crash.c", "not an ELF file")

	s := exeSnapshot(snapshot.Live, frames)
	if wantResolved(t, s, b.stripped, ""); len(s.Warnings) != 1 || !strings.Contains(s.Warnings[0], "adds nothing") {
		t.Errorf("for a stripped file, the warnings are %q", s.Warnings)
	}
}
