package agent

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"hangdump/collect/internal/discover"
	"hangdump/collect/internal/unwind"
	"hangdump/collect/snapshot"
)

func TestPythonFramesReplaceTheInterpreters(t *testing.T) {
	native := &snapshot.Stack{}
	for name := range strings.FieldsSeq("poll cfunction_call _PyEval_EvalFrameDefault PyObject_Call solve _PyEval_EvalFrameDefault Py_RunMain") {
		native.Frames = append(native.Frames, &snapshot.Frame{Raw: name, Function: name})
	}
	for want, python := range map[string][]spyFrame{
		"poll wait callback solve <module>": {{Name: "wait"}, {Name: "callback", Entry: true}, {Name: "<module>", Entry: true}},
		"poll moved <module>":               {{Name: "moved"}, {Name: "<module>", Shim: true}},
	} {
		var got []string
		for _, f := range withPython(new(snapshot.Interner), native, python).Frames {
			got = append(got, f.Function)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}

func TestPythonThreadWithoutAnID(t *testing.T) {
	at := func(tid int, stack uint64) *thread {
		return &thread{tid: tid, trace: unwind.Trace{Frames: []unwind.Frame{{CFA: stack}}}}
	}
	l := &sample{threads: []*thread{at(1, 0x7ffc0000), at(2, 0x107fe000), at(3, 0x1084e000)}}
	for handle, want := range map[uint64]int{0x107ff6c0: 2, 0x1084f6c0: 3, 0x20000000: 1} {
		if got := l.threadOf(spyThread{Handle: handle}); got == nil || got.tid != want {
			t.Errorf("%#x: got %+v, want thread %d", handle, got, want)
		}
	}
}

func TestByNameFindsAPythonScript(t *testing.T) {
	const python = "/usr/bin/python3"
	if _, err := exec.LookPath(python); err != nil {
		t.Skip(err)
	}
	name := fmt.Sprint("train-", os.Getpid(), ".py")
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, []byte("import os, time\nprint('ready', os.getpid())\ntime.sleep(1000)\n"), 0o600))
	v := shell(t, "cd "+filepath.Dir(path)+"; exec "+python+" -u -W ignore "+name)
	for _, name := range []string{name, path} {
		wantRanks(t, run(t, Request{Name: name, Samples: 1}), [2]int{snapshot.NoRank, v.pid})
	}
}

func TestPySpyThatHangsIsEndedAndNotRunAgain(t *testing.T) {
	folder := t.TempDir()
	spy := "#!/bin/sh\necho $$ >>" + folder + "/pids\nexec sleep 1000\n"
	check(t, os.WriteFile(filepath.Join(folder, "py-spy"), []byte(spy), 0o700))
	t.Setenv("PATH", folder+":"+os.Getenv("PATH"))
	v := start(t, exec.Command(compile(t, filepath.Join(folder, "python3"), "testdata/victim.c"), "sleep"))

	found := must(discover.Find(t.Context(), discover.Query{PIDs: []int{v.pid}}))(t)
	unwinder := unwind.New(thisCPU.unwind)
	n := &node{
		targets:  []*target{newTarget(found.Processes[0])},
		sampler:  must(newNative(unwinder))(t),
		unwinder: unwinder, files: newFiles(), spyTime: time.Second,
	}
	var first, second snapshot.Snapshot
	n.sample(t.Context(), &first)
	n.sample(t.Context(), &second)
	wantCalls(t, last(only(t, &first).Threads[0]), "main")
	if len(first.Warnings) != 1 || !strings.Contains(first.Warnings[0], "py-spy failed: it took too long") {
		t.Errorf("warnings %q", first.Warnings)
	}
	started := strings.Fields(string(must(os.ReadFile(folder + "/pids"))(t)))
	if len(started) != 1 || len(second.Warnings) > 0 {
		t.Fatalf("py-spy ran as %v, and the second sample warns %q", started, second.Warnings)
	}
	eventually(t, "py-spy is gone", func() bool { _, err := os.Stat("/proc/" + started[0]); return err != nil })
}
