package analyze_test

import (
	"fmt"
	"strings"
	"testing"

	"hangdump/analyze"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// placed reads frames written as "function@file": a library or a Python source. Either part may be empty.
func (r rank) placed() rank {
	for i, sample := range r.Threads[0].Samples {
		for _, f := range sample.Stack.Frames {
			name, file, ok := strings.Cut(f.Raw, "@")
			if !ok {
				continue
			}
			if f.Raw, f.Function = name, name; strings.HasSuffix(file, ".py") {
				f.File, f.Module = file, &snapshot.Module{Path: known.PythonModule}
			} else {
				f.Module = &snapshot.Module{Path: file}
			}
		}
		sample.Stack.Frames[0].Offset = uint64(0x100 * (i + 1)) // it spins all over that library
	}
	return r
}

func unranked(s *snapshot.Snapshot) *snapshot.Snapshot {
	for i := range s.Processes {
		s.Processes[i].Rank = snapshot.NoRank
	}
	s.Worlds = nil
	return s
}

// No GPU is at hand: its stacks are synthetic, after the forms in public bug reports.
func TestWaitsBeyondMPI(t *testing.T) {
	const (
		driver = "clock_gettime@libc.so.6 @libcuda.so.1 @libcuda.so.1 "
		torch  = "/env/lib/python3.11/site-packages/torch/"
	)
	at := func(stacks ...string) rank { return in(stacks...).placed() }
	cuda := func() rank {
		return at(driver + "cuStreamSynchronize@libcuda.so.1 @libcudart.so.12 cudaStreamSynchronize@libcudart.so.12 solve:60 main:6")
	}
	nccl := func() rank {
		return at("sched_yield@libc.so.6 @libnccl.so.2 ncclAllReduce@libnccl.so.2 solve:62 main:6")
	}
	item := func() rank {
		return at(driver + "cudaStreamSynchronize@libcudart.so.12 local_scalar@libtorch_cuda.so log@/w/train.py:9 <module>@/w/train.py:30")
	}
	reduce := func() rank {
		return at("sched_yield@libc.so.6 @libtorch_cuda.so all_reduce@" + torch + "distributed/distributed_c10d.py:2 wrapper@" + torch + "distributed/c10d_logger.py:8 step@/w/train.py:12")
	}
	barrier := func() rank { return at("@libgomp.so.1 region:30 GOMP_parallel@libgomp.so.1 main:6") }
	worker := func(frames string) rank { return at(frames + " @libgomp.so.1 start_thread@libc.so.6") }
	asleep := rank.asleep
	gloo := in("epoll_wait loop start_thread")
	for _, sample := range gloo.Threads[0].Samples {
		*sample.Stack.Frames[1] = snapshot.Frame{Function: "gloo::transport::tcp::Loop::run"}
	}
	waiter := func() rank { return calling("MPI_Allreduce", on(world)) }

	for _, c := range []struct {
		name, verdict, states, says string
		job                         *snapshot.Snapshot
	}{
		{"CUDA", "straggler possible 0", "gpu blocked", "waits on the GPU in cudaStreamSynchronize, called in solve", jobOf(cuda(), waiter())},
		{"CUDA, asleep", "straggler possible 0", "gpu blocked", "waits on the GPU", jobOf(asleep(cuda()), waiter())},
		{"HIP", "straggler possible 0", "gpu blocked", "in hipDeviceSynchronize", jobOf(at("@libhsa-runtime64.so.1 hipDeviceSynchronize@libamdhip64.so.6 solve:60"), waiter())},
		{"nameless, and alone", "straggler possible", "gpu", "waits on the GPU", unranked(jobOf(at("@libcuda.so.1 @libcuda.so.1 solve:60")))},
		{"nothing but the driver", "straggler possible", "gpu", "waits on the GPU", unranked(jobOf(at("@libcuda.so.1 cuCtxSynchronize@libcuda.so.1")))},
		{"all on the GPU", "unknown possible", "gpu", "Ranks 0-1 wait on the GPU, and", jobOf(cuda(), cuda())},
		{"all on the GPU, without ranks", "unknown possible", "gpu", "2 processes wait on the GPU, and", unranked(jobOf(cuda(), cuda()))},
		{"one computes in the same function", "unknown possible", "gpu running", "waits on the GPU", jobOf(cuda(), computing())},
		{"a launch now and then", "straggler possible 0", "running blocked", "computes", jobOf(at("cudaLaunchKernel@libcudart.so.12 solve:60", "solve:61"), waiter())},
		{"NCCL", "stuck-in-call possible", "blocked", "wait in ncclAllReduce", jobOf(nccl(), nccl())},
		{"NCCL, without ranks", "stuck-in-call possible", "blocked", "wait in ncclAllReduce", unranked(jobOf(nccl(), nccl()))},
		{"PyTorch", "straggler possible 0", "gpu blocked", "called in log (train.py:9)", jobOf(item(), reduce(), reduce())},
		{"torch.distributed", "stuck-in-call possible", "blocked", "in all_reduce at train.py:12", jobOf(reduce(), reduce())},
		{"PyTorch's own threads", "straggler possible 0", "sleeping blocked", ") sleeps in nanosleep", jobOf(sleeping().beside(gloo), reduce(), reduce())},
		{"two lines of one Python function", "unknown possible", "sleeping", "Rank 1 sleeps in nanosleep, called in step (t.py:7)", jobOf(
			asleep(at("nanosleep step@t.py:5")), asleep(at("nanosleep step@t.py:7")),
		)},
		{"a team without MPI", "unknown possible", "running", "thread 2 has not arrived", unranked(jobOf(barrier().beside(asleep(worker("nanosleep nap:50 region:28")))))},
		{"idle workers that spin", "unknown possible", "sleeping", "sleeps", unranked(jobOf(sleeping().beside(worker(""))))},
		{"a Python thread that may yet send", "stuck-in-call possible", "blocked", "another thread", jobOf(
			calling("MPI_Recv", from(1, 1)).beside(at("_PyEval_EvalFrameDefault@python3.11 start_thread@libc.so.6")),
			at("MPI_Recv @MPI.cpython-311.so _PyEval_EvalFrameDefault@python3.11").awaiting(from(0, 1)),
		)},
	} {
		report := analyze.Run(c.job)
		var states []string
		for _, class := range report.Classes {
			if state := string(class.State); len(states) == 0 || states[len(states)-1] != state {
				states = append(states, state)
			}
		}
		f := report.Findings[0]
		if words := fmt.Sprint(f.Summary, f.Evidence, f.Next); verdictOf(c.job) != c.verdict || strings.Join(states, " ") != c.states || !strings.Contains(words, c.says) {
			t.Errorf("%s: got %s with %v: %s\nwant %s with [%s]: %s", c.name, verdictOf(c.job), states, words, c.verdict, c.states, c.says)
		}
	}
}

func TestAWaitNamesItsOperationAndLibrary(t *testing.T) {
	for stack, want := range map[string]string{
		"MPI_Barrier main:1": "MPI_Barrier MPI_Barrier mpi",
		"@libnccl.so.2 ncclAllReduce@libnccl.so.2 solve:62":                 " ncclAllReduce nccl",
		"all_reduce@/site-packages/torch/distributed_c10d.py:2 step@t.py:3": " all_reduce c10d",
	} {
		r := analyze.Run(jobOf(in(stack).placed(), in(stack).placed()))
		f, c := r.Findings[0], r.Classes[0]
		for _, got := range [][]string{{f.Call, f.Operation, f.Library}, {c.Call, c.Operation, c.Library}} {
			if strings.Join(got, " ") != want {
				t.Errorf("%s: got %q, want %q", stack, got, want)
			}
		}
	}
}

func (r rank) awaiting(w snapshot.Wait) rank {
	r.Waits = calling("MPI_Recv", w).Waits
	return r
}
