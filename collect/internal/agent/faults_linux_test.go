package agent

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"

	"hangdump/collect/internal/bounded"
	"hangdump/collect/internal/procfs"
	"hangdump/collect/snapshot"
)

// serveFUSE shows the folder of its first argument at the second.
func serveFUSE() error {
	root, err := fs.NewLoopbackRoot(os.Args[1])
	if err != nil {
		return err
	}
	server, err := fs.Mount(os.Args[2], root, &fs.Options{MountOptions: fuse.MountOptions{
		Name: "test", DirectMountStrict: true, AllowOther: true, DisabledCapabilities: fuse.CAP_PASSTHROUGH,
	}})
	if err != nil {
		return err
	}
	fmt.Println("ready", os.Getpid())
	server.Wait()
	return nil
}

// A fuseMount exists only in its server's mount namespace.
type fuseMount struct {
	server        *running
	source, point string
}

func newMount(t *testing.T) fuseMount {
	needRoot(t)
	m := fuseMount{source: t.TempDir(), point: t.TempDir()}
	cmd := roleCommand(t, "fuse", m.source, m.point)
	cmd.SysProcAttr.Unshareflags = syscall.CLONE_NEWNS
	m.server = start(t, cmd)
	return m
}

// start runs a command with the mount as its working folder.
func (m fuseMount) start(t *testing.T, argv ...string) *running {
	r := start(t, exec.Command("nsenter", append([]string{"--mount", "--target", strconv.Itoa(m.server.pid), "env", "--chdir", m.point}, argv...)...))
	t.Cleanup(func() { m.server.signal(t, syscall.SIGCONT) }) // or the command could not end
	return r
}

func (m fuseMount) die(t *testing.T) {
	m.server.signal(t, syscall.SIGSTOP)
	eventually(t, "the server has stopped", func() bool {
		return !slices.ContainsFunc(must(procfs.Process(m.server.pid).Numbers("task"))(t), func(tid int) bool { return stateOf(tid) != snapshot.Stopped })
	})
}

// collectApart runs an agent of its own, which takes its stuck threads with it when it ends.
func collectApart(t *testing.T, request Request) *snapshot.Snapshot {
	t.Helper()
	return decode(t, must(bounded.Call(t.Context(), 20*bounded.Patience, agentCommand(t, request).Output))(t))
}

func processOf(t *testing.T, s *snapshot.Snapshot, pid int) snapshot.Process {
	t.Helper()
	i := slices.IndexFunc(s.Processes, func(p snapshot.Process) bool { return p.PID == pid })
	if i < 0 {
		t.Fatalf("process %d was not read; missing: %v", pid, s.Missing)
	}
	return s.Processes[i]
}

func TestThreadsOnADeadMount(t *testing.T) {
	m := newMount(t)
	check(t, os.WriteFile(m.source+"/input", []byte("data"), 0o600))
	link := t.TempDir() + "/scratch"
	check(t, os.Symlink(m.point, link))
	opener, linked := m.start(t, victimPath(t), "open", "input"), m.start(t, victimPath(t), "open", link+"/input")
	reader, healthy := m.start(t, victimPath(t), "read", "input"), victim(t, "spin")
	m.die(t)
	for _, v := range []*running{opener, linked, reader} {
		v.proceed(t)
		eventually(t, "it waits for the mount", func() bool {
			entry, _ := procfs.Process(v.pid).Syscall()
			return callOf(entry).object == pathAt || callOf(entry).name == "read" && entry.Args[0] != 0
		})
	}

	s := collectApart(t, pids(2, opener.pid, linked.pid, reader.pid, healthy.pid))
	for v, want := range map[*running]snapshot.Block{
		opener: {Syscall: "openat", Path: m.point + "/input"},
		linked: {Syscall: "openat", Path: link + "/input"},
		reader: {Syscall: "read", Path: m.point + "/input"},
	} {
		th := processOf(t, s, v.pid).Threads[0]
		if th.Block == nil || th.Block.Kernel == "" {
			t.Fatalf("block %+v lacks the kernel's function", th.Block)
		}
		want.Kind, want.Mount, want.FileSystem, want.Kernel = snapshot.OnFile, m.point, "fuse.test", th.Block.Kernel
		if *th.Block != want {
			t.Errorf("block %+v, want %+v", *th.Block, want)
		}
		wantCalls(t, last(th), "main")
	}
	wantCalls(t, last(processOf(t, s, healthy.pid).Threads[0]), "main")

	m.server.signal(t, syscall.SIGCONT)
	if got := []string{opener.line(t), linked.line(t), reader.line(t)}; !slices.Equal(got, []string{"opened 1", "opened 1", "read 1"}) {
		t.Errorf("when the mount returned: %q", got)
	}
}

// A thread can enter the mount between the survey and the interrupt.
func TestThreadThatCannotStopRunsOnWhenTheMountReturns(t *testing.T) {
	t.Parallel()
	m := newMount(t)
	check(t, os.WriteFile(m.source+"/input", nil, 0o600))
	stuck := m.start(t, victimPath(t), "open", "input")
	m.die(t)
	stuck.proceed(t)
	asleep(t, stuck.pid, "openat")

	if err := stopOnce(t, stuck.pid); !errors.Is(err, errNoStop) {
		t.Errorf("got %v, want %v", err, errNoStop)
	}
	if tracer := procfs.Process(stuck.pid).Number("status", "TracerPid"); tracer != 0 {
		t.Errorf("it is still traced, by %d", tracer)
	}
	m.server.signal(t, syscall.SIGCONT)
	if line := stuck.line(t); !strings.HasPrefix(line, "opened") {
		t.Errorf("it went on with %q", line)
	}
}

func TestExecutableOnADeadMount(t *testing.T) {
	t.Parallel()
	m := newMount(t)
	compile(t, m.source+"/app", "-rdynamic", "testdata/victim.c")
	first, second, healthy := m.start(t, m.point+"/app", "nap"), m.start(t, m.point+"/app", "nap"), victim(t, "nap")
	for _, v := range []*running{first, second, healthy} {
		asleep(t, v.pid, "clock_nanosleep")
	}
	m.die(t)

	s := collectApart(t, pids(2, first.pid, second.pid, healthy.pid))
	for _, v := range []*running{first, second, healthy} {
		wantCalls(t, last(processOf(t, s, v.pid).Threads[0]), "in_varying_frame < main")
	}
	if folder := processOf(t, s, first.pid).Program.Folder; folder != m.point {
		t.Errorf("folder %q", folder)
	}
	if len(s.Warnings) != 1 || !strings.Contains(s.Warnings[0], m.point+"/app lies on a mount that does not answer") {
		t.Errorf("warnings %q", s.Warnings)
	}
}

func TestFrozenRank(t *testing.T) {
	needRoot(t)
	for _, version := range []struct{ mount, file, freeze, thaw string }{
		{"/sys/fs/cgroup", "cgroup.freeze", "1", "0"},
		{"/sys/fs/cgroup/unified", "cgroup.freeze", "1", "0"},
		{"/sys/fs/cgroup/freezer", "freezer.state", "FROZEN", "THAWED"},
	} {
		if _, err := os.Stat(version.mount + "/cgroup.procs"); err != nil {
			continue
		}
		group, err := os.MkdirTemp(version.mount, "hangdump-test-")
		if err != nil {
			continue
		}
		t.Cleanup(func() { check(t, os.Remove(group)) })
		v := victim(t, "spin")
		spinning(t, v.pid)
		write := func(file, text string) { check(t, os.WriteFile(filepath.Join(group, file), []byte(text), 0)) }
		write("cgroup.procs", strconv.Itoa(v.pid))
		write(version.file, version.freeze)
		t.Cleanup(func() { write(version.file, version.thaw) })
		eventually(t, "it is frozen", func() bool { return procfs.Frozen(procfs.Process(v.pid)) && stateOf(v.pid) != snapshot.Running })

		th := only(t, run(t, pids(2, v.pid))).Threads[0]
		if wantCalls(t, last(th), "spin < main"); last(th).State != snapshot.Frozen || th.Block != nil {
			t.Errorf("%s: state %v, block %v", version.mount, last(th).State, th.Block)
		}
		write(version.file, version.thaw)
		eventually(t, "it runs on", func() bool { return isFree(v.pid) })
		return
	}
	t.Skip("needs a control group that can be frozen")
}

func TestReplacedBinariesNeverLendTheirSymbols(t *testing.T) {
	replacements := map[string]func(t *testing.T, path string, flags []string){
		"deleted": func(t *testing.T, path string, _ []string) { check(t, os.Remove(path)) },
		"rebuilt": func(t *testing.T, path string, flags []string) {
			check(t, os.Rename(compile(t, path+".new", append(flags, "-DSPIN=impostor")...), path))
		},
	}
	for name, replace := range replacements {
		t.Run(name+" executable", func(t *testing.T) {
			flags := []string{"testdata/victim.c", "-Wl,--build-id=none"}
			path := compile(t, t.TempDir()+"/app", flags...)
			v := start(t, exec.Command(path, "spin"))
			replace(t, path, flags)
			spinning(t, v.pid)
			p := only(t, run(t, pids(1, v.pid)))
			if wantCalls(t, last(p.Threads[0]), "spin < main"); p.Program.Executable.Path != path || last(p.Threads[0]).Stack.Frames[0].Line == 0 {
				t.Errorf("executable %q, or no line", p.Program.Executable.Path)
			}
		})
		t.Run(name+" library", func(t *testing.T) {
			flags := []string{"testdata/victim.c", "-shared", "-fPIC", "-Wl,--build-id=none"}
			library := compile(t, t.TempDir()+"/libapp.so", flags...)
			v := start(t, exec.Command(compile(t, t.TempDir()+"/app", library), "spin"))
			replace(t, library, flags)
			spinning(t, v.pid)
			s := run(t, pids(1, v.pid))
			if wantCalls(t, last(only(t, s).Threads[0]), "spin < main"); len(s.Warnings) != 1 || !strings.Contains(s.Warnings[0], library+" was deleted or rebuilt") {
				t.Errorf("warnings %q", s.Warnings)
			}
		})
	}
}

// As under Apptainer: the rank's paths mean other files outside, and its ids other threads.
func TestRankInOtherNamespaces(t *testing.T) {
	needRoot(t)
	outside, inside := t.TempDir(), t.TempDir()
	flags := []string{"testdata/victim.c", "-shared", "-fPIC", "-Wl,--build-id=none"}
	app := compile(t, t.TempDir()+"/app", compile(t, outside+"/libapp.so", append(flags, "-Dholder=impostor")...))
	compile(t, inside+"/libapp.so", flags...)
	cmd := exec.Command("unshare", "--user", "--map-root-user", "--mount", "--pid", "--fork", "sh", "-c", `mount --bind "$1" "$2" && "$3" mutex; :`, "sh", inside, outside, app)
	cmd.Env = []string{"PMI_RANK=3", "PMI_SIZE=4"}
	v := start(t, cmd)

	var p snapshot.Process
	eventually(t, "it waits for the mutex", func() bool {
		p = only(t, run(t, pids(1, v.cmd.Process.Pid)))
		return p.Threads[0].Block != nil && p.Threads[0].Block.Kind == snapshot.OnMutex
	})
	if p.Rank != 3 || p.PID == v.pid || len(p.Threads) != 2 || p.Threads[0].Block.Owner != p.Threads[1].TID {
		t.Fatalf("read %+v, with the block %+v", p, p.Threads[0].Block)
	}
	wantCalls(t, last(p.Threads[1]), "holder")
}

func TestRefusalsNameTheirCause(t *testing.T) {
	needRoot(t)
	const nobody = 65534
	asNobody := &syscall.Credential{Uid: nobody, Gid: nobody}
	folder := must(os.MkdirTemp("", "agent-test-"))(t)
	t.Cleanup(func() { check(t, os.RemoveAll(folder)) })
	check(t, os.Chmod(folder, 0o755))
	share := func(path string) string {
		shared := filepath.Join(folder, filepath.Base(path))
		check(t, os.WriteFile(shared, must(os.ReadFile(path))(t), 0o755))
		return shared
	}
	hidden := exec.Command(share(victimPath(t)), "hidden")
	hidden.Dir, hidden.SysProcAttr = "/", &syscall.SysProcAttr{Credential: asNobody}
	agentPath := share(must(os.Executable())(t))

	for pid, want := range map[int]string{
		victim(t, "sleep").pid: "belongs to another user (uid 0); run hangdump as its owner",
		start(t, hidden).pid:   "setuid, has capabilities",
		1 << 23:                "does not exist",
	} {
		agent := agentCommand(t, pids(1, pid))
		agent.Path, agent.Dir, agent.SysProcAttr.Credential = agentPath, "/", asNobody
		s := decode(t, must(agent.Output())(t))
		if len(s.Processes) > 0 || len(s.Missing) != 1 || !strings.Contains(s.Missing[0].Reason, want) {
			t.Errorf("%d processes, missing %v; want %q", len(s.Processes), s.Missing, want)
		}
	}
}
