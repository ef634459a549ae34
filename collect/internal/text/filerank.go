package text

// A lone is the only process of a file whose name holds one number.
type lone struct {
	*record
	run    *run
	number int
}

// rankLones takes the numbers in the files' names for ranks if together they
// look like ranks: small or dense, each once, and none the process's own id.
func (r *Reader) rankLones() {
	numbers, pids := map[int]bool{}, map[owner]bool{}
	highest, areRanks := 0, true
	for _, l := range r.lone {
		process := owner{host: l.host, pid: l.pid}
		resampled := l.pid != 0 && pids[process] && len(r.lone) < fewProcesses
		areRanks = areRanks && !numbers[l.number] && !resampled && (l.number != l.pid || l.pid == 0)
		numbers[l.number], pids[process] = true, true
		highest = max(highest, l.number)
	}
	areRanks = areRanks && highest < max(1000, 8*len(r.lone))
	for _, l := range r.lone {
		if areRanks {
			l.rank = l.number
		}
		l.run.add(r, l.record)
	}
	r.lone = nil
}
