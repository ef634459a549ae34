package symbolize

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// largeProgram links many copies of a unit that is rich in templates, whose
// debug information the linker does not merge, around the usual small program.
func largeProgram(b *testing.B, copies int) string {
	b.Helper()
	dir := b.TempDir()
	const unit = "#include <regex>\n[[gnu::used]] static bool matches(const char *s) { return std::regex_match(s, std::regex(s)); }\n"
	run(b, dir, unit, "g++", "-g", "-O1", "-c", "-xc++", "-", "-o", "unit.o")
	var objects []string
	for range copies {
		objects = append(objects, filepath.Join(dir, "unit.o"))
	}
	return buildCxx(b, objects...)
}

// BenchmarkFirstLookup opens a program and resolves one address in it, as a
// stack's first sight does. addr2line is the peer; its time includes its start.
func BenchmarkFirstLookup(b *testing.B) {
	for _, copies := range []int{0, 300} {
		exe := largeProgram(b, copies)
		info, err := os.Stat(exe)
		check(b, err)
		exchange, _ := open(b, exe).Lookup("_ZN4grid4Halo8exchangeEi")
		size := fmt.Sprintf("%dMB", info.Size()>>20)

		b.Run(size+"/hangdump", func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				var cache Cache
				binary, err := cache.Open(exe)
				check(b, err)
				if frames := binary.Frames(exchange.Start); frames[0].Line == 0 {
					b.Fatalf("no line in %+v", frames)
				}
				check(b, cache.Close())
			}
		})
		b.Run(size+"/variables", func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				var cache Cache
				binary, err := cache.Open(exe)
				check(b, err)
				if scope := binary.Variables(exchange.Start); len(scope.Locals) == 0 || len(scope.Locals[len(scope.Locals)-1]) == 0 {
					b.Fatalf("no variables in %+v", scope)
				}
				check(b, cache.Close())
			}
		})
		for _, peer := range []string{"eu-addr2line", "addr2line"} {
			b.Run(size+"/"+peer, func(b *testing.B) {
				for b.Loop() {
					if out := run(b, "", "", peer, "-fi", "-e", exe, fmt.Sprintf("%#x", exchange.Start)); !strings.Contains(out, "halo.cpp") {
						b.Fatalf("no line in %q", out)
					}
				}
			})
		}
	}
}
