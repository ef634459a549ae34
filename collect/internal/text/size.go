package text

import (
	"strings"

	"hangdump/collect/internal/scan"
)

var launchSize = lazily(`\b(?:mpirun|mpiexec|prterun|orterun|srun|aprun)(?: \S+)*? (?:-np?|--np|--ntasks)[ =]?(\d+) `)

// noteSize reads the number of ranks from a pasted command: "$ mpirun -np 4 ./ocean".
// Commands that differ, or one with several programs, leave it unknown.
func (in *input) noteSize() {
	const searched = 16 << 10
	head := in.head[:min(len(in.head), searched)]
	if !containsAny(head, " -n", " --n") {
		return
	}
	for text := range strings.Lines(head) {
		if m := launchSize().FindStringSubmatch(text); m != nil {
			size := scan.Atoi(m[1])
			if in.size != 0 && in.size != size || strings.Contains(text, " : ") {
				size = -1
			}
			in.size = size
		}
	}
}

// fits reports whether a world of this size can hold the run's processes.
func (r *run) fits(size int) bool {
	count := 0
	for _, p := range r.records {
		if count += max(p.copies(), 1); p.rank >= size {
			return false
		}
	}
	return count > 0 && count <= size && isRank(size)
}
