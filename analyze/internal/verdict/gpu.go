package verdict

import (
	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/words"
)

const gpuAdvice = "See which kernel does not end: run again with CUDA_LAUNCH_BLOCKING=1 (HIP_LAUNCH_BLOCKING=1 on AMD), and check the GPU's health."

func isOnGPU(m *job.Member) bool { return m.State == job.OnGPU }

// gpuWaits speaks when many wait on their GPUs. That is also how a healthy job
// of long kernels looks, and one whose NCCL kernels wait for each other.
func gpuWaits(s *Scene) []finding {
	if len(s.Outside) == 0 || len(s.Outside.Where(isOnGPU)) < len(s.Outside) {
		return nil
	}
	f := unknown(s)[0]
	f.Summary = words.Sentence(words.WhoDoes(s.Outside, "waits", "wait") + " on the GPU, and nothing shows a culprit")
	f.Advise("If the program uses NCCL, its kernels may wait for one another: run again with NCCL_DEBUG=INFO.")
	f.Advise(gpuAdvice)
	return []finding{f}
}
