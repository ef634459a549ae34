package rankname

import "testing"

func TestOfFile(t *testing.T) {
	for want, names := range map[Confidence][]string{
		Certain:  {"run2_rank3.log", "out/rank.3/stderr", "rank_3_try_1.log", "bt.step.1.Task03", "rank3/step.1.txt"},
		Bare:     {"rsl.error.0003", "ocean.output_0003", "3.txt", "bt-node12-3.txt"},
		Likely:   {"PET03.ESMF_LogFile", "bt.pe3.txt", "bt.proc3.txt"},
		Possible: {"log.3.48211", "log3.txt", "slurm-12-3.out", "dump-2024-01-03.txt", "rank3-48211.log"},
		None: {
			"slurm-3.out", "slurm-12_3.out", "step_3.log", "bt.step.3.txt", "bt.iter.3.txt", "bt.sample.3.txt", "case3.log", "node3.log",
			"data.h5", "ocean.64.log", "3d.log", "rank0-3.txt", "ranks_3.log", "4rank3nodes", "run3/stderr", "",
		},
	} {
		for _, name := range names {
			wantRank := 3
			if want == None {
				wantRank = -1
			}
			if rank, got := OfFile(name, 64); rank != wantRank || got != want {
				t.Errorf("%s gives rank %d with confidence %d, want %d with %d", name, rank, got, wantRank, want)
			}
		}
	}
}
