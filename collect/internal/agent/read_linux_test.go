package agent

import (
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"hangdump/collect/internal/probe"
	"hangdump/collect/internal/procfs"
	"hangdump/collect/internal/testtool"
	"hangdump/collect/snapshot"
)

func TestLargeFrames(t *testing.T) {
	v := victim(t, "large")
	spinning(t, v.pid)
	read := func(t *testing.T) {
		for _, sample := range only(t, run(t, pids(3, v.pid))).Threads[0].Samples {
			wantCalls(t, sample, "spin < large < large < large < large < large < main")
			if slices.ContainsFunc(sample.Stack.Frames, isGuessed) {
				t.Error("a frame that stands still is marked as guessed")
			}
		}
	}
	t.Run("by perf", read)
	withoutPerf(t)
	t.Run("by a stop", read)
}

// The thread has moved on by the time that its outer frames are read.
func TestFrameOfALaterMomentIsMarked(t *testing.T) {
	v := victim(t, "alternate")
	spinning(t, v.pid)
	marked := 0
	for _, sample := range only(t, run(t, pids(100, v.pid))).Threads[0].Samples {
		inner, outer := sample.Stack.Frames[0], sample.Stack.Frames[1]
		caller, deep := strings.CutSuffix(inner.Function, "_work")
		if outer.Guessed {
			marked++
		} else if deep && outer.Function != caller {
			t.Errorf("%s is given as certain", calls(sample))
		}
	}
	if marked == 0 {
		t.Error("no sample was torn")
	}
}

func TestRunawayRecursionIsCut(t *testing.T) {
	v := victim(t, "deep")
	stack := last(only(t, run(t, pids(1, v.pid))).Threads[0]).Stack
	if stack.End != snapshot.EndTooDeep || len(stack.Frames) > 2000 {
		t.Errorf("%d frames, then %q", len(stack.Frames), stack.End)
	}
}

func TestOverlongNameIsCut(t *testing.T) {
	name := strings.Repeat("long", 25000)
	v := start(t, exec.Command(compile(t, t.TempDir()+"/app", "-DSPIN="+name, "testdata/victim.c"), "spin"))
	spinning(t, v.pid)
	f := last(only(t, run(t, pids(1, v.pid))).Threads[0]).Stack.Frames[0]
	if !f.Cut || !strings.HasPrefix(f.Raw, "longlong") || len(f.Raw) > 20000 || len(f.Function) > 20000 {
		t.Errorf("names of %d and %d bytes; cut: %v", len(f.Raw), len(f.Function), f.Cut)
	}
}

func TestNameThatIsNoText(t *testing.T) {
	path := t.TempDir() + "/) \xff\n\x1b  ("
	check(t, os.WriteFile(path, must(os.ReadFile(victimPath(t)))(t), 0o700))
	v := start(t, exec.Command(path, "sleep"))
	wantCalls(t, last(only(t, collectApart(t, pids(1, v.pid))).Threads[0]), "main")
}

func TestProcessWhoseMainThreadHasEnded(t *testing.T) {
	v := victim(t, "headless")
	eventually(t, "the main thread has ended", func() bool { return stateOf(v.pid) == snapshot.Zombie })
	spinning(t, v.pid)
	p := only(t, run(t, pids(2, v.pid)))
	if len(p.Threads) != 2 || last(p.Threads[0]).State != snapshot.Zombie {
		t.Fatalf("threads %+v", p.Threads)
	}
	wantCalls(t, last(p.Threads[1]), "spin < spinner")
}

func TestOnlyTuningVariablesAreRecorded(t *testing.T) {
	const token = "hunter2-planted"
	cmd := exec.Command(victimPath(t), "sleep", "--password="+token)
	cmd.Env = []string{"UCX_TLS=tcp", "OMPI_MCA_pml=ob1", "PMI_RANK=0", "PMI_SIZE=1"}
	for _, name := range []string{"AWS_SECRET_ACCESS_KEY", "SLURM_JWT", "OMPI_MCA_orte_precondition_transports", "FI_PSM2_UUID", "UCX_TLS_KEY", "NCCL_TOKEN", "OMPI_ARGV", "X_UCX_TLS"} {
		cmd.Env = append(cmd.Env, name+"="+token)
	}
	s := run(t, pids(2, start(t, cmd).pid))
	want := []snapshot.Fact{{Name: "OMPI_MCA_pml", Value: "ob1"}, {Name: "UCX_TLS", Value: "tcp"}}
	if got := only(t, s).Program.Environment; !slices.Equal(got, want) {
		t.Errorf("environment %v, want %v", got, want)
	}
	if !holds(reflect.ValueOf(s), "libc.so") || holds(reflect.ValueOf(s), token) {
		t.Error("the search does not find libc, or finds the token")
	}
}

// holds searches every string that a value leads to.
func holds(v reflect.Value, text string) (found bool) {
	switch v.Kind() {
	case reflect.String:
		return strings.Contains(v.String(), text)
	case reflect.Pointer:
		return holds(v.Elem(), text)
	case reflect.Slice:
		for _, element := range v.Seq2() {
			found = found || holds(element, text)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			found = found || holds(v.Field(i), text)
		}
	default:
	}
	return found
}

// blockOf waits until the victim sleeps in the call, and returns what it waits for.
func blockOf(t *testing.T, v *running, calls ...string) (snapshot.Process, snapshot.Block) {
	t.Helper()
	asleep(t, v.pid, calls...)
	p := only(t, run(t, pids(2, v.pid)))
	if p.Threads[0].Block == nil {
		return p, snapshot.Block{}
	}
	return p, *p.Threads[0].Block
}

func TestBlocks(t *testing.T) {
	want := func(t *testing.T, ok bool, b snapshot.Block) {
		t.Helper()
		if !ok {
			t.Errorf("block %+v", b)
		}
	}
	for mode, calls := range map[string][]string{"pipe": {"read"}, "write": {"write"}, "poll": {"poll", "ppoll"}} {
		t.Run(mode, func(t *testing.T) {
			_, b := blockOf(t, victim(t, mode), calls...)
			want(t, b.Kind == snapshot.OnPipe && strings.HasPrefix(b.Path, "pipe:[") && slices.Contains(calls, b.Syscall), b)
		})
	}
	t.Run("poll that was once stopped", func(t *testing.T) {
		v := victim(t, "poll")
		asleep(t, v.pid, "poll", "ppoll")
		check(t, stopOnce(t, v.pid))
		_, b := blockOf(t, v, "restart_syscall", "ppoll")
		want(t, b.Kind == snapshot.OnPipe, b)
	})
	t.Run("stdin", func(t *testing.T) {
		_, b := blockOf(t, victim(t, "stdin"), "read")
		want(t, b.Kind == snapshot.OnStdin, b)
	})
	t.Run("socket", func(t *testing.T) {
		v := victim(t, "socket")
		_, b := blockOf(t, v, "read")
		want(t, b.Kind == snapshot.OnSocket && b.Path == "127.0.0.1:"+v.before[0], b)
	})
	t.Run("open of a named pipe", func(t *testing.T) {
		path := t.TempDir() + "/a fifo"
		check(t, syscall.Mkfifo(path, 0o600))
		v := victim(t, "open", path)
		v.proceed(t)
		_, b := blockOf(t, v, "openat")
		want(t, b.Kind == snapshot.OnPipe && b.Path == path && strings.HasPrefix(path, b.Mount) && b.FileSystem != "", b)
	})
	for _, args := range [][]string{{"child"}, {"child", "any"}} {
		t.Run(strings.Join(args, " "), func(t *testing.T) {
			v := victim(t, args...)
			var b snapshot.Block
			eventually(t, "the child has its name", func() bool { _, b = blockOf(t, v, "wait4"); return b.OwnerName != "victim" })
			want(t, b.Kind == snapshot.OnChild && b.OwnerName == "awaited" && procfs.Process(b.Owner).Number("status", "PPid") == v.pid, b)
		})
	}
	for _, how := range []string{"flock", "fcntl"} {
		t.Run(how, func(t *testing.T) {
			path, other := t.TempDir()+"/lock", t.TempDir()+"/lock"
			check(t, os.WriteFile(path, nil, 0o600))
			check(t, os.WriteFile(other, nil, 0o600))
			holder := victim(t, "hold", how, path)
			victim(t, "hold", how, other)
			asleep(t, victim(t, "lock", how, path).pid, how) // an earlier waiter is not the holder
			_, b := blockOf(t, victim(t, "lock", how, path), how)
			want(t, b.Kind == snapshot.OnFileLock && b.Path == path && b.Owner == holder.pid && b.OwnerName == "victim", b)
		})
	}
	t.Run("mutex", func(t *testing.T) {
		p, b := blockOf(t, victim(t, "mutex"), "futex")
		want(t, b.Kind == snapshot.OnMutex && b.Owner == p.Threads[1].TID && b.OwnerName == "holder", b)
	})
	for mode, call := range map[string]string{"condition": "futex", "nap": "clock_nanosleep"} {
		t.Run(mode+" is none", func(t *testing.T) {
			_, b := blockOf(t, victim(t, mode), call)
			want(t, b == snapshot.Block{}, b)
		})
	}
}

func TestSharedPagesAndTCPBytes(t *testing.T) {
	for _, args := range [][]string{{"share"}, {"share", "busily"}} {
		v := victim(t, args...)
		switches := func() int { return procfs.Process(v.pid).Number("status", "voluntary_ctxt_switches") }
		p := only(t, run(t, Request{PIDs: []int{v.pid}, Samples: 3, Interval: 50 * time.Millisecond}, func(int) {
			before := switches()
			eventually(t, "it has gone round its loop", func() bool { return switches() > before+3 })
		}))
		var got []string
		for _, m := range p.Progress {
			if m.Test != snapshot.WakeUps {
				got = append(got, fmt.Sprint(m.Test, " ", m.Outcome == snapshot.Checked, m.Count > 0))
			}
		}
		busy := len(args) > 1
		if want := []string{fmt.Sprint("shared-pages ", true, busy), fmt.Sprint("tcp-bytes ", true, busy)}; !slices.Equal(got, want) {
			t.Errorf("%v: test, checked, moved: %q, want %q", args, got, want)
		}
		if size := procfs.Process(v.pid).Field("status", "RssShmem")[0]; size != fmt.Sprint(procfs.PageSize>>10) && size != "0" {
			t.Errorf("%s kB of shared memory are allocated, of which it has touched one page", size)
		}
	}
}

func TestUnansweredConnection(t *testing.T) {
	p := only(t, run(t, pids(2, victim(t, "connect").pid)))
	if len(p.Connections) == 0 {
		t.Fatal("no connection")
	}
	for _, c := range p.Connections {
		if c.State != "SYN-SENT" || !strings.HasPrefix(c.Remote, "127.0.0.1:") {
			t.Errorf("connection %+v", c)
		}
	}
}

func TestDiagnose(t *testing.T) {
	checks := Diagnose(t.Context())
	if len(checks) != 3 || checks[0].Name != "attach" || !checks[0].OK {
		t.Fatalf("checks %+v", checks)
	}
	if works := probe.TryBreakpoint() == nil; checks[2].OK != works || checks[2].Fatal || !works && checks[2].Remedy == "" {
		t.Errorf("check %+v, though breakpoints work: %v", checks[2], works)
	}
}

func TestYama(t *testing.T) {
	for _, c := range []struct {
		scope      string
		privileged bool
		remedy     string
	}{{"", false, ""}, {"0", false, ""}, {"1", false, "hangdump permit"}, {"1", true, ""}, {"2", false, "administrator"}, {"2", true, ""}, {"3", true, "boot"}} {
		got := checkYama(c.scope, c.privileged)
		if got.OK != (c.remedy == "") || got.Fatal != (!got.OK && c.scope != "1") || !strings.Contains(got.Remedy, c.remedy) {
			t.Errorf("%+v: %+v", c, got)
		}
	}
}

func TestLibrariesHaveTheirBuildIDs(t *testing.T) {
	libraries := only(t, run(t, pids(1, victim(t, "sleep").pid))).Program.Libraries
	if len(libraries) == 0 {
		t.Fatal("no library")
	}
	for _, library := range libraries {
		if notes := testtool.Run(t, "readelf", "--notes", library.Path); !strings.Contains(notes, "Build ID: "+library.BuildID+"\n") {
			t.Errorf("%s has the build ID %q, but readelf says\n%s", library.Path, library.BuildID, notes)
		}
	}
}
