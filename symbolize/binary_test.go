package symbolize

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

// tickFrames is what lies at the call to getpid, with debug information.
func tickFrames(t testing.TB) []string {
	return []string{
		at(t, "(anonymous namespace)::Counter::tick", "halo.cpp", "tick"),
		at(t, "grid::Halo::exchange::{lambda}::operator()", "halo.cpp", "lambda"),
		at(t, "grid::Halo::exchange", "halo.cpp", "exchange"),
	}
}

// sameAsAddr2line compares the lines of every instruction, inlined calls included.
func sameAsAddr2line(t *testing.T, b *Binary, exe string, tool ...string) {
	t.Helper()
	code := disassemble(t, exe)
	var addrs strings.Builder
	for _, in := range code {
		fmt.Fprintf(&addrs, "%#x\n", in.addr)
	}
	// addr2line fails if it knows nothing of its last address.
	fmt.Fprintf(&addrs, "%#x\n", returnFrom(t, exe, "sleep")-1)
	answers := strings.Split("\n"+run(t, "", addrs.String(), append(tool, "-e", exe)...), "\n0x")[1:]
	place, compared := regexp.MustCompile(`(?m)^(/.*?):([1-9]\d*)`), 0
	for i, in := range code {
		if strings.Contains(in.text, "nop") || strings.Contains(in.text, "xchg   %ax,%ax") {
			continue // padding, which belongs to no function
		}
		var ours, theirs []string
		for _, m := range place.FindAllStringSubmatch(answers[i], -1) {
			theirs = append(theirs, filepath.Clean(m[1])+":"+m[2])
		}
		for _, f := range b.Frames(in.addr) {
			if f.Line != 0 {
				ours = append(ours, fmt.Sprintf("%s:%d", f.File, f.Line))
			}
		}
		if compared += len(theirs); !slices.Equal(ours, theirs) {
			t.Fatalf("at %#x: got %q, and addr2line %q", in.addr, ours, theirs)
		}
	}
	if compared < 50 {
		t.Errorf("addr2line gave only %d lines to compare", compared)
	}
}

func TestFramesInEveryKindOfDWARF(t *testing.T) {
	for _, flags := range []string{
		"-O0", "-O2", "-no-pie", "-gdwarf-2", "-gdwarf-4", "-gdwarf64", "-gz=zlib", "-gz=zlib-gnu",
		"-ffunction-sections -Wl,--gc-sections", "-fuse-ld=gold",
	} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			exe := buildCxx(t, strings.Fields(flags)...)
			b := open(t, exe)
			frames := b.Frames(returnFrom(t, exe, "getpid") - 1)
			if flags != "-gdwarf-2" { // it has no namespaces
				want(t, describe(frames), tickFrames(t)...)
			}
			if !frames[0].Inlined || frames[len(frames)-1].Inlined || frames[len(frames)-1].Raw != "_ZN4grid4Halo8exchangeEi" {
				t.Errorf("frames: %+v", frames)
			}
			if flags == "-gdwarf-2" || flags == "-gdwarf-4" { // here elfutils 0.188 misses some inlined calls
				sameAsAddr2line(t, b, exe, "addr2line", "-ai")
			} else {
				sameAsAddr2line(t, b, exe, "eu-addr2line", "-aiA")
			}
		})
	}
}

// LLVM, unlike GCC, writes no .debug_aranges, and indexes strings, addresses and ranges.
func TestFramesFromLLVM(t *testing.T) {
	exe := filepath.Join(t.TempDir(), "halo")
	run(t, "", "", "clang++", "-g", "-O2", "-ffunction-sections", "-o", exe, "testdata/halo.cpp", "testdata/main.cpp")
	b, frames := open(t, exe), tickFrames(t)
	frames[1] = at(t, "grid::Halo::exchange()::$_0::operator()", "halo.cpp", "lambda")
	want(t, describe(b.Frames(returnFrom(t, exe, "getpid")-1)), frames...)
	sameAsAddr2line(t, b, exe, "addr2line", "-ai")
}

func TestFramesAfterObjcopy(t *testing.T) {
	exe := buildCxx(t)
	addr := returnFrom(t, exe, "getpid") - 1
	for _, change := range []string{"--compress-debug-sections=zstd", "--remove-section=.debug_aranges"} {
		run(t, "", "", "objcopy", change, exe, exe+".new")
		want(t, describe(open(t, exe+".new").Frames(addr)), tickFrames(t)...)
	}
}

func TestFramesAcrossUnits(t *testing.T) {
	exe := buildCxx(t, "-flto")
	want(t, describe(open(t, exe).Frames(returnFrom(t, exe, "getpid")-1)), tickFrames(t)...)
}

func TestSplitDWARFGivesLines(t *testing.T) {
	exe := buildCxx(t, "-gsplit-dwarf")
	// The line is the inlined call's: without the .dwo file nothing says that it is one.
	want(t, describe(open(t, exe).Frames(returnFrom(t, exe, "getpid")-1)), at(t, "grid::Halo::exchange", "halo.cpp", "tick"))
}

func TestFortranFrames(t *testing.T) {
	exe := buildFortran(t, "-O2", "-finline-limit=1000")
	b := open(t, exe)
	frames := describe(b.Frames(returnFrom(t, exe, "_gfortran_flush_i4") - 1))
	if !slices.Contains(frames, at(t, "grid_mod::nap", "ocean.f90", "nap")) {
		t.Errorf("frames: %q", frames)
	}
	var names []string
	for fn := range open(t, buildFortran(t, "-O0")).Functions() {
		names = append(names, Demangle(fn.Name))
	}
	for _, name := range []string{
		"grid_mod::relax", "grid_mod::relax [OpenMP region]", "inner", "grid_mod::swap_edges", "grid_mod::helper", "solve_", "MAIN__",
	} {
		if !slices.Contains(names, name) {
			t.Errorf("no %s among %q", name, names)
		}
	}
}

func TestCallee(t *testing.T) {
	for _, flags := range []string{"-fplt", "-fno-plt", "-fcf-protection -Wl,-z,ibtplt", "-no-pie -fno-pie", "-Wl,-z,now -shared -fPIC"} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			exe := buildCxx(t, strings.Fields(flags)...)
			run(t, "", "", "strip", "-o", exe+".stripped", exe)
			full, stripped := open(t, exe), open(t, exe+".stripped")
			sleep, tally := returnFrom(t, exe, "sleep"), returnFrom(t, exe, "tally")
			want(t, []string{full.Callee(sleep), stripped.Callee(sleep), full.Callee(tally), full.Callee(sleep + 1)}, "sleep", "sleep", "tally", "")
			for _, in := range disassemble(t, exe) {
				if strings.HasPrefix(in.text, "call   *%r") && full.Callee(in.next) != "" {
					t.Errorf("%s at %#x is said to call %s", in.text, in.addr, full.Callee(in.next))
				}
			}
			if imports := stripped.Imports(); !slices.Contains(imports, "getpid") || slices.Contains(imports, "tally") {
				t.Errorf("imports: %q", imports)
			}
		})
	}
}

func TestSymbols(t *testing.T) {
	exe := buildCxx(t, "-fno-toplevel-reorder", "-Wl,--export-dynamic-symbol=tally")
	run(t, "", "", "strip", "-o", exe+".stripped", exe)
	full, stripped := open(t, exe), open(t, exe+".stripped")

	rest, _ := full.Lookup("__rest")
	want(t, full.Names(rest.Start), "__rest", "rest", "rest_now")
	if fn, _ := full.Function(rest.End - 1); fn != (Symbol{"rest", rest.Start, rest.End}) {
		t.Errorf("the function at %#x is %+v", rest.End-1, fn)
	}
	if total, ok := full.Lookup("total"); !ok || total.End-total.Start != 4 {
		t.Errorf("total is %+v", total)
	}

	// The exported tally lies just before it, and must not lend it its name.
	if tally, ok := stripped.Lookup("tally"); !ok || tally.Start > rest.Start {
		t.Fatalf("tally is %+v, and rest %+v", tally, rest)
	}
	if fn, _ := stripped.Function(rest.Start + 1); fn != (Symbol{"", rest.Start, rest.End}) {
		t.Errorf("stripped, the function at %#x is %+v", rest.Start+1, fn)
	}
	want(t, describe(stripped.Frames(rest.Start+1)), " :0")
}

func TestUnwindEntriesAgreeWithReadelf(t *testing.T) {
	libc := strings.TrimSpace(run(t, "", "", "gcc", "-print-file-name=libc.so.6"))
	for _, path := range []string{
		libc, buildCxx(t, "-Wl,--no-eh-frame-hdr"), buildCxx(t, "-fno-exceptions", "-fno-asynchronous-unwind-tables"),
	} {
		b := open(t, path)
		entries := regexp.MustCompile(`FDE cie=\w+ pc=(\w+)\.\.(\w+)`).FindAllStringSubmatch(run(t, "", "", "readelf", "-wNf", path), -1)
		if len(entries) < 5 {
			t.Fatalf("readelf lists %d entries in %s", len(entries), path)
		}
		for _, m := range entries {
			var start, end uint64
			_, err := fmt.Sscanf(m[1]+" "+m[2], "%x %x", &start, &end)
			check(t, err)
			for _, addr := range []uint64{start, end - 1} {
				if fde := b.UnwindEntry(addr); start != end && (fde == nil || fde.Begin() != start || fde.End() != end) {
					t.Fatalf("%s: the entry at %#x is %+v, not %#x..%#x", path, addr, fde, start, end)
				}
			}
		}
	}
}

func TestCacheSharesOneBuild(t *testing.T) {
	exe := buildCxx(t, "-Wl,--build-id=0x0123456789abcdef")
	check(t, os.WriteFile(exe+".copy", readFile(t, exe), 0o600))
	run(t, "", "", "strip", "-o", exe+".stripped", exe)
	addr, frames := returnFrom(t, exe, "getpid")-1, tickFrames(t)

	var cache Cache
	defer func() { check(t, cache.Close()) }()
	stripped, err := cache.Open(exe + ".stripped")
	check(t, err)
	var opened [8]*Binary
	var wg sync.WaitGroup
	for i := range opened {
		wg.Go(func() {
			if opened[i], _ = cache.Open([]string{exe, exe + ".copy"}[i%2]); opened[i] != nil {
				want(t, describe(opened[i].Frames(addr)), frames...)
			}
		})
	}
	wg.Wait()
	if len(slices.Compact(opened[:])) != 1 || opened[0] == stripped || opened[0].BuildID() != "0123456789abcdef" {
		t.Errorf("got %v beside the stripped %p", opened, stripped)
	}
}

func TestOpenSaysWhatIsWrong(t *testing.T) {
	dir := t.TempDir()
	for contents, message := range map[string]string{
		"":            "not an ELF file",
		"#!/bin/sh\n": "not an ELF file",
		elf.ELFMAG:    "ELF headers are damaged",
		elf.ELFMAG + "\x01\x01\x01" + strings.Repeat("\x00", 13) + "\x01" + strings.Repeat("\x00", 40): "not a 64-bit",
	} {
		check(t, os.WriteFile(filepath.Join(dir, "file"), []byte(contents), 0o600))
		if _, err := new(Cache).Open(filepath.Join(dir, "file")); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("%q: got %v, want %s", contents, err, message)
		}
	}
	if _, err := new(Cache).Open(dir); err == nil || !strings.Contains(err.Error(), "not a regular file") {
		t.Errorf("a folder: got %v", err)
	}
}

// FuzzBinary overwrites parts of a real executable, which gets further than random files do.
func FuzzBinary(f *testing.F) {
	f.Setenv("DEBUGINFOD_URLS", "")
	exe := buildCxx(f)
	sound, code := readFile(f, exe), disassemble(f, exe)
	for _, s := range open(f, exe).ELF().Sections {
		for _, at := range []uint64{0, 4, 12, s.Size / 2} {
			f.Add(uint32(s.Offset+at), []byte{0xff, 0xff, 0xff, 0x7f})
		}
	}
	f.Fuzz(func(t *testing.T, offset uint32, damage []byte) {
		data := slices.Clone(sound)
		copy(data[int(offset)%len(data):], damage)
		b, err := (&Cache{debugRoots: []string{}}).Load(bytes.NewReader(data), int64(len(data)), exe)
		if err != nil {
			return
		}
		b.Imports()
		b.Lookup("tally")
		for i := 0; i < len(code); i += 5 {
			addr := code[i].addr
			b.Callee(addr)
			b.Variables(addr)
			if frames := b.Frames(addr); len(frames) == 0 || frames[len(frames)-1].Inlined {
				t.Errorf("the frames at %#x are %+v", addr, frames)
			}
			if fn, ok := b.Function(addr); ok && addr-fn.Start >= fn.End-fn.Start {
				t.Errorf("%+v does not cover %#x", fn, addr)
			}
		}
	})
}
