package unwind

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-delve/delve/pkg/dwarf/regnum"

	"hangdump/collect/internal/testtool"
	"hangdump/collect/snapshot"
)

// own returns the names of the test program's frames, and "<signal>" for a signal's. A guessed one begins with "?".
func own(stack *snapshot.Stack) string {
	var names []string
	for _, f := range stack.Frames {
		if f.Signal {
			names = append(names, "<signal>")
		} else if f.Module != nil && filepath.Base(f.Module.Path) == "sleeper" {
			names = append(names, map[bool]string{true: "?"}[f.Guessed]+f.Function)
		}
	}
	return strings.Join(names, " ")
}

func TestPaths(t *testing.T) {
	exe, u := build(t, "-g"), newUnwinder(t)
	for _, c := range []struct {
		mode, frames string
		end          snapshot.End
	}{
		{"thread", "rest recurse recurse recurse work", snapshot.EndOutermost},
		{"signal", "rest on_signal <signal> fault main _start", snapshot.EndOutermost},
		{"altstack", "rest on_signal <signal> fault main _start", snapshot.EndOutermost},
		{"null-call", "rest on_signal <signal> main _start", snapshot.EndOutermost},
		{"variable", "rest variable main _start", snapshot.EndOutermost},
		{"framed", "rest framed main _start", snapshot.EndOutermost},
		{"unframed", "rest unframed ?main _start", snapshot.EndOutermost},
		{"stale", "rest roomy ?after_others main _start", snapshot.EndOutermost},
		{"tail-call", "rest roomy ?after_others main _start", snapshot.EndOutermost},
		{"generated", "rest ?after_others main _start", snapshot.EndOutermost},
		{"wrong-rule", "misdescribed ?main _start", snapshot.EndOutermost},
		{"smash", "rest smash", Corrupt},
		{"deep", "rest" + strings.Repeat(" recurse", maxDepth-2), snapshot.EndTooDeep},
	} {
		t.Run(c.mode, func(t *testing.T) {
			if stack := u.Stack(trace(t, u, start(t, exe, c.mode))); own(stack) != c.frames || stack.End != c.end {
				t.Errorf("got %q, %s; want %q, %s", own(stack), stack.End, c.frames, c.end)
			}
		})
	}
}

// The buffers of these functions still hold the frames of qsort and printf.
func TestScanPassesOverStaleFrames(t *testing.T) {
	for _, flag := range []string{"-O2", "-O0", "-s"} {
		exe, u := build(t, flag), newUnwinder(t)
		for _, mode := range []string{"stale", "generated"} {
			frames := trace(t, u, start(t, exe, mode)).Frames // pause, rest, the kernel, its caller
			if len(frames) != 8 || !frames[3].Guessed || frames[3].Module.Path != exe {
				t.Errorf("%s %s: got %q in %d frames", flag, mode, own(u.Stack(Trace{Frames: frames})), len(frames))
			}
		}
	}
}

func TestSameAddressesAsEuStack(t *testing.T) {
	for _, flags := range []string{"-O0", "-s", "-no-pie", "-static", "-g -fno-asynchronous-unwind-tables", "-fuse-ld=gold"} {
		exe, u := build(t, strings.Fields(flags)...), newUnwinder(t)
		for _, mode := range []string{"thread", "signal", "variable"} {
			t.Run(flags+"/"+mode, func(t *testing.T) {
				pid := start(t, exe, mode)
				tid, _ := asleep(t, pid)
				var ours, theirs []string
				for _, f := range trace(t, u, pid).Frames {
					ours = append(ours, fmt.Sprintf("0x%016x", f.PC))
				}
				asleep(t, pid)
				_, text, _ := strings.Cut(testtool.Run(t, "eu-stack", "-q", "-p", strconv.Itoa(pid)), fmt.Sprintf("TID %d:", tid))
				text, _, _ = strings.Cut(text, "TID")
				if theirs = regexp.MustCompile(`0x\w+`).FindAllString(text, -1); len(ours) < 6 || !slices.Equal(ours, theirs) {
					t.Errorf("got      %s\neu-stack %s", ours, theirs)
				}
			})
		}
	}
}

func TestFromOnlySPAndPC(t *testing.T) {
	u := newUnwinder(t)
	for _, flag := range []string{"-O2", "-O0", "-fno-omit-frame-pointer"} {
		exe := build(t, flag)
		for _, mode := range []string{"signal", "thread", "registers", "pushes"} {
			pid := start(t, exe, mode)
			_, regs := asleep(t, pid)
			if got, want := u.Stack(view(t, u, pid).Unwind(regs, nil)), u.Stack(trace(t, u, pid)); got != want {
				t.Errorf("%s %s: got %q, %s; with all registers %q, %s", flag, mode, own(got), got.End, own(want), want.End)
			}
		}
	}

	pid := start(t, build(t), "variable")
	_, regs := asleep(t, pid)
	if got := u.Stack(view(t, u, pid).Unwind(regs, nil)); own(got) != "rest variable ?main _start" {
		t.Errorf("without the frame pointer, got %q, %s", own(got), got.End)
	}
	if got := view(t, u, pid).Unwind(regs, bytes.NewReader(nil)); len(got.Frames) != 1 || got.End != snapshot.EndMemory {
		t.Errorf("without memory, got %d frames, %s", len(got.Frames), got.End)
	}
}

func TestCalleeSavedRegisters(t *testing.T) {
	u := newUnwinder(t)
	pid := start(t, build(t), "registers")
	_, few := asleep(t, pid)
	describe := func(tr Trace) (text string) {
		f := tr.Frames[3] // pause, rest, clobber, registers
		for _, n := range []int{regnum.AMD64_Rbx, regnum.AMD64_R12, regnum.AMD64_R13, regnum.AMD64_Rdi} {
			value, known := f.Regs.Get(n)
			text += fmt.Sprintf("%x/%t ", value, known)
		}
		if sp, _ := f.Regs.Get(AMD64.SP); sp != tr.Frames[2].CFA {
			t.Errorf("the stack pointer is %#x, and the callee's CFA %#x", sp, tr.Frames[2].CFA)
		}
		return text
	}
	if got := describe(view(t, u, pid).Unwind(few, nil)); got != "1111/true 2222/true 0/false 0/false " {
		t.Errorf("from SP and PC, got %s", got)
	}
	if got := describe(trace(t, u, pid)); got != "1111/true 2222/true 3333/true 0/false " {
		t.Errorf("from all registers, got %s", got)
	}
}

// A spinning thread is caught at any instruction: in prologues, the PLT and the vDSO.
func TestAnyInstant(t *testing.T) {
	u, pid := newUnwinder(t), start(t, build(t), "clock")
	for inVDSO := 0; inVDSO < 200; {
		eventually(t, "a stop in the vDSO", func() (found bool) {
			stopped(t, pid, func(regs Regs) {
				stack := u.Stack(view(t, u, pid).Unwind(regs, nil))
				top := stack.Frames[0]
				found = top.Module != nil && top.Module.Path == vdso
				if (found || inVDSO > 0) && (!strings.HasSuffix(own(stack), "main _start") || stack.End != snapshot.EndOutermost) {
					t.Errorf("from %+v, got %q, %s", top, own(stack), stack.End)
				}
			})
			return found
		})
		inVDSO++
	}
}

func TestStacksAreSharedBetweenProcesses(t *testing.T) {
	exe, u := build(t, "-s"), newUnwinder(t)
	one, other := u.Stack(trace(t, u, start(t, exe, "thread"))), u.Stack(trace(t, u, start(t, exe, "thread")))
	if one != other {
		t.Error("two processes in one place have two stacks")
	}
	rest, inner, outer := one.Frames[1], one.Frames[2], one.Frames[3]
	if rest.Raw != "" || rest.Callee != "pause" || rest.Module.BuildID == "" {
		t.Errorf("the stripped caller of pause is %+v", rest)
	}
	if inner.Start == 0 || inner.Start != outer.Start || inner.Offset == outer.Offset {
		t.Errorf("two calls in one stripped function are %+v and %+v", inner, outer)
	}
}

func TestFileThatChangedUnderTheProcess(t *testing.T) {
	for name, change := range map[string]func(exe string) error{
		"deleted": os.Remove,
		"rebuilt": func(exe string) error { return os.Rename(build(t, "-O0", "-g"), exe) },
	} {
		t.Run(name, func(t *testing.T) {
			exe, u := build(t, "-g", "-rdynamic"), newUnwinder(t)
			pid := start(t, exe, "variable")
			check(t, change(exe))
			// Memory holds the exported names, and not that of the static function.
			stack := u.Stack(trace(t, u, pid))
			if own(stack) != "rest  main _start" || stack.End != snapshot.EndOutermost || stack.Frames[1].Callee != "pause" {
				t.Errorf("got %q, %s, with %+v", own(stack), stack.End, stack.Frames[1])
			}
		})
	}
}

func TestOverlongNameIsCut(t *testing.T) {
	u := newUnwinder(t)
	stack := u.Stack(trace(t, u, start(t, build(t, "-Dvariable="+strings.Repeat("r", 100_000)), "variable")))
	if f, caller := stack.Frames[2], stack.Frames[3]; len(f.Function) != maxName || !f.Cut || len(caller.Callee) != maxName || caller.Cut {
		t.Errorf("got a name of %d bytes, cut: %t, and a callee of %d", len(f.Function), f.Cut, len(caller.Callee))
	}
}

func TestModules(t *testing.T) {
	exe := build(t)
	pid := start(t, exe, "variable")
	asleep(t, pid)
	p := view(t, newUnwinder(t), pid)
	modules := p.Modules()
	data, ok := modules[0].Binary.Lookup("__data_start")
	if !ok || modules[0].Path != exe || len(modules) != 4 {
		t.Fatalf("got %d modules, of which the first is %+v", len(modules), modules[0])
	}
	if got := p.ModuleAt(modules[0].Bias + data.Start); got != modules[0] {
		t.Errorf("the executable's data is in %+v", got)
	}
}

// FuzzUnwind damages the unwind tables, on disk, of a process that sleeps in a signal handler.
func FuzzUnwind(f *testing.F) {
	exe := build(f, "-static")
	pid := start(f, exe, "signal")
	_, regs := asleep(f, pid)
	live := view(f, newUnwinder(f), pid)
	headers := live.ModuleAt(regs.PC).Binary.ELF()
	tables := headers.Section(".eh_frame")
	sound, err := os.ReadFile(exe)
	check(f, err)
	for offset := range uint32(20) {
		f.Add(offset*13, []byte{0x0b, 0x0f, 0x02, 0x30, 0x1b})
	}
	f.Add(uint32(bytes.Index(sound[tables.Offset:], []byte("zRS\x00"))+28), []byte{0x30, 0x30, 0x1b, 0x96})
	f.Fuzz(func(t *testing.T, offset uint32, damage []byte) {
		data, path := slices.Clone(sound), filepath.Join(t.TempDir(), "damaged")
		copy(data[tables.Offset+uint64(offset)%tables.Size:], damage)
		check(t, os.WriteFile(path, data, 0o600))
		u := newUnwinder(t)
		p := u.Process(live.mem, live.maps, func(Mapping) (*os.File, error) { return os.Open(path) })
		if stack := u.Stack(p.Unwind(regs, nil)); len(stack.Frames) == 0 || stack.End == snapshot.EndUnknown {
			t.Errorf("got %d frames, and the end %q", len(stack.Frames), stack.End)
		}
	})
}

// BenchmarkStack unwinds and names one thread: the first of a node, and each later one.
func BenchmarkStack(b *testing.B) {
	pid := start(b, build(b, "-g"), "signal")
	_, regs := asleep(b, pid)
	live := view(b, newUnwinder(b), pid)
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			u := New(AMD64)
			u.Stack(u.Process(live.mem, live.maps, nil).Unwind(regs, nil))
			check(b, u.Close())
		}
	})
	b.Run("later", func(b *testing.B) {
		for b.Loop() {
			live.u.Stack(live.u.Process(live.mem, live.maps, nil).Unwind(regs, nil))
		}
	})
}
