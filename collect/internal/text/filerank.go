package text

import "hangdump/collect/internal/rankname"

// A numberedFile is a file with only one process, which has no rank, and a number in its name.
type numberedFile struct {
	*record
	run  *run
	name string
}

// rankByFileNames takes the numbers in the files' names for ranks if together they
// look like ranks, and none is the process's own id.
func (r *Reader) rankByFileNames() {
	names, pids := make([]string, len(r.numbered)), map[owner]bool{}
	for i, f := range r.numbered {
		names[i] = f.name
	}
	ranks, areRanks := rankname.OfSiblings(names), true
	for i, f := range r.numbered {
		process := owner{host: f.host, pid: f.pid}
		isResampled := f.pid != 0 && pids[process] && len(r.numbered) < fewProcesses
		isPID := f.pid != 0 && ranks[i] == f.pid
		areRanks, pids[process] = areRanks && !isResampled && !isPID, true
	}
	for i, f := range r.numbered {
		if areRanks {
			f.rank = ranks[i]
		}
		f.run.add(r, f.record)
	}
	r.numbered = nil
}
