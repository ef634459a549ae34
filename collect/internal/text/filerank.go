package text

// A numberedFile is a file with only one process, which has no rank, and a number in its name.
type numberedFile struct {
	*record
	run    *run
	number int
}

// rankByFileNames takes the numbers in the files' names for ranks if together they
// look like ranks: small or dense, each once, and none the process's own id.
func (r *Reader) rankByFileNames() {
	numbers, pids := map[int]bool{}, map[owner]bool{}
	highest, areRanks := 0, true
	for _, f := range r.numbered {
		process := owner{host: f.host, pid: f.pid}
		isResampled := f.pid != 0 && pids[process] && len(r.numbered) < fewProcesses
		isPID := f.pid != 0 && f.number == f.pid
		if numbers[f.number] || isResampled || isPID {
			areRanks = false
		}
		numbers[f.number], pids[process] = true, true
		highest = max(highest, f.number)
	}
	areRanks = areRanks && highest < max(1000, 8*len(r.numbered))
	for _, f := range r.numbered {
		if areRanks {
			f.rank = f.number
		}
		f.run.add(r, f.record)
	}
	r.numbered = nil
}
