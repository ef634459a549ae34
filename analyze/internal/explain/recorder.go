package explain

import (
	"hangdump/analyze/internal/verdict"
	"hangdump/analyze/internal/words"
	"hangdump/collect/snapshot"
)

// noteRecorderOff tells how to learn more of a training job whose stacks show no cause.
func noteRecorderOff(s scene, f verdict.Verdict, t *words.Text) {
	if (f.Kind == verdict.StuckInCall || f.Kind == verdict.Unknown) && snapshot.Lookup(s.program().Facts, snapshot.RecorderOff) != "" {
		t.Advise("PyTorch's Flight Recorder is off. Run again with TORCH_FR_BUFFER_SIZE=2000, and hangdump compares the ranks' collectives.")
	}
}
