package mpi

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"hangdump/collect/internal/unwind"
	"hangdump/collect/snapshot"
)

// launchers holds Debian's two MPIs, by the suffix of their commands.
var launchers = map[string][]string{
	"openmpi": {"--allow-run-as-root", "--oversubscribe", "--mca", "pml", "ob1", "--mca", "btl", "self,vader"},
	"mpich":   nil,
}

// A stoppedRank is rank 0 of testdata/waiter.c, held inside its MPI_Waitall.
type stoppedRank struct {
	memory *os.File
	maps   []unwind.Mapping
	regs   unwind.Regs
}

func stopRank(t testing.TB, mpi string) *stoppedRank {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	if _, err := exec.LookPath("mpicc." + mpi); err != nil {
		t.Skip(err)
	}
	program := filepath.Join(t.TempDir(), "waiter")
	must(exec.Command("mpicc."+mpi, "-O2", "-o", program, "testdata/waiter.c").Run())
	job := exec.Command("mpirun."+mpi, append(launchers[mpi], "-n", "2", program)...)
	output, err := job.StdoutPipe()
	must(err)
	must(job.Start())
	t.Cleanup(func() {
		_ = job.Process.Signal(unix.SIGTERM)
		_ = job.Wait()
	})
	var pid int
	_, err = fmt.Fscan(output, &pid)
	must(err)
	t.Cleanup(func() { _ = unix.Kill(pid, unix.SIGKILL) })

	r := &stoppedRank{}
	r.memory, err = os.Open(fmt.Sprintf("/proc/%d/mem", pid))
	must(err)
	t.Cleanup(func() { _ = r.memory.Close() })
	process, err := procfs.NewProc(pid)
	must(err)
	maps, err := process.ProcMaps()
	must(err)
	for _, m := range maps {
		r.maps = append(r.maps, unwind.Mapping{
			Start: uint64(m.StartAddr), End: uint64(m.EndAddr), Offset: uint64(m.Offset), Exec: m.Perms.Execute, Path: m.Pathname,
		})
	}

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	u := unwind.New(unwind.AMD64)
	defer u.Close()
	must(unix.PtraceAttach(pid))
	for {
		_, err = unix.Wait4(pid, nil, unix.WALL, nil)
		must(err)
		var regs unix.PtraceRegs
		must(unix.PtraceGetRegs(pid, &regs))
		r.regs.PC = regs.Rip
		for number, value := range [...]uint64{
			regs.Rax, regs.Rdx, regs.Rcx, regs.Rbx, regs.Rsi, regs.Rdi, regs.Rbp, regs.Rsp,
			regs.R8, regs.R9, regs.R10, regs.R11, regs.R12, regs.R13, regs.R14, regs.R15,
		} {
			r.regs.Set(number, value)
		}
		if slices.ContainsFunc(r.thread(u).Stack.Frames[1:], func(f *snapshot.Frame) bool { return strings.HasSuffix(f.Raw, "MPI_Waitall") }) {
			break
		}
		must(unix.PtraceSingleStep(pid))
	}
	must(unix.Kill(pid, unix.SIGSTOP))
	must(unix.PtraceDetach(pid))
	return r
}

func (r *stoppedRank) thread(u *unwind.Unwinder) Thread {
	p := u.Process(r.memory, r.maps, nil)
	trace := p.Unwind(r.regs, nil)
	return Thread{Trace: trace, Stack: u.Stack(trace), Process: p, Memory: r.memory, Live: r.memory, Rank: 0, Size: 2}
}
